"""JSON laid out for reading, with one field highlighted or with two versions compared."""

import difflib
import re
from itertools import accumulate
from typing import Any

import msgspec
from markupsafe import Markup, escape

from rca.contracts.shapes import unescape
from rca.model.text import to_json

# One line of msgspec's layout: its indent, then a key if it has one.
_LINE = re.compile(r'( *)("(?:[^"\\]|\\.)*"(?=: ))?')
_ESCAPED_LETTER = re.compile(r"\\\\|(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")
_BRACKET = re.compile(r"[][{}]")
_INDENT = 2
_CONTEXT = 4
# Indenting multiplies a text's size by its depth.
_DEEPEST = 40


def pretty(value: Any) -> str:
    """Indent JSON text, keeping its numbers and keys as written. Other text stays as it is."""
    text = value if isinstance(value, str) else to_json(value)
    if text.lstrip()[:1] not in ("{", "[") or _depth(text) > _DEEPEST:
        return text
    try:
        return _ESCAPED_LETTER.sub(_unescaped, msgspec.json.format(text, indent=_INDENT))
    except (msgspec.DecodeError, RecursionError):
        return text


def highlighted(value: Any, pointer: str | None) -> Markup:
    """`pretty`, with the line of the field at the JSON Pointer highlighted, if it is there."""
    lines = pretty(value).split("\n")
    found = _line_of(lines, pointer) if pointer else None
    if found is None:
        return escape("\n".join(lines))
    field = lines[found].lstrip(" ")
    line = Markup("{}<mark>{}</mark>").format(lines[found].removesuffix(field), field)
    return Markup("\n").join([*lines[:found], line, *lines[found + 1 :]])


def differences(before: Any, after: Any) -> list[tuple[str, str]]:
    """The lines of both versions near their differences, each as ("added" | "removed" | "same" | "skipped", text)."""
    old, new = (
        [] if value is None else pretty(msgspec.json.encode(value, order="sorted").decode()).split("\n")
        for value in (before, after)
    )
    # A comma that only a new neighbour brought is no change.
    matcher = difflib.SequenceMatcher(None, [line.rstrip(",") for line in old], [line.rstrip(",") for line in new])
    lines: list[tuple[str, str]] = []
    for change, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if change == "equal":
            same = [("same", line) for line in new[new_start:new_end]]
            lines += same if len(same) <= 3 * _CONTEXT else [*same[:_CONTEXT], ("skipped", "⋯"), *same[-_CONTEXT:]]
        else:
            lines += [("removed", line) for line in old[old_start:old_end]]
            lines += [("added", line) for line in new[new_start:new_end]]
    return lines


def _depth(text: str) -> int:
    return max(accumulate(1 if bracket in "[{" else -1 for bracket in _BRACKET.findall(text)))


def _unescaped(match: re.Match[str]) -> str:
    return match[0] if match[0] == "\\\\" else str(msgspec.json.decode(f'"{match[0]}"'))


def _line_of(lines: list[str], pointer: str) -> int | None:
    wanted = [unescape(step) for step in pointer.split("/")[1:]]
    if lines[0] not in ("{", "["):
        return None
    path: list[str | int] = []
    for index, line in enumerate(lines[1:], 1):
        match = _LINE.match(line)
        depth = len(match[1]) // _INDENT if match else 0
        if not match or not depth or line[len(match[1]) :].startswith(("}", "]")):
            continue
        sibling = path[depth - 1] if depth <= len(path) else -1
        try:
            step = msgspec.json.decode(match[2]) if match[2] else sibling + 1 if isinstance(sibling, int) else 0
        except msgspec.DecodeError:
            return None
        path[depth - 1 :] = [step]
        if len(path) == len(wanted) and list(map(str, path)) == wanted:
            return index
    return None
