"""Message templates: an error message without the parts that change from call to call."""

import re
from collections.abc import Sequence
from functools import lru_cache, partial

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

# Only the words around it tell a name in the tool's code from a value, as in "No user 'alice'".
_NAME = r"""['"`]([A-Za-z_$][\w.$]{0,59})['"`]"""
_CODE_NAME = re.compile(
    r"\b(?:attribute|property|method|function|variable|module(?: named)?|import name|column|relation|constraint"
    rf"|(?:required|missing)(?: [\w-]+)? (?:argument|parameter|field)s?):? {_NAME}"
    rf"|\((?:reading|setting) {_NAME}|\binstances of {_NAME} and {_NAME}"
    rf"|{_NAME}(?= (?:object\b|is not defined|is not a function|is a required property))",
    re.ASCII | re.IGNORECASE,
)
# A missing key is often data, so it must be spelt as fields and environment variables are, and ids and places are not.
_MISSING_KEY = re.compile(r"(?:^|KeyError[:(] ?)'(_?[a-z][A-Za-z_]{1,39}|[A-Z]+(?:_[A-Z]+)+)'")


def code_names(error_type: str, message: str, values: Sequence[str]) -> frozenset[str]:
    """The quoted names that tell one bug from another, such as a missing attribute. `values` are the call's own."""
    message = message[: 4 * MAX_TEMPLATE]
    names = _names_in(message)
    if error_type.endswith("KeyError") and (key := _MISSING_KEY.search(message)):
        # A tool may change the spelling of a value before it looks it up.
        return names if _letters(key[1]) in map(_letters, values) else names | {key[1]}
    return names


@lru_cache(maxsize=4096)
def _names_in(message: str) -> frozenset[str]:
    return frozenset(name for found in _CODE_NAME.finditer(message) for name in found.groups() if name)


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text[:MAX_TEMPLATE])).casefold()


@lru_cache(maxsize=4096)
def template_of(error_type: str, message: str, names: frozenset[str] = frozenset()) -> str:
    """`message` has the call's own argument values replaced already, since no pattern could tell them from words.

    Of what it quotes, only `names` stay.
    """
    lines = [line.strip() for line in message[: 4 * MAX_TEMPLATE].splitlines() if line.strip()]
    # A first line that only introduces the problem would put different problems together.
    introduces = bool(lines) and (lines[0].endswith(":") or "validation error" in lines[0])
    text = " ".join(" ".join(lines[: 2 if introduces else 1]).split())
    text = _RUN_OF_VALUES.sub(VALUE, _VARIABLE.sub(partial(_placeholder, names), text))
    name = error_type.rpartition(".")[2]
    if name and name not in text:
        text = f"{name}: {text}" if text else name
    return text[:MAX_TEMPLATE]


def _placeholder(names: frozenset[str], found: re.Match[str]) -> str:
    text = found[0]
    if found.lastgroup == "kept" or (found.lastgroup == "quoted" and text[1:-1] in names):
        return text
    # Wrappers quote the real message, and a quoted sentence is kept.
    if found.lastgroup == "quoted" and text.count(" ") >= 2:
        return text[0] + _VARIABLE.sub(partial(_placeholder, names), text[1:-1]) + text[-1]
    return VALUE
