"""Reads recorded arguments and results, which may be JSON, a Python repr, either of them cut short, or plain text."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any, Literal

import msgspec
from pydantic_core import from_json

from rca.ingest.shortening import MOST_QUOTED, QUOTED

Form = Literal["json", "repr", "partial", "text"]

_MAX_REPR = 100_000
_decode = msgspec.json.Decoder().decode
_decode_opening = json.JSONDecoder().raw_decode
_CUT_NOTICE = re.compile(r"(?:\.\.\.|…|truncated|\[cut\])[^\"']{0,40}$", re.IGNORECASE)
_SURROGATE = re.compile(r"\\(?:u|U0000)[dD][89a-fA-F][0-9a-fA-F]{2}")
_JSON_OPENING = re.compile(r'\s*(?:\[\s*)*(?:\{\s*"|\[\s*["\d])')
_JSON_WORDS = {"True": "true", "False": "false", "None": "null", "true": "?", "false": "?", "null": "?"}
_SPELT_OTHERWISE = re.compile(rf"""'((?:[^'\\]++|\\.)*+)'|{QUOTED.pattern}|{"|".join(_JSON_WORDS)}""")
_PAIR = re.compile(r"\((?:False, |['\"].*, None\)$)")
_REPR_OPENING = re.compile(r"\s*(?:[\[(]\s*)*(?:\{\s*'|[\[(]\s*')")


def read(text: str) -> tuple[Any, Form]:
    """The value, and how it was written. A `partial` value holds what came before the cut, if that can be read."""
    try:
        return _decode(text), "json"
    except (ValueError, RecursionError) as error:
        ends_early = "truncated" in str(error) or isinstance(error, RecursionError)
    if text.lstrip()[:1] not in ("{", "[") and not _PAIR.match(text):
        return text, "text"
    text = _repaired(text)
    try:
        # Unlike the fast decoder, this one takes NaN and Infinity, which Python's json module writes.
        return from_json(text), "json"
    except ValueError:
        pass
    if (value := python_literal(text)) is not None:
        return value, "repr"
    if ends_early or (_JSON_OPENING.match(text) and _CUT_NOTICE.search(text[-80:])):
        try:
            return from_json(text, allow_partial="trailing-strings"), "partial"
        except ValueError:
            return text, "partial"
    # A repr that was cut, or that holds objects such as dates, is structured but cannot be read.
    return text, "partial" if _REPR_OPENING.match(text) else "text"


def object_before_remark(text: str) -> Any:
    """The JSON object that opens a text, where an agent's loop has added advice below it."""
    text = _repaired(text[:_MAX_REPR]).lstrip()
    try:
        value, end = _decode_opening(text)
    except (ValueError, RecursionError):
        return None
    rest = text[end:]
    return value if isinstance(value, dict) and rest.startswith("\n") and rest.lstrip()[:1] != "{" else None


def python_literal(text: str) -> Any:
    # Many values are slow to read, but a few long texts are not.
    if len(text) > _MAX_REPR and len(QUOTED.sub("", text, MOST_QUOTED)) > _MAX_REPR:
        return None
    text = _repaired(text).strip()
    # Most of what Python prints is JSON in another spelling, which is read several times faster.
    with suppress(ValueError, RecursionError):
        return _decode(_SPELT_OTHERWISE.sub(_in_json, text))
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _in_json(found: re.Match[str]) -> str:
    if (text := found[1]) is None:
        return _JSON_WORDS.get(found[0], found[0])
    return '"' + text.replace("\\'", "'").replace('"', '\\"') + '"'


def _repaired(text: str) -> str:
    """Half a surrogate pair would give a string that cannot be stored."""
    return _SURROGATE.sub(r"\\ufffd", text)
