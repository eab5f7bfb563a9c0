"""Reads OTLP's protobuf encoding."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from google.protobuf.message import DecodeError

from rca.ingest.otlp.attributes import AttributeCache, read_value
from rca.ingest.otlp.log_records import LogRecord
from rca.ingest.otlp.schema import LogsRequest, Request
from rca.ingest.otlp.tool_logs import logs_tool_calls
from rca.ingest.otlp.values import scope_name, storable_times
from rca.model.errors import BadInput
from rca.model.spans import KIND_LOG_RECORD, Event, Link, Span
from rca.model.time import END_OF_TIME_NS

_NO_TRACE, _NO_SPAN = bytes(16), bytes(8)
_GROUP_HEADER = re.compile(rb"\x0a([\x80-\xff]{0,4}[\x00-\x7f])")
"""The tag of `resource_spans`, and the length as a varint."""


def _parse(body: bytes) -> Any:
    try:
        return Request.FromString(body)
    except DecodeError:
        raise BadInput(
            "The data is not an OTLP trace export in protobuf: it is cut short, damaged, or something else, "
            "such as logs, metrics or JSON."
        ) from None


def _has_ids(trace_id: bytes, span_id: bytes) -> bool:
    return len(trace_id) == 16 and len(span_id) == 8 and trace_id != _NO_TRACE and span_id != _NO_SPAN


def count(body: bytes) -> tuple[int, int, int]:
    """How many spans have valid ids, how many do not, and how many stand for log records."""
    kinds = [
        span.kind if _has_ids(span.trace_id, span.span_id) else None
        for group in _parse(body).resource_spans
        for scoped in group.scope_spans
        for span in scoped.spans
    ]
    invalid, records = kinds.count(None), kinds.count(KIND_LOG_RECORD)
    return len(kinds) - invalid - records, invalid, records


def part_signals(body: bytes) -> tuple[bytes, bytes]:
    """The resources that hold log records, and the others. The two requests differ only in their innermost messages."""
    logs: list[bytes] = []
    others: list[bytes] = []
    for start, end in pairwise([0, *_group_ends(body)]):
        group = body[start:end]
        items = [item for one in _parse(group).resource_spans for scoped in one.scope_spans for item in scoped.spans]
        # Under these three field numbers a log record has other wire types, so they read as empty.
        is_logs = items and not any(item.trace_id or item.span_id or item.start_time_unix_nano for item in items)
        (logs if is_logs else others).append(group)
    return b"".join(logs), b"".join(others)


def split(body: bytes, size: int) -> Iterator[bytes]:
    """The same spans as requests of about `size` bytes. Only a resource larger than that is parsed."""
    start = end = 0
    for following in _group_ends(body):
        if following - start > size and end > start:
            yield body[start:end]
            start = end
        end = following
        if end - start > size:
            yield from _split_spans(body[start:end], size)
            start = end
    if end > start:
        yield body[start:end]


def _group_ends(body: bytes) -> list[int]:
    """The offset at which each `resource_spans` group ends. A request can be cut there without being parsed."""
    ends, at = [], 0
    while at < len(body):
        header = _GROUP_HEADER.match(body, at)
        if header is None:
            break
        at = header.end() + sum((byte & 0x7F) << 7 * index for index, byte in enumerate(header[1]))
        ends.append(at)
    # A body with any other field goes to the parser whole, which reads or refuses it.
    return ends if at == len(body) else [len(body)]


def _split_spans(body: bytes, size: int) -> Iterator[bytes]:
    piece, room = Request(), size
    for group in _parse(body).resource_spans:
        for scoped in group.scope_spans:
            target = None
            for span in scoped.spans:
                span_size = span.ByteSize()
                if span_size > room and piece.resource_spans:
                    yield piece.SerializeToString()
                    piece, room, target = Request(), size, None
                if target is None:
                    target = piece.resource_spans.add(resource=group.resource).scope_spans.add(scope=scoped.scope)
                    room -= group.resource.ByteSize()
                target.spans.append(span)
                room -= span_size
    if piece.resource_spans:
        yield piece.SerializeToString()


def decode(body: bytes, cache: AttributeCache) -> list[Span]:
    spans: list[Span] = []
    for group in _parse(body).resource_spans:
        resource = cache.read(group.resource.attributes)
        for scoped in group.scope_spans:
            scope = scope_name(scoped.scope.name)
            spans += (_span(one, resource, scope, cache) for one in scoped.spans if _has_ids(one.trace_id, one.span_id))
    return spans


def _span(span: Any, resource: dict[str, Any], scope: str, cache: AttributeCache) -> Span:
    parent, status = span.parent_span_id, span.status
    start_ns, end_ns = storable_times(span.start_time_unix_nano, span.end_time_unix_nano)
    return Span(
        span.trace_id.hex(),
        span.span_id.hex(),
        "" if parent == _NO_SPAN else parent.hex(),
        span.name.decode("utf-8", "replace"),
        span.kind,
        start_ns,
        end_ns,
        status.code,
        status.message.decode("utf-8", "replace"),
        # A slice copies the field in one call, where iterating would make a call for each item.
        cache.read(span.attributes[:]),
        resource,
        scope,
        span.dropped_attributes_count,
        tuple(_event(event, cache) for event in span.events) if span.events else (),
        tuple(_link(link, cache) for link in span.links) if span.links else (),
    )


def _event(event: Any, cache: AttributeCache) -> Event:
    time_ns = min(event.time_unix_nano, END_OF_TIME_NS)
    return Event(event.name.decode("utf-8", "replace"), time_ns, cache.read(event.attributes))


def _link(link: Any, cache: AttributeCache) -> Link:
    return Link(link.trace_id.hex(), link.span_id.hex(), cache.read(link.attributes))


def decode_logs(body: bytes) -> Iterator[LogRecord]:
    """The records that name a trace, and those of the agents that log their tool calls without one."""
    try:
        request = LogsRequest.FromString(body)
    except DecodeError:
        raise BadInput(
            "The data is not an OTLP logs export in protobuf: it is cut short, damaged, or something else, "
            "such as traces, metrics or JSON."
        ) from None
    cache = AttributeCache()
    for group in request.resource_logs:
        resource = cache.read(group.resource.attributes)
        for scoped in group.scope_logs:
            scope = scope_name(scoped.scope.name)
            needs_no_trace = logs_tool_calls(resource, scope)
            for record in scoped.log_records:
                has_trace = len(record.trace_id) == 16 and record.trace_id != _NO_TRACE
                if has_trace or needs_no_trace:
                    yield LogRecord(
                        record.trace_id.hex() if has_trace else "",
                        record.span_id.hex() if _has_ids(record.trace_id, record.span_id) else "",
                        record.time_unix_nano or record.observed_time_unix_nano,
                        record.severity_number,
                        record.event_name.decode("utf-8", "replace"),
                        cache.read(record.attributes),
                        read_value(record.body),
                        resource,
                        scope,
                    )
