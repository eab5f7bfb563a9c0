"""Reads tool definitions in any provider's form. Requests repeat them, so each list and each tool is parsed once."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from msgspec import Raw, json

from rca.assembly.content.values import as_name, as_object, as_text, first, mend, parse
from rca.model.calls import Offer, ToolDefinition
from rca.model.redaction import MARKER, is_redacted
from rca.model.spans import CUT, Span

_INPUT_SCHEMA = ("parameters", "inputSchema", "input_schema", "parameters_json_schema", "parametersJsonSchema")
_OUTPUT_SCHEMA = ("outputSchema", "output_schema", "response_json_schema")
_NEEDS_APPROVAL = ("requires_confirmation", "requires_approval", "needs_approval", "needsApproval")
_GROUPS = ("tools", "functions", "function_declarations", "functionDeclarations", "function_tools", "output_tools")
_WRAPPERS = ("function", "toolSpec", "custom")
_SCHEMA_KEYWORDS = frozenset({"properties", "$ref", "$schema", "anyOf", "oneOf", "allOf"})
_DEEPEST_GROUP = 4
_REDACTED_CHOICE = re.compile(rf'"(?:required|enum)":\[[^\]]{{0,2000}}?"(?:{MARKER})"')

_split = json.Decoder(list[Raw]).decode


def read_offer(value: Any, span: Span, complete: bool = True) -> Offer | None:
    """`value` is a list of definitions or of names, or a request that holds one."""
    complete = complete and not span.dropped_attributes
    if type(value) is list and set(map(type, value)) == {str}:
        return _listed_offer(tuple(value), complete)
    text = as_text(value)
    return _offer(text, complete) if text else None


@lru_cache(maxsize=256)
def _offer(text: str, complete: bool) -> Offer | None:
    with suppress(ValueError, RecursionError):
        return _listed_offer(tuple(map(bytes, _split(text))), complete)
    if (parsed := parse(text)) is not None:
        return _offer_of(_usable(_definitions(parsed, 0)), complete and CUT not in text)
    found = _usable(_definitions(mend(text), 0))
    if found and found[-1]:
        found[-1] = ToolDefinition(found[-1].name)
    return _offer_of(found, False)


@lru_cache(maxsize=256)
def _listed_offer(items: tuple[str | bytes, ...], complete: bool) -> Offer | None:
    definitions: list[ToolDefinition | None] = []
    for item in items:
        definitions += _item_definitions(item)
    return _offer_of(definitions, complete)


@lru_cache(maxsize=4096)
def _item_definitions(item: str | bytes) -> list[ToolDefinition | None]:
    """A router offers each request another list of the same tools. An item in bytes is JSON."""
    text = item if isinstance(item, str) else item.decode()
    found = _usable(_definitions(item if isinstance(item, str) else parse(text), 1))
    return [*found, None] if CUT in text else found


def _usable(found: Iterable[ToolDefinition | None]) -> list[ToolDefinition | None]:
    return [None if one is None or is_redacted(one.name) or CUT in one.name else one for one in found]


def _offer_of(found: list[ToolDefinition | None], complete: bool) -> Offer | None:
    tools = {definition.name: definition for definition in found if definition}
    return Offer(tools, complete and all(found)) if tools else None


def _definitions(value: Any, depth: int) -> Iterator[ToolDefinition | None]:
    """Yields None for an item that stands for tools it does not name."""
    if depth > _DEEPEST_GROUP:
        return
    if type(value) is list:
        for item in value:
            yield from _definitions(item, depth + 1)
    elif type(value) is str:
        if value.startswith("{"):
            parsed = parse(value)
            yield from [None] if parsed is None else _definitions(parsed, depth + 1)
        elif value:
            yield ToolDefinition(value)
    elif type(value) is dict:
        body = as_object(first(value, *_WRAPPERS)) or value
        groups = [value[name] for name in _GROUPS if type(value.get(name)) is list]
        if groups:
            for group in groups:
                yield from _definitions(group, depth + 1)
        elif name := as_name(body.get("name")):
            schemas = _schema(first(body, *_INPUT_SCHEMA)), _schema(first(body, *_OUTPUT_SCHEMA))
            yield ToolDefinition(
                name, as_name(body.get("description")), *schemas, first(body, *_NEEDS_APPROVAL) is True
            )
        elif depth:
            yield None


def read_definition(tool: str, description: Any, schema: Any) -> ToolDefinition | None:
    """The definition that a tool span gives of its own tool."""
    if description is None and schema is None:
        return None
    return _definition(tool, as_name(description), as_text(schema))


@lru_cache(maxsize=1024)
def _definition(tool: str, description: str, schema: str | None) -> ToolDefinition:
    parsed = as_object(schema)
    if parsed.get("type") == "function" or ("name" in parsed and "parameters" in parsed):
        parsed = as_object(first(as_object(parsed.get("function")) or parsed, *_INPUT_SCHEMA))
    return ToolDefinition(tool, description, _schema(parsed))


def _schema(value: Any) -> str:
    schema = as_object(value)
    if schema.keys() == {"json"} or schema.keys() == {"jsonSchema"}:
        schema = as_object(first(schema, "json", "jsonSchema"))
    # A bare map of properties does not say what is required, and its type names are the framework's own.
    if schema.get("type") not in ("object", "OBJECT") and not schema.keys() & _SCHEMA_KEYWORDS:
        return ""
    if schema.get("type") == "OBJECT":
        schema = _from_gemini(schema, 0)
    text = as_text(schema) or ""
    return "" if CUT in text or _REDACTED_CHOICE.search(text) else text


def _from_gemini(schema: Any, depth: int) -> Any:
    """Gemini writes type names in capitals, unset keywords as null, and a nullable type as a flag."""
    if depth > 32:
        return {}
    if type(schema) is list:
        return [_from_gemini(item, depth + 1) for item in schema]
    if type(schema) is not dict:
        return schema
    converted = {key: _from_gemini(value, depth + 1) for key, value in schema.items() if value is not None}
    if type(kind := converted.get("type")) is str:
        converted["type"] = [kind.lower(), "null"] if converted.get("nullable") is True else kind.lower()
    return converted
