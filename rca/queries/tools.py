"""How each tool is doing, and how often the model takes it over its rivals."""

from msgspec import Struct
from msgspec.structs import replace

from rca.analysis.heatmap.cells import is_raised, rate_of
from rca.model.deployment import Deployment
from rca.queries.timeline import Buckets, milliseconds
from rca.storage.engine import Engine
from rca.storage.measures import RATED, Measure
from rca.storage.rollups.builds import rolled_up
from rca.storage.selection import BY_DEPLOYMENT, Selection

_TREND_BUCKETS = 24
_MOST_RIVALS = 8


class ToolHealth(Struct, omit_defaults=True):
    tool: str
    calls: int
    failures: int
    rate: float
    baseline: float | None
    """The failure rate in the equal period before."""
    above_baseline: bool
    users: int
    """The number of users who had a failure."""
    p50_ms: float | None
    p95_ms: float | None
    p99_ms: float | None
    trend: list[int]
    """Failures in equal steps of the range."""
    deployment: Deployment | None = None
    """None if the calls of all deployments are added up."""


class Choice(Struct):
    tool: str
    calls: int
    failures: int
    share: float


def tool_health(engine: Engine, calls: Selection, apart: bool = False) -> list[ToolHealth]:
    """Every tool called in the range, those with most failures first. With `apart`, each deployment has its own row."""
    keys = ["tool", f"[{', '.join(BY_DEPLOYMENT)}] AS place" if apart else "emptyArrayString() AS place"]
    buckets = Buckets.covering(calls, _TREND_BUCKETS)
    query = calls.select(
        Measure.CALLS,
        Measure.RATED_CALLS,
        Measure.FAILURES,
        Measure.FAILING_USERS,
        Measure.PERCENTILES_MS,
        f"countResample(0, {buckets.count}, 1)(if(failed, {buckets.index_sql}, -1))",
        by=keys,
        then="ORDER BY failures DESC, calls DESC, tool, place",
    )
    if not (rows := engine.rows(*query)):
        return []
    weights = f"sumIf(weight, failed), sumIf(weight, {RATED})"
    before = rolled_up(engine, calls.baseline()).select(weights, by=keys, view="counts")
    earlier = {(tool, *place): (failures, rated) for tool, place, failures, rated in engine.rows(*before)}
    failing = sum(row[4] > 0 for row in rows)
    return [
        ToolHealth(
            tool=tool,
            calls=total,
            failures=failures,
            rate=rate_of(failures, rated) or 0.0,
            baseline=rate_of(*earlier.get((tool, *place), (0, 0))),
            above_baseline=is_raised(failures, rated, *earlier.get((tool, *place), (0, 0)), tested=failing),
            users=users,
            p50_ms=milliseconds(p50),
            p95_ms=milliseconds(p95),
            p99_ms=milliseconds(p99),
            trend=list(trend),
            deployment=Deployment(*place) if apart else None,
        )
        for tool, place, total, rated, failures, users, (p50, p95, p99), trend in rows
    ]


def selection(engine: Engine, calls: Selection, tool: str) -> list[Choice]:
    """What the model chose when `tool` was one of several candidates: the tool itself, and its chief rivals."""
    offered = replace(calls, tool=None, candidate=tool)
    rows = engine.rows(*offered.select(Measure.CALLS, Measure.FAILURES, by=["tool"], then="ORDER BY calls DESC, tool"))
    contested = sum(row[1] for row in rows)
    return [
        Choice(name, total, failures, total / contested)
        for rank, (name, total, failures) in enumerate(rows)
        if rank < _MOST_RIVALS or name == tool
    ]
