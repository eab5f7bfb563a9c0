"""The Vercel AI SDK's own `ai.*` telemetry, up to version 6."""

from rca.assembly.content.messages import set_inputs
from rca.assembly.content.offers import read_offer
from rca.assembly.content.payloads import set_arguments, set_result
from rca.assembly.content.values import as_name, first
from rca.assembly.records import Exchange, Execution, Role
from rca.model.spans import Span

MARKERS: tuple[str, ...] = ("ai.operationId", "ai.toolCall.", "ai.response.", "ai.prompt")


def role(span: Span) -> Role | None:
    if "ai.toolCall.name" in span.attributes:
        return "tool"
    operation = as_name(span.attributes.get("ai.operationId")) or span.name
    if operation.endswith((".doGenerate", ".doStream")):
        return "model"
    return "agent" if operation.startswith(("ai.generate", "ai.stream")) else None


def read_model(span: Span, parent: Span | None, exchange: Exchange) -> None:
    attributes = span.attributes
    set_inputs(exchange, attributes.get("ai.prompt.messages"))
    text = first(attributes, "ai.response.text", "ai.result.text")
    calls = first(attributes, "ai.response.toolCalls", "ai.result.toolCalls")
    if not exchange.outputs and (text or calls):
        exchange.outputs = [{"role": "assistant", "content": text, "tool_calls": calls}]
    exchange.offer = exchange.offer or read_offer(attributes.get("ai.prompt.tools"), span)


def read_tool(span: Span, execution: Execution) -> None:
    attributes = span.attributes
    execution.tool = execution.tool or as_name(attributes.get("ai.toolCall.name"))
    execution.call_id = execution.call_id or as_name(attributes.get("ai.toolCall.id"))
    set_arguments(execution, span, first(attributes, "ai.toolCall.args", "ai.toolCall.input"))
    set_result(execution, span, first(attributes, "ai.toolCall.result", "ai.toolCall.output"))
