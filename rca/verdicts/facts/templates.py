"""Message templates: an error message without the parts that change from call to call."""

import re
from functools import lru_cache

from rca.verdicts.results.statuses import HTTP_REASONS

MAX_TEMPLATE = 200
VALUE = "<value>"

_VARIABLE = re.compile(
    "|".join(
        (
            # A status code names the problem, so it stays.
            rf"(?P<kept>'?\b[45]\d\d (?i:{HTTP_REASONS})[A-Za-z ]{{0,12}}'?"
            r"|\b(?i:http|status|status code|returned)[ :=]+[45]\d\d\b|<\w+>)",
            r"(?P<quoted>(?<![A-Za-z])'[^'\n]*'|\"[^\"\n]*\"|`[^`\n]*`|“[^”\n]*”|「[^」\n]*」)",
            r"\b[a-z][a-z0-9+]*://[^\s'\"]*[^\s'\":,.)]|[\w.+-]+@[\w.-]+",
            # A relative path is told from words such as "read/write" by its extension.
            r"(?<![\w>./-])[\w.@-]*(?:/(?:[\w.*@-]+|\([\w.-]+\)|\[[\w.]+\]))*/[\w.*@\[\]-]+\.[a-z]\w{0,4}\b",
            r"(?<![\w>])(?:[A-Z]:\\|~?\.{0,2}/)[\w.*-]+(?:[/\\][\w.*-]+)*",
            # Numbers, dates and ids: anything with a digit in it.
            r"(?:(?<![\w-])-)?\b(?=[\w-]*\d)\w[\w-]*(?:[.,:+]\d[\w-]*)*|\b[a-f]{8,}\b",
        )
    ),
    re.ASCII,
)
_RUN_OF_VALUES = re.compile(rf"{VALUE}(?:[\s,:/=.{{}}\[\]-]*{VALUE})+")


@lru_cache(maxsize=4096)
def template_of(error_type: str, message: str) -> str:
    """`message` has the call's own argument values replaced already, since no pattern could tell them from words."""
    lines = [line.strip() for line in message[: 4 * MAX_TEMPLATE].splitlines() if line.strip()]
    # A first line that only introduces the problem would put different problems together.
    introduces = bool(lines) and (lines[0].endswith(":") or "validation error" in lines[0])
    text = " ".join(" ".join(lines[: 2 if introduces else 1]).split())
    text = _RUN_OF_VALUES.sub(VALUE, _VARIABLE.sub(_placeholder, text))
    name = error_type.rpartition(".")[2]
    if name and name not in text:
        text = f"{name}: {text}" if text else name
    return text[:MAX_TEMPLATE]


def _placeholder(found: re.Match[str]) -> str:
    text = found[0]
    if found.lastgroup == "kept":
        return text
    # Wrappers quote the real message, and a quoted sentence is kept.
    if found.lastgroup == "quoted" and text.count(" ") >= 2:
        return text[0] + _VARIABLE.sub(_placeholder, text[1:-1]) + text[-1]
    return VALUE
