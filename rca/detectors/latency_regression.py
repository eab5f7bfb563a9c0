"""A tool's successful calls take far longer than they used to, at the median or in the tail."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

import numpy as np
from msgspec.structs import asdict
from numpy.typing import NDArray

from rca.detectors.days import DAY, Counts
from rca.detectors.incidents.change_points import RiseThresholds, find_end, find_rise
from rca.detectors.incidents.evidence import Baseline, IncidentEvidence
from rca.detectors.incidents.routine import LONGEST_BATCH, is_routine
from rca.detectors.incidents.series import HISTORY_DAYS, Series, load_series
from rca.detectors.incidents.tracking import AffectedTool, IncidentTracker, headline
from rca.detectors.protocol import Amount, Detector, Ratio
from rca.model.time import DAY_NS, time_of
from rca.storage.sql import sql

CLASSES_PER_DOUBLING = 4
QUANTILES = (0.5, 0.95)
STANDARD_ERRORS = 2
CREEP_STRETCHES = 4
LEAST_CREEP_STEP = 1.07
STRAY_SHARE = 0.2
"""Slow calls are one caller's if the others' slow calls beyond the usual are at most this share of them."""

_Buckets = slice | NDArray[np.bool_]

_TIMED = "outcome = 'ok' AND duration_ms >= 0"
_DURATION = "assumeNotNull(duration_ms)"
_CLASS = f"floor({CLASSES_PER_DOUBLING} * log2(least(greatest({_DURATION}, 1), 1e8)))"


class LatencyThresholds(RiseThresholds, frozen=True):
    min_ratio: Ratio = 1.75
    min_increase_ms: Amount = 50


class LatencyEvidence(IncidentEvidence, frozen=True):
    """The durations are those of the worst tool."""

    p50_ms: float
    p95_ms: float
    baseline_p50_ms: float
    baseline_p95_ms: float
    slow_ms: float
    slow_calls: int

    def facts(self) -> dict[str, str]:
        tail = f"{self.p95_ms:,.0f} ms, against a baseline of {self.baseline_p95_ms:,.0f}"
        return {"95th percentile": tail} | super().facts()


class _Slowness(IncidentTracker[LatencyThresholds]):
    name = "latency_regression"

    def all_series(self) -> Iterable[Series]:
        return load_series(self.window, _TIMED, _CLASS, _DURATION)

    def bad_calls(self, series: Series, baseline: Baseline) -> Counts:
        return np.asarray(series.counts[:, _lower_edges(series) >= (baseline.slow_ms or 0)].sum(axis=1))

    def find_onset(self, series: Series) -> tuple[datetime, Baseline] | None:
        return self._find_jump(series) or self._find_creep(series)

    def _find_jump(self, history: Series) -> tuple[datetime, Baseline] | None:
        limits, now_ns = self.window.thresholds.of(history.tool), self.window.now_ns
        series = history.recent(now_ns)
        # Each class's lower edge is tried as the meaning of "slow", so a slow minority shows as well as a slow median.
        at_least = _at_least(series.counts)
        rise = find_rise(series.times, at_least[:, 0], at_least, limits, now_ns)
        if rise is None or not _is_slower(series, slice(rise.start, None), rise.baseline, limits):
            return None
        onset, baseline = time_of(series.times[rise.start]), _baseline(series, rise.baseline, rise.column)
        if self.window.now - onset <= LONGEST_BATCH and (
            is_routine(history, onset, rise.column, limits, limits.min_ratio, now_ns)
            or self._is_one_callers_work(series, onset, baseline)
        ):
            return None
        return onset, baseline

    def _is_one_callers_work(self, series: Series, onset: datetime, baseline: Baseline) -> bool:
        """Whether the slow calls are those of one caller, such as a batch job, for whom the tool was never faster."""
        late = sql("(time >= $onset)", onset=onset)
        slow = sql("$late AND duration_ms >= $ms", late=late, ms=baseline.slow_ms)
        calls = self.calls_since(time_of(series.times[0]), series).only(_TIMED)
        callers = calls.select(
            "countIf($slow) AS slow, countIf($late) AS since, countIf(NOT $late) AS earlier",
            f"medianTDigestIf({_DURATION}, $slow) AS slow_ms, medianTDigestIf({_DURATION}, NOT $late) AS earlier_ms",
            by=["user_id"],
            slow=slow,
            late=late,
        )
        query = "SELECT *, sum(slow) OVER (), sum(since) OVER () FROM ($callers) ORDER BY slow DESC, user_id LIMIT 1"
        (caller,) = self.window.engine.rows(*sql(query, callers=callers))
        _, own_slow, own_since, earlier, slow_ms, earlier_ms, all_slow, all_since = caller
        limits, others = self.window.thresholds.of(series.tool), all_since - own_since
        if all_slow - own_slow - others * baseline.rate > STRAY_SHARE * own_slow:
            return False
        return bool(earlier < limits.min_bad_calls or slow_ms < limits.min_ratio * earlier_ms)

    def _find_creep(self, series: Series) -> tuple[datetime, Baseline] | None:
        """Finds growth that is too slow for any one day to stand out from the week before it.

        The last days are cut into four equal stretches, of which each must be slower than the one before. A single
        jump cannot do that, so one that people have accepted is not reported again for weeks.
        """
        limits, now_ns = self.window.thresholds.of(series.tool), self.window.now_ns
        calls, doublings = series.calls, series.counts @ series.classes / CLASSES_PER_DOUBLING
        calls_until, doublings_until = (np.append(0, each.cumsum()) for each in (calls, doublings))
        # Each row is for one length of the stretches, in days.
        ago = np.outer(np.arange(HISTORY_DAYS // CREEP_STRETCHES, 1, -1), np.arange(CREEP_STRETCHES, -1, -1))
        bounds = np.where(ago, np.searchsorted(series.times, now_ns - ago * DAY_NS), len(calls))
        own = np.diff(calls_until[bounds])
        steps = np.diff(np.diff(doublings_until[bounds]) / np.maximum(own, 1))
        is_creeping = (own.min(axis=1) >= limits.min_bad_calls) & (steps.min(axis=1) >= math.log2(LEAST_CREEP_STEP))
        for edges in bounds[is_creeping & (calls_until[bounds[:, 1]] >= limits.min_baseline_calls), :-1]:
            before, last = slice(edges[1]), slice(edges[-1], None)
            if not _is_slower(series, last, before, limits, QUANTILES[:1]):
                continue
            early, late = (_at_least(series.counts[part]).sum(axis=0) for part in (before, last))
            baseline = _baseline(series, before, int((late / late[0] - early / early[0]).argmax()))
            during = slice(edges[1], None)
            bad = self.bad_calls(series, baseline)[during]
            if find_end(series.times[during], calls[during], bad, baseline.rate, limits, now_ns) is None:
                return time_of(series.times[edges[1]]), baseline
        return None

    def upstream(self, tool: AffectedTool) -> str | None:
        slow = sql(f"{_TIMED} AND duration_ms >= $slow_ms", slow_ms=tool.figures.baseline.slow_ms)
        return self.commonest(tool, "upstream_host", slow, tool.figures.bad_calls)

    def describe(self, tools: list[AffectedTool], shared: IncidentEvidence) -> tuple[str, LatencyEvidence]:
        worst, before = tools[0], tools[0].figures.baseline
        # Over a long incident the last day says more than the whole, above all where latency is still growing.
        during = worst.series.since(max(worst.figures.onset, self.window.now - DAY))
        if worst.series.counts[during].sum() < self.window.thresholds.of(worst.name).min_calls:
            during = worst.series.since(worst.figures.onset)
        p50_ms, p95_ms = _quantiles(worst.series, during)
        evidence = LatencyEvidence(
            **asdict(shared),
            p50_ms=p50_ms,
            p95_ms=p95_ms,
            baseline_p50_ms=before.p50_ms or 0,
            baseline_p95_ms=before.p95_ms or 0,
            slow_ms=before.slow_ms or 0,
            slow_calls=shared.heatmap.failures,
        )
        # The median is the better known figure, so the tail is named only where the median has moved little.
        if p50_ms >= evidence.baseline_p50_ms * self.window.thresholds.of(worst.name).min_ratio:
            change = f"median {_duration(p50_ms)}, up from {_duration(evidence.baseline_p50_ms)}"
        else:
            change = f"95th percentile {_duration(p95_ms)}, up from {_duration(evidence.baseline_p95_ms)}"
        return f"{headline(shared, 'slowed down')}: {change}", evidence


def _lower_edges(series: Series) -> NDArray[np.float64]:
    return np.asarray(2.0 ** (series.classes / CLASSES_PER_DOUBLING)).round(3)


def _at_least(counts: Counts) -> Counts:
    """For each bucket and class, the calls of that class or a slower one."""
    return counts[:, ::-1].cumsum(axis=1)[:, ::-1]


def _baseline(series: Series, buckets: _Buckets, slow_column: int) -> Baseline:
    counts = series.counts[buckets]
    calls, slow_ms = int(counts.sum()), float(_lower_edges(series)[slow_column])
    return Baseline(float(counts[:, slow_column:].sum() / calls), calls, *_quantiles(series, buckets), slow_ms)


def _is_slower(
    series: Series, during: slice, before: _Buckets, limits: LatencyThresholds, quantiles: Sequence[float] = QUANTILES
) -> bool:
    counts, means = series.counts[during].sum(axis=0), _class_means(series, during)
    bars = [max(ms * limits.min_ratio, ms + limits.min_increase_ms) for ms in _quantiles(series, before)]
    return any(_surely_above(counts, means, quantile, bar) for quantile, bar in zip(quantiles, bars, strict=False))


def _class_means(series: Series, buckets: _Buckets) -> NDArray[np.float64]:
    return np.asarray(series.sums[buckets].sum(axis=0) / np.maximum(series.counts[buckets].sum(axis=0), 1))


def _quantiles(series: Series, buckets: _Buckets) -> tuple[float, float]:
    """The median and the 95th percentile, each estimated as the mean duration of the class in which it falls."""
    running, means = series.counts[buckets].sum(axis=0).cumsum(), _class_means(series, buckets)
    p50_ms, p95_ms = (round(float(means[np.searchsorted(running, q * running[-1])]), 1) for q in QUANTILES)
    return p50_ms, p95_ms


def _surely_above(counts: Counts, means: NDArray[np.float64], quantile: float, bar_ms: float) -> bool:
    calls = int(counts.sum())
    margin = STANDARD_ERRORS * math.sqrt(quantile * (1 - quantile) / calls)
    return bool(counts[means >= bar_ms].sum() / calls > 1 - quantile + margin)


def _duration(ms: float) -> str:
    return f"{ms / 1000:.1f} s" if ms >= 1000 else f"{ms:.0f} ms"


DETECTOR = Detector(
    name=_Slowness.name,
    every=timedelta(minutes=1),
    thresholds=LatencyThresholds,
    evidence=LatencyEvidence,
    detect=_Slowness.detect,
)
