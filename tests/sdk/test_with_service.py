"""The SDK against a real `rca serve`."""

import random
import time
from collections import Counter
from datetime import UTC, datetime

import pytest
import rca_sdk
from opentelemetry.sdk.trace import TracerProvider
from pydantic import BaseModel
from rca_sdk import Check, Refusal, Router, Toolbox, tool

from tests.sdk.catalogue import SNOW, catalogue, embed
from tests.sdk.test_connection import AGENT, run_python
from tests.sdk.test_rules import SEASON
from tests.sdk.test_tools import BAD_GATEWAY, raising

HOUR_NS = 3600 * 10**9


@pytest.fixture
def link(service):
    """Closed before the service stops, so that nothing waits on a dead port."""
    with rca_sdk.connect(service.url, tracer_provider=TracerProvider(shutdown_on_exit=False)) as link:
        yield link


def get(service, path):
    return service.http.get(f"/api/v1/{path}").raise_for_status().json()


def settle(service, link):
    assert link.flush(60)
    service.settle()


def detect(service, link):
    settle(service, link)
    service.http.post("/api/v1/detectors/run", json={}).raise_for_status()
    service.settle()
    assert link.refresh()
    return [item for item in get(service, "findings")["items"] if item["detector"] == "preference_skew"]


def skewed_agent(monkeypatch):
    """Serves three days of requests, and returns the function that serves one more."""
    chance = random.Random(5)

    @tool
    def web_search(query: str) -> str:
        """Search the web for news"""
        return "stale pages"

    @tool
    def news_feed(query: str) -> str:
        """Search the latest news"""
        return "today's headlines"

    router = Router([web_search, news_feed], embed=embed)

    def serve(user):
        """The model takes the first candidate, and the favourite seldom gets the task done."""
        with rca_sdk.context(user=user):
            decision = router.route("search the web for the latest news")
            first = decision.candidates[0]
            assert decision.toolbox.call(first, {"query": "election"}).ok
            rca_sdk.feedback(task_success=chance.random() < (0.3 if first == "web_search" else 0.95))
        return decision

    with monkeypatch.context() as past:
        for number in range(216):
            age = 72 * HOUR_NS - (2 * number + 1) * HOUR_NS // 6
            past.setattr("opentelemetry.sdk.trace.time_ns", lambda age=age: time.time_ns() - age)
            assert serve(f"early-{number}").candidates == ["web_search", "news_feed"]
    return serve


def test_a_skewed_preference_is_found_tested_and_mended(service, link, monkeypatch):
    serve = skewed_agent(monkeypatch)
    (finding,) = detect(service, link)
    assert (finding["subject"], finding["state"]) == ("web_search", "open")
    policy = get(service, "policy")
    assert policy["tools"]["web_search"]["frozen"]
    (experiment,) = policy["experiments"]
    assert experiment["state"] == "running"

    decisions = [serve(f"user-{number}") for number in range(800)]
    arms = Counter((d.experiment, d.variant, d.candidates[0], *d.frozen) for d in decisions)
    control = (experiment["id"], "control", "web_search", "web_search")
    candidate = (experiment["id"], "candidate", "news_feed", "web_search")
    assert arms.keys() == {control, candidate}
    assert arms[candidate] / len(decisions) == pytest.approx(experiment["share"], abs=0.05)
    assert [serve(f"user-{number}").variant for number in range(30)] == [d.variant for d in decisions[:30]]

    (finding,) = detect(service, link)
    assert finding["state"] == "resolved"
    assert get(service, "policy")["experiments"][0]["state"] == "promoted"
    after = serve("newcomer")
    assert (after.candidates, after.variant, after.frozen) == (["news_feed", "web_search"], "", [])
    assert after.policy_version > policy["version"]


def test_the_verdict_names_the_season_rule_that_wrongly_blocked_a_tool(service, link, tmp_path):
    (tmp_path / "rules.yaml").write_text(SEASON.replace("'11-15', '03-15'", "'03-15', '11-15'"))
    tools = [tool(lambda: "cloudy", name=t.name, description=t.description) for t in catalogue()]
    january = datetime(2027, 1, 10, tzinfo=UTC)
    router = Router(tools, top_k=2, embed=embed, rules=tmp_path / "rules.yaml", clock=lambda: january)
    with rca_sdk.context(user="skier") as task:
        decision = router.route(SNOW)
        decision.toolbox.call(decision.candidates[0])
    rca_sdk.feedback(trace_id=task.trace_id, task_success=False, expected_tool="ski_report")
    settle(service, link)

    (call,) = get(service, f"traces/{task.trace_id}")["calls"]
    assert (call["tool"], call["layer"], call["fault_type"]) == ("get_weather", "routing", "semantic_mismatch")
    assert "winter-only" in call["evidence"]
    page = service.http.get(f"/traces/{task.trace_id}").text
    assert "winter-only" in page
    assert "Closed in summer." in page


class Quote(BaseModel):
    price: float


def test_each_kind_of_failure_gets_its_verdict(service, link):
    def quoting(name, value, **options):
        def quote(symbol: str = "X") -> Quote:
            return value

        return tool(quote, name=name, **options)

    toolbox = Toolbox(
        [
            quoting("good", Quote(price=1)),
            quoting("long", {"price": 1, "note": "x" * 100_000}),
            quoting("shape", {"price": "1"}),
            quoting(
                "check",
                Quote(price=-1),
                checks=[Check("positive", severity="fail", test=lambda quote: quote.price > 0)],
            ),
            quoting("gateway", BAD_GATEWAY),
            quoting("login", "<html><title>Sign in</title></html>"),
            quoting("job", {"price": 1, "status": "error"}, detect_errors=False),
            raising(Refusal("Markets are closed."), name="refuse"),
            raising(KeyError("price"), name="crash"),
            tool(lambda: time.sleep(1), name="slow", timeout_ms=1),
        ]
    )
    expected = [
        ("good", "{}", None, None),
        ("long", "{}", None, None),
        ("job", "{}", None, None),
        ("good", '{"symbol": 1}', "llm", "parameter_error"),
        ("good", '{"symbol', "llm", "parameter_error"),
        ("absent", "{}", "llm", "semantic_mismatch"),
        ("shape", "{}", "tool", "schema_mismatch"),
        ("check", "{}", "tool", "business_logic"),
        ("gateway", "{}", "external", "unavailable"),
        ("login", "{}", "external", "schema_mismatch"),
        ("refuse", "{}", "tool", "business_logic"),
        ("crash", "{}", "tool", "business_logic"),
        ("slow", "{}", "tool", "timeout"),
    ]
    with rca_sdk.context() as task:
        for number, (name, arguments, *_) in enumerate(expected):
            toolbox.call(name, arguments, f"c{number}")
    settle(service, link)
    calls = get(service, f"traces/{task.trace_id}")["calls"]
    assert [(c["tool"], c["failed"], c["layer"], c["fault_type"]) for c in calls] == [
        (name, layer is not None, layer, fault_type) for name, _, layer, fault_type in expected
    ]
    registered = {item["name"] for item in get(service, "tools")["items"] if item["registered"]}
    assert registered == {each.name for each in toolbox}


def test_the_router_learns_from_confirmed_queries(service, link):
    tools = [tool(lambda: "fine", name=t.name, description=t.description) for t in catalogue()]
    router = Router(tools, top_k=4, embed=embed)
    assert router.route("nvda").candidates[0] != "stockPrice"
    with rca_sdk.context(user="u"):
        router.route("nvda for ann@example.com").toolbox.call("stockPrice")
        rca_sdk.feedback(task_success=True, subtask="quoted")
    settle(service, link)
    assert router.learn()
    assert router.route("nvda").candidates[0] == "stockPrice"
    assert "ann@example.com" not in link.examples["stockPrice"][0]


def test_the_example_agent_is_understood(service, monkeypatch):
    monkeypatch.setenv("RCA_URL", service.url)
    links = [line for line in run_python(AGENT).splitlines() if line.startswith(service.url)]
    service.settle()
    rain, _, booking = (get(service, link.removeprefix(f"{service.url}/"))["calls"] for link in links)
    assert [(call["tool"], call["layer"]) for call in rain] == [("get_weather", "llm"), ("get_weather", None)]
    assert [(call["layer"], call["fault_type"]) for call in booking] == [("tool", "business_logic")]
