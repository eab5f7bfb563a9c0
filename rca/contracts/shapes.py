"""The shape of a JSON result: its distinct `path:type` lines, sorted, without any of its values.

A path is a JSON Pointer in which `[]` stands for every item of an array and `*` for every key that is data (an id, a
date) and not a field's name. Equal shapes are equal strings, so the engine can group by them.
"""

import re
from functools import lru_cache
from typing import Any

from rca.model.redaction import MARKER_ENDINGS, is_redacted
from rca.model.spans import CUT, MASK

ITEMS = "[]"
ANY_KEY = "*"
UNKNOWN = "unknown"
"""The type of a value that was masked, cut, or not looked into."""

MAX_VALUES = 1000
MAX_DEPTH = 12
MAX_FIELDS = 300
MAX_KEY_LENGTH = 64
SAMPLED_HEAD, SAMPLED_TAIL = 16, 4

_MARKERS = (MASK, CUT)
_DATA_KEY = re.compile(
    r"""
      ^(?![+-]1$)[^a-z]*\d[^a-z]*$(?<![A-Z_]{3}\d)             # 42, 2024-05-01, 12:30, A17, but not LINE1
    | ^\d{2}[-/.\ ] | ^[A-Za-z]{3,9}\.?\ \d                     # 01-May, May 1
    | \d{3}                                                     # order_1042, and most UUIDs and hashes
    | ^(?=.*\d)[0-9a-f-]{7,}$                                   # the other UUIDs and hashes
    | ^[a-z]{1,8}_(?=\w*\d)(?=\w*[A-Z])[A-Za-z0-9]{8,}$         # cus_Nf3rFeUf
    | \d[A-Za-z]+\d+[A-Za-z]+\d
    | .@.+\. | :// | ^/ | ^\*$ | ^\[ | [\x00-\x1f\ud800-\udfff]
    """,
    re.VERBOSE,
)
_NUMBERED_NAME = re.compile(
    r"(?:sha|iso|rfc|ieee|aes|crc|top|last|past|per)[_-]?\d+|(?<![a-z])(?:x509|e164|p99+)|\d{1,3}_?(?:d|m|ms|g|day|days)$",
    re.IGNORECASE,
)
_SERIAL = re.compile(r"[A-Za-z]+[-_:#]?\d+")


def shape_of(result: Any) -> str:
    """Breadth first, so that when a huge result uses up the budget its outer fields are still all there."""
    lines: set[str] = set()
    add = lines.add
    level: list[tuple[str, Any]] = [("", result)]
    budget = MAX_VALUES
    for depth in range(MAX_DEPTH + 1):
        below: list[tuple[str, Any]] = []
        for path, value in level:
            kind = type(value)
            if kind is str:
                altered = value.endswith(MARKER_ENDINGS) and (value.endswith(_MARKERS) or is_redacted(value))
                add(path + (":unknown" if altered else ":string"))
            elif kind is int:
                add(path + ":integer")
            elif kind is float:
                add(path + (":integer" if value.is_integer() else ":number"))
            elif kind is bool:
                add(path + ":boolean")
            elif value is None:
                add(path + ":null")
            elif budget <= 0 or depth == MAX_DEPTH:
                add(path + ":unknown")
            elif kind is dict and len(value) <= MAX_FIELDS:
                add(path + ":object")
                below.extend(zip(_field_paths(path, tuple(value)), value.values(), strict=True))
                budget -= len(value)
            elif kind is list or kind is tuple:
                add(path + ":array")
                if len(value) > SAMPLED_HEAD + SAMPLED_TAIL:
                    value = value[:SAMPLED_HEAD] + value[-SAMPLED_TAIL:]
                items = f"{path}/{ITEMS}"
                below.extend([(items, item) for item in value])
                budget -= len(value)
            else:
                add(path + ":unknown")
        if not below:
            break
        level = below
    return "\n".join(sorted(lines))


def is_data_key(key: str) -> bool:
    if len(key) > MAX_KEY_LENGTH or MASK in key:
        return True
    return _DATA_KEY.search(key) is not None and _DATA_KEY.search(_NUMBERED_NAME.sub("x", key)) is not None


def segments_of(keys: tuple[str, ...]) -> list[str]:
    """The path segment of each key of one object."""
    # `line1` beside `city` is a field; an object of nothing but `u1`, `u2` is keyed by ids.
    if all(_SERIAL.fullmatch(key) and not _NUMBERED_NAME.search(key) for key in keys):
        return [ANY_KEY] * len(keys)
    return [ANY_KEY if is_data_key(key) else escape(key) for key in keys]


def escape(name: str) -> str:
    return name.replace("~", "~0").replace("/", "~1")


def unescape(segment: str) -> str:
    return segment.replace("~1", "/").replace("~0", "~")


def field_name(path: str) -> str:
    """`/items/[]/price` as people write it: `items[].price`."""
    segments = [segment if segment == ITEMS else f".{unescape(segment)}" for segment in path.split("/")[1:]]
    return "".join(segments).removeprefix(".") or "(the whole value)"


@lru_cache(maxsize=2048)
def _field_paths(path: str, keys: tuple[object, ...]) -> list[str]:
    # A result recorded as a Python repr may have keys of any type.
    return [f"{path}/{segment}" for segment in segments_of(tuple(map(str, keys)))]
