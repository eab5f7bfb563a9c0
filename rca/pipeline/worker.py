"""The loop that drains accepted input into storage and keeps dirty traces computed.

A batch is released to its source only once its spans are stored, its traces are computed or marked dirty, and its bad
requests are set aside. A round that fails before that is simply repeated. `batching` decides how much a round does.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from itertools import takewhile

import msgspec

from rca.ingest.otlp.payload import Payload
from rca.ingest.sources.protocol import Batch, Source
from rca.model.errors import RcaError, Unavailable
from rca.pipeline.batching import Batching
from rca.pipeline.deriving import Derived, DerivingOptions, Prepared, prepare
from rca.pipeline.isolation import MANY_FAILURES, isolate, reason_of
from rca.pipeline.processes import HUNG_SECONDS
from rca.pipeline.recomputing import Recomputer
from rca.storage.traces import store_spans

log = logging.getLogger(__name__)

STALLED_SECONDS = 60.0
_POLL_SECONDS = 0.25


class _Pending(msgspec.Struct):
    """A batch that is taken and not yet released."""

    source: Source
    batch: Batch
    options: DerivingOptions
    work: Future[Prepared]
    taken: float
    prepared: list[Prepared] | None = None


class Worker:
    def __init__(
        self,
        sources: Sequence[Source],
        recomputer: Recomputer,
        current_options: Callable[[], DerivingOptions],
        wake: threading.Event,
    ) -> None:
        self._sources, self._recomputer, self._current_options, self._wake = sources, recomputer, current_options, wake
        self._processes = recomputer.processes
        self.batching = Batching(self._processes.count)
        self._pending: deque[_Pending] = deque()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="worker", daemon=True)
        self._last_progress = self._last_caught_up = time.monotonic()
        self._source_error = ""
        self.writing = threading.Lock()
        """Held while a round writes, so that whoever else holds it sees no half-written trace."""
        self.writes = 0
        self.error = ""

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Finishes the round under way. What is left stays in the inbox for the next start."""
        self._stopping.set()
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join()
        self._processes.close()

    @property
    def stalled(self) -> bool:
        return time.monotonic() - self._last_progress > STALLED_SECONDS

    @property
    def lag_seconds(self) -> float:
        """How long ago the worker last had nothing left over from earlier rounds."""
        return time.monotonic() - self._last_caught_up

    def run_round(self) -> bool:
        """Takes new batches, stores those that are prepared, and recomputes dirty traces. False if it did nothing."""
        began = time.monotonic()
        options = self._current_options()
        self._take_batches(options)
        ready = self._ready_batches()
        with self.writing, self._recomputer.leases.using_buckets() as buckets:
            try:
                if ready:
                    self._store(ready, options, buckets)
                recomputed = bool(buckets) and self._recomputer.recompute_dirty(self._current_options(), buckets)
            except BaseException:
                self.writes += 1
                raise
            self.writes += recomputed
        if not self._pending:
            self._last_caught_up = began
        elif len(self._pending) <= self._processes.count:
            self._last_caught_up = self._pending[0].taken
        if ready or not (self._pending or self._source_error):
            self._last_progress = time.monotonic()
        return bool(ready) or recomputed

    def _run(self) -> None:
        pause = 0.0
        while not self._stopping.is_set():
            self._wake.clear()
            began = time.monotonic()
            try:
                busy = self.run_round()
            except Exception as error:
                self._report(error)
                pause = min(pause * 2 + 0.25, 5.0)
                self._stopping.wait(pause)
                continue
            self.error, pause = self._source_error, 0.0
            if busy:
                self._stopping.wait(began + self.batching.shortest_round_seconds - time.monotonic())
                continue
            if self._pending:
                self._stopping.wait(self.batching.shortest_wait_seconds)
            else:
                self._processes.close_if_idle()
            self._wake.wait(_POLL_SECONDS)

    def _report(self, error: Exception) -> None:
        message = f"{type(error).__name__}: {error}"[:500]
        if message != self.error:
            log.error("The worker will try again. %s", message, exc_info=not isinstance(error, Unavailable))
        self.error = message

    def _take_batches(self, options: DerivingOptions) -> None:
        problem = ""
        for source in self._sources:
            try:
                self._take_from(source, options)
            except RcaError as error:
                # The other sources, and what was taken already, go on.
                problem = str(error)[:500]
        if problem and problem != self._source_error:
            log.error("A source cannot be read; the worker will try again. %s", problem)
        self._source_error = problem

    def _take_from(self, source: Source, options: DerivingOptions) -> None:
        while self.batching.has_room(len(self._pending)):
            batch = source.take(allow_partial=self.batching.takes_partial(len(self._pending)))
            if batch is None:
                return
            taken = time.monotonic()
            work = self._processes.submit(batch.size, partial(prepare, batch.load, batch.admitted, options))
            work.add_done_callback(lambda _: self._wake.set())
            self._pending.append(_Pending(source, batch, options, work, taken))

    def _ready_batches(self) -> list[tuple[_Pending, list[Prepared]]]:
        """The prepared batches to store now. They are always the oldest, since sources release them in order."""
        if not self._pending:
            return []
        waited = time.monotonic() - self._pending[0].taken
        if waited > HUNG_SECONDS and not self._pending[0].work.done():
            self._processes.close()
        ready = list(takewhile(lambda pending: pending.work.done(), self._pending))
        if not self.batching.should_store(len(ready), len(self._pending), waited):
            return []
        return [(pending, self._prepared(pending)) for pending in ready]

    def _prepared(self, pending: _Pending) -> list[Prepared]:
        if pending.prepared is None:
            pending.prepared = self._prepare_alone(pending) if pending.work.exception() else [pending.work.result()]
        return pending.prepared

    def _prepare_alone(self, pending: _Pending) -> list[Prepared]:
        """A process that dies or hangs fails every batch under way, so each is tried again by itself."""
        batch, options = pending.batch, pending.options

        def attempt(payloads: list[Payload]) -> Prepared:
            work = partial(prepare, partial(list, payloads), batch.admitted, options)
            return self._processes.result(self._processes.submit(batch.size, work, isolated=True))

        loaded, unreadable = isolate([batch], lambda _: batch.load())
        for _, error in unreadable:
            self._recomputer.aside.note(f"batch-{time.time_ns()}", f"A batch could not be read. {reason_of(error)}")
        parts, failures = isolate(loaded[0], attempt, MANY_FAILURES) if loaded else ([], [])
        log.warning("A batch failed (%s) and was tried again alone.", type(pending.work.exception()).__name__)
        refused = [(payload, f"It could not be processed. {reason_of(error)}") for payload, error in failures]
        return [*parts, msgspec.structs.replace(prepare(list, True, options), refused=refused)]

    def _store(
        self, ready: list[tuple[_Pending, list[Prepared]]], options: DerivingOptions, buckets: frozenset[str]
    ) -> None:
        arrival = time.time_ns()
        parts = [part for _, own in ready for part in own]
        store_spans(self._recomputer.engine, [part.spans for part in parts], arrival)
        # Rows derived before a contract changed are not written; with no buckets, their traces are marked dirty.
        current = all(pending.options == options for pending, _ in ready)
        rows = Derived.joined([part.derived for part in parts])
        self._recomputer.write_new(rows, arrival, buckets if current else frozenset())
        self.writes += 1
        for pending, own in ready:
            for part in own:
                for payload, reason in part.refused:
                    pending.source.set_aside(payload, reason)
            pending.source.release(pending.batch)
            self._pending.popleft()
