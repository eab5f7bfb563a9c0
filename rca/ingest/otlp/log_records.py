"""Chooses the log records to keep, and gives each the shape of a span.

In that shape a record is queued, masked, stored, expired and erased by the code that does so for spans.
`rca.storage.log_records` turns it into an event of the span that it was logged in. Its status is an error
unless its severity says that it is less.
"""

from collections import Counter
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

import msgspec

from rca.ingest.otlp.values import storable_times
from rca.model.spans import EVALUATION_EVENT, KIND_LOG_RECORD, STATUS_ERROR, STATUS_UNSET, Event, Span
from rca.model.text import json_object

_KEPT_EVENTS = ("gen_ai.",)
_EVENT_OF_ATTRIBUTE = {
    "gen_ai.evaluation.name": EVALUATION_EVENT,
    **dict.fromkeys(
        ("gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.system_instructions", "gen_ai.tool.definitions"),
        "gen_ai.client.inference.operation.details",
    ),
    **dict.fromkeys(("gen_ai.tool.call.arguments", "gen_ai.tool.call.result"), "gen_ai.tool.call"),
    **dict.fromkeys(("exception.type", "exception.message", "exception.stacktrace"), "exception"),
}
"""What makes a record worth keeping whatever its name, and the event that it then stands for."""
_WITHHELD = "<elided>"
"""Google's instrumentations log this in place of each message unless content is turned on."""
_SEVERITY_ERROR = 17
_MILLISECOND_NS = 1_000_000


class LogRecord(msgspec.Struct):
    trace_id: str
    span_id: str
    time_ns: int
    severity: int
    event_name: str
    attributes: dict[str, Any]
    body: Any
    resource: dict[str, Any]
    scope: str


def as_spans(records: Iterable[LogRecord]) -> list[Span]:
    spans = []
    seen: Counter[bytes] = Counter()
    for record in records:
        body = _fields(record.body)
        name = _event_name(record, body)
        if not name or _is_withheld(name, body | record.attributes):
            continue
        time_ns, _ = storable_times(record.time_ns, record.time_ns)
        # The id comes from the content, so a record that is sent twice is read once.
        content = msgspec.json.encode([record.span_id, time_ns, name, record.attributes, body], order="sorted")
        digest = blake2b(content, digest_size=8).digest()
        if name.endswith(".message") and not time_ns % _MILLISECOND_NS:
            # A coarse clock gives a whole history one time, and a history can say the same thing twice.
            seen[digest] += 1
            digest = blake2b(b"%b%d" % (digest, seen[digest]), digest_size=8).digest()
        spans.append(
            Span(
                record.trace_id,
                digest.hex(),
                record.span_id,
                kind=KIND_LOG_RECORD,
                start_ns=time_ns,
                end_ns=time_ns,
                status=STATUS_UNSET if 0 < record.severity < _SEVERITY_ERROR else STATUS_ERROR,
                attributes=record.attributes,
                resource=record.resource,
                scope=record.scope,
                events=(Event(name, time_ns, body),),
            )
        )
    return spans


def _is_withheld(name: str, fields: dict[str, Any]) -> bool:
    """With content off, a tool's message has only its id, and would be read as an empty result and so a success."""
    if name == "gen_ai.tool.message" and not any(key.endswith(("content", "message")) for key in fields):
        return True
    return fields.get("content") == _WITHHELD


def _fields(body: Any) -> dict[str, Any]:
    if isinstance(body, dict):
        return body
    if body is None or body == "":
        return {}
    return (isinstance(body, str) and json_object(body)) or {"content": body}


def _event_name(record: LogRecord, body: dict[str, Any]) -> str:
    """Empty for a record that is not kept. Before OTLP had a field for the name, it was an attribute."""
    name = record.event_name or str(record.attributes.get("event.name", ""))
    if name.startswith(_KEPT_EVENTS):
        return name
    return next((event for key, event in _EVENT_OF_ATTRIBUTE.items() if key in record.attributes or key in body), "")
