"""Google's Agent Development Kit, whose legacy schema keeps whole Gemini requests and responses."""

from rca.assembly.content.messages import set_inputs, set_outputs
from rca.assembly.content.offers import read_offer
from rca.assembly.content.payloads import set_arguments, set_result
from rca.assembly.content.values import as_name, as_object
from rca.assembly.records import Exchange, Execution, RequestedCall, Role
from rca.model.spans import Span

MARKERS: tuple[str, ...] = ("gcp.vertex.agent.",)

_WITHHELD = (None, "{}", "N/A", "<not specified>")
"""What stands in an attribute when content capture is off or the tool raised."""
_MALFORMED_CALLS = "were not a valid JSON object: "


def role(span: Span) -> Role | None:
    if span.attributes.get("gcp.vertex.agent.llm_request") not in _WITHHELD:
        return "model"
    return None


def read_model(span: Span, parent: Span | None, exchange: Exchange) -> None:
    request = as_object(span.attributes.get("gcp.vertex.agent.llm_request"))
    response = as_object(span.attributes.get("gcp.vertex.agent.llm_response"))
    config = as_object(request.get("config"))
    set_inputs(exchange, request.get("contents"))
    set_outputs(exchange, response.get("content"))
    exchange.instructions = exchange.instructions or config.get("system_instruction")
    exchange.offer = exchange.offer or read_offer(config.get("tools"), span)
    if "MALFORMED_FUNCTION_CALL" in (response.get("error_code"), response.get("finish_reason")):
        tools = as_name(response.get("error_message")).partition(_MALFORMED_CALLS)[2]
        exchange.unparsed = tuple(RequestedCall("", tool.strip(), rejected=True) for tool in tools.split(","))


def read_tool(span: Span, execution: Execution) -> None:
    if (arguments := span.attributes.get("gcp.vertex.agent.tool_call_args")) not in _WITHHELD:
        set_arguments(execution, span, arguments)
    response = span.attributes.get("gcp.vertex.agent.tool_response")
    if response not in _WITHHELD and as_object(response) != {"result": "<not specified>"}:
        set_result(execution, span, response)
