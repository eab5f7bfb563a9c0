import json

import pytest
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData

from rca.assembly.assembler import assemble
from rca.assembly.signals.absence import why_no_calls
from rca.ingest.otlp.payload import Encoding, Payload, admit_logs, decode
from rca.model.spans import Span
from rca.storage.span_rows import by_trace
from tests.ingest.otlp.log_exports import NOW, record

CODEX = {
    "event.name": "codex.tool_result",
    "conversation.id": "s1",
    "user.email": "someone@example.org",
    "tool_name": "shell",
    "call_id": "c1",
    "arguments": '{"a":1}',
    "duration_ms": "40",
    "success": "false",
    "output": "Gone",
}
GEMINI = {
    "event.name": "gemini_cli.tool_call",
    "session.id": "s1",
    "prompt_id": "p1",
    "function_name": "shell",
    "function_args": '{"a":1}',
    "duration_ms": 40,
    "success": False,
    "error": "Gone",
}
CLAUDE = {
    "event.name": "tool_result",
    "session.id": "s1",
    "tool_name": "shell",
    "tool_input": '{"a":1}',
    "duration_ms": "40",
    "success": "false",
    "error": "Gone",
}


def spans_of(scope, *records, encoding=Encoding.PROTOBUF):
    request = LogsData(resource_logs=[{"scope_logs": [{"scope": {"name": scope}, "log_records": records}]}])
    body = MessageToJson(request).encode() if encoding is Encoding.JSON else request.SerializeToString()
    return decode([admit_logs(encoding, body).payload])


@pytest.mark.parametrize("encoding", Encoding)
@pytest.mark.parametrize(
    ("scope", "body", "attributes"),
    [
        ("codex_otel", None, CODEX),
        ("gemini-cli", "Tool call: shell.", GEMINI),
        ("com.anthropic.claude_code.events", "claude_code.tool_result", CLAUDE),
    ],
)
def test_a_logged_call_needs_no_trace_and_counts_once(scope, body, attributes, encoding):
    logged = record("", "", body=body, attributes=attributes)
    other = record("", "", attributes={"exception.type": "Unrelated"})
    spans = spans_of(scope, logged, logged, other, encoding=encoding)
    [call] = assemble(spans).calls
    assert (call.tool, call.arguments, call.session_id, call.duration_ms) == ("shell", '{"a":1}', "s1", 40)
    assert call.errors
    assert (call.result or call.errors[0].message) == "Gone"
    assert len(spans) == 2
    assert "example.org" not in repr(spans)


def test_a_call_that_is_both_logged_and_traced_is_one():
    trace_id, parent = "a" * 32, "b" * 16
    attributes = {"gen_ai.operation.name": "tool_call", "gen_ai.agent.description": "", "gen_ai.tool.name": "shell"}
    traced = Span(trace_id, "c" * 16, parent, start_ns=NOW - 48 * 10**6, end_ns=NOW - 9 * 10**6, attributes=attributes)
    [call] = assemble([traced, *spans_of("gemini-cli", record(trace_id, parent, attributes=GEMINI))]).calls
    assert call.errors[0].message == "Gone"


@pytest.mark.parametrize("with_content", [True, False])
@pytest.mark.parametrize("late_ms", [2, 3000])
def test_parallel_calls_of_gemini_cli_count_once_however_late_they_are_logged(with_content, late_ms):
    trace_id, parent, traced, logged = "a" * 32, "b" * 16, [], []
    for number, status in enumerate(["success", "error"]):
        attributes = {"gen_ai.operation.name": "tool_call", "gen_ai.agent.name": "gemini-cli"}
        attributes |= {"gen_ai.agent.description": "", "gen_ai.tool.name": "shell", "gen_ai.tool.call_id": f"c{number}"}
        if with_content:
            attributes["gen_ai.input.messages"] = json.dumps({"args": {"a": number}})
            attributes["gen_ai.output.messages"] = json.dumps({"status": status})
        times = {"start_ns": NOW + number, "end_ns": NOW + 40 * 10**6}
        traced.append(Span(trace_id, f"{number + 1:016x}", parent, attributes=attributes, **times))
        said = GEMINI | {"function_args": json.dumps({"a": number}), "success": status == "success"}
        logged.append(record(trace_id, parent, attributes=said, after=(40 + late_ms) * 10**6))
    calls = assemble([*traced, *spans_of("gemini-cli", *logged)]).calls
    assert sorted((json.loads(call.arguments)["a"], bool(call.errors)) for call in calls) == [(0, False), (1, True)]
    if not with_content:
        assert not assemble(traced).calls
        assert "only its traces arrived" in why_no_calls([traced]).text


@pytest.mark.parametrize("waited_ms", [0, 9000])
def test_a_call_of_gemini_cli_outside_any_trace_counts_once_and_keeps_its_result(waited_ms):
    response = {"responseParts": [{"functionResponse": {"response": {"output": "Exit Code: 2"}}}]}
    attributes = {
        "gen_ai.operation.name": "tool_call",
        "gen_ai.agent.name": "gemini-cli",
        "gen_ai.agent.description": "An agent",
        "gen_ai.conversation.id": "s1",
        "gen_ai.tool.name": "shell",
        "gen_ai.input.messages": json.dumps({"callId": "c1", "args": {"a": 1}, "prompt_id": "p1"}),
        "gen_ai.output.messages": json.dumps({"status": "success", "response": response}),
    }
    root = {"traceId": "a" * 32, "spanId": "c" * 16, "name": "tool_call"}
    root |= {"startTimeUnixNano": NOW - 38 * 10**6, "endTimeUnixNano": NOW - 10**6}
    root["attributes"] = [{"key": name, "value": {"stringValue": value}} for name, value in attributes.items()]
    export = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [root]}]}]}).encode()
    said = GEMINI | {"success": True, "error": "", "duration_ms": 40 + waited_ms}
    spans = decode([Payload(Encoding.JSON, export)]) + spans_of("gemini-cli", record("", "", attributes=said))
    calls = [call for trace in by_trace(spans).values() for call in assemble(trace).calls]
    assert [(call.arguments, call.result) for call in calls] == [('{"a":1}', "Exit Code: 2")]
