"""A text that must have a form, such as that of a date or an id, which the schema does not state."""

import re
from typing import Any

from rca.analysis.fixes.schema.constraints import Constraint, Keywords
from rca.analysis.fixes.schema.fields import MIN_GOOD, Field
from rca.analysis.fixes.wording import say
from rca.contracts.schemas import is_linear
from rca.model.fixes import Sentence

NAME = "pattern"
MAX_FORMS = 3
MIN_EACH = 5
"""A form with fewer distinct values than this would only list the ids that were seen."""

_EXPRESSION = re.compile(r"""(?<=(['"`]))\^[^\n]{2,200}?(?=\1(?!\w))|\^\S{2,200}\$""")
_DATE = "^[0-9]{4}-[0-9]{2}-[0-9]{2}$"
_UNIT = "(?:YYYY|JJJJ|AAAA|MM|DD|TT|JJ|HH|SS|%[YmdHMS])"
_LAYOUT = re.compile(rf"(?<![A-Za-z%]){_UNIT}(?:[-/.:T ]{_UNIT})+", re.IGNORECASE)
_UUID = "^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"
_RUN = re.compile(r"[0-9]+|[A-Z]+|[a-z]+|.", re.DOTALL)


def stated(message: str, field: Field, value: Any) -> Keywords | None:
    if not isinstance(value, str):
        return None
    # An error may repeat a pattern that the call gave, as that of a search tool does.
    text = message.replace(value, " ") if len(value) > 3 else message
    if found := _EXPRESSION.search(text.replace('\\"', '"').replace("\\\\", "\\")):
        is_demand = re.search(r"(?i)match|format", text) or field.given_count >= MIN_EACH
        return {"pattern": found[0]} if is_demand and is_linear(found[0]) else None
    if len(layouts := set(_LAYOUT.findall(text))) == 1:
        layout = re.sub(r"%Y|(?i:YYYY|JJJJ|AAAA)", "[0-9]{4}", layouts.pop().replace(".", r"\."))
        return {"pattern": "^" + re.sub(r"%\w|(?i:MM|DD|TT|JJ|HH|SS)", "[0-9]{2}", layout) + "$"}
    return None


def inferred(field: Field) -> Keywords | None:
    if any(not isinstance(value, str) or len(value) > 64 for value, _ in field.given):
        return None
    values = {value for value, _ in field.given}
    if field.is_well_known and all(re.match(_DATE, value) for value in values):
        return {"pattern": _DATE}
    if len(values) < MIN_GOOD:
        return None
    if all(re.match(_UUID, value) for value in values):
        return {"pattern": _UUID}
    forms: dict[tuple[str, ...], list[list[str]]] = {}
    for runs in map(_RUN.findall, sorted(values)):
        forms.setdefault(tuple(map(_class_of, runs)), []).append(runs)
    # Words alone have no form: the next good value may have a space or an accent.
    if len(forms) > MAX_FORMS or any(len(own) < MIN_EACH or "[0-9]" not in form for form, own in forms.items()):
        return None
    choices = ["".join(map(_part, form, zip(*own, strict=True))) for form, own in forms.items()]
    return {"pattern": f"^{choices[0]}$" if len(choices) == 1 else f"^({'|'.join(choices)})$"}


def widened(constraint: Constraint, values: list[Any]) -> Keywords | None:
    return None


def advice(name: str, keywords: Keywords) -> Sentence:
    return say("Add the pattern {pattern} to {name}.", name=name, pattern=keywords["pattern"])


def _class_of(run: str) -> str:
    classes = ("[0-9]", "[A-Z]", "[a-z]")
    return next((each for each in classes if re.match(each, run)), re.sub(r"[\\^$.|?*+(){}\[\]]", r"\\\g<0>", run))


def _part(characters: str, runs: tuple[str, ...]) -> str:
    """Letters that every value has are kept. Digits never are, since a serial number or a year moves on."""
    if characters not in ("[0-9]", "[A-Z]", "[a-z]"):
        return characters
    if characters != "[0-9]" and len(words := sorted(set(runs))) <= 2 and min(map(runs.count, words)) >= MIN_EACH:
        return words[0] if len(words) == 1 else f"({'|'.join(words)})"
    lengths = set(map(len, runs))
    return f"{characters}{{{lengths.pop()}}}" if len(lengths) == 1 else f"{characters}+"
