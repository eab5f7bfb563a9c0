"""Reads the files and folders that a command is given, with progress bars and warnings."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from rca.cli.remote import plain
from rca.model.errors import BadInput, RcaError
from rca.model.text import counted

if TYPE_CHECKING:
    from rich.progress import Progress

    from rca.ingest.otlp.payload import Acceptance
    from rca.runtime.service import Service
    from rca.runtime.status import Status

FILES_HELP = "Files or folders: OTLP, chat logs, Claude Code or Codex transcripts, Langfuse exports, console output."

_WAITING_BYTES = 256 << 20
_WRITES_WORTH_MERGING = 300
"""Merges take hundreds of megabytes, and gain nothing in a store that is read once until it has so many parts."""
_NO_SPANS = "No tool call was found, because the input holds no spans. If it holds log records, give their traces too."


@contextmanager
def judged_files(paths: list[Path], rules: Path | None) -> Iterator["Service"]:
    """A throw-away service in which every call of the files has its verdict."""
    from rca.ingest.sources.protocol import BATCH_BYTES
    from rca.pipeline.batching import Batching
    from rca.runtime.service import Service
    from rca.settings import local_settings

    # Reading keeps one core busy, and each further process takes 200 MB.
    processes = 2 if (os.cpu_count() or 1) > 2 else 1
    with (
        tempfile.TemporaryDirectory(prefix="rca-analyze-") as folder,
        Service(
            local_settings(Path(folder), rules=rules, schedule=False, min_free_disk_mb=0, processes=processes)
        ) as service,
    ):
        # Nobody waits for a round here, and small ones take far less memory.
        service.worker.batching = Batching(processes, batches_a_process=5, gather_seconds=30)
        service.engine.allow_merges(merging := False)
        service.start()
        if problems := service.judge.problems + service.contracts.problems:
            raise RcaError("\n".join(problems))
        with progress_bars() as progress:
            for receipt in receipts(paths, progress, []):
                _wait(service, lambda: service.intake.inbox.size() < _WAITING_BYTES)
                service.accept(receipt.payload).result()
                if not merging and service.worker.writes > _WRITES_WORTH_MERGING:
                    service.engine.allow_merges(merging := True)
            progress.add_task("Attributing", total=None)
            _wait(service, lambda: service.intake.inbox.size() < BATCH_BYTES and not service.backlog())
        yield service


def report_problems(status: "Status", has_model_errors: bool = False) -> None:
    if not (status.calls or has_model_errors) and (status.problems or not status.spans):
        raise BadInput("\n".join(status.problems) or _NO_SPANS)
    for problem in status.problems:
        warn(problem)


def progress_bars() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def receipts(paths: list[Path], progress: "Progress", read: list[Path]) -> Iterator["Acceptance"]:
    """The requests in these files and folders. Each file that could be read is added to `read`."""
    from rca.ingest.files.folders import files_in, may_hold_traces
    from rca.ingest.files.reading import UnknownFormat

    for path in paths:
        if not path.is_dir():
            yield from _file_receipts(path, progress)
            read.append(path)
            continue
        read_before, unrelated = len(read), []
        for file in progress.track(files_in(path, warn), description="Files"):
            try:
                if not may_hold_traces(file):
                    raise UnknownFormat(file.name)
                yield from _file_receipts(file, progress)
                read.append(file)
            except UnknownFormat:
                unrelated.append(str(file.relative_to(path)))
            except BadInput as error:
                warn(f"{error} The file was not read to its end.")
        if unrelated:
            names = ", ".join(unrelated[:3]) + ", ..." * (len(unrelated) > 3)
            typer.echo(plain(f"{path}: Passed over {len(unrelated):,} of its files as not traces: {names}"), err=True)
        if len(read) == read_before:
            raise BadInput(f"{path}: No file in this folder could be read as traces. Name one of them to see why.")


def _file_receipts(path: Path, progress: "Progress") -> Iterator["Acceptance"]:
    from rca.ingest.files.reading import read_requests

    task, rejected = progress.add_task(plain(f"Reading {path.name}"), total=1), 0
    try:
        for receipt, share in read_requests(path, warn):
            rejected += receipt.rejected
            yield receipt
            progress.update(task, completed=share)
    finally:
        progress.remove_task(task)
    if rejected:
        warn(f"{path}: Left out {counted(rejected, 'span')} with no valid trace or span id.")


def warn(problem: str) -> None:
    typer.echo(plain(f"Warning: {problem}"), err=True)


def _wait(service: "Service", condition: Callable[[], bool]) -> None:
    while not condition():
        if service.worker.error:
            raise RcaError(service.worker.error)
        time.sleep(0.05)
