"""Claude Code's own spans. A tool's span only names the tool, and its children say how the call ended."""

from rca.assembly.content.payloads import set_result
from rca.assembly.content.values import as_name, as_text, first
from rca.assembly.records import Exchange, Execution, Role
from rca.model.calls import Error
from rca.model.spans import STATUS_ERROR, Span

MARKERS: tuple[str, ...] = ("span.type", "tool_name")

_TOOL, _RUN, _PERMISSION = "claude_code.tool", "claude_code.tool.execution", "claude_code.tool.blocked_on_user"
_ROLES: dict[str, Role] = {_TOOL: "tool", "claude_code.llm_request": "model", "claude_code.interaction": "agent"}
_ARGUMENTS = {
    "file_path": "file_path",
    "full_command": "command",
    "skill_name": "skill",
    "subagent_type": "subagent_type",
}
"""Only these few arguments are recorded."""


def role(span: Span) -> Role | None:
    if span.name in (_RUN, _PERMISSION):
        return "tool" if _error(span) else "other"
    return _ROLES.get(span.name)


def _error(span: Span) -> Error | None:
    attributes = span.attributes
    if span.name == _PERMISSION:
        refused = attributes.get("decision") in ("reject", "cancelled")
        return Error(message="The tool call was rejected.") if refused else None
    if span.status == STATUS_ERROR or attributes.get("success") in (False, "false"):
        return Error(as_name(attributes.get("error_class")), as_name(attributes.get("error")))
    return None


def read_model(span: Span, parent: Span | None, exchange: Exchange) -> None:
    """Its model spans hold no messages."""


def read_tool(span: Span, execution: Execution) -> None:
    if span.name not in (_TOOL, _RUN, _PERMISSION):
        return
    attributes = span.attributes
    execution.tool = as_name(attributes.get("tool_name"))
    execution.call_id = as_name(attributes.get("tool_use_id"))
    execution.error, execution.is_phase = _error(span), span.name != _TOOL
    if known := {ours: attributes[name] for name, ours in _ARGUMENTS.items() if name in attributes}:
        execution.arguments, execution.exact = as_text(known), False
    for event in span.events:
        # For a tool that writes, `content` is what it was given.
        if event.name == "tool.output" and execution.tool != "Write":
            set_result(execution, span, first(event.attributes, "output", "content"))
