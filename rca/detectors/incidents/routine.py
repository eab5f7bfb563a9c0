"""Tells a slowdown from work that is slow at the same hours every day or week, such as a nightly batch."""

from datetime import datetime, timedelta

import numpy as np

from rca.detectors.days import Counts
from rca.detectors.incidents.change_points import RiseThresholds, is_raised
from rca.detectors.incidents.series import Series
from rca.model.time import DAY_NS, HOUR_NS, nanoseconds

LONGEST_BATCH = timedelta(hours=12)
SLACK_NS = 2 * HOUR_NS
"""A batch may start this much earlier or later, which also covers the change to summer time."""
DAYS_AGO = (1, 2, 3, 4, 5, 6, 7, 14, 21)
REPEATS = 2
"""One slow night may have been an incident. It is enough only if the tool has no other in its history."""
LARGEST_GROWTH = 3
"""A batch with more than this many times the slow calls of an earlier one is not the same batch."""


def is_routine(
    series: Series, onset: datetime, slow_column: int, limits: RiseThresholds, min_ratio: float, now_ns: int
) -> bool:
    """Whether the same hours of earlier days had about as many slow calls as there are since the onset, as slow."""
    start, during = nanoseconds(onset) - SLACK_NS, series.since(onset)
    length = now_ns + SLACK_NS - start
    slow, calls = series.counts[:, slow_column:], series.calls
    other_hours = ((series.times - start) % DAY_NS >= length) & (series.times < start)
    usual = float(slow[other_hours].sum() / max(calls[other_hours].sum(), 1))
    excess = slow[during].sum() - usual * calls[during].sum()
    typical_ms = _median_ms(series, np.arange(len(calls))[during], slow_column)
    alike = 0
    for ago in DAYS_AGO:
        then = np.arange(*np.searchsorted(series.times, np.array([start, start + length]) - ago * DAY_NS))
        # Only the hours that were slow are taken, so that the ordinary calls around a short batch do not hide it.
        _, hours = np.unique(series.times[then] // HOUR_NS, return_inverse=True)
        shares = np.bincount(hours, slow[then].sum(axis=1)) / np.bincount(hours, calls[then])
        then = then[is_raised(shares, usual, limits)[hours]]
        if len(then) and LARGEST_GROWTH * (slow[then].sum() - usual * calls[then].sum()) >= excess:
            alike += typical_ms < min_ratio * _median_ms(series, then, slow_column)
    earlier_days = int(now_ns - series.times[0]) // DAY_NS
    return alike >= min(REPEATS, max(earlier_days, 1))


def _median_ms(series: Series, buckets: Counts, slow_column: int) -> float:
    """The median duration of the slow calls in these buckets."""
    counts, sums = (each[buckets, slow_column:].sum(axis=0) for each in (series.counts, series.sums))
    middle = np.searchsorted(counts.cumsum(), counts.sum() / 2)
    return float(sums[middle] / max(counts[middle], 1))
