"""A span as stored: repaired, with credentials masked, whatever wire format it came in."""

from typing import Any

from msgspec import Struct

KIND_SERVER, KIND_CLIENT = 2, 3
KIND_LOG_RECORD = 100
"""No kind of OTLP's. It marks a log record that is carried and stored in the shape of a span."""
STATUS_UNSET, STATUS_OK, STATUS_ERROR = 0, 1, 2

FROM_LOG = "rca.from_log"
"""On a tool span that was made from a log record, the name of its event."""
EVALUATION_EVENT = "gen_ai.evaluation.result"

MASK = "[masked]"
"""Stands where a credential or personal datum was."""
CUT = "…[cut]"
"""Ends a text that was shortened, also a string inside a JSON value."""


class Event(Struct, gc=False):
    name: str
    time_ns: int = 0
    attributes: dict[str, Any] = {}


class Link(Struct, gc=False):
    trace_id: str
    span_id: str
    attributes: dict[str, Any] = {}


class Span(Struct, gc=False):
    """Ids are lower-case hex. Spans share `resource` and attribute values, so nothing may change them in place."""

    trace_id: str
    span_id: str
    parent_span_id: str = ""
    name: str = ""
    kind: int = 0
    start_ns: int = 0
    end_ns: int = 0
    status: int = STATUS_UNSET
    status_message: str = ""
    attributes: dict[str, Any] = {}
    resource: dict[str, Any] = {}
    scope: str = ""
    dropped_attributes: int = 0
    events: tuple[Event, ...] = ()
    links: tuple[Link, ...] = ()
    cut: dict[str, int] | None = None
    """The true size in bytes of each attribute that was shortened at ingest."""
