"""The values that the model passed, which a result may repeat."""

import re
from collections.abc import Iterator
from typing import Any

from rca.verdicts.facts.templates import VALUE

MAX_VALUES = 40
MAX_LENGTH = 20_000

_STATUS = re.compile(r"[45]\d\d")
_JOINED = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789")
_QUOTES = frozenset("'\"`")


def values_of(arguments: Any) -> list[str]:
    """The longest first, since one may hold another."""
    return sorted(dict.fromkeys(_values(arguments, 0)), key=len, reverse=True)[:MAX_VALUES]


def _values(arguments: Any, depth: int) -> Iterator[str]:
    if isinstance(arguments, dict | list):
        items = list(arguments.values()) if isinstance(arguments, dict) else arguments
        for item in items[:MAX_VALUES] if depth < 4 else ():
            yield from _values(item, depth + 1)
    elif isinstance(arguments, str | int) and not isinstance(arguments, bool):
        text = str(arguments).strip()
        if 2 <= len(text) <= MAX_LENGTH:
            yield text


def without(values: list[str], text: str, *, plain_words: bool = False) -> str:
    """Replace the model's own values, so that a search for "timeout" does not read as a timeout."""
    for value in values:
        if value not in text:
            continue
        is_word = value.isascii() and value.isalpha() and value.islower() and (len(value) < 4 or not plain_words)
        # A plain word or a status code may be there by chance, unless it is quoted or the word ends the text.
        by_chance = is_word or _STATUS.fullmatch(value)
        before, *rest = text.split(value)
        parts = [before]
        for number, after in enumerate(rest, 1):
            left, right = before[-1:] or (value[-1] if number > 1 else ""), after[:1]
            if by_chance:
                ends = is_word and number == len(rest) and not after and before.endswith(": ")
                stands_alone = ends or (left in _QUOTES and right in _QUOTES)
            else:
                stands_alone = left not in _JOINED and right not in _JOINED and left != "<" and right != ">"
            parts += (VALUE if stands_alone else value, before := after)
        text = "".join(parts)
    return text
