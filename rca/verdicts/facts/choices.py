"""The facts about which tool was chosen: the offer, the routing decision and feedback."""

from collections.abc import Sequence

import msgspec

from rca.model.calls import Call, Decision, Feedback, Trace
from rca.verdicts.facts.record import Facts


class _ReportedTool(msgspec.Struct):
    name: str
    blocked_by: str | None = None


class _Report(msgspec.Struct):
    tools: list[_ReportedTool] = []


def note_routing(facts: Facts, call: Call, decision: Decision) -> None:
    facts.candidates = decision.candidates
    facts.decision_span_id = decision.span_id
    facts.experiment, facts.variant = decision.experiment, decision.variant
    if call.tool in decision.blocked:
        facts.routed, facts.blocking_rule = "blocked", _blocking_rule(decision, call.tool)
    elif call.tool in decision.candidates:
        facts.routed = "candidate"
    elif call.tool:
        facts.routed = "outside"


def _blocking_rule(decision: Decision, tool: str) -> str:
    try:
        reported = msgspec.json.decode(decision.report, type=_Report).tools
    except (ValueError, RecursionError):
        reported = []
    named = next((entry.blocked_by for entry in reported if entry.name == tool), None)
    return named or " or ".join(decision.rules_fired) or "(not recorded)"


def feedback_of(trace: Trace, feedback: Sequence[Feedback]) -> Feedback:
    """What is known of the whole task. Later feedback wins, and all of it outranks what the trace says of itself."""
    merged = Feedback(trace.trace_id, trace.task_success, trace.expected_tool or None)
    for given in feedback:
        if given.task_success is not None and not (given.subtask and given.call_key):
            merged.task_success = given.task_success
        if given.call_key is None:
            merged.expected_tool = given.expected_tool or merged.expected_tool
            merged.score = merged.score if given.score is None else given.score
    return merged


def note_feedback(rows: list[Facts], trace: Trace, feedback: Sequence[Feedback]) -> None:
    task = feedback_of(trace, feedback)
    for facts in rows:
        facts.task_success, facts.feedback_score = task.task_success, task.score
    if task.expected_tool:
        # If the tool was called at all, the feedback confirms that call and blames none.
        called = next((facts for facts in rows if facts.tool == task.expected_tool), rows[0])
        called.expected_tool = task.expected_tool
    by_key = by_call_key(rows, trace)
    for given in feedback:
        about = by_key.get(given.call_key or "")
        if about is not None:
            about.expected_tool = given.expected_tool or about.expected_tool
            about.feedback_score = about.feedback_score if given.score is None else given.score
        if given.subtask and given.task_success is not False:
            credited = rows[-1] if given.call_key is None else about
            if credited is not None and given.subtask not in credited.subtasks:
                credited.subtasks.append(given.subtask)
    for facts, call in zip(rows, trace.calls, strict=True):
        if facts.expected_tool and facts.expected_tool != facts.tool:
            facts.suspect = True
            facts.expected_state = _standing(facts.expected_tool, call)
            if facts.expected_state == "blocked" and call.decision is not None:
                facts.blocking_rule = _blocking_rule(call.decision, facts.expected_tool)


def by_call_key(rows: list[Facts], trace: Trace) -> dict[str, Facts]:
    """The rows by call key, and by the keys that they had before late spans arrived, which feedback may name."""
    former = {key: facts for facts, call in zip(rows, trace.calls, strict=True) for key in call.former_keys}
    return former | {facts.call_key: facts for facts in rows}


def _standing(tool: str, call: Call) -> str:
    if call.decision is not None:
        if tool in call.decision.candidates:
            return "candidate"
        return "blocked" if tool in call.decision.blocked else "absent"
    if call.offer is not None and tool in call.offer.tools:
        return "candidate"
    return "absent" if call.offer is not None and call.offer.complete and call.offer.tools else "unknown"
