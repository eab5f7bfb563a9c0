"""How each tool is doing, and how often the model takes it over its rivals."""

from msgspec import Struct

from rca.analysis.heatmap.cells import is_raised, rate_of
from rca.analysis.heatmap.question import RATED
from rca.queries.timeline import Buckets, milliseconds
from rca.storage.engine import Engine
from rca.storage.filters import CallFilter

_TREND_BUCKETS = 24
_MOST_RIVALS = 8


class ToolHealth(Struct):
    tool: str
    calls: int
    failures: int
    rate: float
    baseline: float | None
    """The failure rate in the equal period before."""
    above_baseline: bool
    users: int
    """Those with a failure."""
    p50_ms: float | None
    p95_ms: float | None
    p99_ms: float | None
    trend: list[int]
    """Failures in equal steps of the range."""


class Choice(Struct):
    tool: str
    calls: int
    failures: int
    share: float


def tool_health(engine: Engine, calls: CallFilter) -> list[ToolHealth]:
    """Every tool called in the range, those with most failures first."""
    buckets = Buckets.covering(calls, _TREND_BUCKETS)
    condition, params = calls.condition()
    rows = engine.rows(
        f"""SELECT tool, count() AS total, countIf({RATED}), countIf(failed) AS failures,
                   uniqExactIf(user_id, failed AND user_id != ''), quantilesTDigest(0.5, 0.95, 0.99)(duration_ms),
                   countResample(0, {buckets.count}, 1)(if(failed, {buckets.index_sql}, -1))
            FROM calls WHERE {condition} GROUP BY tool ORDER BY failures DESC, total DESC, tool""",
        params,
    )
    earlier = _failures_and_calls(engine, calls.preceding()) if rows else {}
    failing = sum(row[3] > 0 for row in rows)
    return [
        ToolHealth(
            tool=tool,
            calls=total,
            failures=failures,
            rate=rate_of(failures, rated) or 0.0,
            baseline=rate_of(*earlier.get(tool, (0, 0))),
            above_baseline=is_raised(failures, rated, *earlier.get(tool, (0, 0)), tested=failing),
            users=users,
            p50_ms=milliseconds(p50),
            p95_ms=milliseconds(p95),
            p99_ms=milliseconds(p99),
            trend=list(trend),
        )
        for tool, total, rated, failures, users, (p50, p95, p99), trend in rows
    ]


def selection(engine: Engine, calls: CallFilter, tool: str) -> list[Choice]:
    """What the model chose when `tool` was one of several candidates: the tool itself, and its chief rivals."""
    condition, params = CallFilter(calls.start, calls.end, where=calls.where).condition()
    rows = engine.rows(
        f"SELECT tool, count() AS total, countIf(failed) FROM calls WHERE {condition}"
        " AND length(candidates) > 1 AND has(candidates, {candidate:String}) GROUP BY tool ORDER BY total DESC, tool",
        {**params, "candidate": tool},
    )
    contested = sum(row[1] for row in rows)
    return [
        Choice(name, total, failures, total / contested)
        for rank, (name, total, failures) in enumerate(rows)
        if rank < _MOST_RIVALS or name == tool
    ]


def _failures_and_calls(engine: Engine, calls: CallFilter) -> dict[str, tuple[int, int]]:
    condition, params = calls.condition()
    rows = engine.rows(
        f"SELECT tool, countIf(failed), count() FROM calls WHERE {condition} AND {RATED} GROUP BY tool",
        params,
    )
    return {tool: (failures, total) for tool, failures, total in rows}
