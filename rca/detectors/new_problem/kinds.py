"""The kinds of failure that each tool has had in its history.

A kind is an error template, so that a failure which is judged again stays the same kind. A failure without a template
is known by its verdict.
"""

from typing import Any

import pyarrow as pa
from msgspec import Struct

from rca.detectors.days import DEPLOYMENT_NAMES, midnight_before, rows_of
from rca.detectors.incidents.series import HISTORY_DAYS
from rca.detectors.incidents.shared_errors import error_key
from rca.detectors.protocol import Window
from rca.model.deployment import Deployment
from rca.storage.measures import Measure
from rca.storage.selection import BY_DEPLOYMENT, Selection
from rca.storage.sql import Sql, sql

_VERDICT = "concat(layer, '/', fault_type)"
KIND = f"if(error_template != '', error_template, {_VERDICT})"
_KEYS = ("service_name", "environment_name", "name", "kind")


class FailureKind(Struct):
    text: str
    """What `KIND` gives for its calls."""
    has_template: bool
    verdict: str
    failures: int
    first_ns: int
    last_ns: int

    @property
    def key(self) -> str:
        return error_key(self.text)


def load_kinds(window: Window[Any]) -> dict[tuple[Deployment, str], list[FailureKind]]:
    start = midnight_before(window.now, HISTORY_DAYS)
    days = [table for table in window.days.tables("calls", _query, start, window.end).values() if table.num_rows]
    if not days:
        return {}
    totals = {"worded": "max", "verdict": "last", "failed_calls": "sum", "first_ns": "min", "last_ns": "max"}
    table = pa.concat_tables(days).group_by(_KEYS, use_threads=False).aggregate(list(totals.items()))
    columns = [*_KEYS, *(f"{name}_{total}" for name, total in totals.items())]
    kinds: dict[tuple[Deployment, str], list[FailureKind]] = {}
    for service, environment, tool, text, worded, *figures in rows_of(table.select(columns)):
        kinds.setdefault((Deployment(service, environment), tool), []).append(FailureKind(text, bool(worded), *figures))
    return kinds


def _query(calls: Selection) -> Sql:
    kinds = calls.only("failed AND tool != ''").select(
        f"toInt64(max(error_template != '')) AS worded, toString(argMax({_VERDICT}, time_ns)) AS verdict",
        "toInt64(count()) AS failed_calls",
        Measure.FIRST_NS,
        Measure.LAST_NS,
        by=[*BY_DEPLOYMENT, "tool", f"toString({KIND}) AS kind"],
    )
    names = f"{', '.join(DEPLOYMENT_NAMES)}, toString(tool) AS name"
    return sql(f"SELECT {names}, kind, worded, verdict, failed_calls, first_ns, last_ns FROM ($kinds)", kinds=kinds)
