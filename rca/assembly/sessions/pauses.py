"""Says which of a trace's calls paused and how each went on, as far as the trace alone shows."""

from typing import Any

from msgspec.structs import replace

from rca.assembly.content.values import parse
from rca.assembly.drafts import Draft, Turn, argument_values
from rca.assembly.sessions.marks import Marks, pause_in, read_marks
from rca.assembly.tree import Node
from rca.model.calls import Call, Trace
from rca.model.sessions import Answer, Choice, LooseEnds, OpenCall, Pause
from rca.model.spans import KIND_SERVER, STATUS_ERROR

_MOST_WAITING = 32
_MOST_LOOSE_ENDS = 128
_DEEPEST = 8
_READ_ATTRIBUTES = ("rca.", "http.response.status_code")
_OUTPUT_TOOLS = ("final_", "structured_output", "set_model_response")
"""These carry the agent's own answer, and nothing ever runs them."""


def join_resumed(drafts: list[Draft]) -> list[Draft]:
    """A call that pauses and runs again within one trace has two tool spans, of which the first did no work."""
    kept: list[Draft] = []
    for draft in drafts:
        execution = draft.execution
        if draft.earlier_attempts and pause_in(draft.earlier_attempts[-1]) and execution and not pause_in(execution):
            draft.resumed, draft.earlier_attempts = pause_in(draft.earlier_attempts[-1]), ()
        unrequested = execution is not None and not (draft.turn and draft.turn.requests)
        paused = next((one for one in kept[-_MOST_WAITING:] if _resumes(draft, one)), None) if unrequested else None
        if paused is None or paused.execution is None:
            kept.append(draft)
        else:
            paused.resumed, paused.execution = pause_in(paused.execution), execution
    return kept


def _resumes(later: Draft, draft: Draft) -> bool:
    before, now = draft.execution, later.execution
    if before is None or now is None or before.tool != now.tool or before.span.end_ns > now.span.start_ns:
        return False
    if 0 < draft.fed_back_ns < now.span.start_ns or not (pause := pause_in(before)):
        return False
    if pause == "deferred" and (draft.request is None or now.result is None):
        return False
    if before.call_id and now.call_id:
        return before.call_id == now.call_id
    return argument_values(before.arguments) == argument_values(now.arguments)


def read_pauses(
    trace: Trace, drafts: list[Draft], results: list[Draft], turns: list[Turn], nodes: list[Node]
) -> LooseEnds | None:
    """Sets each call's approval. `results` are those of earlier traces' calls, which only the history has."""
    unusual = [(call, draft) for call, draft in zip(trace.calls, drafts, strict=True) if _is_unusual(draft, turns)]
    if not unusual and not results:
        return None
    marks, ends = read_marks(nodes), LooseEnds()
    ended_cleanly = _ended_cleanly(nodes)
    for call, draft in unusual:
        choice = marks.chosen.get(call.call_id, "")
        is_latest = draft.fed_back is None and (draft.turn is None or draft.turn is turns[-1])
        pause = _pause(call, draft, marks, is_latest)
        if draft.turn is None and not call.query and turns:
            call.query = draft.query or turns[0].query
        if _may_answer(call, draft, turns):
            ends.answers.append(_answer(call, draft, trace.trace_id, pause, choice))
        if draft.fed_back is None and (pause or (draft.turn and draft.request and (is_latest or not call.ended))):
            ran = call.ended and not pause
            ends.open_calls.append(
                OpenCall(call.call_key, call.call_id, call.tool, call.arguments, call.query, pause, ran)
            )
        if draft.execution is not None and not pause:
            if draft.resumed or choice or (draft.turn is None and marks.choices):
                set_arguments_that_ran(call, draft.execution.arguments, draft.execution.exact)
            call.approval = approval_of(call, draft.resumed, choice, has_run=True)
        elif draft.fed_back is not None or choice == "denied":
            call.approval = approval_of(call, pause, choice, has_run=bool(call.upstream))
        elif pause and pause != "deferred":
            call.approval = "pending"
        elif is_latest and ended_cleanly and not call.upstream and not call.tool.startswith(_OUTPUT_TOOLS):
            call.unanswered = bool(pause or (trace.session_id and not call.ended))
    for call, draft in zip(trace.earlier_results, results, strict=True):
        call.call_key = ""
        ends.answers.append(_answer(call, draft, trace.trace_id, "", marks.chosen.get(call.call_id, "")))
    ends.choices = marks.choices if ends.answers else []
    del ends.open_calls[:-_MOST_LOOSE_ENDS], ends.answers[_MOST_LOOSE_ENDS:]
    return ends if trace.session_id and (ends.open_calls or ends.answers) else None


def approval_of(call: Call, pause: Pause, choice: Choice, has_run: bool) -> str:
    """The approval of a call that has ended. One that was asked about and ended without running was refused."""
    if choice == "denied" or (pause == "asked" and not has_run and not choice):
        return "denied"
    if call.approval == "edited":
        return "edited"
    return "approved" if choice == "approved" or (has_run and pause in ("asked", "paused")) else ""


def set_arguments_that_ran(call: Call, arguments: str | None, exact: bool) -> None:
    if exact and call.arguments_exact and _changed(parse(call.arguments), parse(arguments), 0):
        call.arguments, call.approval = arguments, "edited"


def _changed(asked: Any, ran: Any, depth: int) -> bool:
    """Frameworks fill in defaults, drop unknown keys and convert types, none of which is an edit."""
    if type(asked) is dict and type(ran) is dict:
        return depth < _DEEPEST and any(_changed(asked[key], ran[key], depth + 1) for key in asked.keys() & ran.keys())
    if not depth or asked is None or ran is None:
        return False
    if type(asked) is list and type(ran) is list:
        pairs = zip(asked, ran, strict=False)
        return len(asked) != len(ran) or (depth < _DEEPEST and any(_changed(*pair, depth + 1) for pair in pairs))
    return bool(_unconverted(asked) != _unconverted(ran))


def _unconverted(value: Any) -> Any:
    return parsed if type(value) is str and (parsed := parse(value)) is not None else value


def _is_unusual(draft: Draft, turns: list[Turn]) -> bool:
    """Most calls ran and were fed back, or have no content at all, and the trace need not be searched for marks."""
    execution = draft.execution
    if execution is None:
        return True
    if draft.resumed or any(event.name != "exception" for event in execution.span.events):
        return True
    if draft.turn is None:
        return bool(turns or execution.call_id or pause_in(execution))
    if draft.fed_back is None:
        return (draft.request is not None and draft.turn is turns[-1]) or bool(pause_in(execution))
    return execution.result is None and pause_in(execution) == "asked"


def _pause(call: Call, draft: Draft, marks: Marks, is_latest: bool) -> Pause:
    execution, fed_back = draft.execution, draft.fed_back
    if execution is None:
        if call.errors and not marks.interrupt and fed_back is None:
            return ""
        return marks.pause_of(call) if is_latest else ""
    pause = pause_in(execution)
    if not pause or execution.errors:
        return pause if fed_back is None else ""
    if execution.result is not None:
        # A tool may well report that an order awaits approval. It is a pause only if the run stopped there.
        return pause if is_latest and draft.request is not None else ""
    # A span without a result shows a pause only where content is recorded, and the tool did not just return nothing.
    if call.upstream or draft.turn is None or not any(reply.calls for reply in draft.turn.replies):
        return ""
    if fed_back is not None:
        return pause if fed_back.text not in (None, "", "None", "null") else ""
    return (marks.pause_of(call) or pause) if is_latest else ""


def _may_answer(call: Call, draft: Draft, turns: list[Turn]) -> bool:
    execution = draft.execution
    if draft.turn is not None or execution is None or execution.nodes[0].tool is not None:
        return False
    return draft.fed_back is not None or not turns or execution.span.start_ns < turns[0].node.span.start_ns


def _answer(call: Call, draft: Draft, trace_id: str, pause: Pause, choice: Choice) -> Answer:
    attributes = {name: value for name, value in call.attributes.items() if name.startswith(_READ_ATTRIBUTES)}
    own = replace(call, offer=None, decision=None, dimensions={}, attributes=attributes, user_id="", query=draft.query)
    if (execution := draft.execution) is not None and execution.arguments is not None and execution.exact:
        own.arguments, own.arguments_exact = execution.arguments, True
    return Answer(own, trace_id, draft.fed_back is not None, pause, choice)


def _ended_cleanly(nodes: list[Node]) -> bool:
    """Whether the application's own span has arrived and shows no error, so that it left the call unanswered."""
    root = nodes[0]
    is_whole = not root.span.parent_span_id or root.span.kind == KIND_SERVER or root.role == "agent"
    return is_whole and root.role not in ("model", "tool") and root.span.status != STATUS_ERROR
