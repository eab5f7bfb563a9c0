"""What a pasted text names: a trace, a session, a user, a tool, or words in calls."""

import re
from datetime import datetime, timedelta
from typing import Literal
from urllib.parse import unquote

from msgspec import Struct, field

from rca.model.taxonomy import USER
from rca.model.time import END_OF_TIME, EPOCH, time_of
from rca.queries.facets import deployments_by_trace
from rca.queries.lookups.traces import trace_id_in
from rca.storage.engine import Engine
from rca.storage.rollups.builds import rolled_up
from rca.storage.selection import IN_ERROR, Selection, View
from rca.storage.sql import Sql, joined, sql
from rca.storage.traces import load_spans

Kind = Literal["trace", "session", "user", "tool", "text"]

_WHOLE_TRACE_ID = re.compile(r"(?<![0-9a-z])[0-9a-f]{32}(?![0-9a-z])", re.IGNORECASE)
_SESSION_URL = re.compile(r"https?://\S+?/sessions/([^?#\s]+)\S*")
_LABEL = re.compile(r"""^["']?(?:(?:trace|session|user)[ ._-]?id|tool)["']?\s*[=:]""", re.IGNORECASE)
# What comes along when text is copied from a chat or a log, or from a page that cut it short.
_AROUND = " \t\r\n`'\"“”‘’,;.…"
_MOST_SESSIONS = 20


class Hit(Struct):
    kind: Kind
    value: str
    count: int
    """The number of spans in a trace, of traces in a session, and of calls for the other kinds."""
    start: datetime = field(name="from")
    end: datetime = field(name="to")


def search(engine: Engine, text: str, recent: Selection) -> list[Hit]:
    """A trace whose id is in the text, else what the text names as it stands, else without what surrounds it."""
    if (trace_id := trace_id_within(text)) and (spans := load_spans(engine, trace_id)):
        if recent.has_where and not deployments_by_trace(engine, recent, [trace_id]):
            return []
        times = [span.start_ns for span in spans]
        return [_hit("trace", trace_id, len(spans), min(times), max(times))]
    for each in filter(None, dict.fromkeys([text.strip(), _bare(text)])):
        if hits := _named(engine, each, recent):
            return hits
    return []


def trace_id_within(text: str) -> str | None:
    """The trace id in a pasted address, log line or message."""
    whole = _WHOLE_TRACE_ID.search(text)
    return trace_id_in(whole[0] if whole else _bare(text))


def _bare(text: str) -> str:
    address = _SESSION_URL.fullmatch(text := text.strip(_AROUND))
    return unquote(address[1]) if address else _LABEL.sub("", text).strip(_AROUND)


def _named(engine: Engine, text: str, recent: Selection) -> list[Hit]:
    """Look in the range first. If it has nothing, look for ids and names at any time, and words among failures."""
    session: dict[Kind, Sql] = {"session": Selection(session=text).condition()}
    names: dict[Kind, Sql] = {
        "user": Selection(where={USER: text}).condition(),
        "tool": Selection(tool=text).condition(),
    }
    in_error = sql(f"({IN_ERROR})", value=text)

    def look(period: Selection, conditions: dict[Kind, Sql], view: View = "calls") -> list[Hit]:
        count = "uniqExactIf(trace_id, $match)" if "session" in conditions else "countIf($match)"
        measures = f"[toInt64({count}), minIf(time_ns, $match), maxIf(time_ns, $match)]"
        matching = period.only(joined(" OR ", conditions.values()))
        [row] = engine.rows(*matching.select(*(sql(measures, match=each) for each in conditions.values()), view=view))
        return [_hit(kind, text, *found) for kind, found in zip(conditions, row, strict=True) if found[0]]

    def sessions(period: Selection) -> list[Hit]:
        # A trace's own row has no other attributes, and only one of the services that it passed through.
        own = [] if period.other_attributes() else look(period, session, "traces")
        return own or (look(period, session) if period.has_where else [])

    def at_any_time() -> list[Hit]:
        ever = rolled_up(engine, recent.between(EPOCH, END_OF_TIME))
        # The roll-ups tell quickly whether a name was ever used, though not when.
        used = {
            kind: match for kind, match in names.items() if engine.finds(*ever.only(match).select("1", view="counts"))
        }
        return sessions(ever) + (look(ever, used) if used else []) + look(ever.only("failed"), {"text": in_error})

    return (
        (sessions(recent) and sessions(recent.between(EPOCH, END_OF_TIME))) + look(recent, names)
        or look(recent, {"text": Selection(text=text).condition()})
        or at_any_time()
        or _sessions_without_calls(engine, text, recent)
    )


def _sessions_without_calls(engine: Engine, text: str, recent: Selection) -> list[Hit]:
    """A turn that called no tool has only its trace's row, with the user and the start of the request."""
    if recent.other_attributes():
        return []
    turns = recent.only("session_id != '' AND call_count = 0").only(
        "(user_id = $value OR positionCaseInsensitiveUTF8(query, $value) > 0)", value=text
    )
    latest = turns.select(by=["session_id"], then=f"ORDER BY max(time) DESC LIMIT {_MOST_SESSIONS}", view="traces")
    if not (ids := [session_id for (session_id,) in engine.rows(*latest)]):
        return []
    whole = recent.between(EPOCH, END_OF_TIME).only("session_id IN $ids", ids=ids)
    measures = "count(), min(time_ns), max(time_ns) AS last"
    query = whole.select(measures, by=["session_id"], then="ORDER BY last DESC", view="traces")
    return [_hit("session", *row) for row in engine.rows(*query)]


def _hit(kind: Kind, value: str, count: int, first_ns: int, last_ns: int) -> Hit:
    start, end = (time_of(time).replace(microsecond=0) for time in (first_ns, last_ns))
    return Hit(kind, value, count, start, end + timedelta(seconds=1))
