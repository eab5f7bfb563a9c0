"""Pairs each execution with the call that the model requested: by id, then by content, then by order."""

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Container, Hashable
from itertools import islice

from rca.assembly.drafts import Draft, JoinedExecution, Turn, argument_values, plain_name, same_arguments
from rca.assembly.records import RequestedCall
from rca.assembly.tree import Node
from rca.assembly.upstream import mentions

_MOST_TURNS = 8
_MOST_PER_TURN = 32

Key = Callable[[str, str, str | None, Node], Hashable]
"""Makes a key of a call id, a tool, arguments and the span that records them; None where there is none."""
Choice = Callable[[JoinedExecution, list[Draft]], Draft | None]


def match_executions(
    drafts: list[Draft], executions: list[JoinedExecution], turns: list[Turn], past_ids: Container[str]
) -> list[JoinedExecution]:
    """Sets `execution` on the drafts and returns the executions that no recorded request asked for.

    `past_ids` were used by calls requested outside this trace.
    """
    executions = _match_unique_ids(drafts, executions, past_ids)
    if not (drafts and executions):
        return executions
    executions = _match_by(drafts, executions, _by_id, _best_of_same_tool)
    executions = _match_retries(drafts, executions, turns)
    # All matches by evidence are made first, so that a match by order cannot take their requests.
    for key, otherwise in ((_by_content, _best_of_same_tool), (_by_tool, _next_in_order)):
        for choose in (_best_evidence, otherwise):
            executions = _match_by(drafts, executions, key, choose) if executions else executions
    return executions


def _request_of(draft: Draft) -> tuple[Turn, RequestedCall]:
    assert draft.turn is not None and draft.request is not None
    return draft.turn, draft.request


def _match_unique_ids(
    drafts: list[Draft], executions: list[JoinedExecution], past_ids: Container[str]
) -> list[JoinedExecution]:
    """An id that exactly one request and one execution have joins them, whatever their times."""
    requested: dict[str, Draft | None] = {}
    for draft in drafts:
        if draft.request is not None and (call_id := draft.request.call_id):
            requested[call_id] = None if call_id in requested or call_id in past_ids else draft
    ran: set[str] = set()
    for execution in executions:
        if execution.call_id in ran:
            requested[execution.call_id] = None
        ran.add(execution.call_id)
    left = []
    for execution in executions:
        found = requested.get(execution.call_id)
        if found is not None and found.request is not None and _same_tool(found.request.tool, execution.tool):
            found.execution = execution
        else:
            left.append(execution)
    return left


def _same_tool(requested: str, ran: str) -> bool:
    return requested == ran or plain_name(ran) in plain_name(requested) or plain_name(requested) in plain_name(ran)


def _by_id(call_id: str, tool: str, arguments: str | None, node: Node) -> Hashable:
    return call_id or None


def _by_tool(call_id: str, tool: str, arguments: str | None, node: Node) -> Hashable:
    # A tool that runs inside another was not asked for by the model outside.
    return node.tool, plain_name(tool)


def _by_content(call_id: str, tool: str, arguments: str | None, node: Node) -> Hashable:
    return None if arguments is None else (node.tool, plain_name(tool), argument_values(arguments))


def _match_by(
    drafts: list[Draft], executions: list[JoinedExecution], key: Key, choose: Choice
) -> list[JoinedExecution]:
    """Lets each execution choose among the requests with its key that were open when it began. Returns the rest."""
    upcoming = deque(draft for draft in drafts if draft.execution is None)
    open_turns: dict[Hashable, list[deque[Draft]]] = {}
    left = []
    for execution in executions:
        node = execution.nodes[0]
        now = node.span.start_ns
        while upcoming and _request_of(upcoming[0])[0].node.span.start_ns <= now:
            draft = upcoming.popleft()
            turn, request = _request_of(draft)
            if (found := key(request.call_id, request.tool, request.arguments, turn.node)) is not None:
                groups = open_turns.setdefault(found, [])
                if not groups or groups[-1][0].turn is not turn:
                    groups.append(deque())
                groups[-1].append(draft)
        groups = open_turns.get(key(execution.call_id, execution.tool, execution.arguments, node), [])
        recent = groups[-_MOST_TURNS:]
        candidates = [d for group in recent for d in islice(group, _MOST_PER_TURN) if not 0 < d.fed_back_ns < now]
        chosen = choose(execution, candidates) if candidates else None
        if chosen is None:
            left.append(execution)
            continue
        chosen.execution = execution
        next(group for group in recent if group[0].turn is chosen.turn).remove(chosen)
        groups[-_MOST_TURNS:] = [group for group in recent if group]
    return left


def _nearness(execution: JoinedExecution, draft: Draft) -> tuple[int, ...]:
    turn, node = _request_of(draft)[0], execution.nodes[0]
    was_over = turn.node.span.end_ns <= node.span.start_ns
    return was_over, turn.node.parent is node.parent, draft.fed_back_ns > 0, turn.number


def _best_of_same_tool(execution: JoinedExecution, candidates: list[Draft]) -> Draft | None:
    def fit(draft: Draft) -> tuple[int, ...]:
        return _evidence(execution, draft), *_nearness(execution, draft)

    candidates = [draft for draft in candidates if _same_tool(_request_of(draft)[1].tool, execution.tool)]
    return max(candidates, key=fit, default=None)


def _evidence(execution: JoinedExecution, draft: Draft) -> int:
    """How much of what the execution recorded shows up in the request and in the fed-back result."""
    asked, ran = _request_of(draft)[1].arguments, execution.arguments
    values = argument_values(asked)
    score = len(set(values) & set(argument_values(ran))) + 8 * same_arguments(asked, ran)
    score += max((mentions(request.target, values) for request in execution.upstream[:8]), default=0)
    return score + 4 * _was_fed_back(execution, draft)


def _was_fed_back(execution: JoinedExecution, draft: Draft) -> bool:
    if draft.fed_back is None or not (fed_back := draft.fed_back.text):
        return False
    if execution.result is not None and same_arguments(execution.result.text, fed_back):
        return True
    return any(error.message and error.message in fed_back for error in execution.errors)


def _compatible(execution: JoinedExecution, candidates: list[Draft]) -> list[Draft]:
    """The requests that this execution may answer.

    Another call id rules a request out, unless the execution recorded no arguments: some frameworks make up their ids.
    """
    return [
        draft
        for draft in candidates
        if not (request := _request_of(draft)[1]).rejected
        and not (execution.call_id and request.call_id and execution.arguments is not None)
    ]


def _best_evidence(execution: JoinedExecution, candidates: list[Draft]) -> Draft | None:
    scores = [(_evidence(execution, draft), draft) for draft in _compatible(execution, candidates)]
    best = max((score for score, _ in scores), default=0)
    leaders = [draft for score, draft in scores if score == best]
    return leaders[0] if best and (len(leaders) == 1 or _was_fed_back(execution, leaders[0])) else None


def _next_in_order(execution: JoinedExecution, candidates: list[Draft]) -> Draft | None:
    return max(_compatible(execution, candidates), key=lambda draft: _nearness(execution, draft), default=None)


def _match_retries(drafts: list[Draft], executions: list[JoinedExecution], turns: list[Turn]) -> list[JoinedExecution]:
    """A call that the framework executes again before the model's next turn is still one call."""
    starts = [turn.node.span.start_ns for turn in turns]

    def key(execution: JoinedExecution) -> Hashable:
        return execution.call_id, execution.tool, bisect_right(starts, execution.span.start_ns)

    claimed = {key(draft.execution): draft for draft in drafts if draft.execution and draft.execution.call_id}
    left = []
    for execution in executions:
        draft = claimed.get(key(execution))
        if draft is None or draft.execution is None or draft.execution.arguments != execution.arguments:
            left.append(execution)
        else:
            draft.earlier_attempts, draft.execution = (*draft.earlier_attempts[:1], draft.execution), execution
    return left
