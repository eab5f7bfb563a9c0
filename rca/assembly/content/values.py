"""Attribute values, which may be JSON text, structured, flattened over many attributes, or cut short."""

import json
import re
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct

from rca.model.spans import CUT, Span

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode
_NOT_STRICT = re.compile(r"NaN|Infinity|\\u[dD][89a-fA-F]")
_TOKEN = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+(?P<closed>")?|[\[\]{},:]', re.DOTALL)
_OPEN_ESCAPE = re.compile(r"(?:\\u[dD][89abAB]\w\w)?(?:\\u\w{0,3})?$")
_CUT_NOTICE = re.compile(r"(?:[\[(<][^\[(<]{0,30}truncated[^\])>]{0,40}[\])>]|(?:\.\.\.|…) ?truncated)\.*$", re.I)
_SHORTEST_LIKELY_LIMIT = 64
_DEEPEST_PATH = 12
_MOST_NAMES_CACHED = 160


def parse(value: Any) -> Any:
    """The value that JSON text holds, None if it is not JSON. A structured value is returned as it is."""
    if type(value) is not str:
        return value
    try:
        return _decode(value)
    except (ValueError, RecursionError):
        if not _NOT_STRICT.search(value):
            return None
    try:
        # Python's own encoder, which most instrumentors use, writes NaN and lone surrogates.
        return json.loads(json.dumps(json.loads(value), ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def as_object(value: Any) -> dict[str, Any]:
    parsed = parse(value)
    return parsed if type(parsed) is dict else {}


def as_list(value: Any) -> list[Any]:
    parsed = parse(value)
    return list(parsed) if isinstance(parsed, list | tuple) else []


def as_text(value: Any) -> str | None:
    """Text as it is, and anything else as JSON."""
    if value is None or type(value) is str:
        return value
    try:
        return _encode(value).decode()
    except (ValueError, TypeError, RecursionError):
        return None


def as_name(value: Any) -> str:
    """A name or an id; empty for anything that cannot be one."""
    if type(value) is str:
        return value
    return str(value) if type(value) is int else ""


def as_count(value: Any) -> int:
    if type(value) is str and value.isdecimal() and len(value) < 10:
        return int(value)
    return int(value) if type(value) in (int, float) and 0 < value < 2**31 else 0


def unquoted(value: Any) -> str:
    """A name that may have been JSON-encoded once more."""
    return as_name(parse(value) if type(value) is str and value.startswith('"') else value)


def first(attributes: dict[str, Any], *names: str) -> Any:
    for name in names:
        if (value := attributes.get(name)) is not None:
            return value
    return None


def mend(text: str) -> Any:
    """What can be read of JSON text that stops short. A string left open is closed with the cut marker."""
    text = text.partition(CUT + "\n")[0].removesuffix(CUT)
    closers: list[str] = []
    end, ending, previous = 0, "", ""
    for token in _TOKEN.finditer(text):
        symbol = text[token.start()]
        if symbol in "[{":
            closers.append("]" if symbol == "[" else "}")
            end = token.end()
        elif not closers:
            return None
        elif symbol in "]}":
            closers.pop()
            end = token.end()
        elif symbol == ",":
            end = token.start()
        elif symbol == '"' and (previous == ":" or closers[-1] == "]"):
            end = token.end()
            if not token["closed"]:
                escape = _OPEN_ESCAPE.search(text, max(end - 12, token.start()), end)
                end, ending = escape.start() if escape else end, CUT + '"'
        previous = symbol
    return parse(text[:end] + ending + "".join(reversed(closers))) if closers else None


def was_cut(text: str, span: Span) -> bool:
    """Whether the text of one of the span's attributes was shortened, here or by the sender.

    An SDK's length limit leaves no marker. It shows as JSON that stops short and is as long as any value on its span.
    """
    if CUT in text:
        return True
    if not text or text[-1] == "}":
        return len(text) >= _SHORTEST_LIKELY_LIMIT and text.count("{") > text.count("}") and _hit_limit(text, span)
    if "truncated" in (ending := text[-90:]).lower() and _CUT_NOTICE.search(ending):
        return True
    if text[0] not in '{["':
        return False
    return mend(text) is not None if text.endswith(("...", "…")) else _hit_limit(text, span)


def _hit_limit(text: str, span: Span) -> bool:
    lengths = [len(value) for value in span.attributes.values() if type(value) is str]
    if len(text) < max(lengths, default=0) or (len(text) < _SHORTEST_LIKELY_LIMIT and lengths.count(len(text)) < 2):
        return False
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (ValueError, RecursionError) as error:
        return "truncated" in str(error)
    return False


class Flattened(Struct, gc=False):
    """One item of a list that was spread over attributes such as `llm.input_messages.3.message.role`."""

    span: Span
    index: int
    names: tuple[str, ...]
    prefix_length: int

    def nested(self) -> dict[str, Any]:
        nest = _nesting if len(self.names) <= _MOST_NAMES_CACHED else _nesting.__wrapped__
        filled: dict[str, Any] = _filled(nest(self.names, self.prefix_length), self.span)
        return filled


@lru_cache(maxsize=4096)
def _nesting(names: tuple[str, ...], prefix_length: int) -> dict[str, Any]:
    """The maps and lists that the names spell, with each name where its value belongs."""
    root: dict[str, Any] = {}
    for name in names:
        *path, leaf = name[prefix_length:].split(".", _DEEPEST_PATH)
        branch = root
        for step in path:
            if type(branch.get(step)) is not dict:
                branch[step] = {}
            branch = branch[step]
        branch.setdefault(leaf, name)
    return {key: _with_lists(value) for key, value in root.items()}


def _filled(nesting: Any, span: Span) -> Any:
    filled = nesting.copy()
    for key, inner in nesting.items() if type(nesting) is dict else enumerate(nesting):
        if type(inner) is not str:
            value = _filled(inner, span)
        elif type(value := span.attributes[inner]) is str and was_cut(value, span) and CUT not in value:
            value += CUT
        filled[key] = value
    return filled


def _is_index(step: str) -> bool:
    return step.isdecimal() and len(step) < 10


def _with_lists(value: Any) -> Any:
    if type(value) is not dict:
        return value
    if all(map(_is_index, value)):
        return [_with_lists(value[index]) for index in sorted(value, key=int)]
    return {key: _with_lists(item) for key, item in value.items()}


def has_no_gaps(items: list[Flattened]) -> bool:
    return not items or items[-1].index == len(items) - 1


def flattened(span: Span, prefix: str) -> list[Flattened]:
    """The items spread over `{prefix}{index}.…`, in index order."""
    names = tuple(span.attributes)
    # Short requests have the same names span after span. A long history has new ones each time.
    group = _grouped if len(names) <= _MOST_NAMES_CACHED else _grouped.__wrapped__
    return [Flattened(span, index, own, length) for index, own, length in group(names, prefix)]


@lru_cache(maxsize=2048)
def _grouped(names: tuple[str, ...], prefix: str) -> list[tuple[int, tuple[str, ...], int]]:
    groups: dict[str, list[str]] = {}
    start = len(prefix)
    for name in names:
        if name.startswith(prefix):
            groups.setdefault(name[start : name.find(".", start)], []).append(name)
    indexes = sorted(filter(_is_index, groups), key=int)
    return [(int(index), tuple(groups[index]), start + len(index) + 1) for index in indexes]
