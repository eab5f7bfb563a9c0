"""Keeps text from traces as text: no mention, markup or link in it takes effect."""

import re

# This character is invisible, but stops a chat client from turning a host name into a link.
_JOINER = "\u2060"
_LOOKALIKES = str.maketrans("<>@`*~[]", "‹›＠'∗∼［］")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_REFERENCE = re.compile(r"[#!](?=\w)")
_EMPHASIS = re.compile(r"(?<!\w)_")
_HOST_DOT = re.compile(
    r"(?<=www)\.|(?<=\w)\.(?=(?:[a-z]{2}|com|org|net|edu|gov|biz|info|app|dev|xyz|top|site|online|cloud)\b)", re.I
)


def printable(text: str) -> str:
    return _CONTROL.sub(" ", text)


def inert(text: str) -> str:
    """Swaps markup characters for look-alikes, for titles, chat messages and mail, where text cannot be quoted."""
    text = printable(text).translate(_LOOKALIKES).replace("://", "：//")
    text = _REFERENCE.sub(lambda match: "＃" if match[0] == "#" else "！", text)
    return _HOST_DOT.sub(f".{_JOINER}", _EMPHASIS.sub("＿", text))


def headline(text: str, limit: int) -> str:
    return shorten(inert(" ".join(text.split())), limit)


def shorten(text: str, limit: int) -> str:
    """Cut to `limit` UTF-16 units, the stricter of the ways in which destinations count characters."""
    encoded = text.encode("utf-16-le")
    if len(encoded) <= 2 * limit:
        return text
    return encoded[: 2 * (limit - 1)].decode("utf-16-le", errors="ignore") + "…"


def fenced(text: str, limit: int) -> str:
    """A Markdown code block that the text cannot close."""
    text = re.sub("`{3,}", lambda run: "'" * len(run[0]), printable(text))
    return f"```text\n{shorten(text, limit)}\n```"
