"""JSON Schema validation that is safe on schemas from traces: nothing is fetched and patterns run in linear time."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, Literal

import jsonschema_rs
import msgspec
from msgspec import Struct

from rca.contracts.shapes import escape
from rca.masking import is_masked_number
from rca.model.errors import BadInput
from rca.model.redaction import has_redaction
from rca.model.spans import CUT, MASK

MAX_VIOLATIONS = 50
_MAX_MESSAGE = 200
_LINEAR = jsonschema_rs.RegexOptions()

# Function-calling APIs accept these spellings, which JSON Schema does not.
_TYPE_NAMES = {
    "dict": "object", "float": "number", "double": "number", "int": "integer", "str": "string",
    "bool": "boolean", "list": "array", "tuple": "array", "none": "null",
}  # fmt: skip
_SCHEMA_MAPS = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_SUBSCHEMAS = (
    "items", "prefixItems", "additionalItems", "additionalProperties", "unevaluatedProperties", "contains",
    "propertyNames", "allOf", "anyOf", "oneOf", "not", "if", "then", "else",
)  # fmt: skip

Kind = Literal["missing", "type", "value", "undeclared"]


class Violation(Struct, frozen=True, gc=False):
    kind: Kind
    pointer: str
    message: str
    coercible: bool = False
    """A wrong type that lenient frameworks accept, such as "5" for 5."""


class Schema:
    def __init__(self, document: Any, *, skip_slow_patterns: bool = True) -> None:
        standard = _standardised(document, skip_slow_patterns)
        self._validator = _compile(standard)
        self.document: dict[str, Any] = standard if isinstance(standard, dict) else {}

    def accepts(self, value: Any) -> bool:
        """Whether the value is valid just as it is stored, with no allowance for masked parts."""
        try:
            return self._validator.is_valid(value)
        except ValueError:
            return False

    def violations(self, value: Any) -> list[Violation]:
        """What is wrong with the value. A masked, redacted or cut part of it is never wrong."""
        try:
            if self._validator.is_valid(value):
                return []
            return _explained(self._validator.iter_errors(value))
        except ValueError:
            # Not a JSON value (a set or bytes in a Python repr), or nested past the validator's limit.
            return []


@lru_cache(maxsize=4096)
def compiled(text: str) -> Schema | None:
    """None if the text is no usable schema; calls are then judged as if there were none."""
    try:
        return Schema(msgspec.json.decode(text))
    except (ValueError, RecursionError, jsonschema_rs.ReferencingError):
        return None


def require_schema(document: Any, name: str, *, skip_slow_patterns: bool = True) -> None:
    try:
        Schema(document, skip_slow_patterns=skip_slow_patterns)
    except (ValueError, RecursionError, jsonschema_rs.ReferencingError) as error:
        reason = str(error).partition("\n")[0][:_MAX_MESSAGE]
        raise BadInput(
            f"{name} is not a usable JSON Schema: {reason}. "
            "Correct it; a $ref must point inside the schema, and a pattern may not look around or refer back."
        ) from error


def _compile(schema: Any) -> jsonschema_rs.Validator:
    options: dict[str, Any] = {"offline": True, "pattern_options": _LINEAR, "validate_formats": False}
    try:
        return jsonschema_rs.validator_for(schema, **options)
    except jsonschema_rs.ValidationError:
        # Generators often write an older draft (tuple `items`, boolean `exclusiveMinimum`) without saying so.
        for draft in (jsonschema_rs.Draft7Validator, jsonschema_rs.Draft4Validator):
            try:
                return draft(schema, **options)
            except jsonschema_rs.ValidationError:
                continue
        raise


def _standardised(node: Any, skip_slow_patterns: bool) -> Any:
    if isinstance(node, list):
        return [_standardised(item, skip_slow_patterns) for item in node]
    if not isinstance(node, dict):
        return node
    schema = dict(node)
    for keyword in _SUBSCHEMAS:
        if keyword in schema:
            schema[keyword] = _standardised(schema[keyword], skip_slow_patterns)
    for keyword in _SCHEMA_MAPS:
        if isinstance(schema.get(keyword), dict):
            schema[keyword] = {name: _standardised(sub, skip_slow_patterns) for name, sub in schema[keyword].items()}
    if isinstance(declared := schema.get("type"), str):
        name = _TYPE_NAMES.get(declared.lower(), declared.lower())
        schema["type"] = [name, "null"] if schema.get("nullable") is True and name != "null" else name
        if name == "any":
            del schema["type"]
    if skip_slow_patterns and isinstance(schema.get("pattern"), str) and not is_linear(schema["pattern"]):
        del schema["pattern"]
    return schema


def is_linear(pattern: str) -> bool:
    try:
        jsonschema_rs.validator_for({"pattern": pattern}, pattern_options=_LINEAR)
    except ValueError:
        return False
    return True


def _explained(errors: Iterable[jsonschema_rs.ValidationError]) -> list[Violation]:
    return list(islice((violation for error in errors for violation in _violations_of(error)), MAX_VIOLATIONS))


def _violations_of(error: jsonschema_rs.ValidationError) -> Iterator[Violation]:
    kinds, kind, instance = jsonschema_rs.ValidationErrorKind, error.kind, error.instance
    pointer = "".join(f"/{escape(str(part))}" for part in error.instance_path)
    if isinstance(kind, kinds.Required):
        field = f"{pointer}/{escape(kind.property)}"
        yield Violation("missing", field, f"{field} is missing")
    elif isinstance(kind, kinds.AdditionalProperties | kinds.UnevaluatedProperties):
        for field in (f"{pointer}/{escape(name)}" for name in kind.unexpected):
            yield Violation("undeclared", field, f"{field} is not declared")
    elif isinstance(kind, kinds.AnyOf | kinds.OneOfNotValid) and kind.context:
        yield from min(map(_explained, kind.context), key=lambda found: _distance(found, pointer))
    elif isinstance(kind, kinds.Type):
        if not (isinstance(instance, str) and is_altered(instance)):
            wanted = " or ".join(kind.types)
            message = f"{pointer or 'the value'} is {_type_of(instance)}, not {wanted}"
            yield Violation("type", pointer, message, bool(pointer) and _coercible(instance, kind.types))
    elif not is_altered(str(instance)) and not is_masked_number(pointer, instance):
        message = error.message if len(error.message) <= _MAX_MESSAGE else "…" + error.message[-_MAX_MESSAGE:]
        yield Violation("value", pointer, f"{pointer or 'the value'}: {message}")


def _distance(found: list[Violation], pointer: str) -> tuple[bool, int]:
    """How far a value is from one branch of a union: the nearest branch is the one that was meant."""
    other_type = any(violation.kind == "type" and violation.pointer == pointer for violation in found)
    return other_type, sum(violation.kind != "undeclared" for violation in found)


def is_altered(text: str) -> bool:
    return MASK in text or CUT in text or has_redaction(text)


def _type_of(value: Any) -> str:
    names = {dict: "an object", list: "an array", str: "a string", bool: "a boolean", type(None): "null"}
    return names.get(type(value), "a number")


def _coercible(value: Any, wanted: list[str]) -> bool:
    if value is None:
        return True
    if not isinstance(value, str):
        return "string" in wanted and isinstance(value, int | float)
    if "boolean" in wanted and value.lower() in ("true", "false"):
        return True
    return ("number" in wanted or "integer" in wanted) and value.lstrip("-").replace(".", "", 1).isdecimal()
