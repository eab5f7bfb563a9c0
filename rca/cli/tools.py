"""`rca tools`: register contracts with the running service, and read them back."""

from pathlib import Path
from typing import Annotated

import typer

from rca.cli.remote import AsJson, Url, api_path, connect, plain, print_json

app = typer.Typer(no_args_is_help=True, help="Register and read the tools' contracts.", rich_markup_mode=None)


@app.command()
def register(
    files: Annotated[
        list[Path], typer.Argument(help="Contract YAML, an MCP tools/list reply or an OpenAI tools array.")
    ],
    effective_from: Annotated[
        str | None, typer.Option(help="When changed fields began to apply, as RFC 3339. Default: now.")
    ] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Register the contracts in files. Nothing is sent unless every file is valid."""
    from rca.contracts.files import read_contracts

    contracts = [contract for path in files for contract in read_contracts(path)]
    replies = []
    with connect(url) as client:
        for contract in contracts:
            since = contract.effective_from.isoformat() if contract.effective_from else effective_from
            reply = client.put(api_path("tools", contract.tool), {**contract.fields, "effective_from": since})
            replies.append(reply)
            if not as_json:
                note = "registered" if reply["changed"] else "unchanged"
                typer.echo(plain(f"{contract.tool}: version {reply['version']}, {note}"))
    if as_json:
        print_json({"items": replies})
    elif not contracts:
        typer.echo("The files name no tools.")


@app.command("list")
def list_tools(url: Url = None, as_json: AsJson = False) -> None:
    """List the tools that are registered or were seen in traces."""
    reply = connect(url).get("/api/v1/tools")
    if as_json:
        print_json(reply)
        return
    if not reply["items"]:
        typer.echo("No tools yet. Send traces, or run `rca tools register FILE`.")
    width = max((len(item["name"]) for item in reply["items"]), default=0)
    for item in reply["items"]:
        origin = f"version {item['version']}" if item["registered"] else "from traces"
        description = " ".join(item["description"].split())[:70]
        typer.echo(plain(f"{item['name']:{width}}  {origin:11}  {description}"))


@app.command()
def show(name: str, url: Url = None) -> None:
    """Print a tool's contract, its versions and the definitions seen in traces, as JSON."""
    print_json(connect(url).get(api_path("tools", name)))
