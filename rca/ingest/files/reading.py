"""Reads trace files as OTLP requests: OTLP in protobuf or JSON, or one of `FORMATS`, gzipped or not."""

import gzip
import json
import logging
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from rca.ingest.files import console
from rca.ingest.files.formats import FORMATS, FileFormat
from rca.ingest.otlp import from_protobuf
from rca.ingest.otlp.encoding import encode
from rca.ingest.otlp.payload import Acceptance, Encoding, admit, admit_either, decode, looks_like_json
from rca.ingest.otlp.values import finite, whole_characters
from rca.model.errors import BadInput, TooLarge
from rca.model.spans import Span

MAX_FILE_BYTES = 2 << 30
_REQUEST_BYTES = 2 << 20
_PIECE_BYTES = 8 << 20
_SPANS_A_REQUEST = 500
_MOST_BROKEN_LINES = 100

_BETWEEN_DOCUMENTS = re.compile(r"[\s\ufeff]*")
_JSON_LINES = re.compile(rb'(?:\xef\xbb\xbf)?\{ ?"(?!name")[\w-]+":')
_OTLP_KEYS = {"resourceSpans", "resource_spans", "resourceLogs", "resource_logs", "resourceMetrics"}
_ADVICE = f"Give OTLP traces or logs (protobuf, JSON or JSON Lines), {', '.join(one.DESCRIPTION for one in FORMATS)}."

Warn = Callable[[str], None]
log = logging.getLogger(__name__)


class UnknownFormat(BadInput):
    """The file is in none of the formats, as opposed to being a damaged file of one."""


def read_requests(path: Path, warn: Warn = log.warning) -> Iterator[tuple[Acceptance, float]]:
    """Checked requests of a size that the service takes, each with the share of the file read so far."""
    try:
        pieces = _pieces(path)
        data, share = next(pieces)
        if not data or data.isspace():
            raise UnknownFormat("The file is empty.")
        is_text = looks_like_json(data) or not json.detect_encoding(data[:4]).startswith("utf-8")
        if not _is_framed(data) and (is_text or console.is_printed_in(data)):
            text = data.decode(json.detect_encoding(data), "replace")
            yield from _json_requests(_Text(text, share, pieces), lambda problem: warn(f"{path}: {problem}"))
        else:
            yield from _protobuf_requests(data)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror or error}.") from None
    except (EOFError, zlib.error):
        raise BadInput(f"{path}: The gzip data is damaged or cut short.") from None
    except BadInput as error:
        raise type(error)(f"{path}: {error}") from None


def read_spans(path: Path) -> Iterator[list[Span]]:
    for acceptance, _ in read_requests(path):
        yield decode([acceptance.payload])


def _pieces(path: Path) -> Iterator[tuple[bytes, float]]:
    """Each with the share of the file up to its end. Plain JSON Lines come some lines at a time, the rest whole."""
    with path.open("rb") as file:
        size, opening = path.stat().st_size, file.peek(100)
        if _PIECE_BYTES < size <= MAX_FILE_BYTES and _JSON_LINES.match(opening):
            while data := file.read(_PIECE_BYTES) + file.readline():
                yield data, min(file.tell() / size, 1.0)
            return
        stream = gzip.GzipFile(fileobj=file) if opening.startswith(b"\x1f\x8b") else file
        data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise TooLarge(f"The file holds over {MAX_FILE_BYTES >> 30} GB. Split it.")
    yield data, 1.0


class _Text(msgspec.Struct):
    """The part of a file that is in memory, which ends at the end of a line."""

    text: str
    share: float
    rest: Iterator[tuple[bytes, float]]
    share_before: float = 0.0

    def advance(self, keep_from: int) -> bool:
        """Drops the text before `keep_from`, and at least doubles what is left. False at the end of the file."""
        parts, room, share_before = [self.text[keep_from:]], len(self.text) - keep_from, self.share_at(keep_from)
        while room >= 0 and (piece := next(self.rest, None)):
            parts.append(piece[0].decode(errors="replace"))
            room, self.share = room - len(parts[-1]), piece[1]
        if len(parts) > 1:
            self.text, self.share_before = "".join(parts), share_before
        return len(parts) > 1

    def share_at(self, place: float) -> float:
        return self.share_before + (self.share - self.share_before) * place / max(len(self.text), 1)


def _is_framed(data: bytes) -> bool:
    """The Collector's file exporter puts a four-byte length before each protobuf message."""
    return data[0] < 10 and data[4:5] == b"\n" and int.from_bytes(data[:4]) + 4 <= len(data)


def _protobuf_requests(data: bytes) -> Iterator[tuple[Acceptance, float]]:
    if _is_framed(data):
        messages, offset = [], 0
        while offset < len(data):
            end = offset + 4 + int.from_bytes(data[offset : offset + 4])
            messages.append(data[offset + 4 : end])
            offset = end
        data = b"".join(messages)
    done = spans = 0
    try:
        for body in from_protobuf.split(data, _REQUEST_BYTES):
            acceptance = admit_either(Encoding.PROTOBUF, body)
            done, spans = done + len(body), spans + acceptance.accepted + acceptance.log_records
            yield acceptance, min(done / len(data), 1.0)
    except BadInput as error:
        if not spans and console.is_plain_text(data):
            opening = data[:4096].decode(errors="replace").strip().partition("\n")[0][:40]
            raise UnknownFormat(f"The file is text that opens with {opening!r}, which is not JSON. {_ADVICE}") from None
        raise (BadInput if spans else UnknownFormat)(f"{error} {_ADVICE}") from None
    if not spans:
        raise UnknownFormat(f"The file holds no spans. {_ADVICE}")


def _json_requests(text: _Text, warn: Warn) -> Iterator[tuple[Acceptance, float]]:
    formats, spans = [file_format() for file_format in FORMATS], []
    problem: type[BadInput] = UnknownFormat
    for record, line, progress in _records(text, formats, warn):
        try:
            if isinstance(record, dict) and _OTLP_KEYS & record.keys():
                acceptance = admit_either(Encoding.JSON, _strict_json(record))
                if len(acceptance.payload.body) <= 4 * _REQUEST_BYTES:
                    yield acceptance, progress
                else:
                    spans += decode([acceptance.payload])
            elif reader := next((one for one in formats if one.recognises(record)), None):
                spans += reader.read(msgspec.json.decode(_strict_json(record)))
            else:
                raise problem(f"This is neither an OTLP export nor a conversation. {_ADVICE}")
        except BadInput as error:
            raise type(error)(f"line {line}: {error}") from None
        problem = BadInput
        if len(spans) >= _SPANS_A_REQUEST:
            yield from requests_of(spans, progress)
            spans = []
    if problem is UnknownFormat:
        raise UnknownFormat(f"The file holds no records. {_ADVICE}")
    for reader in formats:
        spans += reader.finish()
    yield from requests_of(spans, 1.0)


def _strict_json(record: Any) -> bytes:
    try:
        return msgspec.json.encode(record)
    except UnicodeEncodeError:
        return whole_characters(json.dumps(record, ensure_ascii=False)).encode()


def requests_of(spans: list[Span], progress: float) -> Iterator[tuple[Acceptance, float]]:
    # There is room to spare, because a trace that is cut in two is computed twice.
    for body in from_protobuf.split(encode(spans), 2 * _REQUEST_BYTES):
        yield admit(Encoding.PROTOBUF, body), progress


def _records(window: _Text, formats: list[FileFormat], warn: Warn) -> Iterator[tuple[Any, int, float]]:
    """Each record, with the line on which its JSON document starts and the share read."""
    decoder = json.JSONDecoder(parse_constant=str, parse_float=lambda digits: finite(float(digits)), strict=False)
    between = console.OTHER_OUTPUT if console.is_output(window.text) else _BETWEEN_DOCUMENTS
    start, end, line, broken = 0, 0, 1, 0
    while gap := between.match(text := window.text, end):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            stops_short = error.pos == len(text) or error.msg.startswith("Unterminated string")
            if stops_short and window.advance(start):
                start = end = 0
                continue
            if start == len(text):
                return
            broken += 1
            if broken > _MOST_BROKEN_LINES or not any(one.is_appended_to for one in formats):
                place = f"line {line + text.count(chr(10), start, error.pos)}, column {error.colno}"
                raise BadInput(f"{place}: The JSON is not valid: {error.msg}.") from None
            warn(f"line {line}: The record is half-written or damaged, and was left out.")
            end = text.find("\n", start) + 1 or len(text)
            continue
        except (RecursionError, ValueError):
            raise TooLarge(f"line {line}: The JSON is nested too deeply, or holds an endless number.") from None
        is_one_record = not isinstance(document, list) or any(one.recognises(document) for one in formats)
        records = [document] if is_one_record else document
        for number, record in enumerate(records, 1):
            yield record, line, window.share_at(start + (end - start) * number / len(records))
