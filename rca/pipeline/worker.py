"""Drains accepted input into storage, while two recomputers beside it keep dirty traces computed.

A batch is released to its source only once its spans are stored, its traces are computed or marked dirty, and its bad
requests are set aside. A round that fails before that is simply repeated. A batch that fails by itself is tried again
apart, and later batches pass it. `batching` decides how much a round does.
"""

import logging
import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial

import msgspec

from rca.ingest.otlp.payload import Payload
from rca.ingest.sources.inbox import Inbox
from rca.ingest.sources.protocol import Batch, Source
from rca.model.errors import RcaError
from rca.pipeline.batching import Batching
from rca.pipeline.deriving import Derived, DerivingOptions, Prepared, prepare, prepare_batch
from rca.pipeline.isolation import MANY_FAILURES, isolate
from rca.pipeline.processes import HUNG_SECONDS, Processes
from rca.pipeline.recomputing import Recomputer
from rca.pipeline.retrying import Retries
from rca.pipeline.rounds import Rounds
from rca.pipeline.writing import RowWriter
from rca.storage.engine import OverLimit, QueryError
from rca.storage.state.dirty import end_waits
from rca.storage.traces import store_spans

log = logging.getLogger(__name__)

STALLED_SECONDS = 60.0
_RETRY_SECONDS = 1.0
_LONGEST_RETRY_SECONDS = 30.0
_REFUSALS_TO_BLAME = 3
_REFUSALS = (QueryError, OverLimit)


class _Pending(msgspec.Struct, eq=False):
    """A batch that is taken and not yet released."""

    source: Source
    batch: Batch
    options: DerivingOptions
    work: Future[list[Prepared]]
    taken: float
    problem: str = ""
    """Why it is being tried again apart."""
    refusals: int = 0
    failed_at: float = 0.0
    overtakes: bool = False

    def is_due(self) -> bool:
        pause = min(_RETRY_SECONDS * max(self.refusals, 1), _LONGEST_RETRY_SECONDS)
        return self.work.done() and (not self.failed_at or time.monotonic() >= self.failed_at + pause)


class Worker:
    def __init__(
        self, sources: Sequence[Source], writer: RowWriter, processes: Processes, wake: threading.Event
    ) -> None:
        self._sources, self._writer, self._processes, self._wake = sources, writer, processes, wake
        self.batching = Batching(processes.count)
        self._retries = Retries(writer.aside, in_processes=bool(processes.count))
        self._pending: list[_Pending] = []
        self._last_progress = self._last_caught_up = self._last_stored = time.monotonic()
        self._last_taken = self._gathering_until = self._last_overtaken = -math.inf
        self._hurried = threading.Event()
        self._source_error = ""
        self.writing = writer.lock
        under_way: set[str] = set()
        late = Recomputer(writer, processes, False, under_way)
        # History has processes of its own, and half as many, so that new input never queues behind it.
        background = Recomputer(writer, Processes(math.ceil(processes.count / 2)), True, under_way)
        self.recomputers = late, background
        self._rounds = {
            "storing": Rounds("worker", self.run_round, self._rest, wake),
            "recomputing": Rounds("recomputing", late.run_round, lambda: None, threading.Event()),
            "sweeping": Rounds("sweeping", background.run_round, background.processes.close_if_idle, threading.Event()),
        }

    def start(self) -> None:
        for rounds in self._rounds.values():
            rounds.thread.start()

    def stop(self) -> None:
        """Finishes any write under way. What is left stays in the inbox or the dirty queue for the next start."""
        for rounds in self._rounds.values():
            rounds.ask_to_stop()
        for recomputer in self.recomputers:
            recomputer.processes.stop()
        for rounds in self._rounds.values():
            if rounds.thread.is_alive():
                rounds.thread.join()
        self._retries.stop()

    def hurry(self) -> None:
        """Someone is looking, so input is taken at once and, if it has stopped, no trace waits for more spans."""
        self._hurried.set()

    @property
    def writes(self) -> int:
        """Changes whenever stored rows may have. Whoever deletes some adds to it."""
        return self._writer.writes

    @writes.setter
    def writes(self, count: int) -> None:
        self._writer.writes = count

    @property
    def problems(self) -> dict[str, str]:
        """What is failing now, by the name that health gives it."""
        apart = next((pending.problem for pending in self._pending.copy() if pending.problem), "")
        errors = {name: rounds.error for name, rounds in self._rounds.items()}
        return {name: text for name, text in (errors | {"source": self._source_error, "batch": apart}).items() if text}

    @property
    def error(self) -> str:
        """The first problem, unless it is only a batch that is being prepared again."""
        refused = any(pending.refusals > _REFUSALS_TO_BLAME for pending in self._pending.copy())
        return next((text for name, text in self.problems.items() if name != "batch" or refused), "")

    @property
    def stalled(self) -> bool:
        return time.monotonic() - self._last_progress > STALLED_SECONDS

    @property
    def lag_seconds(self) -> float:
        """How long ago the worker last had nothing left over from earlier rounds."""
        return time.monotonic() - self._last_caught_up

    def run_round(self) -> bool:
        """Takes new batches and stores those that are prepared. False if it stored nothing."""
        began = time.monotonic()
        if hurried := self._hurried.is_set():
            self._hurried.clear()
        self._take_batches(self._writer.options(), hurried or not self._is_gathering())
        self._retry_failed()
        if ready := self._ready_batches():
            self._store(ready)
        if refused := next((pending for pending in self._pending if pending.refusals and pending.is_due()), None):
            self._store_refused(refused)
        if len(self._pending) <= self._processes.count:
            self._last_caught_up = self._pending[0].taken if self._pending else began
        if not (self._pending or self._source_error):
            self._last_progress = time.monotonic()
        if hurried and not self._pending and began - self._last_taken > self.batching.quiet_seconds:
            end_waits(self._writer.state)
        if ready or not self._pending:
            self._rounds["recomputing"].wake.set()
        return bool(ready)

    def _is_gathering(self) -> bool:
        return time.monotonic() < self._gathering_until

    def _rest(self) -> None:
        if self._pending:
            time.sleep(self.batching.shortest_wait_seconds)
        elif self._is_gathering():
            if self._hurried.wait(self.batching.trickle_seconds / 5):
                self._wake.set()
        else:
            self._processes.close_if_idle()
        self._retries.close_if_idle()

    def _take_batches(self, options: DerivingOptions, partial_too: bool) -> None:
        problem = ""
        for source in self._sources:
            try:
                self._take_from(source, options, partial_too)
            except RcaError as error:
                # The other sources, and what was taken already, go on.
                problem = str(error)[:500]
        if problem and problem != self._source_error:
            log.error("A source cannot be read; the worker will try again. %s", problem)
        self._source_error = problem

    def _take_from(self, source: Source, options: DerivingOptions, partial_too: bool) -> None:
        if isinstance(source, Inbox):
            self._let_overtake(source, options)
        while self.batching.has_room([pending.batch.size for pending in self._pending]):
            batch = source.take(allow_partial=partial_too and self.batching.takes_partial(len(self._in_line())))
            if batch is None:
                return
            self._last_taken = time.monotonic()
            self._gathering_until = self._last_taken + self.batching.pause_after(batch.size)
            self._pending.append(_Pending(source, batch, options, self._submit(batch, options), time.monotonic()))

    def _let_overtake(self, inbox: Inbox, options: DerivingOptions) -> None:
        now = time.monotonic()
        if not self._pending or now - self._last_overtaken < self.batching.trickle_seconds:
            return
        # While storage is down, one such batch is enough to hold in memory.
        if not any(pending.overtakes for pending in self._pending) and (batch := inbox.take_overtaking()):
            self._pending.append(_Pending(inbox, batch, options, self._submit(batch, options), now, overtakes=True))
            self._last_overtaken = now

    def _submit(self, batch: Batch, options: DerivingOptions) -> Future[list[Prepared]]:
        work = self._processes.submit(batch.size, partial(prepare_batch, batch.load, batch.admitted, options))
        work.add_done_callback(lambda _: self._wake.set())
        return work

    def _in_line(self) -> list[_Pending]:
        return [pending for pending in self._pending if not pending.problem]

    def _retry_failed(self) -> None:
        running = [pending for pending in self._in_line() if not pending.work.done()]
        if running and time.monotonic() - running[0].taken > HUNG_SECONDS:
            self._processes.close()
            for pending in running[1:]:
                pending.work, pending.taken = self._submit(pending.batch, pending.options), time.monotonic()
        for pending in self._pending:
            if pending.is_due() and (error := pending.work.exception()):
                pending.problem = f"A batch failed ({type(error).__name__}) and is being tried again apart."
                if not pending.failed_at:
                    log.warning("%s", pending.problem)
                pending.work, pending.failed_at = self._retries.submit(pending.batch, pending.options), time.monotonic()

    def _ready_batches(self) -> list[_Pending]:
        ready = [
            pending
            for pending in self._pending
            if pending.work.done() and not pending.work.exception() and not pending.refusals
        ]
        if any(pending.overtakes for pending in ready):
            return ready
        if ready and self.batching.should_store(len(ready), len(self._in_line()), time.monotonic() - ready[0].taken):
            return ready
        return []

    def _store(self, ready: list[_Pending]) -> None:
        try:
            self._write([part for pending in ready for part in pending.work.result()], ready)
        except _REFUSALS as error:
            for pending in ready:
                self._note_refusal(pending, error)
            return
        for pending in ready:
            self._release(pending, [])

    def _store_refused(self, pending: _Pending) -> None:
        """A request is blamed only if storage took something else since the last try. Otherwise its batch waits."""
        batch, options = pending.batch, pending.options
        if pending.refusals < _REFUSALS_TO_BLAME:
            self._store([pending])
            return
        storage_works = self._last_stored > pending.failed_at
        began = time.monotonic()
        unreadable = [payload for part in pending.work.result() for payload, _ in part.refused]
        _, failures = isolate(
            [payload for payload in batch.load() if payload not in unreadable],
            lambda group: self._write([prepare(partial(list, group), batch.admitted, options)], [pending]),
            math.inf if storage_works else MANY_FAILURES,
            is_outage=lambda error: not isinstance(error, _REFUSALS),
        )
        if failures and not storage_works:
            self._note_refusal(pending, failures[0][1])
            pending.failed_at = began
        else:
            self._release(pending, [(payload, f"ClickHouse keeps refusing it. {_cause(e)}") for payload, e in failures])

    def _note_refusal(self, pending: _Pending, error: Exception) -> None:
        pending.problem = f"ClickHouse refused a batch, which is kept and will be tried again. {_cause(error)}"
        if not pending.refusals:
            log.error("%s", pending.problem)
        pending.refusals, pending.failed_at = pending.refusals + 1, time.monotonic()

    def _write(self, parts: list[Prepared], owners: list[_Pending]) -> None:
        with self._writer.turn() as (options, buckets):
            arrival = time.time_ns()
            store_spans(self._writer.engine, [part.spans for part in parts], arrival)
            # Rows derived before a contract changed are not written; with no buckets, their traces are marked dirty.
            current = all(pending.options == options for pending in owners)
            rows = Derived.joined([part.derived for part in parts])
            underived = {trace_id for part in parts for trace_id in part.underived}
            self._writer.write_new(rows, underived, arrival, buckets if current else frozenset())
        self._last_progress = time.monotonic()
        if rows.traces.num_rows or underived:
            self._last_stored = self._last_progress

    def _release(self, pending: _Pending, refused: list[tuple[Payload, str]]) -> None:
        for payload, reason in [*(each for part in pending.work.result() for each in part.refused), *refused]:
            pending.source.set_aside(payload, reason)
        pending.source.release(pending.batch)
        self._pending.remove(pending)


def _cause(error: Exception) -> str:
    """The engine's code for an error. Its message is left out, because it can quote a whole span."""
    code = getattr(error.__cause__, "code", None)
    return f"Its error code is {code}." if code else f"The error is a {type(error).__name__}."
