"""Whether a successful call is a failed one mended, or merely the next use of the same tool."""

import re
from difflib import SequenceMatcher
from itertools import permutations
from typing import Any

from rca.model.rows import CallRow
from rca.model.text import json_object
from rca.training.words import content_words, split_words
from rca.verdicts.results.purpose import purpose_of

_REMARKS = frozenset(("description", "justification", "explanation", "reason", "thought", "comment"))
"""A model words these anew for each call."""
_PREAMBLE = re.compile(r"\s*(?:(?:\S*/)?(?:ba|z)?sh -\w*c |cd [^&;]+(?:&&|;)|\w+=\S*\s|sudo |\s)*")
_TOKEN = re.compile(r"[^\s'\",;=|&]+")
_LONGEST_COMPARED = 2000
_FEWEST_WORDS_OF_TEXT = 4
_KEPT_SHARE = 0.6
_NEAR_SPELLING = 0.8


def is_mend(bad: CallRow, good: CallRow) -> bool:
    """What the call is about must stay, apart from what the error objected to."""
    before, after = json_object(bad.arguments), json_object(good.arguments) or {}
    if before is None:
        return _is_reworded(bad.arguments or "", good.arguments or "")
    dropped, added = (
        {_text(one[name]) for name in one.keys() - other.keys()} for one, other in permutations((before, after))
    )
    if dropped and added and not (before.keys() & after.keys() or _is_reworded(" ".join(dropped), " ".join(added))):
        return False
    runs_code = purpose_of(bad.tool, before).runs_code
    objected = content_words(f"{bad.error_message} {bad.offending_field}")
    unexplained = 0
    for name in before.keys() & after.keys():
        old, new = _text(before[name]), _text(after[name])
        is_blamed = bool(objected & content_words(name)) or len(before) == 1
        if old == new or (name in _REMARKS and not is_blamed):
            continue
        if _gives_up_items(before[name], after[name]):
            return False
        if not isinstance(before[name], str | list) or (isinstance(before[name], list) and not runs_code):
            unexplained += not is_blamed
        elif runs_code and (" " in old or " " in new or len(before) == 1):
            if not _is_same_command(old, new):
                return False
        elif len(old.split()) >= _FEWEST_WORDS_OF_TEXT or (_is_path(old) and _is_path(new)):
            if not (_is_reworded(old, new) or (runs_code and _is_path(old))):
                return False
        elif not (is_blamed or objected & content_words(old)):
            if split_words(name)[-1:] in (["id"], ["number"], ["name"]) and not _is_near(old, new, 1):
                return False
            unexplained += 1
    return unexplained <= max(1, len(before) // 3)


def _gives_up_items(old: Any, new: Any) -> bool:
    """Leaving out the flight that was full, and putting none in its place, asks for something else."""
    are_records = isinstance(old, list) and isinstance(new, list) and all(isinstance(item, dict) for item in old)
    return are_records and len(new) < len(old) and set(map(str, new)) <= set(map(str, old))


def _text(value: Any) -> str:
    return (" ".join(map(str, value)) if isinstance(value, list) else str(value))[:_LONGEST_COMPARED]


def _is_path(text: str) -> bool:
    return bool(re.fullmatch(r"\S*[^\W\d]\S*", text)) and bool(re.search(r"[/\\]|\.[a-z]\w{0,3}$", text))


def _is_same_command(old: str, new: str) -> bool:
    """The same program and sub-command, on mostly the same things."""
    old, new = (_PREAMBLE.sub("", text, count=1) for text in (old, new))
    # A step that was missing, such as making a folder, may be put first.
    if old and new.endswith((f"&& {old}", f"; {old}")):
        return True
    before, after = _tokens(old), _tokens(new)
    heads = list(zip(before, after, strict=False))[:2]
    verbs = heads if all(word.isalpha() and word.islower() for pair in heads for word in pair) else heads[:1]
    if not all(_is_near(*pair, 0.7) for pair in verbs):
        return False
    # The verbs are the same by now, and would outweigh a short operand. With none left, a command often only lists.
    before, after = before[len(verbs) :], after[len(verbs) :]
    return (bool(after) or not before) and _shares_most(before, after)


def _is_reworded(old: str, new: str) -> bool:
    return _shares_most(_tokens(old), _tokens(new))


def _shares_most(old: list[str], new: list[str]) -> bool:
    """Most of the shorter text, by length, is in the other."""
    shorter, longer = sorted((old, new), key=lambda tokens: sum(map(len, tokens)))
    same = set(longer)
    kept = sum(len(word) for word in shorter if word in same or any(_is_near(word, other) for other in same))
    return kept >= _KEPT_SHARE * sum(map(len, shorter))


def _tokens(text: str) -> list[str]:
    """Without flags, and with only the last part of a path, since those are what a mend changes."""
    words = _TOKEN.findall(text[:_LONGEST_COMPARED].replace("\\(", "(").replace("\\)", ")"))
    return [re.split(r"[/\\]", word.rstrip("/\\"))[-1] for word in words if not word.startswith("-")]


def _is_near(one: str, other: str, least: float = _NEAR_SPELLING) -> bool:
    matcher = SequenceMatcher(None, one.casefold(), other.casefold())
    return matcher.real_quick_ratio() >= least and matcher.ratio() >= least
