"""When each problem was first and last seen in all that is stored, and the release that it came with."""

from collections.abc import Iterable

import pyarrow as pa
from msgspec import Struct

from rca.analysis.comparison.statistics import chance_of_rise
from rca.storage.measures import BY_PROBLEM, PROBLEM_ID, RATED, Measure
from rca.storage.selection import RELEASE, Selection, attribute
from rca.storage.sql import Sql, sql

_KEYS = ["place", "release", "problem"]
_TOTALS = [("seen", "sum"), ("first_ns", "min"), ("last_ns", "max")]
_CHANCE = 0.01
_MOST_GAPS = 6
"""A problem that waited longer than this many of its usual gaps after a release began for some other reason."""


class Sightings(Struct):
    count: int
    first_ns: int
    last_ns: int

    def __add__(self, other: "Sightings") -> "Sightings":
        return Sightings(self.count + other.count, min(self.first_ns, other.first_ns), max(self.last_ns, other.last_ns))


def sightings_query(calls: Selection) -> Sql:
    """A row for each tool, release and problem, where the problem '' has the successes. Periods can be added up."""
    groups = calls.only(RATED).select(
        Measure.CALLS,
        Measure.FIRST_NS,
        Measure.LAST_NS,
        by=[*BY_PROBLEM, "failed", "$release AS version"],
        release=attribute(RELEASE),
    )
    return sql(
        f"""SELECT cityHash64(service, environment, tool) AS place, toString(version) AS release,
        toString(if(failed, {PROBLEM_ID}, '')) AS problem, toInt64(calls) AS seen, first_ns, last_ns FROM ($groups)""",
        groups=groups,
    )


class History:
    def __init__(self, periods: Iterable[pa.Table]) -> None:
        """`periods` are results of `sightings_query`."""
        self._tools: dict[int, dict[str, Sightings]] = {}
        self._problems: dict[str, tuple[int, dict[str, Sightings]]] = {}
        if not (tables := [table for table in periods if table.num_rows]):
            return
        totals = pa.concat_tables(tables).group_by(_KEYS, use_threads=False).aggregate(_TOTALS)
        columns = (totals[name].to_pylist() for name in (*_KEYS, *map("_".join, _TOTALS)))
        for place, release, problem, *figures in zip(*columns, strict=True):
            seen, releases = Sightings(*figures), self._tools.setdefault(place, {})
            releases[release] = releases[release] + seen if release in releases else seen
            if problem:
                self._problems.setdefault(problem, (place, {}))[1][release] = seen

    def of(self, problem_id: str) -> Sightings | None:
        if problem_id not in self._problems:
            return None
        first, *others = self._problems[problem_id][1].values()
        return sum(others, first)

    def release_of(self, problem_id: str) -> str | None:
        """The release of its first failure, if it began as that came out and the older ones were clearly free of it."""
        place, failures = self._problems[problem_id]
        release, own = min(failures.items(), key=lambda item: item[1].first_ns)
        calls = self._tools[place][release]
        if not release or (own.first_ns - calls.first_ns) * (own.count - 1) > _MOST_GAPS * (own.last_ns - own.first_ns):
            return None
        older = {name: seen for name, seen in self._tools[place].items() if seen.first_ns < calls.first_ns}
        old_failures = sum(seen.count for name, seen in failures.items() if name in older)
        old_calls = sum(seen.count for seen in older.values())
        # An outage that begins during a roll-out fails the older releases too.
        if own.count < 2 or not old_calls or 10 * old_failures > own.count:
            return None
        return release if chance_of_rise(old_failures, old_calls, own.count, calls.count) < _CHANCE else None
