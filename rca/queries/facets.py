"""What there is to filter by, and where in time the data lies."""

from collections import Counter, defaultdict
from datetime import timedelta

import msgspec
from msgspec import Struct

from rca.model.time import time_of
from rca.storage.engine import Engine
from rca.storage.measures import Measure
from rca.storage.selection import Selection
from rca.storage.sql import sql

_MOST_COMBINATIONS = 5000
_MOST_VALUES = 200
_MOST_TOOLS = 2000


class Facets(Struct):
    tools: list[str]
    dimensions: dict[str, list[str]]


def facets(engine: Engine, calls: Selection) -> Facets:
    """The commonest values in the time range. The other filters are ignored, so that a reader can change them."""
    query = sql(
        f"""SELECT grouping(tool) AS of_dimensions, tool, dimensions, count() AS total FROM ($calls)
        GROUP BY GROUPING SETS ((tool), (dimensions))
        ORDER BY total DESC LIMIT {_MOST_COMBINATIONS} BY of_dimensions""",
        calls=Selection(calls.start, calls.end).select("tool, dimensions"),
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
    """The selection cut down to the whole minutes that hold its calls; None if it has none."""
    [(count, first, last)] = engine.rows(*calls.select(Measure.CALLS, Measure.FIRST_NS, Measure.LAST_NS))
    if not count:
        return None
    start, end = (time_of(time).replace(second=0, microsecond=0) for time in (first, last))
    return calls.between(max(start, calls.start), min(end + timedelta(minutes=1), calls.end))
