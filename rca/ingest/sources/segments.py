"""The inbox's file format: records one after another, each a header and a request's body."""

import logging
import re
import struct
from pathlib import Path

from crc32c import crc32c

from rca.ingest.otlp.payload import Encoding, Payload, looks_like_json
from rca.ingest.sources.set_aside import SetAside

log = logging.getLogger(__name__)

HEADER = struct.Struct("<IIB")
"""A record's length, checksum and encoding."""

_ENCODINGS = frozenset(Encoding)
_LIKE_A_RECORD = re.compile(rb"(?=.{8}(?:\x01\n|\x02[\s{\[\xef]))", re.DOTALL)
"""An encoding, followed by the first byte of a request in that encoding."""


def header_of(payload: Payload) -> bytes:
    return HEADER.pack(len(payload.body), crc32c(payload.body), payload.encoding)


def read_segment(path: Path, aside: SetAside) -> list[Payload]:
    """Every request whose body is whole. Damaged bytes are set aside, and a torn end is dropped."""
    data = memoryview(path.read_bytes())
    payloads, start = [], 0
    while start + HEADER.size <= len(data):
        body_start = start + HEADER.size
        if (body := _whole_body(data, start)) is not None:
            payloads.append(Payload(Encoding(data[body_start - 1]), bytes(body)))
            start = body_start + len(body)
            continue
        end = _next_record(data, start)
        damage = f"The inbox file {path.name} is damaged at byte {start}, so check the disk."
        if (body := _body_behind_damaged_header(data, start, end)) is not None:
            payloads.append(_payload(body))
            aside.note(f"{path.stem}-{payloads[-1].digest()}", f"{damage} The request there was recovered whole.")
            end = body_start + len(body)
        elif end == len(data) and _is_torn(data, start):
            log.warning("%s ends in a write that was cut short and never acknowledged.", path)
        else:
            aside.add(_payload(data[body_start:end]), f"{damage} These are the bytes that could not be read.")
        start = end
    return payloads


def _payload(view: memoryview) -> Payload:
    body = bytes(view)
    return Payload(Encoding.JSON if body and looks_like_json(body) else Encoding.PROTOBUF, body)


def _whole_body(data: memoryview, start: int) -> memoryview | None:
    if start + HEADER.size > len(data):
        return None
    length, checksum, encoding = HEADER.unpack_from(data, start)
    body = data[start + HEADER.size :][:length]
    return body if encoding in _ENCODINGS and len(body) == length and crc32c(body) == checksum else None


def _next_record(data: memoryview, damaged: int) -> int:
    """Where the first whole record after a damaged one starts, or else the end."""
    stated_end: int = damaged + HEADER.size + HEADER.unpack_from(data, damaged)[0]
    # A damaged length can point at a later record, so the records before that place are looked for first.
    limit = stated_end if _whole_body(data, stated_end) is not None else len(data)
    starts = (found.start() for found in _LIKE_A_RECORD.finditer(data, damaged + HEADER.size, limit))
    return next((start for start in starts if _whole_body(data, start) is not None), limit)


def _body_behind_damaged_header(data: memoryview, start: int, next_record: int) -> memoryview | None:
    """A body is known to be whole if it has the header's checksum, or its length and all but a bit of the checksum."""
    length, checksum, encoding = HEADER.unpack_from(data, start)
    rest = data[start + HEADER.size :]
    if not (length or checksum or encoding):
        return None
    if length <= len(rest) and (crc32c(rest[:length]) ^ checksum).bit_count() <= 1:
        return rest[:length]
    lengths = [next_record - start - HEADER.size, *(length ^ 1 << bit for bit in range(32))]
    return next((rest[:size] for size in lengths if size <= len(rest) and crc32c(rest[:size]) == checksum), None)


def _is_torn(data: memoryview, start: int) -> bool:
    """A crash leaves either a record that stops early, or zeros where the file had grown but was not yet written."""
    length, _, encoding = HEADER.unpack_from(data, start)
    return (encoding in _ENCODINGS and start + HEADER.size + length > len(data)) or not any(data[start:])
