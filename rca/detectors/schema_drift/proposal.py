"""Changes a schema so that it allows the reported changes, and nothing else."""

import copy
from collections.abc import Sequence
from typing import Any

import jsonpatch
import msgspec

from rca.contracts.declared_schema import DeclaredSchema, Schema, own_types, referenced, subschemas
from rca.contracts.shapes import ANY_KEY, ITEMS, unescape
from rca.detectors.schema_drift.evidence import OutputFieldChange

KEYED_BY_DATA = {"description": "Keyed by data, not by field names"}
MAX_INLINED = 20
"""The most references that are replaced by copies at one place. It ends loops of references."""

_CONTENTS = {"properties": "object", "additionalProperties": "object", "items": "array"}
_RESTRICT_EVERY_TYPE = {"enum", "const", "$ref", "allOf", "anyOf", "oneOf", "not", "if"}
_OF_THE_DOCUMENT = ("$schema", "$id", "$defs", "definitions")


def allowing(schema: Schema, changes: Sequence[OutputFieldChange], seen: Schema) -> Schema:
    """`seen` describes the changed responses, and gives the types and contents of whatever is new."""
    proposal = _Proposal(schema, seen)
    for change in sorted(changes, key=lambda change: change.path):
        if change.kind == "removed":
            proposal.make_optional(change.path)
        elif change.kind == "added":
            proposal.add(change.path)
        else:
            proposal.allow_types(change)
    return proposal.root


def patch_to(proposed: Schema, current: Schema, declared: bool) -> list[dict[str, Any]]:
    """With no declared schema the patch first lays down the learned one, so that it applies to the empty schema too."""
    steps = [*jsonpatch.make_patch(current if declared else {}, current), *jsonpatch.make_patch(current, proposed)]
    return copy.deepcopy(steps)


def with_any_number(learned: Any) -> Any:
    """Whole numbers so far are no promise of whole numbers: a price of 10 may be followed by one of 9.99."""
    if not isinstance(learned, dict):
        return learned
    schema = {key: with_any_number(value) for key, value in learned.items()}
    if "integer" in (types := own_types(schema) or frozenset()):
        schema["type"] = type_keyword({*types, "number"})
    return schema


def type_keyword(types: set[str]) -> str | list[str]:
    names = sorted(types - {"integer"} if "number" in types else types)
    return names[0] if len(names) == 1 else names


class _Proposal:
    def __init__(self, schema: Schema, seen: Schema) -> None:
        self.root = copy.deepcopy(schema)
        self._seen = DeclaredSchema(seen)

    def make_optional(self, path: str) -> None:
        parent, _, segment = path.rpartition("/")
        holders = self._own_parts(parent)
        if DeclaredSchema(self.root).declares(path) is None:
            self._nodes(path)
        for holder in holders:
            if isinstance(holder.get("required"), list):
                holder["required"] = [name for name in holder["required"] if name != unescape(segment)]

    def add(self, path: str) -> None:
        types = self._seen.types(path) or frozenset()
        for node in self._nodes(path):
            # What has only ever been null may turn out to be anything.
            if not node and types - {"null"}:
                node.update(self._as_seen(path, set(types)))

    def allow_types(self, change: OutputFieldChange) -> None:
        path, new = change.path, self._as_seen(change.path, set(change.observed))
        types = set(own_types(new) or ())
        if "number" in types and "integer" in (DeclaredSchema(self.root).types(path) or ()):
            # The bounds of the whole numbers hold for the fractions too, so they get no alternative of their own.
            for part in self._own_parts(path):
                if "integer" in (allowed := own_types(part) or frozenset()):
                    part["type"] = type_keyword({*allowed, "number"})
            return
        for node in self._nodes(path):
            restricting = _RESTRICT_EVERY_TYPE & node.keys()
            if not restricting:
                stated = own_types(node) or {"number" if name == "integer" else name for name in change.expected}
                node.update(copy.deepcopy(new) | node | {"type": type_keyword({*stated, *types})})
            elif restricting == {"anyOf"} and "type" not in node:
                node["anyOf"].append(copy.deepcopy(new))
            else:
                old = {key: node.pop(key) for key in list(node) if key not in (*_OF_THE_DOCUMENT, "description")}
                node["anyOf"] = [old, copy.deepcopy(new)]

    def _as_seen(self, path: str, types: set[str]) -> Schema:
        schema: Schema = {"type": type_keyword(types)}
        for part in self._seen.parts_at(path):
            schema |= {key: part[key] for key, holder in _CONTENTS.items() if key in part and holder in types}
        return dict(with_any_number(schema))

    def _nodes(self, path: str) -> list[Schema]:
        """The subschemas that are given for the path. An empty one is made if there is none."""
        if not path:
            return [self.root]
        parent, _, segment = path.rpartition("/")
        kind, name = "array" if segment == ITEMS else "object", unescape(segment)
        parts = self._own_parts(parent)
        for part in parts:
            if isinstance(part.get("properties"), dict) and part["properties"].get(name) is True:
                part["properties"][name] = {}
        if found := [node for part in parts for node in subschemas(part, segment)]:
            return found
        fitting = [part for part in parts if kind in (own_types(part) or ())] or self._nodes(parent)
        if segment in (ITEMS, ANY_KEY):
            made = {} if segment == ITEMS else dict(KEYED_BY_DATA)
            fitting[0]["items" if segment == ITEMS else "additionalProperties"] = made
            return [made]
        holders = [part for part in parts if part.get("properties") or part.get("additionalProperties") is False]
        if not holders:
            # Naming one field of an object that named none would make each of its other fields look new.
            holders = fitting[:1]
            others = (other for part in self._seen.parts_at(parent) for other in part.get("properties", ()))
            holders[0]["properties"] = {other: {} for other in others}
        for holder in holders:
            holder.setdefault("properties", {})[name] = {}
        return [holder["properties"][name] for holder in holders]

    def _own_parts(self, path: str) -> list[Schema]:
        """Every subschema that applies at the path. One that other places share is copied, so that they keep theirs."""
        self._nodes(path)
        for _ in range(MAX_INLINED):
            parts = DeclaredSchema(self.root).parts_at(path)
            sharing = next(filter(self._shares_reference, parts), None)
            if sharing is None:
                break
            target = copy.deepcopy(referenced(self.root, sharing))
            target = {key: value for key, value in target.items() if key not in _OF_THE_DOCUMENT}
            del sharing["$ref"]
            if (sharing.keys() & target.keys()) <= {"description", "title"}:
                sharing.update(target | sharing)
            else:
                sharing.setdefault("allOf", []).append(target)
        return DeclaredSchema(self.root).parts_at(path)

    def _shares_reference(self, node: Schema) -> bool:
        if not isinstance(target := referenced(self.root, node), dict):
            return False
        mention = b'"$ref":' + msgspec.json.encode(node["$ref"])
        return target is self.root or msgspec.json.encode(self.root).count(mention) > 1
