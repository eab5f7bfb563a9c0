"""Joins stored log records to their spans. Each is a row of `spans` whose parent is the span that it was logged in."""

from collections import defaultdict
from operator import attrgetter

import msgspec

from rca.model.spans import EVALUATION_EVENT, STATUS_ERROR, STATUS_OK, Event, Span

_IDENTITY = ("user.id", "enduser.id", "session.id", "gen_ai.conversation.id")
"""Some frameworks name the user only on their log records."""
_RESPONSE = "gen_ai.response.id"
_RESULTS = ("gen_ai.tool.call.result", "ai.toolCall.result", "output.value", "langfuse.observation.output")


def join_log_records(spans: dict[str, Span], records: list[Span]) -> None:
    """Replaces each of one trace's `spans`, which are by id, with a copy that has its records as events.

    A record whose span is missing is left out. An evaluation is about the whole trace, so it goes to the first span.
    """
    first = min(spans.values(), key=attrgetter("start_ns", "span_id"))
    by_response = {str(span.attributes[_RESPONSE]): span for span in spans.values() if _RESPONSE in span.attributes}
    joining: dict[str, list[Span]] = defaultdict(list)
    # Records with the same time stay in the order in which they came.
    for record in sorted(records, key=attrgetter("start_ns")):
        span = spans.get(record.parent_span_id) or by_response.get(str(record.attributes.get(_RESPONSE)))
        if span or any(event.name == EVALUATION_EVENT for event in record.events):
            joining[(span or first).span_id].append(record)
    for span_id, own in joining.items():
        spans[span_id] = _with_records(spans[span_id], own)


def _with_records(span: Span, records: list[Span]) -> Span:
    # An instrumentation that is moving from span events to log records can write its messages to both.
    repeated = {event.name for event in span.events if event.name.endswith((".message", ".choice"))}
    events, cut = list(span.events), dict(span.cut or {})
    identity = {key: one.attributes[key] for one in records for key in _IDENTITY if key in one.attributes}
    for record in records:
        cut |= record.cut or {}
        events += (
            Event(_name(event, record, span), event.time_ns, record.attributes | event.attributes)
            for event in record.events
            if event.name not in repeated
        )
    return msgspec.structs.replace(span, attributes=identity | span.attributes, events=tuple(events), cut=cut or None)


def _name(event: Event, record: Span, span: Span) -> str:
    """Programs also log the exceptions that they get over, and those must not fail a call."""
    if not event.name.endswith("exception") or span.status == STATUS_ERROR:
        return event.name
    ended_well = span.status == STATUS_OK or any(key in span.attributes for key in _RESULTS)
    return "handled_exception" if ended_well or record.status != STATUS_ERROR else event.name
