"""Says why spans that look like an agent's give no call."""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from rca.assembly.content.messages import read_entry
from rca.assembly.dialects.gemini_cli import hides_its_ending
from rca.assembly.dialects.network import read_request
from rca.assembly.drafts import Turn
from rca.assembly.signals.model_errors import flagged_errors
from rca.assembly.tree import Node, build_tree
from rca.assembly.turns import read_turns
from rca.model.spans import Span
from rca.model.text import text_of

_TOOL_NAME = re.compile(r"(?i)(?:^|[._])(?:tool|function)[._]?(?:name|call|use)")
_TOOL_SPAN = re.compile(r"(?i)(?:^|[\W_])tools?(?:$|[\W_]|call|use)")
_AGENT_ATTRIBUTES = ("gen_ai.", "llm.", "ai.", "openinference.", "langfuse.", "langsmith.", "traceloop.", "mlflow.")
_MODEL_API = re.compile(r"/chat/completions|/v1/(?:messages|responses)\b|(?i:generateContent)|/model/.+/converse")
_CALL_IN_REPLY = re.compile(
    r'<(?:tool_call|tool_use|function_calls|invoke)\b|"tool_?(?:name|call_?id)": ?"', re.IGNORECASE
)
_FINISH_REASONS = ("gen_ai.response.finish_reasons", "gen_ai.completion.0.finish_reason", "stop_reason")
_TURN_ON_CONTENT = (
    "Turn on the recording of messages (often OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true), send logs as "
    "well as traces, or instrument the framework that runs the tools."
)
_LONGEST_NAME = 80


class Cause(Struct, frozen=True):
    text: str
    calls_were_made: bool = False
    """The spans show that tools were called, so this is not just an agent that needed none."""


def why_no_calls(traces: Iterable[Sequence[Span]]) -> Cause | None:
    """The likeliest cause for traces that have no call, or None if nothing in them looks like an agent."""
    forests = [build_tree(spans) for spans in traces]
    nodes = [node for forest in forests for node in forest]
    turns = [turn for forest in forests for turn in read_turns([one for one in forest if one.role == "model"])[0]]
    unread = [turn.node.span for turn in turns if not any(reply.text or reply.calls for reply in turn.replies)]
    if any(str(event.attributes.get("event.name")).startswith("codex.") for one in nodes for event in one.span.events):
        return Cause("Codex reports tool calls in its logs, and only its traces arrived. Set `exporter` under [otel].")
    if any(hides_its_ending(node.span) for node in nodes):
        return Cause("Gemini CLI says how a tool call ended in its logs, and only its traces arrived. Send both.", True)
    if any(_asked_for_tools(span) for span in unread):
        return Cause(
            f"The model asked for tools, but neither its replies nor the tools are recorded. {_TURN_ON_CONTENT}", True
        )
    looks_like_agent = any(name.startswith(_AGENT_ATTRIBUTES) for node in nodes for name in node.span.attributes)
    for node in nodes:
        named = node.role == "other" and any(map(_TOOL_NAME.search, node.span.attributes))
        if named or (looks_like_agent and not node.layout.dialects and _TOOL_SPAN.search(node.span.name)):
            return Cause(
                f"The span {node.span.name[:_LONGEST_NAME]!r} looks like a tool's, but follows no convention that is "
                "read. Give it gen_ai.operation.name=execute_tool and gen_ai.tool.name.",
                named,
            )
    if turns and all(flagged_errors(turn.node.span) for turn in turns):
        return Cause("The requests to the model failed, so it asked for no tool.")
    if turns and len(unread) * 2 > len(turns):
        return Cause(f"The model's replies are missing or redacted, and no span is a tool's. {_TURN_ON_CONTENT}")
    if any(map(_has_unread_call, turns)):
        return Cause("The model asked for tools, but its replies are in a form that is not read.", True)
    if turns:
        return Cause("The model's replies are recorded, and none asks for a tool.")
    if looks_like_agent:
        return Cause(
            "No span is a model's request or a tool's. Instrument the model's client or the agent's framework."
        )
    if any(map(_calls_a_model, nodes)):
        return Cause("Requests to a model are traced only as HTTP. Add the instrumentor for your framework or client.")
    return None


def _asked_for_tools(span: Span) -> bool:
    return any("tool" in str(span.attributes.get(name, "")).lower() for name in _FINISH_REASONS)


def _has_unread_call(turn: Turn) -> bool:
    """Local models write their calls in the reply's text, and some programs keep them in fields of their own."""
    return (
        _asked_for_tools(turn.node.span)
        or any(_CALL_IN_REPLY.search(text_of(reply) or "") for reply in turn.exchange.outputs)
        or any(read_entry(message).results for message in turn.exchange.inputs[-1:])
    )


def _calls_a_model(node: Node) -> bool:
    return node.role == "http" and _MODEL_API.search(read_request(node.span).target) is not None
