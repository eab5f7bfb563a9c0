"""Finds where the share of bad calls rose, and where it came back, in counts by time bucket.

No window length is fixed. Every recent bucket is tried as the onset, with all before it as the baseline, so a busy
tool is judged within seconds and a quiet one over hours.
"""

import math

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rca.detectors.days import Counts
from rca.detectors.protocol import Amount, Count, Ratio, Share, Thresholds
from rca.model.time import DAY_NS, MINUTE_NS

ONSET_WITHIN_NS = DAY_NS
ONSET_WITHIN_CALLS = 50
"""An onset is looked for in the last day or in this many last calls, whichever reaches further back."""
MIN_RECOVERY_CALLS = 10
MIN_RECOVERY_EVIDENCE = 5.0
MAX_ENDED_RISES = 5


class RiseThresholds(Thresholds, frozen=True):
    min_calls: Count = 20
    min_bad_calls: Count = 10
    min_baseline_calls: Count = 30
    min_increase: Share = 0.04
    min_odds_ratio: Ratio = 3
    min_evidence: Amount = 7
    recovery_minutes: Amount = 20


class Rise(Struct, frozen=True):
    start: int
    """The index of its first bucket."""
    column: int
    baseline: NDArray[np.bool_]
    """Which buckets it was compared with: those before it, less earlier rises."""
    baseline_rate: float
    strength: float
    """Its log likelihood ratio divided by the least that is reported, so 1 or more."""


def find_rise(times: Counts, calls: Counts, bad: Counts, limits: RiseThresholds, now_ns: int) -> Rise | None:
    """The best-supported rise that is not over. `bad` has one column for each definition of a bad call."""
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
    times: Counts, calls: Counts, bad: Counts, baseline_rate: float, limits: RiseThresholds, now_ns: int
) -> int | None:
    """The index of the bucket at which a rise ended, or None if it goes on. The buckets must begin at its onset."""
    calls_after, bad_after = _sums_to_end(calls), _sums_to_end(bad)
    calm = is_calm(bad_after / calls_after, baseline_rate, limits)
    calls_before, bad_before = np.maximum(calls_after[0] - calls_after, 1), bad_after[0] - bad_after
    usual = min(max(baseline_rate, 1e-3), 0.99)
    # For each bucket, how much likelier it is that the rate returned to the baseline there than that it never did.
    evidence = (
        _log_likelihood(bad_before, calls_before)
        + bad_after * math.log(usual)
        + (calls_after - bad_after) * math.log1p(-usual)
        - _log_likelihood(bad_after[:1], calls_after[:1])
    )
    evidence[bad_before / calls_before <= usual] = 0
    end = int(evidence.argmax())
    if evidence[end] < MIN_RECOVERY_EVIDENCE or not calm[end]:
        # With no clear end, the whole stretch may still be calm: its calls were judged again, or the rise is too old.
        end = 0
    lasted = now_ns - times[end] >= limits.recovery_minutes * MINUTE_NS
    return end if calm[end] and lasted and calls_after[end] >= MIN_RECOVERY_CALLS else None


def _find_lull(times: Counts, calls: Counts, bad: Counts, baseline_rate: float, limits: RiseThresholds) -> int | None:
    """Where a calm stretch begins inside what looks like one rise. It makes that an ended rise and a new one."""
    usual, during = (min(max(rate, 1e-3), 0.99) for rate in (baseline_rate, bad.sum() / calls.sum()))
    per_bucket = bad * math.log(usual / during) + (calls - bad) * math.log((1 - usual) / (1 - during))
    running = np.append(0, per_bucket.cumsum())[:-1]
    last = int((running - np.minimum.accumulate(running)).argmax())
    first = int(running[: last + 1].argmin())
    sure = running[last] - running[first] >= limits.min_evidence + math.log(calls.sum())
    if not sure or first == last or times[last] - times[first] < limits.recovery_minutes * MINUTE_NS:
        return None
    return (
        first if is_calm(np.asarray(bad[first:last].sum() / calls[first:last].sum()), baseline_rate, limits) else None
    )


def is_calm(rate: NDArray[np.float64], baseline_rate: float, limits: RiseThresholds) -> NDArray[np.bool_]:
    """Whether the rate is up by less than half of what opens an incident. The gap keeps a finding from flapping."""
    return ~_raised(rate, baseline_rate, limits.min_increase / 2, math.sqrt(limits.min_odds_ratio))


def _best_onset(
    times: Counts, calls: Counts, bad: Counts, limits: RiseThresholds, now_ns: int
) -> tuple[int, int, float] | None:
    total = int(calls.sum())
    calls_after = _sums_to_end(calls)
    starts = np.flatnonzero(
        ((times >= now_ns - ONSET_WITHIN_NS) | (calls_after <= ONSET_WITHIN_CALLS))
        & (calls_after >= limits.min_calls)
        & (total - calls_after >= limits.min_baseline_calls)
    )
    if not len(starts):
        return None
    after, bad_after = calls_after[starts, None], _sums_to_end(bad[starts[0] :])[starts - starts[0]]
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


def _sums_to_end(counts: Counts) -> Counts:
    return counts[::-1].cumsum(axis=0)[::-1]


def _log_likelihood(bad: Counts, calls: Counts) -> NDArray[np.float64]:
    rate = np.clip(bad / calls, 1e-12, 1 - 1e-12)
    return np.asarray(bad * np.log(rate) + (calls - bad) * np.log1p(-rate))
