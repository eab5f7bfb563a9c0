"""Reads OTLP's protobuf encoding."""

import re
from collections.abc import Iterator
from itertools import repeat
from operator import attrgetter
from typing import Any

from google.protobuf.message import DecodeError

from rca.ingest.otlp.attributes import AttributeCache
from rca.ingest.otlp.schema import ABSENT, Outline, Request, Status
from rca.ingest.otlp.values import scope_name, storable_times
from rca.model.errors import BadInput
from rca.model.spans import Event, Link, Span
from rca.model.time import END_OF_TIME_NS

_NO_TRACE, _NO_SPAN = bytes(16), bytes(8)
_GROUP_HEADER = re.compile(rb"\x0a([\x80-\xff]{0,4}[\x00-\x7f])")
"""The tag of `resource_spans`, and the length as a varint."""
_OUTLINED = attrgetter(
    "trace_id", "span_id", "parent_span_id", "name", "kind", "start_time_unix_nano", "end_time_unix_nano", "status",
    "dropped_attributes_count", "events", "links",
)  # fmt: skip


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


def count(body: bytes) -> tuple[int, int]:
    """How many spans have valid ids, and how many do not."""
    valid = [
        _has_ids(span.trace_id, span.span_id)
        for group in _parse(body).resource_spans
        for scoped in group.scope_spans
        for span in scoped.spans
    ]
    return valid.count(True), valid.count(False)


def split(body: bytes, size: int) -> Iterator[bytes]:
    """The same spans as requests of about `size` bytes. Only a resource with more than that is opened."""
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
    """Where each resource's spans end. A request is just these groups in a row, so it can be cut between them."""
    ends, at = [], 0
    while at < len(body):
        header = _GROUP_HEADER.match(body, at)
        if header is None:
            break
        at = header.end() + sum((byte & 0x7F) << 7 * place for place, byte in enumerate(header[1]))
        ends.append(at)
    # Anything else is for the parser to read or to refuse.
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
    outlines: list[Any] = []
    origins: list[tuple[dict[str, Any], str, Any, int]] = []
    for group, outlined in zip(_parse(body).resource_spans, Outline.FromString(body).resource_spans, strict=True):
        resource = cache.read(group.resource.attributes)
        for scoped, own in zip(group.scope_spans, outlined.scope_spans, strict=True):
            origins += repeat((resource, scope_name(scoped.scope.name), scoped.spans, len(outlines)), len(own.spans))
            # A slice copies a field in one call; iterating over it costs a call an item.
            outlines += own.spans[:]
    attributes = cache.read_each([outline.attributes[:] for outline in outlines])
    spans = []
    for index, fields in enumerate(map(_OUTLINED, outlines)):
        trace_id, span_id, parent, name, kind, start, end, status, dropped, events, links = fields
        if not _has_ids(trace_id, span_id):
            continue
        if not 0 < start <= end < END_OF_TIME_NS:
            start, end = storable_times(start, end)
        code, message = _BARE_STATUSES.get(status) or _status(status)
        resource, scope, wholes, offset = origins[index]
        spans.append(
            Span(
                trace_id.hex(),
                span_id.hex(),
                "" if parent == _NO_SPAN else parent.hex(),
                name.decode("utf-8", "replace"),
                kind,
                start,
                end,
                code,
                message,
                attributes[index],
                resource,
                scope,
                dropped,
                () if events == ABSENT else _events(wholes[index - offset].events, cache),
                () if links == ABSENT else _links(wholes[index - offset].links, cache),
            )
        )
    return spans


def _status(encoded: bytes) -> tuple[int, str]:
    status = Status.FromString(encoded)
    return status.code, status.message.decode(errors="replace")


_BARE_STATUSES = {encoded: _status(encoded) for encoded in (Status(code=code).SerializeToString() for code in range(3))}


def _events(events: Any, cache: AttributeCache) -> tuple[Event, ...]:
    return tuple(
        Event(
            event.name.decode(errors="replace"), min(event.time_unix_nano, END_OF_TIME_NS), cache.read(event.attributes)
        )
        for event in events
    )


def _links(links: Any, cache: AttributeCache) -> tuple[Link, ...]:
    return tuple(Link(link.trace_id.hex(), link.span_id.hex(), cache.read(link.attributes)) for link in links)
