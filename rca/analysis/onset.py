"""When a failure rate rose, and when it fell back."""

import math
from datetime import UTC, datetime

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from rca.analysis.cohorts.model import Floats, contrast
from rca.analysis.cohorts.scan import FEWEST_FAILURES
from rca.analysis.cohorts.search import LEAST_LIFT

# Log likelihood that a rise must gain beyond the cost of having been picked among all moments.
LEAST_EVIDENCE = 5.0
LIFTS_TRIED = (1.5, 3.0, 10.0, 100.0)
INTERVAL = 0.95


class Onset(Struct, frozen=True):
    time: datetime
    earliest: datetime
    """The onset lies between `earliest` and `latest` with 95% probability."""
    latest: datetime
    ended: datetime | None
    """When the rate fell back, if it clearly did."""
    rate_before: float
    rate_after: float
    confidence: float


def find_onset(seconds: ArrayLike, calls: ArrayLike, failures: ArrayLike, step: float) -> Onset | None:
    """The clearest rise in a series of time buckets, or None. `seconds` are the buckets' epoch starts, ascending."""
    used = np.asarray(calls) > 0
    starts, tried, failed = (np.asarray(part, dtype=np.float64)[used] for part in (seconds, calls, failures))
    if len(starts) < 2 or failed.sum() < FEWEST_FAILURES:
        return None
    end = _end_of_episode(tried, failed)
    ratios = _rise_ratios(tried[:end], failed[:end])
    if not ratios.any():
        return None
    split = int(ratios.argmax()) + 1
    burst = _burst(tried, failed, split, end)
    if end < len(tried):
        fall = contrast(failed[split:end].sum(), tried[split:end].sum(), failed[end:].sum(), tried[end:].sum())
        if fall / burst < LEAST_EVIDENCE + math.log(1 + failed.sum()) and _rise_ratios(tried, failed).any():
            end, ratios = len(tried), _rise_ratios(tried, failed)
    choices = math.log(min(len(tried), 1 + failed.sum()))
    evidence = float(ratios.max()) / burst - (choices if end < len(tried) else choices / 2)
    if evidence < LEAST_EVIDENCE:
        return None

    belief = np.cumsum(np.exp((ratios - ratios.max()) / burst))
    low, split, high = np.searchsorted(belief, belief[-1] * np.array([1 - INTERVAL, 1, 1 + INTERVAL]) / 2) + 1
    before, after = failed[:split].sum() / tried[:split].sum(), failed[split:end].sum() / tried[split:end].sum()
    if after < LEAST_LIFT * before or failed[split:end].sum() < FEWEST_FAILURES:
        return None
    return Onset(
        time=_moment(starts[split]),
        earliest=_moment(starts[low - 1]),
        latest=_moment(starts[high] + step),
        ended=_moment(starts[end - 1] + step) if end < len(tried) else None,
        rate_before=float(before),
        rate_after=float(after),
        confidence=1 / (1 + math.exp(-evidence)),
    )


def _rise_ratios(calls: Floats, failures: Floats) -> Floats:
    """For each boundary between buckets, the log likelihood ratio of a rise there; 0 for a fall."""
    calls_before, failures_before = np.cumsum(calls)[:-1], np.cumsum(failures)[:-1]
    calls_after, failures_after = calls.sum() - calls_before, failures.sum() - failures_before
    rose = failures_after * calls_before > failures_before * calls_after
    return np.where(rose, contrast(failures_before, calls_before, failures_after, calls_after), 0.0)


def _end_of_episode(calls: Floats, failures: Floats) -> int:
    """Where the most raised stretch ends. For a given pair of rates that stretch is a maximum subarray."""
    overall = failures.sum() / calls.sum()
    best, best_end = 0.0, len(calls)
    for lift in LIFTS_TRIED if overall < 1 else ():
        low, high = overall, min(overall * lift, (1 + overall) / 2)
        for _ in range(3):
            gains = failures * math.log(high / low) + (calls - failures) * math.log((1 - high) / (1 - low))
            # The first bucket stays outside: a rise needs something before it.
            running = np.cumsum(gains)
            end = int((running - np.minimum.accumulate(running)).argmax()) + 1
            start = int(running[:end].argmin()) + 1
            inside = failures[start:end].sum(), calls[start:end].sum()
            outside = failures.sum() - inside[0], calls.sum() - inside[1]
            low, high = ((failed + 0.5) / (tried + 1) for failed, tried in (outside, inside))
            if start >= end or high <= low:
                break
            ratio = float(contrast(*inside, *outside))
            if ratio > best:
                best, best_end = ratio, end
    return best_end


def _burst(calls: Floats, failures: Floats, split: int, end: int) -> float:
    """How many times the binomial variance the counts show, around the rates before, during and after the rise."""
    squares, freedom = 4.0, 4.0
    for part in (slice(0, split), slice(split, end), slice(end, None)):
        tried, failed = calls[part], failures[part]
        if not 0 < failed.sum() < tried.sum():
            continue
        # Blocks of about five failures, so that a run of retries spread over neighbouring buckets counts as one.
        blocks = int(min(max(failed.sum() / 5, 2), 100, len(tried)))
        edges = np.linspace(0, len(tried), blocks, endpoint=False).astype(np.intp)
        tried, failed = np.add.reduceat(tried, edges), np.add.reduceat(failed, edges)
        rate = failed.sum() / tried.sum()
        # Differences between neighbours ignore a slow ramp, which is part of the fault and not noise.
        variances = rate * (1 - rate) * (1 / tried[1:] + 1 / tried[:-1])
        squares += float((np.diff(failed / tried) ** 2 / variances).sum())
        freedom += blocks - 1
    return max(1.0, squares / freedom)


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
