"""Reads what the console exporter of OpenTelemetry's Python SDK prints: a JSON object for each span."""

import re
from typing import Any, ClassVar

from rca.assembly.content.values import as_list, as_name, as_object
from rca.ingest.files.attributes import storable
from rca.model.errors import BadInput
from rca.model.spans import STATUS_ERROR, STATUS_OK, STATUS_UNSET, Event, Link, Span
from rca.model.time import recorded_ns

_OPENING = r'\{\s*"name": ?"[^\n]{0,500}?\s*"context": ?\{\s*"trace_id"'
OTHER_OUTPUT = re.compile(rf"(?:[\s\ufeff]++|(?!{_OPENING})[^\n]++)*+")
"""The lines up to the next span. The program's own output, its logs and its metrics share the console."""

_KINDS = {"INTERNAL": 1, "SERVER": 2, "CLIENT": 3, "PRODUCER": 4, "CONSUMER": 5}
_STATUSES = {"OK": STATUS_OK, "ERROR": STATUS_ERROR}


def is_plain_text(data: bytes) -> bool:
    """Protobuf has control bytes at its start."""
    return not re.search(rb"[\x00-\x06\x0e-\x1a]", data[:4096])


def is_printed_in(data: bytes) -> bool:
    """Whether spans follow other output. Protobuf may quote such a span."""
    return is_plain_text(data) and bool(re.search(rf"\n{_OPENING}".encode(), data))


def is_output(text: str) -> bool:
    """Whether a span begins a line of the text, other than as an item of an array."""
    return not re.match(r"[\s\ufeff]*\[\s*\{", text) and bool(
        re.match(_OPENING, text) or re.search(rf"\n{_OPENING}", text)
    )


class ConsoleOutput:
    DESCRIPTION: ClassVar[str] = "OpenTelemetry's console output from Python"

    def __init__(self) -> None:
        self.is_appended_to = False

    def recognises(self, record: Any) -> bool:
        context = record.get("context") if isinstance(record, dict) else None
        return isinstance(context, dict) and "span_id" in context and "attributes" in record

    def read(self, record: Any) -> list[Span]:
        self.is_appended_to = True
        start_ns = recorded_ns(record.get("start_time"), "start_time")
        if start_ns is None:
            raise BadInput("This span has no `start_time`.")
        status, resource = as_object(record.get("status")), as_object(record.get("resource"))
        span = Span(
            *_ids(record),
            parent_span_id=_id(record["parent_id"], "parent_id", 16) if record.get("parent_id") else "",
            name=as_name(record.get("name")),
            kind=_KINDS.get(_member(record.get("kind")), 0),
            start_ns=start_ns,
            end_ns=recorded_ns(record.get("end_time"), "end_time") or start_ns,
            status=_STATUSES.get(_member(status.get("status_code")), STATUS_UNSET),
            status_message=as_name(status.get("description")),
            attributes=storable(record.get("attributes")),
            resource=storable(resource.get("attributes", resource)),
            events=tuple(_event(as_object(event)) for event in as_list(record.get("events"))),
            links=tuple(
                Link(*_ids(link), storable(link.get("attributes")))
                for link in map(as_object, as_list(record.get("links")))
            ),
        )
        return [span]

    def finish(self) -> list[Span]:
        return []


def _member(value: Any) -> str:
    """The name of an enumeration's member, which is printed as `SpanKind.CLIENT`."""
    return as_name(value).rpartition(".")[2].upper()


def _ids(holder: dict[str, Any]) -> tuple[str, str]:
    context = as_object(holder.get("context"))
    return _id(context.get("trace_id"), "trace_id", 32), _id(context.get("span_id"), "span_id", 16)


def _id(value: Any, name: str, length: int) -> str:
    digits = as_name(value).lower().removeprefix("0x")
    if not re.fullmatch(f"[0-9a-f]{{{length}}}", digits):
        raise BadInput(f"`{name}` is {str(value)[:60]!r}, which is not {length} hexadecimal digits.")
    return digits


def _event(event: dict[str, Any]) -> Event:
    time_ns = recorded_ns(event.get("timestamp"), "timestamp") or 0
    return Event(as_name(event.get("name")), time_ns, storable(event.get("attributes")))
