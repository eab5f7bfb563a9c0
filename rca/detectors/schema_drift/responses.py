"""Reads tools' responses as counts and sequences of marks.

A mark is a line of a result's shape (`/price:string`), or a path alone (`/price:`) for the field with any type.
"""

from datetime import datetime
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rca.detectors.change_points import Counts
from rca.detectors.days import IN_RANGE, midnight_before, rows_of, start_of
from rca.detectors.protocol import Window
from rca.masking import mask_personal
from rca.model.time import DAY_NS, time_of
from rca.verdicts.results.values import read

HISTORY_DAYS = 30
RECENT_DAYS = 3
RECENT_RESPONSES = 2000
MAX_MARKS = 4000
"""Of one tool on one day; the rarest are left out."""
ANY_RESPONSE = ":"

# A result that breaks its contract fails the call and is still a response. An error reply is not one.
_RESPONSE = r"""
    result_shape != '' AND NOT result_cut AND (outcome = 'ok' OR (
        outcome = 'failed' AND ((layer = 'tool' AND fault_type = 'schema_mismatch') OR rule = 'failed_check')
        AND NOT match(result_shape, '(?im)^/errors?(_?(message|code))?:(string|object|array|integer)$')))
"""
_MARKS_OF_SHAPE = r"""
    arrayDistinct(splitByChar('\n', concat(shape, '\n', replaceRegexpAll(shape, '(?m):[a-z]+$', ':'))))
"""
_COUNTS = f"""
    SELECT name, mark, sum(responses) AS total, min(first), max(last) FROM (
        SELECT toString(tool) AS name, toString(result_shape) AS shape, responses, first, last FROM (
            SELECT tool, result_shape, count() AS responses, min(time_ns) AS first, max(time_ns) AS last
            FROM calls WHERE {IN_RANGE} AND {_RESPONSE} GROUP BY tool, result_shape))
    ARRAY JOIN {_MARKS_OF_SHAPE} AS mark
    GROUP BY name, mark ORDER BY total DESC, length(mark), mark LIMIT {MAX_MARKS} BY name
"""
_SEQUENCES = f"""
    SELECT name, arraySort(arrayIntersect({_MARKS_OF_SHAPE}, {{marks:Array(String)}})) AS marks, groupArrayArray(times)
    FROM (
        SELECT toString(tool) AS name, toString(result_shape) AS shape, times FROM (
            SELECT tool, result_shape, groupArray(time_ns) AS times FROM calls
            WHERE {IN_RANGE} AND tool IN {{tools:Array(String)}} AND {_RESPONSE}
                AND time_ns >= {{starts:Array(Int64)}}[indexOf({{tools:Array(String)}}, tool)]
            GROUP BY tool, result_shape))
    GROUP BY name, marks ORDER BY name, marks
"""


class Tally(Struct, gc=False):
    """The responses that carry one mark."""

    first_ns: int
    last_ns: int
    by_day: dict[int, int]
    total: int = 0


class ResponseHistory(Struct):
    """One tool's responses. Those from `recent_day` on are looked at one by one; the earlier ones only as counts."""

    tool: str
    marks: dict[str, Tally] = {}
    recent_day: int = 0

    def total(self, mark: str) -> int:
        return self.marks[mark].total if mark in self.marks else 0

    def earlier(self, mark: str) -> dict[int, int]:
        by_day = self.marks[mark].by_day if mark in self.marks else {}
        return {day: count for day, count in by_day.items() if day < self.recent_day}


class Recent(Struct, frozen=True):
    """A tool's recent responses, oldest first."""

    times: Counts
    groups: Counts
    marks_of_group: list[frozenset[str]]

    def carrying(self, marks: tuple[str, ...]) -> NDArray[np.bool_]:
        """Whether each response has any of these marks."""
        return np.array([not group.isdisjoint(marks) for group in self.marks_of_group], dtype=np.bool_)[self.groups]


def load_histories(window: Window) -> dict[str, ResponseHistory]:
    histories: dict[str, ResponseHistory] = {}
    for day, table in window.days.tables("calls", _COUNTS, {}, history_start(window), window.end).items():
        for tool, mark, count, first, last in rows_of(table):
            marks = (histories.get(tool) or histories.setdefault(tool, ResponseHistory(tool))).marks
            tally = marks.get(mark) or marks.setdefault(mark, Tally(first, last, {}))
            tally.by_day[day], tally.last_ns = count, last
            tally.total += count
    for history in histories.values():
        history.recent_day = _recent_day(history.marks[ANY_RESPONSE].by_day)
    return histories


def history_start(window: Window) -> datetime:
    return midnight_before(window.now, HISTORY_DAYS)


def load_recent(window: Window, histories: list[ResponseHistory], marks: set[str]) -> dict[str, Recent]:
    """Of the given marks only. All the tools share each day's query, since any one of them would read the whole day."""
    if not histories:
        return {}
    days = {history.tool: history.recent_day for history in sorted(histories, key=lambda history: history.tool)}
    params = {"tools": list(days), "starts": [day * DAY_NS for day in days.values()], "marks": sorted(marks)}
    groups: dict[str, list[tuple[frozenset[str], Counts]]] = {}
    for table in window.days.tables("calls", _SEQUENCES, params, start_of(min(days.values())), window.end).values():
        for tool, carried, times in zip(table[0].to_pylist(), table[1].to_pylist(), table[2], strict=True):
            groups.setdefault(tool, []).append((frozenset(carried), times.values.to_numpy()))
    return {tool: _in_order(own) for tool, own in groups.items()}


def _in_order(groups: list[tuple[frozenset[str], Counts]]) -> Recent:
    times = np.concatenate([own for _, own in groups])
    numbers = np.repeat(np.arange(len(groups)), [len(own) for _, own in groups])
    order = times.argsort(kind="stable")
    return Recent(times[order], numbers[order], [marks for marks, _ in groups])


def load_samples(window: Window, tool: str, recent: Recent, count: int) -> list[Any]:
    """The latest responses, newest first and masked."""
    rows = window.engine.rows(
        f"SELECT result FROM calls WHERE {IN_RANGE} AND tool = {{tool:String}} AND {_RESPONSE} "
        "ORDER BY time DESC, trace_id, position DESC LIMIT {count:UInt32}",
        {"start": time_of(recent.times[-count:][0]), "end": window.end, "tool": tool, "count": count},
    )
    return [mask_personal(value) for (text,) in rows for value in _parsed(text)]


def _parsed(text: str | None) -> list[Any]:
    value, form = read(text or "")
    try:
        # A Python repr may hold tuples, sets and numbers as keys, which JSON has not.
        return [msgspec.json.decode(msgspec.json.encode(value))] if form in ("json", "repr") else []
    except (TypeError, ValueError, RecursionError):
        return []


def _recent_day(responses_by_day: dict[int, int]) -> int:
    responses = 0
    for days, day in enumerate(reversed(responses_by_day), start=1):
        responses += responses_by_day[day]
        if days >= RECENT_DAYS and responses >= RECENT_RESPONSES:
            return day
    return min(responses_by_day)
