"""A parameter that takes only a few fixed values, which the schema does not list."""

import re
from collections import Counter
from functools import lru_cache
from typing import Any

from rca.analysis.fixes.names import words_of
from rca.analysis.fixes.schema.constraints import Constraint, Keywords
from rca.analysis.fixes.schema.fields import Field
from rca.analysis.fixes.wording import say
from rca.contracts.shapes import is_data_key
from rca.masking import mask_personal
from rca.model.fixes import Sentence

NAME = "enum"
MAX_UNLISTED = 3
MAX_INFERRED = 12
MIN_GOOD = 50
MIN_EACH = 5

_ITEM = r"""'[^'\n]{1,40}'|"[^"\n]{1,40}"|`[^`\n]{1,40}`|[A-Za-z0-9_À-ɏЀ-ӿ]+(?:[.+-][A-Za-z0-9_]+)*"""
_LAST = r"(?:or|and|oder|und|ou|et|o|y|или)"
_BETWEEN = rf"\s*[,|、，]\s*(?:{_LAST}\s+)?|\s+{_LAST}\s+|\s*(?:或者?|和)\s*|/"
_LIST = re.compile(rf"(?<![A-Za-z0-9_À-ɏЀ-ӿ.+-])(?:{_ITEM})(?:(?:{_BETWEEN})(?:{_ITEM}))+")
_NEXT_ITEM = re.compile(rf"(?:\A|{_BETWEEN})({_ITEM})")
_INTRODUCTION = re.compile(
    r"(?i)(?:one of(?: the following)?(?: \w+)?|(?:allowed|valid|supported|permitted|accepted|possible) ?\w*(?: are)?"
    r"|choose from|(?:options|choices)(?: are)?|expected|(?:should|must) be(?: either)?)\W{0,6}$"
)
# The list is cut short, or its last item is the next key of a JSON object.
_INCOMPLETE = re.compile(r'(?i)\W{0,3}(?:\.\.\.|…|etc\b|more\b|others?\b)|(?<="):')
_EXAMPLES = re.compile(r"(?i)(?:e\.g\.|such as|for example|like|includ\w+|did you mean)\W{0,4}$")
_TYPE_WORDS = {
    "string",
    "str",
    "int",
    "integer",
    "number",
    "float",
    "null",
    "None",
    "object",
    "array",
    "received",
    "got",
}
# These name one of the world's things, of which there are always more than a trace or an error shows.
_OPEN_ENDED = {
    "id", "ids", "uuid", "key", "name", "username", "user", "customer", "account", "owner", "assignee", "email", "sku",
    "path", "file", "filename", "url", "query", "text", "title", "city", "location", "address", "origin", "destination",
    "symbol", "ticker", "table", "column", "branch", "repo", "project", "product", "item", "order", "date",
}  # fmt: skip
_NOT_ALLOWED = re.compile(r"(?i)invalid|unsupported|not (?:a |an )?(?:valid|supported|allowed)|allowed values|enum")


def stated(message: str, field: Field, value: Any) -> Keywords | None:
    if type(value) not in (str, int):
        return None
    for items, is_introduced in _lists_in(message):
        values: list[Any] = list(items)
        if type(value) is int:
            values = [int(item) for item in items if re.fullmatch(r"\d{1,9}", item)] if len(items) > 2 else []
        # In any language, a list that holds the values which succeed is the list of what is allowed.
        known = sum(count for good, count in field.given if good in values)
        if len(values) < len(items) or value in values or 2 * known < field.given_count:
            continue
        if (is_introduced or known >= MIN_EACH) and _are_choices(field, values, is_listed=True):
            return {"enum": values}
    return None


def inferred(field: Field) -> Keywords | None:
    if not field.is_blamed or any(type(value) is not str for value, _ in field.given):
        return None
    seen: Counter[str] = Counter()
    for value, count in field.given:
        seen[value] += count
    # A value that was seen only once or twice shows that there are others still to be seen.
    is_closed = 1 < len(seen) <= MAX_INFERRED and seen.total() >= MIN_GOOD and min(seen.values()) >= MIN_EACH
    is_refused = all(_NOT_ALLOWED.search(message) for message in field.messages)
    return (
        {"enum": sorted(seen)} if is_closed and is_refused and _are_choices(field, [*seen], is_listed=False) else None
    )


def widened(constraint: Constraint, values: list[Any]) -> Keywords | None:
    listed = constraint.keywords["enum"]
    if any(type(value) not in (str, int, type(None)) for value in values):
        return None
    more = [value for value in dict.fromkeys(values) if value not in listed]
    named = [value for value in more if value is not None]
    if len(named) > MAX_UNLISTED * constraint.is_stated or not _are_choices(constraint.field, named, is_listed=True):
        return None
    return {"enum": [*listed, *sorted(more, key=str)]}


def advice(name: str, keywords: Keywords) -> Sentence:
    values = ", ".join("null" if value is None else str(value) for value in keywords["enum"])
    return say("Add this enum to {name}: {values}.", name=name, values=values)


def _are_choices(field: Field, values: list[Any], is_listed: bool) -> bool:
    """Whether the values are a vocabulary, and not ids, people or other data."""
    words = words_of(field.name)
    if mask_personal({field.name: values}) != {field.name: values} or any(map(field.is_masked, values)):
        return False
    # An error may list the orders to sort in, but which ids or people there are is no part of a schema.
    is_listable = is_listed and words[-1:] in (["order"], ["column"], ["key"], ["location"])
    if not _OPEN_ENDED.isdisjoint(words[-1:]) and "sort" not in words and not is_listable:
        return False
    texts = [value for value in values if isinstance(value, str)]
    if is_listed:
        return not any(len(text) > 40 or (is_data_key(text) and re.search(r"\d{4}|[-_]\d{3}", text)) for text in texts)
    return all(re.fullmatch(r"[^\W\d]{1,30}(?:-[^\W\d]+)*", text) for text in texts)


@lru_cache(maxsize=512)
def _lists_in(message: str) -> list[tuple[tuple[str, ...], bool]]:
    """Each list in the message, and whether words such as "one of" introduce it."""
    lists, text = [], message.replace('\\"', '"')
    for found in _LIST.finditer(text):
        written = _NEXT_ITEM.findall(found[0])
        # What follows the last quoted item, as in `'a' | 'b', received`, is the rest of the sentence.
        quoted = [item[1:-1] for item in written if item[0] in "'\"`"]
        items = quoted if len(quoted) > 1 else written
        if len(items) > 2 and items[-1] in ("got", "received", "but", "not", "found"):
            items = items[:-1]
        before = text[: found.start()][-60:]
        if _INCOMPLETE.match(text, found.end()) or _INCOMPLETE.fullmatch(items[-1]) or _EXAMPLES.search(before):
            continue
        if len(quoted) > 1 or _TYPE_WORDS.isdisjoint(items[:2]):
            lists.append((tuple(dict.fromkeys(items)), _INTRODUCTION.search(before) is not None))
    return lists
