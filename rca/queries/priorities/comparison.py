"""Which two sets of the service's calls a comparison is about."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from rca.analysis.comparison.compare import Comparison, compare
from rca.analysis.comparison.sides import read_side
from rca.model.deployment import ENVIRONMENT, Deployment
from rca.model.errors import BadInput
from rca.queries.periods import parse_period
from rca.storage.engine import Engine
from rca.storage.measures import Measure
from rca.storage.selection import BY_DEPLOYMENT, VARIANT, Selection, attribute
from rca.storage.sql import joined, sql

BY_TIME = "time"

_USUAL = ("service.version", "gen_ai.request.model", "rca.prompt.version", "rca.tool.version", VARIANT, ENVIRONMENT)
_MOST_VALUES = 200


def sides_of(calls: Selection, by: str, before: str | None, after: str | None) -> tuple[Selection, Selection]:
    """`before` and `after` are two values of the attribute `by`, or two periods."""
    if by == BY_TIME:
        later = _period(calls, after) if after else calls
        earlier = _period(calls, before) if before else later.baseline()
        if max(earlier.start, later.start) < min(earlier.end, later.end):
            raise BadInput("The two periods overlap, so some calls would be compared with themselves.")
        return earlier, later
    if before is None or after is None or before == after:
        raise BadInput(f"Give two different values of {by[:60]} as `before` and `after`.")
    return calls.narrowed(where={by: before}), calls.narrowed(where={by: after})


def _period(calls: Selection, text: str) -> Selection:
    start, _, end = text.partition("/")
    if not (start and end):
        raise BadInput(f"{text[:60]!r} is not a period. Write it as FROM/TO, such as 2026-03-01/2026-03-08.")
    return calls.between(*parse_period(start, end))


def comparable(engine: Engine, calls: Selection) -> dict[str, list[str]]:
    """The usual attributes that have several values among the calls, in order of first use."""
    groups = calls.select(Measure.FIRST_NS, by=["dimensions", "variant", "environment"])
    pairs = joined(", ", [sql("($name, $value)", name=name, value=attribute(name)) for name in _USUAL])
    query = sql(
        f"""SELECT arrayJoin([$pairs]) AS pair, min(first_ns) AS first FROM ($groups) WHERE pair.2 != ''
        GROUP BY pair ORDER BY first DESC, pair DESC LIMIT {_MOST_VALUES} BY pair.1""",
        pairs=pairs,
        groups=groups,
    )
    values: dict[str, list[str]] = {name: [] for name in _USUAL}
    for (name, value), _ in engine.rows(*query):
        values[name].insert(0, value)
    return {name: found for name, found in values.items() if len(found) > 1}


def latest_pair(engine: Engine, calls: Selection, by: str) -> list[str]:
    """The two newest values of `by` in one service and environment, if any has two: the busiest, production first."""
    named = calls.only("$value != ''", value=attribute(by))
    query = named.select(Measure.CALLS, Measure.FIRST_NS, by=[*BY_DEPLOYMENT, attribute(by)], then="ORDER BY first_ns")
    used: dict[Deployment, Counter[str]] = {}
    for service, environment, value, count, _ in engine.rows(*query):
        used.setdefault(Deployment(service, environment), Counter())[value] = count
    places = [at for at, values in used.items() if len(values) > 1]
    return list(used[max(places, key=lambda at: (at.is_production, used[at].total()))])[-2:] if places else []


def comparison(engine: Engine, before: Selection, after: Selection) -> Comparison:
    # The engine gives a short range one thread, so two queries at a time finish sooner.
    with ThreadPoolExecutor(1) as beside:
        earlier, later = beside.submit(read_side, engine, before), read_side(engine, after)
    return compare(earlier.result(), later)
