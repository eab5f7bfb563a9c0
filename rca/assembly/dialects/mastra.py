"""Mastra, whose spans follow the GenAI conventions until a call waits for approval."""

from rca.assembly.content.messages import set_inputs
from rca.assembly.content.payloads import set_arguments
from rca.assembly.content.values import as_list, as_name, as_object
from rca.assembly.records import Exchange, Execution, Role
from rca.model.calls import Error
from rca.model.spans import Span

_KIND = "mastra.span.type"
_CHUNK = "mastra.model_chunk.output"

MARKERS: tuple[str, ...] = (_KIND,)


def role(span: Span) -> Role | None:
    attributes = span.attributes
    is_unprompted = "gen_ai.output.messages" in attributes and "gen_ai.input.messages" not in attributes
    if is_unprompted and attributes.get("mastra.metadata.resumed") and attributes.get(_KIND) == "model_inference":
        # A resumed step repeats the reply that asked for its calls, once they have run.
        return "other"
    # A suspended step records no reply, so the chunk that asks for approval is the first record of its call.
    chunk = attributes.get(_CHUNK)
    asks = type(chunk) is str and '"resumeSchema"' in chunk and '"suspendPayload"' not in chunk
    return "tool" if asks and "toolName" in as_object(chunk) else None


def read_model(span: Span, parent: Span | None, exchange: Exchange) -> None:
    history = span.attributes.get("gen_ai.input.messages")
    if type(history) is str and "[tool-result: " in history:
        # These placeholders stand for failures as well as successes, and would be read as what the tool returned.
        set_inputs(exchange, [message for message in as_list(history) if as_object(message).get("role") != "tool"])


def read_tool(span: Span, execution: Execution) -> None:
    if chunk := as_object(span.attributes.get(_CHUNK)):
        execution.tool, execution.call_id = as_name(chunk.get("toolName")), as_name(chunk.get("toolCallId"))
        set_arguments(execution, span, chunk.get("args"))
        execution.error = Error("ApprovalRequired")
