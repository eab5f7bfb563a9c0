"""The facts about a call that a person refused, that still waits, or that was called off before it could run."""

import re

from rca.model.calls import Call
from rca.verdicts.facts.record import Facts

_ROLE = r"(?:user|human|operator|reviewer|approver|supervisor|manager|admin|administrator|owner|team lead)"
_PERSON = rf"(?:(?:the|an?|your) (?:[\w-]+ )?)?{_ROLE}"
_REFUSED = r"(?:rejected|denied|declined|refused|disapproved|vetoed|cancell?ed|not (?:been )?(?:approved|confirmed))"
_CALL = r"(?:(?:tool|function)(?: call| use| execution| invocation)?|execution)"
_ACTION = rf"(?:{_CALL}|call|action|operation|command|request|edit|changes?|patch|permission|approval|confirmation)"
_OPENING = r"""[\W_]*(?:(?:tool_use_)?error|result|message|status|output|reason|content)?[\W_]*"""
_REFUSAL = re.compile(
    rf"{_OPENING}(?:"
    rf"{_PERSON} (?:has |explicitly )?(?:{_REFUSED}|did(?: not|n't) (?:approve|allow|confirm|authori[sz]e|permit))"
    rf"(?=\s*(?:$|[.:;,!\"(]|to |it\b|(?:the |this |that |your )?{_ACTION}))"
    rf"|{_PERSON} (?:does(?: not|n't) want|chose not) to (?:proceed|take this action|run|continue)"
    rf"|(?:(?:the |this |your )?(?:\w+ )?{_ACTION}(?: \S+){{0,3}}? (?:was |is |has been )?)?"
    rf"(?:{_REFUSED}|aborted) by {_PERSON}\b"
    rf"|(?:the |this )?{_CALL}(?: \S+)?? (?:was |is |has been )?"
    r"(?:rejected|denied|declined|not approved)(?=\s*(?:$|[.\"]))"
    r"|(?:approval|confirmation) (?:was )?(?:rejected|denied|declined|refused|not (?:granted|given))"
    r"|not approved[.\"]|denied\"\s*:\s*true\s*(?:\}|,\s*\"reason\")|type\"\s*:\s*\"execution-denied"
    r"|用户(?:已)?(?:拒绝|取消)(?:了)?(?:该|此|本次)?(?:工具|操作|执行|调用)"
    r")",
    re.IGNORECASE,
)
_SPEAKS_OF_REFUSAL = re.compile(
    rf"\b{_ROLE} (?:\w+ )?(?:rejected|denied|declined|refused|said no|did(?: not|n't) (?:approve|allow|confirm))"
    rf"|(?:{_REFUSED}) by {_PERSON}\b",
    re.IGNORECASE,
)
"""This is enough for a call that its trace left open, and that the next one answered without running anything."""
_CALLED_OFF = re.compile(
    rf"{_OPENING}(?:"
    r"sibling tool call (?:errored|failed)"
    rf"|(?:(?:the |this )?{_ACTION}(?: \S+){{0,4}}? (?:was |is )?)?"
    r"(?:cancell?ed|skipped|aborted|not (?:executed|run))\b"
    r"[^\n]{0,40}?\b(?:sibling|parallel|another|other|previous|earlier|prior) (?:\w+ )?(?:tool|call|message)"
    rf"|(?:request |{_CALL} )?(?:was )?interrupted by {_PERSON}"
    r")",
    re.IGNORECASE,
)
_HINT = re.compile(r"reject|denied|declin|refus|approv|cancel|abort|skip|sibling|interrupt|veto|not |n't|said no|用户")
_READ = 200


def note_interruption(facts: Facts, call: Call) -> None:
    """Words count only at the start of a result, and only if no dependency was reached that could have said them."""
    facts.approval, facts.answered_in = call.approval, call.answered_in
    if call.unanswered and not facts.suspect and facts.arguments_state != "invalid":
        facts.approval = "pending"
    elif not (call.upstream and (call.span_id or not call.answered_in)):
        never_ran = call.answered_in and not (
            call.span_id or call.upstream or call.result is None or "{" in call.result
        )
        for text in (call.result, facts.error_message):
            if text and _HINT.search(text[:_READ].lower()):
                if _REFUSAL.match(text[:_READ]) or (never_ran and _SPEAKS_OF_REFUSAL.search(text[:_READ])):
                    facts.approval = "denied"
                elif _CALLED_OFF.match(text[:_READ]):
                    facts.called_off = True
    if facts.called_off or facts.approval in ("pending", "denied"):
        facts.suspect = True
