"""Turns a rule's condition into SQL that can name nothing but facts, patterns and the listed functions.

The engine can read files and reach the network, so a condition is rebuilt from its tokens, never passed through.
"""

import difflib
import re
from collections.abc import Iterable, Mapping

from msgspec import Struct

from rca.verdicts.facts.record import FACT_NAMES

FUNCTIONS = (
    "match", "extract", "startsWith", "endsWith", "position", "positionCaseInsensitive", "lower", "length", "empty",
    "notEmpty", "has", "hasAny", "if", "ifNull", "abs", "intDiv", "toFloat64OrNull", "toInt64OrNull", "isValidJSON",
    "JSONHas", "JSONLength", "JSONExtractString", "JSONExtractInt", "JSONExtractFloat", "JSONExtractBool",
)  # fmt: skip
MAX_CONDITION = 4000

_KEYWORDS = frozenset(("AND", "OR", "NOT", "IN", "BETWEEN", "LIKE", "ILIKE", "IS", "NULL", "TRUE", "FALSE"))
_TOKEN = re.compile(
    r"(?P<text>'(?:[^']|'')*')|(?P<number>\d+(?:\.\d+)?)|(?P<name>[A-Za-z_]\w*)"
    r"|(?P<sign><=|>=|!=|<>|==|[-+*/%=<>(),\[\]])|(?P<other>\S)",
    re.ASCII,
)
_CLOSERS = {")": "(", "]": "["}


class Condition(Struct, frozen=True):
    sql: str
    params: dict[str, str]
    facts: frozenset[str]


def compile_condition(when: str, patterns: Mapping[str, str], prefix: str) -> Condition:
    """Raises ValueError with a message for the rule's author. `prefix` keeps the rules' parameters apart."""
    if len(when) > MAX_CONDITION:
        raise ValueError(f"the condition is longer than {MAX_CONDITION} characters; split the rule")
    tokens = [(str(found.lastgroup), found[0]) for found in _TOKEN.finditer(when)]
    if not tokens:
        raise ValueError("the condition is empty")
    _require_balance(token for kind, token in tokens if kind == "sign")
    parts: list[str] = []
    params: dict[str, str] = {}
    facts: set[str] = set()

    def bound(value: str) -> str:
        name = f"{prefix}_{len(params)}"
        params[name] = value
        return f"{{{name}:String}}"

    for (kind, token), (_, following) in zip(tokens, [*tokens[1:], ("", "")], strict=True):
        if kind == "other":
            raise ValueError(f"{token} is not allowed in a condition; write texts in single quotes, and close them")
        if kind == "text":
            if "\\" in token:
                raise ValueError(
                    f"{token} has a backslash; put regular expressions under `patterns` and use their names"
                )
            parts.append(bound(token[1:-1].replace("''", "'")))
        elif kind != "name":
            parts.append(token)
        elif token.upper() in _KEYWORDS:
            if token.upper() == "IN" and following not in ("(", "["):
                raise ValueError("IN takes a list in brackets; for an array fact, write has(candidates, tool)")
            parts.append(token.upper())
        elif following == "(":
            if token not in FUNCTIONS:
                raise ValueError(f"{token}() is not a listed function{suggestion(token, FUNCTIONS)}")
            parts.append(token)
        elif token in FACT_NAMES:
            facts.add(token)
            parts.append(f"`{token}`")
        elif token in patterns:
            parts.append(bound(patterns[token]))
        else:
            raise ValueError(f"{token} is neither a fact nor a pattern{suggestion(token, [*FACT_NAMES, *patterns])}")
    return Condition(f"({' '.join(parts)})", params, frozenset(facts))


def _require_balance(signs: Iterable[str]) -> None:
    opened: list[str] = []
    for sign in signs:
        if sign in _CLOSERS.values():
            opened.append(sign)
        elif sign in _CLOSERS and (not opened or opened.pop() != _CLOSERS[sign]):
            raise ValueError(f"a {sign} in the condition closes nothing")
    if opened:
        raise ValueError(f"a {opened[-1]} in the condition is never closed")


def suggestion(word: str, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(word, list(known), n=1)
    return f"; did you mean {nearest[0]}?" if nearest else "; docs/reference/rules.md lists them"
