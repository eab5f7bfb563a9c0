"""What each roll-up holds, and how its days are joined with the calls of the others."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime

from msgspec import Struct

from rca.model.rows import CallRow
from rca.model.time import EPOCH, start_of_day
from rca.storage.schema import CALL_EXPRESSIONS
from rca.storage.sql import Sql, joined, sql

_CALL_COLUMNS = {*CallRow.__struct_fields__, "time", "failed", "service", "environment", "first_version"}


class Rollup(Struct, frozen=True):
    """A row stands for `weight` calls. Where `time` is not among the columns, it holds the start of the period."""

    table: str
    columns: tuple[str, ...]


_KIND = ("service", "environment", "tool", "dimensions", "experiment", "variant", "outcome", "failed")
_CALL = ("time", "time_ns", "trace_id", "call_key", "user_id", "session_id")
_VERDICT = ("layer", "fault_type", "basis", "rule", "gap", "evidence")
_ERROR = ("error_type", "error_template", "error_message", "upstream_host", "upstream_status")
_COST = ("duration_ms", "recovered_by", "task_success", "input_token_share", "output_token_share", "cost_share")

BY_TOOL = Rollup("rollup_tools", _KIND)
BY_USER = Rollup("rollup_users", (*_KIND, "user_id"))
FAILURES = Rollup("rollup_failures", (*_KIND, *_CALL, *_VERDICT, *_ERROR, *_COST))
"""Only the failed calls, each in a row of its own."""
ROLLUPS = (BY_TOOL, BY_USER, FAILURES)


def columns_in(*pieces: Sql) -> set[str]:
    """The columns of calls that these pieces may read."""
    return _CALL_COLUMNS.intersection(re.findall(r"\w+", " ".join(piece.text for piece in pieces)))


def current_calls(columns: Collection[str], condition: Sql) -> Sql:
    """Some columns of the view `calls`. The engine would take two milliseconds a query to expand all of them."""
    listed = ", ".join(CALL_EXPRESSIONS.get(name, name) for name in sorted({*columns, "time"}))
    query = f"(SELECT {listed}, 1 AS weight FROM call_rows FINAL WHERE deleted = 0 AND $condition)"
    return sql(query, condition=condition)


def covering(builds: Mapping[range, str], start: datetime, end: datetime) -> dict[range, str]:
    """The builds that lie wholly in the range, without the days that are part of a week among them."""
    chosen: dict[range, str] = {}
    covered: set[int] = set()
    for days in sorted(builds, key=len, reverse=True):
        if days.start not in covered and start <= start_of_day(days.start) and start_of_day(days.stop) <= end:
            chosen[days] = builds[days]
            covered.update(days)
    return chosen


def rolled_rows(rollup: Rollup, builds: Mapping[range, str], columns: Collection[str]) -> Sql:
    return sql(
        f"SELECT {_listed(columns)}, toInt64(weight) AS weight FROM {rollup.table} WHERE build IN $builds",
        builds=sorted(builds.values()),
    )


def rows_of_users(users: Sequence[str], builds: Mapping[range, str], columns: Collection[str]) -> Sql:
    """The days' calls by tool, without a user. Those of `users` are taken out again, and added under their ids."""
    shared = _listed({*columns} - {"user_id"})
    return sql(
        f"""SELECT {_listed(columns)}, weight FROM (
            SELECT {shared}, '' AS user_id, toInt64(weight) AS weight FROM {BY_TOOL.table} WHERE build IN $builds
            UNION ALL
            SELECT {shared}, if(sign > 0, own.user_id, ''), sign * toInt64(weight) FROM {BY_USER.table} AS own
            ARRAY JOIN [1, -1] AS sign WHERE build IN $builds AND own.user_id IN $users)""",
        builds=sorted(builds.values()),
        users=users,
    )


def other_rows(calls: Sql, periods: Collection[range], start: datetime, end: datetime, columns: Collection[str]) -> Sql:
    """The calls of the range that are in none of these periods."""
    # A server cannot be sent the first instants of 1970, so that bound is left out.
    ranges = [
        sql("(time >= $since AND time < $until)" if since > EPOCH else "time < $until", since=since, until=until)
        for since, until in _gaps(periods, start, end)
    ]
    return sql(
        f"SELECT {_listed(columns)}, toInt64(1) AS weight FROM $calls WHERE $ranges",
        calls=calls,
        ranges=joined(" OR ", ranges or [sql("0")]),
    )


def _gaps(periods: Collection[range], start: datetime, end: datetime) -> Iterator[tuple[datetime, datetime]]:
    for days in sorted(periods, key=min):
        if start < start_of_day(days.start):
            yield start, start_of_day(days.start)
        start = start_of_day(days.stop)
    if start < end:
        yield start, end


def _listed(columns: Collection[str]) -> str:
    return ", ".join(sorted({*columns, "time"}))
