"""Joins what a trace's spans record into calls: one for each time a tool was asked for or run."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from hashlib import blake2b

from rca.assembly.context import TOOL_VERSION, Context
from rca.assembly.drafts import Draft, Run, Turn, argument_values, plain_name
from rca.assembly.executions import read_runs
from rca.assembly.history import History
from rca.assembly.matching import match_runs
from rca.assembly.records import Execution, RequestedCall
from rca.assembly.routing import CANDIDATES, read_decision, read_feedback
from rca.assembly.steps import attach_step_errors
from rca.assembly.surroundings import Surroundings
from rca.assembly.tree import Node, build_tree, count_tokens
from rca.assembly.turns import read_turns
from rca.assembly.upstream import attach_by_time, attach_last_failures, attach_to_runs
from rca.model.calls import Call, Trace
from rca.model.spans import Span

_MOST_CONCURRENT = 16
_MOST_SPANS_PER_CALL = 8


def assemble(
    spans: Sequence[Span], extra_dimensions: Sequence[str] = (), arrivals: Mapping[str, int] | None = None
) -> Trace:
    """The calls of one trace. The result does not depend on the order of `spans`.

    `arrivals` says when each span id first arrived. It keeps a call's key from passing to a late call with the same id.
    """
    if not spans:
        return Trace("", [])
    extra = tuple(extra_dimensions)
    nodes = build_tree(spans, extra)
    models, tools, requests, ours = [], [], [], []
    for node in nodes:
        if node.role == "model":
            models.append(node)
        elif node.role == "tool":
            tools.append(node)
        elif node.role == "http":
            requests.append(node)
        if node.layout.has_ours:
            ours.append(node)

    turns, repeats = read_turns(models)
    drafts = _join(turns, tools, requests, nodes)
    context = Context(nodes, extra)
    setting = context.undisputed or context.around(nodes[0], [])
    trace = Trace(spans[0].trace_id, [], [], setting.user_id, setting.session_id)
    trace.input_tokens, trace.output_tokens = count_tokens(nodes, repeats)
    routers: list[Node] = []
    if ours:
        read_feedback([node.span for node in ours], trace)
        routers = sorted((node for node in ours if CANDIDATES in node.span.attributes), key=lambda n: n.span.start_ns)
        trace.decisions = [read_decision(node.span) for node in routers]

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
        if draft.request is None and draft.run is not None:
            surroundings.fill(call, draft.run.nodes[0])
        if context.undisputed is None:
            near = draft.run.nodes[:_MOST_SPANS_PER_CALL] if draft.run else []
            near += [draft.turn.node] if draft.turn else []
            setting = context.around(near[0], near[1:] + routers[governing - 1 : governing])
        call.user_id, call.session_id, call.dimensions = setting.user_id, setting.session_id, setting.dimensions
        trace.calls.append(call)
    if len(drafts) > 1:
        _number_repeats(trace.calls, drafts, arrivals)
    if context.tool_versions:
        _set_tool_versions(trace.calls, drafts, context.tool_versions)
    return trace


def _set_tool_versions(calls: list[Call], drafts: list[Draft], versions: dict[Node, str]) -> None:
    """A version on a tool's span is that tool's, and no other's."""
    own = [next((versions[n] for n in draft.run.nodes if n in versions), "") if draft.run else "" for draft in drafts]
    by_tool = {call.tool: version for call, version in zip(calls, own, strict=True) if version}
    for call, version in zip(calls, own, strict=True):
        if version := version or call.dimensions.get(TOOL_VERSION) or by_tool.get(call.tool, ""):
            call.dimensions = call.dimensions | {TOOL_VERSION: version}


def _same_turn(previous: Draft, draft: Draft) -> bool:
    turn = draft.turn
    if turn is not None and turn is previous.turn and (turn.requests or not turn.replies):
        return True
    if previous.request or draft.request or previous.run is None or draft.run is None:
        return False
    one, other = previous.run.nodes[0], draft.run.nodes[0]
    return one.tool is other.tool and other.span.start_ns < one.span.end_ns


def _governing(routers: list[Node], draft: Draft, time_ns: int) -> int:
    """How many decisions began before the call; 0 if it was made inside a tool, which outer decisions do not bind."""
    count = bisect_right(routers, time_ns, key=lambda node: node.span.start_ns)
    node = draft.turn.node if draft.turn else draft.run.nodes[0] if draft.run else None
    return 0 if count and node and node.tool and node.tool is not routers[count - 1].tool else count


def _join(turns: list[Turn], tools: list[Node], requests: list[Node], nodes: list[Node]) -> list[Draft]:
    history = History()
    for turn in turns:
        history.add(turn)
    drafts = history.drafts
    runs, run_of = read_runs(tools)
    loose = attach_to_runs(requests, run_of)
    for run in runs:
        if run.errors and not run.upstream:
            attach_last_failures(nodes, run_of)
            break
    if unrequested := match_runs(drafts, runs, turns, history.strays):
        drafts = sorted(drafts + _unrequested_drafts(unrequested, turns, history), key=_order)
    if loose:
        attach_by_time(loose, drafts, turns)
    for draft in drafts:
        if draft.run is None:
            attach_step_errors(drafts, turns)
            break
    return drafts


def _unrequested_drafts(runs: list[Run], turns: list[Turn], history: History) -> list[Draft]:
    """Runs whose request is not in the trace: content is not recorded, or code and not a model made the call."""
    drafts = []
    for run in runs:
        node = run.nodes[0]
        at = bisect_right(turns, node.span.start_ns, key=lambda turn: turn.node.span.start_ns)
        before = [turn for turn in turns[max(at - _MOST_CONCURRENT, 0) : at] if turn.node.tool is node.tool]
        # A reply that was recorded with other calls did not ask for this one, and its offer says nothing of it.
        draft = Draft(before[-1] if before and not before[-1].requests else None, None, run)
        told = history.strays.get(run.execution.call_id, [])
        at = bisect_right(told, node.span.start_ns, key=lambda stray: stray[0].node.span.start_ns)
        if at < len(told) and ((echo := told[at][2]) is None or echo.tool == run.execution.tool):
            draft.told, draft.request = told[at][1], echo
        drafts.append(draft)
    return drafts


def _order(draft: Draft) -> tuple[int, int]:
    if draft.turn is not None and draft.turn.requests:
        span = draft.turn.node.span
        return span.start_ns, 0
    assert draft.run is not None
    return draft.run.nodes[0].span.start_ns, 1


def _call(draft: Draft) -> Call:
    request, run, turn, told = draft.request, draft.run, draft.turn, draft.told
    source = request or (run.execution if run else None)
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
    result, errors = told, list(draft.errors)
    call.upstream = draft.upstream
    if run is not None:
        execution = run.execution
        _add_run(call, run, draft.earlier_runs)
        errors += run.errors
        if execution.result is not None and (told is None or told.cut or not execution.result.cut):
            result = execution.result
    if result is not None:
        call.result, call.result_cut, call.ended = result.text, result.cut, True
        if result.error is not None:
            errors.append(result.error)
        if told is not None and told is not result:
            call.feedback = told.text if told.text != result.text else None
            if told.error is not None and result.error is None:
                errors.append(told.error)
    if errors:
        call.errors, call.ended = tuple(errors), True
    _set_key(call, draft, source)
    return call


def _may_have_asked(turn: Turn, call: Call) -> bool:
    """Where the reply is not recorded, the run after it is taken for its call, unless the model said it was done."""
    if turn.replies:
        return False
    reasons = str(turn.node.span.attributes.get("gen_ai.response.finish_reasons", "tool")).lower()
    return bool(call.call_id) or "tool" in reasons


def _add_run(call: Call, run: Run, earlier: tuple[Run, ...]) -> None:
    execution, last = run.execution, run.nodes[0].span
    span = earlier[0].nodes[0].span if earlier else last
    call.span_id, call.time_ns, call.attributes, call.ended = last.span_id, span.start_ns, last.attributes, True
    call.duration_ms = (last.end_ns - span.start_ns) / 1e6 if last.end_ns >= span.start_ns else None
    call.call_id = call.call_id or execution.call_id
    call.arguments_rejected |= execution.rejected
    if execution.arguments is not None and (call.arguments is None or (execution.exact and not call.arguments_exact)):
        call.arguments, call.arguments_exact = execution.arguments, execution.exact
    own = execution.definition
    if own is not None and (call.definition is None or (own.input_schema and not call.definition.input_schema)):
        call.definition = own
    if run.upstream:
        call.upstream = tuple(run.upstream)


def _set_key(call: Call, draft: Draft, source: RequestedCall | Execution) -> None:
    """Derives the key from what the model span and the tool span both know, so that either may arrive first."""
    run, turn = draft.run, draft.turn
    requested = turn is not None and bool(turn.requests)
    by_id = turn.exchange.tools_carry_ids if turn and requested else run is None or run.execution.tools_carry_ids
    if not by_id and source.arguments is not None:
        basis = "\0".join((plain_name(call.tool), *argument_values(source.arguments)))
    elif source.call_id:
        basis = f"{call.tool}\0{source.call_id}"
    else:
        basis = turn.first_ended if turn and requested else call.span_id
    call.call_key = _digest(basis)
    if run is not None and (len(run.nodes) > 1 or run.execution.call_id != source.call_id or not source.call_id):
        bases = [node.span.span_id for node in run.nodes[:_MOST_SPANS_PER_CALL]]
        if run.execution.call_id and not source.call_id:
            bases.append(f"{run.execution.tool}\0{run.execution.call_id}")
        call.former_keys = tuple(_digest(former) for former in bases if former != basis)


def _number_repeats(calls: list[Call], drafts: list[Draft], arrivals: Mapping[str, int] | None) -> None:
    """Calls that share a key get `-2`, `-3` and so on in the order they became known, then in the order of time."""

    def known_since(draft: Draft) -> int:
        span_ids = [node.span.span_id for run in (*draft.earlier_runs, draft.run) if run for node in run.nodes]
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
