"""Which real name a made-up one stands for."""

import difflib
import re
from collections.abc import Iterable

from rca.spelling import near_miss

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_ALIKE = 0.8


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def resembled(written: str, names: Iterable[str]) -> str | None:
    """The name that it misspells, or else the only one whose words it shortens, extends or reorders."""
    names = sorted(names)
    if meant := near_miss(written, names):
        return meant
    ours = {word.removesuffix("s") for word in words_of(written)}
    related = []
    for name in names:
        theirs = {word.removesuffix("s") for word in words_of(name)}
        is_part = bool(ours and theirs) and (ours <= theirs or theirs <= ours)
        if is_part or difflib.SequenceMatcher(None, written.lower(), name.lower()).ratio() >= _ALIKE:
            related.append(name)
    return related[0] if len(related) == 1 else None
