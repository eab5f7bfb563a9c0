"""A parameter that the tool needs, although the schema lets the model leave it out."""

import re
from typing import Any

from rca.analysis.fixes.schema.constraints import Constraint, Keywords
from rca.analysis.fixes.schema.fields import ABSENT, MIN_GOOD, Field, names
from rca.analysis.fixes.wording import say
from rca.model.fixes import Sentence

NAME = "required"

_NEEDED = re.compile(r"(?i)required|missing|must (?:be )?(?:provide|specif|suppl|give|include|set)|mandatory|needs?\b")
# A parameter that is needed only sometimes, or that has an alternative, is not required.
_CONDITIONAL = re.compile(r"(?i)\b(?:when|if|unless|either|or|one of)\b")


def stated(message: str, field: Field, value: Any) -> Keywords | None:
    if value is not ABSENT or not names(message, field.name):
        return None
    is_plain = not _CONDITIONAL.search(message) and (field.is_well_known or _NEEDED.search(message))
    if is_plain or field.given_count >= MIN_GOOD:
        return {"required": True}
    return None


def inferred(field: Field) -> Keywords | None:
    return {"required": True} if field.given_count >= MIN_GOOD and ABSENT in field.failed else None


def widened(constraint: Constraint, values: list[Any]) -> Keywords | None:
    return None


def advice(name: str, keywords: Keywords) -> Sentence:
    return say("Make {name} required.", name=name)
