"""Writes spans as an OTLP request, so that imported and simulated spans take the same path as exported ones."""

from collections.abc import Iterable, Mapping
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from rca.model.spans import Span


def encode(spans: Iterable[Span]) -> bytes:
    request = TracesData()
    groups: dict[tuple[str, str], Any] = {}
    resource, described = None, ""
    for span in spans:
        if span.resource is not resource:
            resource, described = span.resource, repr(span.resource)
        origin = (described, span.scope)
        if origin not in groups:
            group = request.resource_spans.add()
            _fill(group.resource.attributes, span.resource)
            groups[origin] = group.scope_spans.add(scope={"name": span.scope})
        encoded = groups[origin].spans.add(
            trace_id=bytes.fromhex(span.trace_id),
            span_id=bytes.fromhex(span.span_id),
            parent_span_id=bytes.fromhex(span.parent_span_id),
            name=span.name,
            kind=span.kind,
            start_time_unix_nano=span.start_ns,
            end_time_unix_nano=span.end_ns,
            dropped_attributes_count=span.dropped_attributes,
            status={"code": span.status, "message": span.status_message},
        )
        _fill(encoded.attributes, span.attributes)
        for event in span.events:
            _fill(encoded.events.add(name=event.name, time_unix_nano=event.time_ns).attributes, event.attributes)
        for link in span.links:
            added = encoded.links.add(trace_id=bytes.fromhex(link.trace_id), span_id=bytes.fromhex(link.span_id))
            _fill(added.attributes, link.attributes)
    return request.SerializeToString()


def _fill(pairs: Any, attributes: Mapping[str, Any]) -> None:
    for key, value in attributes.items():
        _set(pairs.add(key=key).value, value)


def _set(target: AnyValue, value: Any) -> None:
    if isinstance(value, str):
        target.string_value = value
    elif isinstance(value, bool):
        target.bool_value = value
    elif isinstance(value, int):
        if -(2**63) <= value < 2**63:
            target.int_value = value
        else:
            target.string_value = str(value)
    elif isinstance(value, float):
        target.double_value = value
    elif isinstance(value, Mapping):
        target.kvlist_value.SetInParent()
        _fill(target.kvlist_value.values, value)
    elif value is not None:
        target.array_value.SetInParent()
        for item in value:
            _set(target.array_value.values.add(), item)
