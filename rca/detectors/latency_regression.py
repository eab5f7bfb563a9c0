"""A tool's successful calls take far longer than they used to, at the median or in the tail."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rca.analysis.heatmap.cells import Heatmap
from rca.detectors.change_points import Counts, find_rise
from rca.detectors.incidents import (
    Baseline,
    Episode,
    IncidentStart,
    calls_of,
    detect_incidents,
    list_tools,
    since,
)
from rca.detectors.protocol import Window
from rca.detectors.series import Series, load_series
from rca.detectors.thresholds import LatencyLimits
from rca.model.findings import Detection, DetectorName, OpenFinding

CLASSES_PER_DOUBLING = 4
QUANTILES = {"p50_ms": 0.5, "p95_ms": 0.95}
STANDARD_ERRORS = 2

_TIMED = "outcome = 'ok' AND duration_ms >= 0"
_DURATION = "assumeNotNull(duration_ms)"
_CLASS = f"floor({CLASSES_PER_DOUBLING} * log2(least(greatest({_DURATION}, 1), 1e8)))"


def detect(window: Window, open_findings: Sequence[OpenFinding]) -> Detection:
    return detect_incidents(window, open_findings, _Slowness(window), load_series(window, _TIMED, _CLASS, _DURATION))


class _Slowness:
    name: DetectorName = "latency_regression"

    def __init__(self, window: Window) -> None:
        self._window = window

    def limits(self, tool: str) -> LatencyLimits:
        return self._window.thresholds.of_tool(tool).latency_regression

    def bad_calls(self, series: Series, baseline: Baseline) -> Counts:
        return np.asarray(series.counts[:, _lower_edges(series).round(3) >= baseline["slow_ms"]].sum(axis=1))

    def find_onset(self, series: Series) -> IncidentStart | None:
        limits = self.limits(series.tool)
        # Each class's lower edge is tried as the meaning of "slow", so a slow minority shows as well as a slow median.
        at_least = series.counts[:, ::-1].cumsum(axis=1)[:, ::-1]
        rise = find_rise(series.times, at_least[:, 0], at_least, limits, self._window.now_ns)
        if rise is None:
            return None
        before = _quantiles(series, rise.baseline)
        during = series.counts[rise.start :].sum(axis=0)
        bars = {name: max(ms * limits.min_ratio, ms + limits.min_increase_ms) for name, ms in before.items()}
        means = _class_means(series, slice(rise.start, None))
        if not any(_surely_above(during, means, QUANTILES[name], bar) for name, bar in bars.items()):
            return None
        baseline = before | {
            "rate": rise.baseline_rate,
            "calls": int(at_least[rise.baseline, 0].sum()),
            "slow_ms": float(_lower_edges(series).round(3)[rise.column]),
        }
        return IncidentStart(int(series.times[rise.start]), baseline)

    def upstream(self, episode: Episode) -> str:
        condition, params = calls_of(self._window, episode).condition()
        hosts = self._window.engine.rows(
            f"""
            SELECT upstream_host, count() AS slow FROM calls
            WHERE {condition} AND {_TIMED} AND duration_ms >= {{slow:Float64}} AND upstream_host != ''
            GROUP BY upstream_host ORDER BY slow DESC, upstream_host LIMIT 1
            """,
            params | {"slow": episode.onset.baseline["slow_ms"]},
        )
        return str(hosts[0][0]) if hosts and 2 * hosts[0][1] > episode.bad_calls else ""

    def describe(self, episodes: list[Episode], upstream: str, during: Heatmap) -> tuple[str, dict[str, Any]]:
        worst, before = episodes[0], episodes[0].onset.baseline
        now = _quantiles(worst.series, since(worst.series, worst.onset))
        # The median is the better known figure, so the tail is named only where the median says too little.
        median_moved = now["p50_ms"] >= before["p50_ms"] * self.limits(worst.tool).min_ratio
        name, label = ("p50_ms", "median") if median_moved else ("p95_ms", "95th percentile")
        change = f"{label} {_duration(now[name])}, up from {_duration(before[name])}"
        evidence = {
            **now,
            **{f"baseline_{name}": before[name] for name in QUANTILES},
            "slow_ms": before["slow_ms"],
            "slow_calls": during.failures,
        }
        tools = list_tools(episodes)
        what = f"{upstream} slowed down under {tools}" if len(episodes) > 1 else f"{tools} slowed down"
        return f"{what}: {change}", evidence


def _lower_edges(series: Series) -> NDArray[np.float64]:
    return np.asarray(2.0 ** (series.classes / CLASSES_PER_DOUBLING))


def _class_means(series: Series, buckets: slice | NDArray[np.bool_]) -> NDArray[np.float64]:
    return np.asarray(series.sums[buckets].sum(axis=0) / np.maximum(series.counts[buckets].sum(axis=0), 1))


def _quantiles(series: Series, buckets: slice | NDArray[np.bool_]) -> dict[str, float]:
    """Each is the mean duration of the class that holds it."""
    running, means = series.counts[buckets].sum(axis=0).cumsum(), _class_means(series, buckets)
    return {name: round(float(means[np.searchsorted(running, q * running[-1])]), 1) for name, q in QUANTILES.items()}


def _surely_above(counts: Counts, means: NDArray[np.float64], quantile: float, bar_ms: float) -> bool:
    calls = int(counts.sum())
    margin = STANDARD_ERRORS * math.sqrt(quantile * (1 - quantile) / calls)
    return bool(counts[means >= bar_ms].sum() / calls > 1 - quantile + margin)


def _duration(ms: float) -> str:
    return f"{ms / 1000:.1f} s" if ms >= 1000 else f"{ms:.0f} ms"
