"""The facts that come from checking a call's arguments and result against its contract."""

import re
from typing import Any

from rca.contracts.book import Contract
from rca.contracts.schemas import Schema, Violation, compiled
from rca.model.calls import Call
from rca.model.redaction import has_redaction
from rca.model.spans import CUT, MASK
from rca.verdicts.facts.record import Facts
from rca.verdicts.results.values import Form, read

ONE_MISSING, PARTLY_RIGHT, WRONG_TYPE, NO_MATCH = 0.7, 0.5, 0.3, 0.0
_NAMED_VIOLATIONS = 3
_NOT_JSON = "they are not valid JSON"
_INDEX = re.compile(r"/\d+(?=/)")


def note_arguments(facts: Facts, call: Call, schema_text: str) -> Any:
    """Set `arguments_state` and return the arguments as a value."""
    text = call.arguments
    value, form = read("null" if text is None else text.strip() or "{}")
    facts.arguments_empty = value == {}
    if call.arguments_rejected:
        facts.arguments_state, facts.arguments_problem = "malformed", _NOT_JSON
        return value
    if text is None or not call.arguments_exact:
        return value
    schema = compiled(schema_text) if schema_text else None
    if form != "json" and form != "repr":
        _note_unreadable(facts, text, form, schema)
    elif schema is not None:
        # Models write null for "no arguments", and frameworks accept it.
        found = schema.violations({} if value is None and not schema.document.get("required") else value)
        facts.arguments_state = _state_of(found) if found else "valid"
        if found:
            found.sort(key=lambda violation: violation.coercible or violation.kind == "undeclared")
            facts.arguments_problem, facts.offending_field = _sentence(found), found[0].pointer
    return value


def _note_unreadable(facts: Facts, text: str, form: Form, schema: Schema | None) -> None:
    if form == "partial" or CUT in text or MASK in text or has_redaction(text):
        return
    if schema is not None and schema.document.get("type") == "object":
        facts.arguments_state, facts.arguments_problem = "malformed", _NOT_JSON
    elif schema is None and text.lstrip().startswith('{"'):
        facts.arguments_state, facts.arguments_problem = "invalid", _NOT_JSON


def note_unfinished_arguments(facts: Facts, call: Call) -> None:
    """If a call did not succeed, JSON that stops short is blamed on the model, unless a length limit explains it."""
    text = call.arguments or ""
    if not call.arguments_exact or facts.arguments_state != "unchecked" or not text.lstrip().startswith('{"'):
        return
    is_round = any(size % 50 == 0 or size % 32 == 0 for size in (len(text), len(text.encode(errors="replace"))))
    says_cut = CUT in text or MASK in text or "truncated" in text[-90:].lower() or text.endswith(("...", "…"))
    if not is_round and not says_cut and read(text.strip())[1] == "partial":
        facts.arguments_state = "invalid" if call.ended else "malformed"
        facts.arguments_problem = _NOT_JSON


def _state_of(found: list[Violation]) -> str:
    if any(violation.kind == "type" and not violation.pointer for violation in found):
        return "malformed"
    if all(violation.coercible or violation.kind == "undeclared" for violation in found):
        return "loose"
    return "invalid"


def note_result(facts: Facts, text: str, value: Any, schema_text: str, contract: Contract) -> None:
    """Check a whole result that shows no error against the output schema and the business checks."""
    if isinstance(value, dict) and "structuredContent" in value and "content" in value:
        value = value["structuredContent"]
    if schema_text and (schema := compiled(schema_text)) is not None:
        if schema.document.get("x-fastmcp-wrap-result") and not (isinstance(value, dict) and "result" in value):
            value = {"result": value}
        found = schema.violations(value)
        # A string result is recorded bare, so "42" may be a string as well as a number.
        if found and schema.document.get("type") == "string" and not schema.violations(text):
            found = []
        broken = [violation for violation in found if violation.kind != "undeclared"]
        facts.schema_score = _score(broken, value, schema)
        if broken:
            facts.result_problem, facts.offending_field = _sentence(broken), broken[0].pointer
        elif found:
            facts.warnings.append(f"undeclared in the output schema: {_sentence(found)}")
    for check in contract.checks:
        if (schema := compiled(check.schema)) is not None and (found := schema.violations(value)):
            if check.severity == "fail" and not facts.failed_check:
                facts.failed_check = f"{check.name}: {_sentence(found)}"
                facts.offending_field = facts.offending_field or found[0].pointer
            else:
                facts.check_warning = True
                facts.warnings.append(f"check {check.name}: {_sentence(found)}")


def _score(broken: list[Violation], value: Any, schema: Schema) -> float:
    if not broken:
        return 1.0
    kinds = [violation.kind for violation in broken]
    # A field that every item of a list lacks is one missing field.
    if set(kinds) == {"missing"} and len({_INDEX.sub("/", violation.pointer) for violation in broken}) == 1:
        return ONE_MISSING
    if any(violation.kind == "type" and not violation.pointer for violation in broken):
        return NO_MATCH
    declared = {*schema.document.get("properties", ()), *schema.document.get("required", ())}
    if declared and isinstance(value, dict) and declared.isdisjoint(value):
        return NO_MATCH
    return WRONG_TYPE if "type" in kinds else PARTLY_RIGHT


def _sentence(found: list[Violation]) -> str:
    more = len(found) - _NAMED_VIOLATIONS
    named = "; ".join(violation.message for violation in found[:_NAMED_VIOLATIONS])
    return f"{named}; and {more} more" if more > 0 else named
