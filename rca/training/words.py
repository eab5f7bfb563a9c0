"""Compares names and descriptions word by word."""

import re
from functools import lru_cache

from rca.training.records import Tool

# A word of an identifier or a sentence, or a run of letters in another script.
_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\dA-Za-z_]+")
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
_FILLER_TEXT = """
a about all allow allows also an and any api are as at based be been being by can could data default defined detail
details do does e eg etc example false for format from function g given has have how i if in including info information
into is it its like may me more my no not of on one only optional optionally or other please provided s set should so
specific specified such than that the their them then there these they this to tool true up us use used user using
value various via want was we what when where whether which while who will with within would you your
"""


def split_words(text: str) -> list[str]:
    """Lower-case words. Scripts that are written without spaces give pairs of characters."""
    words: list[str] = []
    for word in _WORD.findall(text):
        if _UNSPACED.match(word):
            words += [word[start : start + 2] for start in range(max(1, len(word) - 1))]
        else:
            words.append(word.lower())
    return words


def stem(word: str) -> str:
    """A crude stem, which is enough to give a word's plural and verb forms one key."""
    for ending, replacement in (("ies", "i"), ("ss", "ss"), ("ing", ""), ("ed", ""), ("es", ""), ("s", "")):
        if word.endswith(ending) and len(word) - len(ending) >= (2 if ending == "s" else 3):
            word = word.removesuffix(ending) + replacement
            break
    if len(word) > 3:
        word = word[:-1] + "i" if word.endswith("y") else word.removesuffix("e")
    return word


def stem_set(text: str) -> frozenset[str]:
    return frozenset(map(stem, split_words(text)))


_FILLER = stem_set(_FILLER_TEXT)


@lru_cache(maxsize=8192)
def content_words(text: str) -> frozenset[str]:
    return stem_set(text) - _FILLER


def overlap(first: frozenset[str], second: frozenset[str]) -> float:
    """The F1 score of two sets of words: 0 if they share none, 1 if they are equal."""
    return 2 * len(first & second) / (len(first) + len(second)) if first and second else 0.0


def summary(tool: Tool) -> str:
    """A tool's name and description as running text."""
    return f"{' '.join(split_words(tool.name))}: {tool.description}"


def definition_words(tool: Tool) -> frozenset[str]:
    """Every word of a definition, its parameters included."""
    return content_words(summary(tool)) | content_words(schema_text(tool.properties))


def schema_text(value: object) -> str:
    """The names, descriptions and allowed values in a schema, without JSON Schema's own keywords."""
    if isinstance(value, dict):
        return " ".join(
            schema_text(item) if key in ("description", "enum", "properties", "items") else f"{key} {schema_text(item)}"
            for key, item in value.items()
            if isinstance(item, dict) or key in ("description", "enum")
        )
    return " ".join(map(schema_text, value)) if isinstance(value, list) else str(value)


def quote(text: str, limit: int = 200) -> str:
    """A text in quotation marks, on one line, shortened at a word."""
    text = " ".join(text.split())
    if len(text) > limit:
        text = text[:limit].rsplit(" ", 1)[0] + "…"
    return f'"{text}"'


def purpose(tool: Tool) -> str:
    """The first sentence of a tool's description, quoted."""
    return quote(re.split(r"(?<=[a-z)]{2}\.)\s+(?=[A-Z])", tool.description.strip(), maxsplit=1)[0].rstrip("."))
