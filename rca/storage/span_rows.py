"""Spans as the rows that are stored, and back. It needs no engine, so a process that only computes starts quickly."""

from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from itertools import compress, count, repeat
from operator import contains
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from rca.model.spans import KIND_LOG_RECORD, Event, Link, Span
from rca.model.time import MINUTE_NS
from rca.storage.arrow import to_array
from rca.storage.log_records import join_log_records

_TEXT, _NUMBER, _JSON = pa.string(), pa.int64(), pa.binary()
_SHARED_JSON = pa.dictionary(pa.int32(), _JSON)
_TYPES = {
    **dict.fromkeys(Span.__struct_fields__, _TEXT),
    **dict.fromkeys(("kind", "start_ns", "end_ns", "status", "dropped_attributes"), _NUMBER),
    **dict.fromkeys(("attributes", "events", "links", "cut"), _JSON),
    **dict.fromkeys(("resource", "prompt_attributes"), _SHARED_JSON),
}
SPAN_SCHEMA = pa.schema(pa.field(name, kind, False) for name, kind in _TYPES.items())

# These are often half of a model span's bytes, and the same in every request of an agent. In a column of their own,
# each distinct set is encoded, scanned for credentials and compressed once.
_PROMPT_KEYS = (
    ["gen_ai.tool.definitions"],
    ["gen_ai.system_instructions"],
    ["ai.prompt.tools"],
    ["model_request_parameters"],
    [f"llm.tools.{number}.tool.json_schema" for number in range(512)],
)

_encode = msgspec.json.Encoder().encode
_encode_lines = msgspec.json.Encoder().encode_lines
_decode_attributes = msgspec.json.Decoder(dict[str, Any]).decode
_decode_shared = lru_cache(maxsize=256)(_decode_attributes)
_decode_events = msgspec.json.Decoder(tuple[Event, ...]).decode
_decode_links = msgspec.json.Decoder(tuple[Link, ...]).decode


def span_table(spans: Sequence[Span]) -> pa.Table:
    if not spans:
        return SPAN_SCHEMA.empty_table()
    columns: dict[str, Any] = dict(
        zip(Span.__struct_fields__, zip(*map(msgspec.structs.astuple, spans), strict=True), strict=True)
    )
    own = list(columns["attributes"])
    prompts: list[tuple[tuple[str, Hashable], ...]] = [()] * len(own)
    for keys in _PROMPT_KEYS:
        for index in compress(count(), map(contains, own, repeat(keys[0]))):
            own[index] = own[index].copy()
            prompts[index] += _take_texts(own[index], keys)
    columns["attributes"] = _lines(own)
    columns["prompt_attributes"] = _shared(prompts, prompts)
    columns["resource"] = _shared(list(map(id, columns["resource"])), columns["resource"])
    for name in ("events", "links", "cut"):
        values, columns[name] = columns[name], [b""] * len(spans)
        for index in compress(count(), values):
            columns[name][index] = _encode(values[index])
    arrays = [
        columns[name] if isinstance(columns[name], pa.Array) else to_array(columns[name], kind)
        for name, kind in _TYPES.items()
    ]
    return pa.Table.from_arrays(arrays, schema=SPAN_SCHEMA)


def _take_texts(attributes: dict[str, Any], keys: list[str]) -> tuple[tuple[str, Hashable], ...]:
    """Moves out the first keys, for as long as each holds a text or a list of texts."""
    taken: list[tuple[str, Hashable]] = []
    for key in keys:
        if type(value := attributes.get(key)) is str:
            taken.append((key, attributes.pop(key)))
        elif type(value) is list and set(map(type, value)) == {str}:
            taken.append((key, tuple(attributes.pop(key))))
        else:
            break
    return tuple(taken)


def _lines(values: Sequence[Any]) -> pa.Array:
    """Each value as a line of JSON. They are encoded in one call, into the buffer that the array then uses."""
    data = _encode_lines(values)
    offsets = np.zeros(len(values) + 1, np.int32)
    offsets[1:] = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1
    return pa.Array.from_buffers(_JSON, len(values), [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def _shared(keys: Sequence[Hashable], values: Sequence[Any]) -> pa.DictionaryArray:
    distinct = dict(zip(keys, values, strict=True))
    # Two keys can have equal values, and the engine refuses a dictionary with repeats.
    texts: dict[bytes, int] = {}
    numbers = {key: texts.setdefault(_encode(dict(value)), len(texts)) for key, value in distinct.items()}
    indexes = pa.array(np.fromiter(map(numbers.__getitem__, keys), np.int32, len(keys)))
    return pa.DictionaryArray.from_arrays(indexes, pa.array(list(texts), _JSON))


def spans_of(table: pa.Table) -> list[Span]:
    columns = {name: table[name].to_pylist() for name in Span.__struct_fields__}
    columns["attributes"] = list(map(_decode_attributes, columns["attributes"]))
    for attributes, prompt in zip(columns["attributes"], table["prompt_attributes"].to_pylist(), strict=True):
        attributes.update(_decode_shared(prompt))
    columns["resource"] = map(_decode_shared, columns["resource"])
    columns["events"] = [_decode_events(text) if text else () for text in columns["events"]]
    columns["links"] = [_decode_links(text) if text else () for text in columns["links"]]
    columns["cut"] = [_decode_attributes(text) if text else None for text in columns["cut"]]
    return list(map(Span, *columns.values()))


def by_trace(spans: Sequence[Span]) -> dict[str, list[Span]]:
    """Each trace's distinct spans, with their log records as events. Log records alone make no trace.

    Of two copies of a span, the one that ends later is the more complete.
    """
    traces: dict[str, dict[str, Span]] = {}
    records: dict[str, dict[str, Span]] = {}
    for span in spans:
        if span.kind == KIND_LOG_RECORD:
            records.setdefault(span.trace_id, {}).setdefault(span.span_id, span)
            continue
        trace = traces.get(span.trace_id)
        if trace is None:
            traces[span.trace_id] = {span.span_id: span}
        elif trace.setdefault(span.span_id, span).end_ns < span.end_ns:
            trace[span.span_id] = span
    for trace_id in records.keys() & traces.keys():
        join_log_records(traces[trace_id], list(records[trace_id].values()))
    return {trace_id: list(trace.values()) for trace_id, trace in traces.items()}


def trace_minutes(pairs: Iterable[tuple[str, int]]) -> pa.Table:
    """Where rows of these traces can be: each trace id with each minute in which one of its spans starts or ends."""
    distinct = {(trace_id, time_ns // MINUTE_NS) for trace_id, time_ns in pairs}
    schema = pa.schema([pa.field("trace_id", pa.string(), False), pa.field("minute", pa.int64(), False)])
    return pa.table([[pair[0] for pair in distinct], [pair[1] for pair in distinct]], schema=schema)
