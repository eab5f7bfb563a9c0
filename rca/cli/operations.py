"""`rca status`, `rca erase`, `rca backup` and `rca restore`."""

from pathlib import Path
from typing import Annotated

import typer

from rca.cli.remote import AsJson, Url, api_path, connect, print_result
from rca.cli.serving import Config, Data
from rca.model.text import counted


def status(url: Url = None, as_json: AsJson = False) -> None:
    """Show how much is stored, and what is still to do."""
    reply = connect(url).get("/api/v1/status")
    stored = f"{counted(reply['spans'], 'span')}, {counted(reply['calls'], 'call')}"
    counts = f"{stored}, backlog {reply['backlog']:,}, {reply['set_aside']:,} set aside"
    print_result(reply, as_json, counts, *(f"Problem: {problem}" for problem in reply["problems"]))


def erase(
    user: Annotated[str, typer.Argument(help="The user's id.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Erase one user's traces, and the samples taken from them."""
    if not yes:
        typer.confirm(f"Erase all data of {user!r}? This cannot be undone.", abort=True)
    reply = connect(url).delete(api_path("users", user))
    print_result(reply, as_json, f"Erased {counted(reply['traces'], 'trace')}.")


def backup(
    archive: Annotated[Path, typer.Argument(help="A new .tar file.")], data: Data = None, config: Config = None
) -> None:
    """Copy the data folder of a stopped service into one file."""
    from rca.runtime.folder import back_up
    from rca.settings import load_settings

    back_up(load_settings(config, data=data).data, archive)
    typer.echo(f"Backed up to {archive}.")


def restore(
    archive: Annotated[Path, typer.Argument(help="A backup.")], data: Data = None, config: Config = None
) -> None:
    """Unpack a backup into a new data folder."""
    from rca.runtime import folder
    from rca.settings import load_settings

    target = load_settings(config, data=data).data
    folder.restore(archive, target)
    typer.echo(f"Restored to {target}.")
