"""How much is stored and how much is still to do."""

import threading
import time

import msgspec

from rca.assembly.signals.absence import Cause, why_no_calls
from rca.storage.engine import Engine
from rca.storage.selection import Selection
from rca.storage.traces import load_spans

_SHARE_OF_TIME = 0.02
_MANY_SPANS = 5_000_000
_MOST_SERVICES = 10
_EXPLAIN_AGAIN_SECONDS = 60
_SAMPLE = "ORDER BY time DESC LIMIT 4 BY name LIMIT 12"
"""The latest few traces of each name, so that health checks do not crowd out the agent's."""


class Status(msgspec.Struct):
    spans: int
    calls: int
    backlog: int
    """Zero only when all accepted input is attributed and visible, and no workflow step is due."""
    lag_seconds: float = 0.0
    set_aside: int = 0
    problems: list[str] = []


class _Explained(msgspec.Struct):
    cause: Cause | None
    spans: int
    at: float


class StoredCounts:
    """Exact distinct counts of spans and calls, and why a service has no call, cheap enough to poll."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._lock = threading.Lock()
        self.last = (0, 0)
        self._writes: int | None = None
        self._next_count = 0.0
        self._without_calls: dict[str, _Explained] = {}

    @property
    def are_many(self) -> bool:
        """Whether counting takes longer than a page should wait."""
        return self.last[0] > _MANY_SPANS

    def problems(self) -> list[str]:
        """Beside services that have calls, one that may simply use no tools is no problem."""
        return [
            f"No tool call was found{f' for {service[:80]!r}' if service else ''}. {found.cause.text}"
            for service, found in self._without_calls.items()
            if found.cause and (found.cause.calls_were_made or not self.last[1])
        ]

    def read(self, settled: bool, writes: int | None) -> tuple[int, int]:
        """`writes` changes with every write, or is None where other processes write too.

        While input is still flowing, any count is soon out of date, so counting gets only a small share of the time.
        """
        with self._lock:
            began = time.monotonic()
            if (writes is None or writes != self._writes) and (settled or began >= self._next_count):
                query = Selection().select("sum(span_count), sum(call_count)", by=["service"], view="traces")
                rows = sorted(self._engine.rows(*query), key=lambda row: -row[1])
                silent = [(service, spans) for service, spans, calls in rows if not calls][:_MOST_SERVICES]
                self._without_calls = {service: self._explain(service, spans) for service, spans in silent}
                self.last, self._writes = (sum(row[1] for row in rows), sum(row[2] for row in rows)), writes
                self._next_count = began + (time.monotonic() - began) / _SHARE_OF_TIME
            return self.last

    def _explain(self, service: str, spans: int) -> _Explained:
        known, now = self._without_calls.get(service), time.monotonic()
        if known and (spans == known.spans or (spans < 2 * known.spans and now < known.at + _EXPLAIN_AGAIN_SECONDS)):
            return known
        traces = Selection().only("service = $service AND span_count <= 5000", service=service)
        sample = self._engine.rows(*traces.select("trace_id", then=_SAMPLE, view="traces"))
        return _Explained(why_no_calls(load_spans(self._engine, trace_id) for (trace_id,) in sample), spans, now)
