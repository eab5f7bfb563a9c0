"""One OTLP request as it waits in the inbox, and the checks it passes before it is acknowledged."""

import hashlib
import re
import zlib
from collections import Counter
from enum import IntEnum

import msgspec

from rca.ingest.otlp import from_json, from_protobuf
from rca.ingest.otlp.attributes import AttributeCache
from rca.model.errors import BadInput, TooLarge
from rca.model.spans import Span

# Protobuf can start with "\n{" too, but never goes on as JSON does.
_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*){0,3}(?:\{\s*(?:"[^\x00-\x1f]*?"\s*:|\})|\]|\[|$)')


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
    if encoding is Encoding.JSON:
        body, accepted, rejected = from_json.count(body)
    else:
        accepted, rejected = from_protobuf.count(body)
    acceptance = Acceptance(Payload(encoding, body), accepted, rejected)
    if rejected and not accepted:
        raise BadInput(f"{acceptance.problem} If this is a logs or metrics export, note that only traces are read.")
    if max_spans_per_trace and accepted > max_spans_per_trace:
        ((trace_id, size),) = Counter(span.trace_id for span in decode([acceptance.payload])).most_common(1)
        if size > max_spans_per_trace:
            raise TooLarge(
                f"Trace {trace_id} has {size} spans; the limit is {max_spans_per_trace}. "
                "Start a trace for each request, or raise max_spans_per_trace."
            )
    return acceptance


def decode(payloads: list[Payload]) -> list[Span]:
    """The spans with valid ids, not yet cleaned."""
    attributes = AttributeCache()
    spans: list[Span] = []
    for payload in payloads:
        if payload.encoding is Encoding.JSON:
            spans += from_json.decode(payload.body)
        else:
            spans += from_protobuf.decode(payload.body, attributes)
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
