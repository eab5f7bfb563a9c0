"""Small invented files in the forms that other programs write."""

import json


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def at(second):
    return f"2026-05-01T12:{second // 60 % 60:02}:{second % 60:02}.000Z"


def use(call_id, name, **arguments):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def result(call_id, content, **flags):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, **flags}


def claude_line(second, content, reply=None, **more):
    role = "assistant" if reply else "user"
    message = {"role": role, "content": content}
    if reply:
        message |= {"id": reply, "model": "claude-test", "usage": {"input_tokens": 10, "output_tokens": 2}}
    return {"type": role, "uuid": f"u{second}", "sessionId": "s1", "timestamp": at(second), "message": message, **more}


CLAUDE_CODE = [
    {"type": "summary", "summary": "Fix the build", "leafUuid": "u9"},
    claude_line(1, "Fix the build"),
    claude_line(2, "Notes that a skill loaded", isMeta=True),
    claude_line(3, [{"type": "text", "text": "Looking."}], "m1"),
    claude_line(4, [use("t1", "Read", file_path="a.py")], "m1"),
    claude_line(5, [result("t1", "print(1)")]),
    claude_line(6, [use("t2", "Read", file_path="b.py")], "m1"),
    {"type": "a-kind-from-a-later-version"},
    claude_line(9, [result("t2", "File does not exist.", is_error=True)]),
    claude_line(10, [{"type": "text", "text": "One is missing."}], "m2"),
    claude_line(20, "Run it"),
    claude_line(21, [use("t3", "Bash", command="python a.py")], "m3"),
    claude_line(22, [result("t3", [{"type": "text", "text": "1"}])]),
]


def codex_line(second, kind="response_item", **payload):
    return {"timestamp": at(second), "type": kind, "payload": payload}


def codex_says(second, role, text):
    return codex_line(second, type="message", role=role, content=[{"type": "input_text", "text": text}])


_TOKENS = {"input_tokens": 30, "output_tokens": 4}
CODEX = [
    codex_line(0, "session_meta", id="s2", cli_version="0.50.0"),
    codex_says(1, "user", "List the files"),
    codex_says(1, "user", "<environment_context>zsh</environment_context>"),
    codex_line(1, "turn_context", model="gpt-test"),
    codex_line(2, type="reasoning", summary=[], encrypted_content="x"),
    codex_line(2, type="function_call", name="shell", call_id="call_" + "a" * 24, arguments='{"command":["ls"]}'),
    *[codex_line(2, "event_msg", type="token_count", info={"total_token_usage": _TOKENS, "last_token_usage": _TOKENS})]
    * 2,
    codex_line(4, type="function_call_output", call_id="call_" + "a" * 24, output="a.py"),
    codex_says(5, "assistant", "One file."),
    codex_says(10, "user", "Patch it"),
    codex_line(11, type="custom_tool_call", name="apply_patch", call_id="call_" + "b" * 24, input="*** Begin Patch"),
    codex_line(12, type="custom_tool_call_output", call_id="call_" + "b" * 24, output="Done"),
    codex_line(13, type="local_shell_call", call_id="c3", action={"type": "exec", "command": ["false"]}),
    codex_line(14, type="function_call_output", call_id="c3", output="Exit code: 1\nWall time: 0.5 seconds"),
]


def printed_span(number, name, attributes, status="UNSET", events=()):
    return {
        "name": name,
        "context": {"trace_id": "0x" + "ab" * 16, "span_id": f"0x{number:016x}", "trace_state": "[]"},
        "kind": "SpanKind.INTERNAL",
        "parent_id": None,
        "start_time": at(number),
        "end_time": at(number + 1),
        "status": {"status_code": status},
        "attributes": attributes,
        "events": list(events),
        "links": [],
        "resource": {"attributes": {"service.name": "shop"}, "schema_url": ""},
    }


def observation(trace, number, kind, name, start=None, **more):
    start = start or at(number)
    fields = {"id": f"{trace}-{number}", "traceId": trace, "projectId": "p", "parentObservationId": None}
    return fields | {"type": kind, "name": name, "startTime": start, "endTime": start, "level": "DEFAULT", **more}


def langfuse_observations(trace):
    call = {"id": "c1", "type": "function", "function": {"name": "refund", "arguments": '{"order":7}'}}
    asked = json.dumps([{"role": "user", "content": "Refund order 7"}])
    original = {"attributes": {"gen_ai.tool.name": "refund"}, "resourceAttributes": {"service.name": "shop"}}
    failure = {"level": "ERROR", "statusMessage": "503 Service Unavailable", "metadata": json.dumps(original)}
    return [
        observation(trace, 1, "GENERATION", "chat", input=asked, output={"role": "assistant", "tool_calls": [call]}),
        observation(trace, 2, "TOOL", "running tool", input=json.dumps('{"order":7}'), **failure),
    ]
