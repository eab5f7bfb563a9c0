"""A tool's successful calls take far longer than they used to, at the median or in the tail."""

import math
from collections.abc import Iterable
from datetime import datetime, timedelta

import numpy as np
from msgspec.structs import asdict
from numpy.typing import NDArray

from rca.detectors.days import Counts
from rca.detectors.incidents.change_points import RiseThresholds, find_rise
from rca.detectors.incidents.evidence import Baseline, IncidentEvidence
from rca.detectors.incidents.series import Series, load_series
from rca.detectors.incidents.tracking import AffectedTool, IncidentTracker, headline, since
from rca.detectors.protocol import Amount, Detector, Ratio
from rca.model.time import time_of
from rca.storage.sql import sql

CLASSES_PER_DOUBLING = 4
QUANTILES = (0.5, 0.95)
STANDARD_ERRORS = 2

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
        limits = self.window.thresholds.of(series.tool)
        # Each class's lower edge is tried as the meaning of "slow", so a slow minority shows as well as a slow median.
        at_least = series.counts[:, ::-1].cumsum(axis=1)[:, ::-1]
        rise = find_rise(series.times, at_least[:, 0], at_least, limits, self.window.now_ns)
        if rise is None:
            return None
        before = _quantiles(series, rise.baseline)
        during = series.counts[rise.start :].sum(axis=0)
        bars = [max(ms * limits.min_ratio, ms + limits.min_increase_ms) for ms in before]
        means = _class_means(series, slice(rise.start, None))
        if not any(_surely_above(during, means, quantile, bar) for quantile, bar in zip(QUANTILES, bars, strict=True)):
            return None
        calls, slow_ms = int(at_least[rise.baseline, 0].sum()), float(_lower_edges(series)[rise.column])
        return time_of(series.times[rise.start]), Baseline(rise.baseline_rate, calls, *before, slow_ms)

    def upstream(self, tool: AffectedTool) -> str | None:
        slow = sql(f"{_TIMED} AND duration_ms >= $slow_ms", slow_ms=tool.figures.baseline.slow_ms)
        return self.main_host(tool, "upstream_host", slow, tool.figures.bad_calls)

    def describe(self, tools: list[AffectedTool], shared: IncidentEvidence) -> tuple[str, LatencyEvidence]:
        worst, before = tools[0], tools[0].figures.baseline
        p50_ms, p95_ms = _quantiles(worst.series, since(worst.series, worst.figures.onset))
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


def _class_means(series: Series, buckets: slice | NDArray[np.bool_]) -> NDArray[np.float64]:
    return np.asarray(series.sums[buckets].sum(axis=0) / np.maximum(series.counts[buckets].sum(axis=0), 1))


def _quantiles(series: Series, buckets: slice | NDArray[np.bool_]) -> tuple[float, float]:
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
