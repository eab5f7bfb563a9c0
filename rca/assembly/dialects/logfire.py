"""Logfire's OpenAI, Anthropic and Agents SDK integrations, and pydantic-ai's older instrumentation versions."""

from rca.assembly.content.messages import set_inputs, set_outputs
from rca.assembly.content.offers import read_offer
from rca.assembly.content.payloads import set_arguments, set_result
from rca.assembly.content.values import as_list, as_name, as_object, first
from rca.assembly.records import Exchange, Execution, Role
from rca.model.spans import Span

MARKERS: tuple[str, ...] = ("logfire.", "tool_arguments", "tool_response", "model_request_parameters")

_AGENTS_SDK_TOOL = "Function: {name}"


def role(span: Span) -> Role | None:
    attributes = span.attributes
    if attributes.get("logfire.span_type") == "pending_span":
        # Announces a span that will be sent again, whole, when it ends.
        return "other"
    template = as_name(attributes.get("logfire.msg_template"))
    if template == _AGENTS_SDK_TOOL:
        return "tool"
    if "request_data" in attributes and not template.startswith(("Embedding", "Image")):
        return "model"
    return "agent" if template.startswith("Agent run") or span.name == "agent run" else None


def read_model(span: Span, parent: Span | None, exchange: Exchange) -> None:
    attributes = span.attributes
    if "gen_ai.input.messages" not in attributes:
        events = [event for event in as_list(attributes.get("events")) if type(event) is dict]
        request = as_object(attributes.get("request_data"))
        set_inputs(exchange, attributes.get("raw_input"))
        set_inputs(exchange, [event for event in events if event.get("event.name") != "gen_ai.choice"])
        set_inputs(exchange, first(request, "messages", "input"))
    if "gen_ai.output.messages" not in attributes:
        set_outputs(exchange, as_object(attributes.get("response")).get("output"))
        events = [event for event in as_list(attributes.get("events")) if type(event) is dict]
        set_outputs(exchange, [event for event in events if event.get("event.name") == "gen_ai.choice"])
        set_outputs(exchange, as_object(attributes.get("response_data")).get("message"))
    if exchange.offer is None and "gen_ai.tool.definitions" not in attributes:
        payload = as_object(first(attributes, "response", "request_data"))
        exchange.offer = read_offer(attributes.get("model_request_parameters") or payload.get("tools"), span)


def read_tool(span: Span, execution: Execution) -> None:
    attributes = span.attributes
    if attributes.get("logfire.msg_template") == _AGENTS_SDK_TOOL:
        execution.tool = execution.tool or as_name(attributes.get("name"))
        set_arguments(execution, span, attributes.get("input"))
        set_result(execution, span, attributes.get("output"))
    set_arguments(execution, span, attributes.get("tool_arguments"))
    set_result(execution, span, attributes.get("tool_response"))
