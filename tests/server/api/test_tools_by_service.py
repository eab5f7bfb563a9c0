"""Services that share a tool's name, through the API and the commands."""

import time

import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

from rca.cli import tools
from rca.client import Client
from rca.model.errors import BadInput, NotFound
from tests.running import running_service
from tests.server.api.test_tools import execution


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("tools") / "data") as running:
        yield running


@pytest.fixture
def client(service):
    with Client(service.url) as client:
        yield client


def send(service, tool, name, environment, result, numbers):
    resource = {"service.name": name, "deployment.environment.name": environment}
    spans = [execution(number, result, time.time_ns() - 60 * 10**9) for number in numbers]
    named = [replace(s, resource=resource, attributes=s.attributes | {"gen_ai.tool.name": tool}) for s in spans]
    service.send(named)
    service.settle()


def failures(service, client, name):
    service.settle()
    return client.get("/api/v1/heatmap", tool="lookup", where=f"service.name={name}")["failures"]


def command(service, *arguments):
    return CliRunner().invoke(tools.app, [*arguments, "--url", service.url]).output


def test_one_services_contract_fails_none_of_anothers_healthy_calls(service, client, tmp_path):
    send(service, "lookup", "support", "production", {"title": "Refunds"}, range(1, 201))
    send(service, "lookup", "billing", "production", {"sum": 3}, range(201, 204))
    send(service, "lookup", "billing", "staging", {"sum": 3}, range(204, 206))
    client.register("lookup", {"output_schema": {"required": ["total"]}}, "billing")
    assert [failures(service, client, name) for name in ("support", "billing")] == [0, 5]
    client.register("lookup", {"output_schema": {"required": ["sum"]}}, "billing", "staging")
    assert failures(service, client, "billing") == 3

    file = tmp_path / "tools.yaml"
    file.write_text("tools: [{name: lookup, output_schema: {required: [body]}}]")
    assert command(service, "register", str(file)).splitlines() == [
        "lookup: version 1, registered",
        "  It changes nothing for those with their own contract: billing, billing (staging).",
    ]
    assert [failures(service, client, name) for name in ("support", "billing")] == [200, 3]
    asked = [("billing", "production"), ("billing", "staging"), ("support", None), (None, None)]
    required = [client.contract("lookup", *each)["output_schema"]["required"] for each in asked]
    assert required == [["total"], ["sum"], ["body"], ["body"]]
    listed = client.get("/api/v1/tools", where="service.name=support")["items"]
    assert [(item["name"], item["service"]) for item in listed] == [("lookup", "")]
    assert "lookup in billing (staging)" in command(service, "list", "--service", "billing")


def test_a_team_with_one_agent_need_not_name_it(service, client):
    send(service, "quote", "shop", "production", {"price": 3}, [300])
    client.put("/api/v1/tools/quote", {"timeout_ms": 50}, source="code", service="shop", environment="production")
    client.register("quote", {"failure_pattern": "price"})
    shown = client.contract("quote")
    assert (shown["timeout_ms"], shown["failure_pattern"]) == (50, "price")
    service.settle()
    assert client.trace(f"{300:032x}")["calls"][0]["failed"]


def test_another_services_tool_is_unknown_and_a_bad_name_is_refused(client):
    client.register("refund", {"timeout_ms": 5}, "billing")
    with pytest.raises(NotFound, match="for support"):
        client.contract("refund", "support")
    with pytest.raises(BadInput, match="printable"):
        client.register("refund", {}, "bill\0ing")
    with pytest.raises(BadInput, match="`service` and `environment`"):
        client.put("/api/v1/tools/refund", {}, where="service.name=billing")
