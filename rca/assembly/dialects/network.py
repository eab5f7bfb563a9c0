"""OpenTelemetry's conventions for errors, and for HTTP, RPC and database clients, under old and current names."""

import re

from rca.assembly.content.values import as_count, as_name, first
from rca.model.calls import Error, UpstreamRequest
from rca.model.spans import KIND_SERVER, STATUS_ERROR, Span

HTTP_MARKERS = frozenset(
    {"http.method", "http.request.method", "http.url", "url.full", "http.status_code", "http.response.status_code"}
)
MARKERS = HTTP_MARKERS | {"rpc.system", "rpc.system.name", "rpc.grpc.status_code", "db.system", "db.system.name"}

# gRPC's codes in order, each with the HTTP status of the same meaning, so that one set of rules reads both.
_GRPC_STATUSES = {
    "OK": 200, "CANCELLED": 0, "UNKNOWN": 500, "INVALID_ARGUMENT": 400, "DEADLINE_EXCEEDED": 504, "NOT_FOUND": 404,
    "ALREADY_EXISTS": 409, "PERMISSION_DENIED": 403, "RESOURCE_EXHAUSTED": 429, "FAILED_PRECONDITION": 412,
    "ABORTED": 409, "OUT_OF_RANGE": 400, "UNIMPLEMENTED": 501, "INTERNAL": 500, "UNAVAILABLE": 503, "DATA_LOSS": 500,
    "UNAUTHENTICATED": 401,
}  # fmt: skip
_GRPC_NAMES = {str(code): name for code, name in enumerate(_GRPC_STATUSES)}
_PEERS = ("http.host", "peer.service", "rpc.service", "db.system.name", "db.system", "messaging.system")

_HOST = re.compile(r"[\w+.-]+://(?:[^/@]*@)?(\[[^\]]*\]|[^/:?#]*)")


def is_request(span: Span) -> bool:
    """Whether a span with one of the markers is an outgoing request."""
    return span.kind != KIND_SERVER and "asgi.event.type" not in span.attributes


def read_request(span: Span) -> UpstreamRequest:
    attributes = span.attributes
    url = as_name(attributes.get("url.full") or attributes.get("http.url"))
    host = as_name(attributes.get("server.address") or attributes.get("net.peer.name"))
    if not host:
        host = match[1] if (match := _HOST.match(url)) else as_name(first(attributes, *_PEERS))
    status = as_count(attributes.get("http.response.status_code") or attributes.get("http.status_code"))
    errors = read_errors(span)
    if not status and (code := _grpc_code(span)):
        status = _GRPC_STATUSES[code]
        if code != "OK" and not (errors and errors[0].type):
            errors = [Error(code, span.status_message)]
    return UpstreamRequest(
        span.span_id,
        host,
        status if status < 1000 else 0,
        errors[0] if errors else None,
        url or span.name,
        span.start_ns,
        span.end_ns,
    )


def _grpc_code(span: Span) -> str:
    number = str(span.attributes.get("rpc.grpc.status_code"))
    name = _GRPC_NAMES.get(number) or str(span.attributes.get("rpc.response.status_code")).upper()
    return name if name in _GRPC_STATUSES else ""


def read_errors(span: Span) -> list[Error]:
    """The span's exceptions, the last raised first, then whatever its status and `error.type` add."""
    error_type = span.attributes.get("error.type")
    if span.status != STATUS_ERROR and not span.events and not error_type:
        return []
    errors: dict[tuple[str, str], Error] = {}
    for event in reversed(span.events):
        if event.name == "exception" or event.name.endswith(".exception"):
            error = Error(*(as_name(event.attributes.get(f"exception.{f}")) for f in ("type", "message", "stacktrace")))
            errors.setdefault((error.type, error.message), error)
    error_type = as_name(error_type)
    message = span.status_message or as_name(span.attributes.get("error.message"))
    found = list(errors.values())
    if not found:
        return [Error(error_type, message)] if error_type or span.status == STATUS_ERROR else []
    found[0].message = found[0].message or message
    if error_type and not any(error.type.endswith(error_type) for error in found):
        found.append(Error(error_type, message))
    return found
