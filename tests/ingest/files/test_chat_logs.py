import json

import pytest

from rca.assembly.assembler import assemble
from rca.model.errors import BadInput
from rca.storage.span_rows import by_trace
from tests.ingest.files.samples import lines, result, use

ONE, TWO = "toolu_" + "1" * 24, "toolu_" + "2" * 24
ANTHROPIC = [
    {"role": "user", "content": "Oslo and Lima"},
    {"role": "assistant", "content": [use(ONE, "weather", city="Oslo"), use(TWO, "weather", city="Lima")]},
    {"role": "user", "content": [result(TWO, "down", is_error=True), result(ONE, [{"type": "text", "text": "cold"}])]},
]
RESPONSES = [
    {"type": "message", "role": "user", "content": "Oslo and Lima"},
    {"type": "reasoning", "summary": []},
    {"type": "function_call", "call_id": ONE, "name": "weather", "arguments": '{"city":"Oslo"}'},
    {"type": "function_call", "call_id": TWO, "name": "weather", "arguments": '{"city":"Lima"}'},
    {"type": "function_call_output", "call_id": TWO, "output": "down"},
    {"type": "function_call_output", "call_id": ONE, "output": "cold"},
]
NOON_NS = 1_777_636_800 * 10**9


@pytest.mark.parametrize("messages", [ANTHROPIC, RESPONSES], ids=["anthropic", "responses"])
@pytest.mark.parametrize("save", [list, lines, lambda m: {"input": m}, lambda m: {"request": {"messages": m}}])
def test_parallel_calls_are_counted_once_however_far_the_log_had_got(calls, messages, save):
    found = calls(save(messages[:-1]), save(messages), save(messages))
    assert [(call.arguments, call.result, call.turn, call.query) for call in found] == [
        ('{"city":"Oslo"}', "cold", 0, "Oslo and Lima"),
        ('{"city":"Lima"}', "down", 0, "Oslo and Lima"),
    ]


def test_an_error_flag_stays_with_its_result(calls):
    assert [bool(call.errors) for call in calls(ANTHROPIC)] == [False, True]


@pytest.mark.parametrize(
    "record",
    [
        {"input": "Oslo and Lima", "output": RESPONSES[1:4]},
        {"input": RESPONSES[:1], "output": RESPONSES[1:4]},
        {"request": {"messages": ANTHROPIC[:1]}, "response": ANTHROPIC[1]},
    ],
)
def test_a_reply_logged_beside_its_request_is_read(calls, record):
    assert [call.query for call in calls(record)] == ["Oslo and Lima"] * 2


def test_conversations_that_open_alike_with_counted_ids_stay_apart(calls):
    opening = [ANTHROPIC[0], {"role": "assistant", "content": [use("call_1", "weather")]}]
    logs = [[*opening, {"role": "user", "content": [result("call_1", text)]}] for text in ("cold", "hot")]
    assert [call.result for call in calls(*logs)] == ["cold", "hot"]


@pytest.mark.parametrize(
    "written",
    [
        *(1_777_636_800, 1_777_636_800.0, 1_777_636_800_000, "1777636800000", NOON_NS // 1000, NOON_NS),
        *("2026-05-01 12:00:00+00", "2026-05-01 12:00:00 UTC", "2026-05-01 14:00:00 +0200", "2026-05-01T12:00:00z"),
        *("2026-05-01 12:00:00.000000000 +0000 UTC", "2026/05/01 12:00", "Fri, 01 May 2026 12:00:00 GMT"),
        *(20260501120000, "202605011200"),
    ],
)
def test_a_time_is_read_however_it_is_written(read, written):
    assert read({"messages": ANTHROPIC, "timestamp": written})[0].start_ns == NOON_NS


def test_a_bare_date_is_midnight_and_a_message_may_have_its_own_time(read):
    assert read({"messages": ANTHROPIC, "created_at": "2026-05-01"})[0].start_ns == NOON_NS - 12 * 3600 * 10**9
    assert read([ANTHROPIC[0] | {"timestamp": NOON_NS}, *ANTHROPIC[1:]])[0].start_ns == NOON_NS


@pytest.mark.parametrize(
    "written", ["01/05/2026", "yesterday", "2026-05-01 12:00 CST", 46143, 17776368000, -5, True, {"seconds": 1}]
)
def test_an_unclear_time_is_refused(read, written):
    with pytest.raises(BadInput, match=r"line 1: `timestamp` is .* not a clear time"):
        read({"messages": ANTHROPIC, "timestamp": written})


def test_a_time_under_a_vaguer_name_is_used_only_if_it_is_one(read):
    assert read({"messages": ANTHROPIC, "time": 3.2, "start_time": "2026-05-01 12:00"})[0].start_ns == NOON_NS


def test_fields_are_read_as_a_data_frame_or_a_spreadsheet_writes_them(read):
    trace = assemble(read({"type": "chat", "sessionId": "s", "log": ANTHROPIC, "user_id": 7.0, "reward": "1"}))
    assert (trace.user_id, trace.task_success, len(trace.calls)) == ("7", True, 2)


def test_a_call_without_a_name_is_counted(calls):
    items = [RESPONSES[0], RESPONSES[2] | {"name": None}, RESPONSES[5]]
    assert [(call.tool, call.result) for call in calls(items)] == [("(no name)", "cold")]


LANGCHAIN = [
    {"type": "human", "content": "Oslo"},
    {"type": "ai", "content": "", "tool_calls": [{"name": "weather", "args": {"city": "Oslo"}, "id": ONE}]},
    {"type": "tool", "content": "down", "tool_call_id": ONE, "status": "error"},
]
NAMED = {"tool_name": "weather", "tool_call_id": ONE}
UI_PART = {"type": "tool-weather", "toolCallId": ONE, "input": {"city": "Oslo"}}


def ui_messages(**ending):
    return [
        {"role": "user", "parts": [{"type": "text", "text": "Oslo"}]},
        {"role": "assistant", "parts": [{"type": "step-start"}, UI_PART | ending]},
    ]


def pydantic_messages(last_kind):
    return [
        {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "Oslo"}]},
        {"kind": "response", "parts": [{"part_kind": "tool-call", "args": {"city": "Oslo"}, **NAMED}]},
        {"kind": "request", "parts": [{"part_kind": last_kind, "content": "down", **NAMED}]},
    ]


@pytest.mark.parametrize(
    ("messages", "flagged"),
    [
        ([{"type": one["type"], "data": one} for one in LANGCHAIN], True),
        ([one | {"additional_kwargs": {}} for one in LANGCHAIN], True),
        ([{"lc": 1, "type": "constructor", "kwargs": one} for one in LANGCHAIN], True),
        (pydantic_messages("tool-return"), False),
        (pydantic_messages("retry-prompt"), True),
        (ui_messages(state="output-available", output="down"), False),
        (ui_messages(state="output-error", errorText="down"), True),
        (ui_messages(state="output-available", output="down", type="dynamic-tool", toolName="weather"), False),
    ],
)
def test_messages_as_frameworks_save_them_are_read(calls, messages, flagged):
    [call] = calls(messages)
    assert (call.tool, call.arguments, call.result, call.query) == ("weather", '{"city":"Oslo"}', "down", "Oslo")
    assert bool(call.errors) == flagged


def asking(name):
    """A call and its result in each form, with this in the place of the name."""
    named, args = ({} if name == "absent" else {"name": name}), {"city": "Oslo"}
    call = {"args": args, "id": ONE, **named}
    for field in ("tool_calls", "invalid_tool_calls"):
        messages = [LANGCHAIN[0], {"type": "ai", "content": "", field: [call]}, LANGCHAIN[2]]
        yield [{"type": one["type"], "data": one} for one in messages]
        yield [{"lc": 1, "type": "constructor", "kwargs": one} for one in messages]
    yield [
        {"role": "model", "parts": [{"functionCall": {"args": args, **named}}]},
        {"role": "user", "parts": [{"functionResponse": {"response": "down", **named}}]},
    ]
    yield [
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": ONE, "input": args, **named}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": ONE, "content": [{"text": "down"}]}}]},
    ]
    answer = {"role": "tool", "tool_call_id": ONE, "content": "down"}
    function = {"arguments": '{"city":"Oslo"}', **named}
    yield [{"role": "assistant", "tool_calls": [{"id": ONE, "function": function}]}, answer]
    yield [{"role": "assistant", "content": [{"type": "tool-call", "toolCallId": ONE, "input": args}]}, answer]
    yield [{"kind": "response", "parts": [{"part_kind": "tool-call", "tool_call_id": ONE, "args": args}]}, answer]
    items = [RESPONSES[0], {"type": "function_call", "call_id": ONE, **function}, RESPONSES[5] | {"output": "down"}]
    yield lines([{"type": "response_item", "payload": item} for item in items])
    turn = [{"type": "tool_use", "id": ONE, "input": args, **named}], [result(ONE, "down")]
    roles = zip(("assistant", "user"), turn, strict=True)
    yield lines([{"type": role, "sessionId": "s", "message": {"content": content}} for role, content in roles])


@pytest.mark.parametrize("log", [log for name in ("", None, "absent") for log in asking(name)])
def test_a_call_without_a_name_is_counted_in_every_form(calls, log):
    assert [(call.tool, call.arguments, call.result) for call in calls(log)] == [
        ("(no name)", '{"city":"Oslo"}', "down")
    ]


@pytest.mark.parametrize(
    "reply",
    [
        {"type": "AIMessageChunk", "data": LANGCHAIN[1] | {"type": "AIMessageChunk"}},
        LANGCHAIN[1] | {"type": "AIMessageChunk", "additional_kwargs": {}},
        LANGCHAIN[1],
        {"type": "ai", "tool_calls": LANGCHAIN[1]["tool_calls"]},
    ],
)
def test_a_langchain_reply_that_was_streamed_or_saved_without_defaults_is_read(calls, reply):
    [call] = calls([LANGCHAIN[0] | {"additional_kwargs": {}}, reply, LANGCHAIN[2]])
    assert (call.tool, call.result, call.query) == ("weather", "down", "Oslo")


def test_langchains_older_function_messages_are_read(calls):
    asked = {"content": "", "additional_kwargs": {"function_call": {"name": "weather", "arguments": "{}"}}}
    answered = {"type": "function", "name": "weather", "content": "down"}
    [call] = calls([{"type": "ai", "data": asked | {"type": "ai"}}, {"type": "function", "data": answered}])
    assert (call.tool, call.result) == ("weather", "down")


@pytest.mark.parametrize(
    "save",
    [
        lambda kind, fields: {"lc": 1, "type": "constructor", "id": ["langchain_core", kind[0]], "kwargs": fields},
        lambda kind, fields: {"type": kind[1], "data": fields},
    ],
)
def test_a_langchain_message_whose_kind_is_only_on_its_envelope_is_read(calls, save):
    kinds = ("HumanMessage", "human"), ("AIMessage", "ai"), ("ToolMessage", "tool")
    bare = [{name: value for name, value in one.items() if name != "type"} for one in LANGCHAIN]
    [call] = calls(list(map(save, kinds, bare)))
    assert (call.tool, call.result, call.query) == ("weather", "down", "Oslo")


def requests(ids, question="Oslo and Lima", **fields):
    """A line for each request, as a gateway logs them. The system prompt and the form of a reply change on the way."""
    history = [{"role": "user", "content": question}]
    for number, call_id in enumerate([*ids, None]):
        call = {"id": call_id, "function": {"name": "weather", "arguments": f'{{"day": {number}}}'}}
        reply = {"role": "assistant", "tool_calls": [call]} if call_id else {"role": "assistant", "content": "Cold."}
        yield {
            "timestamp": f"2026-05-01T12:0{number}:00Z",
            "request": {"messages": [{"role": "system", "content": f"It is 12:0{number}."}, *history], **fields},
            "response": {"choices": [{"message": reply | {"refusal": None}}]},
        }
        history = [*history, reply, {"role": "tool", "tool_call_id": call_id, "content": f"{number} degrees"}]


@pytest.mark.parametrize("ids", [[ONE, TWO], ["call_1", "call_2"]], ids=["random", "counted"])
@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0], [1, 0, 2]])
def test_a_log_of_every_request_counts_each_call_once(calls, ids, order):
    oslo, pune = list(requests(ids)), list(requests([f"{one}0" for one in ids], "Pune"))
    found = calls(lines([log[number] for number in order for log in (oslo, pune)]))
    assert sorted((call.query, call.result) for call in found) == [
        (query, f"{number} degrees") for query in ("Oslo and Lima", "Pune") for number in (0, 1)
    ]


def test_a_request_that_was_repeated_or_imported_before_adds_nothing(calls):
    first, second, third = requests([ONE, TWO])
    found = calls(lines([first, second]), lines([first, second, second, third]))
    assert [(call.result, (call.time_ns - NOON_NS) // (60 * 10**9)) for call in found] == [
        ("0 degrees", 1),
        ("1 degrees", 2),
    ]


def test_a_result_that_a_later_request_cleared_is_kept_as_it_first_was(calls):
    first, second, third = json.loads(json.dumps(list(requests([ONE, TWO]))))
    third["request"]["messages"][3]["content"] = "[cleared]"
    assert [call.result for call in calls(lines([first, second, third]))] == ["0 degrees", "1 degrees"]


@pytest.mark.parametrize("fields", [({"user": "a"}, {"user": "b"}), ({"reward": 0}, {"reward": 0})])
def test_another_users_conversation_or_a_rated_run_is_not_taken_for_an_earlier_request(calls, fields):
    short, long = (list(requests(["call_1", "call_2"], **own)) for own in fields)
    assert len(calls(lines([short[1], long[2]]))) == 4


def test_tools_are_recorded_once_until_a_request_offers_others(read):
    few, many = ([{"name": name} for name in names] for names in (["weather"], ["weather", "news"]))
    first, second, _ = requests([ONE, TWO], tools=few)
    second["request"]["tools"] = many
    (spans,) = by_trace(read(lines([first, second]))).values()
    assert sum("gen_ai.tool.definitions" in span.attributes for span in spans) == 2
    assert [len(call.offer.tools) for call in assemble(spans).calls] == [1, 2]
