"""Masks credentials in plain text. RE2 finds the hints in linear time, and Python reads only what is near one."""

from collections.abc import Callable, Iterable
from typing import Any

import re2

from rca.masking.assignments import NAME_HINT, name_around, secrets_named
from rca.masking.idioms import IDIOM_HINT, secrets_in_idioms
from rca.masking.shapes import SHAPE, is_key
from rca.model.spans import MASK

CREDENTIAL_HINT = f"{NAME_HINT}|{IDIOM_HINT}|{SHAPE}"
"""An RE2 pattern found in every text, however deeply quoted as JSON, in which `mask_credentials` has work to do."""

_MAX_ROUNDS = 5
_Found = tuple[Iterable[tuple[int, int]], int]
"""Where the secrets near a hint are, and how far the text has been dealt with."""


def compile_hint(pattern: str) -> Any:
    """With RE2's default memory, varied text overflows the automaton's cache and is searched many times slower."""
    options = re2.Options()
    options.max_mem = 64 << 20
    return re2.compile(pattern.encode(), options)


def _shaped(text: str, start: int, end: int) -> _Found:
    return [(start, end)] if is_key(text, start, end) else [], end


def _idiomatic(text: str, start: int, end: int) -> _Found:
    return sorted(secrets_in_idioms(text, start, end)), max(start + 1, end - 2)


def _named(text: str, start: int, end: int) -> _Found:
    name_start, name_end = name_around(text, start)
    return secrets_named(text, name_start, name_end), max(name_end, start + 1)


_HINT = compile_hint(CREDENTIAL_HINT)
_SEARCHES = [(compile_hint(IDIOM_HINT), _idiomatic), (compile_hint(NAME_HINT), _named), (compile_hint(SHAPE), _shaped)]


def has_hint(text: str) -> bool:
    return _HINT.search(text.encode(errors="replace")) is not None


def without_credentials(text: str) -> str:
    """A search goes on after each secret, so another round finds any that stood between a hint and its secret."""
    for _ in range(_MAX_ROUNDS):
        before = text
        for hint, read in _SEARCHES:
            text = _without(text, hint, read)
        if text == before:
            break
    return text


def _without(text: str, hint: Any, read: Callable[[str, int, int], _Found]) -> str:
    encoded = text.encode(errors="replace")
    pieces, copied, at, at_byte = [], 0, 0, 0
    while match := hint.search(encoded, at_byte):
        start = at + len(encoded[at_byte : match.start()].decode())
        secrets, done = read(text, start, start + len(match[0].decode()))
        for secret_start, secret_end in secrets:
            if copied <= secret_start < secret_end:
                pieces += [text[copied:secret_start], MASK]
                copied = secret_end
        done = max(done, copied)
        at, at_byte = done, match.start() + len(text[start:done].encode(errors="replace"))
    return "".join([*pieces, text[copied:]])
