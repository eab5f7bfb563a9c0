"""What changed when a fault began. Timing and counts can show coincidence, never cause."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rca.analysis.cohorts.model import Floats, totals
from rca.analysis.cohorts.scan import FEWEST_FAILURES
from rca.analysis.onset import Onset, find_onset

CHANGING_DIMENSIONS = ("service.version", "rca.tool.version", "rca.prompt.version", "gen_ai.request.model")
# A change may take this long to show in the failures, and clocks may disagree by the second figure.
LONGEST_DELAY = timedelta(minutes=5)
CLOCK_SKEW = timedelta(minutes=1)
# A value arrived if its share of calls grew this many times.
LEAST_GROWTH = 4.0


class Change(Struct, frozen=True):
    kind: str
    """One of CHANGING_DIMENSIONS, `contract` or `policy`."""
    value: str
    time: datetime
    previous: str = ""
    tool: str | None = None


class ValueSeries(Struct, frozen=True):
    """Calls and failures by time bucket, in any order; a bucket has one entry or more for each value seen in it."""

    seconds: Floats
    values: NDArray[np.object_]
    calls: Floats
    failures: Floats
    step: float


def coinciding(events: Iterable[Change], onset: Onset, tools: Iterable[str]) -> list[Change]:
    """The events close to the onset that concern one of these tools, or all tools."""
    concerned = {None, *tools}
    return [event for event in events if event.tool in concerned and _is_near(event.time, event.time, onset)]


def value_change(kind: str, series: ValueSeries, onset: Onset) -> Change | None:
    """The value of one dimension that arrived with the fault and carries it, if there is one."""
    values, value_of = np.unique(series.values, return_inverse=True)
    if len(values) < 2:
        return None
    # Past the onset's interval, no call from before the fault is mistaken for one during it.
    during = series.seconds >= onset.latest.timestamp()
    if series.failures[during].sum() < FEWEST_FAILURES:
        during = series.seconds >= onset.time.timestamp()
    calls, failures = (totals(value_of, column * during) for column in (series.calls, series.failures))
    suspect = int((failures - onset.rate_before * calls).argmax())
    if not values[suspect] or not failures[suspect]:
        return None
    other_calls, other_failures = calls.sum() - calls[suspect], failures.sum() - failures[suspect]
    halfway = (failures[suspect] / calls[suspect] * max(onset.rate_before, onset.rate_after / 4)) ** 0.5
    if other_failures >= FEWEST_FAILURES and other_failures >= halfway * other_calls:
        return None

    seconds, bucket_of = np.unique(series.seconds, return_inverse=True)
    own = totals(bucket_of, series.calls * (value_of == suspect))
    arrival = find_onset(seconds, totals(bucket_of, series.calls), own, series.step)
    if arrival is None or arrival.rate_after < LEAST_GROWTH * arrival.rate_before:
        return None
    if not _is_near(arrival.earliest, arrival.latest, onset):
        return None
    first_seen = datetime.fromtimestamp(seconds[own > 0][0], UTC)
    time = first_seen if _is_near(first_seen, first_seen, onset) else arrival.time
    earlier = totals(value_of, series.calls * (series.seconds < arrival.time.timestamp()) * (value_of != suspect))
    return Change(kind, values[suspect], time, previous=values[earlier.argmax()])


def _is_near(earliest: datetime, latest: datetime, onset: Onset) -> bool:
    return latest >= onset.earliest - LONGEST_DELAY and earliest <= onset.latest + CLOCK_SKEW
