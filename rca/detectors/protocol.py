"""What a detector consists of, and what it is given when it runs."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from types import UnionType
from typing import Annotated, Any, Generic, Literal, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace

from rca.contracts.book import Contract, ContractBook
from rca.detectors.days import DailyCache
from rca.model.deployment import Deployment
from rca.model.findings import Detection, Evidence, OpenFinding
from rca.model.time import nanoseconds
from rca.storage.engine import Engine
from rca.storage.selection import Selection
from rca.storage.state.marks import Mark

Count = Annotated[int, Meta(ge=1, le=1_000_000_000)]
Share = Annotated[float, Meta(ge=0, le=1)]
Amount = Annotated[float, Meta(ge=0, le=1e9)]
Ratio = Annotated[float, Meta(ge=1, le=1e9)]


class Thresholds(Struct, frozen=True, forbid_unknown_fields=True):
    """A detector's section of detectors.yaml. A subclass adds the detector's own keys, each with its default."""

    enabled: bool = True


ThresholdsT = TypeVar("ThresholdsT", bound=Thresholds)


class SubjectThresholds(Struct, Generic[ThresholdsT], frozen=True):
    """One detector's thresholds in general, and those of the tools or rules that have their own."""

    general: ThresholdsT
    own: dict[str, ThresholdsT]

    def of(self, subject: str) -> ThresholdsT:
        return self.own.get(subject, self.general)

    def all(self) -> list[ThresholdsT]:
        return [self.general, *self.own.values()]


class OtherDetectors(Struct, frozen=True):
    """What a detector is told of those that it defers to."""

    thresholds: Mapping[str, SubjectThresholds[Any]]
    findings: Sequence[OpenFinding[Any]]


class Window(Struct, Generic[ThresholdsT], frozen=True):
    """The stored data up to and including `now`, and the thresholds to judge it by."""

    now: datetime
    engine: Engine
    days: DailyCache
    thresholds: SubjectThresholds[ThresholdsT]
    contracts: ContractBook
    registered_rules: Mapping[tuple[str, Deployment], datetime]
    """When each routing rule was registered."""
    others: OtherDetectors
    marks: Mapping[str, Mark] = {}
    """What people had said of problems by `now`, by id."""
    deployment: Deployment | None = None
    """If set, `since` and `contract_at` answer for it alone."""

    def within(self, deployment: Deployment) -> "Window[ThresholdsT]":
        return replace(self, deployment=deployment)

    @property
    def end(self) -> datetime:
        """The end to give a range so that it includes `now`."""
        return self.now + timedelta(microseconds=1)

    @property
    def now_ns(self) -> int:
        return nanoseconds(self.now)

    def contract_at(self, tool: str, time_ns: int) -> Contract:
        return self.contracts.at(tool, time_ns, self.deployment or Deployment())

    def since(self, start: datetime, tool: str | None = None) -> Selection:
        """The calls from `start` up to and including `now`."""
        return Selection(start, self.end, tool, self.deployment.where if self.deployment else {})


class Detector(Struct, Generic[ThresholdsT], frozen=True, kw_only=True):
    """An entry of the registry. Each detector's module defines one, named `DETECTOR`."""

    name: str
    every: timedelta
    """How often the service runs it."""
    about: Literal["tools", "routing_rules"] = "tools"
    """What its subjects are, which is also the key of detectors.yaml that holds the thresholds of single subjects."""
    defers_to: tuple[str, ...] = ()
    """The detectors whose findings it must not repeat. They come before it in the registry."""
    thresholds: type[ThresholdsT]
    evidence: type[Evidence] | UnionType
    detect: Callable[[Window[ThresholdsT], Sequence[OpenFinding[Any]]], Detection]
    """Judges the window and the detector's own open findings. It neither reads the clock nor changes anything."""
