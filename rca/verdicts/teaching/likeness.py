"""What makes one call like another: its tool and service, and the template of its error or result."""

import json
import re
from collections.abc import Iterator
from typing import Any

from rca.masking import mask_personal
from rca.model.calls import Likeness
from rca.verdicts.facts.templates import MAX_TEMPLATE, VALUE

_MOST_CHARACTERS = 2000
_MOST_VALUES = 100

_TOKEN = (
    # A status code, a zero or a negative number is often all that tells a failure from a success.
    r"(?P<kept>\\u[0-9a-fA-F]{{4}}|\\.|(?i:code|status|errno|\bret|\bhttp)\W{{0,4}}\d+\b|(?<![\w-])-\d[\d.]*)"
    r"|(?P<value>(?<!\w)(?:{values})(?!\w)|https?://[^\s\"'<>\\]*\w|[\w.+-]+@[\w.-]*\w)"
    r"|(?P<id>(?=[\w.:+-]*[1-9])(?:[A-Za-z_-]*\d)(?:[\w.:+-]*\w)?)"
    r"|(?P<space>[ \t\r\n]+)|[A-Za-z]+|(?s:.)"
)
_ANY_ID = r"(?:\w[\w.:+-]*)?[1-9](?:[\w.:+-]*\w)?"
_SPECIAL = re.compile(r"[\\.^$|?*+()\[\]{}]")
_ESCAPE = re.compile(r"\\u(?![dD][89a-fA-F])([0-9a-fA-F]{4})")


def likeness_of(
    service: str, tool: str, error_template: str, arguments: str | None, result: str | None
) -> Likeness | None:
    """None for a call with neither an error's text nor a result."""
    if error_template:
        return Likeness(service, tool, error_template)
    return None if result is None else Likeness(service, tool, *result_template(result, arguments))


def result_template(result: str, arguments: str | None) -> tuple[str, str]:
    """The result without its ids, personal data and the call's own values: to read, and as an RE2 pattern."""
    text = result.strip(" \t\r\n")
    is_whole, text = len(text) <= _MOST_CHARACTERS, text[:_MOST_CHARACTERS]
    tokens = list(re.finditer(_TOKEN.format(values=_variable_texts(result, arguments)), text, re.ASCII))
    tokens = tokens if is_whole else tokens[:-1]
    fixed = "".join(token[0] for token in tokens if token.lastgroup not in ("value", "id"))
    if any(map(str.isalpha, fixed)) or mask_personal(text) != text:
        parts = [_part(token) for token in tokens]
    else:
        # Nothing but a value is left, and every other result would be like that.
        parts = [(text, literal(text))]
    template = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), "".join(shown for shown, _ in parts))
    pattern = r"(?-i:^\s*" + "".join(pattern for _, pattern in parts) + (r"\s*$)" if is_whole else ")")
    return template[:MAX_TEMPLATE], pattern


def literal(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text).replace("\n", r"\n")


def _part(token: re.Match[str]) -> tuple[str, str]:
    if token.lastgroup == "space":
        return " ", r"\s*"
    if token.lastgroup == "id":
        return VALUE, _ANY_ID
    if token.lastgroup != "value":
        return token[0], literal(token[0])
    # A value ends where its quotes or its clause do, so that "Forecast for Oslo" is not like "Forecast for Rome: sun".
    before, after = token.string[token.start() - 1 : token.start()], token.string[token.end() : token.end() + 1]
    is_quoted = before == after and before in ("'", '"')
    stops = "".join(stop for stop in (before if is_quoted else '":,.;!?：，。') if stop not in token[0])
    return VALUE, rf"[^\n{stops}]+"


def _variable_texts(result: str, arguments: str | None) -> str:
    """A pattern for the call's own values, and for the result's personal ones."""
    returned = _parsed(result)
    kept = set(_texts(mask_personal(returned)))
    # Masking takes a whole field for its name's sake. What it finds within a text is an address or a number.
    personal = [text for text in _texts(returned) if text not in kept and mask_personal(text) == text]
    values = [value for value in (*_texts(_parsed(arguments or "")), *personal) if len(value) > 1][:_MOST_VALUES]
    forms = {form for value in values for form in (value, json.dumps(value)[1:-1])}
    return "|".join(map(re.escape, sorted(forms, key=lambda form: (-len(form), form)))) or "(?!)"


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _texts(value: Any, depth: int = 0) -> Iterator[str]:
    if isinstance(value, dict | list) and depth < 20:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item, depth + 1)
    elif isinstance(value, str):
        yield value
