"""Calls as readers see them, a page at a time."""

from datetime import datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from rca.model.rows import CallRow
from rca.model.time import time_of
from rca.storage.engine import Engine
from rca.storage.measures import Measure
from rca.storage.selection import Selection, in_minutes_of

Sort = Literal["time", "duration", "tool"]
Order = Literal["asc", "desc"]

_SORT_COLUMNS: dict[Sort, str] = {"time": "time", "duration": "duration_ms", "tool": "tool"}


class JudgedCall(Struct):
    """One call with its verdict. `arguments` and `result` are the text that was sent."""

    trace_id: str
    call_key: str
    call_id: str | None
    time: datetime
    tool: str
    arguments: str | None
    result: str | None
    outcome: str
    failed: bool
    layer: str | None
    fault_type: str | None
    rule: str | None
    evidence: str | None
    basis: str
    schema_score: float | None
    duration_ms: float | None
    user_id: str | None
    session_id: str | None
    dimensions: dict[str, str]
    query: str | None
    candidates: list[str]
    expected_tool: str | None
    span_id: str | None
    model_span_id: str | None
    turn: int
    result_cut: bool
    error_type: str | None
    error_message: str | None
    error_template: str | None
    offending_field: str | None
    upstream_host: str | None
    upstream_status: int | None
    warnings: list[str]
    gap: str | None
    corrected: bool
    recovered_by: str | None
    recovered_in: str | None
    retry_loop: bool
    repeat_of: str | None
    approval: str | None
    answered_in: str | None
    task_success: bool | None
    feedback_score: float | None


_NULL_WHEN_EMPTY = {entry.name for entry in msgspec.structs.fields(CallRow) if entry.default == ""} | {
    "upstream_status"
}
_COPIED = [name for name in JudgedCall.__struct_fields__ if name not in ("time", "failed", "dimensions")]


class CallPage(Struct):
    start: datetime = field(name="from")
    end: datetime = field(name="to")
    total: int
    failures: int
    offset: int
    items: list[JudgedCall]
    unknown: int
    """The calls with no sign of how they ended."""
    users: int


def judged(row: CallRow) -> JudgedCall:
    values: dict[str, Any] = {
        name: (getattr(row, name) or None) if name in _NULL_WHEN_EMPTY else getattr(row, name) for name in _COPIED
    }
    return JudgedCall(
        time=time_of(row.time_ns),
        failed=row.outcome == "failed",
        dimensions=msgspec.json.decode(row.dimensions),
        **values,
    )


def find_calls(
    engine: Engine, calls: Selection, offset: int = 0, limit: int = 50, sort: Sort = "time", order: Order = "desc"
) -> CallPage:
    counts = calls.select(Measure.CALLS, Measure.FAILURES, Measure.UNKNOWN, Measure.USERS)
    [(total, failures, unknown, users)] = engine.rows(*counts)
    items = first_calls(engine, calls, limit, offset, sort, order) if offset < total else []
    return CallPage(calls.start, calls.end, total, failures, offset, items, unknown, users)


def first_calls(
    engine: Engine, calls: Selection, limit: int, offset: int = 0, sort: Sort = "time", order: Order = "desc"
) -> list[JudgedCall]:
    # Sorting the keys alone leaves the arguments and results of all other calls unread.
    page = f"{order_by(sort, order)} LIMIT {limit:d} OFFSET {offset:d}"
    keys = engine.rows(*calls.select("time_ns, trace_id, call_key", then=page))
    if not keys:
        return []
    times, traces, _ = zip(*keys, strict=True)
    nearby = calls.only(in_minutes_of(times)).only("trace_id IN $traces", traces=sorted(set(traces)))
    rows = engine.records(*nearby.select(*CallRow.__struct_fields__), CallRow)
    by_key = {(row.time_ns, row.trace_id, row.call_key): row for row in rows}
    return [judged(by_key[key]) for key in keys if key in by_key]


def order_by(sort: Sort, order: Order) -> str:
    direction = "ASC" if order == "asc" else "DESC"
    return f"ORDER BY {_SORT_COLUMNS[sort]} {direction}, time DESC, trace_id, position {direction}"
