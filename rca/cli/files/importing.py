"""`rca import`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rca.cli.files.langfuse import pull
from rca.cli.files.reading import FILES_HELP, progress_bars, receipts, warn
from rca.cli.remote import AsJson, Url, connect, print_result
from rca.model.errors import BadInput, Unavailable
from rca.model.text import counted

if TYPE_CHECKING:
    from rca.cli.files.call_watch import CallWatch
    from rca.client import Client
    from rca.ingest.otlp.payload import Acceptance

_PATIENCE_SECONDS = 120


def import_(
    files: Annotated[list[Path] | None, typer.Argument(metavar="FILE...", help=FILES_HELP)] = None,
    url: Url = None,
    as_json: AsJson = False,
    langfuse: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Pull from this Langfuse, with LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY."),
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Pull from this time, and not from where the last pull stopped.")
    ] = None,
    score: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A Langfuse score that says whether the task succeeded.")
    ] = None,
) -> None:
    """Send files, or a Langfuse project's traces, to the running service. Importing twice changes no count."""
    from rca.cli.files.call_watch import CallWatch

    if bool(files) == bool(langfuse):
        raise BadInput("Give either files and folders, or --langfuse URL.")
    if not langfuse and (since or score):
        raise BadInput("--since and --score only go with --langfuse.")
    client, spans, log_records = connect(url), 0, 0
    watch = CallWatch()

    def send(receipt: "Acceptance") -> None:
        nonlocal spans, log_records
        _send(client, receipt, _PATIENCE_SECONDS if spans or log_records else 0)
        spans, log_records = spans + receipt.accepted, log_records + receipt.log_records
        watch.see(receipt.payload)

    if langfuse:
        scores = pull(langfuse, since, score or [], client, send)
        _warn_of_no_calls(watch)
        summary = f"Imported {counted(spans, 'span')} and {counted(scores, 'score')} from Langfuse."
        print_result({"spans": spans, "scores": scores}, as_json, summary)
        return
    read: list[Path] = []
    with progress_bars() as progress:
        for receipt in receipts(files or [], progress, read):
            send(receipt)
    _warn_of_no_calls(watch)
    logs = f" and {counted(log_records, 'log record')}" if log_records else ""
    summary = f"Imported {counted(spans, 'span')}{logs} from {counted(len(read), 'file')}."
    print_result(
        {"files": len(read), "spans": spans} | ({"log_records": log_records} if log_records else {}), as_json, summary
    )


def _warn_of_no_calls(watch: "CallWatch") -> None:
    if problem := watch.problem():
        warn(problem)


def _send(client: "Client", receipt: "Acceptance", patience_seconds: float) -> None:
    from rca.ingest.otlp.payload import Encoding

    content_type = "application/json" if receipt.payload.encoding is Encoding.JSON else "application/x-protobuf"
    give_up = time.monotonic() + patience_seconds
    while True:
        try:
            client.send("/v1/traces", receipt.payload.body, content_type)
            return
        except Unavailable:
            # A large import can fill the inbox faster than it drains.
            if time.monotonic() >= give_up:
                raise
            time.sleep(1)
