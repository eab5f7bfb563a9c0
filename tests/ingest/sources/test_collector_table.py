import json

import pytest

from benchmarks.workload import Workload
from rca.ingest.otlp.payload import decode
from rca.ingest.sources import collector_table
from rca.ingest.sources.collector_table import OtelTable
from rca.ingest.sources.set_aside import SetAside

# The columns that the Collector's ClickHouse exporter creates when it is set to use JSON.
JSON_TABLE = """CREATE TABLE otel_json (
    Timestamp DateTime64(9), TraceId String, SpanId String, ParentSpanId String, TraceState String,
    SpanName LowCardinality(String), SpanKind LowCardinality(String), ServiceName LowCardinality(String),
    ResourceAttributes JSON, ScopeName String, ScopeVersion String, SpanAttributes JSON,
    Duration UInt64, StatusCode LowCardinality(String), StatusMessage String,
    Events Nested (Timestamp DateTime64(9), Name LowCardinality(String), Attributes JSON),
    Links Nested (TraceId String, SpanId String, TraceState String, Attributes JSON)
) ENGINE = MergeTree PARTITION BY toDate(Timestamp) ORDER BY (ServiceName, SpanName, toDateTime(Timestamp))"""


def exporter_row(span):
    def instant(time_ns):
        return f"{time_ns // 10**9}.{time_ns % 10**9:09d}"

    return {
        "Timestamp": instant(span.start_ns),
        "TraceId": span.trace_id,
        "SpanId": span.span_id,
        "ParentSpanId": span.parent_span_id,
        "SpanName": span.name,
        "SpanKind": ("Unspecified", "Internal", "Server", "Client")[span.kind],
        "ServiceName": span.resource["service.name"],
        "ResourceAttributes": span.resource,
        "SpanAttributes": span.attributes,
        "Duration": span.end_ns - span.start_ns,
        "StatusCode": ("Unset", "Ok", "Error")[span.status],
        "Events.Timestamp": [instant(event.time_ns) for event in span.events],
        "Events.Name": [event.name for event in span.events],
        "Events.Attributes": [event.attributes for event in span.events],
    }


@pytest.fixture
def follow(engine, state, tmp_path):
    def follow(spans):
        if spans:
            rows = "\n".join(json.dumps(exporter_row(span)) for span in spans)
            engine.command("INSERT INTO otel_json FORMAT JSONEachRow " + rows)
        return OtelTable(engine, state, "otel_json", SetAside(tmp_path / "aside"), lambda: True)

    engine.command(JSON_TABLE)
    yield follow
    engine.command("DROP TABLE otel_json")


def batches_of(table):
    return list(iter(lambda: table.take(allow_partial=True), None))


def spans_in(batches):
    return sorted((span for batch in batches for span in decode(batch.load())), key=lambda span: span.span_id)


def test_spans_come_back_from_json_columns_as_they_were_sent(follow):
    spans = sorted(Workload(failure_rate=0.5).spans(6), key=lambda span: span.span_id)
    spans[0].attributes |= {"db": "orders", "db.name": "eu", "db.rows": 7, "db.ratio": 0.5, "db.cached": True}
    found = spans_in(batches_of(follow(spans)))
    assert [(span.attributes, span.resource, span.events) for span in found] == [
        (span.attributes, span.resource, span.events) for span in spans
    ]


def test_a_batch_is_bounded_by_bytes_and_one_that_is_not_stored_holds_up_no_other(follow, monkeypatch):
    monkeypatch.setattr(collector_table, "_MAX_BATCH_BYTES", 60_000)
    monkeypatch.setattr(collector_table, "BATCH_BYTES", 15_000)
    table = follow(spans := Workload().spans(30))
    held, *others = batches_of(table)
    assert max(batch.size for batch in (held, *others)) <= 60_000
    assert len(spans_in([held, *others])) == len(spans)
    for batch in others:
        table.release(batch)
    assert table.backlog() > 0
    assert spans_in(batches_of(follow([]))) == spans_in([held])
