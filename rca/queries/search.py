"""What a pasted text names: a trace, a session, a user, a tool, or words in calls."""

from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct, field

from rca.model.time import END_OF_TIME, EPOCH, time_of
from rca.queries.calls import text_condition
from rca.queries.traces import trace_id_in
from rca.storage.engine import Engine
from rca.storage.filters import CallFilter
from rca.storage.traces import load_spans

Kind = Literal["trace", "session", "user", "tool", "text"]

_ALL_TIME = CallFilter(EPOCH, END_OF_TIME)
_NAMES: dict[Kind, str] = {"user": "user_id = {search_text:String}", "tool": "tool = {search_text:String}"}
_IN_ERROR = "(failed AND positionCaseInsensitiveUTF8(error_message, {search_text:String}) > 0)"


class Hit(Struct):
    kind: Kind
    value: str
    count: int
    """Spans of a trace, traces of a session, else calls."""
    start: datetime = field(name="from")
    end: datetime = field(name="to")


def search(engine: Engine, text: str, start: datetime, end: datetime) -> list[Hit]:
    """Look in the range first. If it has nothing, look for ids and names at any time, and words among failures."""
    text = text.strip()
    if not text:
        return []
    if (trace_id := trace_id_in(text)) and (spans := load_spans(engine, trace_id)):
        times = [span.start_ns for span in spans]
        return [_hit("trace", trace_id, len(spans), min(times), max(times))]
    recent = CallFilter(start, end)
    return (
        _sessions(engine, text, recent) + _calls(engine, text, recent, _NAMES)
        or _calls(engine, text, recent, {"text": text_condition(text)[0]})
        or _sessions(engine, text, _ALL_TIME) + _calls(engine, text, _ALL_TIME, {**_NAMES, "text": _IN_ERROR})
    )


def _sessions(engine: Engine, text: str, period: CallFilter) -> list[Hit]:
    return _look(engine, "traces", text, period, {"session": "session_id = {search_text:String}"})


def _calls(engine: Engine, text: str, period: CallFilter, conditions: dict[Kind, str]) -> list[Hit]:
    return _look(engine, "calls", text, period, conditions)


def _look(engine: Engine, view: str, text: str, period: CallFilter, conditions: dict[Kind, str]) -> list[Hit]:
    within, params = period.condition()
    measures = (
        f"[toInt64(countIf({sql})), minIf(time_ns, {sql}), maxIf(time_ns, {sql})]" for sql in conditions.values()
    )
    [row] = engine.rows(
        f"SELECT {', '.join(measures)} FROM {view} WHERE {within} AND ({' OR '.join(conditions.values())})",
        {**params, "search_text": text},
    )
    return [_hit(kind, text, *found) for kind, found in zip(conditions, row, strict=True) if found[0]]


def _hit(kind: Kind, value: str, count: int, first_ns: int, last_ns: int) -> Hit:
    start, end = (time_of(time).replace(microsecond=0) for time in (first_ns, last_ns))
    return Hit(kind, value, count, start, end + timedelta(seconds=1))
