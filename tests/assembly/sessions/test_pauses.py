import json

import pytest

from rca.assembly.assembler import assemble, assemble_in_session
from rca.assembly.sessions.linking import links_of
from rca.model.sessions import LooseEnds
from tests.assembly.spans import asks, chat, fed_back, raised, says, span, tool, user

PAY = ("c1", "pay", {"amount": 999})
QUESTION = [user("Pay it")]


def under_root(*spans, extra=None, **fields):
    root = span("run", 0, 100, {"session.id": "s", **(extra or {})}, **fields)
    for one in spans:
        one.parent_span_id = root.span_id
    return [root, *spans]


def session_calls(*traces):
    ends = [assemble_in_session(spans)[1] or LooseEnds() for spans in traces]
    linked = [assemble_in_session(spans, links=links_of(ends, index))[0] for index, spans in enumerate(traces)]
    return [call for trace in linked for call in trace.calls]


def replying(result, *calls):
    calls = calls or [PAY]
    return chat(50, [*QUESTION, asks(*calls), *(fed_back(call[0], result) for call in calls)], says("Done"))


def interrupted_in_the_tool():
    pause = tool("pay", 20, 21, "c1", PAY[2], events=raised("langgraph.errors.GraphInterrupt", "Pay?"), error="Pay?")
    return [chat(10, QUESTION, asks(PAY)), pause]


@pytest.mark.parametrize(
    ("resume", "approval"), [(True, "approved"), ("no", "denied"), ({"4f": {"action": "reject"}}, "denied")]
)
def test_the_value_that_resumes_a_tool_decides_whatever_the_tool_then_says(resume, approval):
    resumed = tool("pay", 5, 9, "c1", PAY[2], "Nothing to add"), replying("Nothing to add")
    later = under_root(*resumed, extra={"input.value": json.dumps({"resume": resume})})
    [call] = session_calls(under_root(*interrupted_in_the_tool()), later)
    assert (call.approval, call.errors) == (approval, ())


def test_a_call_can_pause_twice():
    again = under_root(interrupted_in_the_tool()[1])
    assert [call.approval for call in session_calls(under_root(*interrupted_in_the_tool()), again)] == ["pending"]
    last = under_root(tool("pay", 5, 9, "c1", PAY[2], "paid"), replying("paid"))
    [call] = session_calls(under_root(*interrupted_in_the_tool()), again, last)
    assert (call.approval, call.result) == ("approved", "paid")


@pytest.mark.parametrize(
    ("ran", "approval"), [({"amount": 10}, "edited"), ({"amount": "999.0", "currency": "EUR"}, "approved")]
)
def test_a_pause_within_one_trace_is_one_call_and_only_a_changed_value_is_an_edit(ran, approval):
    [call] = assemble(
        under_root(*interrupted_in_the_tool(), tool("pay", 40, 42, "c1", ran, "paid"), replying("paid"))
    ).calls
    assert (call.approval, call.duration_ms, call.errors) == (approval, 2, ())
    assert json.loads(call.arguments) == (ran if approval == "edited" else PAY[2])


def test_spans_without_ids_go_to_the_call_with_their_arguments():
    calls = [("c1", "pay", {"amount": 1}), ("c2", "pay", {"amount": 2})]
    sdk = {"scope": "logfire.openai_agents"}
    pauses = [tool("pay", 20 + at, 21 + at, None, call[2], **sdk) for at, call in enumerate(calls)]
    later = under_root(tool("pay", 5, 9, None, {"amount": 2}, "paid", **sdk), replying("Some words", *calls))
    found = session_calls(under_root(chat(10, QUESTION, asks(*calls)), *pauses), later)
    assert [(call.call_id, call.approval) for call in found] == [("c1", "denied"), ("c2", "approved")]


def test_a_result_is_found_before_a_new_message_of_the_user():
    later = chat(50, [*QUESTION, asks(PAY), fed_back("c1", "closed"), user("And now?")], says("Done"))
    [call] = session_calls(under_root(chat(10, QUESTION, asks(PAY))), under_root(later))
    assert (call.result, call.unanswered) == ("closed", False)


def test_a_turn_that_sends_only_the_result_takes_the_query_of_the_turn_before():
    later = chat(50, [fed_back("c1", "paid")], asks(("c2", "notify", {})))
    paid, notified = session_calls(under_root(chat(10, QUESTION, asks(PAY))), under_root(later))
    assert (paid.result, notified.query) == ("paid", "Pay it")


def test_a_repeated_id_does_not_answer_an_abandoned_call():
    other = ("c1", "pay", {"amount": 5})
    history = [*QUESTION, asks(PAY), user("No, pay five"), asks(other), fed_back("c1", "paid")]
    first, last = under_root(chat(10, QUESTION, asks(PAY))), under_root(chat(50, history, says("Done")))
    assert [call.result for call in session_calls(first, last)] == [None]
    second = under_root(chat(10, history[:3], asks(other)))
    assert [call.result for call in session_calls(first, second, last)] == [None, "paid"]


def test_a_result_about_an_approval_that_the_model_was_given_is_no_pause():
    text = "Order 7 is pending approval"
    trace, ends = assemble_in_session(
        under_root(chat(10, QUESTION, asks(PAY)), tool("pay", 20, 21, "c1", PAY[2], text), replying(text))
    )
    assert (trace.calls[0].approval, ends) == ("", None)


def test_a_call_is_left_unanswered_only_by_a_run_that_ended_cleanly():
    def unanswered(spans):
        return assemble(spans).calls[0].unanswered

    assert unanswered(under_root(chat(10, QUESTION, asks(PAY))))
    assert not unanswered(under_root(chat(10, QUESTION, asks(PAY)), error="Max turns exceeded"))
    assert not unanswered(under_root(chat(10, QUESTION, asks(PAY)), extra={"session.id": None}))
    assert not unanswered(under_root(chat(10, QUESTION, asks(("c", "final_result", {})))))
    assert not unanswered(under_root(chat(10, QUESTION, asks(PAY)))[1:])
