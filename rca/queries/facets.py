"""What there is to filter by, and where in time the data lies."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

import msgspec
from msgspec import Struct

from rca.model.deployment import Deployment
from rca.model.time import time_of
from rca.storage.engine import Engine
from rca.storage.measures import Measure
from rca.storage.rollups.builds import rolled_up
from rca.storage.selection import BY_DEPLOYMENT, Selection
from rca.storage.sql import sql

_MOST_COMBINATIONS = 5000
_MOST_VALUES = 200
_MOST_TOOLS = 2000
_TRACES_A_QUERY = 1000


class Facets(Struct):
    tools: list[str]
    dimensions: dict[str, list[str]]


def facets(engine: Engine, calls: Selection) -> Facets:
    """The commonest values among these calls."""
    query = sql(
        f"""SELECT grouping(tool) AS of_dimensions, tool, dimensions, sum(weight) AS total FROM ($calls)
        GROUP BY GROUPING SETS ((tool), (dimensions))
        ORDER BY total DESC LIMIT {_MOST_COMBINATIONS} BY of_dimensions""",
        calls=rolled_up(engine, calls).select("tool, dimensions, weight", view="counts"),
    )
    tools = []
    values: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for of_dimensions, tool, dimensions, total in engine.rows(*query):
        if of_dimensions:
            for name, value in msgspec.json.decode(dimensions).items():
                values[name][value] += total
        elif tool:
            tools.append(tool)
    return Facets(
        sorted(tools[:_MOST_TOOLS]),
        {name: sorted(value for value, _ in counts.most_common(_MOST_VALUES)) for name, counts in values.items()},
    )


def extent(engine: Engine, calls: Selection) -> Selection | None:
    """The selection cut down to the whole minutes that hold its calls and model errors; None if it has none."""
    if not (times := first_and_last(engine, calls)):
        return None
    start, end = (time.replace(second=0, microsecond=0) for time in times)
    return calls.between(max(start, calls.start), min(end + timedelta(minutes=1), calls.end))


def first_and_last(engine: Engine, calls: Selection) -> tuple[datetime, datetime] | None:
    measures = Measure.CALLS, Measure.FIRST_NS, Measure.LAST_NS
    queries = calls.select(*measures), calls.of_model_errors().select(*measures, view="traces")
    times = [time for query in queries for count, *ends in engine.rows(*query) if count for time in ends]
    return (time_of(min(times)), time_of(max(times))) if times else None


def known_deployments(engine: Engine) -> list[Deployment]:
    """Those that have calls at any time. Every page asks, and the table answers from its projection."""
    stored = Selection().only("deleted = 0").select(by=BY_DEPLOYMENT, view="call_rows")
    found = sorted(Deployment(*row) for row in engine.rows(*stored))
    # A name that arrives in a late span leaves behind a replaced row without it.
    return [
        deployment
        for deployment in found
        if len(found) == 1
        or all(deployment.where.values())
        or engine.finds(*Selection().within(deployment).select("tool"))
    ]


def deployments_by_trace(engine: Engine, where: Selection, trace_ids: Sequence[str]) -> dict[str, list[Deployment]]:
    """Where the calls of these traces ran that meet `where`, at any time. A trace with no such call is left out."""
    calls, found = Selection(where=where.where, where_not=where.where_not), defaultdict(list)
    ids = sorted(set(trace_ids) - {""})
    for first in range(0, len(ids), _TRACES_A_QUERY):
        among = calls.only("trace_id IN $ids", ids=ids[first : first + _TRACES_A_QUERY])
        for trace_id, *names in engine.rows(*among.select(by=["trace_id", *BY_DEPLOYMENT])):
            found[trace_id].append(Deployment(*names))
    return {trace_id: sorted(deployments) for trace_id, deployments in found.items()}
