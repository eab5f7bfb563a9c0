"""The traces of one session."""

from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from rca.model.deployment import Deployment
from rca.model.rows import TraceRow
from rca.model.taxonomy import USER
from rca.model.text import json_object
from rca.model.time import time_of
from rca.storage.engine import Engine
from rca.storage.measures import Measure
from rca.storage.selection import Selection

MOST_TRACES = 1000
SESSION_LENGTH = "7d"


class SessionTrace(Struct):
    trace_id: str
    time: datetime
    name: str
    query: str | None
    user_id: str | None
    duration_ms: float
    calls: int
    failures: int
    tokens: int
    task_success: bool | None
    service: str
    environment: str
    model_error: str | None


class Session(Struct):
    session_id: str
    traces: list[SessionTrace]
    """Oldest first."""
    truncated: bool
    """Older traces were left out."""


def find_session(engine: Engine, session_id: str, calls: Selection) -> Session:
    """With `where`, only the calls that meet it are counted, and only their traces and those without calls are kept."""
    selection, whole = replace(calls, session=session_id), Selection(calls.start, calls.end, session=session_id)
    latest = f"ORDER BY time DESC LIMIT {MOST_TRACES + 1}"
    rows = engine.records(*whole.select(*TraceRow.__struct_fields__, then=latest, view="traces"), TraceRow)
    if not rows:
        return Session(session_id, [], False)
    last_end = max(time_of(row.time_ns) + timedelta(milliseconds=row.duration_ms, seconds=1) for row in rows)
    by_trace = engine.rows(
        *selection.between(time_of(rows[-1].time_ns), last_end).select(
            Measure.CALLS,
            Measure.FAILURES,
            "leftUTF8(argMin(query, position), 200)",
            by=["trace_id"],
            then=f"ORDER BY max(time) DESC LIMIT {2 * MOST_TRACES}",
        )
    )
    counts = {trace_id: count for trace_id, count, _, _ in by_trace}
    failures = {trace_id: count for trace_id, _, count, _ in by_trace}
    queries = {trace_id: query for trace_id, _, _, query in by_trace}
    traces = [
        SessionTrace(
            trace_id=row.trace_id,
            time=time_of(row.time_ns),
            name=row.name,
            query=queries.get(row.trace_id) or None,
            user_id=row.user_id or None,
            duration_ms=row.duration_ms,
            calls=counts.get(row.trace_id, 0) if calls.has_where else row.call_count,
            failures=failures.get(row.trace_id, 0),
            tokens=row.input_tokens + row.output_tokens,
            task_success=row.task_success,
            service=row.service,
            environment=row.environment,
            model_error=row.model_error or None,
        )
        for row in reversed(rows[:MOST_TRACES])
        if not calls.has_where or row.trace_id in counts or (not row.call_count and calls.allows(_attributes(row)))
    ]
    return Session(session_id, traces, len(rows) > MOST_TRACES)


def _attributes(row: TraceRow) -> dict[str, str]:
    return (json_object(row.dimensions) or {}) | Deployment(row.service, row.environment).where | {USER: row.user_id}
