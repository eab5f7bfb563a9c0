"""`rca analyze` and `rca import`."""

import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from rca.cli.langfuse import pull
from rca.cli.remote import AsJson, Url, connect, plain, print_json, print_result
from rca.cli.serving import Rules
from rca.model.errors import BadInput, RcaError, Unavailable

if TYPE_CHECKING:
    from rich.progress import Progress

    from rca.cli.call_watch import CallWatch
    from rca.client import Client
    from rca.ingest.otlp.payload import Acceptance
    from rca.runtime.service import Service

_FILES_HELP = "Files or folders: OTLP, chat logs, Claude Code or Codex transcripts, Langfuse exports, console output."
Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help=_FILES_HELP)]

_WAITING_BYTES = 256 << 20
_PATIENCE_SECONDS = 120
_NO_SPANS = "No tool call was found, because the input holds no spans. If it holds log records, give their traces too."


def analyze(
    files: Files,
    as_json: AsJson = False,
    html: Annotated[Path | None, typer.Option(metavar="OUT", help="Also write a self-contained report.")] = None,
    rules: Rules = None,
) -> None:
    """Attribute the tool calls in files, with no server and nothing kept."""
    from rca.analysis.heatmap.cells import heatmap
    from rca.cli.views_heatmap import print_heatmap
    from rca.model.time import time_of
    from rca.runtime.service import Service
    from rca.settings import local_settings
    from rca.storage.measures import Measure
    from rca.storage.selection import Selection

    with (
        tempfile.TemporaryDirectory(prefix="rca-analyze-") as folder,
        Service(local_settings(Path(folder), rules=rules, schedule=False, min_free_disk_mb=0)) as service,
    ):
        service.start()
        if problems := service.judge.problems + service.contracts.problems:
            raise RcaError("\n".join(problems))
        with _progress() as progress:
            for receipt in _receipts(files, progress, []):
                _wait(service, lambda: service.intake.inbox.size() < _WAITING_BYTES)
                service.accept(receipt.payload).result()
            progress.add_task("Attributing", total=None)
            _wait(service, lambda: not service.backlog())
        status = service.status()
        [(count, *times)] = service.engine.rows(*Selection().select(Measure.CALLS, Measure.FIRST_NS, Measure.LAST_NS))
        first, last = (time_of(each if count else time.time_ns()).replace(microsecond=0) for each in times)
        calls = Selection(first, last + timedelta(seconds=1))
        reply = msgspec.json.decode(msgspec.json.encode(heatmap(service.engine, calls)))
        if html:
            from rca.server.web.report import render

            try:
                html.write_text(render(service.engine, calls), encoding="utf-8")
            except OSError as error:
                raise RcaError(f"Cannot write {html}: {error.strerror}.") from None
    (print_json if as_json else print_heatmap)(reply)
    if html:
        typer.echo(f"Report written to {html}", err=True)
    if not count and (status.problems or not status.spans):
        raise BadInput("\n".join(status.problems) or _NO_SPANS)
    for problem in status.problems:
        _warn(problem)


def import_(
    files: Annotated[list[Path] | None, typer.Argument(metavar="FILE...", help=_FILES_HELP)] = None,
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
    from rca.cli.call_watch import CallWatch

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
        summary = f"Imported {spans:,} spans and {scores:,} scores from Langfuse."
        print_result({"spans": spans, "scores": scores}, as_json, summary)
        return
    read: list[Path] = []
    with _progress() as progress:
        for receipt in _receipts(files or [], progress, read):
            send(receipt)
    _warn_of_no_calls(watch)
    logs = f" and {log_records:,} log records" if log_records else ""
    summary = f"Imported {spans:,} spans{logs} from {len(read):,} file{'s' * (len(read) > 1)}."
    print_result(
        {"files": len(read), "spans": spans} | ({"log_records": log_records} if log_records else {}), as_json, summary
    )


def _warn_of_no_calls(watch: "CallWatch") -> None:
    if problem := watch.problem():
        _warn(problem)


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


def _progress() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def _receipts(paths: list[Path], progress: "Progress", read: list[Path]) -> Iterator["Acceptance"]:
    """The requests in these files and folders. Each file that could be read is added to `read`."""
    from rca.ingest.files.folders import files_in, may_hold_traces
    from rca.ingest.files.reading import UnknownFormat

    for path in paths:
        if not path.is_dir():
            yield from _file_receipts(path, progress)
            read.append(path)
            continue
        read_before, unrelated = len(read), []
        for file in progress.track(files_in(path, _warn), description="Files"):
            try:
                if not may_hold_traces(file):
                    raise UnknownFormat(file.name)
                yield from _file_receipts(file, progress)
                read.append(file)
            except UnknownFormat:
                unrelated.append(str(file.relative_to(path)))
            except BadInput as error:
                _warn(f"{error} The file was not read to its end.")
        if unrelated:
            names = ", ".join(unrelated[:3]) + ", ..." * (len(unrelated) > 3)
            typer.echo(plain(f"{path}: Passed over {len(unrelated):,} of its files as not traces: {names}"), err=True)
        if len(read) == read_before:
            raise BadInput(f"{path}: No file in this folder could be read as traces. Name one of them to see why.")


def _file_receipts(path: Path, progress: "Progress") -> Iterator["Acceptance"]:
    from rca.ingest.files.reading import read_requests

    task, rejected = progress.add_task(plain(f"Reading {path.name}"), total=1), 0
    try:
        for receipt, share in read_requests(path, _warn):
            rejected += receipt.rejected
            yield receipt
            progress.update(task, completed=share)
    finally:
        progress.remove_task(task)
    if rejected:
        _warn(f"{path}: {rejected} spans have no valid trace or span id and were left out.")


def _warn(problem: str) -> None:
    typer.echo(plain(f"Warning: {problem}"), err=True)


def _wait(service: "Service", condition: Callable[[], bool]) -> None:
    while not condition():
        if service.worker.error:
            raise RcaError(service.worker.error)
        time.sleep(0.02)
