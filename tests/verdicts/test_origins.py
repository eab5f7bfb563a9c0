import json

import pytest

from rca.contracts.book import ContractBook
from rca.model.spans import Span
from rca.pipeline.deriving import DerivingOptions, derive
from tests.verdicts.judging import call, label, request, verdicts

INPUT, MODEL = "input/parameter_error", "llm/parameter_error"


def says(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def asks(call_id, tool, arguments):
    return {"role": "assistant", "parts": [{"type": "tool_call", "id": call_id, "name": tool, "arguments": arguments}]}


def answers(call_id, result):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": result}]}


def after(judge, *history, instructions=None):
    """The verdict on a failed look-up of order A-1001, which the model asked for after this history."""
    chat = {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": json.dumps(history),
        "gen_ai.output.messages": json.dumps([asks("last", "get_order", {"order_id": "A-1001"})]),
    }
    if instructions:
        chat["gen_ai.system_instructions"] = json.dumps([{"type": "text", "content": instructions}])
    tool = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "get_order",
        "gen_ai.tool.call.id": "last",
        "gen_ai.tool.call.result": "Error: order not found",
    }
    spans = [Span("a" * 32, f"{at:016}", "", "step", 1, at * 10, at * 10 + 5) for at in (1, 2)]
    spans[0].attributes, spans[1].attributes = chat, tool
    return judge.judge(derive([spans], DerivingOptions(ContractBook(), (), 100)).facts).to_pylist()[-1]


@pytest.mark.parametrize(
    ("query", "arguments", "error", "wanted"),
    [
        ("Where is order A-1001?", {"order_id": "A-1001"}, "Order A-1001 not found", INPUT),
        ("Where is order A-1001?", {"order_id": "A-1001", "verbose": "yes"}, "Order not found", INPUT),
        ("查一下订单A1001的状态", {"order_id": "A1001"}, "订单A1001不存在", INPUT),
        ("Cancel order #18, please", {"order_id": 18}, "Order 18 does not exist", INPUT),
        ("weather in atlantis", {"city": "Atlantis"}, "City not found: Atlantis", INPUT),
        ("Sum up /data/q3.csv.", {"path": "/data/q3.csv"}, "No such file or directory: '/data/q3.csv'", INPUT),
        ("Sum up q3.csv", {"command": "wc q3.csv"}, "wc: q3.csv: No such file or directory", INPUT),
        ("Where is my order?", {"order_id": "A-1001"}, "Order A-1001 not found", MODEL),
        ("Where is order A-10012?", {"order_id": "A-1001"}, "Order A-1001 not found", MODEL),
        ("Where is order A-10012?", {"order_id": "10012"}, "Order 10012 not found", MODEL),
        ("Where is order #W1001?", {"order_id": "W1001"}, "Order not found", MODEL),
        ("Where are my 18 eggs?", {"order_id": 18}, "Order 18 does not exist", MODEL),
        ("I am Mia Li", {"user_id": "Mia Li"}, "User not found", MODEL),
        ("Sum up data/q3.csv", {"path": "q3.csv"}, "No such file or directory: 'q3.csv'", MODEL),
        ("Sum up q3.csv", {"command": "cd src && wc q3.csv"}, "wc: q3.csv: No such file or directory", MODEL),
        ("Sum up q3.csv", {"path": "q3.csv", "column": "total_eur"}, "Column 'total_eur' not found in q3.csv", MODEL),
        ("Pay for A-1001", {"order_id": "A-1001", "card_id": "card_77"}, "Error: card not found", MODEL),
        ("Book it for tomorrow", {"date": "tomorrow"}, "Invalid date 'tomorrow': unknown format", MODEL),
    ],
)
def test_a_missing_value_is_the_inputs_fault_only_if_the_user_gave_it_whole(judge, query, arguments, error, wanted):
    (verdict,) = verdicts(judge, call(arguments=arguments, error=error, query=query))
    assert label(verdict) == wanted


def test_an_upstream_404_counts_and_an_outage_does_not(judge):
    made = [
        call(arguments={"id": "A-1001"}, error="", upstream=(request(code),), query="A-1001?") for code in (404, 503)
    ]
    assert [label(one) for one in verdicts(judge, *made)] == [INPUT, "external/unavailable"]


def test_a_value_that_works_in_a_similar_tool_was_misused(judge):
    wrong = call("get_order", {"order_id": "INV-77"}, error="Order not found", query="Show INV-77")
    right = call("get_invoice", {"invoice_id": "INV-77"}, {"total": 5}, query="Show INV-77")
    assert label(verdicts(judge, wrong, right)[0]) == MODEL


def test_the_evidence_names_the_earlier_call_that_gave_the_value(judge):
    listed = call("list_orders", {}, {"orders": ["A-1001"]}, call_id="c1", query="My orders?")
    _, verdict = verdicts(judge, listed, call(arguments={"id": "A-1001"}, error="Not found", query="Yes, A-1001"))
    assert label(verdict) == MODEL
    assert "A-1001 from the result of the earlier call list_orders (c1)" in verdict["evidence"]


def test_whoever_said_it_first_in_the_history_gave_it(judge):
    yes, given = says("user", "Yes, go on"), says("user", "It is A-1001.")
    earlier = after(judge, given, says("assistant", "Shall I look up A-1001?"), yes)
    assert (label(earlier), earlier["evidence"][:20]) == (INPUT, "The user gave A-1001")
    assert label(after(judge, says("user", "Hi"), says("assistant", "Is it A-1001?"), given)) == MODEL
    assert label(after(judge, says("user", "Hi"), says("user", "Observation: A-1001"))) == MODEL
    listed = after(judge, says("user", "Hi"), asks("c1", "list_orders", {}), answers("c1", ["A-1001"]), given)
    assert label(listed) == MODEL
    assert "list_orders (c1)" in listed["evidence"]


def test_a_value_that_the_user_has_replaced_is_the_models_fault(judge):
    tried = says("user", "It is A-1001."), asks("c1", "get_order", {"order_id": "A-1001"}), answers("c1", "Not found")
    assert label(after(judge, *tried, says("user", "Try again"))) == INPUT
    assert label(after(judge, *tried, says("user", "Sorry, A-1010"))) == MODEL


def test_a_correction_replaces_a_value_that_was_never_tried_and_a_second_request_does_not(judge):
    given = says("user", "It is A-1001."), says("assistant", "Thanks.")
    assert label(after(judge, *given, says("user", "Oops, typo: A-1010"))) == MODEL
    assert label(after(judge, *given, says("user", "And check A-1010 too"))) == INPUT


def test_a_value_is_found_however_far_back_it_was_given(judge):
    chatter = [says(role, f"Step {step}") for step in range(300) for role in ("user", "assistant")]
    assert label(after(judge, *chatter[:20], says("user", "It is A-1001."), *chatter[20:])) == INPUT


def test_a_result_of_the_same_turn_gave_nothing(judge):
    listed = call("list_orders", {}, {"orders": ["A-1001"]}, query="My orders?", turn=0)
    _, verdict = verdicts(
        judge, listed, call(arguments={"id": "A-1001"}, error="Not found", query="My orders?", turn=0)
    )
    assert (label(verdict), "list_orders" in verdict["evidence"]) == (MODEL, False)


def test_the_system_prompt_gives_values_but_its_examples_do_not(judge):
    given = after(judge, says("user", "My order?"), instructions="The customer's order is A-1001.")
    assert (label(given), given["evidence"][:22]) == (INPUT, "The system prompt gave")
    assert label(after(judge, says("system", "Ids have a letter, e.g. A-1001."), says("user", "My order?"))) == MODEL


ASKED = [says("user", "And now look it up")]
LOOKED_UP = [asks("c1", "get_order", {"order_id": "A-1001"}), answers("c1", "Error: order not found")]


@pytest.mark.parametrize(
    ("session", "before", "afterwards", "basis"),
    [
        ("s1", ASKED, LOOKED_UP[1:], "guess"),
        ("", ASKED, LOOKED_UP[1:], "wording"),
        ("s1", ASKED, ASKED + LOOKED_UP, "wording"),
        ("s1", [says("user", "Hi"), says("assistant", "Hello"), *ASKED], LOOKED_UP[1:], "wording"),
    ],
)
def test_a_value_is_surely_made_up_only_if_no_earlier_turn_is_hidden(judge, session, before, afterwards, basis):
    spans = [Span("a" * 32, f"{at:016}", "", "chat", 1, at * 10, at * 10 + 5) for at in (1, 2)]
    for span, inputs, reply in zip(spans, (before, afterwards), (LOOKED_UP[0], says("assistant", "No")), strict=True):
        span.attributes = {"gen_ai.operation.name": "chat", "session.id": session}
        span.attributes |= {"gen_ai.input.messages": json.dumps(inputs), "gen_ai.output.messages": json.dumps([reply])}
    [verdict] = judge.judge(derive([spans], DerivingOptions(ContractBook(), (), 100)).facts).to_pylist()
    assert (label(verdict), verdict["basis"]) == (MODEL, basis)
    assert ("earlier turn" in verdict["evidence"]) == (basis == "guess")


def test_a_session_without_messages_leaves_the_origin_open_unless_the_request_gives_it(judge):
    made = [call(arguments={"id": "A-1001"}, error="Not found", query=q, session_id="s1") for q in ("Go on", "A-1001?")]
    got = [verdicts(judge, one)[0] for one in made]
    assert [(label(one), one["basis"]) for one in got] == [(MODEL, "guess"), (INPUT, "wording")]
