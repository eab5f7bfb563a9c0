"""What a JSON Schema says about the paths of a value's shape."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import re2

from rca.contracts.shapes import ANY_KEY, ITEMS, unescape
from rca.model.text import json_object

Schema = dict[str, Any]

MAX_SUBSCHEMAS = 500
_ALTERNATIVES = ("anyOf", "oneOf")
_TYPES = frozenset({"null", "boolean", "integer", "number", "string", "array", "object"})
_QUIET = re2.Options()
_QUIET.log_errors = False


class DeclaredSchema:
    def __init__(self, root: Schema) -> None:
        self.root = root
        self._nodes: dict[str, Schema] = {"": root}

    def types(self, path: str) -> frozenset[str] | None:
        """None if the schema leaves the type open."""
        return self.types_of(self._node(path))

    def declares(self, path: str) -> bool | None:
        """Whether the schema knows the field, or None if it does not describe the object that holds it."""
        parent, _, segment = path.rpartition("/")
        parts = self.parts_at(parent)
        if any(subschemas(part, segment) for part in parts):
            return True
        described = any(part.get("properties") or part.get("additionalProperties") is False for part in parts)
        return False if described else None

    def parts_at(self, path: str) -> list[Schema]:
        """Every subschema that may apply to the value at the path."""
        return list(self._parts(self._node(path)))

    def required(self, path: str) -> frozenset[str]:
        return self._required(self._node(path), set())

    def types_of(self, node: Any, entered: set[int] | None = None) -> frozenset[str] | None:
        entered = set() if entered is None else entered
        if not isinstance(node, dict) or id(node) in entered:
            return None
        entered.add(id(node))
        limits = [own_types(node), *(self.types_of(part, entered) for part in self.conjuncts(node))]
        if branches := [self.types_of(branch, entered) for branch in alternatives(node)]:
            limits.append(None if None in branches else frozenset().union(*filter(None, branches)))
        stated = [limit for limit in limits if limit is not None]
        if not stated:
            return None
        return frozenset.intersection(*stated) | ({"null"} if node.get("nullable") is True else set())

    def conjuncts(self, node: Schema) -> list[Schema]:
        """The schemas that apply together with this one: its local reference and its `allOf`."""
        return [part for part in (referenced(self.root, node), *_listed(node, "allOf")) if isinstance(part, dict)]

    def _required(self, node: Schema, entered: set[int]) -> frozenset[str]:
        if id(node) in entered:
            return frozenset()
        entered.add(id(node))
        names = {name for name in _listed(node, "required") if isinstance(name, str)}
        names.update(*(self._required(part, entered) for part in self.conjuncts(node)))
        objects = [branch for branch in alternatives(node) if "object" in (self.types_of(branch) or {"object"})]
        if objects:
            names |= frozenset.intersection(*(self._required(branch, entered) for branch in objects))
        return frozenset(names)

    def _node(self, path: str) -> Schema:
        if path not in self._nodes:
            parent, _, segment = path.rpartition("/")
            found = [sub for part in self.parts_at(parent) for sub in subschemas(part, segment)]
            self._nodes[path] = {"anyOf": found}
        return self._nodes[path]

    def _parts(self, node: Schema) -> Iterator[Schema]:
        waiting, seen = [node], set[int]()
        while waiting and len(seen) < MAX_SUBSCHEMAS:
            part = waiting.pop()
            if id(part) not in seen:
                seen.add(id(part))
                yield part
                conditional = [part[key] for key in ("then", "else") if isinstance(part.get(key), dict)]
                waiting += self.conjuncts(part) + alternatives(part) + conditional


@lru_cache(maxsize=1024)
def declared_schema(text: str) -> DeclaredSchema:
    """A missing or unreadable schema is treated as the empty one, which allows anything."""
    return DeclaredSchema(json_object(text) or {})


def own_types(node: Schema) -> frozenset[str] | None:
    stated = node.get("type")
    names = [stated] if isinstance(stated, str) else _listed(node, "type")
    if not names or not all(isinstance(name, str) and name in _TYPES for name in names):
        return None
    return frozenset(names) | ({"integer"} if "number" in names else set())


def alternatives(node: Schema) -> list[Schema]:
    branches = [branch for keyword in _ALTERNATIVES for branch in _listed(node, keyword)]
    return [branch if isinstance(branch, dict) else {} for branch in branches if branch is not False]


def referenced(root: Schema, node: Schema) -> Any:
    reference = node.get("$ref")
    if not isinstance(reference, str) or not re.match(r"#(/|$)", reference):
        return None
    target: Any = root
    for segment in unquote(reference).split("/")[1:]:
        if isinstance(target, list):
            target = {str(index): item for index, item in enumerate(target)}
        target = target.get(unescape(segment)) if isinstance(target, dict) else None
    return target


def subschemas(node: Schema, segment: str) -> list[Schema]:
    """The schemas that this one gives, by itself, to a field, to array items or to values under data keys."""
    if segment == ITEMS:
        found = [node.get("items"), *_listed(node, "items"), *_listed(node, "prefixItems")]
        return [sub for sub in found if isinstance(sub, dict)]
    name = unescape(segment)
    properties, patterns = _mapped(node, "properties"), _mapped(node, "patternProperties")
    found = [sub for pattern, sub in patterns.items() if segment == ANY_KEY or _matches(pattern, name)]
    if name in properties:
        found.append(properties[name])
    elif not found and isinstance(rest := node.get("additionalProperties"), dict) and rest:
        found.append(rest)
    return [sub if isinstance(sub, dict) else {} for sub in found if sub is not False]


def _matches(pattern: str, name: str) -> bool:
    try:
        return re2.search(pattern, name, _QUIET) is not None
    except re2.error:
        return True


def _listed(node: Schema, keyword: str) -> list[Any]:
    value = node.get(keyword)
    return value if isinstance(value, list) else []


def _mapped(node: Schema, keyword: str) -> Schema:
    value = node.get(keyword)
    return value if isinstance(value, dict) else {}
