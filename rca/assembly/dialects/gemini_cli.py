"""Gemini CLI's spans, which keep its own records of a call under the GenAI names for messages."""

from rca.assembly.content.payloads import read_result, set_arguments
from rca.assembly.content.values import as_list, as_name, as_object, first, mend, parse
from rca.assembly.records import Exchange, Execution, Role
from rca.model.calls import Error
from rca.model.spans import Span

MARKERS: tuple[str, ...] = ("gen_ai.agent.description",)
"""It describes itself on every span."""

_ROLES: dict[str, Role] = {"tool_call": "tool", "agent_call": "agent", "llm_call": "other"}


def hides_its_ending(span: Span) -> bool:
    """Without its output, a failed call's span is like a good one's. The call's log record tells them apart."""
    attributes = span.attributes
    is_own_call = attributes.get("gen_ai.agent.name") == "gemini-cli" and "gen_ai.tool.call_id" in attributes
    return is_own_call and "gen_ai.output.messages" not in attributes


def role(span: Span) -> Role | None:
    if hides_its_ending(span):
        return "other"
    # Each `llm_call` is a trace of its own, so reading the calls in its reply would count them twice.
    return _ROLES.get(as_name(span.attributes.get("gen_ai.operation.name")))


def read_model(span: Span, parent: Span | None, exchange: Exchange) -> None:
    """Its model spans are not read."""


def read_tool(span: Span, execution: Execution) -> None:
    attributes = span.attributes
    if attributes.get("gen_ai.operation.name") != "tool_call":
        return
    request = as_object(attributes.get("gen_ai.input.messages"))
    execution.call_id = as_name(attributes.get("gen_ai.tool.call_id") or request.get("callId"))
    set_arguments(execution, span, request.get("args"))
    recorded = as_name(attributes.get("gen_ai.output.messages"))
    completed = as_object(parse(recorded) or mend(recorded))
    response = as_object(completed.get("response"))
    for part in as_list(response.get("responseParts"))[:1]:
        returned = as_object(as_object(as_object(part).get("functionResponse")).get("response"))
        execution.result = read_result(first(returned, "error", "output"))
    said = (execution.result and execution.result.text) or ""
    if completed.get("status") == "cancelled":
        execution.error = Error("CancelledError", said)
    elif completed.get("status") == "error":
        execution.error = Error(as_name(response.get("errorType")), said)
