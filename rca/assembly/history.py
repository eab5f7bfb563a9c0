"""Finds, in the history that each request carries, the results that were fed back to the model."""

from bisect import bisect_left
from collections import deque

from msgspec import Struct

from rca.assembly.content.messages import read_entry
from rca.assembly.drafts import Draft, Turn, same_arguments
from rca.assembly.records import RequestedCall, Result
from rca.assembly.tree import Node
from rca.model.spans import STATUS_ERROR

_MOST_WITH_ONE_ID = 32


class HistoryEnd(Struct, gc=False):
    """The end of a request's history: the last calls, their results, and the user's message if one is there."""

    echoes: list[RequestedCall] = []
    """The model's earlier calls, as the history repeats them."""
    results: list[Result] = []
    query: str | None = None
    unread: int = 0
    """How many messages come before these."""


class UnmatchedResult(Struct, gc=False):
    """A result that answers no call requested in this trace."""

    fed_back_ns: int
    result: Result
    echo: RequestedCall | None


class History:
    """Follows the turns in order. Only a model's reply makes a call: history may come from earlier traces."""

    def __init__(self) -> None:
        self.drafts: list[Draft] = []
        self.unmatched: dict[str, list[UnmatchedResult]] = {}
        """By call id, in the order of their turns."""
        self._waiting: dict[str, list[Draft]] = {}
        self._latest: dict[Node | None, tuple[Turn, list[Draft]]] = {}

    def add(self, turn: Turn) -> None:
        latest = self._latest.get(turn.node.tool)
        end = self._read_end(turn)
        asked_in = None
        if turn.exchange.inputs_cut and end.results:
            end.results[-1].cut = True
            if end.echoes and latest is not None and latest[0].exchange.inputs_cut:
                # The history has outgrown the sender's limit, so what is left of it was seen before.
                end.results = []
        if latest is not None and end.echoes and not latest[1]:
            self._recover_requests(*latest, turn, end)
        if end.results:
            turn.opens_with_results = True
            asked_in = self._answer(turn, end, latest[1] if latest else [])
        if end.query is not None:
            turn.query = end.query
        elif asked_in is not None:
            turn.query = asked_in.query
        else:
            turn.query = _earlier_query(turn, end.unread) or (latest[0].query if latest else "")

        drafts = [self._request(turn, call) for call in turn.requests] if turn.requests else []
        self._latest[turn.node.tool] = turn, drafts
        for reply in turn.replies:
            if reply.results:
                # The provider, or a loop inside the client, ran these before the reply was complete.
                self._answer(turn, HistoryEnd(results=reply.results), drafts, turn.node.span.end_ns)

    def _request(self, turn: Turn, call: RequestedCall) -> Draft:
        draft = Draft(turn, call)
        self.drafts.append(draft)
        if call.call_id:
            self._waiting.setdefault(call.call_id, []).append(draft)
        return draft

    def _read_end(self, turn: Turn) -> HistoryEnd:
        inputs = turn.exchange.inputs
        echoes: list[RequestedCall] = []
        results: list[Result] = []
        seen: set[str] = set()
        query, replied, index = None, False, len(inputs)
        while index:
            entry = read_entry(inputs[index - 1])
            if entry.results:
                # Some forms put each result right after its call, so one turn's results lie among replies.
                if replied and any(r.call_id in seen or r.call_id not in self._waiting for r in entry.results):
                    break
                for result in reversed(entry.results):
                    results.append(result)
                    seen.add(result.call_id)
            index -= 1
            if entry.role == "assistant":
                replied = True
                echoes += entry.calls[::-1]
                if len(self._waiting) <= len(results) <= len(echoes):
                    break
            elif entry.text and entry.role == "user":
                query = entry.text if query is None else query
                if replied or not self._latest:
                    break
        return HistoryEnd(echoes[::-1], results[::-1], query, index)

    def _recover_requests(self, previous: Turn, drafts: list[Draft], turn: Turn, end: HistoryEnd) -> None:
        """Recovers the calls of a reply that was not recorded from what the next request's history has gained."""
        grew = len(turn.exchange.inputs) > len(previous.exchange.inputs) > 0 and not turn.exchange.inputs_cut
        unrecorded = not any(reply.text for reply in previous.replies) and previous.node.span.status != STATUS_ERROR
        if not (grew and unrecorded) or previous.node.span.end_ns > turn.node.span.start_ns:
            return
        last = len(previous.exchange.inputs) - 1
        if read_entry(previous.exchange.inputs[last]) != read_entry(turn.exchange.inputs[last]):
            return
        gained = [call for item in turn.exchange.inputs[last + 1 :] for call in read_entry(item).calls]
        previous.requests = gained[-len(end.echoes) :]
        drafts += [self._request(previous, call) for call in previous.requests]

    def _answer(self, turn: Turn, end: HistoryEnd, latest: list[Draft], fed_back_ns: int = 0) -> Turn | None:
        """Gives each result to its call, and returns the turn that made those calls."""
        fed_back_ns = fed_back_ns or turn.node.span.start_ns or 1
        echoes: dict[str, deque[RequestedCall]] = {}
        for call in end.echoes:
            echoes.setdefault(call.call_id, deque()).append(call)
        asked_in, unmatched = None, []
        for result in end.results:
            queue = echoes.get(result.call_id) if result.call_id else None
            echo = queue.popleft() if queue else None
            if draft := self._take_waiting(result, echo, turn):
                draft.fed_back, draft.fed_back_ns, asked_in = result, fed_back_ns, draft.turn
            else:
                unmatched.append((result, echo))
        if unmatched:
            for draft, result in _pair_by_position(latest, [result for result, _ in unmatched], end.echoes):
                draft.fed_back, draft.fed_back_ns, asked_in = result, fed_back_ns, draft.turn
                if draft.request and (same_id := self._waiting.get(draft.request.call_id)):
                    same_id[-_MOST_WITH_ONE_ID:] = [d for d in same_id[-_MOST_WITH_ONE_ID:] if d is not draft]
                    if not same_id:
                        del self._waiting[draft.request.call_id]
            for result, echo in unmatched:
                if result.call_id:
                    self.unmatched.setdefault(result.call_id, []).append(
                        UnmatchedResult(turn.node.span.start_ns, result, echo)
                    )
        return asked_in

    def _take_waiting(self, result: Result, echo: RequestedCall | None, turn: Turn) -> Draft | None:
        same_id = self._waiting.get(result.call_id)
        if not same_id:
            return None
        index = 0
        if len(same_id) > 1:
            last_turn = bisect_left(same_id, _turn_number(same_id[-1]), key=_turn_number)
            recent = range(max(last_turn - _MOST_WITH_ONE_ID, 0), min(last_turn + _MOST_WITH_ONE_ID, len(same_id)))
            index = max(recent, key=lambda at: _fit(same_id[at], result, echo, turn))
        if echo is not None and _is_older(echo, same_id[index], turn):
            return None
        if len(same_id) == 1:
            del self._waiting[result.call_id]
        return same_id.pop(index)


def _turn_number(draft: Draft) -> int:
    return draft.turn.number if draft.turn else 0


def _is_older(echo: RequestedCall, draft: Draft, turn: Turn) -> bool:
    """Whether a call in the history only shares the draft's id: it names another tool, or the request is a repeat."""
    assert draft.turn is not None and draft.request is not None
    before, now = draft.turn.exchange.inputs, turn.exchange.inputs
    if len(before) == len(now) and not same_arguments(echo.arguments, draft.request.arguments):
        return read_entry(before[-1]) == read_entry(now[-1])
    return echo.tool != draft.request.tool


def _fit(draft: Draft, result: Result, echo: RequestedCall | None, turn: Turn) -> tuple[int, ...]:
    assert draft.turn is not None and draft.request is not None
    return (
        draft.request.tool == (echo.tool if echo else result.tool),
        echo is not None and same_arguments(echo.arguments, draft.request.arguments),
        draft.turn.node.tool is turn.node.tool,
        draft.turn.node.parent is turn.node.parent,
        draft.turn.number,
    )


def _pair_by_position(
    latest: list[Draft], results: list[Result], echoes: list[RequestedCall]
) -> list[tuple[Draft, Result]]:
    """Without ids, results follow the order of the last turn's calls, if there are as many of each."""
    waiting = [(draft, draft.request) for draft in latest if draft.fed_back is None and draft.request]
    if not waiting or (echoes and not {call.tool for _, call in waiting} & {echo.tool for echo in echoes}):
        return []
    if results[-1].whole_turn:
        return [(waiting[0][0], results[-1])] if len(latest) == 1 else []
    if any(call.call_id for _, call in waiting):
        results = [result for result in results if not result.call_id]
    named = all(result.tool for result in results)
    calls: dict[str, list[Draft]] = {}
    answers: dict[str, list[Result]] = {}
    for draft, call in waiting:
        calls.setdefault(call.tool if named else "", []).append(draft)
    for result in results:
        answers.setdefault(result.tool if named else "", []).append(result)
    return [
        pair
        for tool, drafts in calls.items()
        if len(drafts) == len(answers.get(tool, ()))
        for pair in zip(drafts, answers[tool], strict=True)
    ]


def _earlier_query(turn: Turn, unread: int) -> str:
    for index in range(unread - 1, -1, -1):
        entry = read_entry(turn.exchange.inputs[index])
        if entry.role == "user" and entry.text:
            return entry.text
    return ""
