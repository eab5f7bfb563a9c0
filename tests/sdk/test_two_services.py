"""Two agents that share a tool's name, against a real `rca serve`."""

from contextlib import contextmanager

import pytest
import rca_sdk
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from pydantic import BaseModel
from rca_sdk import Router, connection, tool

from tests.running import running_service
from tests.sdk.catalogue import embed
from tests.sdk.test_connection import run_python
from tests.sdk.test_with_service import get, settle, skewed_agent

BILLING = {"service.name": "billing", "deployment.environment.name": "production"}
SUPPORT = {"service.name": "support", "deployment.environment": "production"}


class Invoice(BaseModel):
    total: float


class Article(BaseModel):
    title: str


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("two") / "data") as running:
        yield running


@contextmanager
def agent(service, resource):
    """Each stands for a process of its own, which knows none of the others' tools."""
    connection._contracts.clear()
    provider = TracerProvider(resource=Resource(resource), shutdown_on_exit=False)
    with rca_sdk.connect(service.url, tracer_provider=provider) as link:
        yield link
        settle(service, link)


def test_each_service_is_judged_by_its_own_contract_and_learns_its_own_examples(service):
    def invoice(key: str = "1") -> Invoice:
        return Invoice(total=3)

    def article(key: str = "1") -> Article:
        return Article(title="Refunds")

    traces = []
    for resource, function, query in [(BILLING, invoice, "my last bill"), (SUPPORT, article, "how to get a refund")]:
        with agent(service, resource) as link:
            router = Router([tool(function, name="lookup", description="Look it up")], embed=embed)
            with rca_sdk.context(user="u") as task:
                assert router.route(query).toolbox.call("lookup").ok
                rca_sdk.feedback(task_success=True)
            traces.append(task.trace_id)
            settle(service, link)
            assert router.learn()
            assert link.examples == {"lookup": [query]}

    calls = [call for trace in traces for call in get(service, f"traces/{trace}")["calls"]]
    assert [(call["outcome"], call["schema_score"]) for call in calls] == [("ok", 1.0)] * 2
    for name, field in [("billing", "total"), ("support", "title")]:
        own = get(service, f"tools/lookup?service={name}&environment=production")
        assert own["output_schema"]["required"] == [field]
    assert get(service, "tools/lookup")["output_schema"] is None


def test_one_services_experiment_reaches_no_other(service, monkeypatch):
    with agent(service, BILLING) as link:
        serve = skewed_agent(monkeypatch)
        settle(service, link)
        service.http.post("/api/v1/detectors/run", json={}).raise_for_status()
        service.settle()
        assert link.refresh()
        (experiment,) = link.policy.experiments
        assert (serve("someone").experiment, link.policy.frozen_tools()) == (experiment.id, {"web_search"})
    for other in (SUPPORT, BILLING | {"deployment.environment.name": "staging"}):
        with agent(service, other) as link:
            assert link.policy is None or not link.policy.experiments
            assert link.refresh()
            assert (serve("someone").experiment, link.policy.frozen_tools()) == ("", set())

    assert [each["id"] for each in get(service, "policy")["experiments"]] == [experiment.id]
    for route in ("experiments", "policy/changes"):
        assert {each["service"] for each in get(service, f"{route}?where=service.name=billing")["items"]} == {"billing"}
        assert get(service, f"{route}?where=service.name!=billing")["items"] == []


@pytest.mark.parametrize("route", ["tools", "tools/lookup", "policy", "policy/changes", "experiments", "routing-rules"])
def test_a_filter_that_a_route_cannot_apply_is_refused(service, route):
    refused = service.http.get(f"/api/v1/{route}?where=user.segment=vip")
    assert (refused.status_code, "user.segment" in refused.text) == (400, True)


def test_a_provider_that_is_set_after_connecting_still_names_the_service(service, tmp_path):
    script = tmp_path / "late.py"
    script.write_text(f"""
import rca_sdk
from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider

link = rca_sdk.connect({service.url!r}, export_spans=False)
rca_sdk.tool(lambda: "done", name="late", description="Set up late")
trace.set_tracer_provider(TracerProvider(resource=Resource({BILLING!r})))
assert link.flush(60)
""")
    run_python(script)
    assert get(service, "tools/late")["contracts"] == [{"service": "billing", "environment": "production"}]
