"""Works out from a span's attribute names which dialects it speaks and where its values are.

An instrumentor writes the same names span after span, so this is done once for each list of names.
"""

from functools import lru_cache
from typing import Any

from msgspec import Struct

from rca.assembly.content.values import as_count, as_object, first
from rca.assembly.dialects import (
    adk,
    claude_code,
    gemini_cli,
    genai,
    identity,
    langfuse,
    litellm,
    logfire,
    mastra,
    mcp,
    network,
    openinference,
    openlit,
    openllmetry,
    spring_ai,
    vercel,
)
from rca.assembly.records import Dialect, Exchange, Execution, Role
from rca.model.calls import Error
from rca.model.deployment import SERVICE, service_name
from rca.model.spans import Span

DIALECTS: tuple[Dialect, ...] = (
    mcp, claude_code, gemini_cli, spring_ai, vercel, openllmetry, logfire, adk, openinference, langfuse, mastra, genai,
    openlit, litellm,
)  # fmt: skip
"""Frameworks store their own wrappers under the GenAI attribute names, so their dialects come before `genai`."""

_MOST_NAMES_CACHED = 160
_MERGED_TOOLS = ("(merged tools)", "(merged)")
_NO_SUCH_TOOL = "Tool not found"
"""ADK's description of the stand-in that it runs for an unknown tool."""
_NO_ID = frozenset({"<not specified>", "unknown", "None", "null", "N/A"})


class Layout(Struct, gc=False):
    dialects: tuple[Dialect, ...]
    context: tuple[tuple[str, str], ...]
    """Pairs of an attribute and our name for it, an alias before the name that outranks it."""
    metadata: str | None
    input_tokens: str | None
    output_tokens: str | None
    has_tokens: bool
    cost: str | None
    has_request: bool
    has_decision_or_feedback: bool


def layout_of(attributes: dict[str, Any], extra: tuple[str, ...] = ()) -> Layout:
    if len(attributes) <= _MOST_NAMES_CACHED:
        return _layout(tuple(attributes), extra)
    # A flattened history has a new list of names in every request; its first message is enough to tell.
    return _layout(tuple(filter(_decides_layout, attributes)), extra)


@lru_cache(maxsize=65536)
def _decides_layout(name: str) -> bool:
    return not name.startswith(("llm.input_messages.", "gen_ai.prompt.", "llm.tools.")) or name.split(".")[2] == "0"


@lru_cache(maxsize=2048)
def _layout(names: tuple[str, ...], extra: tuple[str, ...]) -> Layout:
    present = frozenset(names)
    context = [(name, ours) for name in names if (ours := identity.our_name(name, extra))]
    input_tokens = next((name for name in identity.INPUT_TOKENS if name in present), None)
    output_tokens = next((name for name in identity.OUTPUT_TOKENS if name in present), None)
    return Layout(
        dialects=tuple(dialect for dialect in DIALECTS if any(name.startswith(dialect.MARKERS) for name in names)),
        context=tuple(sorted(context, key=lambda pair: (pair[0] == pair[1], pair[0]))),
        metadata=next((name for name in identity.METADATA if name in present), None),
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        has_tokens=bool(input_tokens or output_tokens) or identity.USAGE in present,
        cost=next((name for name in identity.COST if name in present), None),
        has_request=not present.isdisjoint(network.MARKERS),
        has_decision_or_feedback=not present.isdisjoint(
            ("rca.routing.candidates", "rca.task.success", "rca.expected_tool")
        ),
    )


def read_role(span: Span, layout: Layout) -> Role:
    for dialect in layout.dialects:
        if role := dialect.role(span):
            # ADK sums up parallel calls in one more tool span.
            return "other" if role == "tool" and span.attributes.get("gen_ai.tool.name") in _MERGED_TOOLS else role
    if layout.has_request and network.is_request(span):
        return "http"
    # Claude Code's attribute names are common words, which any program may use.
    return "tool" if layout.dialects in ((), (claude_code,)) and span.name.startswith("execute_tool ") else "other"


def read_exchange(span: Span, layout: Layout, parent: Span | None) -> Exchange:
    exchange = Exchange()
    for dialect in layout.dialects:
        dialect.read_model(span, parent, exchange)
    return exchange


def read_execution(span: Span, layout: Layout) -> Execution:
    execution = Execution()
    for dialect in layout.dialects:
        dialect.read_tool(span, execution)
    if not execution.tool and not execution.over_mcp and not execution.is_phase:
        execution.tool = span.name.removeprefix("execute_tool ")
    if execution.call_id in _NO_ID:
        execution.call_id = ""
    if execution.definition is not None and execution.definition.description == _NO_SUCH_TOOL:
        execution.error, execution.definition = Error(message=_NO_SUCH_TOOL), None
    return execution


def read_tokens(span: Span, layout: Layout) -> tuple[int, int]:
    attributes = span.attributes
    if layout.input_tokens or layout.output_tokens:
        return as_count(attributes.get(layout.input_tokens or "")), as_count(attributes.get(layout.output_tokens or ""))
    usage = as_object(attributes.get(identity.USAGE))
    return (
        as_count(first(usage, "input", "input_tokens", "prompt_tokens")),
        as_count(first(usage, "output", "output_tokens", "completion_tokens")),
    )


def read_context(attributes: dict[str, Any], layout: Layout, extra: tuple[str, ...]) -> dict[str, str]:
    """The user, session and dimensions that a span or a resource names."""
    values = identity.read_metadata(attributes[layout.metadata], extra) if layout.metadata else {}
    for name, ours in layout.context:
        value = attributes[name]
        if type(value) is not str or name != ours:
            value = identity.as_dimension(value)
        if value and (ours != SERVICE or service_name(value)):
            values[ours] = value
    return values
