"""Log records and metrics through a real service."""

import grpc
import pytest

from rca.model.spans import EVALUATION_EVENT
from tests.ingest.otlp.log_exports import CHAT, chat_span, conversation, export, record, tool_span
from tests.running import PROTOBUF, running_service
from tests.runtime.test_erasing import files_holding

KEY = "sk-proj-Zx81KqLm42PdVw90RtYb73NcHs65JfGa"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("logs") / "data", grpc=True) as running:
        yield running


def over_grpc(service, name, body):
    with grpc.insecure_channel(f"127.0.0.1:{service.grpc_port}") as channel:
        return channel.unary_unary(f"/opentelemetry.proto.collector.{name.lower()}.v1.{name}Service/Export")(body)


def send(service, records, way="protobuf"):
    if way == "grpc":
        assert over_grpc(service, "Logs", export(*records)) == b""
    else:
        headers = {"content-type": "application/json"} if way == "json" else PROTOBUF
        reply = service.http.post("/v1/logs", content=export(*records, as_json=way == "json"), headers=headers)
        assert (reply.status_code, reply.content) == (200, b"{}" if way == "json" else b"")


@pytest.mark.parametrize(
    ("trace_id", "steps"),
    [("1" * 32, "protobuf spans"), ("2" * 32, "spans json"), ("3" * 32, "grpc spans json spans")],
)
def test_records_join_their_spans_in_any_order_and_once(service, trace_id, steps):
    before = service.settle()
    verdict = {"gen_ai.evaluation.score.label": "fail", "gen_ai.evaluation.score.value": 0.25}
    records = [*conversation(trace_id, f"Use {KEY}"), record(trace_id, CHAT, EVALUATION_EVENT, None, verdict, 3)]
    for step in steps.split():
        if step == "spans":
            service.send([chat_span(trace_id), tool_span(trace_id)])
        else:
            send(service, records, step)
        after = service.settle()
    trace = service.http.get(f"/api/v1/traces/{trace_id}").json()
    (call,) = trace["calls"]
    assert (call["layer"], call["query"], call["arguments"]) == ("tool", "Use [masked]", '{"plan": "gold"}')
    assert (call["task_success"], call["feedback_score"]) == (False, 0.25)
    assert [len(span["events"]) for span in trace["spans"]] == [3, 1]
    assert (after["spans"] - before["spans"], after["calls"] - before["calls"], after["set_aside"]) == (2, 1, 0)
    assert not files_holding(service.data, KEY)


def test_records_without_their_span_show_nowhere_and_are_erased_with_their_user(service):
    lone, matched, other = "4" * 32, "5" * 32, "6" * 32
    before = service.settle()
    send(service, [record(lone, CHAT, "gen_ai.user.message", "a lone zebra", {"user.id": "ada"})])
    send(service, [record(other, CHAT, "gen_ai.user.message", "a kept okapi", {"user.id": "bo", "note": "ada"})])
    assert service.settle()["spans"] == before["spans"]
    assert service.http.get(f"/api/v1/traces/{lone}").status_code == 404

    send(service, conversation(matched, "a joined zebra"))
    service.send([chat_span(matched, **{"user.id": "ada"})])
    service.settle()
    assert all(files_holding(service.data, words) for words in ("a lone zebra", "a joined zebra"))
    service.http.delete("/api/v1/users/ada").raise_for_status()
    assert not files_holding(service.data, "a lone zebra", "a joined zebra")
    assert files_holding(service.data, "a kept okapi")


def test_metrics_are_accepted_and_dropped(service):
    assert service.http.post("/v1/metrics", json={"resourceMetrics": [{}]}).json() == {}
    assert over_grpc(service, "Metrics", b"\n\0") == b""
