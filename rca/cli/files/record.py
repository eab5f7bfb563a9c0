"""`rca record`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from rca.cli.files.reading import warn
from rca.cli.remote import plain
from rca.model.errors import BadInput, RcaError
from rca.model.text import counted

_NO_SPANS = (
    "The command sent no spans. It needs an OTLP exporter that takes its endpoint from OTEL_EXPORTER_OTLP_ENDPOINT, "
    "and must flush it before it ends."
)


def record(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The agent, or its tests.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="The file to write, as OTLP protobuf.")],
) -> None:
    """Run a command and save the traces that it sends. The exit code is the command's, or 2 if it sent none."""
    import asyncio

    from rca.server.receivers.recording import Recording

    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("wb") as file:
            recording = Recording(file)
            code = asyncio.run(recording.run(command, dict(os.environ)))
    except OSError as error:
        raise BadInput(f"{error.filename or out}: {error.strerror}.") from None
    if recording.error:
        raise RcaError(f"Cannot write {out}: {recording.error.strerror}.")
    if recording.spans:
        typer.echo(plain(f"Recorded {counted(recording.spans, 'span')} in {out}."), err=True)
    elif code:
        warn(_NO_SPANS)
    else:
        raise BadInput(_NO_SPANS)
    # A shell reports a command that a signal ended in this way.
    raise typer.Exit(code if code >= 0 else 128 - code)
