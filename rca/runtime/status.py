"""How much is stored and how much is still to do."""

import threading
import time

import msgspec

from rca.storage.engine import Engine
from rca.storage.selection import Selection

_SHARE_OF_TIME = 0.02


class Status(msgspec.Struct):
    spans: int
    calls: int
    backlog: int
    """Zero only when all accepted input is attributed and visible, and no workflow step is due."""
    lag_seconds: float = 0.0
    set_aside: int = 0
    problems: list[str] = []


class StoredCounts:
    """Exact distinct counts of spans and calls, cheap enough to poll."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._lock = threading.Lock()
        self._counts = (0, 0)
        self._writes: int | None = None
        self._next_count = 0.0

    def read(self, settled: bool, writes: int | None) -> tuple[int, int]:
        """`writes` changes with every write, or is None where other processes write too.

        While input is still flowing, any count is soon out of date, so counting gets only a small share of the time.
        """
        with self._lock:
            began = time.monotonic()
            if (writes is None or writes != self._writes) and (settled or began >= self._next_count):
                query = Selection().select("sum(span_count), sum(call_count)", view="traces")
                ((spans, calls),) = self._engine.rows(*query)
                self._counts, self._writes = (spans, calls), writes
                self._next_count = began + (time.monotonic() - began) / _SHARE_OF_TIME
            return self._counts
