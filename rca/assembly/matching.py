"""Pairs each run of a tool with the call that the model requested: by id, then by content, then by order."""

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Container, Hashable
from itertools import islice

from rca.assembly.drafts import Draft, Run, Turn, argument_values, plain_name, same_arguments
from rca.assembly.records import RequestedCall
from rca.assembly.tree import Node
from rca.assembly.upstream import mentions

_MOST_TURNS = 8
_MOST_PER_TURN = 32

Key = Callable[[str, str, str | None, Node], Hashable]
"""Makes a key of a call id, a tool, arguments and the span that records them; None where there is none."""
Choice = Callable[[Run, list[Draft]], Draft | None]


def match_runs(drafts: list[Draft], runs: list[Run], turns: list[Turn], past_ids: Container[str]) -> list[Run]:
    """Sets `run` on the drafts and returns the runs that no recorded request asked for.

    `past_ids` were used by calls requested outside this trace.
    """
    if not drafts or not runs:
        return runs
    runs = _match_unique_ids(drafts, runs, past_ids)
    if not runs:
        return runs
    runs = _sweep(drafts, runs, _by_id, _best_namesake)
    runs = _match_retries(drafts, runs, turns)
    # Every run takes what its evidence points to before any takes the next in order.
    for key, otherwise in ((_by_content, _best_namesake), (_by_tool, _next_in_order)):
        for choose in (_best_evidence, otherwise):
            runs = _sweep(drafts, runs, key, choose) if runs else runs
    return runs


def _parts(draft: Draft) -> tuple[Turn, RequestedCall]:
    assert draft.turn is not None and draft.request is not None
    return draft.turn, draft.request


def _match_unique_ids(drafts: list[Draft], runs: list[Run], past_ids: Container[str]) -> list[Run]:
    """An id that one request and one run have joins them, whatever their clocks say."""
    requested: dict[str, Draft | None] = {}
    for draft in drafts:
        if draft.request is not None and (call_id := draft.request.call_id):
            requested[call_id] = None if call_id in requested or call_id in past_ids else draft
    ran: set[str] = set()
    for run in runs:
        if run.execution.call_id in ran:
            requested[run.execution.call_id] = None
        ran.add(run.execution.call_id)
    left = []
    for run in runs:
        found = requested.get(run.execution.call_id)
        if found is not None and found.request is not None and _same_tool(found.request.tool, run.execution.tool):
            found.run = run
        else:
            left.append(run)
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


def _sweep(drafts: list[Draft], runs: list[Run], key: Key, choose: Choice) -> list[Run]:
    """Offers each run the requests with its key that were made, and not yet answered, when it began."""
    upcoming = deque(draft for draft in drafts if draft.run is None)
    open_turns: dict[Hashable, list[deque[Draft]]] = {}
    left = []
    for run in runs:
        node, execution = run.nodes[0], run.execution
        now = node.span.start_ns
        while upcoming and _parts(upcoming[0])[0].node.span.start_ns <= now:
            draft = upcoming.popleft()
            turn, request = _parts(draft)
            if (found := key(request.call_id, request.tool, request.arguments, turn.node)) is not None:
                groups = open_turns.setdefault(found, [])
                if not groups or groups[-1][0].turn is not turn:
                    groups.append(deque())
                groups[-1].append(draft)
        groups = open_turns.get(key(execution.call_id, execution.tool, execution.arguments, node), [])
        recent = groups[-_MOST_TURNS:]
        candidates = [d for group in recent for d in islice(group, _MOST_PER_TURN) if not 0 < d.told_ns < now]
        chosen = choose(run, candidates) if candidates else None
        if chosen is None:
            left.append(run)
            continue
        chosen.run = run
        next(group for group in recent if group[0].turn is chosen.turn).remove(chosen)
        groups[-_MOST_TURNS:] = [group for group in recent if group]
    return left


def _nearness(run: Run, draft: Draft) -> tuple[int, ...]:
    turn, node = _parts(draft)[0], run.nodes[0]
    return turn.node.span.end_ns <= node.span.start_ns, turn.node.parent is node.parent, draft.told_ns > 0, turn.number


def _best_namesake(run: Run, candidates: list[Draft]) -> Draft | None:
    def fit(draft: Draft) -> tuple[int, ...]:
        return _evidence(run, draft), *_nearness(run, draft)

    candidates = [draft for draft in candidates if _same_tool(_parts(draft)[1].tool, run.execution.tool)]
    return max(candidates, key=fit) if len(candidates) > 1 else next(iter(candidates), None)


def _evidence(run: Run, draft: Draft) -> int:
    """How much of what the run recorded shows up in the request and in what the model was told."""
    asked, ran = _parts(draft)[1].arguments, run.execution.arguments
    values = argument_values(asked)
    score = len(set(values) & set(argument_values(ran))) + 8 * same_arguments(asked, ran)
    score += max((mentions(request.target, values) for request in run.upstream[:8]), default=0)
    return score + 4 * _was_told(run, draft)


def _was_told(run: Run, draft: Draft) -> bool:
    if draft.told is None or not (told := draft.told.text):
        return False
    if run.execution.result is not None and same_arguments(run.execution.result.text, told):
        return True
    return any(error.message and error.message in told for error in run.errors)


def _compatible(run: Run, candidates: list[Draft]) -> list[Draft]:
    """Two different ids are two calls, unless the run has nothing else to go by: some frameworks make up their own."""
    execution = run.execution
    return [
        draft
        for draft in candidates
        if not (request := _parts(draft)[1]).rejected
        and not (execution.call_id and request.call_id and execution.arguments is not None)
    ]


def _best_evidence(run: Run, candidates: list[Draft]) -> Draft | None:
    scores = [(_evidence(run, draft), draft) for draft in _compatible(run, candidates)]
    best = max((score for score, _ in scores), default=0)
    leaders = [draft for score, draft in scores if score == best]
    return leaders[0] if best and (len(leaders) == 1 or _was_told(run, leaders[0])) else None


def _next_in_order(run: Run, candidates: list[Draft]) -> Draft | None:
    return max(_compatible(run, candidates), key=lambda draft: _nearness(run, draft), default=None)


def _match_retries(drafts: list[Draft], runs: list[Run], turns: list[Turn]) -> list[Run]:
    """A framework that runs a requested call again, before the model speaks, has still made one call."""
    starts = [turn.node.span.start_ns for turn in turns]
    claimed = {
        (
            draft.run.execution.call_id,
            draft.run.execution.tool,
            bisect_right(starts, draft.run.nodes[0].span.start_ns),
        ): draft
        for draft in drafts
        if draft.run is not None and draft.run.execution.call_id
    }
    left = []
    for run in runs:
        execution = run.execution
        draft = claimed.get((execution.call_id, execution.tool, bisect_right(starts, run.nodes[0].span.start_ns)))
        if draft is None or draft.run is None or draft.run.execution.arguments != execution.arguments:
            left.append(run)
        else:
            draft.earlier_runs, draft.run = (*draft.earlier_runs[:1], draft.run), run
    return left
