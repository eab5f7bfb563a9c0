"""Joins the tool spans that record one execution, such as a framework's span and the MCP spans under it."""

from msgspec.structs import astuple

from rca.assembly.dialects.layout import read_execution
from rca.assembly.dialects.network import read_errors
from rca.assembly.drafts import JoinedExecution, argument_values, plain_name
from rca.assembly.tree import Node
from rca.model.spans import FROM_LOG, KIND_SERVER

_MOST_CONCURRENT = 32
_CLOCK_SKEW_NS = 2_000_000
_LOG_DELAY_NS = 250_000_000
"""A span that was made from a log record has the time of the logging, a little after the call's."""


def read_executions(tools: list[Node]) -> tuple[list[JoinedExecution], dict[Node, JoinedExecution]]:
    """The executions in start order, and the execution of each tool span."""
    executions: list[JoinedExecution] = []
    execution_of: dict[Node, JoinedExecution] = {}
    wrapped: dict[Node, int] = {}
    for node in tools:
        execution = JoinedExecution(*astuple(read_execution(node.span, node.layout)))
        execution.nodes, execution.errors = [node], read_errors(node.span)
        flagged = execution.error
        if flagged is not None and not any(flagged.message in error.message for error in execution.errors):
            execution.errors.append(flagged)
        above = node.tool
        if above is not None and _wraps(above, execution_of[above], execution):
            outer = execution_of[above]
            # A second span directly under the same one is a retry, which settles how the call ended.
            del outer.errors[wrapped.setdefault(above, len(outer.errors)) :]
            _absorb(outer, execution)
            execution = outer
        else:
            executions.append(execution)
        execution_of[node] = execution
    if len(executions) > 1:
        executions.sort(key=lambda execution: execution.span.start_ns)
        if len({_recorder(execution.nodes[0]) for execution in executions}) > 1:
            executions = _without_duplicates(executions, execution_of)
    return executions, execution_of


def _recorder(node: Node) -> tuple[str, bool, bool]:
    return node.span.scope, node.span.kind == KIND_SERVER, "mcp.method.name" in node.span.attributes


def _wraps(above: Node, outer: JoinedExecution, inner: JoinedExecution) -> bool:
    """Whether a tool span under another records the same call, and not one that the outer tool made."""
    node = inner.nodes[0]
    if node.holder is not None and node.holder.role == "model":
        return False
    if inner.is_phase:
        return node.parent is above
    name, inner_name = plain_name(outer.tool), plain_name(inner.tool)
    if outer.call_id and inner.call_id and not inner.over_mcp:
        return outer.call_id == inner.call_id and (name.endswith(inner_name) or inner_name.endswith(name))
    if inner.over_mcp and above.span.kind != KIND_SERVER:
        # Clients prefix a tool's name with its server's, and a client span has only its own server span under it.
        is_server_side = "mcp.method.name" in above.span.attributes and node.span.kind == KIND_SERVER
        return is_server_side or name.endswith(inner_name) or not name
    if name != inner_name:
        return False
    return _recorder(above) != _recorder(node) or above.span.name != node.span.name or _agree(outer, inner)


def _agree(outer: JoinedExecution, inner: JoinedExecution) -> bool:
    if outer.arguments is None or inner.arguments is None:
        return False
    return argument_values(outer.arguments) == argument_values(inner.arguments)


def _absorb(outer: JoinedExecution, inner: JoinedExecution) -> None:
    outer.nodes += inner.nodes
    outer.errors += inner.errors
    outer.tool, outer.call_id = outer.tool or inner.tool, outer.call_id or inner.call_id
    if inner.arguments is not None and (outer.arguments is None or (inner.exact and not outer.exact)):
        outer.arguments, outer.exact = inner.arguments, inner.exact
    outer.rejected |= inner.rejected
    outer.result, outer.definition = outer.result or inner.result, outer.definition or inner.definition
    if inner.result is not None and inner.result.error and inner.result is not outer.result:
        outer.errors.append(inner.result.error)


def _without_duplicates(
    executions: list[JoinedExecution], execution_of: dict[Node, JoinedExecution]
) -> list[JoinedExecution]:
    """Joins duplicates that are not nested, because a span between them is late or an instrumentor sets no parent."""
    kept: list[JoinedExecution] = []
    by_tool: dict[str, list[JoinedExecution]] = {}
    for execution in sorted(executions, key=lambda one: one.span.start_ns - _delay(one)):
        same_tool = by_tool.setdefault(plain_name(execution.tool), [])
        around = [other for other in same_tool[-_MOST_CONCURRENT:] if _may_be_duplicates(other, execution)]
        if len(around) > 1:
            call_id = execution.call_id
            around = (
                [other for other in around if call_id and other.call_id == call_id]
                or [other for other in around if _agree(other, execution)]
                or around
            )
        if not around:
            same_tool.append(execution)
            kept.append(execution)
        elif len(around) == 1:
            _absorb(around[0], execution)
            execution_of.update(dict.fromkeys(execution.nodes, around[0]))
        # If it could duplicate any of several, it is dropped, since its details might go to the wrong one.
    return sorted(kept, key=lambda execution: execution.span.start_ns)


def _delay(execution: JoinedExecution) -> int:
    return _LOG_DELAY_NS if FROM_LOG in execution.span.attributes else 0


def _may_be_duplicates(outer: JoinedExecution, inner: JoinedExecution) -> bool:
    node = inner.nodes[0]
    is_outside = inner.span.end_ns > outer.span.end_ns + _CLOCK_SKEW_NS or inner.span.start_ns >= outer.span.end_ns
    # A program may log its calls only when the slowest of their batch has ended.
    if is_outside and not (FROM_LOG in inner.span.attributes and _agree(outer, inner)):
        return False
    if node.tool is not outer.nodes[0].tool or any(_recorder(known) == _recorder(node) for known in outer.nodes[:8]):
        return False
    if outer.call_id and inner.call_id:
        return outer.call_id == inner.call_id
    return outer.arguments is None or inner.arguments is None or _agree(outer, inner)
