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
SMALLER_RISE = 2 / 3
"""With `many_calls` on each side of the onset, `min_odds_ratio` to this power is enough."""

Rates = NDArray[np.float64] | float


class RiseThresholds(Thresholds, frozen=True):
    min_calls: Count = 20
    min_bad_calls: Count = 10
    min_baseline_calls: Count = 30
    min_increase: Share = 0.04
    min_odds_ratio: Ratio = 3
    many_calls: Count = 500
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


def find_rise(
    times: Counts, calls: Counts, bad: Counts, limits: RiseThresholds, now_ns: int, within_ns: int = ONSET_WITHIN_NS
) -> Rise | None:
    """The best-supported rise that is not over. `bad` has one column for each definition of a bad call."""
    kept = np.ones(len(times), dtype=np.bool_)
    for _ in range(MAX_ENDED_RISES):
        best = _best_onset(times[kept], calls[kept], bad[kept], limits, now_ns - within_ns)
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
    return first if is_calm(bad[first:last].sum() / calls[first:last].sum(), baseline_rate, limits) else None


def is_calm(rate: Rates, baseline_rate: float, limits: RiseThresholds) -> NDArray[np.bool_]:
    """Whether the rate is up by less than half of what opens an incident. The gap keeps a finding from flapping."""
    return ~is_raised(rate, baseline_rate, limits, odds_power=1 / 2, increase_share=1 / 2)


def is_raised(
    rate: Rates, baseline: Rates, limits: RiseThresholds, odds_power: Rates = 1.0, increase_share: float = 1.0
) -> NDArray[np.bool_]:
    """Whether the rate is up by as much as opens an incident, or by the given part of that."""
    by_odds = rate * (1 - baseline) >= limits.min_odds_ratio**odds_power * baseline * (1 - rate)
    return np.asarray((rate - baseline >= limits.min_increase * increase_share) & by_odds)


def has_risen(calls: Counts, bad: Counts, start: int, limits: RiseThresholds) -> bool:
    """Whether a rise from the bucket `start` was enough for an incident at any time, though it may be over now."""
    before, bad_before = calls[:start].sum(keepdims=True), bad[:start].sum(keepdims=True)
    if before[0] < limits.min_baseline_calls:
        return False
    after = calls[start:].cumsum()
    power = np.where(np.minimum(after, before) >= limits.many_calls, SMALLER_RISE, 1.0)
    return bool((_strength(after, bad[start:].cumsum(), before, bad_before, limits, power) >= 1).any())


def _best_onset(
    times: Counts, calls: Counts, bad: Counts, limits: RiseThresholds, earliest_ns: int
) -> tuple[int, int, float] | None:
    total = int(calls.sum())
    calls_after = _sums_to_end(calls)
    starts = np.flatnonzero(
        ((times >= earliest_ns) | (calls_after <= ONSET_WITHIN_CALLS))
        & (calls_after >= limits.min_calls)
        & (total - calls_after >= limits.min_baseline_calls)
    )
    if not len(starts):
        return None
    after, bad_after = calls_after[starts, None], _sums_to_end(bad[starts[0] :])[starts - starts[0]]
    # The calls are counted after the onset is chosen, or it would be dated early just to have `many_calls`.
    for odds_power, fewest_calls in ((SMALLER_RISE, limits.many_calls), (1.0, 0)):
        strength = _strength(after, bad_after, total - after, bad.sum(axis=0) - bad_after, limits, odds_power)
        row, column = np.unravel_index(strength.argmax(), strength.shape)
        if strength[row, column] < 1:
            break
        if min(after[row, 0], total - after[row, 0]) >= fewest_calls:
            return int(starts[row]), int(column), float(strength[row, column])
    return None


def _strength(
    after: Counts, bad_after: Counts, before: Counts, bad_before: Counts, limits: RiseThresholds, odds_power: Rates
) -> NDArray[np.float64]:
    """The `Rise.strength` of each division into calls before and after, or 0 where the rise is too small."""
    large = is_raised(bad_after / after, bad_before / before, limits, odds_power)
    large &= (after >= limits.min_calls) & (bad_after >= limits.min_bad_calls)
    strength = np.zeros(large.shape)
    if not large.any():
        return strength
    after, late, before, early = (
        np.broadcast_to(each, large.shape)[large] for each in (after, bad_after, before, bad_before)
    )
    evidence = _log_likelihood(late, after) + _log_likelihood(early, before)
    evidence -= _log_likelihood(late + early, after + before)
    # More calls give chance more onsets to try, so the bar grows with their logarithm.
    strength[large] = evidence / (limits.min_evidence + np.log(after + before))
    return strength


def _sums_to_end(counts: Counts) -> Counts:
    return counts[::-1].cumsum(axis=0)[::-1]


def _log_likelihood(bad: Counts, calls: Counts) -> NDArray[np.float64]:
    rate = np.clip(bad / calls, 1e-12, 1 - 1e-12)
    return np.asarray(bad * np.log(rate) + (calls - bad) * np.log1p(-rate))
