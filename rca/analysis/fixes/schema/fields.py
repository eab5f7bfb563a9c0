"""The values that failed and good calls gave to each parameter, at any depth."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from rca.analysis.fixes.case import Case
from rca.analysis.fixes.names import words_of
from rca.contracts.declared_schema import DeclaredSchema
from rca.contracts.schemas import is_altered
from rca.contracts.shapes import ITEMS, escape, is_data_key, unescape
from rca.masking import is_masked_number

MAX_FIELDS = 60
MAX_DEPTH = 5
MIN_GOOD = 20
"""The fewest good values from which anything is concluded that no error states."""
MIN_GOOD_IF_BLAMED = 5
"""Fewer will do where the errors point at the parameter, in whatever language."""

ABSENT: Any = type("Absent", (), {})()
"""The value of a parameter that a call left out."""

_DEMANDED = re.compile(
    r"""(?ix) (?:missing|required)[a-z\ -]{0,30}?(?:argument|parameter|property|field|key)s?:?\ ['"`]?(\w+)
    | ['"`](\w+)['"`]\ is\ (?:a\ )?required | \b(\w+)\s+field\ required"""
)


class Field(Struct):
    path: str
    """As in a shape: a JSON Pointer in which `[]` stands for every item."""
    good: list[tuple[Any, int]]
    """The values in the latest successes, with their counts."""
    failed: list[Any]
    messages: set[str]
    is_blamed: bool = False
    """Whether most of the errors name the parameter or quote its value."""

    @property
    def name(self) -> str:
        return unescape(self.path.replace(f"/{ITEMS}", "").rpartition("/")[2])

    @property
    def given(self) -> list[tuple[Any, int]]:
        return [(value, count) for value, count in self.good if value is not ABSENT and value is not None]

    @property
    def given_count(self) -> int:
        return sum(count for _, count in self.given)

    @property
    def is_well_known(self) -> bool:
        return self.given_count >= (MIN_GOOD_IF_BLAMED if self.is_blamed else MIN_GOOD)

    def is_masked(self, value: Any) -> bool:
        return is_altered(value) if isinstance(value, str) else is_masked_number(self.name, value)


def may_be_about_arguments(case: Case) -> bool:
    """A tool may also crash on bad arguments, or refuse them in words that no rule knows."""
    is_possible = case.problem.fault_type in ("parameter_error", "business_logic", None) or case.problem.guessed > 0
    return is_possible and any(it.arguments is not None for it in case.failures)


def fields_of(case: Case) -> list[Field]:
    failed = [failure for failure in case.failures if failure.arguments is not None]
    paths = Counter(path for failure in failed for path in dict.fromkeys(_paths(failure.arguments)))
    paths.update(path for arguments, _ in case.good_sample for path in dict.fromkeys(_paths(arguments)))
    declared = [
        name for part in DeclaredSchema(case.input_schema).parts_at("") for name in part.get("properties") or ()
    ]
    paths.update(f"/{escape(name)}" for name in declared if isinstance(name, str))
    if not paths.keys() - {path for failure in failed for path in _paths(failure.arguments)}:
        # Only the errors can tell of a parameter that no call has had and no schema shows.
        demanded = (found for failure in failed for found in _DEMANDED.findall(failure.message))
        paths.update(f"/{''.join(found)}" for found in demanded)
    fields = []
    for path, _ in paths.most_common(MAX_FIELDS):
        good = [(value, count) for arguments, count in case.good_sample for value in values_at(arguments, path)]
        bad = [value for failure in failed for value in values_at(failure.arguments, path)]
        field = Field(path, good, bad, {failure.message for failure in failed})
        blaming = sum(any(blames(it.message, field, value) for value in values_at(it.arguments, path)) for it in failed)
        field.is_blamed = 2 * blaming > len(failed)
        fields.append(field)
    return fields


def values_at(arguments: Any, path: str) -> list[Any]:
    values = [arguments]
    for segment in path.split("/")[1:]:
        if segment == ITEMS:
            values = [item for value in values if isinstance(value, list) for item in value]
        else:
            name = unescape(segment)
            values = [value.get(name, ABSENT) for value in values if isinstance(value, dict)]
    return values


def names(message: str, name: str) -> bool:
    """Whether the message has the name, in any of its spellings: `due_date`, `dueDate` or "due date"."""
    spelled = "[ _-]?".join(map(re.escape, words_of(name))) or re.escape(name)
    return re.search(rf"(?<![A-Za-z0-9_]){spelled}(?![A-Za-z0-9_])", message, re.IGNORECASE) is not None


def blames(message: str, field: Field, value: Any) -> bool:
    text = str(value) if type(value) in (str, int, float) else ""
    if (
        len(text) > 1
        and text in message
        and re.search(rf"(?<![A-Za-z0-9]){re.escape(text[:200])}(?![A-Za-z0-9])", message)
    ):
        return True
    return names(message, field.name)


def _paths(value: Any, path: str = "") -> Iterator[str]:
    if path:
        yield path
    if path.count("/") < MAX_DEPTH:
        if isinstance(value, dict):
            for key, item in value.items():
                if isinstance(key, str) and key != ITEMS and not is_data_key(key):
                    yield from _paths(item, f"{path}/{escape(key)}")
        elif isinstance(value, list):
            for item in value[:MAX_FIELDS]:
                yield from _paths(item, f"{path}/{ITEMS}")
