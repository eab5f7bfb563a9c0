"""Runs a query for each UTC day, and keeps a day's result for as long as its rows stay the same."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rca.model.time import DAY_NS, EPOCH
from rca.storage.engine import Engine
from rca.storage.selection import Selection, Table, View
from rca.storage.sql import Sql

UNUSED_RUNS = 10
"""A result that this many runs did not ask for is forgotten."""

DAY = timedelta(days=1)
# Late spans, feedback and new rules can change any day. Each writes a row, which changes the count or the sum.
_STAMPS: dict[View, tuple[Table, str]] = {
    "calls": ("call_rows", "sum(version)"),
    "decisions": ("decision_rows", "sum(version)"),
    "definitions": ("definition_rows", "sum(toUnixTimestamp64Nano(time))"),
}

Counts = NDArray[np.int64]
DEPLOYMENT_NAMES = ("toString(service) AS service_name", "toString(environment) AS environment_name")
"""The service and the environment as plain text, which is how a daily query must return them."""
Stamp = tuple[int, int, datetime]
"""A day's number of rows, their checksum and their latest time. While it stays the same, so do the rows."""


class DailyCache:
    """Each detector has its own, so it needs no lock."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._run = 0
        self._stamps: dict[str, tuple[int, dict[int, Stamp]]] = {}
        self._results: dict[tuple[str, int], tuple[Stamp, pa.Table, int]] = {}

    def begin_run(self) -> None:
        self._run += 1
        self._stamps.clear()
        self._results = {key: kept for key, kept in self._results.items() if kept[2] > self._run - UNUSED_RUNS}

    def tables(
        self, view: View, query: Callable[[Selection], Sql], start: datetime, end: datetime
    ) -> dict[int, pa.Table]:
        """The results of a query over `view` by day, counted from 1970, for the days that have rows."""
        tables, name = {}, repr(query(Selection()))
        for day, stamp in self._stamps_from(view, day_of(start)).items():
            midnight = start_of(day)
            if midnight >= end or midnight + DAY <= start:
                continue
            whole = start <= midnight and stamp[2] < end
            key = (name, day)
            if whole and key in self._results and self._results[key][0] == stamp:
                tables[day] = self._results[key][1]
            else:
                until = midnight + DAY if whole else min(end, midnight + DAY)
                tables[day] = self._engine.arrow(*query(Selection(max(start, midnight), until)))
            if whole:
                self._results[key] = (stamp, tables[day], self._run)
        return tables

    def _stamps_from(self, view: View, first_day: int) -> dict[int, Stamp]:
        if view not in self._stamps or first_day < self._stamps[view][0]:
            table, checksum = _STAMPS[view]
            day, since = f"intDiv(toUnixTimestamp64Nano(time), {DAY_NS}) AS day", Selection(start_of(first_day))
            rows = self._engine.rows(
                *since.select("count()", checksum, "max(time)", by=[day], then="ORDER BY day", view=table)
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
