"""Reads OTLP's JSON encoding, in each form that exporters really write."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from rca.ingest.otlp.log_records import LogRecord
from rca.ingest.otlp.tool_logs import logs_tool_calls
from rca.ingest.otlp.values import MAX_NESTING, TOO_DEEP, finite, scope_name, storable_times, whole_characters
from rca.model.errors import BadInput, TooLarge
from rca.model.spans import Event, Link, Span
from rca.model.time import END_OF_TIME_NS

KINDS = {"INTERNAL": 1, "SERVER": 2, "CLIENT": 3, "PRODUCER": 4, "CONSUMER": 5}
STATUSES = {"OK": 1, "ERROR": 2}
_SEVERITIES = {"TRACE": 1, "DEBUG": 5, "INFO": 9, "WARN": 13, "ERROR": 17, "FATAL": 21}
_SIGNALS = {"resourceSpans": "trace", "resourceLogs": "logs", "resourceMetrics": "metrics"}
_TRACE_ID, _SPAN_ID = re.compile(r"[0-9a-fA-F]{32}"), re.compile(r"[0-9a-fA-F]{16}")
_SNAKE = re.compile(r"_([a-z])")


class _Message(msgspec.Struct, rename="camel", gc=False):
    pass


class _Array(_Message):
    values: "list[_Value] | None" = None


class _Map(_Message):
    values: "list[_KeyValue] | None" = None


class _Value(_Message):
    string_value: str | None = None
    int_value: int | None = None
    double_value: float | None = None
    bool_value: bool | None = None
    bytes_value: str | None = None
    array_value: _Array | None = None
    kvlist_value: _Map | None = None


class _KeyValue(_Message):
    key: str = ""
    value: _Value | None = None


class _Attributed(_Message):
    attributes: list[_KeyValue] | None = None
    name: str | None = None


class _Event(_Attributed):
    time_unix_nano: int | None = None


class _Link(_Attributed):
    trace_id: str | None = None
    span_id: str | None = None


class _Status(_Message):
    code: int | str | None = None
    message: str | None = None


class _Span(_Link):
    parent_span_id: str | None = None
    kind: int | str | None = None
    start_time_unix_nano: int | None = None
    end_time_unix_nano: int | None = None
    dropped_attributes_count: int | None = None
    status: _Status | None = None
    events: list[_Event] | None = None
    links: list[_Link] | None = None


class _ScopeSpans(_Message):
    scope: _Attributed | None = None
    spans: list[_Span] | None = None


class _ResourceSpans(_Message):
    resource: _Attributed | None = None
    scope_spans: list[_ScopeSpans] | None = None


class _Record(_Link):
    time_unix_nano: int | None = None
    observed_time_unix_nano: int | None = None
    severity_number: int | str | None = None
    event_name: str | None = None
    body: _Value | None = None


class _ScopeLogs(_Message):
    scope: _Attributed | None = None
    log_records: list[_Record] | None = None


class _ResourceLogs(_Message):
    resource: _Attributed | None = None
    scope_logs: list[_ScopeLogs] | None = None


class _Request(_Message):
    resource_spans: list[_ResourceSpans] | None = None
    resource_logs: list[_ResourceLogs] | None = None


_parse = msgspec.json.Decoder(_Request, strict=False).decode


def _checked(body: bytes, key: str) -> tuple[bytes, _Request]:
    """The body, repaired if it had to be, and its request, which must be of the signal that has this `key`."""
    try:
        try:
            request = _parse(body)
        except (msgspec.DecodeError, UnicodeError):
            request = _Request()
        if (request.resource_spans if key == "resourceSpans" else request.resource_logs) is None:
            body = _repaired(body, key)
            request = _parse(body)
    except msgspec.ValidationError as error:
        mend = ' Attributes are a list of {"key": ..., "value": {"stringValue": ...}}.' * ("attributes" in str(error))
        raise BadInput(f"The JSON is not an OTLP {_SIGNALS[key]} export: {error}.{mend}") from None
    except RecursionError:
        raise TooLarge(f"The JSON is nested too deeply to be an OTLP {_SIGNALS[key]} export.") from None
    return body, request


def count(body: bytes) -> tuple[bytes, int, int]:
    """The body, repaired if it had to be, with how many spans have valid ids and how many do not."""
    body, request = _checked(body, "resourceSpans")
    valid = [
        bool(_id(span.trace_id, _TRACE_ID) and _id(span.span_id, _SPAN_ID))
        for group in request.resource_spans or ()
        for scoped in group.scope_spans or ()
        for span in scoped.spans or ()
    ]
    return body, valid.count(True), valid.count(False)


def _repaired(body: bytes, key: str) -> bytes:
    """Strict JSON from a body with NaN, bad UTF-8, half a surrogate pair, or protobuf's own field names."""
    try:
        request = json.loads(
            body.decode("utf-8-sig", "replace"),
            strict=False,
            parse_constant=str,
            parse_float=lambda digits: finite(float(digits)),
            object_pairs_hook=_repaired_object,
        )
    except ValueError as error:
        raise BadInput(f"The data is not valid JSON: {error}.") from None
    if isinstance(request, dict) and request and key not in request:
        signal = next((name for other, name in _SIGNALS.items() if other in request), None)
        found = f"this is a {signal} export" if signal else f"it has no {key}"
        raise BadInput(f"The JSON is not an OTLP {_SIGNALS[key]} export: {found}.")
    return whole_characters(json.dumps(request, ensure_ascii=False)).encode()


def _repaired_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {_SNAKE.sub(lambda m: m[1].upper(), key): item for key, item in pairs}
    for key, item in fields.items():
        # Languages whose numbers are all doubles write large integers with an exponent.
        if isinstance(item, float) and item.is_integer() and key.endswith(("UnixNano", "intValue")):
            fields[key] = int(item)
    return fields


def _id(text: str | None, form: re.Pattern[str]) -> str:
    """Lower-case hex from hex or base64; empty if the id is not valid."""
    if not text:
        return ""
    if not form.fullmatch(text):
        try:
            text = base64.b64decode(text + "==", altchars=b"-_").hex()
        except ValueError:
            return ""
        if not form.fullmatch(text):
            return ""
    return text.lower() if text.strip("0") else ""


def enum_number(value: int | str | None, names: dict[str, int]) -> int:
    if isinstance(value, str):
        value = int(value) if len(value) == 1 and value.isdecimal() else names.get(value.rpartition("_")[2].upper())
    return value if value is not None and 0 <= value <= 5 else 0


def _attributes(pairs: list[_KeyValue] | None, depth: int = 0) -> dict[str, Any]:
    return {pair.key: _value(pair.value, depth) for pair in pairs or ()}


def _value(value: _Value | None, depth: int) -> Any:
    if value is None:
        return None
    if value.string_value is not None:
        return value.string_value
    if value.int_value is not None:
        return value.int_value
    if value.double_value is not None:
        return finite(value.double_value)
    if depth >= MAX_NESTING:
        return TOO_DEEP
    if value.array_value is not None:
        return [_value(item, depth + 1) for item in value.array_value.values or ()]
    if value.kvlist_value is not None:
        return _attributes(value.kvlist_value.values, depth + 1)
    return value.bytes_value if value.bool_value is None else value.bool_value


def decode(body: bytes) -> list[Span]:
    """`body` must be one that `count` returned, which is strict JSON."""
    spans = []
    for group in _parse(body).resource_spans or ():
        resource = _attributes(group.resource.attributes if group.resource else None)
        for scoped in group.scope_spans or ():
            scope = scope_name((scoped.scope.name or "").encode()) if scoped.scope else ""
            for span in scoped.spans or ():
                trace_id, span_id = _id(span.trace_id, _TRACE_ID), _id(span.span_id, _SPAN_ID)
                if trace_id and span_id:
                    spans.append(_span(span, trace_id, span_id, resource, scope))
    return spans


def _span(span: _Span, trace_id: str, span_id: str, resource: dict[str, Any], scope: str) -> Span:
    start, end = storable_times(span.start_time_unix_nano or 0, span.end_time_unix_nano or 0)
    status = span.status or _Status()
    return Span(
        trace_id,
        span_id,
        _id(span.parent_span_id, _SPAN_ID),
        span.name or "",
        enum_number(span.kind, KINDS),
        start,
        end,
        enum_number(status.code, STATUSES),
        status.message or "",
        _attributes(span.attributes),
        resource,
        scope,
        min(abs(span.dropped_attributes_count or 0), 2**31),
        tuple(map(_event, span.events)) if span.events else (),
        tuple(map(_link, span.links)) if span.links else (),
    )


def _event(event: _Event) -> Event:
    return Event(event.name or "", min(abs(event.time_unix_nano or 0), END_OF_TIME_NS), _attributes(event.attributes))


def _link(link: _Link) -> Link:
    return Link(_id(link.trace_id, _TRACE_ID), _id(link.span_id, _SPAN_ID), _attributes(link.attributes))


def decode_logs(body: bytes) -> Iterator[LogRecord]:
    """The records that name a trace, and those of the agents that log their tool calls without one."""
    for group in _checked(body, "resourceLogs")[1].resource_logs or ():
        resource = _attributes(group.resource.attributes if group.resource else None)
        for scoped in group.scope_logs or ():
            scope = scope_name((scoped.scope.name or "").encode()) if scoped.scope else ""
            needs_no_trace = logs_tool_calls(resource, scope)
            for record in scoped.log_records or ():
                if (trace_id := _id(record.trace_id, _TRACE_ID)) or needs_no_trace:
                    yield LogRecord(
                        trace_id,
                        _id(record.span_id, _SPAN_ID),
                        record.time_unix_nano or record.observed_time_unix_nano or 0,
                        _severity(record.severity_number),
                        record.event_name or "",
                        _attributes(record.attributes),
                        _value(record.body, 0),
                        resource,
                        scope,
                    )


def _severity(value: int | str | None) -> int:
    if not isinstance(value, str):
        return value or 0
    if len(value) <= 2 and value.isdecimal():
        return int(value)
    return _SEVERITIES.get(value.rpartition("_")[2].rstrip("234").upper(), 0)
