"""OpenTelemetry's GenAI conventions, with content in attributes or in span events."""

from typing import Any

from rca.assembly.content.messages import set_inputs, set_outputs
from rca.assembly.content.offers import read_definition, read_offer
from rca.assembly.content.payloads import read_blocks, set_arguments, set_result
from rca.assembly.content.values import as_name, as_object, first, parse, was_cut
from rca.assembly.records import Exchange, Execution, RequestedCall, Role
from rca.model.calls import Error, Offer
from rca.model.spans import KIND_CLIENT, Event, Span

MARKERS: tuple[str, ...] = ("gen_ai.",)

_ROLES: dict[str, Role] = {
    "execute_tool": "tool",
    **dict.fromkeys(("chat", "generate_content", "text_completion", "call_llm", "responses"), "model"),
    **dict.fromkeys(("chat.completions", "chat.streaming_completions", "text.completions"), "model"),
    **dict.fromkeys(("invoke_agent", "invoke_workflow"), "agent"),
    **dict.fromkeys(("embeddings", "retrieval", "create_agent"), "other"),
}
_REPLY = frozenset(
    {"gen_ai.output.messages", "gen_ai.response.finish_reasons", "gen_ai.completion", "gen_ai.content.completion"}
)
"""Shows a model span that names no operation. The model's name does not: applications put it on any span."""
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


def role(span: Span) -> Role | None:
    attributes = span.attributes
    operation = attributes.get("gen_ai.operation.name")
    if type(operation) is str and (known := _ROLES.get(operation) or _ROLES.get(operation.strip().lower())):
        return known
    if operation is None and (known := _ROLES.get(span.name.partition(" ")[0])):
        return known
    if operation is not None:
        if "gen_ai.response.finish_reasons" in attributes:
            return "model"
    elif not _REPLY.isdisjoint(attributes) or any(event.name in _REPLY for event in span.events):
        return "tool" if "gen_ai.tool.call.arguments" in attributes else "model"
    elif span.kind == KIND_CLIENT and "gen_ai.request.model" in attributes and "gen_ai.system" in attributes:
        return "model"
    return "tool" if "gen_ai.tool.name" in attributes else None


def read_model(span: Span, parent: Span | None, exchange: Exchange) -> None:
    _read_content(span.attributes, span, exchange)
    if span.events:
        _read_events(span, exchange)
    reasons = span.attributes.get("gen_ai.response.finish_reasons")
    if reasons and not exchange.unparsed and "malformed_function_call" in str(reasons).lower():
        exchange.unparsed = (RequestedCall("", "", rejected=True),)


def agent_offer(span: Span) -> Offer | None:
    """Some frameworks list the tools on the agent's span and not on each request."""
    return read_offer(first(span.attributes, "gen_ai.tool.definitions", "gen_ai.agent.tools"), span)


def _read_content(attributes: dict[str, Any], span: Span, exchange: Exchange) -> None:
    set_inputs(exchange, attributes.get("gen_ai.input.messages") or attributes.get("gen_ai.prompt"))
    set_outputs(exchange, attributes.get("gen_ai.output.messages") or attributes.get("gen_ai.completion"))
    if exchange.instructions is None:
        exchange.instructions = attributes.get("gen_ai.system_instructions")
    if exchange.offer is None and (definitions := attributes.get("gen_ai.tool.definitions")):
        exchange.offer = read_offer(definitions, span)


def _read_events(span: Span, exchange: Exchange) -> None:
    inputs, outputs = [], []
    for event in span.events:
        if event.name in _MESSAGE_EVENTS:
            inputs.append(_event_message(event, _MESSAGE_EVENTS[event.name]))
        elif event.name == "gen_ai.choice":
            outputs.append(_event_message(event, "assistant"))
        elif event.name.startswith("gen_ai."):
            _read_content(event.attributes, span, exchange)
    exchange.inputs = exchange.inputs or inputs
    exchange.outputs = exchange.outputs or outputs


def _event_message(event: Event, role: str) -> dict[str, Any]:
    body = as_object(event.attributes.get("gen_ai.event.content")) or event.attributes
    if "message" in body:
        message = parse(body["message"])
        if type(message) is dict:
            return {"role": role, "tool_calls": body.get("tool_calls"), **message}
        body = {**body, "content": body["message"]}
    content = body.get("content")
    if type(content) is str and content.startswith('[{"text"'):
        body = {**body, "content": parse(content) or content}
    return {**body, "role": role}


def read_tool(span: Span, execution: Execution) -> None:
    attributes = span.attributes
    _read_call(attributes, span, execution)
    for event in span.events:
        if event.name == "gen_ai.tool.message":
            set_arguments(execution, span, event.attributes.get("content"))
        elif event.name == "gen_ai.choice" and execution.result is None:
            message = event.attributes.get("message")
            execution.result = read_blocks(message)
            execution.result.cut |= type(message) is str and was_cut(message, span)
        elif event.name.startswith("gen_ai."):
            _read_call(event.attributes, span, execution)
    if not execution.tool and span.name.startswith("execute_tool "):
        execution.tool = span.name.removeprefix("execute_tool ")
    if attributes.get("gen_ai.tool.status") == "error":
        execution.error = Error()
    elif deferral := attributes.get("pydantic_ai.tool.deferral.name"):
        # This names the exception that paused the call, which newer versions no longer record as one.
        execution.error = Error(as_name(deferral))
    if execution.definition is None:
        description, schema = attributes.get("gen_ai.tool.description"), attributes.get("gen_ai.tool.json_schema")
        execution.definition = read_definition(execution.tool, description, schema)


def _read_call(attributes: dict[str, Any], span: Span, execution: Execution) -> None:
    execution.tool = execution.tool or as_name(attributes.get("gen_ai.tool.name"))
    execution.call_id = execution.call_id or as_name(attributes.get("gen_ai.tool.call.id"))
    set_arguments(execution, span, attributes.get("gen_ai.tool.call.arguments"))
    set_result(execution, span, attributes.get("gen_ai.tool.call.result"))
    if execution.arguments is None and (part := _only_part(attributes.get("gen_ai.input.messages"))):
        set_arguments(execution, span, part.get("arguments"))
    if execution.result is None and (part := _only_part(attributes.get("gen_ai.output.messages"))):
        execution.result = read_blocks(first(part, "response", "result"))


def _only_part(messages: Any) -> dict[str, Any] | None:
    """Strands' newer convention records a tool's input and output as messages of one part."""
    match parse(messages):
        case [{"parts": [dict() as part]}]:
            return part
    return None
