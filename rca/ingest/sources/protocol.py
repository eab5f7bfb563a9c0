"""Where workers get accepted input from: the local inbox, Kafka, or a Collector's table."""

from collections.abc import Callable
from typing import Any, Protocol

import msgspec

from rca.ingest.otlp.payload import Payload

BATCH_BYTES = 6 << 20


class Batch(msgspec.Struct):
    load: Callable[[], list[Payload]]
    """Can be pickled, so that another process reads the bytes for itself."""
    size: int
    position: Any
    """What its source needs to release it."""
    admitted: bool = True
    """False if it came from outside without passing a receiver's checks."""


class Source(Protocol):
    def take(self, allow_partial: bool) -> Batch | None:
        """The next batch, without waiting. It is a full one unless `allow_partial` is set."""

    def release(self, batch: Batch) -> None:
        """Forgets a stored batch. Batches may be released in any order; the rest come again after a restart."""

    def set_aside(self, payload: Payload, reason: str) -> None:
        """Keep input that can never be processed where a person can find it."""

    def backlog(self) -> int:
        """Zero only if everything accepted has been released."""

    def close(self) -> None: ...
