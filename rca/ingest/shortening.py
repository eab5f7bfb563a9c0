"""Shortens a huge value without losing how it ends, since an error flag or an exit code often comes last."""

import re
from typing import Any

import msgspec
from pydantic_core import from_json

from rca.masking import mask_credentials
from rca.model.spans import CUT

MAX_VALUE_BYTES = 1 << 20
MAX_MESSAGES_BYTES = 16 << 20
"""A long conversation is larger than any one value should be, and its end holds the results that verdicts need."""
_MAX_INNER_BYTES = 64 << 10
_LIMITS = ((_MAX_INNER_BYTES, 1 << 30), (_MAX_INNER_BYTES, 1000), (4096, 100), (1024, 10), (256, 4))
"""The most bytes in a text and items in a list, each pair tried in turn until the value fits."""
_FEWEST_FIELDS = 100
_ENDING = 2048
_QUOTED_BLOB = re.compile(rb"(?<=['\",])([\w+/=-]{1024})[\w+/=-]{%d,}+(?=['\"])" % _MAX_INNER_BYTES)
QUOTED = re.compile(r"""'(?:[^'\\]++|\\.)*+'?|"(?:[^"\\]++|\\.)*+"?""")
MOST_QUOTED = 200
"""So many of the texts in a value that Python printed are looked at, which is enough for a result's envelope."""
_OPEN_ESCAPE = re.compile(rf"\\[\\\w]{{0,8}}(?={re.escape(CUT)})")
_SPACE = re.compile(r"\s")


def shortened(value: Any, encoded: bytes) -> Any:
    """JSON keeps its structure, and loses the middle of its longest texts and lists. So does a plain text."""
    is_conversation = b'"role"' in encoded[:_MAX_INNER_BYTES] or b'"role"' in encoded[-_MAX_INNER_BYTES:]
    return _fitted(value, encoded, MAX_MESSAGES_BYTES if is_conversation else MAX_VALUE_BYTES, MAX_VALUE_BYTES)


def _fitted(value: Any, encoded: bytes, size: int, size_as_text: int) -> Any:
    if encoded[:64].lstrip().startswith((b"{", b"[", b'"')):
        try:
            whole = from_json(encoded)
            for text_size, items in _LIMITS:
                kept = _within(whole, min(text_size, size // 2), items)
                if len(shorter := msgspec.json.encode(kept)) <= size:
                    return value if kept == whole else shorter.decode() if isinstance(value, str) else kept
        except (ValueError, RecursionError):
            pass
    # Python prints a result with its images in quotes, and the error flag may lie between two of them.
    shorter = _QUOTED_BLOB.sub(rb"\1" + CUT.encode(), encoded) if isinstance(value, str) else encoded
    if len(shorter) > size_as_text and shorter.startswith(b"{'"):
        shorter = QUOTED.sub(_cut_quoted, shorter.decode(errors="ignore"), MOST_QUOTED).encode()
    if len(shorter) < min(len(encoded), size_as_text):
        return shorter.decode(errors="ignore")
    return _cut(encoded, size_as_text)


def _within(value: Any, text_size: int, items: int) -> Any:
    if isinstance(value, str):
        if len(value) * 4 <= text_size or len(encoded := value.encode()) <= text_size:
            return value
        # A result inside a message is JSON text of its own.
        return _fitted(value, encoded, text_size, text_size)
    if isinstance(value, list):
        if len(value) > items:
            value = [*value[: items // 2], CUT, *value[-items // 2 :]]
        return [_within(item, text_size, items) for item in value]
    if isinstance(value, dict):
        pairs, most = list(value.items()), max(items, _FEWEST_FIELDS)
        if len(pairs) > most:
            pairs = [*pairs[: most // 2], (CUT, CUT), *pairs[-most // 2 :]]
        return {key: _within(item, text_size, items) for key, item in pairs}
    return value


def _cut_quoted(found: re.Match[str]) -> str:
    if len(text := found[0]) <= _MAX_INNER_BYTES:
        return text
    return _OPEN_ESCAPE.sub("", _cut(text[:-1].encode(), _MAX_INNER_BYTES)).replace("\n", r"\n") + text[0]


def _cut(encoded: bytes, size: int) -> str:
    """The start and, on a new line, the last words. Both end in the marker, so the whole text does."""
    # The end is masked before it is parted from the words that show a credential to be one.
    ending: str = mask_credentials(encoded[-_MAX_INNER_BYTES:].decode(errors="ignore"))[-min(_ENDING, size // 8) :]
    space = _SPACE.search(ending)
    ending = f"\n{ending[space.end() :]}{CUT}" if space else ""
    return encoded[: size - len(ending.encode())].decode(errors="ignore") + CUT + ending
