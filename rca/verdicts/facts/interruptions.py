"""The facts about a call that a person refused, that still waits, or that was called off before it could run."""

from rca.model.calls import Call
from rca.verdicts.facts.record import Facts
from rca.verdicts.results.phrases import anywhere

_REFUSAL = anywhere("person_refused")
_SPEAKS_OF_REFUSAL = anywhere("speaks_of_refusal")
"""This is enough for a call that its trace left open, and that the next one answered without running anything."""
_ANY_INTERRUPTION = anywhere("person_refused", "call_dropped")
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
        for text in filter(None, (call.result, facts.error_message)):
            start = text[:_READ].encode(errors="replace")
            is_interrupted = _ANY_INTERRUPTION.match(start)
            if (is_interrupted and _REFUSAL.match(start)) or (never_ran and _SPEAKS_OF_REFUSAL.search(start)):
                facts.approval = "denied"
            elif is_interrupted:
                facts.called_off = True
    if facts.called_off or facts.approval in ("pending", "denied"):
        facts.suspect = True
