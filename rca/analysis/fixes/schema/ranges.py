"""A number, a text's length or a list's length that has limits which the schema does not state."""

import math
import re
from typing import Any

from msgspec.structs import replace

from rca.analysis.fixes.schema.constraints import Constraint, Keywords
from rca.analysis.fixes.schema.fields import MIN_GOOD, Field
from rca.analysis.fixes.wording import say
from rca.model.fixes import Sentence

NAME = "range"

_NUMBER = r"-?\d{1,15}(?:,\d{3})*(?:\.\d+)?"
_NUMBERS = re.compile(rf"(?<![A-Za-z0-9_.-])({_NUMBER})(?![A-Za-z0-9_]|[-:/]\d)")
_SPAN = re.compile(
    rf"(?<![\w.-])({_NUMBER})\s?(?:and|to|und|et|y|e|à|bis|到|至|和|-|–|~|\.\.=?|,)\s?({_NUMBER})(?![\w-])", re.ASCII
)
_ABOVE = "(?:greater|more|larger|higher) than|above|>|größer als|mayor que|supérieure? à|大于"
_BELOW = "(?:less|smaller|lower) than|below|<|kleiner als|menor que|inférieure? à|小于"
_LIMIT_BEFORE = re.compile(
    rf"(?i)(?:{_ABOVE}|{_BELOW}|than(?: or equal to)?|at (?:most|least)|exceeds?|up to|over|under|within|[≤≥]|[<>]="
    r"|\b(?:m[aá]x|m[ií]n|limit)[a-z ]{0,24}|between|range|from|höchstens|mindestens|er als|zwischen|entre"
    r"|au (?:plus|moins)|超过|最多|最大|最少|最小|至少|等于|范围[为是]?|[须应]在)\W{0,4}$"
)
_NOT_A_LIMIT = re.compile(
    r"(?i)\b(?:http|status|code|error|line)\W{0,3}\d+|\b[45]\d\d (?=[A-Z])|\d+ validation errors?"
)
# A limit that comes from the tool's data will be another tomorrow.
_STATE = re.compile(
    r"(?i)availab|balance|remaining|\bleft\b|stock|enough|insufficient|\bonly \d|total|\bhas \d"
    r"|verfügbar|guthaben|disponible|saldo|solde|不足|剩余|余额|库存"
)
_OF_TEXT = re.compile(r"(?i)char|length|long|short|zeichen|caract|字|长度")
_OF_LIST = re.compile(r"(?i)item|element|entries|length|too (?:many|long|short)")
_TOO_LONG = re.compile(r"(?i)too (?:long|many|big|large)")
_KEYWORDS: dict[type, tuple[str, str]] = {str: ("minLength", "maxLength"), list: ("minItems", "maxItems")}


def stated(message: str, field: Field, value: Any) -> Keywords | None:
    if _STATE.search(message) or (size := _size(value, message, field)) is None:
        return None
    low, high = _KEYWORDS.get(type(value), ("minimum", "maximum"))
    text = _NOT_A_LIMIT.sub(" ", message)
    for found in _SPAN.finditer(text):
        first, last = _number(found[1]), _number(found[2])
        if _LIMIT_BEFORE.search(text[: found.start()][-40:]) and first < last and not first <= size <= last:
            return _whole({low: first, high: last})
    for found in _NUMBERS.finditer(text):
        limit, before = _number(found[1]), text[: found.start()][-40:]
        if not _LIMIT_BEFORE.search(before):
            continue
        is_above = re.search(rf"(?i)(?:{_ABOVE}|less than or equal to the minimum of)\s*$", before)
        is_below = re.search(rf"(?i)(?:{_BELOW}|greater than or equal to the maximum of)\s*$", before)
        if low == "minimum" and ((is_above and size <= limit) or (is_below and size >= limit)):
            return {"exclusiveMinimum" if is_above else "exclusiveMaximum": limit}
        if size != limit:
            return _whole({low if size < limit else high: limit})
    if low == "minimum" and size <= 0 and (sign := re.search(r"(?i)\b(?:negative|positive)\b", text)):
        return {"minimum" if sign[0].lower() == "negative" else "exclusiveMinimum": 0}
    return None


def inferred(field: Field) -> Keywords | None:
    """The limit lies somewhere between the good values and the failed ones, so the roundest number there is taken."""
    wording, failed = "\n".join(field.messages), [value for value in field.failed if not field.is_masked(value)]
    is_quantity = not re.search(r"(?i:(?:^|_)(?:id|number|no|code)$)|[a-z](?:Id|Number)$", field.name)
    if not (failed and is_quantity) or field.given_count < MIN_GOOD or _STATE.search(wording):
        return None
    # A number in words that we cannot read may be the limit, or may be what is left today.
    if {*map(_number, _NUMBERS.findall(_NOT_A_LIMIT.sub(" ", wording)))} - {*filter(_is_number, failed)}:
        return None
    kind = type(failed[0]) if type(failed[0]) in _KEYWORDS else None
    if not (_TOO_LONG.search(wording) if kind else field.is_blamed):
        return None
    good, bad = (
        sorted(len(it) if kind else it for it in values if (type(it) is kind if kind else _is_number(it)))
        for values in ([value for value, _ in field.given], failed)
    )
    if len(set(good)) < 3:
        return None
    low, high = _KEYWORDS[kind] if kind else ("minimum", "maximum")
    above, below = [it for it in bad if it > good[-1]], [it for it in bad if it < good[0] and not kind]
    keywords = {low: -_roundest(-good[0], -below[-1])} if below else {}
    return keywords | ({high: _roundest(good[-1], above[0])} if above else {})


def widened(constraint: Constraint, values: list[Any]) -> Keywords | None:
    field = constraint.field
    good = [*field.good, *((value, 1) for value in values)]
    return None if constraint.is_stated else inferred(replace(field, good=good))


def advice(name: str, keywords: Keywords) -> Sentence:
    limits = ", ".join(f"{keyword} {limit}" for keyword, limit in keywords.items())
    return say("Add this range to {name}: {limits}.", name=name, limits=limits)


def _size(value: Any, message: str, field: Field) -> float | None:
    if isinstance(value, str):
        return len(value) if _OF_TEXT.search(message) else None
    if isinstance(value, list):
        return len(value) if _OF_LIST.search(message) or field.is_blamed else None
    return value if _is_number(value) else None


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e15


def _number(text: str) -> float:
    number = float(text.replace(",", ""))
    return int(number) if number.is_integer() else number


def _whole(keywords: Keywords) -> Keywords | None:
    """A length is a whole number that is not negative."""
    is_valid = all(name.endswith("imum") or (type(it) is int and it >= 0) for name, it in keywords.items())
    return keywords if is_valid else None


def _roundest(allowed: float, refused: float) -> float:
    for power in range(15, -3, -1):
        for step in (10**power, 10**power / 2):
            if (limit := round(math.ceil(allowed / step) * step, 3)) < refused and limit >= allowed:
                return int(limit) if limit == int(limit) else limit
    return allowed
