"""The one reader of YAML files. It gives plain JSON values, as the person who wrote the file meant them.

PyYAML's own loaders follow YAML 1.1, in which Norway's `NO` is false, `12:30` is 750, `010` is 8 and `1e3` is text.
They also keep the last of two equal keys without a word.
"""

import math
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct

from rca.model.errors import BadInput, TooLarge

MAX_VALUES = 500_000
MAX_DEPTH = 100

Steps = tuple[str | int, ...]
"""The keys and list positions that lead to a value."""

_STANDARD_TAG = "tag:yaml.org,2002:"
_CONSTANTS: dict[str, Any] = {"": None, "~": None, "null": None, "true": True, "false": False}
_CONSTANTS |= {".inf": math.inf, "-.inf": -math.inf, ".nan": math.nan}
_SWITCH_WORDS = {"yes": True, "on": True, "no": False, "off": False}
_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,99}|[1-9][0-9]{0,2}(_[0-9]{3}){1,9}|0x[0-9a-fA-F]{1,16})")
_DECIMAL = re.compile(r"[-+]?([0-9]{1,99}\.[0-9]*|\.[0-9]+|0|[1-9][0-9]{0,14})([eE][-+]?[0-9]{1,2})?")


class YamlFile(Struct, frozen=True):
    content: Any
    lines: dict[Steps, int]

    def line_of(self, *steps: str | int) -> int:
        """The line of a value or, if the file has none there, of the nearest one around it."""
        return next((self.lines[steps[:end]] for end in range(len(steps), 0, -1) if steps[:end] in self.lines), 1)


def read_yaml(path: Path, max_bytes: int = 1 << 20, switches: Collection[str] = ()) -> YamlFile:
    """`yes`, `no`, `on` and `off` are text, except under a key in `switches`, where `a.*` is every key of `a`.

    An error starts with the file and the line. It never quotes a value, which may be a secret.
    """
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise BadInput(f"{path}:1: cannot be read: {error.strerror}.") from None
    if len(data) > max_bytes:
        raise TooLarge(f"{path}:1: the file may hold at most {max_bytes / (1 << 20):g} MiB. Split or shorten it.")
    try:
        return _Builder(path, yaml.parse(data, yaml.CBaseLoader), switches).file()
    except yaml.MarkedYAMLError as error:
        # The parser puts the end of the file on a line of its own.
        line = min(error.problem_mark.line + 1, len(data.splitlines())) if error.problem_mark else 1
        is_stray = "cannot start any token" in str(error.problem)
        mend = " Indent with spaces, and put a value that starts with @, % or ` in quotes." if is_stray else ""
        raise BadInput(f"{path}:{line}: not valid YAML: {error.problem}.{mend}") from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise BadInput(f"{path}:{line}: not UTF-8 text: {error.reason}. Save the file as UTF-8.") from None


class _Builder:
    def __init__(self, path: Path, events: Iterator[Any], switches: Collection[str]) -> None:
        self._path, self._events, self._switches = path, events, switches
        self._lines: dict[Steps, int] = {}
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0

    def file(self) -> YamlFile:
        content = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (document := self._value(event, ())) is not None:
                if content is not None:
                    raise BadInput(f"{self._place(event)}: a second document starts here. Give it a file of its own.")
                content = document
        return YamlFile(content, self._lines)

    def _value(self, event: Any, steps: Steps) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise BadInput(
                    f"{self._place(event)}: this alias has no anchor. Put text that starts with * in quotes."
                )
            value, size = self._anchors[str(event.anchor)]
            # Aliases can make a small file stand for an endless document.
            self._count(event, size)
            return value
        if event.tag and not event.tag.startswith(_STANDARD_TAG):
            # In `when: ! errored`, the "!" is a tag, and the condition would lose its negation.
            raise BadInput(f"{self._place(event)}: not valid YAML: put a value that starts with ! in quotes.")
        if len(steps) > MAX_DEPTH:
            raise TooLarge(f"{self._place(event)}: values are nested more than {MAX_DEPTH} deep.")
        before = self._values
        self._count(event, 1)
        if event.anchor:
            self._anchors[event.anchor] = None, MAX_VALUES
        if isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(steps)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(steps)
        else:
            value = self._scalar(event, steps)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _sequence(self, steps: Steps) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            self._lines[(*steps, len(items))] = event.start_mark.line + 1
            items.append(self._value(event, (*steps, len(items))))
        return items

    def _mapping(self, steps: Steps) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            named = self._value(event, steps) if not isinstance(event, yaml.CollectionStartEvent) else None
            key = event.value if isinstance(event, yaml.ScalarEvent) else named
            if not isinstance(key, str):
                raise BadInput(f"{self._place(event)}: a key must be text. Put a value that starts with {{ in quotes.")
            if key in own:
                raise BadInput(f"{self._place(event)}: `{key}` is given twice; keep one.")
            self._lines[(*steps, key)] = event.start_mark.line + 1
            if key != "<<" or getattr(event, "style", None):
                own[key] = self._value(next(self._events), (*steps, key))
                continue
            value = self._value(next(self._events), steps)
            for mapping in reversed(value) if isinstance(value, list) else [value]:
                if not isinstance(mapping, dict):
                    raise BadInput(f"{self._place(event)}: `<<` takes a mapping, or a list of mappings.")
                merged |= mapping
        return merged | own

    def _scalar(self, event: Any, steps: Steps) -> Any:
        text: str = event.value
        is_text = event.tag == _STANDARD_TAG + "str" if event.tag else event.style
        if is_text:
            return text
        if (word := text.lower()) in _CONSTANTS and text in (word, word.title(), word.upper()):
            return _CONSTANTS[word]
        if word in _SWITCH_WORDS and self._is_switch(steps):
            return _SWITCH_WORDS[word]
        if _WHOLE.fullmatch(text):
            return int(text, 0)
        if _DECIMAL.fullmatch(text):
            number = float(text)
            # People write 1e6 for a count too.
            return int(number) if "e" in word and number.is_integer() and abs(number) < 2**53 else number
        return text

    def _is_switch(self, steps: Steps) -> bool:
        parent, key = (None, None, *steps)[-2:]
        return key in self._switches or f"{parent}.*" in self._switches

    def _count(self, event: Any, values: int) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            raise TooLarge(f"{self._place(event)}: the file holds more than {MAX_VALUES:,} values. Split it.")

    def _place(self, event: Any) -> str:
        return f"{self._path}:{event.start_mark.line + 1}"
