import gzip
import json
from datetime import UTC, datetime
from pathlib import Path

import grpc
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from benchmarks.workload import Workload
from rca.ingest.otlp.encoding import encode
from rca.model.spans import Span
from tests.running import PROTOBUF, running_service

EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
JSON = {"content-type": "application/json; charset=utf-8"}
VERCEL = Path(__file__).parents[1] / "data" / "captures" / "vercel_ai_v6"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    env = {"TZ": "Asia/Shanghai", "RCA_MAX_REQUEST_MB": "8"}
    with running_service(tmp_path_factory.mktemp("receivers") / "data", grpc=True, env=env) as running:
        yield running


def calls_of(service, trace_id):
    service.settle()
    return service.http.get(f"/api/v1/traces/{trace_id}").json()["calls"]


@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_the_real_exporter_delivers_a_failure_that_gets_its_verdict(service, transport):
    if transport == "http":
        exporter = HttpExporter(f"{service.url}/v1/traces")
    else:
        exporter = GrpcExporter(f"127.0.0.1:{service.grpc_port}", insecure=True, compression=grpc.Compression.Gzip)
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(exporter))
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "price"}
    tracer = provider.get_tracer("agent")
    with pytest.raises(KeyError), tracer.start_as_current_span("execute_tool price", attributes=attributes) as span:
        raise KeyError("platinum")
    provider.shutdown()
    (call,) = calls_of(service, f"{span.get_span_context().trace_id:032x}")
    assert (call["tool"], call["layer"], call["fault_type"]) == ("price", "tool", "business_logic")


def test_gzipped_chunked_json_at_the_langfuse_path(service):
    body = (VERCEL / "traces.json.gz").read_bytes()
    chunks = (body[start : start + 999] for start in range(0, len(body), 999))
    reply = service.http.post("/api/public/otel/v1/traces", content=chunks, headers=JSON | {"content-encoding": "gzip"})
    assert (reply.status_code, reply.json()) == (200, {})
    for trace in json.loads((VERCEL / "expected.json").read_text())["traces"]:
        assert [call["layer"] for call in calls_of(service, trace["trace_id"])] == [c["layer"] for c in trace["calls"]]


def test_a_batch_sent_twice_changes_no_count(service):
    spans, before = Workload(11).spans(20), service.settle()
    for _ in range(2):
        service.send(spans)
        after = service.settle()
        assert (after["spans"] - before["spans"], after["calls"] - before["calls"]) == (100, 20)


def test_a_large_import_goes_through_the_other_processes(service):
    spans, before = Workload(12).spans(1200), service.settle()
    service.send(spans)
    assert service.settle()["calls"] - before["calls"] == 1200


def test_instants_do_not_shift_with_the_services_time_zone(service):
    service.send(Workload(13).spans(1, int(datetime(2021, 3, 1, 12, 30, tzinfo=UTC).timestamp()) * 10**9))
    service.settle()
    hours = [
        {"from": f"2021-03-01T{hour}:00:00+08:00", "to": f"2021-03-01T{hour + 1}:00:00+08:00"} for hour in (12, 20)
    ]
    assert [service.http.get("/api/v1/heatmap", params=hour).json()["calls"] for hour in hours] == [0, 1]


def test_broken_trees_are_kept_and_replies_are_strict_json(service):
    parents = {"1": "", "2": "", "3": "9" * 16, "4": "4" * 16, "5": "6" * 16, "6": "5" * 16}
    service.send([Span("c" * 32, own * 16, parent, attributes={"n": float("inf")}) for own, parent in parents.items()])
    service.settle()
    reply = service.http.get(f"/api/v1/traces/{'c' * 32}")
    assert len(json.loads(reply.text, parse_constant=pytest.fail)["spans"]) == 6
    assert service.http.get(f"/traces/{'c' * 32}").status_code == 200


def test_partial_success_names_the_cause(service):
    spans = [{"traceId": trace_id, "spanId": "1" * 16} for trace_id in ("d" * 32, "0" * 32)]
    reply = service.http.post("/v1/traces", json={"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
    assert reply.json()["partialSuccess"]["rejectedSpans"] == "1"
    assert "no valid ids" in reply.json()["partialSuccess"]["errorMessage"]


def test_refusals_come_in_the_requests_encoding(service):
    reply = service.http.post("/v1/traces", content=b"\xff\xff", headers=PROTOBUF)
    assert (reply.status_code, "not an OTLP" in Status.FromString(reply.content).message) == (400, True)
    reply = service.http.post("/v1/traces", json={"resourceLogs": []})
    assert (reply.status_code, "logs export" in reply.json()["message"]) == (400, True)
    assert service.http.post("/v1/traces", content=b"x", headers={"content-type": "text/plain"}).status_code == 415
    with grpc.insecure_channel(f"127.0.0.1:{service.grpc_port}") as channel, pytest.raises(grpc.RpcError) as refused:
        channel.unary_unary(EXPORT)(encode([Span("0" * 32, "1" * 16)]))
    assert refused.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_bodies_past_the_limit_are_refused(service):
    bomb, gzipped = gzip.compress(bytes(50 << 20), 1), PROTOBUF | {"content-encoding": "gzip"}
    assert service.http.post("/v1/traces", content=bomb, headers=gzipped).status_code == 413
    assert service.http.post("/v1/traces", content=bytes(9 << 20), headers=PROTOBUF).status_code == 413
    assert service.http.post("/api/v1/feedback", content=iter([bytes(1 << 20)] * 5), headers=JSON).status_code == 413


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "rebound.example"},
        {"host": "127.0.0.1.example"},
        {"origin": "https://other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "script"},
    ],
)
def test_another_site_can_neither_read_nor_write(service, headers):
    assert service.http.get("/api/v1/status", headers=headers).status_code == 403
    assert service.http.post("/v1/traces", json={}, headers=headers).status_code == 403


def test_our_own_pages_and_links_from_elsewhere_are_let_in(service):
    assert service.http.post("/v1/traces", json={}, headers={"origin": service.url}).status_code == 200
    assert (
        service.http.get("/", headers={"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}).status_code == 200
    )


def test_metrics_agree_with_the_status(service):
    service.send(Workload(14).spans(1))
    assert f"\nrca_spans {float(service.settle()['spans'])}\n" in service.http.get("/metrics").text
