"""The instrumentation that would settle the failures which have no verdict."""

from msgspec import Struct

from rca.storage.engine import Engine
from rca.storage.measures import Measure
from rca.storage.selection import Selection
from rca.verdicts.gaps import GAPS


class InstrumentationGap(Struct):
    gap: str
    failures: int
    fix: str


def instrumentation_gaps(engine: Engine, calls: Selection) -> list[InstrumentationGap]:
    query = calls.only("failed AND gap != ''").select(Measure.CALLS, by=["gap"], then="ORDER BY calls DESC, gap")
    return [InstrumentationGap(gap, count, GAPS[gap]) for gap, count in engine.rows(*query) if gap in GAPS]
