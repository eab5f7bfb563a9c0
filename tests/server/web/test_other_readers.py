"""The API, `rca.Client`, the commands and the MCP server, on the story that the pages are tested with."""

import asyncio
import json
import subprocess
import sys

import mcp
import pytest

import rca
from rca.model.errors import BadInput, NotFound, Unavailable
from tests.running import free_port
from tests.server.web.story import (
    BAD_ARGUMENTS_TRACE,
    GOOD_TRACE,
    MARKUP,
    RISK,
    SESSION,
    USER,
    VIP,
    WEATHER,
    finding,
    request,
)


def command(service, *arguments):
    line = [sys.executable, "-m", "rca", *arguments, "--url", service.url]
    return subprocess.run(line, capture_output=True, text=True, check=False)


def test_a_trace_has_the_public_shape(story):
    trace = story.http.get(f"/api/v1/traces/{GOOD_TRACE}").json()
    assert (trace["trace_id"], trace["user_id"], trace["session_id"]) == (GOOD_TRACE, USER, SESSION)
    assert [span["parent_span_id"] is None for span in trace["spans"]] == [True, *[False] * 5]
    [call] = trace["calls"]
    assert (call["tool"], call["outcome"], call["failed"], call["schema_score"]) == (WEATHER, "ok", False, 1.0)
    assert (call["layer"], call["fault_type"], call["rule"]) == (None, None, None)
    assert (json.loads(call["arguments"]), json.loads(call["result"])) == ({"city": f"Oslo{MARKUP}"}, {"text": MARKUP})


@pytest.mark.parametrize("path", ["heatmap", "overview", "explanation", "calls", "calls.csv", "tool-health", "facets"])
@pytest.mark.parametrize(
    "period", [("0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"), ("2026-01-01T00:00:00Z", "2026-01-01T00:00:00Z")]
)
def test_the_widest_and_the_narrowest_range(story, path, period):
    response = story.http.get(f"/api/v1/{path}", params=dict(zip(("from", "to"), period, strict=True)))
    assert response.status_code == 200, response.text


def test_every_read_route_documents_its_reply(story):
    document = story.http.get("/openapi.json").json()
    operations = {path: each["get"] for path, each in document["paths"].items() if "/api/" in path and "get" in each}
    assert {"/api/v1/heatmap", "/api/v1/traces/{trace_id}"} <= operations.keys()
    replies = {path: operation["responses"]["200"].get("content", {}) for path, operation in operations.items()}
    assert [path for path, content in replies.items() if not any(each.get("schema") for each in content.values())] == []
    for reference in json.dumps(document).split('"#/components/schemas/')[1:]:
        assert reference.split('"')[0] in document["components"]["schemas"]


def test_the_client_gives_frames(story):
    with rca.Client(story.url) as client:
        calls = client.calls()
        cells = client.heatmap()
        assert len(calls) == len(calls.drop_duplicates(["trace_id", "call_key"])) == cells.attrs["calls"] > 1000
        assert calls["failed"].sum() == cells["count"].sum()
        assert str(calls["time"].dt.tz) == "UTC"
        assert len(client.calls(tool=RISK, where={"user.segment": VIP}, layer="external")) == 50
        assert client.calls(tool="absent").empty
        assert client.cohorts(tool=RISK)["failures"].sum() == 50
        assert client.tools()["tool"][0] == RISK
        assert len(client.findings()) == 5


def test_the_client_takes_every_filter_of_the_calls_route(story):
    with rca.Client(story.url) as client:
        listed = {each["name"] for each in client.get("/openapi.json")["paths"]["/api/v1/calls"]["get"]["parameters"]}
        filters = {name.replace("except", "except_") for name in listed - {"from", "to", "where", "offset", "limit"}}
        assert len(client.calls(limit=1, **dict.fromkeys(filters))) == 1
        problem = client.get("/api/v1/problems")["items"][0]
        assert len(client.calls(problem=problem["id"])) == problem["failures"]
        assert client.calls(tool=RISK, except_=f"tool={RISK}").empty


def test_the_client_raises_the_services_errors(story):
    with pytest.raises(NotFound, match="No span of trace"):
        rca.Client(story.url).trace("9" * 32)
    with pytest.raises(BadInput, match="not a time"):
        rca.Client(story.url).heatmap("soon")
    with pytest.raises(BadInput, match="layr"):
        rca.Client(story.url).calls(layr="llm")
    with pytest.raises(Unavailable, match="rca serve"):
        rca.Client(f"http://127.0.0.1:{free_port()}").findings()


def test_the_commands(story):
    tree = command(story, "trace", BAD_ARGUMENTS_TRACE).stdout
    assert f"├─ ✗ execute_tool {WEATHER}" in tree
    assert "failed: llm / parameter_error" in tree
    grid = command(story, "heatmap", "--tool", RISK).stdout
    assert "600 calls, 50 failed" in grid
    assert [line.split() for line in grid.splitlines() if "external" in line] == [["external", *"··", "50", *"···"]]
    assert json.loads(command(story, "heatmap", "--tool", RISK, "--json").stdout)["failures"] == 50
    missing = command(story, "trace", "9" * 32)
    assert (missing.returncode != 0, "No span of trace" in missing.stderr) == (True, True)


def test_feedback_corrections_and_terminal_escapes(service):
    trace_id, tool = "12" * 16, "a\x1b[2J\x9b\u202eb"

    def post(path, **body):
        return service.http.post(f"/api/v1/{path}", json={"trace_id": trace_id, **body})

    def verdict():
        service.settle()
        [call] = service.http.get(f"/api/v1/traces/{trace_id}").json()["calls"]
        return call

    assert post("feedback", expected_tool="rival").status_code == 200
    service.send(request(1_700_000_000, tool, rivals=["rival"], trace_id=trace_id))
    call = verdict()
    assert (call["layer"], call["fault_type"]) == ("llm", "semantic_mismatch")

    for arguments in (["trace", trace_id], ["trace", trace_id, "--json"], ["heatmap", "--from", "2023-01-01"]):
        printed = command(service, *arguments).stdout
        assert "[2J" in printed
        assert not set(printed) & set("\x1b\x9b\u202e")

    key = call["call_key"]
    assert post("feedback", trace_id="not hex").status_code == 400
    assert post("feedback", task_sucess=True).status_code == 422
    assert post("corrections", call_key="absent", outcome="ok").status_code == 404
    assert post("corrections", call_key=key, outcome="ok", layer="llm").status_code == 400
    assert post("corrections", call_key=key, outcome="failed", layer="llm").status_code == 400
    assert post("corrections", call_key=key, outcome="ok").status_code == 200
    assert (verdict()["outcome"], verdict()["corrected"]) == ("ok", True)


def test_a_real_mcp_client_calls_every_tool(story):
    ticket = story.http.get("/api/v1/tickets").json()["items"][0]
    questions = {
        "explain_failures": ({"tool": RISK}, "vip"),
        "get_heatmap": ({"last": "7d"}, "timeout"),
        "list_problems": ({}, "unrecovered"),
        "list_incidents": ({}, "failure_spike"),
        "get_finding": ({"finding_id": finding(story, "failure_spike")["id"]}, "comparison"),
        "list_calls": ({"layer": "llm"}, BAD_ARGUMENTS_TRACE),
        "get_trace": ({"trace_id": BAD_ARGUMENTS_TRACE}, "parameter_error"),
        "list_tools": ({}, "p95_ms"),
        "get_contract": ({"tool": WEATHER}, "output_schema"),
        "get_ticket": ({"ticket_id": ticket["id"]}, ticket["kind"]),
        "search": ({"text": SESSION}, "session"),
    }

    async def converse():
        server = mcp.StdioServerParameters(command=sys.executable, args=["-m", "rca", "mcp", "--url", story.url])
        async with mcp.Client(server) as client:
            tools = (await client.list_tools()).tools
            assert {tool.name for tool in tools} == questions.keys()
            assert all(tool.annotations.read_only_hint for tool in tools)
            for name, (arguments, expected) in questions.items():
                result = await client.call_tool(name, arguments)
                assert not result.is_error, result
                assert expected in json.dumps(result.structured_content).lower(), name
            missing = await client.call_tool("get_trace", {"trace_id": "9" * 32})
            assert missing.is_error
            assert "No span of trace" in missing.content[0].text

    asyncio.run(converse())
