"""The yardstick: protobuf to Python rows to Arrow to embedded ClickHouse, with fsync, no HTTP and no analysis."""

import tempfile
import time
from pathlib import Path

import pyarrow as pa
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from rca.storage.engine import open_embedded

SPANS_AN_INSERT = 5000
TABLE = """CREATE TABLE plain (
    trace_id String, span_id String, parent_span_id String, name String, service String, start Int64, end Int64,
    status Int32, attributes Map(String, String) CODEC(ZSTD(1))
) ENGINE = ReplacingMergeTree ORDER BY (trace_id, span_id) SETTINGS fsync_after_insert = 1, fsync_part_directory = 1"""
SCHEMA = pa.schema(
    [(name, pa.binary()) for name in ("trace_id", "span_id", "parent_span_id")]
    + [(name, pa.string()) for name in ("name", "service")]
    + [(name, pa.int64()) for name in ("start", "end", "status")]
    + [("attributes", pa.map_(pa.string(), pa.string()))]
)


def _pairs(attributes):
    return [(pair.key, (value := pair.value).string_value or str(value.int_value)) for pair in attributes]


def _rows(body):
    for group in TracesData.FromString(body).resource_spans:
        service = dict(_pairs(group.resource.attributes)).get("service.name", "")
        for scoped in group.scope_spans:
            for span in scoped.spans:
                ids = span.trace_id, span.span_id, span.parent_span_id
                times = span.start_time_unix_nano, span.end_time_unix_nano
                yield *ids, span.name, service, *times, span.status.code, _pairs(span.attributes)


def seconds_to_write(bodies):
    """On the clock, and of processor time."""
    with tempfile.TemporaryDirectory() as folder:
        engine, rows = open_embedded(Path(folder)), []
        engine.command(TABLE)
        began, used = time.perf_counter(), time.process_time()
        for number, body in enumerate(bodies, 1):
            rows += _rows(body)
            if len(rows) >= SPANS_AN_INSERT or number == len(bodies):
                engine.insert("plain", pa.table(list(zip(*rows, strict=True)), schema=SCHEMA))
                rows = []
        seconds = time.perf_counter() - began, time.process_time() - used
        engine.close()
    return seconds
