"""Joins what a trace's spans record into calls: one for each time a tool was asked for or run."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from itertools import chain

from rca.assembly.context import TOOL_VERSION, TraceContext
from rca.assembly.drafts import Draft, JoinedExecution, Turn, argument_values, plain_name
from rca.assembly.executions import read_executions
from rca.assembly.history import History
from rca.assembly.matching import match_executions
from rca.assembly.records import Execution, RequestedCall, Role
from rca.assembly.sessions.linking import apply_links
from rca.assembly.sessions.opening import read_opening
from rca.assembly.sessions.pauses import join_resumed, read_pauses
from rca.assembly.signals.model_errors import read_model_error
from rca.assembly.signals.routing import CANDIDATES, read_decision, read_feedback
from rca.assembly.signals.usage import share_usage
from rca.assembly.steps import attach_step_errors
from rca.assembly.surroundings import Surroundings, question_of
from rca.assembly.tree import Node, build_tree, count_tokens
from rca.assembly.turns import read_turns
from rca.assembly.upstream import attach_by_time, attach_last_failures, attach_to_executions
from rca.model.calls import Call, Trace
from rca.model.deployment import Deployment
from rca.model.sessions import Links, LooseEnds
from rca.model.spans import Span

_MOST_CONCURRENT = 16
_MOST_SPANS_PER_CALL = 8


def assemble(
    spans: Sequence[Span], extra_dimensions: Sequence[str] = (), arrivals: Mapping[str, int] | None = None
) -> Trace:
    """The calls of one trace. The result does not depend on the order of `spans`.

    `arrivals` says when each span id first arrived. It keeps a call's key from passing to a late call with the same id.
    """
    return assemble_in_session(spans, extra_dimensions, arrivals)[0]


def assemble_in_session(
    spans: Sequence[Span],
    extra_dimensions: Sequence[str] = (),
    arrivals: Mapping[str, int] | None = None,
    links: Links | None = None,
) -> tuple[Trace, LooseEnds | None]:
    """The trace with what `links` bring from its session, and its own loose ends, which do not depend on them."""
    if not spans:
        return Trace("", []), None
    extra = tuple(extra_dimensions)
    nodes = build_tree(spans, extra)
    by_role: dict[Role, list[Node]] = {"agent": [], "model": [], "tool": [], "http": [], "other": []}
    annotated = []
    for node in nodes:
        by_role[node.role].append(node)
        if node.layout.has_decision_or_feedback:
            annotated.append(node)
    turns, repeats = read_turns(by_role["model"])
    drafts, earlier_results = _join(turns, by_role["tool"], by_role["http"], nodes)
    context = TraceContext(nodes, extra)
    nearest = context.undisputed or context.around(nodes[0], [])
    trace = Trace(spans[0].trace_id, [], [], nearest.user_id, nearest.session_id)
    trace.deployment = Deployment.of(nearest.dimensions)
    trace.input_tokens, trace.output_tokens = count_tokens(nodes, repeats)
    trace.model_error = read_model_error(turns, nodes, context)
    if trace.session_id and not drafts:
        requests = chain((turn.query for turn in turns), map(question_of, chain(by_role["agent"], nodes[:1])))
        trace.query = next(filter(None, requests), "")
    routers: list[Node] = []
    if annotated:
        read_feedback([node.span for node in annotated], trace)
        routers = [node for node in annotated if CANDIDATES in node.span.attributes]
        routers.sort(key=lambda node: node.span.start_ns)
        trace.decisions = [read_decision(node.span) for node in routers]
        for decision, node in zip(trace.decisions, routers, strict=True):
            decision.deployment = Deployment.of(context.around(node, []).dimensions)

    surroundings = Surroundings()
    number, previous = -1, None
    for draft in drafts:
        call = _call(draft)
        if previous is None or not _same_turn(previous, draft):
            number += 1
        call.turn, previous = number, draft
        governing = _governing(routers, draft, call.time_ns) if routers else 0
        if governing:
            call.decision = trace.decisions[governing - 1]
            call.query = call.query or call.decision.query
        if draft.request is None and draft.execution is not None:
            surroundings.fill(call, draft.execution.nodes[0])
        if context.undisputed is None:
            near = draft.tool_nodes[:_MOST_SPANS_PER_CALL] + ([draft.turn.node] if draft.turn else [])
            nearest = context.around(near[0], near[1:] + routers[governing - 1 : governing])
        call.user_id, call.session_id, call.dimensions = nearest.user_id, nearest.session_id, nearest.dimensions
        trace.calls.append(call)
    if len(drafts) > 1:
        _number_repeats(trace.calls, drafts, arrivals)
    share_usage(trace.calls, drafts)
    if context.tool_versions:
        _set_tool_versions(trace.calls, drafts, context.tool_versions)
    if earlier_results:
        trace.earlier_results = list(map(_call, earlier_results))
    ends = read_pauses(trace, drafts, earlier_results, turns, nodes)
    if links is not None and ends is not None:
        apply_links(trace, links, ends)
    return trace, ends


def _set_tool_versions(calls: list[Call], drafts: list[Draft], versions: dict[Node, str]) -> None:
    """A version on a tool's span applies to that tool's calls only."""
    own = [next((versions[node] for node in draft.tool_nodes if node in versions), "") for draft in drafts]
    by_tool = {call.tool: version for call, version in zip(calls, own, strict=True) if version}
    for call, version in zip(calls, own, strict=True):
        if version := version or call.dimensions.get(TOOL_VERSION) or by_tool.get(call.tool, ""):
            call.dimensions = call.dimensions | {TOOL_VERSION: version}


def _same_turn(previous: Draft, draft: Draft) -> bool:
    turn = draft.turn
    if turn is not None and turn is previous.turn and (turn.requests or not turn.replies):
        return True
    if previous.request or draft.request or previous.execution is None or draft.execution is None:
        return False
    one, other = previous.execution.nodes[0], draft.execution.nodes[0]
    return one.tool is other.tool and other.span.start_ns < one.span.end_ns


def _governing(routers: list[Node], draft: Draft, time_ns: int) -> int:
    """The number, from 1, of the decision that governs the call, or 0. A decision does not reach into a tool."""
    count = bisect_right(routers, time_ns, key=lambda node: node.span.start_ns)
    node = draft.turn.node if draft.turn else draft.execution.nodes[0] if draft.execution else None
    return 0 if count and node and node.tool and node.tool is not routers[count - 1].tool else count


def _join(
    turns: list[Turn], tools: list[Node], requests: list[Node], nodes: list[Node]
) -> tuple[list[Draft], list[Draft]]:
    """The trace's calls, and the results in its history of calls that only earlier traces have."""
    history = History()
    for turn in turns:
        history.add(turn)
    drafts = history.drafts
    executions, execution_of = read_executions(tools)
    loose = attach_to_executions(requests, execution_of)
    if any(execution.errors and not execution.upstream for execution in executions):
        attach_last_failures(nodes, execution_of)
    if unrequested := match_executions(drafts, executions, turns, history.unmatched):
        drafts = sorted(drafts + _unrequested_drafts(unrequested, turns, history), key=_order)
    if turns and (unrequested or any(draft.earlier_attempts for draft in drafts)):
        drafts = join_resumed(drafts)
    earlier_results = read_opening(turns, drafts)
    if loose:
        attach_by_time(loose, earlier_results + drafts, turns)
    if any(draft.execution is None for draft in drafts):
        attach_step_errors(drafts, turns)
    return drafts, earlier_results


def _unrequested_drafts(executions: list[JoinedExecution], turns: list[Turn], history: History) -> list[Draft]:
    """Executions with no request in the trace, because content is not recorded or no model made the call."""
    drafts = []
    for execution in executions:
        node = execution.nodes[0]
        at = bisect_right(turns, node.span.start_ns, key=lambda turn: turn.node.span.start_ns)
        before = [turn for turn in turns[max(at - _MOST_CONCURRENT, 0) : at] if turn.node.tool is node.tool]
        # A reply that was recorded with other calls did not ask for this one, and its offer says nothing of it.
        draft = Draft(before[-1] if before and not before[-1].requests else None, None, execution)
        results = history.unmatched.get(execution.call_id, [])
        at = bisect_right(results, node.span.start_ns, key=lambda found: found.fed_back_ns)
        if at < len(results) and ((echo := results[at].echo) is None or echo.tool == execution.tool):
            draft.fed_back, draft.request = results[at].result, echo
        drafts.append(draft)
    return drafts


def _order(draft: Draft) -> tuple[int, int]:
    if draft.turn is not None and draft.turn.requests:
        return draft.turn.node.span.start_ns, 0
    assert draft.execution is not None
    return draft.execution.span.start_ns, 1


def _call(draft: Draft) -> Call:
    request, execution, turn, fed_back = draft.request, draft.execution, draft.turn, draft.fed_back
    source = request or execution
    assert source is not None
    call = Call("", source.tool, 0, source.call_id, arguments=source.arguments)
    call.arguments_exact, call.arguments_rejected = source.exact, source.rejected
    if turn is not None:
        call.model_span_id, call.time_ns = turn.node.span.span_id, turn.node.span.end_ns
        call.query = turn.query
        offer = turn.exchange.offer
        if offer is not None:
            call.definition = offer.tools.get(call.tool)
            # Code may run a tool that the model was never offered.
            if request is not None or call.definition is not None or _may_have_asked(turn, call):
                call.offer = offer
    result, errors = fed_back, list(draft.errors)
    call.upstream = draft.upstream
    if execution is not None:
        _add_execution(call, execution, draft.earlier_attempts)
        errors += execution.errors
        if execution.result is not None and (fed_back is None or fed_back.cut or not execution.result.cut):
            result = execution.result
    if result is not None:
        call.result, call.result_cut, call.ended = result.text, result.cut, True
        if result.error is not None:
            errors.append(result.error)
        if fed_back is not None and fed_back is not result:
            call.feedback = fed_back.text if fed_back.text != result.text else None
            if fed_back.error is not None and result.error is None:
                errors.append(fed_back.error)
    if errors:
        call.errors, call.ended = tuple(errors), True
    _set_key(call, draft, source)
    return call


def _may_have_asked(turn: Turn, call: Call) -> bool:
    """A reply that is not recorded is taken to have asked for the next execution, unless the model had finished."""
    if turn.replies:
        return False
    reasons = str(turn.node.span.attributes.get("gen_ai.response.finish_reasons", "tool")).lower()
    return bool(call.call_id) or "tool" in reasons


def _add_execution(call: Call, execution: JoinedExecution, earlier: tuple[JoinedExecution, ...]) -> None:
    last = execution.span
    span = earlier[0].span if earlier else last
    call.span_id, call.time_ns, call.attributes, call.ended = last.span_id, span.start_ns, last.attributes, True
    call.duration_ms = (last.end_ns - span.start_ns) / 1e6 if last.end_ns >= span.start_ns else None
    call.call_id = call.call_id or execution.call_id
    call.arguments_rejected |= execution.rejected
    if execution.arguments is not None and (call.arguments is None or (execution.exact and not call.arguments_exact)):
        call.arguments, call.arguments_exact = execution.arguments, execution.exact
    own = execution.definition
    if own is not None and (call.definition is None or (own.input_schema and not call.definition.input_schema)):
        call.definition = own
    if execution.upstream:
        call.upstream = tuple(execution.upstream)


def _set_key(call: Call, draft: Draft, source: RequestedCall | Execution) -> None:
    """Derives the key from what the model span and the tool span both know, so that either may arrive first."""
    execution, turn = draft.execution, draft.turn
    requested = turn is not None and bool(turn.requests)
    by_id = turn.exchange.tools_carry_ids if turn and requested else execution is None or execution.tools_carry_ids
    if not by_id and source.arguments is not None:
        basis = "\0".join((plain_name(call.tool), *argument_values(source.arguments)))
    elif source.call_id:
        basis = f"{call.tool}\0{source.call_id}"
    else:
        basis = turn.first_ended if turn and requested else call.span_id
    call.call_key = _digest(basis)
    if execution and (len(execution.nodes) > 1 or execution.call_id != source.call_id or not source.call_id):
        bases = [node.span.span_id for node in execution.nodes[:_MOST_SPANS_PER_CALL]]
        if execution.call_id and not source.call_id:
            bases.append(f"{execution.tool}\0{execution.call_id}")
        call.former_keys = tuple(_digest(former) for former in bases if former != basis)


def _number_repeats(calls: list[Call], drafts: list[Draft], arrivals: Mapping[str, int] | None) -> None:
    """Calls that share a key get `-2`, `-3` and so on in the order they became known, then in the order of time."""

    def known_since(draft: Draft) -> int:
        nodes = chain(draft.tool_nodes, *(attempt.nodes for attempt in draft.earlier_attempts))
        span_ids = [node.span.span_id for node in nodes]
        if draft.turn is not None and draft.turn.requests:
            span_ids += draft.turn.first_ended, draft.turn.node.span.span_id
        return min((arrivals[one] for one in span_ids if one in arrivals), default=0) if arrivals else 0

    if len({call.call_key for call in calls}) == len(calls):
        return
    taken: dict[str, int] = {}
    for call, _ in sorted(zip(calls, drafts, strict=True), key=lambda pair: known_since(pair[1])):
        repeat = taken[call.call_key] = taken.get(call.call_key, 0) + 1
        if repeat > 1:
            call.call_key += f"-{repeat}"


def _digest(basis: str) -> str:
    return blake2b(basis.encode(errors="replace"), digest_size=8).hexdigest()
