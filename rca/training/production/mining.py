"""Finds the lessons in one trace: wrong choices of tool, and bad arguments that the model then mended."""

import difflib
import json
import re
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import astuple

from rca.model.rows import CallRow
from rca.model.spans import CUT
from rca.model.text import digest, json_object
from rca.training.privacy import mask_text, mask_tool
from rca.training.production.mending import is_mend
from rca.training.records import (
    ArgumentPair,
    Category,
    CorrectTool,
    Difficulty,
    Metadata,
    RejectedTool,
    Task,
    Tool,
    Triplet,
    new_triplet,
    plain_text,
)
from rca.training.words import content_words, overlap, purpose, quote, split_words, stem_set, summary

Definitions = Callable[[CallRow, str], Tool]
"""Finds a tool's definition at the time of a call. An unknown tool has only its name."""

_LOOK_AHEAD = 5
_LOOK_AHEAD_FOR_MEND = 15
_CONTEXT_CALLS = 6
_CONTEXT_RESULT_LENGTH = 1500
_HARD_OVERLAP, _MEDIUM_OVERLAP = 0.5, 0.25

# Tools that end or pause the work: calling one after a failure is giving up, not finding the right tool.
_DETOURS = stem_set("human escalate handoff handover think thought final finish respond")
_REFUSALS = ("business_refusal", "refused_by_tool", "tool_retired")
_WRONG_TOOL_WORDING: dict[Category, re.Pattern[str]] = {
    "version": re.compile(r"deprecated|no longer supported|obsolete|retired|superseded|已弃用|已废弃", re.I),
    "permission": re.compile(
        r"permission|not (allowed|authori[sz]ed|permitted)|admins? only|requires admin|权限", re.I
    ),
    "precondition": re.compile(r"\b(must|call|run|use)\b.{0,60}\b(first|before)\b|请先", re.I),
    "resource": re.compile(r"only (supports|handles|works|covers|serves)|not support|unsupported|不支持|仅支持", re.I),
}


def wrong_choices(calls: Sequence[CallRow], definitions: Definitions) -> Iterator[tuple[CallRow, Triplet]]:
    """Each wrong call of a trace with its triplet. `calls` are in the order the model made them."""
    for index, call in enumerate(calls):
        if call.outcome != "failed" or not call.tool or _teaches_nothing(call):
            continue
        later = _later_attempts(calls, index)
        recovery = _recovery(call, later)
        if call.expected_tool:
            if call.expected_tool == call.tool or call.fault_type not in ("semantic_mismatch", ""):
                continue
            right, method = call.expected_tool, "correction" if call.corrected else "feedback"
        elif recovery and call.task_success is not False and call.layer != "routing":
            right, method = recovery.tool, "recovery"
        else:
            continue
        good = next((one for one in later if one.tool == right and one.outcome == "ok"), None)
        correct = mask_tool(definitions(good or call, right))
        rejected = _rejection(call, mask_tool(definitions(call, call.tool)), correct, method)
        metadata = Metadata(
            _difficulty(correct, rejected), "production", call.trace_id, method=method, origin=call.call_key
        )
        if recovery and recovery.tool != right and good is None:
            metadata.disagreements = [f"The {method} names `{right}`, but the agent recovered with `{recovery.tool}`."]
        arguments = mask_text(good.arguments) if good and _whole_object(good.arguments) else ""
        task = _task(call, [one for one in calls[:index] if one.outcome == "ok" and _after(call, one)])
        answer = CorrectTool(right, correct.description, correct.parameters, arguments)
        yield call, new_triplet(task, answer, [rejected], metadata)


def argument_pairs(calls: Sequence[CallRow], definitions: Definitions) -> Iterator[tuple[CallRow, ArgumentPair]]:
    """Each refused call of a trace, paired with the successful call that mended it."""
    for bad_index, bad in enumerate(calls):
        if not _refused_arguments(bad) or _teaches_nothing(bad) or not bad.arguments or CUT in bad.arguments:
            continue
        if (good_index := _mended_at(calls, bad_index)) is None:
            continue
        good = calls[good_index]
        chosen, rejected = mask_text(good.arguments), mask_text(bad.arguments)
        if json_object(chosen) == json_object(rejected) or not (
            good.query == bad.query or _values(good) & _values(bad)
        ):
            continue
        # A business rule cannot be known beforehand, so its refusal stays in view; a broken schema can.
        start = max(0, good_index - 2 * _CONTEXT_CALLS)
        task = _task(good, [one for one in calls[start:good_index] if one.outcome == "ok" or not one.offending_field])
        if not task.description:
            continue
        key = digest(plain_text(task.description), plain_text(task.context), good.tool, chosen, rejected)
        reason = f"`{bad.tool}` failed with {quote(_error(bad), 300)}; it succeeded {_change(rejected, chosen)}."
        tool = mask_tool(definitions(good, good.tool))
        yield bad, ArgumentPair(key, task, tool, chosen, rejected, reason, bad.trace_id, good.task_success)


def _mended_at(calls: Sequence[CallRow], index: int) -> int | None:
    bad = calls[index]
    for later, good in enumerate(calls[index + 1 : index + 1 + _LOOK_AHEAD_FOR_MEND], index + 1):
        is_candidate = good.tool == bad.tool and good.outcome == "ok" and _after(good, bad)
        if is_candidate and _whole_object(good.arguments) and is_mend(bad, good):
            return later
    return None


def _teaches_nothing(call: CallRow) -> bool:
    """Whether the model could not have avoided the failure, or it is only a guess that it could."""
    unavoidable = call.layer in ("external", "input") or call.fault_type in (
        "timeout",
        "unavailable",
        "schema_mismatch",
    )
    return unavoidable or call.basis == "guess"


def _refused_arguments(call: CallRow) -> bool:
    return call.outcome == "failed" and (call.fault_type == "parameter_error" or _is_refusal(call))


def _is_refusal(call: CallRow) -> bool:
    """Whether the tool refused the call on purpose. A crash has the same fault type, but teaches the model nothing."""
    return call.rule in _REFUSALS and call.error_type != "rca.check_failed"


def _after(call: CallRow, earlier: CallRow) -> bool:
    """Whether the model had seen the earlier call's result, as it has not for two calls of the same reply."""
    return call.turn != earlier.turn


def _later_attempts(calls: Sequence[CallRow], index: int) -> list[CallRow]:
    call = calls[index]
    return [one for one in calls[index + 1 : index + 1 + _LOOK_AHEAD] if _after(one, call) and one.query == call.query]


def _recovery(call: CallRow, later: list[CallRow]) -> CallRow | None:
    """The call of another tool that did what this one was meant to, if the trace shows which."""
    if any(one.tool == call.tool and one.outcome == "ok" for one in later):
        return None
    others = [one for one in later if one.outcome == "ok" and one.tool and not stem_set(one.tool) & _DETOURS]
    if not others:
        return None
    if call.fault_type == "semantic_mismatch":
        best = max(others, key=lambda one: _likeness(call, one))
        # After a wrong tool that ran without error, the agent may simply have gone on to its next step.
        only_choice = len({one.tool for one in others}) == 1 and bool(call.error_message or not call.span_id)
        return best if _likeness(call, best) or only_choice else None
    if call.layer == "tool" and not _is_refusal(call):
        return None
    error, first = _error(call), others[0]
    if not call.layer and not _stated_category(error):
        # An unattributed failure may be an outage, and the other tool its fallback.
        return None
    for one in others:
        if re.search(rf"\b(use|try|call|see)\b[^.]{{0,30}}(?<![\w.]){re.escape(one.tool)}\b", error, re.IGNORECASE):
            return one
    # The same values that one tool could not use, and another could: a look-up by a shared id is not enough.
    same_values = bool(_values(call)) and _values(call) == _values(first)
    if same_values and (_stated_category(error) or (call.fault_type == "parameter_error" and _rivals(call, first))):
        return first
    return None


def _rivals(call: CallRow, other: CallRow) -> bool:
    """Whether two tools' names begin alike, as `get_order` and `get_invoice` do and `cancel_order` does not."""
    return split_words(call.tool)[:1] == split_words(other.tool)[:1]


def _likeness(call: CallRow, other: CallRow) -> float:
    spelling = difflib.SequenceMatcher(None, call.tool, other.tool).ratio()
    words = overlap(*(content_words(one.tool) - stem_set("get list") for one in (call, other)))
    return (spelling if spelling > 0.75 else 0) + words + overlap(_values(call), _values(other))


def _whole_object(text: str | None) -> bool:
    return json_object(text) is not None and CUT not in (text or "")


def _values(call: CallRow) -> frozenset[str]:
    return frozenset(str(value).casefold() for value in (json_object(call.arguments) or {}).values())


def _change(rejected: str, chosen: str) -> str:
    before, after = json_object(rejected), json_object(chosen)
    if before is None or after is None:
        return "once the arguments were a JSON object"
    changed = [name for name in before | after if before.get(name, ...) != after.get(name, ...)]
    return "after a change to " + ", ".join(f"`{name}`" for name in changed)


def _error(call: CallRow) -> str:
    return mask_text(call.error_message or call.evidence)


def _stated_category(text: str) -> Category | None:
    return next((category for category, wording in _WRONG_TOOL_WORDING.items() if wording.search(text)), None)


def _rejection(call: CallRow, tool: Tool, correct: Tool, method: str) -> RejectedTool:
    offered = call.tool in call.candidates if call.candidates else call.rule not in ("unknown_tool", "tool_not_found")
    category: Category
    if method != "recovery":
        # Feedback outranks an error, which may be an outage and so is not cited.
        source = "Feedback on this trace" if method == "feedback" else "A person who corrected the verdict"
        evidence = f"{source} says that the task needs `{correct.name}` rather than `{tool.name}`"
        category = "version" if _WRONG_TOOL_WORDING["version"].search(tool.description) else "semantic"
    elif not offered:
        evidence = f"`{tool.name}` was not among the tools available for this task, and `{correct.name}` then succeeded"
        category = "semantic" if tool.description else "resource"
    else:
        evidence = f"`{tool.name}` failed with {quote(_error(call))}, and `{correct.name}` then succeeded"
        missing = re.search(r"not found|no such|not exist|不存在", _error(call), re.IGNORECASE)
        by_type: Category = "parameter" if call.fault_type == "parameter_error" else "semantic"
        category = _stated_category(_error(call)) or ("resource" if missing else by_type)
    defined = [f"`{one.name}` is defined as {purpose(one)}" for one in (tool, correct) if one.description]
    return RejectedTool(
        *astuple(tool),
        rejection_reason=f"{evidence}." + (f" {', whereas '.join(defined)}." if defined else ""),
        rejection_category=category,
        arguments=mask_text(call.arguments) if _whole_object(call.arguments) else "",
        evidence=evidence,
        offered=offered or bool(tool.description),
    )


def _difficulty(correct: Tool, rejected: Tool) -> Difficulty:
    shared = overlap(content_words(summary(correct)), content_words(summary(rejected)))
    return "hard" if shared >= _HARD_OVERLAP else "medium" if shared >= _MEDIUM_OVERLAP else "easy"


def _task(call: CallRow, earlier: Sequence[CallRow]) -> Task:
    """The user's latest message, and the steps before it. The intent stands in where no text was recorded."""
    lines: list[str] = []
    said = ""
    for one in earlier[-_CONTEXT_CALLS:]:
        if one.query not in (said, call.query):
            lines.append(f"User: {mask_text(one.query)}")
        said = one.query
        result = mask_text(one.result if one.result is not None else one.error_message)
        if len(result) > _CONTEXT_RESULT_LENGTH:
            result = result[:_CONTEXT_RESULT_LENGTH] + CUT
        lines.append(f"Called {one.tool}({mask_text(one.arguments)}): {result}")
    description = call.query.strip() or json.loads(call.dimensions).get("rca.intent", "")
    return Task(mask_text(description), "\n".join(["Earlier steps:", *lines]) if lines else "")
