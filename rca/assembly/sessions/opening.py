"""Finds the calls that a trace opens by answering: they were asked for before it began."""

from rca.assembly.content.messages import read_entry
from rca.assembly.drafts import Draft, Turn, argument_values, plain_name, same_arguments
from rca.assembly.records import RequestedCall, Result

_MOST_TURNS = 4
_MOST_INTERLEAVED = 8
_MOST_RESULTS = 128


def read_opening(turns: list[Turn], drafts: list[Draft]) -> list[Draft]:
    """Gives the results in the first request to the executions before it. Returns those that have no execution."""
    for turn in turns[:_MOST_TURNS]:
        if (len(turn.exchange.inputs) > 2 or turn.opens_with_results) and (results := _last_results(turn)):
            return _with_executions(results, drafts)
        if turn.requests:
            break
    return []


def _last_results(turn: Turn) -> list[Draft]:
    """The results that the model has not yet replied to. The user may have written after them."""
    found: list[Draft] = []
    unechoed: list[Draft] = []
    query, echoed = "", False
    for index in range(len(turn.exchange.inputs) - 1, -1, -1):
        entry = read_entry(turn.exchange.inputs[index])
        if entry.role == "assistant":
            if not found:
                break
            for call in reversed(entry.calls):
                _echo(call, unechoed)
            echoed = True
            # Some forms put each result right after its call, so one reply's calls look like several replies.
            if not unechoed and (len(entry.calls) > 1 or entry.text or len(found) >= _MOST_INTERLEAVED):
                break
        elif echoed and entry.role == "user" and entry.text and not entry.results:
            query = entry.text
            break
        else:
            known = {draft.fed_back.call_id for draft in found if draft.fed_back} if echoed else ()
            if len(found) >= _MOST_RESULTS or any(one.call_id and one.call_id in known for one in entry.results):
                break
            new = [_draft(result, turn) for result in reversed(entry.results) if result.call_id or result.text]
            found += new[:_MOST_RESULTS]
            unechoed += new[:_MOST_RESULTS]
    for draft in found:
        draft.query = query
    return found[::-1]


def _draft(result: Result, turn: Turn) -> Draft:
    request = RequestedCall(result.call_id, result.tool)
    return Draft(None, request, fed_back=result, fed_back_ns=turn.node.span.start_ns or 1)


def _echo(call: RequestedCall, unechoed: list[Draft]) -> None:
    for draft in unechoed:
        known = draft.request
        if known and (known.call_id == call.call_id if known.call_id else known.tool in ("", call.tool)):
            draft.request = call
            unechoed.remove(draft)
            return


def _with_executions(results: list[Draft], drafts: list[Draft]) -> list[Draft]:
    for draft in drafts[:_MOST_RESULTS]:
        execution = draft.execution
        if not results or execution is None or (draft.turn is not None and draft.turn.requests):
            continue
        if execution.span.start_ns < results[0].fed_back_ns and execution.nodes[0].tool is None:
            best = max(reversed(results), key=lambda result: _fit(result, draft))
            if any(_fit(best, draft)):
                results.remove(best)
                draft.request, draft.fed_back, draft.query = best.request, best.fed_back, best.query
                draft.turn, draft.fed_back_ns = None, best.fed_back_ns
                if draft.request is not None and not draft.request.tool:
                    draft.request = None
    return results


def _fit(result: Draft, ran: Draft) -> tuple[bool, ...]:
    request, execution, fed_back = result.request, ran.execution, result.fed_back
    assert request is not None and execution is not None and fed_back is not None
    same_id = bool(request.call_id) and request.call_id == execution.call_id
    same_tool = plain_name(request.tool) == plain_name(execution.tool)
    if not same_id and (not same_tool or (request.call_id and execution.call_id)):
        return ()
    same_result = execution.result is not None and same_arguments(execution.result.text, fed_back.text)
    return same_id, argument_values(request.arguments) == argument_values(execution.arguments), same_result, same_tool
