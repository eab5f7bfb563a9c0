"""What the text model sees. Any change here needs the model trained again, and a test says so."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import chain, pairwise

from rca.verdicts.results.purpose import Purpose

KINDS = ("other", "runs_code", "reads_logs", "judges", "quotes", "changes")
"""Each kind of tool has its own weights for whether a text is a failure."""
CAUSES = (
    ("llm", "parameter_error"),
    ("llm", "semantic_mismatch"),
    ("tool", "business_logic"),
    ("tool", "timeout"),
    ("external", "unavailable"),
    ("external", "timeout"),
    ("external", "schema_mismatch"),
    ("", ""),
)
"""The last is for an error that does not say why."""
START, END, LINE = "^", "$", "¶"

Words = tuple[str, ...]

_HEAD, _TAIL = 240, 120
_URL = re.compile(r"https?://[^\s'\"]+")
_PATH = re.compile(r"(?<![\w<])[\w.~:-]*(?:[/\\][\w.-]+){2,}|[\w<>-]+\.[a-z]{2,4}(?![\w.(])")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
# Scripts without spaces are read a character at a time.
_WORD = re.compile(r"<(?:value|url|path)>|[\u3040-\u9fff\uac00-\ud7af]|[^\W\d_\u3040-\u9fff]+|\d+|[:=(?!¶❌✅✓✗⚠]|\.$")
_STATUS = re.compile(r"40\d|41[03]|42[29]|50[0-4]|20[01]|0|326\d\d")


@cache
def kind_of(purpose: Purpose) -> int:
    return next((number for number, kind in enumerate(KINDS) if number and getattr(purpose, kind)), 0)


def words_of(text: str) -> Words:
    """The text's template: the words at its two ends, without ids, numbers and addresses."""
    if len(text) > _HEAD + _TAIL:
        text = f"{text[:_HEAD]}\n{text[-_TAIL:]}"
    return (START, *chain.from_iterable(map(_split, text.replace("\n", f" {LINE} ").split())), END)


@lru_cache(maxsize=20_000)
def _split(chunk: str) -> Words:
    if chunk.isascii() and chunk.isalpha() and chunk.islower():
        return (chunk,)
    if "/" in chunk or "." in chunk[:-1]:
        chunk = _PATH.sub("<path>", _URL.sub("<url>", chunk))
    found = _WORD.findall(_HUMP.sub(" ", chunk).lower().replace("’", "'").replace("n't", " not").replace("：", ":"))
    # A name such as `start_date` is the mark of an error about a parameter.
    found += "_" * ("_" in chunk and chunk.islower())
    return tuple("#" if word.isdecimal() and not _STATUS.fullmatch(word) else word for word in found)


def runs_of(word: str) -> tuple[list[str], float]:
    """A word's runs of letters, which carry a cause over to other endings and languages, and the share of each."""
    if len(word) < 4 or not word.isalpha():
        return [], 0.0
    marked = f"[{word[:20]}]"
    runs = ["~" + marked[start : start + 4] for start in range(len(marked) - 3)]
    return runs, len(runs) ** -0.5


def pairs_of(words: Words) -> Iterator[str]:
    return map(" ".join, pairwise(words))


def scale_of(words: Words) -> float:
    """A word counts for less in a long text."""
    return float(len(words) ** -0.5)


def context_of(words: Words, exit_code: int = 0) -> list[str]:
    """What is known of the text as a whole."""
    context = ["@", f"@length {len(words).bit_length()}", f"@lines {min(words.count(LINE), 3)}", f"@first {words[1]}"]
    if "<value>" in words:
        context.append("@quotes_argument")
    if exit_code:
        context.append(f"@exit {exit_code if exit_code > 2 else 1}")
    return context
