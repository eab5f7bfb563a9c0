"""Traceloop's OpenLLMetry: its entity spans, and the flattened messages of its older versions."""

from typing import Any

from rca.assembly.content.messages import read_entry
from rca.assembly.content.offers import read_offer
from rca.assembly.content.payloads import set_arguments, set_result
from rca.assembly.content.values import as_name, as_object, first, flattened, has_no_gaps, parse
from rca.assembly.records import Exchange, Execution, RequestedCall, Role
from rca.model.spans import Span

MARKERS: tuple[str, ...] = ("traceloop.", "llm.request.", "gen_ai.prompt.", "gen_ai.completion.")

_ROLES: dict[str, Role] = {"tool": "tool", "agent": "agent", "workflow": "agent"}
_PROPERTY = "traceloop.association.properties."
_DEEPEST_STATE = 6


def role(span: Span) -> Role | None:
    attributes = span.attributes
    request_type = attributes.get("llm.request.type")
    if request_type is not None:
        return "model" if request_type in ("chat", "completion") else "other"
    if "gen_ai.completion.0.role" in attributes or "gen_ai.completion.0.finish_reason" in attributes:
        return "model"
    if attributes.get("gen_ai.operation.name") == "chat":
        return None
    return _ROLES.get(as_name(attributes.get("traceloop.span.kind")))


def read_model(span: Span, parent: Span | None, exchange: Exchange) -> None:
    if "gen_ai.input.messages" not in span.attributes:
        exchange.inputs = exchange.inputs or flattened(span, "gen_ai.prompt.")
    if "gen_ai.output.messages" not in span.attributes:
        exchange.outputs = exchange.outputs or flattened(span, "gen_ai.completion.")
    if exchange.offer is None and "gen_ai.tool.definitions" not in span.attributes:
        functions = flattened(span, "llm.request.functions.")
        exchange.offer = read_offer([function.nested() for function in functions], span, has_no_gaps(functions))
    if parent is not None:
        exchange.unparsed = exchange.unparsed or _invalid_calls(span, parent)


def _invalid_calls(span: Span, parent: Span) -> tuple[RequestedCall, ...]:
    """LangChain's unparsable calls are recorded only in the output of the task around the model span."""
    output = first(parent.attributes, "traceloop.entity.output", "gen_ai.task.output")
    if type(output) is not str or '"invalid_tool_call"' not in output:
        return ()
    given = str(first(parent.attributes, "traceloop.entity.input", "gen_ai.task.input"))
    response_id = span.attributes.get("gen_ai.response.id")
    return tuple(
        call
        for message in _messages_with_invalid_calls(parse(output), 0)
        if response_id is None or as_object(message.get("response_metadata")).get("id", response_id) == response_id
        for call in read_entry(message, "assistant").calls
        if call.rejected and not (call.call_id and f'"{call.call_id}"' in given)
    )


def _messages_with_invalid_calls(state: Any, depth: int) -> list[dict[str, Any]]:
    if type(state) is dict and state.get("invalid_tool_calls"):
        return [state]
    if depth > _DEEPEST_STATE or not isinstance(state, dict | list):
        return []
    children = state.values() if isinstance(state, dict) else state
    return [message for child in children for message in _messages_with_invalid_calls(child, depth + 1)]


def read_tool(span: Span, execution: Execution) -> None:
    attributes = span.attributes
    execution.tool = execution.tool or as_name(first(attributes, "gen_ai.tool.name", "traceloop.entity.name"))
    execution.call_id = execution.call_id or as_name(
        first(attributes, "gen_ai.tool.call.id", _PROPERTY + "lc_tool_call_id")
    )
    arguments = first(attributes, "gen_ai.tool.call.arguments", "traceloop.entity.input")
    if (wrapper := as_object(arguments)).keys() == {"tool_name", "arguments"}:
        arguments, execution.over_mcp = wrapper["arguments"], True
    set_arguments(execution, span, arguments)
    result = first(attributes, "gen_ai.tool.call.result", "traceloop.entity.output")
    if (wrapper := as_object(result)).keys() == {"output", "kwargs"}:
        result = wrapper["output"]
    set_result(execution, span, result)
