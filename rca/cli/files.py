"""`rca analyze` and `rca import`."""

import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from rca.cli.remote import AsJson, Url, connect, plain, print_json, print_result
from rca.cli.serving import Rules
from rca.model.errors import BadInput, RcaError, Unavailable

if TYPE_CHECKING:
    from rich.progress import Progress

    from rca.ingest.otlp.payload import Acceptance
    from rca.runtime.service import Service

_FILES_HELP = "Files or folders: OTLP, chat logs, Claude Code or Codex transcripts, Langfuse exports, console output."
Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help=_FILES_HELP)]

_WAITING_BYTES = 256 << 20
_PATIENCE_SECONDS = 120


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
        for problem in service.status().problems:
            typer.echo(f"Warning: {problem}", err=True)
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


def import_(files: Files, url: Url = None, as_json: AsJson = False) -> None:
    """Send files to the running service. Importing a file twice changes no count."""
    from rca.ingest.otlp.payload import Encoding

    client, spans = connect(url), 0
    read: list[Path] = []
    with _progress() as progress:
        for receipt in _receipts(files, progress, read):
            content_type = "application/json" if receipt.payload.encoding is Encoding.JSON else "application/x-protobuf"
            give_up = time.monotonic() + (_PATIENCE_SECONDS if spans else 0)
            while True:
                try:
                    client.send("/v1/traces", receipt.payload.body, content_type)
                    break
                except Unavailable:
                    # A large import can fill the inbox faster than it drains.
                    if time.monotonic() >= give_up:
                        raise
                    time.sleep(1)
            spans += receipt.accepted
    summary = f"Imported {spans:,} spans from {len(read):,} file{'s' * (len(read) > 1)}."
    print_result({"files": len(read), "spans": spans}, as_json, summary)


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
