"""Arize's OpenInference conventions."""

import re

from rca.assembly.content.messages import read_entry, set_inputs, set_outputs
from rca.assembly.content.offers import read_definition, read_offer
from rca.assembly.content.payloads import set_arguments, set_result
from rca.assembly.content.values import as_name, as_object, first, flattened, has_no_gaps
from rca.assembly.records import Exchange, Execution, Role
from rca.model.spans import Span

MARKERS: tuple[str, ...] = ("openinference.span.kind", "llm.output_messages.", "llm.input_messages.", "tool.name")

_ROLES: dict[str, Role] = {"LLM": "model", "TOOL": "tool", "AGENT": "agent"}
_HAND_OFF = "handoff to "
_LOST_IN_FLATTENING = re.compile(
    r'_(?:tool_calls": \[\{|tool_result"|execution_result": ?\{|call"(?<!function_call")(?<!tool_call"))'
)
"""Calls that could not be parsed, and those that the provider ran."""


def role(span: Span) -> Role | None:
    kind = as_name(span.attributes.get("openinference.span.kind")).upper()
    if kind == "LLM" and "._prepare_" in span.name:
        # LlamaIndex marks every method of a model class as a request.
        return "other"
    if kind:
        return _ROLES.get(kind, None if "gen_ai.operation.name" in span.attributes else "other")
    # The kind is among the first attributes that an SDK drops at its cap.
    if "tool.name" in span.attributes:
        return None if "gen_ai.operation.name" in span.attributes else "tool"
    return "model" if span.dropped_attributes or "llm.output_messages.0.message.role" in span.attributes else None


def _tools_carry_ids(span: Span) -> bool:
    return not span.scope.startswith("openinference.instrumentation.") or span.scope.endswith("langchain")


def read_model(span: Span, parent: Span | None, exchange: Exchange) -> None:
    attributes = span.attributes
    exchange.tools_carry_ids = _tools_carry_ids(span)
    request, response = attributes.get("input.value"), attributes.get("output.value")
    # The raw payloads keep what flattening loses: attributes past the SDK's cap, and all but one of a message's
    # tool results with their error flags.
    if span.dropped_attributes or (type(request) is str and ('"tool_result"' in request or '"toolResult"' in request)):
        set_inputs(exchange, as_object(request) or None)
    if not exchange.inputs:
        exchange.inputs = flattened(span, "llm.input_messages.")
        set_inputs(exchange, request)

    raw = Exchange()
    outputs = flattened(span, "llm.output_messages.")
    if not outputs or span.dropped_attributes or (type(response) is str and _LOST_IN_FLATTENING.search(response)):
        set_outputs(raw, response)
    raw_has_calls = any(read_entry(item, "assistant").calls for item in raw.outputs)
    exchange.outputs = exchange.outputs or (raw.outputs if raw_has_calls else outputs or raw.outputs)

    if exchange.offer is None:
        tools = flattened(span, "llm.tools.")
        schemas = [attributes[name] for tool in tools for name in tool.names if name.endswith(".json_schema")]
        if schemas:
            exchange.offer = read_offer(schemas, span, has_no_gaps(tools))
        elif type(parameters := attributes.get("llm.invocation_parameters")) is str:
            exchange.offer = read_offer(first(as_object(parameters), "tools", "functions"), span)


def read_tool(span: Span, execution: Execution) -> None:
    attributes = span.attributes
    execution.tools_carry_ids = _tools_carry_ids(span)
    execution.tool = execution.tool or as_name(first(attributes, "tool.name", "tool_call.function.name"))
    if not execution.tool and span.name.startswith(_HAND_OFF):
        # The OpenAI Agents SDK offers a hand-off to the model under this name.
        execution.tool = "transfer_to_" + re.sub(r"\W", "_", span.name.removeprefix(_HAND_OFF)).lower()
    execution.call_id = (
        execution.call_id
        or as_name(first(attributes, "tool.id", "tool_call.id"))
        or as_name(first(as_object(attributes.get("metadata")), "lc_tool_call_id", "tool_call_id"))
    )
    if execution.arguments is None:
        set_arguments(execution, span, first(attributes, "tool_call.function.arguments", "input.value"))
        # LangChain records a lone argument without its name, and older versions record a Python repr.
        execution.exact = execution.exact and (execution.arguments == "{}" or bool(as_object(execution.arguments)))
    set_result(execution, span, attributes.get("output.value"))
    if execution.definition is None:
        schema = first(attributes, "tool.json_schema", "tool.parameters")
        # AutoGen's and the Vercel exporter's `tool.parameters` are the arguments.
        schema = None if schema == attributes.get("input.value") else schema
        execution.definition = read_definition(execution.tool or span.name, attributes.get("tool.description"), schema)
