from rca.assembly.conversation import conversation, describe
from tests.assembly.spans import asks, chat, fed_back, http, says, span, tool, user

CALL = asks(("c1", "stock", {}))
TALK = [user("yes"), CALL, fed_back("c1", "4"), says("More?"), user("yes"), CALL, fed_back("c1", "4"), says("Done")]
SHOWN = ["yes", "", "4", "More?", "yes", "", "4", "Done"]
INSTRUCTIONS = {"gen_ai.system_instructions": '[{"type": "text", "content": "Be brief"}]'}


def test_repeated_history_is_shown_once_and_repeated_words_are_kept():
    spans = [chat(at * 10, TALK[:at], TALK[at], INSTRUCTIONS) for at in (1, 3, 5, 7)]
    messages = conversation(spans)
    assert [message.text for message in messages] == ["Be brief", *SHOWN]
    assert (messages[2].tool_calls[0].tool, messages[3].tool, messages[3].span_id) == (
        "stock",
        "stock",
        spans[1].span_id,
    )


def test_requests_that_send_only_new_messages():
    spans = [chat(at * 10, TALK[at - 1 : at], TALK[at]) for at in (1, 3, 5, 7)]
    assert [message.text for message in conversation(spans)] == SHOWN


def test_a_history_that_drops_its_oldest_messages():
    talk = [message for n in range(4) for message in (user(f"q{n}"), says(f"a{n}"))]
    spans = [chat(at * 10, talk[max(at - 3, 0) : at], talk[at]) for at in (1, 3, 5, 7)]
    assert [message.text for message in conversation(spans)] == [f"{kind}{n}" for n in range(4) for kind in "qa"]


def test_spans_are_described_by_kind_and_own_tokens():
    spans = [
        span("invoke_agent a", 0, 1, {"gen_ai.operation.name": "invoke_agent"}),
        chat(0, extra={"gen_ai.usage.input_tokens": 9, "gen_ai.usage.output_tokens": "2"}),
        tool("stock", 0, 1),
        http("http://s/", 0, 1),
        span("route", 0, 1, {"rca.routing.candidates": []}),
        span("work", 0, 1),
    ]
    assert [describe(one).kind for one in spans] == ["agent", "model", "tool", "http", "routing", "other"]
    assert (describe(spans[1]).input_tokens, describe(spans[1]).output_tokens) == (9, 2)
