"""What a detector is given, and what it must be."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Protocol

from msgspec import Struct

from rca.contracts.book import ContractBook
from rca.detectors.days import Days
from rca.detectors.thresholds import Thresholds
from rca.model.findings import Detection, OpenFinding
from rca.model.time import nanoseconds, rfc3339, time_of
from rca.storage.engine import Engine


class Window(Struct, frozen=True):
    """The stored data up to and including `now`."""

    now: datetime
    engine: Engine
    days: Days
    thresholds: Thresholds
    contracts: ContractBook
    registered_rules: Mapping[str, datetime]

    @property
    def end(self) -> datetime:
        """The exclusive bound that takes in `now`."""
        return self.now + timedelta(microseconds=1)

    @property
    def now_ns(self) -> int:
        return nanoseconds(self.now)


class Detector(Protocol):
    def __call__(self, window: Window, open_findings: Sequence[OpenFinding]) -> Detection:
        """Judges the window, and its own open findings. It neither reads the clock nor changes anything."""


def to_rfc3339(time_ns: int) -> str:
    return rfc3339(time_of(time_ns))


def from_rfc3339(text: str) -> int:
    return nanoseconds(datetime.fromisoformat(text))
