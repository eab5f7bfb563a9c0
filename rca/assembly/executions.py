"""Groups tool spans into runs: a framework's span and the MCP client's and server's under it are one."""

from rca.assembly.dialects.layout import read_execution
from rca.assembly.dialects.network import read_errors
from rca.assembly.drafts import Run, argument_values, plain_name
from rca.assembly.records import Execution
from rca.assembly.tree import Node
from rca.model.spans import KIND_SERVER

_MOST_CONCURRENT = 32
_CLOCK_SKEW_NS = 2_000_000


def read_runs(tools: list[Node]) -> tuple[list[Run], dict[Node, Run]]:
    """The runs in start order, and the run of each tool span."""
    runs: list[Run] = []
    run_of: dict[Node, Run] = {}
    wrapped: dict[Node, int] = {}
    for node in tools:
        execution = read_execution(node.span, node.layout)
        errors = read_errors(node.span)
        flagged = execution.error
        if flagged is not None and not any(flagged.message in error.message for error in errors):
            errors.append(flagged)
        run = Run([node], execution, errors)
        above = node.tool
        if above is not None and _wraps(above, run_of[above], run):
            outer = run_of[above]
            # A second span directly under the same one is a retry, which settles how the call ended.
            del outer.errors[wrapped.setdefault(above, len(outer.errors)) :]
            _absorb(outer, run)
            run = outer
        else:
            runs.append(run)
        run_of[node] = run
    if len(runs) > 1:
        runs.sort(key=lambda run: run.nodes[0].span.start_ns)
        if len({_recorder(run.nodes[0]) for run in runs}) > 1:
            runs = _without_twins(runs, run_of)
    return runs, run_of


def _recorder(node: Node) -> tuple[str, bool, bool]:
    return node.span.scope, node.span.kind == KIND_SERVER, "mcp.method.name" in node.span.attributes


def _wraps(above: Node, outer: Run, inner: Run) -> bool:
    """Whether a tool span under another records the same call, and not one that the outer tool made."""
    one, other, node = outer.execution, inner.execution, inner.nodes[0]
    if node.holder is not None and node.holder.role == "model":
        return False
    name, inner_name = plain_name(one.tool), plain_name(other.tool)
    if one.call_id and other.call_id and not other.over_mcp:
        return one.call_id == other.call_id and (name.endswith(inner_name) or inner_name.endswith(name))
    if other.over_mcp and above.span.kind != KIND_SERVER:
        # Clients prefix a tool's name with its server's, and a client span has only its own server span under it.
        is_server_side = "mcp.method.name" in above.span.attributes and node.span.kind == KIND_SERVER
        return is_server_side or name.endswith(inner_name) or not name
    if name != inner_name:
        return False
    return _recorder(above) != _recorder(node) or above.span.name != node.span.name or _agree(one, other)


def _agree(one: Execution, other: Execution) -> bool:
    if one.arguments is None or other.arguments is None:
        return False
    return argument_values(one.arguments) == argument_values(other.arguments)


def _absorb(outer: Run, inner: Run) -> None:
    one, other = outer.execution, inner.execution
    outer.nodes += inner.nodes
    outer.errors += inner.errors
    one.tool, one.call_id = one.tool or other.tool, one.call_id or other.call_id
    if other.arguments is not None and (one.arguments is None or (other.exact and not one.exact)):
        one.arguments, one.exact = other.arguments, other.exact
    one.rejected |= other.rejected
    one.result, one.definition = one.result or other.result, one.definition or other.definition
    if other.result is not None and other.result.error and other.result is not one.result:
        outer.errors.append(other.result.error)


def _without_twins(runs: list[Run], run_of: dict[Node, Run]) -> list[Run]:
    """Joins the spans of one call that the tree does not: a link is late, or an instrumentor sets no context."""
    kept: list[Run] = []
    by_tool: dict[str, list[Run]] = {}
    for run in runs:
        namesakes = by_tool.setdefault(plain_name(run.execution.tool), [])
        around = [other for other in namesakes[-_MOST_CONCURRENT:] if _may_be_twins(other, run)]
        if len(around) > 1:
            call_id = run.execution.call_id
            around = (
                [other for other in around if call_id and other.execution.call_id == call_id]
                or [other for other in around if _agree(other.execution, run.execution)]
                or around
            )
        if not around:
            namesakes.append(run)
            kept.append(run)
        elif len(around) == 1:
            _absorb(around[0], run)
            run_of.update(dict.fromkeys(run.nodes, around[0]))
        # With several around it, it repeats one of them, and what it says can be given to none.
    return kept


def _may_be_twins(outer: Run, inner: Run) -> bool:
    one, other, node = outer.execution, inner.execution, inner.nodes[0]
    if (
        node.span.end_ns > outer.nodes[0].span.end_ns + _CLOCK_SKEW_NS
        or node.span.start_ns >= outer.nodes[0].span.end_ns
    ):
        return False
    if node.tool is not outer.nodes[0].tool or any(_recorder(known) == _recorder(node) for known in outer.nodes[:8]):
        return False
    if one.call_id and other.call_id:
        return one.call_id == other.call_id
    return one.arguments is None or other.arguments is None or _agree(one, other)
