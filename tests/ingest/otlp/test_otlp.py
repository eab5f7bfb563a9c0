import base64
import gzip
import json
import random
from contextlib import suppress

import msgspec
import pytest
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

from benchmarks.workload import Workload
from rca.ingest.cleaning import clean
from rca.ingest.otlp import from_protobuf
from rca.ingest.otlp.encoding import encode
from rca.ingest.otlp.payload import Encoding, admit, decode, inflate
from rca.ingest.shortening import MAX_VALUE_BYTES
from rca.model.errors import BadInput, TooLarge
from rca.model.spans import CUT, Event, Link, Span
from rca.storage.span_rows import spans_of

TRACE, SPAN = "5b8efff798038103d269b633813fc60c", "eee19b7ec3c1b174"


def export(*spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}).encode()


def stored(encoding, body):
    return spans_of(clean(decode([admit(encoding, body).payload])))


def span_with(value, **fields):
    return {"traceId": TRACE, "spanId": SPAN, "attributes": [{"key": "v", "value": value}], **fields}


def cleaned(**attributes):
    return stored(Encoding.PROTOBUF, encode([Span(TRACE, SPAN, attributes=attributes)]))[0]


def as_base64(hexadecimal):
    return base64.b64encode(bytes.fromhex(hexadecimal)).decode()


def test_every_kind_of_value_survives_protobuf():
    values = {"s": "天", "empty": "", "i": -3, "f": 1.5, "b": False, "l": [1, "a", []], "m": {"k": {}}, "none": None}
    span = Span(TRACE, SPAN, "1" * 16, "n", 3, 5, 9, 2, "m", values, {"r": 1}, "sc", 2)
    span.events, span.links = (Event("e", 6, {"a": 1}),), (Link(TRACE, SPAN, {"a": 2}),)
    assert stored(Encoding.PROTOBUF, encode([span])) == [span]


@pytest.mark.parametrize("write_id", [str.lower, str.upper, as_base64])
@pytest.mark.parametrize("write_number", [int, str])
@pytest.mark.parametrize(("kind", "code"), [(3, 2), ("SPAN_KIND_CLIENT", "STATUS_CODE_ERROR")])
def test_each_json_spelling_gives_the_same_span(write_id, write_number, kind, code):
    start, end = 1_700_000_000_000_000_001, 1_700_000_000_000_000_003
    span = span_with({"intValue": write_number(7)}, kind=kind, status={"code": code}, unknown={"a": 1}, parentSpanId="")
    span |= {"traceId": write_id(TRACE), "spanId": write_id(SPAN)}
    span |= {"startTimeUnixNano": write_number(start), "endTimeUnixNano": write_number(end)}
    assert stored(Encoding.JSON, export(span)) == [Span(TRACE, SPAN, "", "", 3, start, end, 2, "", {"v": 7})]


def test_protobuf_field_names_are_read_too():
    body = export(span_with({"string_value": "a_b"})).replace(b"resourceSpans", b"resource_spans")
    assert stored(Encoding.JSON, body.replace(b"traceId", b"trace_id"))[0].attributes == {"v": "a_b"}


@pytest.mark.parametrize(
    ("value", "repaired"),
    [
        (rb'{"stringValue": "a\u0000b"}', "a\ufffdb"),
        (rb'{"stringValue": "a\ud83db"}', "a\ufffdb"),
        (b'{"stringValue": "a\xffb"}', "a\ufffdb"),
        (b'{"doubleValue": NaN}', "NaN"),
        (b'{"doubleValue": "Infinity"}', "Infinity"),
        (b'{"doubleValue": -1e999}', "-Infinity"),
    ],
)
def test_one_bad_json_value_is_repaired_and_the_rest_kept(value, repaired):
    body = export(span_with("HERE"), span_with({"boolValue": True}, spanId="1" * 16)).replace(b'"HERE"', value)
    assert [span.attributes["v"] for span in stored(Encoding.JSON, body)] == [repaired, True]


def test_bad_protobuf_values_are_repaired():
    body = encode([Span(TRACE, SPAN, name="aXXb\0", attributes={"t": "aXXb", "n": float("nan")})])
    (span,) = stored(Encoding.PROTOBUF, body.replace(b"XX", b"\xff\xfe"))
    assert (span.name, span.attributes) == ("a\ufffd\ufffdb\ufffd", {"t": "a\ufffd\ufffdb", "n": "NaN"})


def test_impossible_times_are_mended():
    spans = [Span(TRACE, SPAN, start_ns=start, end_ns=end) for start, end in ((0, 7), (7, 0), (7, 2**64 - 1), (7, 3))]
    assert {(span.start_ns, span.end_ns) for span in stored(Encoding.PROTOBUF, encode(spans))} == {(7, 7)}


def test_spans_without_ids_are_rejected_and_the_rest_accepted():
    body = export(span_with({}), span_with({}, traceId="0" * 32), span_with({}, spanId=""), span_with({}, spanId="xyz"))
    receipt = admit(Encoding.JSON, body)
    assert (receipt.accepted, receipt.rejected, len(decode([receipt.payload]))) == (1, 3, 1)


LOG = {"time_unix_nano": 5, "body": {"string_value": "hello"}, "trace_id": bytes.fromhex(TRACE)}
METRIC = {"name": "requests", "gauge": {"data_points": [{"as_int": 1}]}}


@pytest.mark.parametrize(
    ("encoding", "body", "cause"),
    [
        (Encoding.JSON, b'{"resourceLogs": []}', "logs export"),
        (Encoding.JSON, b'{"resourceMetrics": []}', "metrics export"),
        (Encoding.JSON, export({"traceId": TRACE, "spanId": SPAN, "attributes": {"a": 1}}), "Attributes are a list"),
        (Encoding.JSON, b'{"resourceSpans": [', "not valid JSON"),
        (Encoding.JSON, b"[1]", "not an OTLP"),
        (Encoding.JSON, b'{"resourceSpans": [], "x":' + b"[" * 10_000 + b"]" * 10_000 + b"}", "nested too deeply"),
        (Encoding.PROTOBUF, LogsData(resource_logs=[{"scope_logs": [{"log_records": [LOG]}]}]), "logs"),
        (Encoding.PROTOBUF, MetricsData(resource_metrics=[{"scope_metrics": [{"metrics": [METRIC]}]}]), "metrics"),
        (Encoding.PROTOBUF, encode([Span(TRACE, SPAN)])[:-3], "cut short"),
    ],
    ids=range(9),
)
def test_what_is_not_traces_is_refused_with_its_cause(encoding, body, cause):
    with pytest.raises(BadInput, match=cause):
        admit(encoding, body if isinstance(body, bytes) else body.SerializeToString())


def test_a_trace_with_too_many_spans_is_refused():
    spans = [Span(TRACE, f"{number:016x}") for number in range(1, 5)]
    assert admit(Encoding.PROTOBUF, encode([*spans, Span("f" * 32, SPAN)]), max_spans_per_trace=4).accepted == 5
    with pytest.raises(TooLarge, match=TRACE):
        admit(Encoding.PROTOBUF, encode(spans), max_spans_per_trace=3)


def test_inflating_stops_at_the_limit():
    assert inflate(gzip.compress(b"ab") + gzip.compress(b"cd"), 4) == b"abcd"
    with pytest.raises(TooLarge):
        inflate(gzip.compress(bytes(5)), 4)
    with pytest.raises(BadInput, match="cut short"):
        inflate(gzip.compress(b"abcd")[:-6], 4)


def test_a_huge_result_is_cut_on_a_character_and_keeps_its_size():
    span = cleaned(result="天" * 2_000_000)
    assert span.attributes["result"] == "天" * (MAX_VALUE_BYTES // 3) + CUT
    assert span.cut == {"result": 6_000_000}


def test_a_huge_conversation_stays_json_with_its_last_message():
    span = cleaned(
        messages=json.dumps([{"role": "tool", "content": "x" * 3_000_000}, {"role": "tool", "content": "end"}])
    )
    first, last = json.loads(span.attributes["messages"])
    assert first["content"].endswith(CUT)
    assert last["content"] == "end"


def test_credentials_are_masked_wherever_a_span_holds_them():
    url = "https://h.example/?api_key=hunter2hunter2"
    span = Span(
        TRACE, SPAN, name=url, status_message=url, attributes={"http.request.header.authorization": ["hunter2"]}
    )
    others = [
        Span(TRACE, SPAN, resource={"process.command_line": "run --password hunter2"}),
        Span(TRACE, SPAN, events=(Event("exception", 1, {"exception.message": url}),)),
        Span(TRACE, SPAN, links=(Link(TRACE, SPAN, {"u": url}),)),
    ]
    assert b"hunter2" not in msgspec.json.encode(stored(Encoding.PROTOBUF, encode([span, *others])))


def test_splitting_keeps_every_span_within_the_size():
    spans = Workload().spans(20) + Workload(1).spans(20)
    pieces = list(from_protobuf.split(encode(spans), 20_000))
    assert max(map(len, pieces)) < 21_000
    assert [span for piece in pieces for span in stored(Encoding.PROTOBUF, piece)] == spans


@pytest.mark.parametrize("encoding", list(Encoding))
def test_whatever_is_admitted_can_be_stored(encoding):
    nested = {"kvlistValue": {"values": [{"key": "k", "value": {"arrayValue": {"values": [{"doubleValue": 1}]}}}]}}
    json_span = span_with(nested, kind=2, startTimeUnixNano="12", events=[{"name": "e", "timeUnixNano": 3}])
    seed = export(json_span) if encoding is Encoding.JSON else encode(Workload(failure_rate=1).spans(1)[1:3])
    choose, admitted = random.Random(1), 0
    for _ in range(1500):
        body = bytearray(seed)
        for _ in range(choose.randint(1, 3)):
            at = choose.randrange(len(body))
            body[at : at + choose.choice((1, 1, 1, 0, 4))] = choose.choice(
                (choose.randbytes(1), b"9" * 30, b"-", b"\\")
            )
        with suppress(BadInput):
            receipt = admit(encoding, bytes(body))
            assert clean(decode([receipt.payload])).num_rows == receipt.accepted
            admitted += 1
    assert admitted > 50


def test_event_names_are_masked_and_cut():
    events = (Event("GET https://app:hunter2secret@db/x", 1, {}), Event("x" * (MAX_VALUE_BYTES + 1), 1, {}))
    (span,) = spans_of(clean([Span(TRACE, SPAN, events=events)]))
    assert "hunter2secret" not in span.events[0].name
    assert span.events[1].name.endswith(CUT)
    assert span.cut == {"event.name": MAX_VALUE_BYTES + 1}


def test_a_masked_resource_stays_shared():
    resource = {"db": "https://app:hunter2secret@db/x"}
    table = clean([Span(TRACE, f"{number:016x}", resource=resource) for number in range(1, 4)])
    assert len(table["resource"].chunk(0).dictionary) == 1
    assert "hunter2secret" not in str(spans_of(table))


def test_a_long_scope_name_is_cut_in_both_encodings():
    name = "é" * 5000
    scoped = {"scope": {"name": name}, "spans": [{"traceId": TRACE, "spanId": SPAN}]}
    (from_json,) = stored(Encoding.JSON, json.dumps({"resourceSpans": [{"scopeSpans": [scoped]}]}).encode())
    (from_protobuf,) = stored(Encoding.PROTOBUF, encode([Span(TRACE, SPAN, scope=name)]))
    assert from_json.scope == from_protobuf.scope == "é" * 512 + CUT
