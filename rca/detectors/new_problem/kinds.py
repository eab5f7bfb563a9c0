"""The problems that each tool has had in its history, each as a kind of failure."""

from typing import Any

import pyarrow as pa
from msgspec import Struct

from rca.detectors.days import midnight_before, rows_of
from rca.detectors.incidents.series import HISTORY_DAYS
from rca.detectors.protocol import Window
from rca.model.deployment import Deployment
from rca.storage.measures import BY_PROBLEM, PROBLEM_ID, Measure
from rca.storage.selection import Selection
from rca.storage.sql import Sql, sql

_KEYS = [*(f"{name}_text" for name in BY_PROBLEM), "id"]


class FailureKind(Struct):
    layer: str
    fault_type: str
    template: str
    id: str
    failures: int
    first_ns: int
    last_ns: int

    @property
    def verdict(self) -> str:
        return f"{self.layer}/{self.fault_type}"


def load_kinds(window: Window[Any]) -> dict[tuple[Deployment, str], list[FailureKind]]:
    start = midnight_before(window.now, HISTORY_DAYS)
    days = [table for table in window.days.pieces("calls", _query, start, window.end) if table.num_rows]
    if not days:
        return {}
    totals = [("failed_calls", "sum"), ("first_ns", "min"), ("last_ns", "max")]
    table = pa.concat_tables(days).group_by(_KEYS, use_threads=False).aggregate(totals)
    kinds: dict[tuple[Deployment, str], list[FailureKind]] = {}
    for service, environment, tool, *rest in rows_of(table.select([*_KEYS, *map("_".join, totals)])):
        kinds.setdefault((Deployment(service, environment), tool), []).append(FailureKind(*rest))
    return kinds


def _query(calls: Selection) -> Sql:
    kinds = calls.only("failed AND tool != ''").select(
        "toInt64(count()) AS failed_calls", Measure.FIRST_NS, Measure.LAST_NS, by=BY_PROBLEM
    )
    texts = zip((*BY_PROBLEM, PROBLEM_ID), _KEYS, strict=True)
    names = ", ".join(f"CAST({column} AS String) AS {key}" for column, key in texts)
    return sql(f"SELECT {names}, failed_calls, first_ns, last_ns FROM ($kinds)", kinds=kinds)
