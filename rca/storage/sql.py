"""Pieces of SQL that carry their own parameters, so that they can be nested and no value is ever written as text."""

import hashlib
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

_PLACEHOLDER = re.compile(r"\$([a-z_]+)")
_TYPES = ((str, "String"), (bool, "Bool"), (int, "Int64"), (float, "Float64"), (datetime, "DateTime64(9, 'UTC')"))


class Sql(NamedTuple):
    """A whole query unpacks into the engine's methods, as in `engine.rows(*query)`."""

    text: str
    params: dict[str, Any]


def sql(template: str | Sql, /, **values: Any) -> Sql:
    """Replace each `$name` by its value: another piece of SQL is nested, and anything else is bound as a parameter.

    A value may be a text, a number, a time, or a list of one of these. An empty list is taken as a list of texts.
    """
    if isinstance(template, Sql):
        return template
    params: dict[str, Any] = {}

    def fill(placeholder: re.Match[str]) -> str:
        value = values[placeholder[1]]
        piece = value if isinstance(value, Sql) else _parameter(value)
        params.update(piece.params)
        return piece.text

    return Sql(_PLACEHOLDER.sub(fill, template), params)


def joined(separator: str, pieces: Iterable[Sql]) -> Sql:
    pieces = list(pieces)
    params = {name: value for piece in pieces for name, value in piece.params.items()}
    return Sql(separator.join(piece.text for piece in pieces), params)


def _parameter(value: Any) -> Sql:
    if isinstance(value, list | tuple):
        value, kind = list(value), f"Array({_type_of(value[0] if value else '')})"
    else:
        kind = _type_of(value)
    # Naming a parameter after its value keeps two pieces from using one name for different things.
    name = "p" + hashlib.blake2b(ascii(value).encode(), digest_size=12).hexdigest()
    return Sql(f"{{{name}:{kind}}}", {name: value})


def _type_of(value: object) -> str:
    for python_type, engine_type in _TYPES:
        if isinstance(value, python_type):
            return engine_type
    raise TypeError(f"A {type(value).__name__} cannot be a query parameter.")
