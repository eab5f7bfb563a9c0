import json

import pytest

from rca.assembly.assembler import assemble
from rca.assembly.content.values import mend
from rca.model.spans import CUT, Event
from tests.assembly.spans import asks, chat, fed_back, span, tool, user

ARGUMENTS = {"sku": "A-1"}
SCHEMA = {"type": "object", "properties": {"sku": {"type": "string"}}}
ASKED = {"role": "user", "content": "In stock?"}
OPENAI_CALL = {"id": "c1", "type": "function", "function": {"name": "stock", "arguments": json.dumps(ARGUMENTS)}}
FORMS = {
    "openai": (
        {"role": "assistant", "content": None, "tool_calls": [OPENAI_CALL]},
        {"role": "tool", "tool_call_id": "c1", "content": "gone"},
        {"type": "function", "function": {"name": "stock", "parameters": SCHEMA}},
    ),
    "openai functions": (
        {"role": "assistant", "function_call": OPENAI_CALL["function"]},
        {"role": "function", "name": "stock", "content": "gone"},
        {"name": "stock", "parameters": SCHEMA},
    ),
    "responses": (
        {"type": "function_call", "id": "fc_9", "call_id": "c1", **OPENAI_CALL["function"]},
        {"type": "function_call_output", "call_id": "c1", "output": "gone"},
        {"type": "function", "name": "stock", "parameters": SCHEMA},
    ),
    "anthropic": (
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "stock", "input": ARGUMENTS}]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "gone"}]}],
        },
        {"name": "stock", "input_schema": SCHEMA},
    ),
    "gemini": (
        {"role": "model", "parts": [{"functionCall": {"name": "stock", "args": ARGUMENTS}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "stock", "response": "gone"}}]},
        {
            "functionDeclarations": [
                {"name": "stock", "parameters": {"type": "OBJECT", "properties": {"sku": {"type": "STRING"}}}}
            ]
        },
    ),
    "bedrock": (
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c1", "name": "stock", "input": ARGUMENTS}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "c1", "content": [{"text": "gone"}]}}]},
        {"toolSpec": {"name": "stock", "inputSchema": {"json": SCHEMA}}},
    ),
}


def only_call(*spans):
    [call] = assemble(spans).calls
    return call


@pytest.mark.parametrize("encode", [json.dumps, lambda value: value], ids=["text", "structured"])
@pytest.mark.parametrize("form", FORMS)
def test_every_providers_message_form(form, encode):
    reply, result, definition = FORMS[form]
    first = {
        "gen_ai.input.messages": [ASKED],
        "gen_ai.output.messages": [reply],
        "gen_ai.tool.definitions": [definition],
    }
    call = only_call(
        chat(0, extra={key: encode(value) for key, value in first.items()}),
        chat(10, extra={"gen_ai.input.messages": encode([ASKED, reply, result])}),
    )
    assert (call.tool, json.loads(call.arguments), call.result, call.query) == ("stock", ARGUMENTS, "gone", "In stock?")
    assert json.loads(call.definition.input_schema) == SCHEMA


@pytest.mark.parametrize(
    "carry",
    [
        lambda body: {"gen_ai.event.content": json.dumps(body)},
        lambda body: {key: value if type(value) is str else json.dumps(value) for key, value in body.items()},
        lambda body: body,
    ],
)
def test_messages_in_span_events(carry):
    asked = Event("gen_ai.user.message", 0, carry({"content": "In stock?"}))
    choice = Event("gen_ai.choice", 0, carry({"index": 0, "message": {"tool_calls": [OPENAI_CALL]}}))
    echo = Event("gen_ai.assistant.message", 0, carry({"tool_calls": [OPENAI_CALL]}))
    result = Event("gen_ai.tool.message", 0, carry({"id": "c1", "content": "gone"}))
    call = only_call(chat(0, events=(asked, choice)), chat(10, events=(asked, echo, result)))
    assert (call.call_id, call.result, call.query) == ("c1", "gone", "In stock?")


def test_messages_in_the_operation_details_event():
    details = {"gen_ai.output.messages": [asks(("c1", "stock", ARGUMENTS))]}
    assert only_call(chat(0, events=(Event("gen_ai.client.inference.operation.details", 0, details),))).call_id == "c1"


MCP_ERROR = {"content": [{"type": "text", "text": "gone"}], "isError": True}
TOOL_MESSAGE = {"type": "tool", "content": "gone", "tool_call_id": "c1", "status": "error"}


@pytest.mark.parametrize(
    ("recorded", "flagged"),
    [
        (MCP_ERROR, True),
        (MCP_ERROR | {"isError": False}, False),
        ({"jsonrpc": "2.0", "id": 1, "result": MCP_ERROR}, True),
        ({"type": "tool", "data": TOOL_MESSAGE}, True),
        (TOOL_MESSAGE | {"status": "success", "content": json.dumps(MCP_ERROR)}, True),
        ([{"type": "text", "text": "gone"}], False),
        ("gone", False),
    ],
)
def test_results_are_taken_out_of_wrappers(recorded, flagged):
    for value in (recorded, json.dumps(recorded)):
        call = only_call(tool("stock", 0, 1, result=value))
        assert (call.result, bool(call.errors)) == ("gone", flagged)


@pytest.mark.parametrize(
    "result",
    [
        '{"content": "text", "path": "a"}',
        '[{"text": "a"}, {"text": "b"}]',
        '{"content": [], "total": 0}',
        "[]",
        "",
        "{",
    ],
)
def test_a_tools_own_result_is_left_as_it_is(result):
    call = only_call(tool("read", 0, 1, result=result))
    assert (call.result, call.result_cut, call.errors) == (result, False, ())


@pytest.mark.parametrize("arguments", ["Paris", "[1, 2]", "null", '{"city": Oslo}', '{"city": "Os'])
def test_odd_arguments_are_kept_as_sent(arguments):
    call = only_call(chat(0, reply=asks(("c1", "weather", arguments))))
    assert (call.arguments, call.arguments_exact) == (arguments, True)


@pytest.mark.parametrize("ending", ["", CUT, "...", "... [truncated]"])
def test_values_cut_here_or_by_the_sender_are_marked(ending):
    cut = json.dumps({"rows": ["x" * 20] * 50})[:256] + ending
    call = only_call(tool("read", 0, 1, result=cut, extra={"gen_ai.tool.call.arguments": cut}))
    assert (call.result_cut, call.arguments_exact) == (True, False)


def test_a_reply_cut_by_the_sender_keeps_the_calls_that_can_be_read():
    whole = json.dumps([asks(("c1", "stock", ARGUMENTS), ("c2", "note", {"text": "é\n" * 40}))])
    for length in range(len(whole)):
        found = assemble([chat(0, extra={"gen_ai.output.messages": whole[:length]})]).calls
        assert [call.tool for call in found] == ["stock", "note"][: len(found)]
        assert all(call.arguments == '{"sku":"A-1"}' for call in found if call.arguments_exact)
        assert len(found) == 2 or length <= whole.index("note") + 4


def test_any_beginning_of_a_json_document_can_be_mended():
    whole = json.dumps({"a": [1, 2.5, True, None, {"b": 'q"\\é😀'}], "c": {}, "d": [[], "x"]})
    assert all(type(mend(whole[:length])) is dict for length in range(1, len(whole)))


def openinference_offer(indexes, **fields):
    attributes = {f"llm.tools.{n}.tool.json_schema": json.dumps({"name": f"tool{n}"}) for n in indexes}
    attributes["llm.output_messages.0.message.tool_calls.0.tool_call.function.name"] = "tool0"
    return only_call(span("llm", 0, 1, attributes | {"openinference.span.kind": "LLM"}, **fields)).offer


def test_an_offer_that_may_be_cut_short_is_incomplete():
    assert openinference_offer(range(200)).complete
    assert not openinference_offer(range(3), dropped_attributes=4).complete
    assert not openinference_offer(range(1, 3)).complete
    definitions = json.dumps([{"name": name, "parameters": SCHEMA} for name in "abc"])[:-30]
    offer = only_call(chat(0, reply=asks(("c1", "d", {})), extra={"gen_ai.tool.definitions": definitions})).offer
    assert (offer.complete, [bool(tool.input_schema) for tool in offer.tools.values()]) == (False, [True, True, False])


def test_python_json_with_nan_is_read():
    reply = asks(("c1", "stock", {"sku": "A"}))
    assert only_call(chat(0, reply=reply), chat(10, [user("x" * 2000), reply, fed_back("c1", [float("nan"), 1])])).ended


def test_without_ids_on_tool_spans_the_key_is_the_same_from_either_span():
    scope = "openinference.instrumentation.openai_agents"
    prefix = "llm.output_messages.0.message.tool_calls.0.tool_call."
    request = {"id": "c1", "function.name": "transfer_to_billing_desk", "function.arguments": '{"why": "late"}'}
    model = span("response", 0, 1, {"openinference.span.kind": "LLM"}, scope=scope)
    model.attributes |= {prefix + key: value for key, value in request.items()}
    attributes = {"openinference.span.kind": "TOOL", "input.value": '{"why":"late"}'}
    run = span("handoff to Billing Desk", 2, 3, attributes, scope=scope)
    assert only_call(model).call_key == only_call(run).call_key == only_call(model, run).call_key


@pytest.mark.parametrize(
    "attributes",
    [
        {"enduser.id": "u", "gen_ai.conversation.id": "s"},
        {"metadata": '{"userId": "u", "thread_id": "s"}'},
        {"traceloop.association.properties.user_id": "u", "ai.telemetry.metadata.sessionId": "s"},
        {"langfuse.trace.metadata.user_id": '"u"', "langfuse.session.id": "s"},
        {"user.id": "u", "enduser.id": "other", "session.id": "s", "gen_ai.conversation.id": "other"},
    ],
)
def test_frameworks_names_for_the_user_and_the_session(attributes):
    call = only_call(span("run", 0, 9, attributes), tool("stock", 1, 2))
    assert (call.user_id, call.session_id) == ("u", "s")


def test_an_error_flag_is_read_from_a_wrapper_that_was_cut():
    recorded = json.dumps({"isError": True, "content": [{"type": "text", "text": "gone " * 99}]})[:80] + CUT
    call = only_call(tool("stock", 0, 1, result=recorded))
    assert (call.result[:9], call.result_cut, call.errors[0].type) == ("gone gone", True, "tool_error")


@pytest.mark.parametrize("operation", ["Chat", "CHAT", " chat"])
def test_an_operation_name_is_known_however_it_is_capitalised(operation):
    asked = chat(0, [user("In stock?")], asks(("c1", "stock", ARGUMENTS)), {"gen_ai.operation.name": operation})
    assert [call.tool for call in assemble([asked]).calls] == ["stock"]
