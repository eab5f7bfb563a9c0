"""Reads what every selected call gave to some parameters, so that a patch is tested on all of them."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from rca.analysis.fixes.case import arguments_in
from rca.analysis.fixes.schema.constraints import Constraint
from rca.model.text import to_json
from rca.storage.engine import Engine, OverLimit
from rca.storage.selection import Selection
from rca.storage.sql import Sql, joined, sql

MAX_DISTINCT = 300_000
MAX_BYTES = 64 << 20

_TEXT = "ifNull(arguments, '?')"
_PASSED = "passed"
# The patterns that mean the same to the engine as to a validator.
_PLAIN_PATTERN = re.compile(r"(?:[\w^$|(){},+*?:@/ \[\]-]|\\[dw.+-])*", re.ASCII)
_ENGINE_TYPES = {
    "string": ["String"], "integer": ["Int64", "UInt64"], "number": ["Int64", "UInt64", "Double"],
    "boolean": ["Bool"], "array": ["Array"], "object": ["Object"],
}  # fmt: skip


class Given(Struct):
    distinct: list[tuple[dict[str, Any], int]] = []
    passed: int = 0
    """The further calls that the engine found to meet the constraint."""
    unreadable: int = 0

    @property
    def readable(self) -> int:
        return self.passed + sum(count for _, count in self.distinct)


def given_to(engine: Engine, calls: Selection, constraints: Sequence[Constraint], skip_passing: bool = False) -> Given:
    """The distinct arguments, cut down to the constraints' parameters. Those that are not JSON come whole."""
    members = [
        sql(f"concat($key, JSONExtractRaw({_TEXT}, $name))", key=f"{to_json(name)}:", name=name)
        for name in dict.fromkeys(constraint.parameter for constraint in constraints)
    ]
    text = sql(
        f"multiIf($passes, '{_PASSED}', JSONType({_TEXT}) != 'Object', {_TEXT}, "
        "concat('{', arrayStringConcat(arrayFilter(it -> NOT endsWith(it, ':'), [$members]), ','), '}')) AS given_text",
        passes=joined(" AND ", map(_surely_passes, constraints)) if skip_passing else sql("0"),
        members=joined(", ", members),
    )
    table = engine.arrow(*calls.select("count()", by=[text], then=f"LIMIT {MAX_DISTINCT + 1}"), most_bytes=MAX_BYTES)
    if table.num_rows > MAX_DISTINCT:
        raise OverLimit("There are too many distinct arguments to test.")
    given = Given()
    for written, count in zip(*(column.to_pylist() for column in table.columns), strict=True):
        if written == _PASSED:
            given.passed += count
        elif (arguments := arguments_in(written)) is None:
            given.unreadable += count
        else:
            given.distinct.append((arguments, count))
    return given


def _surely_passes(constraint: Constraint) -> Sql:
    """Ids and free text are nearly all distinct, so the engine settles the plain cases. It may say no when unsure."""
    value = sql(f"{_TEXT}, $name", name=constraint.parameter)
    match constraint.keywords if constraint.field.path.count("/") == 1 else {}:
        case {"required": True}:
            return sql("JSONHas($value)", value=value)
        case {"type": str(name)}:
            return sql("has($types, toString(JSONType($value)))", types=_ENGINE_TYPES[name], value=value)
        case {"pattern": pattern} if _PLAIN_PATTERN.fullmatch(pattern):
            condition = "(JSONType($value) = 'String' AND match(JSONExtractString($value), $pattern))"
            return sql(condition, value=value, pattern=pattern)
        case {"maxLength": int(most), **others} if not others:
            return sql("(length(JSONExtractRaw($value)) BETWEEN 1 AND $most)", value=value, most=most)
    return sql("0")
