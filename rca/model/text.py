"""Values as text and back, and their digests."""

import hashlib
from typing import Any

import msgspec


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def text_of(value: object) -> str | None:
    """Text and None stay as they are, and anything else is written as JSON."""
    return value if value is None or isinstance(value, str) else to_json(value)


def json_object(text: str | None) -> dict[str, Any] | None:
    """The object that the text holds, or None if it holds anything else or is not JSON."""
    try:
        return msgspec.json.decode(text or "", type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return None


def counted(count: int, noun: str) -> str:
    """In English: "1 span", "1,200 spans"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def digest(*parts: object) -> str:
    return hashlib.sha256("\x1f".join(map(str, parts)).encode()).hexdigest()[:24]
