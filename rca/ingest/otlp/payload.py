"""One OTLP request as it waits in the inbox, and the checks it passes before it is acknowledged."""

import hashlib
import re
import zlib
from collections import Counter
from enum import IntEnum

import msgspec

from rca.ingest.otlp import from_json, from_protobuf
from rca.ingest.otlp.attributes import AttributeCache
from rca.ingest.otlp.encoding import encode
from rca.ingest.otlp.log_records import as_spans
from rca.ingest.otlp.tool_logs import join_to_its_record, tool_span
from rca.model.errors import BadInput, TooLarge
from rca.model.spans import KIND_LOG_RECORD, Span

# Protobuf can start with "\n{" too, but never goes on as JSON does.
_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*){0,3}(?:\{\s*(?:"[^\x00-\x1f]*?"\s*:|\})|\]|\[|$)')
_JSON_LOGS = re.compile(rb'"resource(?:Logs|_logs)"\s*:')


class Encoding(IntEnum):
    PROTOBUF = 1
    JSON = 2


class Payload(msgspec.Struct, frozen=True):
    encoding: Encoding
    body: bytes

    def digest(self) -> str:
        return hashlib.sha256(self.body).hexdigest()[:16]


class Acceptance(msgspec.Struct):
    payload: Payload
    accepted: int
    rejected: int
    log_records: int = 0
    """How many are kept. They are in the payload, but are not among the accepted spans."""

    @property
    def is_empty(self) -> bool:
        return not (self.accepted or self.log_records)

    @property
    def problem(self) -> str:
        if not self.rejected:
            return ""
        return (
            f"{self.rejected} of {self.accepted + self.rejected} spans have no valid ids: a trace id is 16 bytes "
            "and a span id 8, and neither is all zeros."
        )


def looks_like_json(body: bytes) -> bool:
    """For files and Kafka messages, which come with no content type."""
    return bool(_JSON_START.match(body[:4096]))


def admit(encoding: Encoding, body: bytes, max_spans_per_trace: int | None = None) -> Acceptance:
    """Refuses now what could not be stored later, while the sender can still get an error."""
    log_records = 0
    if encoding is Encoding.JSON:
        body, accepted, rejected = from_json.count(body)
    else:
        accepted, rejected, log_records = from_protobuf.count(body)
    acceptance = Acceptance(Payload(encoding, body), accepted, rejected, log_records)
    if rejected and acceptance.is_empty:
        raise BadInput(f"{acceptance.problem} It may be a logs or metrics export and not traces.")
    if max_spans_per_trace and accepted > max_spans_per_trace:
        trace_ids = (span.trace_id for span in decode([acceptance.payload]) if span.kind != KIND_LOG_RECORD)
        ((trace_id, size),) = Counter(trace_ids).most_common(1)
        if size > max_spans_per_trace:
            raise TooLarge(
                f"Trace {trace_id} has {size} spans; the limit is {max_spans_per_trace}. "
                "Start a trace for each request, or raise max_spans_per_trace."
            )
    return acceptance


def admit_logs(encoding: Encoding, body: bytes) -> Acceptance:
    """The records of a logs export that are worth keeping, as a request that goes on like any other."""
    records = list((from_json if encoding is Encoding.JSON else from_protobuf).decode_logs(body))
    spans = [*as_spans(record for record in records if record.trace_id), *filter(None, map(tool_span, records))]
    if not spans and encoding is Encoding.PROTOBUF and from_protobuf.count(body)[0]:
        raise BadInput("The data is not an OTLP logs export: this is a trace export.")
    return Acceptance(Payload(Encoding.PROTOBUF, encode(spans)), 0, 0, len(spans))


def admit_either(encoding: Encoding, body: bytes) -> Acceptance:
    """For files and Kafka messages, which do not say whether they hold traces or logs."""
    try:
        acceptance = admit(encoding, body)
        if encoding is Encoding.JSON or not acceptance.rejected:
            return acceptance
    except BadInput:
        if encoding is Encoding.JSON:
            if _JSON_LOGS.search(body):
                return admit_logs(encoding, body)
            raise
    # Log records read as spans without ids, and one file can hold both.
    logs, others = from_protobuf.part_signals(body)
    return admit(encoding, others + admit_logs(encoding, logs).payload.body)


def decode(payloads: list[Payload]) -> list[Span]:
    """The spans with valid ids, not yet cleaned."""
    attributes = AttributeCache()
    spans: list[Span] = []
    for payload in payloads:
        if payload.encoding is Encoding.JSON:
            spans += from_json.decode(payload.body)
        else:
            spans += from_protobuf.decode(payload.body, attributes)
    for span in spans:
        if span.name == "tool_call":
            join_to_its_record(span)
    return spans


def inflate(body: bytes, limit: int) -> bytes:
    """Undoes gzip or deflate, stopping as soon as the result passes `limit` bytes."""
    members: list[bytes] = []
    room = limit
    while body:
        if len(members) == 100:
            raise TooLarge("The body has over 100 gzip members. Compress it in one piece.")
        stream = zlib.decompressobj(wbits=zlib.MAX_WBITS | 32)
        try:
            members.append(stream.decompress(body, room + 1))
        except zlib.error as error:
            raise BadInput(f"The body is not the compressed data that Content-Encoding says ({error}).") from None
        room -= len(members[-1])
        if room < 0:
            raise TooLarge(f"The body inflates to over {limit >> 20} MB. Send smaller batches or raise max_request_mb.")
        if not stream.eof:
            raise BadInput("The compressed body is cut short.")
        body = stream.unused_data
    return b"".join(members)
