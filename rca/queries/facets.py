"""What there is to filter by, and where in time the data lies."""

from collections import Counter, defaultdict
from datetime import timedelta

import msgspec
from msgspec import Struct

from rca.model.time import END_OF_TIME, EPOCH, time_of
from rca.storage.engine import Engine
from rca.storage.filters import CallFilter

_MOST_COMBINATIONS = 5000
_MOST_VALUES = 200
_MOST_TOOLS = 2000
_ALL = CallFilter(EPOCH, END_OF_TIME)


class Facets(Struct):
    tools: list[str]
    dimensions: dict[str, list[str]]


def facets(engine: Engine, calls: CallFilter) -> Facets:
    """The commonest values in the filter's range, whatever else it narrows."""
    condition, params = CallFilter(calls.start, calls.end).condition()
    rows = engine.rows(
        f"""SELECT grouping(tool) AS of_dimensions, tool, dimensions, count() AS total FROM calls WHERE {condition}
            GROUP BY GROUPING SETS ((tool), (dimensions))
            ORDER BY total DESC LIMIT {_MOST_COMBINATIONS} BY of_dimensions""",
        params,
    )
    tools = []
    values: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for of_dimensions, tool, dimensions, total in rows:
        if of_dimensions:
            for name, value in msgspec.json.decode(dimensions).items():
                values[name][value] += total
        elif tool:
            tools.append(tool)
    return Facets(
        sorted(tools[:_MOST_TOOLS]),
        {name: sorted(value for value, _ in counts.most_common(_MOST_VALUES)) for name, counts in values.items()},
    )


def extent(engine: Engine, calls: CallFilter = _ALL) -> CallFilter | None:
    """The filter cut down to the whole minutes that hold its calls; None if it has none."""
    condition, params = calls.condition()
    [(count, first, last)] = engine.rows(
        f"SELECT count(), min(time_ns), max(time_ns) FROM calls WHERE {condition}", params
    )
    if not count:
        return None
    start, end = (time_of(time).replace(second=0, microsecond=0) for time in (first, last))
    return msgspec.structs.replace(calls, start=max(start, calls.start), end=min(end + timedelta(minutes=1), calls.end))
