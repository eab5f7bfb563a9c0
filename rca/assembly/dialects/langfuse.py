"""The Langfuse SDK's observations."""

from typing import Any

from rca.assembly.content.messages import set_inputs, set_outputs
from rca.assembly.content.offers import read_offer
from rca.assembly.content.payloads import set_arguments, set_result
from rca.assembly.content.values import as_name, as_object, first, parse, unquoted
from rca.assembly.records import Exchange, Execution, Role
from rca.model.calls import Error
from rca.model.spans import Span

MARKERS: tuple[str, ...] = ("langfuse.observation.",)

_ROLES: dict[str, Role] = {"generation": "model", "tool": "tool", "agent": "agent"}
_METADATA = "langfuse.observation.metadata"


def role(span: Span) -> Role | None:
    return _ROLES.get(as_name(span.attributes.get("langfuse.observation.type")).lower())


def read_model(span: Span, parent: Span | None, exchange: Exchange) -> None:
    recorded = span.attributes.get("langfuse.observation.input")
    request = parse(recorded)
    tools: Any = None
    if type(request) is list:
        # The LangChain handler appends the offered tools to the messages.
        tools = [message["content"] for message in request if _is_definition(message)]
        request = [message for message in request if not _is_definition(message)]
    elif type(request) is dict:
        tools = first(request, "tools", "functions")
    set_inputs(exchange, recorded if request is None else request)
    set_outputs(exchange, span.attributes.get("langfuse.observation.output"))
    exchange.offer = exchange.offer or read_offer(tools, span)


def _is_definition(message: Any) -> bool:
    if type(message) is not dict or message.get("role") != "tool" or "tool_call_id" in message:
        return False
    content = message.get("content")
    return type(content) is dict and bool(content.keys() & {"function", "input_schema", "parameters"})


def read_tool(span: Span, execution: Execution) -> None:
    attributes = span.attributes
    execution.call_id = execution.call_id or unquoted(
        first(attributes, f"{_METADATA}.tool_call_id", f"{_METADATA}.lc_tool_call_id")
        or as_object(attributes.get(_METADATA)).get("tool_call_id")
    )
    if execution.arguments is None:
        set_arguments(execution, span, attributes.get("langfuse.observation.input"))
        execution.exact = execution.exact and (execution.arguments == "{}" or bool(as_object(execution.arguments)))
    set_result(execution, span, attributes.get("langfuse.observation.output"))
    if attributes.get("langfuse.observation.level") == "ERROR":
        execution.error = Error(message=as_name(attributes.get("langfuse.observation.status_message")))
