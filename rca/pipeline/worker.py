"""The loop that drains accepted input into storage and keeps dirty traces computed."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future
from functools import partial
from itertools import islice, takewhile

import msgspec

from rca.ingest.sources.protocol import Batch, Source
from rca.model.errors import RcaError, Unavailable
from rca.pipeline.deriving import Derived, DerivingOptions, Prepared, prepare, reason_of
from rca.pipeline.processes import HUNG_SECONDS
from rca.pipeline.recomputing import Recomputer
from rca.storage.traces import store_spans

log = logging.getLogger(__name__)

STALLED_SECONDS = 60.0
_POLL_SECONDS = 0.25
_SHORTEST_ROUND_SECONDS = 0.1
_SHORTEST_WAIT_SECONDS = 0.03
_BATCHES_A_PROCESS = 9
_BATCHES_A_ROUND = 12
_GATHER_SECONDS = 3.0
_MAX_CRASHES = 3


class _Pending(msgspec.Struct):
    source: Source
    batch: Batch
    context: DerivingOptions | None = None
    work: Future[Prepared] | None = None
    crashes: int = 0
    taken: float = msgspec.field(default_factory=time.monotonic)
    begun: float = 0.0

    def ready(self) -> bool:
        return self.work is not None and self.work.done()


class Worker:
    def __init__(
        self,
        sources: Sequence[Source],
        recomputer: Recomputer,
        current_context: Callable[[], DerivingOptions],
        wake: threading.Event,
    ) -> None:
        self._sources, self._recomputer, self._current_context, self._wake = sources, recomputer, current_context, wake
        self._processes = recomputer.processes
        self._pending: deque[_Pending] = deque()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="worker", daemon=True)
        self._last_progress = self._last_caught_up = time.monotonic()
        self._source_error = ""
        self.writing = threading.Lock()
        """Held during a round; whoever holds it sees no half-written trace."""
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
        """False if there was nothing to do."""
        began = time.monotonic()
        context = self._current_context()
        self._begin_batches(context)
        with self.writing, self._recomputer.leases.using_buckets() as buckets:
            try:
                stored = self._store_ready(context, buckets)
                recomputed = bool(buckets) and self._recomputer.recompute_dirty(self._current_context(), buckets)
            except BaseException:
                self.writes += 1
                raise
            self.writes += stored or recomputed
        if not self._pending:
            self._last_caught_up = began
        elif len(self._pending) <= self._processes.count:
            self._last_caught_up = self._pending[0].taken
        if stored or not (self._pending or self._source_error):
            self._last_progress = time.monotonic()
        return stored or recomputed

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
                # Under a trickle, this keeps inserts few enough for merges to cost little.
                self._stopping.wait(began + _SHORTEST_ROUND_SECONDS - time.monotonic())
            else:
                if not self._pending:
                    self._processes.rest_if_idle()
                else:
                    # Every request wakes the worker, and a look at the state database is not free.
                    self._stopping.wait(_SHORTEST_WAIT_SECONDS)
                self._wake.wait(_POLL_SECONDS)

    def _report(self, error: Exception) -> None:
        if isinstance(error, BrokenExecutor):
            self._processes.close()
        message = f"{type(error).__name__}: {error}"[:500]
        if message != self.error:
            log.error("The worker will try again. %s", message, exc_info=not isinstance(error, Unavailable))
        self.error = message

    def _begin_batches(self, context: DerivingOptions) -> None:
        problem = ""
        for source in self._sources:
            try:
                self._take_from(source)
            except RcaError as error:
                # The other sources, and what was taken already, go on.
                problem = str(error)[:500]
        if problem and problem != self._source_error:
            log.error("A source cannot be read; the worker will try again. %s", problem)
        self._source_error = problem
        # After a crash, the batches that were under way run one at a time, so that the right one takes the blame.
        suspect = bool(self._pending and self._pending[0].crashes)
        for pending in islice(self._pending, 1 if suspect else None):
            if pending.work is None:
                work = partial(prepare, pending.batch.load, pending.batch.admitted, context)
                pending.context, pending.begun = context, time.monotonic()
                pending.work = self._processes.submit(pending.batch.size, work, isolated=suspect)
                pending.work.add_done_callback(lambda _: self._wake.set())
        if self._pending and not self._pending[0].ready() and time.monotonic() - self._pending[0].begun > HUNG_SECONDS:
            self._processes.close()

    def _take_from(self, source: Source) -> None:
        workers = max(self._processes.count, 1)
        while len(self._pending) < workers * _BATCHES_A_PROCESS:
            running = sum(not pending.ready() for pending in self._pending)
            batch = source.take(partial=running < workers and len(self._pending) < workers)
            if batch is None:
                return
            self._pending.append(_Pending(source, batch))

    def _store_ready(self, context: DerivingOptions, buckets: frozenset[str]) -> bool:
        ready = list(takewhile(_Pending.ready, self._pending))
        # A round has a fixed cost, so under load it waits for several batches while the processes have others to do.
        is_early = len(ready) < min(_BATCHES_A_ROUND, len(self._pending) - self._processes.count)
        if not ready or (is_early and not ready[0].crashes and time.monotonic() - ready[0].begun < _GATHER_SECONDS):
            return False
        self._store([(pending, self._result(pending)) for pending in ready], context, buckets)
        return True

    def _store(self, ready: list[tuple[_Pending, Prepared]], context: DerivingOptions, buckets: frozenset[str]) -> None:
        arrival = time.time_ns()
        store_spans(self._recomputer.engine, [prepared.spans for _, prepared in ready], arrival)
        current = all(pending.context == context for pending, _ in ready)
        rows = Derived.joined([prepared.derived for _, prepared in ready])
        self._recomputer.take_in(rows, arrival, buckets if current else frozenset())
        self.writes += 1
        for pending, prepared in ready:
            for payload, reason in prepared.refused:
                pending.source.set_aside(payload, reason)
            pending.source.release(pending.batch)
            self._pending.popleft()

    def _result(self, pending: _Pending) -> Prepared:
        assert pending.work is not None
        try:
            return pending.work.result()
        except Exception as error:
            for waiting in self._pending:
                # A full disk is no fault of the batch.
                waiting.crashes += waiting.work is not None and not isinstance(error, OSError)
                waiting.work = None
            if pending.crashes >= _MAX_CRASHES and pending is self._pending[0]:
                self._give_up(pending, reason_of(error))
            raise

    def _give_up(self, pending: _Pending, reason: str) -> None:
        try:
            payloads = pending.batch.load()
        except Exception:
            self._recomputer.aside.note(f"batch-{time.time_ns()}", f"A batch could not be read. {reason}")
            payloads = []
        for payload in payloads:
            pending.source.set_aside(payload, f"Its batch failed {_MAX_CRASHES} times. {reason}")
        pending.source.release(self._pending.popleft().batch)
