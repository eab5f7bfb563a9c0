"""What particular senders do: tools run by the provider, streamed pieces, redaction, huge results, own spans."""

import json

import pytest

from rca.assembly.assembler import assemble
from rca.contracts.book import ContractBook
from rca.ingest.cleaning import clean
from rca.storage.arrow import to_table
from rca.verdicts.facts.extraction import extract
from rca.verdicts.facts.record import Facts
from rca.verdicts.judge import Judge
from tests.assembly.spans import asks, chat, fed_back, says, span, tool, user

SCHEMA = {"type": "object", "properties": {"size": {"type": "integer"}}, "required": ["size"]}
OFFER = {"gen_ai.tool.definitions": json.dumps([{"name": "stock", "parameters": SCHEMA}])}


def facts(*spans):
    spans = list(spans)
    clean(spans)
    return extract(assemble(spans), ContractBook())


def replying(output):
    return chat(0, [user("Hi")], extra=OFFER | {"gen_ai.output.messages": json.dumps(output)})


def blocks(*content):
    return {"role": "assistant", "content": list(content)}


def server_parts(response):
    call = {"type": "server_tool_call", "id": "s", "name": "run", "server_tool_call": {"type": "run", "code": "1"}}
    answer = {"type": "server_tool_call_response", "id": "s", "server_tool_call_response": {"type": "run"} | response}
    return {"role": "assistant", "parts": [call, answer]}


def gemini_code(outcome):
    return {
        "role": "model",
        "parts": [{"executableCode": {"code": "1"}}, {"codeExecutionResult": {"outcome": outcome}}],
    }


MCP_USE = {"type": "mcp_tool_use", "id": "m", "name": "echo", "server_name": "a", "input": {}}
FETCH = {"type": "server_tool_use", "id": "f", "name": "web_fetch", "input": {"url": "https://example.org"}}
FETCH_ERROR = {"type": "web_fetch_tool_result_error", "error_code": "url_not_accessible"}
RUN_BY_PROVIDER = [
    (blocks(MCP_USE, {"type": "mcp_tool_result", "tool_use_id": "m", "is_error": True, "content": "No"}), "echo", True),
    (blocks(MCP_USE, {"type": "mcp_tool_result", "tool_use_id": "m", "content": "Yes"}), "echo", False),
    (blocks(FETCH, {"type": "web_fetch_tool_result", "tool_use_id": "f", "content": FETCH_ERROR}), "web_fetch", True),
    ({"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "a"}}, "web_search", False),
    ({"type": "file_search_call", "id": "w", "status": "failed", "queries": ["a"]}, "file_search", True),
    ({"type": "mcp_call", "id": "w", "name": "echo", "arguments": "{}", "error": "Refused"}, "echo", True),
    (server_parts({"outputs": [{"logs": "1"}]}), "run", False),
    (server_parts({"status": "failed"}), "run", True),
    (server_parts({"content": FETCH_ERROR}), "run", True),
    (gemini_code("OUTCOME_OK"), "code_execution", False),
    (gemini_code("OUTCOME_FAILED"), "code_execution", True),
]


@pytest.mark.parametrize(("reply", "name", "failed"), RUN_BY_PROVIDER)
def test_a_providers_tool_is_one_call_and_never_unknown(reply, name, failed):
    [call] = facts(replying([reply]), chat(10, [user("Hi"), reply, user("Thanks")], says("Bye")))
    assert (call.tool, call.ended, call.errored, call.suspect) == (name, True, failed, failed)


def test_an_unfinished_search_is_no_success():
    [call] = facts(replying([{"type": "web_search_call", "id": "w", "status": "searching"}]))
    assert call.outcome == "unknown"


def test_flattened_messages_do_not_hide_a_providers_call():
    attributes = {
        "openinference.span.kind": "LLM",
        "llm.output_messages.0.message.role": "assistant",
        "output.value": json.dumps({"output": [RUN_BY_PROVIDER[3][0]]}),
    }
    assert [call.tool for call in facts(span("Response", 0, 5, attributes))] == ["web_search"]


def piece(index, arguments, call_id=None, name=None):
    return {"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}


INTERLEAVED = [piece(0, "", "a", "stock"), piece(1, '{"size"', "b", "stock"), piece(0, '{"size":1}'), piece(1, ":2}")]
NAMED_EACH_TIME = [
    piece(0, '{"size"', "a", "stock"),
    piece(0, ":1}", "a", "stock"),
    piece(0, '{"size":2}', "b", "stock"),
]
STREAMS = {
    "interleaved": {"role": "assistant", "tool_calls": INTERLEAVED},
    "named each time": {"role": "assistant", "tool_calls": NAMED_EACH_TIME},
    "whole, without ids": {
        "role": "assistant",
        "tool_calls": [piece(0, f'{{"size":{n}}}', "", "stock") for n in (1, 2)],
    },
    "parts": [asks(("a", "stock", '{"size"'), (None, None, ":1}"), ("b", "stock", {"size": 2}))],
    "chunks": [{"choices": [{"index": 0, "delta": {"tool_calls": [one]}}]} for one in INTERLEAVED],
    "events": [
        event | {"index": n}
        for n in (1, 2)
        for event in (
            {
                "type": "content_block_start",
                "content_block": {"type": "tool_use", "id": n, "name": "stock", "input": {}},
            },
            {"type": "content_block_delta", "delta": {"partial_json": '{"size"'}},
            {"type": "content_block_delta", "delta": {"partial_json": f":{n}}}"}},
        )
    ],
}


@pytest.mark.parametrize("form", STREAMS)
def test_streamed_pieces_are_joined(form):
    assert [call.arguments for call in facts(replying(STREAMS[form]))] == ['{"size":1}', '{"size":2}']


@pytest.mark.parametrize(
    "marker", ["__REDACTED__", "[REDACTED]", "<redacted>", "[Scrubbed due to 'auth']", "[Filtered]", "***"]
)
@pytest.mark.parametrize("whole", [True, False])
def test_a_redacted_value_breaks_no_schema(marker, whole):
    arguments = marker if whole else {"size": marker}
    asked = chat(0, [user("Hi")], asks(("a", "stock", arguments)), OFFER)
    [call] = facts(asked, tool("stock", 6, 7, "a", arguments, marker))
    assert not call.suspect
    assert call.arguments_state in ("valid", "unchecked")


def test_a_placeholder_of_the_models_own_still_breaks_the_schema():
    [call] = facts(replying([asks(("a", "stock", {"size": "<SIZE>"}))]))
    assert call.arguments_state == "invalid"


def test_a_redacted_list_of_tools_makes_no_tool_unknown():
    [call] = facts(chat(0, None, asks(("a", "stock", {})), {"gen_ai.tool.definitions": '["__REDACTED__"]'}))
    assert not call.suspect


IMAGE = {"type": "image", "data": "A" * 1_200_000}
LATE_ERRORS = {
    "image": json.dumps({"content": [IMAGE, {"type": "text", "text": "No element"}], "isError": True}),
    "many rows": json.dumps({"rows": [{"n": n} for n in range(110_000)], "error": "The cursor was lost"}),
    "repr": f"content=[ImageContent(data='{IMAGE['data']}')] structuredContent=None isError=True",
}


@pytest.mark.parametrize("form", LATE_ERRORS)
def test_an_error_behind_a_megabyte_is_found(form):
    assert facts(tool("click", 0, 1, "a", {}, LATE_ERRORS[form]))[0].errored
    history = [user("Hi"), asks(("a", "click", {})), fed_back("a", LATE_ERRORS[form])]
    assert facts(chat(0, history[:1], history[1]), chat(10, history, says("Oh")))[0].errored


def test_the_kept_end_of_a_text_holds_no_credential():
    spans = [tool("read", 0, 1, "a", {}, "word " * 220_000 + "password=hunter2secret\nDone")]
    clean(spans)
    kept = spans[0].attributes["gen_ai.tool.call.result"]
    assert "Done" in kept
    assert "hunter2secret" not in kept


def test_claude_code_says_in_a_child_span_how_a_call_ended():
    def call(start, phase, attributes):
        outer = span("claude_code.tool", start, start + 5, {"span.type": "tool", "tool_name": "Bash"})
        return outer, span(f"claude_code.tool.{phase}", start + 1, start + 2, {"span.type": phase} | attributes, outer)

    found = facts(
        *call(0, "execution", {"success": True}),
        *call(10, "execution", {"success": False, "error": "ShellError"}),
        *call(20, "blocked_on_user", {"decision": "reject"}),
    )
    assert [(one.tool, one.error_message) for one in found] == [
        ("Bash", ""),
        ("Bash", "ShellError"),
        ("Bash", "The tool call was rejected."),
    ]


def test_gemini_cli_records_a_failure_only_in_its_output():
    response = {"errorType": "file_not_found", "responseParts": [{"functionResponse": {"response": {"error": "Gone"}}}]}
    attributes = {
        "gen_ai.operation.name": "tool_call",
        "gen_ai.agent.description": "An agent",
        "gen_ai.tool.name": "read_file",
        "gen_ai.input.messages": json.dumps({"callId": "r1", "name": "read_file", "args": {"file_path": "a"}}),
        "gen_ai.output.messages": json.dumps({"status": "error", "response": response}),
    }
    [call] = facts(span("tool_call", 0, 1, attributes))
    assert (call.call_id, call.arguments, call.error_type) == ("r1", '{"file_path":"a"}', "file_not_found")


def test_a_tool_span_may_have_an_attribute_that_claude_code_has_too():
    assert [call.tool for call in facts(span("execute_tool stock", 0, 1, {"tool_name": "stock"}))] == ["stock"]


def test_verdicts_on_error_codes_and_refusals(engine):
    def fetch(code):
        result = {"type": "web_fetch_tool_result", "tool_use_id": "f", "content": FETCH_ERROR | {"error_code": code}}
        return facts(replying([blocks(FETCH, result)]))

    outer = span("claude_code.tool", 0, 5, {"span.type": "tool", "tool_name": "Bash"})
    refusal = span("claude_code.tool.blocked_on_user", 1, 2, {"span.type": "", "decision": "reject"}, outer)
    rows = [*fetch("too_many_requests"), *fetch("invalid_tool_input"), *facts(outer, refusal)]
    verdicts = Judge(engine, None).judge(to_table(rows, Facts)).to_pylist()
    assert [(row["outcome"], row["fault_type"]) for row in verdicts] == [
        ("failed", "unavailable"),
        ("failed", "parameter_error"),
        ("interrupted", ""),
    ]


@pytest.mark.parametrize(
    "ending", ["Traceback (most recent call last):\n  File \"a.py\", line 1\nKeyError: 'a'", "Exit code: 2"]
)
def test_a_huge_output_is_judged_as_a_short_one_is(ending):
    def errored(lines):
        return facts(tool("bash", 0, 1, "a", {"command": "make"}, "compiled one file\n" * lines + ending))[0].errored

    assert errored(70_000) == errored(3) is True


@pytest.mark.parametrize("name", ["exec_command", "write_stdin"])
def test_codex_reports_an_exit_code_from_whichever_call_saw_the_program_end(name):
    output = (
        "Chunk ID: 1a\nWall time: 0.1 seconds\nProcess exited with code {}\nOriginal token count: 2\nOutput:\nstopped"
    )
    assert [facts(tool(name, 0, 1, "a", {}, output.format(code)))[0].errored for code in (0, 2)] == [False, True]


@pytest.mark.parametrize("failed", [True, False])
def test_an_error_flag_between_two_printed_images_is_found(failed):
    printed = str({"before": "iVBO" * 400_000, "isError": failed, "after": "R0lG" * 400_000})
    assert facts(tool("click", 0, 1, "a", {}, printed))[0].errored is failed


@pytest.mark.parametrize("lines", [3, 10_000, 70_000])
@pytest.mark.parametrize("line", ["it's compiled, one\n", "\x1b[0m 'a' \"b\" \\ 天\u200b\n"])
@pytest.mark.parametrize(
    ("middle", "failed"), [({"isError": True}, True), ({"exit_code": 2}, True), ({"exit_code": 0}, False)]
)
def test_a_printed_result_keeps_its_ending_between_texts_of_any_length(lines, line, middle, failed):
    printed = str({"stdout": line * lines, **middle, "stderr": line * lines})
    assert facts(tool("bash", 0, 1, "a", {"command": "make"}, printed))[0].errored is failed
