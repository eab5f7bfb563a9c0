"""Calls as readers see them, and the search over them."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from rca.analysis.heatmap.cells import heatmap, scope_condition
from rca.model.rows import CallRow
from rca.model.taxonomy import FaultType, Layer, Outcome, Scope
from rca.model.time import MINUTE_NS, time_of
from rca.storage.engine import Engine
from rca.storage.filters import CallFilter

Sort = Literal["time", "duration", "tool"]
Order = Literal["asc", "desc"]

_SORT_COLUMNS: dict[Sort, str] = {"time": "time", "duration": "duration_ms", "tool": "tool"}
_SEARCHED = ("tool", "error_type", "error_message", "query", "ifNull(arguments, '')")
_COLUMNS = ", ".join(CallRow.__struct_fields__)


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
    retry_loop: bool
    task_success: bool | None
    feedback_score: float | None


_NULL_WHEN_EMPTY = frozenset(
    entry.name for entry in msgspec.structs.fields(CallRow) if entry.type is str or entry.name == "upstream_status"
) - {"tool"}
_COPIED = [name for name in JudgedCall.__struct_fields__ if name not in ("time", "failed", "dimensions")]


class CallSearch(Struct, frozen=True):
    """What narrows a `CallFilter` further. None means any."""

    outcome: Outcome | None = None
    layer: Layer | Literal["unattributed"] | None = None
    fault_type: FaultType | None = None
    scope: Scope | None = None
    recovered: bool = False
    rule: str | None = None
    template: str | None = None
    gap: str | None = None
    session: str | None = None
    candidate: str | None = None
    slower_than_ms: float | None = None
    text: str | None = None
    sort: Sort = "time"
    order: Order = "desc"


class CallPage(Struct):
    start: datetime = field(name="from")
    end: datetime = field(name="to")
    total: int
    failures: int
    offset: int
    items: list[JudgedCall]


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


def find_calls(engine: Engine, calls: CallFilter, search: CallSearch, offset: int = 0, limit: int = 50) -> CallPage:
    condition, params = _condition(engine, calls, search)
    [(total, failures)] = engine.rows(f"SELECT count(), countIf(failed) FROM calls WHERE {condition}", params)
    items = _page(engine, calls, condition, params, search, offset, limit) if offset < total else []
    return CallPage(calls.start, calls.end, total, failures, offset, items)


def first_calls(engine: Engine, calls: CallFilter, search: CallSearch, limit: int) -> list[JudgedCall]:
    return _page(engine, calls, *_condition(engine, calls, search), search, 0, limit)


def stream_calls(engine: Engine, calls: CallFilter, search: CallSearch, columns: list[str]) -> Iterator[dict[str, Any]]:
    """Every matching call, as `columns` of the `calls` view."""
    condition, params = _condition(engine, calls, search)
    return engine.stream(f"SELECT {', '.join(columns)} FROM calls WHERE {condition} ORDER BY {_order(search)}", params)


def text_condition(text: str) -> tuple[str, dict[str, Any]]:
    matches = (f"positionCaseInsensitiveUTF8({column}, {{search_text:String}}) > 0" for column in _SEARCHED)
    return f"({' OR '.join(matches)})", {"search_text": text}


def _page(
    engine: Engine,
    calls: CallFilter,
    condition: str,
    params: dict[str, Any],
    search: CallSearch,
    offset: int,
    limit: int,
) -> list[JudgedCall]:
    # Sorting the keys alone leaves the arguments and results of all other calls unread.
    keys = engine.rows(
        f"SELECT time_ns, trace_id, call_key FROM calls WHERE {condition} ORDER BY {_order(search)}"
        " LIMIT {page_limit:UInt32} OFFSET {page_offset:UInt64}",
        {**params, "page_limit": limit, "page_offset": offset},
    )
    if not keys:
        return []
    within, params = calls.condition()
    minutes = sorted({time_ns // MINUTE_NS * 60 for time_ns, _, _ in keys})
    rows = engine.records(
        f"SELECT {_COLUMNS} FROM calls WHERE {within} AND trace_id IN {{page_traces:Array(String)}}"
        " AND toStartOfMinute(time) IN {page_minutes:Array(DateTime('UTC'))}",
        {**params, "page_minutes": minutes, "page_traces": sorted({trace_id for _, trace_id, _ in keys})},
        CallRow,
    )
    by_key = {(row.time_ns, row.trace_id, row.call_key): row for row in rows}
    return [judged(by_key[key]) for key in keys if key in by_key]


def _order(search: CallSearch) -> str:
    direction = "ASC" if search.order == "asc" else "DESC"
    return f"{_SORT_COLUMNS[search.sort]} {direction}, time DESC, trace_id, position {direction}"


def _condition(engine: Engine, calls: CallFilter, search: CallSearch) -> tuple[str, dict[str, Any]]:
    parts: list[tuple[str, dict[str, Any]]] = [calls.condition()]
    equal = {
        "outcome": search.outcome,
        "layer": None if search.layer == "unattributed" else search.layer,
        "fault_type": search.fault_type,
        "rule": search.rule,
        "error_template": search.template,
        "gap": search.gap,
        "session_id": search.session,
    }
    for column, value in equal.items():
        if value is not None:
            parts.append((f"{column} = {{search_{column}:String}}", {f"search_{column}": value}))
    if search.layer == "unattributed":
        parts.append(("failed AND (layer = '' OR fault_type = '')", {}))
    if search.recovered:
        parts.append(("recovered_by != ''", {}))
    if search.candidate is not None:
        contested = "length(candidates) > 1 AND has(candidates, {search_candidate:String})"
        parts.append((contested, {"search_candidate": search.candidate}))
    if search.slower_than_ms is not None:
        parts.append(("duration_ms >= {search_slow:Float64}", {"search_slow": search.slower_than_ms}))
    if search.text:
        parts.append(text_condition(search.text))
    if search.scope:
        parts.append(scope_condition(heatmap(engine, calls), search.scope))
    return " AND ".join(f"({sql})" for sql, _ in parts), {k: v for _, params in parts for k, v in params.items()}
