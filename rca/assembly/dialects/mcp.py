"""OpenTelemetry's conventions for the Model Context Protocol, on the client's and the server's side."""

from rca.assembly.content.payloads import set_arguments, set_result
from rca.assembly.content.values import as_name, first
from rca.assembly.records import Exchange, Execution, Role
from rca.model.calls import Error
from rca.model.spans import Span

MARKERS: tuple[str, ...] = ("mcp.method.name",)


def role(span: Span) -> Role | None:
    return "tool" if span.attributes.get("mcp.method.name") == "tools/call" else "other"


def read_model(span: Span, parent: Span | None, exchange: Exchange) -> None:
    """MCP spans say nothing about the model."""


def read_tool(span: Span, execution: Execution) -> None:
    attributes = span.attributes
    # Where a framework traces the call itself, it adds these attributes to its own span.
    execution.over_mcp = True
    execution.tool = (
        execution.tool
        or as_name(first(attributes, "gen_ai.tool.name", "mcp.tool.name"))
        or span.name.partition("tools/call ")[2]
    )
    set_arguments(execution, span, attributes.get("mcp.tool.arguments"))
    set_result(execution, span, attributes.get("mcp.tool.result.content"))
    if attributes.get("mcp.tool.result.is_error") is True:
        execution.error = Error("tool_error")
