"""Reads the marks that frameworks leave when a call waits for a person, and when the person has chosen."""

import re
from typing import Any

from msgspec import Struct

from rca.assembly.content.values import as_list, as_name, as_object, as_text, first, parse
from rca.assembly.drafts import JoinedExecution
from rca.assembly.tree import Node
from rca.model.calls import Call
from rca.model.sessions import Choice, Pause
from rca.model.spans import Event

_INTERRUPT = re.compile(r"(?:Graph|Node|Tool|Human)Interrupt|Interrupt(?:Exception|\(value=)|WaitingForEvent")
_ASKING_ERROR = re.compile(r"(?:Approval|Confirmation|Permission)(?:Required|Needed|Pending)")
_ASKING_TEXT = re.compile(
    r"(?i)\b(?:requires?|needs?|awaiting|waiting for|pending)[ _](?:\w+ )?(?:approval|confirmation)"
    r"|(?:approval|confirmation)[ _](?:is )?(?:required|needed|pending|requested)"
)
_LONGEST_NOTICE = 300
_DECISION_EVENT = re.compile(r"(?i)approval|confirmation|decision|permission")
_HOLDS_MARKS = re.compile(r'approval[_-]re(?:quest|sponse)|"approvals"|"approved":|"resume"')
_CHOICES: dict[str, Choice] = {
    **dict.fromkeys(("true", "yes", "y", "approve", "approved", "accept", "accepted", "allow", "edit"), "approved"),
    **dict.fromkeys(("false", "no", "n", "reject", "rejected", "deny", "denied", "decline", "declined"), "denied"),
    **dict.fromkeys(("ignore", "cancel", "abort"), "denied"),
    **dict.fromkeys(("respond", "response"), "responded"),
}
_STOPPED_AT_CALL = re.compile(r"tool_call:([^:'\"]+):")
"""The ids of Strands' interrupts hold the id of the call."""
_DEEPEST = 8


class Marks(Struct):
    pauses: dict[str, Pause] = {}
    """By call id, as `chosen` is."""
    chosen: dict[str, Choice] = {}
    choices: list[Choice] = []
    """Those that name no call."""
    interrupt: str | None = None
    """The message with which a step outside any tool stopped the run."""
    question: str | None = None
    """The reply of an agent that gave an interrupt as its reason to finish, which it does only to ask a person."""
    call_ids: dict[str, str] = {}
    """By the id of the request for approval."""

    def pause_of(self, call: Call) -> Pause:
        if call.call_id in self.pauses:
            return self.pauses[call.call_id]
        if call.definition is not None and call.definition.needs_approval:
            return "asked"
        if self.question is not None:
            named = _STOPPED_AT_CALL.findall(self.question)
            return "asked" if call.call_id in named or not named else "deferred"
        if self.interrupt is None:
            return ""
        if "action_request" not in self.interrupt:
            return "paused"
        # The calls that it does not name only wait for those that it does.
        return "asked" if f"'{call.tool}'" in self.interrupt or f'"{call.tool}"' in self.interrupt else "deferred"


def read_marks(nodes: list[Node]) -> Marks:
    marks = Marks()
    for node in nodes:
        span = node.span
        for event in span.events:
            if event.name == "exception":
                if node.role != "tool" and _INTERRUPT.search(as_name(event.attributes.get("exception.type"))):
                    marks.interrupt = (marks.interrupt or "") + as_name(event.attributes.get("exception.message"))
            elif _DECISION_EVENT.search(event.name):
                _read_decision(event, marks)
        if node.role != "tool" and marks.interrupt is None and _INTERRUPT.search(span.status_message):
            marks.interrupt = span.status_message
        if node.role == "agent":
            for attributes in (span.attributes, *(event.attributes for event in span.events)):
                _read_question(attributes, marks)
        if node.role in ("agent", "model") or node.depth < 2:
            for name, value in span.attributes.items():
                if type(value) is str and ("approv" in value or '"resume"' in value) and _HOLDS_MARKS.search(value):
                    _read_value(parse(value), "input" in name or "prompt" in name, marks)
    return marks


def pause_in(execution: JoinedExecution) -> Pause:
    """Whether a tool's span, on its own evidence, records a pause and not the tool's work."""
    for error in execution.errors:
        if _ASKING_ERROR.search(error.type):
            return "asked"
        if "CallDeferred" in error.type:
            return "deferred"
        if _INTERRUPT.search(f"{error.type} {error.message[:80]}"):
            return "paused"
    if execution.upstream:
        return ""
    if execution.result is not None:
        text = execution.result.text or ""
        return "asked" if len(text) <= _LONGEST_NOTICE and _ASKING_TEXT.search(text) else ""
    if execution.errors or execution.arguments is None or "output.value" in execution.span.attributes:
        return ""
    # The OpenAI Agents SDK has no tools that a client runs, so its span with no result always asks for approval.
    is_agents_sdk = "openai_agents" in execution.span.scope.replace(".", "_")
    return "asked" if is_agents_sdk else "deferred"


def _read_question(attributes: dict[str, Any], marks: Marks) -> None:
    for reply in as_list(attributes.get("gen_ai.output.messages")) or [attributes]:
        if as_object(reply).get("finish_reason") in ("interrupt", "interrupted"):
            marks.question = (marks.question or "") + (as_text(reply) or "")


def _read_decision(event: Event, marks: Marks) -> None:
    values = event.attributes.items()
    call_id = next((as_name(value) for name, value in values if name.endswith(("call.id", "call_id", "use_id"))), "")
    said = next((value for name, value in values if name.endswith(("approved", "confirmed", "decision"))), None)
    if call_id and (choice := _choice(said)):
        marks.chosen[call_id] = choice


def _read_value(value: Any, is_input: bool, marks: Marks) -> None:
    if type(value) is dict:
        if is_input and not marks.choices:
            marks.choices = _resumed_with(value.get("resume", as_object(value.get("inputs")).get("resume")), 0)
        if is_input and (call_id := _call_id(value)) and (choice := _choice(value.get("approved"))):
            marks.chosen[call_id] = choice
        if not is_input and "approvals" in value:
            lists: tuple[tuple[str, Pause], ...] = (("calls", "deferred"), ("approvals", "asked"))
            for name, pause in lists:
                marks.pauses |= {_call_id(as_object(call)): pause for call in as_list(value.get(name))}
        value = first(value, "messages", "input", "output")
    for message in map(as_object, as_list(value)):
        if is_input and message.get("role") == "assistant":
            # Ids repeat, so a choice that the model has since replied to says nothing of the calls in this trace.
            marks.chosen = {key: choice for key, choice in marks.chosen.items() if key not in marks.call_ids.values()}
        for part in as_list(first(message, "parts", "content", "contents")) or [message]:
            _read_part(as_object(part), is_input, marks)


def _read_part(part: dict[str, Any], is_input: bool, marks: Marks) -> None:
    kind = as_name(part.get("type")).replace("-", "_")
    approval_id = as_name(first(part, "approval_id", "approvalId", "approval_request_id", "id"))
    if kind.endswith("approval_request"):
        marks.call_ids[approval_id] = call_id = _call_id(part) or approval_id
        if not is_input:
            marks.pauses[call_id] = "asked"
    elif kind.endswith("approval_response") and (call_id := _call_id(part) or marks.call_ids.get(approval_id, "")):
        marks.call_ids[approval_id] = call_id
        marks.chosen[call_id] = _choice(first(part, "approved", "approve"))


def _call_id(part: dict[str, Any]) -> str:
    call = as_object(first(part, "function_call", "toolCall")) or part
    return as_name(first(call, "tool_call_id", "toolCallId", "call_id"))


def _choice(said: Any) -> Choice:
    return _CHOICES.get(str(said).strip().lower(), "") if type(said) in (str, bool) else ""


def _resumed_with(value: Any, depth: int) -> list[Choice]:
    """The choices in the value that a graph is resumed with, which may be one, a list, or a map of interrupts."""
    if depth > _DEEPEST:
        return []
    if type(value) is dict:
        said = first(value, "type", "action", "decision", "approved", "approve", "confirmed")
        value = list(value.values()) if said is None and "decisions" not in value else value.get("decisions", said)
    if isinstance(value, list | dict):
        items = value if type(value) is list else [value]
        return [choice for item in items for choice in _resumed_with(item, depth + 1)]
    return [choice] if (choice := _choice(value)) else []
