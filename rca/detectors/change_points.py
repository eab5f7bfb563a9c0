"""Finds where the share of bad calls rose, and where it came back, in counts by time bucket.

No window length is fixed. Every recent bucket is tried as the onset, with all before it as the baseline, so a busy
tool is judged within seconds and a quiet one over hours.
"""

import math

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rca.detectors.thresholds import RiseLimits
from rca.model.time import DAY_NS, MINUTE_NS

Counts = NDArray[np.int64]

ONSET_WITHIN_NS = DAY_NS
ONSET_WITHIN_CALLS = 50
"""An onset is older than a day only for a tool so quiet that it had no more calls than this since."""
MIN_RECOVERY_CALLS = 10
MIN_RECOVERY_EVIDENCE = 5.0
MAX_ENDED_RISES = 5


class Rise(Struct, frozen=True):
    start: int
    """The index of its first bucket."""
    column: int
    baseline: NDArray[np.bool_]
    """Which buckets it was compared with: those before it, less earlier rises."""
    baseline_rate: float
    strength: float
    """Its evidence, as a multiple of what is needed."""


def find_rise(times: Counts, calls: Counts, bad: Counts, limits: RiseLimits, now_ns: int) -> Rise | None:
    """The best-supported rise that is not over. `bad` has one column for each way of calling a call bad."""
    kept = np.ones(len(times), dtype=np.bool_)
    for _ in range(MAX_ENDED_RISES):
        best = _best_onset(times[kept], calls[kept], bad[kept], limits, now_ns)
        if best is None:
            return None
        start, column = int(np.flatnonzero(kept)[best[0]]), best[1]
        baseline = kept & (np.arange(len(times)) < start)
        rate = float(bad[baseline, column].sum() / calls[baseline].sum())
        end = find_end(times[start:], calls[start:], bad[start:, column], rate, limits, now_ns)
        if end is None:
            end = _find_lull(times[start:], calls[start:], bad[start:, column], rate, limits)
        if end is None:
            return Rise(start, column, baseline, rate, best[2])
        kept[start : start + max(end, 1)] = False
    return None


def find_end(
    times: Counts, calls: Counts, bad: Counts, baseline_rate: float, limits: RiseLimits, now_ns: int
) -> int | None:
    """Of buckets that begin at a rise's onset, the first from which calls have been as good as the baseline again."""
    calls_after, bad_after = _from_each(calls), _from_each(bad)
    calm = _is_calm(bad_after / calls_after, baseline_rate, limits)
    calls_before, bad_before = np.maximum(calls_after[0] - calls_after, 1), bad_after[0] - bad_after
    usual = min(max(baseline_rate, 1e-3), 0.99)
    # The rise and then the baseline again, against one unbroken rise.
    evidence = (
        _log_likelihood(bad_before, calls_before)
        + bad_after * math.log(usual)
        + (calls_after - bad_after) * math.log1p(-usual)
        - _log_likelihood(bad_after[:1], calls_after[:1])
    )
    evidence[bad_before / calls_before <= usual] = 0
    end = int(evidence.argmax())
    if evidence[end] < MIN_RECOVERY_EVIDENCE or not calm[end]:
        # Calm as a whole: the bad calls were judged anew, or the rise has left the history.
        end = 0
    lasted = now_ns - times[end] >= limits.recovery_minutes * MINUTE_NS
    return end if calm[end] and lasted and calls_after[end] >= MIN_RECOVERY_CALLS else None


def _find_lull(times: Counts, calls: Counts, bad: Counts, baseline_rate: float, limits: RiseLimits) -> int | None:
    """The first bucket of a good stretch that parts what looks like one rise into an old one and a relapse."""
    usual, during = (min(max(rate, 1e-3), 0.99) for rate in (baseline_rate, bad.sum() / calls.sum()))
    per_bucket = bad * math.log(usual / during) + (calls - bad) * math.log((1 - usual) / (1 - during))
    running = np.append(0, per_bucket.cumsum())[:-1]
    last = int((running - np.minimum.accumulate(running)).argmax())
    first = int(running[: last + 1].argmin())
    sure = running[last] - running[first] >= limits.min_evidence + math.log(calls.sum())
    if not sure or first == last or times[last] - times[first] < limits.recovery_minutes * MINUTE_NS:
        return None
    return (
        first if _is_calm(np.asarray(bad[first:last].sum() / calls[first:last].sum()), baseline_rate, limits) else None
    )


def _is_calm(rate: NDArray[np.float64], baseline_rate: float, limits: RiseLimits) -> NDArray[np.bool_]:
    """Under half the rise that opens an incident, so that a rate near the threshold does not open and close it."""
    return ~_raised(rate, baseline_rate, limits.min_increase / 2, math.sqrt(limits.min_odds_ratio))


def _best_onset(
    times: Counts, calls: Counts, bad: Counts, limits: RiseLimits, now_ns: int
) -> tuple[int, int, float] | None:
    total = int(calls.sum())
    calls_after = _from_each(calls)
    starts = np.flatnonzero(
        ((times >= now_ns - ONSET_WITHIN_NS) | (calls_after <= ONSET_WITHIN_CALLS))
        & (calls_after >= limits.min_calls)
        & (total - calls_after >= limits.min_baseline_calls)
    )
    if not len(starts):
        return None
    after, bad_after = calls_after[starts, None], _from_each(bad[starts[0] :])[starts - starts[0]]
    before, bad_before = total - after, bad.sum(axis=0) - bad_after
    rows, columns = np.nonzero(
        (bad_after >= limits.min_bad_calls)
        & _raised(bad_after / after, bad_before / before, limits.min_increase, limits.min_odds_ratio)
    )
    if not len(rows):
        return None
    late, early = bad_after[rows, columns], bad_before[rows, columns]
    evidence = (
        _log_likelihood(late, after[rows, 0])
        + _log_likelihood(early, before[rows, 0])
        - _log_likelihood(late + early, np.full(len(rows), total))
    )
    best = int(evidence.argmax())
    # More calls give chance more onsets to try, so the bar grows with their logarithm.
    strength = float(evidence[best]) / (limits.min_evidence + math.log(total))
    return (int(starts[rows[best]]), int(columns[best]), strength) if strength >= 1 else None


def _raised(
    rate: NDArray[np.float64], baseline: NDArray[np.float64] | float, increase: float, odds_ratio: float
) -> NDArray[np.bool_]:
    return (rate - baseline >= increase) & (rate * (1 - baseline) >= odds_ratio * baseline * (1 - rate))


def _from_each(counts: Counts) -> Counts:
    return counts[::-1].cumsum(axis=0)[::-1]


def _log_likelihood(bad: Counts, calls: Counts) -> NDArray[np.float64]:
    rate = np.clip(bad / calls, 1e-12, 1 - 1e-12)
    return np.asarray(bad * np.log(rate) + (calls - bad) * np.log1p(-rate))
