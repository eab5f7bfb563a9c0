"""Prepares a failed batch again, apart from the others, since it may crash or hang its process once more."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import LifoQueue

import msgspec

from rca.ingest.otlp.payload import Payload
from rca.ingest.sources.protocol import Batch
from rca.ingest.sources.set_aside import SetAside
from rca.pipeline.deriving import DerivingOptions, Prepared, prepare
from rca.pipeline.isolation import MANY_FAILURES, isolate, reason_of
from rca.pipeline.processes import Processes

_AT_ONCE = 2


class Retries:
    def __init__(self, aside: SetAside, in_processes: bool) -> None:
        self._aside = aside
        self._threads = ThreadPoolExecutor(_AT_ONCE, "retry")
        self._all = [Processes(int(in_processes)) for _ in range(_AT_ONCE)]
        self._free: LifoQueue[Processes] = LifoQueue()
        for processes in self._all:
            self._free.put(processes)

    def submit(self, batch: Batch, options: DerivingOptions) -> Future[list[Prepared]]:
        """The requests that are to blame come back as refused."""
        return self._threads.submit(self._prepare_alone, batch, options)

    def close_if_idle(self) -> None:
        for processes in self._all:
            processes.close_if_idle()

    def stop(self) -> None:
        for processes in self._all:
            processes.stop()
        self._threads.shutdown(cancel_futures=True)

    def _prepare_alone(self, batch: Batch, options: DerivingOptions) -> list[Prepared]:
        def attempt(payloads: list[Payload]) -> Prepared:
            work = partial(prepare, partial(list, payloads), batch.admitted, options)
            return processes.result(processes.submit(batch.size, work, isolated=True))

        loaded, unreadable = isolate([batch], lambda _: batch.load())
        for _, error in unreadable:
            self._aside.note(f"batch-{time.time_ns()}", f"A batch could not be read. {reason_of(error)}")
        processes = self._free.get()
        try:
            parts, failures = isolate(loaded[0], attempt, MANY_FAILURES) if loaded else ([], [])
        finally:
            self._free.put(processes)
        refused = [(payload, f"It could not be processed. {reason_of(error)}") for payload, error in failures]
        return [*parts, msgspec.structs.replace(prepare(list, True, options), refused=refused)]
