"""Aggregates by UTC day, computed once for as long as the day's rows stay the same."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa

from rca.model.time import EPOCH
from rca.storage.engine import Engine

IN_RANGE = "time >= {start:DateTime64(9, 'UTC')} AND time < {end:DateTime64(9, 'UTC')}"
UNUSED_PASSES = 30
"""A result that this many passes did not ask for is forgotten."""

DAY = timedelta(days=1)
# Late spans, feedback and new rules can change any day. Each writes a row, which changes the count or the sum.
_STAMPS = {
    "calls": ("call_rows", "sum(version)"),
    "decisions": ("decision_rows", "sum(version)"),
    "definitions": ("definition_rows", "sum(toUnixTimestamp64Nano(time))"),
}

Stamp = tuple[int, int, datetime]


class Days:
    """Not safe to share between threads."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._pass = 0
        self._stamps: dict[str, tuple[int, dict[int, Stamp]]] = {}
        self._results: dict[tuple[str, str, int], tuple[Stamp, pa.Table, int]] = {}

    def begin_pass(self) -> None:
        self._pass += 1
        self._stamps.clear()
        self._results = {key: kept for key, kept in self._results.items() if kept[2] > self._pass - UNUSED_PASSES}

    def tables(
        self, view: str, sql: str, params: Mapping[str, Any], start: datetime, end: datetime
    ) -> dict[int, pa.Table]:
        """The result of `sql`, which filters `view` by IN_RANGE, for each day with rows, by its number since 1970."""
        tables = {}
        for day, stamp in self._stamps_from(view, day_of(start)).items():
            midnight = start_of(day)
            if midnight >= end or midnight + DAY <= start:
                continue
            whole = start <= midnight and stamp[2] < end
            key = (sql, repr(params), day)
            if whole and key in self._results and self._results[key][0] == stamp:
                tables[day] = self._results[key][1]
            else:
                bounds = {"start": max(start, midnight), "end": midnight + DAY if whole else min(end, midnight + DAY)}
                tables[day] = self._engine.arrow(sql, {**params, **bounds})
            if whole:
                self._results[key] = (stamp, tables[day], self._pass)
        return tables

    def _stamps_from(self, view: str, first_day: int) -> dict[int, Stamp]:
        if view not in self._stamps or first_day < self._stamps[view][0]:
            table, checksum = _STAMPS[view]
            rows = self._engine.rows(
                f"SELECT intDiv(toUnixTimestamp64Nano(time), 86400000000000) AS day, count(), {checksum}, max(time) "
                f"FROM {table} WHERE time >= {{start:DateTime64(9, 'UTC')}} GROUP BY day ORDER BY day",
                {"start": start_of(first_day)},
            )
            self._stamps[view] = (first_day, {row[0]: (row[1], row[2], row[3]) for row in rows})
        return self._stamps[view][1]


def day_of(time: datetime) -> int:
    return max((time - EPOCH).days, 0)


def start_of(day: int) -> datetime:
    return EPOCH + day * DAY


def midnight_before(time: datetime, days: int) -> datetime:
    return start_of(max(day_of(time) - days, 0))


def rows_of(table: pa.Table) -> list[tuple[Any, ...]]:
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))
