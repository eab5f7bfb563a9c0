"""Calls, failures and latency over time."""

import math
from datetime import datetime, timedelta

from msgspec import Struct

from rca.model.taxonomy import LAYERS
from rca.model.time import EPOCH
from rca.storage.engine import Engine
from rca.storage.measures import ATTRIBUTED, Measure
from rca.storage.selection import Selection

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_STEPS = (1, 5, 15, 30, *(n * _MINUTE for n in (1, 2, 5, 10, 15, 30)), *(n * _HOUR for n in (1, 2, 3, 6, 12, 24)))
_MOST_BUCKETS = 60


class Buckets(Struct, frozen=True):
    """Equal steps of time that cover a range, on round times."""

    step: int
    first: int
    count: int

    @classmethod
    def covering(cls, calls: Selection, most: int) -> "Buckets":
        start, end = calls.start.timestamp(), calls.end.timestamp()
        least = (end - start) / most
        step = next((step for step in _STEPS if step >= least), math.ceil(least / _DAY) * _DAY)
        first = int(start // step)
        return cls(step, first, max(1, math.ceil(end / step) - first))

    @property
    def index_sql(self) -> str:
        return f"toInt64(intDiv(toUnixTimestamp64Nano(time), {self.step * 10**9}) - {self.first})"

    def edge(self, index: int) -> datetime:
        return EPOCH + timedelta(seconds=(self.first + index) * self.step)


class Timeline(Struct):
    edges: list[datetime]
    """The buckets' boundaries, so one more than there are buckets. The outer two may lie beyond the range."""
    calls: list[int]
    failures: dict[str, list[int]]
    """By layer, and `unattributed`."""
    latency_ms: dict[str, list[float | None]]
    """By percentile; empty unless asked for."""


def timeline(engine: Engine, calls: Selection, latency: bool = False) -> Timeline:
    buckets = Buckets.covering(calls, _MOST_BUCKETS)
    by_layer = ", ".join(f"countIf({ATTRIBUTED} AND layer = '{layer}')" for layer in LAYERS)
    quantiles = Measure.PERCENTILES_MS if latency else "emptyArrayFloat32()"
    query = calls.select(Measure.CALLS, Measure.FAILURES, f"[{by_layer}]", quantiles, by=[buckets.index_sql])
    result = Timeline(
        edges=[buckets.edge(index) for index in range(buckets.count + 1)],
        calls=[0] * buckets.count,
        failures={name: [0] * buckets.count for name in (*LAYERS, "unattributed")},
        latency_ms={name: [None] * buckets.count for name in ("p50", "p95", "p99") if latency},
    )
    for bucket, count, failures, layers, percentiles in engine.rows(*query):
        result.calls[bucket] = count
        for series, value in zip(result.failures.values(), [*layers, failures - sum(layers)], strict=True):
            series[bucket] = value
        for curve, value in zip(result.latency_ms.values(), percentiles, strict=False):
            curve[bucket] = milliseconds(value)
    return result


def milliseconds(quantile: float | None) -> float | None:
    """The engine answers NaN for the quantile of no values."""
    return None if quantile is None or math.isnan(quantile) else round(quantile, 2)
