"""Joins the open calls of a session's traces to their answers in later ones."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from rca.assembly.drafts import argument_values, plain_name
from rca.assembly.sessions.pauses import approval_of, set_arguments_that_ran
from rca.model.calls import Call, Trace
from rca.model.sessions import Answer, Choice, Links, LooseEnds, OpenCall

REACH = 8
"""How many traces with loose ends may lie between a call and its answer. It bounds the work for a new turn."""


class _Waiting(Struct, eq=False):
    trace: int
    call: OpenCall
    ran: bool
    choice: Choice = ""


def links_of(session: Sequence[LooseEnds], own: int) -> Links:
    """What the trace at index `own` takes from the others, which are in the order of time."""
    links = Links()
    waiting: list[_Waiting] = []
    for index, ends in enumerate(session):
        waiting = [one for one in waiting if index - one.trace <= REACH]
        _note_choices(waiting, ends.choices)
        answered = set()
        for answer, one in _pairs(ends.answers, waiting):
            key = answer.call.call_key
            if key or not one.ran:
                if one.trace == own:
                    chosen = replace(answer, choice=answer.choice or one.choice)
                    links.answers.setdefault(one.call.call_key, []).append(chosen)
                if index == own and key:
                    links.listed_earlier.append(key)
                if index == own and not answer.call.query:
                    links.query = one.call.query
            answered.add(key)
            one.ran = one.ran or not answer.pause
            if answer.fed_back:
                waiting.remove(one)
        waiting += [_Waiting(index, call, call.ran) for call in ends.open_calls if call.call_key not in answered]
    return links


def _note_choices(waiting: list[_Waiting], choices: list[Choice]) -> None:
    asked = [one for one in waiting if one.call.pause in ("asked", "paused") and not one.ran]
    asked = [one for one in asked if one.trace == asked[-1].trace]
    if len(asked) == len(choices):
        for one, choice in zip(asked, choices, strict=True):
            one.choice = choice


def _pairs(answers: list[Answer], waiting: list[_Waiting]) -> list[tuple[Answer, _Waiting]]:
    """The best fits are taken first, and of equal ones the first answer goes to the first call."""
    fits = [
        (fit, -number, -order)
        for number, answer in enumerate(answers)
        for order, one in enumerate(waiting)
        if (fit := _fit(answer, one))
    ]
    pairs: dict[int, _Waiting] = {}
    for _, number, order in sorted(fits, reverse=True):
        if -number not in pairs and waiting[-order] not in pairs.values():
            pairs[-number] = waiting[-order]
    return [(answers[number], pairs[number]) for number in sorted(pairs)]


def _fit(answer: Answer, waiting: _Waiting) -> tuple[int, ...]:
    """Empty if the answer cannot be this call's. Ids repeat within a session, so an id alone is not enough."""
    asked, call = waiting.call, answer.call
    has_ids = bool(asked.call_id and call.call_id)
    if (has_ids and asked.call_id != call.call_id) or (waiting.ran and call.span_id):
        return ()
    if plain_name(call.tool) != plain_name(asked.tool) and (call.tool or not has_ids):
        return ()
    same = None in (asked.arguments, call.arguments) or argument_values(asked.arguments) == argument_values(
        call.arguments
    )
    other_turn = asked.query and call.query and asked.query != call.query
    if not same and (other_turn or not (has_ids or asked.pause)):
        return ()
    return has_ids, waiting.trace, same


def apply_links(trace: Trace, links: Links, ends: LooseEnds) -> None:
    pauses = {call.call_key: call.pause for call in ends.open_calls}
    trace.calls = [call for call in trace.calls if call.call_key not in links.listed_earlier]
    for call in trace.calls:
        call.query = call.query or links.query
        if call.call_key not in pauses:
            continue
        pause = pauses[call.call_key]
        for answer in links.answers.get(call.call_key, ()):
            if answer.pause:
                pause = answer.pause
            else:
                _end_with(call, answer)
                has_run = bool(answer.call.span_id or call.upstream)
                call.approval = approval_of(call, pause, answer.choice, has_run)


def _end_with(call: Call, answer: Answer) -> None:
    """The call keeps its key, time and place, which are those of the model's request."""
    end = answer.call
    call.approval, call.unanswered, call.answered_in = "", False, answer.trace_id
    set_arguments_that_ran(call, end.arguments, end.arguments_exact)
    call.arguments = end.arguments if call.arguments is None else call.arguments
    call.span_id, call.duration_ms, call.attributes = end.span_id, end.duration_ms, end.attributes
    call.result, call.result_cut, call.feedback = end.result, end.result_cut, end.feedback
    call.ended, call.errors, call.upstream = True, end.errors, end.upstream or call.upstream
    call.definition = call.definition or end.definition
