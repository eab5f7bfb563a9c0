"""Whether a successful call is a failed one mended, or merely the next use of the same tool."""

import re
from difflib import SequenceMatcher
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
    """What the call is about must stay. So must its settings, apart from those the error names and one more."""
    before, after = json_object(bad.arguments), json_object(good.arguments) or {}
    if before is None or not before.keys() & after.keys():
        return _is_reworded(_text(before) if before is not None else bad.arguments or "", _text(after))
    runs_code = purpose_of(bad.tool, before).runs_code
    objected = content_words(f"{bad.error_message} {bad.offending_field}")
    unexplained = 0
    for name in before.keys() & after.keys():
        old, new = before[name], after[name]
        is_blamed = len(before) == 1 or bool(
            objected & content_words(f"{name} {_text(old)}" if _is_word(old) else name)
        )
        if _text(old).casefold() == _text(new).casefold() or (name in _REMARKS and not is_blamed):
            continue
        stays = _subject_stays(old, new, runs_code, len(before) == 1)
        is_other_thing = not is_blamed and split_words(name)[-1:] in (["id"], ["number"], ["name"])
        if stays is False or (stays is None and is_other_thing):
            return False
        unexplained += stays is None and not is_blamed
    return unexplained <= 1


def _subject_stays(old: Any, new: Any, runs_code: bool, is_alone: bool) -> bool | None:
    """Whether a command, a text, a path or a list is still about the same thing. None for a mere setting."""
    before, after = _text(old), _text(new)
    if runs_code and isinstance(old, str | list):
        return _is_same_command(before, after) if is_alone or " " in before + after else None
    if isinstance(old, str) and (not _is_word(old) or (_is_path(before) and _is_path(after))):
        return _is_reworded(before, after)
    # Leaving out the flight that was full, and putting none in its place, asks for something else.
    are_records = isinstance(old, list) and isinstance(new, list) and all(isinstance(item, dict) for item in old)
    return False if are_records and len(new) < len(old) and set(map(str, new)) <= set(map(str, old)) else None


def _text(value: Any) -> str:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
    return " ".join(map(str, parts))[:_LONGEST_COMPARED]


def _is_word(value: Any) -> bool:
    return isinstance(value, str) and len(value.split()) < _FEWEST_WORDS_OF_TEXT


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
