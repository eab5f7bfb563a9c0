"""Tells a misspelt name from a name that means something else."""

import difflib
import re
from collections.abc import Iterable

_LOOSE_ENDING = re.compile(r"[_-](ms|s|seconds|minutes|hours|days|bytes|mb|gb|dir|file|folder|path)$")
_ALIKE = 0.85


def near_miss(written: str, names: Iterable[str]) -> str | None:
    """The name that was surely meant. It is strict enough to refuse input by, where other names are allowed too."""
    likeness, name = max(((_likeness(written.lower(), name.lower()), name) for name in names), default=(0.0, None))
    return name if likeness >= _ALIKE else None


def _likeness(written: str, name: str) -> float:
    ours, theirs = _letters(name), _letters(written)
    ratio = difflib.SequenceMatcher(None, theirs, ours).ratio()
    is_shuffled = sorted(theirs) == sorted(ours)
    is_one_letter_off = len(theirs) == len(ours) > 4 and sum(a != b for a, b in zip(theirs, ours, strict=True)) == 1
    has_other_ending = _letters(_LOOSE_ENDING.sub("", written)) == _letters(_LOOSE_ENDING.sub("", name))
    return max(ratio, _ALIKE) if is_shuffled or is_one_letter_off or has_other_ending else ratio


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name)
