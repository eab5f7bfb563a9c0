"""A parameter whose type the schema leaves open, or states wrongly."""

import re
from typing import Any

from rca.analysis.fixes.schema.constraints import Constraint, Keywords
from rca.analysis.fixes.schema.fields import ABSENT, Field
from rca.analysis.fixes.wording import say
from rca.model.fixes import Sentence

NAME = "type"

_SPELLINGS = {
    "integer": "integer|int|int32|int64|whole number",
    "number": "number|float|float64|decimal|numeric",
    "string": "string|str",
    "boolean": "boolean|bool",
    "array": "array|list",
    "object": "object|dict|dictionary",
}
_DEMAND = re.compile(
    r"(?i)(?:expect(?:ed|s)|(?:must|should|has to|needs to) be|is not)\W{1,4}(?:(?:an?|valid|of|type)\W{1,4}){0,3}"
    rf"(?:{'|'.join(f'(?P<{name}>{words})' for name, words in _SPELLINGS.items())})\b(?!\W{{1,3}}or\b|\s?\|)"
)
_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}


def stated(message: str, field: Field, value: Any) -> Keywords | None:
    if value is ABSENT:
        return None
    demanded = {str(found.lastgroup) for found in _DEMAND.finditer(message)}
    if len(demanded) > 1:
        demanded &= {_TYPES.get(type(good)) for good, _ in field.given}
    return {"type": demanded.pop()} if len(demanded) == 1 else None


def inferred(field: Field) -> Keywords | None:
    seen = {_TYPES.get(type(value)) for value, _ in field.given}
    # Whole numbers so far are no promise of whole numbers, unless it is the fractions that fail.
    if "number" in seen or ("integer" in seen and not any(type(value) is float for value in field.failed)):
        seen = seen - {"integer"} | {"number"}
    return {"type": seen.pop()} if len(seen) == 1 and None not in seen and field.is_well_known else None


def widened(constraint: Constraint, values: list[Any]) -> Keywords | None:
    wanted = constraint.keywords["type"]
    return {"type": [wanted, "null"]} if isinstance(wanted, str) and None in values else None


def advice(name: str, keywords: Keywords) -> Sentence:
    wanted = keywords["type"]
    return say(
        "Give {name} the type {type}.", name=name, type=wanted if isinstance(wanted, str) else " | ".join(wanted)
    )
