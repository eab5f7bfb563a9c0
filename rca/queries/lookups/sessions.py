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
    unknown: int
    """The calls with no sign of how they ended."""

    @property
    def end(self) -> datetime:
        return self.time + timedelta(milliseconds=self.duration_ms, seconds=1)


class Session(Struct):
    session_id: str
    traces: list[SessionTrace]
    """Oldest first."""
    truncated: bool
    """Older traces were left out."""


def find_session(engine: Engine, session_id: str, calls: Selection) -> Session:
    """With `where`, only the calls that meet it are counted, and only their traces and those without calls are kept."""
    selection, whole = (
        replace(calls, session=session_id),
        Selection(calls.start, calls.end, session=session_id, as_of=calls.as_of),
    )
    latest = f"ORDER BY time DESC LIMIT {MOST_TRACES + 1}"
    rows = engine.records(*whole.select(*TraceRow.__struct_fields__, then=latest, view="traces"), TraceRow)
    if not rows:
        return Session(session_id, [], False)
    last_end = max(time_of(row.time_ns) + timedelta(milliseconds=row.duration_ms, seconds=1) for row in rows)
    by_trace = engine.rows(
        *selection.between(time_of(rows[-1].time_ns), last_end).select(
            Measure.CALLS,
            Measure.FAILURES,
            Measure.UNKNOWN,
            "leftUTF8(argMin(query, position), 200)",
            by=["trace_id"],
            then=f"ORDER BY max(time) DESC LIMIT {2 * MOST_TRACES}",
        )
    )
    counts, failures, unknown, queries = ({row[0]: row[column] for row in by_trace} for column in range(1, 5))
    traces = [
        SessionTrace(
            trace_id=row.trace_id,
            time=time_of(row.time_ns),
            name=row.name,
            query=queries.get(row.trace_id) or row.query or None,
            user_id=row.user_id or None,
            duration_ms=row.duration_ms,
            calls=counts.get(row.trace_id, 0) if calls.has_where else row.call_count,
            failures=failures.get(row.trace_id, 0),
            tokens=row.input_tokens + row.output_tokens,
            task_success=row.task_success,
            service=row.service,
            environment=row.environment,
            model_error=row.model_error or None,
            unknown=unknown.get(row.trace_id, 0),
        )
        for row in reversed(rows[:MOST_TRACES])
        if not calls.has_where or row.trace_id in counts or (not row.call_count and calls.allows(_attributes(row)))
    ]
    return Session(session_id, traces, len(rows) > MOST_TRACES)


def adjacent_turns(engine: Engine, session_id: str, trace_id: str) -> tuple[str | None, str | None]:
    """The ids of the session's traces just before and just after this one."""
    in_order = Selection(session=session_id).select("trace_id", then="ORDER BY time, trace_id", view="traces")
    ids: list[str | None] = [None, *engine.arrow(*in_order)["trace_id"].to_pylist(), None]
    return (ids[ids.index(trace_id) - 1], ids[ids.index(trace_id) + 1]) if trace_id in ids else (None, None)


def _attributes(row: TraceRow) -> dict[str, str]:
    return (json_object(row.dimensions) or {}) | Deployment(row.service, row.environment).where | {USER: row.user_id}
