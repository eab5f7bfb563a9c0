"""Gives a call that has no span of its own the error of the framework step around it."""

import re

from rca.assembly.content.values import as_object
from rca.assembly.dialects.network import read_errors
from rca.assembly.drafts import Draft, Turn
from rca.assembly.tree import Node
from rca.model.spans import STATUS_ERROR

_OUT_OF_BUDGET = re.compile(
    r"max(?:imum)?[ _]?(?:turns|steps|iter)|UsageLimit|recursion ?(?:limit|error)|guardrail", re.I
)
"""These say that the agent was stopped before its last calls were tried, so no call is to blame."""
_NAME = re.compile(r"[\w-]+")


def attach_step_errors(drafts: list[Draft], turns: list[Turn]) -> None:
    by_turn: dict[Turn, list[Draft]] = {}
    for draft in drafts:
        if draft.turn is not None:
            by_turn.setdefault(draft.turn, []).append(draft)
    for turn, made in by_turn.items():
        silent = [d for d in made if d.execution is None and (d.fed_back is None or d.fed_back.whole_turn)]
        if not silent or (step := _failed_step(turn, turns)) is None:
            continue
        errors = read_errors(step.span)
        text = " ".join([step.span.status_message, *(f"{error.type} {error.message}" for error in errors)])
        if not _OUT_OF_BUDGET.search(text):
            for draft in _blamed(silent, made, text):
                draft.errors = tuple(errors)


def _failed_step(turn: Turn, turns: list[Turn]) -> Node | None:
    """The nearest failed span around the turn that does not also hold the next turn."""
    following = turns[turn.number + 1].node if turn is not turns[-1] else None
    shared = set(following.ancestors()) if following else ()
    for node in turn.node.ancestors():
        if node in shared or node.role == "tool":
            break
        if node.span.status == STATUS_ERROR:
            return node
    return None


def _blamed(silent: list[Draft], made: list[Draft], text: str) -> list[Draft]:
    raised = {error.message for draft in made if draft.execution for error in draft.execution.errors}
    if any(message and message in text for message in raised):
        return []
    if len(silent) == 1 and not raised:
        return silent
    # An error that lists the valid tools names the culprit first.
    words = {word: -index for index, word in reversed(list(enumerate(_NAME.findall(text[:4000]))))}
    requests = [(draft, draft.request) for draft in silent if draft.request]
    if named := [request.tool for _, request in requests if request.tool in words]:
        tool = max(named, key=words.__getitem__)
        requests = [(draft, request) for draft, request in requests if request.tool == tool]
        if len(requests) == 1:
            return [requests[0][0]]
    suspects = [draft for draft, request in requests if not words.keys().isdisjoint(as_object(request.arguments))]
    return suspects if len(suspects) == 1 else []
