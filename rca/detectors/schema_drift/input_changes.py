"""How one input schema differs from another, and whether arguments that were valid may now be refused."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct

from rca.contracts.declared_schema import Schema, alternatives, own_types, referenced
from rca.contracts.shapes import ITEMS, escape
from rca.model.text import json_object

MAX_NODES = 5000
MAX_DEPTH = 16
MAX_ALTERNATIVES = 16

_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_ONE_SCHEMA = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
_SCHEMA_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
_SCHEMA_MAPS = ("properties", "patternProperties", "dependentSchemas")
_SETS = ("required", "enum", "type")
_VALUES = (*_LOWER_BOUNDS, *_UPPER_BOUNDS, "pattern", "format", "multipleOf", "uniqueItems", "dependentRequired")
_SAME_AS_ABSENT: tuple[tuple[str, Any], ...] = (
    *(("required", []), ("properties", {}), ("items", {}), ("default", None), ("uniqueItems", False)),
    *(("additionalProperties", True), ("additionalProperties", {}), ("minLength", 0), ("minItems", 0)),
)


class InputChange(Struct, frozen=True):
    kind: str
    path: str
    breaking: bool
    detail: str


@lru_cache(maxsize=1024)
def meaning_of(schema_text: str) -> str | None:
    """The schema as text without descriptions, order or references, so that equal schemas compare equal."""
    root = json_object(schema_text)
    return None if root is None else _text(_Normaliser(root).normalise(root, ()))


@lru_cache(maxsize=1024)
def input_changes(before: str, after: str) -> list[InputChange]:
    """The differences between two schemas, each as `meaning_of` returns it."""
    return list(dict.fromkeys(_compare(msgspec.json.decode(before), msgspec.json.decode(after), "")))


class _Normaliser:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._budget = MAX_NODES

    def normalise(self, node: Any, above: tuple[int, ...]) -> Any:
        self._budget -= 1
        if not isinstance(node, dict):
            return node if node is False else {}
        if id(node) in above or len(above) > MAX_DEPTH or self._budget < 0:
            return {}
        above = (*above, id(node))
        plain: Schema = self.normalise(referenced(self._root, node), above) or {}
        for keyword, value in sorted(node.items()):
            if keyword in _ONE_SCHEMA:
                plain[keyword] = self.normalise(value, above)
            elif keyword in _SCHEMA_LISTS and isinstance(value, list):
                parts = [self.normalise(part, above) for part in value]
                plain[keyword] = parts if keyword == "prefixItems" else sorted(parts, key=_text)
            elif keyword in _SCHEMA_MAPS and isinstance(value, dict):
                plain[keyword] = {name: self.normalise(value[name], above) for name in sorted(value)}
            elif keyword in _SETS or keyword == "const":
                members = value if isinstance(value, list) and keyword != "const" else [value]
                plain["enum" if keyword == "const" else keyword] = sorted(members, key=_text)
            elif keyword in _VALUES or keyword == "default":
                plain[keyword] = int(value) if isinstance(value, float) and value.is_integer() else value
        if len(plain.get("allOf", ())) == 1:
            plain = (plain.pop("allOf")[0] or {}) | plain
        return {keyword: value for keyword, value in plain.items() if (keyword, value) not in _SAME_AS_ABSENT}


def _compare(old: Any, new: Any, path: str) -> Iterator[InputChange]:
    if old == new:
        return
    if old is False or new is False:
        yield InputChange("constraint_changed", path, new is False, "is now refused" if old else "is now allowed")
        return
    old_forms, new_forms = _forms(old), _forms(new)
    if max(len(old_forms), len(new_forms)) > MAX_ALTERNATIVES:
        lost = any(form not in new_forms for form in old_forms)
        yield InputChange("constraint_changed", path, lost, "has other alternatives")
        return
    matched = set()
    for form in old_forms:
        differences = [list(_compare_forms(form, other, path)) for other in new_forms]
        costs = [(sum(change.breaking for change in changes), len(changes)) for changes in differences]
        closest = costs.index(min(costs))
        matched.add(closest)
        yield from differences[closest]
    if len(matched) < len(new_forms):
        yield InputChange("alternative_added", path, False, "accepts a further form")


def _forms(node: Schema) -> list[Schema]:
    """Each of a schema's alternatives, together with the keywords beside them."""
    shared = {keyword: value for keyword, value in node.items() if keyword not in ("anyOf", "oneOf")}
    forms = []
    for branch in alternatives(node) or [{}]:
        form = shared | branch
        if "required" in shared and "required" in branch:
            form["required"] = shared["required"] + branch["required"]
        if "properties" in shared and "properties" in branch:
            form["properties"] = shared["properties"] | branch["properties"]
        forms.append(form)
    return forms


def _compare_forms(old: Schema, new: Schema, path: str) -> Iterator[InputChange]:
    old_types, new_types = own_types(old), own_types(new)
    if old.get("type") != new.get("type"):
        widened = "type" not in new or (old_types is not None and new_types is not None and old_types <= new_types)
        yield InputChange("type_changed", path, not widened, _from_to("type", old, new))
    yield from _compare_fields(old, new, path)
    yield from _compare(old.get("items", {}), new.get("items", {}), f"{path}/{ITEMS}")
    for keyword in sorted((old.keys() | new.keys()) - {"type", "properties", "required", "items"}):
        if old.get(keyword) != new.get(keyword):
            kind = {"enum": "enum_changed", "default": "default_changed"}.get(keyword, "constraint_changed")
            yield InputChange(kind, path, _tightens(keyword, old, new), _from_to(keyword, old, new))


def _compare_fields(old: Schema, new: Schema, path: str) -> Iterator[InputChange]:
    old_fields, new_fields = old.get("properties", {}), new.get("properties", {})
    old_required, new_required = set(map(str, old.get("required", ()))), set(map(str, new.get("required", ())))
    for name in sorted(old_fields.keys() | new_fields.keys() | old_required | new_required):
        field = f"{path}/{escape(name)}"
        if name in new_required - old_required:
            yield InputChange("required_added", field, True, "is now required")
        elif name in old_fields and name not in new_fields:
            yield InputChange("removed", field, True, "was removed")
        elif name in new_fields and name not in old_fields:
            yield InputChange("added", field, False, "was added")
        elif name in old_required - new_required:
            yield InputChange("required_removed", field, False, "is now optional")
        if name in old_fields and name in new_fields:
            yield from _compare(old_fields[name], new_fields[name], field)


def _tightens(keyword: str, old: Schema, new: Schema) -> bool:
    if keyword == "default" or keyword not in new:
        return False
    if keyword not in old:
        return True
    before, after = old[keyword], new[keyword]
    if keyword == "enum":
        return not set(map(_text, before)) <= set(map(_text, after))
    if isinstance(before, int | float) and isinstance(after, int | float) and keyword in _LOWER_BOUNDS + _UPPER_BOUNDS:
        return after > before if keyword in _LOWER_BOUNDS else after < before
    if keyword == "additionalProperties":
        return any(change.breaking for change in _compare(before, after, ""))
    return True


def _from_to(keyword: str, old: Schema, new: Schema) -> str:
    before, after = (_text(side[keyword])[:200] if keyword in side else "none" for side in (old, new))
    return f"changed its {keyword} from {before} to {after}"


def _text(value: Any) -> str:
    return msgspec.json.encode(value, order="sorted").decode()
