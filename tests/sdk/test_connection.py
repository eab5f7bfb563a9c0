import json
import subprocess
import sys
import threading
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import pytest
import rca_sdk
from rca_sdk import Check, SetupError, connection, tool

from tests.running import wait_for
from tests.sdk.catalogue import SNOW, router

POLICY, EXAMPLES, FEEDBACK = "/api/v1/policy", "/api/v1/examples", "/api/v1/feedback"
AGENT = Path(__file__).parents[2] / "collectors/sdk/examples/agent.py"
TRACE = "ab" * 16


@pytest.fixture
def connect(scripted, provider):
    return lambda **options: rca_sdk.connect(scripted.url, tracer_provider=provider, **options)


def run_python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_contracts_are_registered_whenever_they_are_defined(scripted, connect, monkeypatch):
    monkeypatch.setenv("RCA_TOKEN", "t0ken")
    checks = [Check("some", {"minProperties": 1}, "warn"), Check("local", test=bool)]

    @tool(name="a b", timeout_ms=250, checks=checks)
    def before(city: str) -> dict:
        """Looks."""

    service = connect()
    tool(lambda: 1, name="after")
    tool(lambda: 1, name="private", register=False)
    assert service.flush()
    assert scripted.accepted("/api/v1/tools/a%20b?source=code") == [
        {
            "description": "Looks.",
            "input_schema": before.input_schema,
            "timeout_ms": 250,
            "checks": [{"name": "some", "schema": {"minProperties": 1}, "severity": "warn"}],
        }
    ]
    assert [len(scripted.accepted(f"/api/v1/tools/{name}?source=code")) for name in ("after", "private")] == [1, 0]
    assert {request[3]["authorization"] for request in scripted.requests} == {"Bearer t0ken"}


def test_a_hung_service_holds_nothing_up_and_feedback_arrives_later(scripted, connect):
    scripted.open.clear()
    service = connect()
    with rca_sdk.context(user="u") as task:
        assert router(learn=True).route(SNOW).candidates[0] == "ski_report"
        assert tool(lambda: 1, name="one")() == 1
        rca_sdk.feedback(task_success=False, subtask="paid")
    assert not scripted.requests
    scripted.open.set()
    assert service.flush()
    assert scripted.accepted(FEEDBACK) == [{"trace_id": task.trace_id, "task_success": False, "subtask": "paid"}]


def test_outages_are_retried_and_refusals_dropped(scripted, connect, caplog):
    answers = iter([(503, {}), (422, {"detail": "no such field"}), (200, {})])
    scripted.replies[FEEDBACK] = lambda _: next(answers)
    scripted.open.clear()
    service = connect()
    rca_sdk.feedback(trace_id=TRACE, score=1)
    rca_sdk.feedback(trace_id=TRACE, score=0)
    scripted.open.set()
    assert service.flush(30)
    assert scripted.accepted(FEEDBACK) == [{"trace_id": TRACE, "score": 0}]
    assert "no such field" in caplog.text


@pytest.mark.parametrize("refusals", [1, 2, 3, 4, 5])
def test_the_last_word_on_a_trace_arrives_last_after_an_outage(scripted, connect, monkeypatch, refusals):
    monkeypatch.setattr(connection, "LONGEST_PAUSE_SECONDS", 0.001)
    answers = iter([(503, {})] * refusals)
    scripted.replies[FEEDBACK] = lambda _: next(answers, (200, {}))
    scripted.open.clear()
    service = connect()
    for score in range(7):
        rca_sdk.feedback(trace_id=TRACE, score=score)
    scripted.open.set()
    assert service.flush(30)
    assert [sent["score"] for sent in scripted.accepted(FEEDBACK)] == list(range(7))


def test_a_request_that_always_fails_holds_up_only_its_own_trace(scripted, connect, monkeypatch):
    monkeypatch.setattr(connection, "LONGEST_PAUSE_SECONDS", 0.001)
    scripted.replies[FEEDBACK] = lambda body: (500 if b"choke" in body else 200, {})
    connect()
    for trace_id, subtask in ((TRACE, "choke"), (TRACE, "later"), ("cd" * 16, "other")):
        rca_sdk.feedback(trace_id=trace_id, subtask=subtask)
    assert wait_for(lambda: scripted.accepted(FEEDBACK), "feedback") == [{"trace_id": "cd" * 16, "subtask": "other"}]


@pytest.mark.parametrize(("status", "seconds"), [(503, 0), (200, 10)], ids=["failing", "slow"])
def test_examples_are_asked_for_less_and_less_while_the_service_struggles(
    scripted, connect, monkeypatch, status, seconds
):
    """Each poll moves the SDK's clock on by five minutes."""
    now, asked = [0.0], []

    def policy(_):
        now[0] += 300
        return 200, {"version": 0}

    def examples(_):
        asked.append(now[0])
        now[0] += seconds
        return status, {"tools": {}}

    monkeypatch.setattr(connection, "time", SimpleNamespace(monotonic=lambda: now[0]))
    scripted.replies |= {POLICY: policy, EXAMPLES: examples}
    connect(poll_seconds=0.005).follow_examples()
    wait_for(lambda: len(asked) >= 5, "five requests")
    pauses = [later - earlier for earlier, later in pairwise(asked[:5])]
    assert all(pause >= least for pause, least in zip(pauses, (300, 600, 1200, 2400), strict=True)), pauses


def test_slow_examples_do_not_delay_the_policy(scripted, connect):
    asked, answer = threading.Event(), threading.Event()
    scripted.replies[EXAMPLES] = lambda _: (asked.set(), answer.wait(), (200, {"tools": {"a": ["b"]}}))[-1]
    service = connect(poll_seconds=0.01)
    service.follow_examples()
    assert asked.wait(30)
    scripted.replies[POLICY] = (200, {"version": 7})
    wait_for(lambda: service.policy.version == 7, "the policy", seconds=connection.REQUEST_SECONDS - 0.5)
    answer.set()
    assert wait_for(lambda: service.examples, "the examples") == {"a": ["b"]}


def test_an_address_that_has_no_api_is_named_as_the_cause(scripted, connect, caplog):
    scripted.replies[POLICY] = (404, b"404 page not found")
    assert not connect().refresh()
    assert "not of a Collector" in caplog.text


def test_another_backends_keys_are_not_sent(scripted, connect, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "X-Api-Key=theirs,Authorization=Basic%20theirs")
    service = connect(token="ours")
    tool(lambda: 1, name="one")()
    assert service.flush()
    (headers,) = [request[3] for request in scripted.requests if request[1] == "/v1/traces"]
    assert headers["authorization"] == "Bearer ours"
    assert "theirs" not in str(headers)


def test_the_queue_is_bounded(scripted, connect, monkeypatch):
    monkeypatch.setattr(connection, "QUEUED_REQUESTS", 3)
    scripted.open.clear()
    service = connect()
    for _ in range(10):
        rca_sdk.feedback(trace_id=TRACE, score=1)
    scripted.open.set()
    assert service.flush(30)
    assert len(scripted.accepted(FEEDBACK)) == 3


def test_without_a_connection_feedback_goes_in_the_trace(spans):
    with rca_sdk.context():
        rca_sdk.feedback(task_success=False, expected_tool="ski_report")
    assert dict(spans()[0].attributes) == {"rca.task.success": False, "rca.expected_tool": "ski_report"}


def test_policy_is_polled_and_the_last_good_copy_outlives_a_restart(scripted, connect):
    service, routing = connect(poll_seconds=0.01), router()
    scripted.replies[POLICY] = (200, {"version": 2, "tools": {"ski_report": {"weight": 0}}, "later_field": 1})
    wait_for(lambda: routing.route(SNOW).policy_version == 2, "the policy")
    for bad in ((500, {}), (200, b"<html>"), (200, {"version": 3, "tools": {"ski_report": {"weight": -1}}})):
        scripted.replies[POLICY] = bad
        assert not service.refresh()
    connect()
    decision = routing.route(SNOW)
    assert decision.policy_version == 2
    assert "ski_report" not in decision.candidates


def test_examples_are_used_only_when_asked_and_not_for_a_frozen_tool(scripted, connect):
    scripted.replies[EXAMPLES] = (200, {"tools": {"stockPrice": ["how is nvda doing"], "gone": ["x"]}})
    service, plain, learning = connect(), router(), router(learn=True)
    wait_for(lambda: learning.route("nvda").candidates[0] == "stockPrice", "the examples")
    assert plain.route("nvda").candidates[0] != "stockPrice"

    scripted.replies[EXAMPLES] = (200, {"tools": {"stockPrice": ["how is tsla doing"]}})
    scripted.replies[POLICY] = (200, {"version": 1, "tools": {"stockPrice": {"frozen": True}}})
    assert learning.learn()
    assert learning.route("nvda").candidates[0] == "stockPrice"
    assert learning.route("tsla").candidates[0] != "stockPrice"
    scripted.replies[POLICY] = (200, {"version": 2})
    assert service.refresh()
    wait_for(lambda: learning.route("tsla").candidates[0] == "stockPrice", "the thaw")


@pytest.mark.parametrize("url", ["localhost:4318", "ftp://localhost", "http://me:pw@localhost"])
def test_a_bad_url_is_refused(url):
    with pytest.raises(SetupError, match="must look like"):
        rca_sdk.connect(url)


JOINING = """
import os, sys, rca_sdk
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export
provider = TracerProvider()
provider.add_span_processor(export.SimpleSpanProcessor(export.ConsoleSpanExporter()))
trace.set_tracer_provider(provider)
rca_sdk.connect(sys.argv[1])
one = rca_sdk.tool(lambda: 1, name="one", timeout_ms=20_000)
assert one() == 1 and trace.get_tracer_provider() is provider and "numpy" not in sys.modules
if os.fork():
    sys.exit(os.wait()[1] != 0)
assert one() == 1
rca_sdk.feedback(trace_id="ab" * 16, subtask="in the child")
"""


def test_it_joins_the_applications_provider_survives_a_fork_and_flushes_at_exit(scripted):
    assert "execute_tool one" in run_python("-c", JOINING, scripted.url)
    assert any(b"execute_tool one" in request[2] for request in scripted.requests if request[1] == "/v1/traces")
    assert scripted.accepted(FEEDBACK) == [{"trace_id": TRACE, "subtask": "in the child"}]


def test_the_example_agent_speaks_to_an_openai_compatible_endpoint(scripted, monkeypatch):
    def complete(body):
        last = json.loads(body)["messages"][-1]
        call = {"id": "c1", "type": "function", "function": {"name": "get_weather", "arguments": '{"city": "Oslo"}'}}
        message = {"content": last["content"]} if last["role"] == "tool" else {"content": None, "tool_calls": [call]}
        return 200, {"choices": [{"message": {"role": "assistant", **message}}]}

    scripted.replies["/v1/chat/completions"] = complete
    monkeypatch.setenv("RCA_URL", scripted.url)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    printed = run_python(AGENT, "--base-url", f"{scripted.url}/v1", "--model", "m", "Will it rain in Oslo?")
    assert 'Answer: {"city":"Oslo","celsius":11.5,"rain":true}' in printed
    assert scripted.accepted("/v1/chat/completions")[0]["tools"][0]["function"]["name"] == "get_weather"
