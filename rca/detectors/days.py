"""Runs a query for each UTC day, and keeps a day's result for as long as its rows stay the same."""

from collections.abc import Callable
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rca.model.time import EPOCH
from rca.storage.engine import Engine
from rca.storage.selection import Selection, Table, View
from rca.storage.sql import Sql

UNUSED_RUNS = 10
"""A result that this many runs did not ask for is forgotten."""

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
# Late spans, feedback and new rules can change any day. Each writes a row, which changes the count or the sum.
_STAMPS: dict[View, tuple[Table, str]] = {
    "calls": ("call_rows", "sum(version)"),
    "decisions": ("decision_rows", "sum(version)"),
    "definitions": ("definition_rows", "sum(toUnixTimestamp64Nano(time))"),
}

Counts = NDArray[np.int64]
DEPLOYMENT_NAMES = ("toString(service) AS service_name", "toString(environment) AS environment_name")
"""The service and the environment as plain text, which is how a daily query must return them."""


class Stamp(NamedTuple):
    """While it stays the same, so do the rows of its hour."""

    hour: datetime
    rows: int
    checksum: int
    latest: datetime


class DailyCache:
    """Each detector has its own, so it needs no lock."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._run = 0
        self._stamps: dict[str, tuple[int, dict[int, list[Stamp]]]] = {}
        self._results: dict[tuple[str, datetime, datetime], tuple[list[Stamp], pa.Table, int]] = {}

    def begin_run(self) -> None:
        self._run += 1
        self._stamps.clear()
        self._results = {key: kept for key, kept in self._results.items() if kept[2] > self._run - UNUSED_RUNS}

    def tables(
        self, view: View, query: Callable[[Selection], Sql], start: datetime, end: datetime
    ) -> dict[int, pa.Table]:
        """The results of a query over `view` by day, counted from 1970, for the days that have rows."""
        tables, name = {}, repr(query(Selection()))
        for day, hours in self._stamps_from(view, day_of(start)).items():
            since, until = max(start, start_of(day)), min(end, start_of(day + 1))
            if since >= until:
                continue
            calls = Selection(since, until)
            if hours[-1].latest < until:
                until = start_of(day + 1)
            key, stamps = (name, since, until), [each for each in hours if each.hour < until]
            kept = self._results.get(key)
            tables[day] = kept[1] if kept and kept[0] == stamps else self._engine.arrow(*query(calls))
            # No later run asks for a range that ends within an hour.
            if not any((edge - EPOCH) % HOUR for edge in (since, until)):
                self._results[key] = (stamps, tables[day], self._run)
        return tables

    def pieces(self, view: View, query: Callable[[Selection], Sql], start: datetime, end: datetime) -> list[pa.Table]:
        """For results that add up over any periods. The hours at the edges are read apart, so that the rest is kept."""
        latest = max((hours[-1].latest for hours in self._stamps_from(view, day_of(start)).values()), default=start)
        last = min(latest, end)
        whole = start + (EPOCH - start) % HOUR, last - (last - EPOCH) % HOUR
        edges = sorted({start, end, *(edge for edge in whole if start < edge < end)}) if start < end else []
        return [table for period in pairwise(edges) for table in self.tables(view, query, *period).values()]

    def _stamps_from(self, view: View, first_day: int) -> dict[int, list[Stamp]]:
        if view not in self._stamps or first_day < self._stamps[view][0]:
            table, checksum = _STAMPS[view]
            # For calls, the projection `hours` answers this form, and no call is read.
            since = Selection().only("toStartOfHour(time) >= toDateTime($start, 'UTC')", start=first_day * 86_400)
            query = since.select("count()", checksum, "max(time)", by=["toStartOfHour(time)"], view=table)
            days: dict[int, list[Stamp]] = {}
            for stamp in sorted(map(Stamp._make, self._engine.rows(*query))):
                days.setdefault(day_of(stamp.hour), []).append(stamp)
            self._stamps[view] = (first_day, days)
        return self._stamps[view][1]


def day_of(time: datetime) -> int:
    return max((time - EPOCH).days, 0)


def start_of(day: int) -> datetime:
    return EPOCH + day * DAY


def midnight_before(time: datetime, days: int) -> datetime:
    return start_of(max(day_of(time) - days, 0))


def rows_of(table: pa.Table) -> list[tuple[Any, ...]]:
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))
