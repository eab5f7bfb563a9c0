import pytest

from rca.assembly.assembler import assemble
from rca.assembly.signals.absence import why_no_calls
from tests.assembly.spans import chat, fed_back, http, says, span, user

CAUSES = {
    "neither its replies nor the tools": [chat(0, extra={"gen_ai.response.finish_reasons": ["tool_calls"]})],
    "missing or redacted": [chat(0, extra={"gen_ai.output.messages": "__REDACTED__"})],
    "'lookup' looks like a tool's": [span("lookup", 0, 1, {"acme.tool_name": "lookup"})],
    "none asks for a tool": [chat(0, [user("Hi")], says("Hello"))],
    "No span is a model's request": [span("run", 0, 1, {"gen_ai.operation.name": "invoke_agent"})],
    "only as HTTP": [http("https://models.example.org/v1/chat/completions", 0, 1)],
}


@pytest.mark.parametrize("words", CAUSES)
def test_the_likely_cause_is_named(words):
    assert not assemble(CAUSES[words]).calls
    assert words in why_no_calls([CAUSES[words]]).text


def test_other_programs_are_not_taken_for_agents():
    assert why_no_calls([[span("GET /tools", 0, 1), http("https://example.org/", 0, 1)]]) is None


@pytest.mark.parametrize(
    "spans",
    [
        [chat(0, [user("Hi")], says('<tool_call>{"name": "find"}</tool_call>'))],
        [chat(0, [user("Hi")], says("One moment") | {"steps": [{"toolName": "find"}]})],
        [chat(0, [user("Hi")], says("Action: find")), chat(10, [fed_back("", "Found")], says("Here it is"))],
    ],
)
def test_calls_in_an_unknown_form_are_not_taken_for_an_agent_that_needed_none(spans):
    cause = why_no_calls([spans])
    assert "in a form that is not read" in cause.text
    assert cause.calls_were_made
