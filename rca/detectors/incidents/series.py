"""Each tool's recent calls in each deployment, counted by time bucket and by class, such as failed or not.

A bucket is a second in the last minutes, a minute since the start of yesterday, and an hour before that.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from rca.detectors.days import DEPLOYMENT_NAMES, Counts, midnight_before, rows_of
from rca.detectors.protocol import Window
from rca.model.deployment import Deployment
from rca.model.time import DAY_NS, HOUR_NS, MINUTE_NS, SECOND_NS, nanoseconds
from rca.storage.selection import BY_DEPLOYMENT, Selection
from rca.storage.sql import Sql, sql

HISTORY_DAYS = 28
BASELINE_DAYS = 8
BASELINE_CALLS = 200
"""A rise is looked for in the last `BASELINE_DAYS` or in this many last calls, whichever reaches further back."""
LEAST_SILENCE_NS = 6 * HOUR_NS
FINE_PERIOD = timedelta(minutes=15)

_NAMES = ["service_name", "environment_name", "name"]


class Series(Struct, frozen=True):
    """The matrices have a row for each bucket with calls, oldest first, and a column for each class."""

    deployment: Deployment
    tool: str
    times: Counts
    classes: Counts
    counts: Counts
    sums: NDArray[np.float64]

    @property
    def calls(self) -> Counts:
        # Over so few columns, `sum` takes several times as long.
        return np.asarray(np.einsum("ij->i", self.counts))

    def since(self, onset: datetime) -> slice:
        """The buckets from the onset on."""
        # Buckets grow with age, so the one that holds the onset may start before it. None is longer than an hour.
        first = int(np.searchsorted(self.times, nanoseconds(onset), side="right")) - 1
        holds_onset = first >= 0 and nanoseconds(onset) - self.times[first] < HOUR_NS
        return slice(first if holds_onset else first + 1, None)

    def recent(self, now_ns: int) -> "Series":
        """The last week or so, and for a quiet tool as much more as gives it a baseline."""
        by_age = np.searchsorted(self.times, (now_ns // DAY_NS - BASELINE_DAYS) * DAY_NS)
        running = self.calls.cumsum()
        part = slice(int(min(by_age, np.searchsorted(running, running[-1] - BASELINE_CALLS, side="right"))), None)
        return replace(self, times=self.times[part], counts=self.counts[part], sums=self.sums[part])

    def is_silent(self, now_ns: int) -> bool:
        """Whether the tool is out of use. A pause such as it often makes, overnight for example, is not that."""
        if (silence := now_ns - self.times[-1]) <= LEAST_SILENCE_NS:
            return False
        pauses = np.sort(np.diff(self.times))
        return bool(len(pauses) < 3 or silence > 1.5 * pauses[-3])


def load_series(window: Window[Any], condition: str, class_of: str, amount: str = "0") -> Iterator[Series]:
    """Counts the calls that meet `condition` by `class_of`, a small natural number, and sums `amount`. All are SQL."""

    def query(step_ns: int, calls: Selection) -> Sql:
        keys = [
            *BY_DEPLOYMENT,
            "tool",
            f"intDiv(time_ns, {step_ns}) * {step_ns} AS bucket",
            f"toInt64({class_of}) AS class",
        ]
        counts = calls.only(condition).select(
            "toInt64(count()) AS calls", f"toFloat64(sum({amount})) AS amount", by=keys, then="ORDER BY bucket"
        )
        lists = "groupArray(bucket), groupArray(class), groupArray(calls), groupArray(amount)"
        names = f"{', '.join(DEPLOYMENT_NAMES)}, toString(tool) AS name"
        return sql(f"SELECT {names}, {lists} FROM ($counts) GROUP BY {', '.join(_NAMES)}", counts=counts)

    fine = (window.now - FINE_PERIOD).replace(second=0, microsecond=0)
    oldest, yesterday = midnight_before(window.now, HISTORY_DAYS), midnight_before(window.now, 1)
    edges = pairwise([oldest, yesterday, fine, window.end])
    tables = [
        table
        for step_ns, period in zip((HOUR_NS, MINUTE_NS, SECOND_NS), edges, strict=True)
        for table in window.days.pieces("calls", partial(query, step_ns), *period)
    ]
    parts: defaultdict[tuple[str, ...], list[list[NDArray[Any]]]] = defaultdict(list)
    for batch in (batch for table in tables for batch in table.to_batches()):
        lists = batch.columns[len(_NAMES) :]
        values, offsets = [each.values.to_numpy() for each in lists], lists[0].offsets.to_pylist()
        for names, (first, last) in zip(rows_of(batch.select(_NAMES)), pairwise(offsets), strict=True):
            parts[names].append([each[first:last] for each in values])
    for (service, environment, tool), own in sorted(parts.items()):
        buckets, classes, calls, amounts = map(np.concatenate, zip(*own, strict=True))
        times, rows = distinct_times(buckets)
        is_present = np.bincount(classes) > 0
        columns, shape = (is_present.cumsum() - 1)[classes], (len(times), is_present.sum())
        counts, sums = np.zeros(shape, dtype=np.int64), np.zeros(shape)
        counts[rows, columns], sums[rows, columns] = calls, amounts
        yield Series(Deployment(service, environment), tool, times, np.flatnonzero(is_present), counts, sums)


def distinct_times(times: Counts) -> tuple[Counts, Counts]:
    """The distinct ones in order, and where each is among them. On sorted stretches this is quicker than `unique`."""
    order, rows = times.argsort(kind="stable"), np.empty_like(times)
    ordered = times[order]
    is_first = np.append(True, ordered[1:] != ordered[:-1])
    rows[order] = is_first.cumsum() - 1
    return ordered[is_first], rows
