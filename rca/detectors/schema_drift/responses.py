"""Reads tools' responses by the lines of their shapes: how many responses have each line, and in what order.

A shape has a line for each path and type, such as `/price:string`. The queries here add a line without the type,
`/price:`, which stands for that field with any type.
"""

from datetime import datetime

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rca.detectors.days import DEPLOYMENT_NAMES, Counts, midnight_before, rows_of, start_of
from rca.detectors.protocol import Window
from rca.detectors.schema_drift.evidence import DriftThresholds
from rca.model.deployment import Deployment
from rca.model.time import DAY_NS
from rca.storage.measures import Measure
from rca.storage.selection import BY_DEPLOYMENT, Selection
from rca.storage.sql import Sql, sql

HISTORY_DAYS = 30
RECENT_DAYS = 3
RECENT_RESPONSES = 2000
MAX_LINES = 4000
"""The most lines that are counted for one tool on one day. The rarest are left out."""
ANY_RESPONSE = ":"

# A result that breaks its contract fails the call and is still a response. An error reply is not one.
RESPONSE = r"""
    result_shape != '' AND NOT result_cut AND (outcome = 'ok' OR (
        outcome = 'failed' AND ((layer = 'tool' AND fault_type = 'schema_mismatch') OR rule = 'failed_check')
        AND NOT match(result_shape, '(?im)^/errors?(_?(message|code))?:(string|object|array|integer)$')))
"""
_LINES_OF_SHAPE = r"""
    arrayDistinct(splitByChar('\n', concat(shape, '\n', replaceRegexpAll(shape, '(?m):[a-z]+$', ':'))))
"""
_COUNTS = f"""
    SELECT service_name, environment_name, name, line, sum(calls) AS total, min(first_ns), max(last_ns)
    FROM (
        SELECT {", ".join(DEPLOYMENT_NAMES)}, toString(tool) AS name, toString(result_shape) AS shape,
            calls, first_ns, last_ns
        FROM ($shapes)
    )
    ARRAY JOIN {_LINES_OF_SHAPE} AS line
    GROUP BY service_name, environment_name, name, line
    ORDER BY total DESC, length(line), line LIMIT {MAX_LINES} BY service_name, environment_name, name
"""
_SEQUENCES = f"""
    SELECT name, arraySort(arrayIntersect({_LINES_OF_SHAPE}, $lines)) AS lines, groupArrayArray(times)
    FROM (SELECT toString(tool) AS name, toString(result_shape) AS shape, times FROM ($shapes))
    GROUP BY name, lines ORDER BY name, lines
"""


class Tally(Struct, gc=False):
    """The responses whose shape has a given line."""

    first_ns: int
    last_ns: int
    by_day: dict[int, int]
    total: int = 0


class ResponseHistory(Struct):
    """One tool's responses. Those from `recent_day` on are looked at one by one; the earlier ones only as counts."""

    tool: str
    tallies: dict[str, Tally] = {}
    recent_day: int = 0

    def total(self, line: str) -> int:
        return self.tallies[line].total if line in self.tallies else 0

    def earlier(self, line: str) -> dict[int, int]:
        by_day = self.tallies[line].by_day if line in self.tallies else {}
        return {day: count for day, count in by_day.items() if day < self.recent_day}


class RecentResponses(Struct, frozen=True):
    """A tool's recent responses, oldest first."""

    times: Counts
    groups: Counts
    """For each response, its index in `lines_of_group`."""
    lines_of_group: list[frozenset[str]]

    def carrying(self, lines: tuple[str, ...]) -> NDArray[np.bool_]:
        """Whether each response has any of these lines."""
        return np.array([not group.isdisjoint(lines) for group in self.lines_of_group], dtype=np.bool_)[self.groups]


def load_histories(window: Window[DriftThresholds]) -> dict[Deployment, list[ResponseHistory]]:
    def query(day: Selection) -> Sql:
        return sql(_COUNTS, shapes=_by_shape(day, Measure.CALLS, Measure.FIRST_NS, Measure.LAST_NS))

    histories: dict[tuple[str, str, str], ResponseHistory] = {}
    for day, table in window.days.tables("calls", query, history_start(window), window.end).items():
        for service, environment, tool, line, count, first, last in rows_of(table):
            key = service, environment, tool
            tallies = (histories.get(key) or histories.setdefault(key, ResponseHistory(tool))).tallies
            tally = tallies.get(line) or tallies.setdefault(line, Tally(first, last, {}))
            tally.by_day[day], tally.last_ns = count, last
            tally.total += count
    by_deployment: dict[Deployment, list[ResponseHistory]] = {}
    for (service, environment, _), history in histories.items():
        history.recent_day = _recent_day(history.tallies[ANY_RESPONSE].by_day)
        by_deployment.setdefault(Deployment(service, environment), []).append(history)
    return by_deployment


def history_start(window: Window[DriftThresholds]) -> datetime:
    return midnight_before(window.now, HISTORY_DAYS)


def load_recent(
    window: Window[DriftThresholds], deployment: Deployment, histories: list[ResponseHistory], lines: set[str]
) -> dict[str, RecentResponses]:
    """Which of `lines` each recent response has. One query a day serves all tools, since it reads the whole day."""
    if not histories:
        return {}
    days = {history.tool: history.recent_day for history in sorted(histories, key=lambda history: history.tool)}
    tools, starts = list(days), [day * DAY_NS for day in days.values()]

    def query(day: Selection) -> Sql:
        recent = day.only("tool IN $tools AND time_ns >= $starts[indexOf($tools, tool)]", tools=tools, starts=starts)
        return sql(
            _SEQUENCES, shapes=_by_shape(recent.within(deployment), "groupArray(time_ns) AS times"), lines=sorted(lines)
        )

    groups: dict[str, list[tuple[frozenset[str], Counts]]] = {}
    for table in window.days.tables("calls", query, start_of(min(days.values())), window.end).values():
        for tool, carried, times in zip(table[0].to_pylist(), table[1].to_pylist(), table[2], strict=True):
            groups.setdefault(tool, []).append((frozenset(carried), times.values.to_numpy()))
    return {tool: _in_order(own) for tool, own in groups.items()}


def _by_shape(calls: Selection, *columns: str) -> Sql:
    return calls.only(RESPONSE).select(*columns, by=[*BY_DEPLOYMENT, "tool", "result_shape"])


def _in_order(groups: list[tuple[frozenset[str], Counts]]) -> RecentResponses:
    times = np.concatenate([own for _, own in groups])
    numbers = np.repeat(np.arange(len(groups)), [len(own) for _, own in groups])
    order = times.argsort(kind="stable")
    return RecentResponses(times[order], numbers[order], [lines for lines, _ in groups])


def _recent_day(responses_by_day: dict[int, int]) -> int:
    responses = 0
    for days, day in enumerate(reversed(responses_by_day), start=1):
        responses += responses_by_day[day]
        if days >= RECENT_DAYS and responses >= RECENT_RESPONSES:
            return day
    return min(responses_by_day)
