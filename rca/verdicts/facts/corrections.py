"""Gives calls the verdicts that people gave to them, or to calls like them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import re2

from rca.model.calls import CORRECTED, TAUGHT, Correction, Lessons, Likeness, Trace
from rca.verdicts.facts.choices import by_call_key
from rca.verdicts.facts.record import Facts
from rca.verdicts.teaching.likeness import result_template


def apply_corrections(rows: list[Facts], trace: Trace, corrections: Sequence[Correction]) -> None:
    by_key = by_call_key(rows, trace)
    latest = {by_key[given.call_key].call_key: given for given in corrections if given.call_key in by_key}
    for facts in rows:
        if (correction := latest.get(facts.call_key)) is not None:
            evidence = "A person corrected this verdict" + (f": {correction.note}" if correction.note else ".")
            _correct(facts, correction, CORRECTED, evidence)
            facts.expected_tool = correction.expected_tool or (facts.expected_tool if facts.outcome == "failed" else "")


def apply_lessons(rows: list[Facts], trace: Trace, lessons: Lessons) -> None:
    """A call's own correction, or feedback that it was the wrong tool, says more than its likeness to another."""
    for facts, call in zip(rows, trace.calls, strict=True):
        if facts.tool not in lessons or facts.corrected or facts.expected_state:
            continue
        service = call.deployment.service
        for lesson in lessons[facts.tool]:
            if lesson.like and lesson.like.service == service and _is_like(facts, lesson.like):
                # The note stays with its own trace, so that erasing that trace erases the note.
                _correct(facts, lesson, TAUGHT, "A person corrected a call like this one.")
                break


def _is_like(facts: Facts, like: Likeness) -> bool:
    """`rca.storage.state.corrections` says the same in SQL."""
    if like.pattern:
        return facts.result is not None and _compiled(like.pattern).search(facts.result) is not None
    return facts.error_template == like.template


@lru_cache(maxsize=4096)
def _compiled(pattern: str) -> Any:
    return re2.compile(pattern)


def _correct(facts: Facts, correction: Correction, rule: str, evidence: str) -> None:
    failed = correction.outcome == "failed"
    facts.corrected, facts.basis, facts.outcome = True, "person", correction.outcome
    facts.rule, facts.evidence = rule, evidence
    facts.layer = correction.layer or "" if failed else ""
    facts.fault_type = correction.fault_type or "" if failed else ""
    if facts.errored and not failed:
        # It was scored as an error, which would outweigh the correction in a reward.
        facts.schema_score = None
    if failed and correction.like and not facts.error_template and facts.result:
        facts.error_template = result_template(facts.result, facts.arguments)[0]
