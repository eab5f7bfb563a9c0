"""Widens a schema just enough to accept some samples, keeping its descriptions and every constraint that they meet."""

import copy
import re
from typing import Any

import jsonschema_rs

from rca.contracts.shapes import ANY_KEY, ITEMS, MAX_DEPTH, escape, segments_of, unescape
from rca.detectors.schema_drift.declared_schema import DeclaredSchema, Schema, alternatives, own_types, subschemas
from rca.model.spans import CUT, MASK

_TYPE_NAMES = {
    type(None): "null", bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object",
}  # fmt: skip
_MEASURES = {"Length": str, "Items": list, "Properties": dict}
_DROPPED_IF_BROKEN = (
    *("exclusiveMinimum", "exclusiveMaximum", "multipleOf", "uniqueItems", "contains", "propertyNames", "not"),
    *("dependentRequired", "dependentSchemas", "dependencies", "pattern"),
)
_MASKED_OR_CUT = re.escape(MASK) + "|" + re.escape(CUT)


def widen(schema: Schema, samples: list[Any]) -> Schema:
    proposal = copy.deepcopy(schema)
    _Widener(proposal).widen(proposal, samples, 0, set())
    if _accepts(proposal, samples):
        return proposal
    # Conditions such as if/then cannot be loosened piece by piece; the samples become an alternative to the whole.
    shared = {key: proposal.pop(key) for key in ("$schema", "$id", "$defs", "definitions") if key in proposal}
    either = shared | {"anyOf": [proposal, infer(samples)]}
    return either if _accepts(either, samples) else infer(samples)


def widen_at(schema: Schema, path: str, types: tuple[str, ...] | None) -> None:
    """Changes the schema to allow these types at a path. With `types` None, it makes the field optional instead."""
    declared = DeclaredSchema(schema)
    parent, _, segment = path.rpartition("/")
    holders = declared.parts_at(parent)
    if types is None:
        for holder in holders:
            if isinstance(holder.get("required"), list):
                holder["required"] = [name for name in holder["required"] if name != unescape(segment)]
    elif not path or segment in (ITEMS, ANY_KEY) or declared.declares(path):
        for part in declared.parts_at(path):
            if allowed := own_types(part):
                part["type"] = type_keyword({*allowed, *types})
    else:
        for holder in holders:
            if isinstance(holder.get("properties"), dict):
                holder["properties"][unescape(segment)] = {"type": type_keyword(set(types))} if types else {}


def infer(values: list[Any], depth: int = 0) -> Schema:
    """A schema of types and field names alone. It requires nothing, since samples cannot show what is promised."""
    if not values or depth > MAX_DEPTH:
        return {}
    types = {_TYPE_NAMES[type(value)] for value in values}
    # What has only ever been null may turn out to be anything.
    schema: Schema = {} if types == {"null"} else {"type": type_keyword(types)}
    _Widener(schema).widen(schema, values, depth, set())
    return schema


def type_keyword(types: set[str]) -> str | list[str]:
    names = sorted(types - {"integer"} if "number" in types else types)
    return names[0] if len(names) == 1 else names


class _Widener:
    def __init__(self, root: Schema) -> None:
        self._declared = DeclaredSchema(root)

    def widen(self, node: Schema, values: list[Any], depth: int, entered: set[int], adds_fields: bool = True) -> None:
        """`entered` holds the schemas already widened for these same values, which ends loops of references."""
        if not values or id(node) in entered or depth > MAX_DEPTH:
            return
        entered.add(id(node))
        _widen_type(node, values)
        self._loosen_constraints(node, values)
        parts = self._declared.conjuncts(node)
        # Of schemas that apply together, one takes the new fields: this one if it lists any, else its last part.
        takes_fields = adds_fields and ("properties" in node or not (parts or alternatives(node)))
        self._widen_fields(node, [value for value in values if isinstance(value, dict)], depth, takes_fields)
        self._widen_items(node, [item for value in values if isinstance(value, list) for item in value], depth)
        for part in parts:
            self.widen(part, values, depth, entered, adds_fields and not takes_fields and part is parts[-1])
        if alternatives(node):
            self._widen_alternatives(node, values, depth, entered, adds_fields and not takes_fields)

    def _widen_fields(self, node: Schema, objects: list[Schema], depth: int, takes_fields: bool) -> None:
        if not objects:
            return
        if isinstance(node.get("required"), list):
            node["required"] = [name for name in node["required"] if all(name in value for value in objects)]
        listed = node.get("properties") or {}
        by_segment: dict[tuple[str, str], list[Any]] = {}
        for value in objects:
            for name, segment in zip(value, segments_of(tuple(value)), strict=True):
                key = ("", ANY_KEY) if segment == ANY_KEY and name not in listed else (name, escape(name))
                by_segment.setdefault(key, []).append(value[name])
        closed = node.get("additionalProperties") is False
        for (name, segment), values in by_segment.items():
            if known := subschemas(node, segment):
                for subschema in known:
                    self.widen(subschema, values, depth + 1, set())
            elif segment != ANY_KEY and (takes_fields or closed):
                node.setdefault("properties", {})[name] = infer(values, depth + 1)
            elif segment == ANY_KEY and (closed or (takes_fields and not listed)):
                node["additionalProperties"] = infer(values, depth + 1)

    def _widen_items(self, node: Schema, items: list[Any], depth: int) -> None:
        if not items or "prefixItems" in node or isinstance(node.get("items"), list):
            return
        if node.get("items") and (known := subschemas(node, ITEMS)):
            self.widen(known[0], items, depth + 1, set())
        elif "array" in (own_types(node) or ()):
            node["items"] = infer(items, depth + 1)

    def _widen_alternatives(
        self, node: Schema, values: list[Any], depth: int, entered: set[int], adds_fields: bool
    ) -> None:
        branches = alternatives(node)
        shares: dict[int | None, list[Any]] = {}
        for value in values:
            kind = _type_name(value)
            fitting = [at for at, branch in enumerate(branches) if kind in (self._declared.types_of(branch) or {kind})]
            if len(fitting) > 1:
                fitting.sort(key=lambda at: self._faults(branches[at], value))
            shares.setdefault(fitting[0] if fitting else None, []).append(value)
        for at, share in shares.items():
            if at is None:
                node["anyOf" if "anyOf" in node else "oneOf"].append(infer(share, depth))
            else:
                self.widen(branches[at], share, depth, set(entered), adds_fields)

    def _loosen_constraints(self, node: Schema, values: list[Any]) -> None:
        if "const" in node and any(value != node["const"] for value in values):
            node["enum"] = [node.pop("const")]
        if isinstance(node.get("enum"), list):
            node["enum"] += [value for value in _distinct(values) if not _accepts({"enum": node["enum"]}, [value])]
        _stretch(node, "minimum", "maximum", [value for value in values if type(value) in (int, float)])
        for measure, kind in _MEASURES.items():
            _stretch(node, f"min{measure}", f"max{measure}", [len(value) for value in values if type(value) is kind])
        altered = [value for value in values if isinstance(value, str) and re.search(_MASKED_OR_CUT, value)]
        if isinstance(node.get("pattern"), str) and not _accepts({"pattern": node["pattern"]}, altered):
            node["pattern"] = f"(?:{node['pattern']})|{_MASKED_OR_CUT}"
        intact = [value for value in values if not (isinstance(value, str) and re.search(_MASKED_OR_CUT, value))]
        for keyword in _DROPPED_IF_BROKEN:
            if keyword in node and not _accepts(self._alone({keyword: node[keyword]}), intact):
                del node[keyword]

    def _faults(self, branch: Schema, value: Any) -> int:
        validator = _validator(self._alone(branch))
        return 0 if validator is None else sum(1 for _ in validator.iter_errors(value))

    def _alone(self, node: Schema) -> Schema:
        root = self._declared.root
        return {key: root[key] for key in ("$schema", "$defs", "definitions") if key in root} | node


def _widen_type(node: Schema, values: list[Any]) -> None:
    allowed = own_types(node)
    if allowed is not None and (missing := {_type_name(value) for value in values} - allowed):
        node["type"] = type_keyword(set(allowed) | missing)


def _stretch(node: Schema, lower: str, upper: str, sizes: list[Any]) -> None:
    for keyword, extreme in ((lower, min), (upper, max)):
        if sizes and type(node.get(keyword)) in (int, float):
            node[keyword] = extreme(node[keyword], *sizes)


def _type_name(value: Any) -> str:
    return "integer" if isinstance(value, float) and value.is_integer() else _TYPE_NAMES[type(value)]


def _distinct(values: list[Any]) -> list[Any]:
    return list({repr(value): value for value in values}.values())


def _accepts(schema: Schema, values: list[Any]) -> bool:
    """A schema that cannot be compiled refuses nothing, and so is left as its author wrote it."""
    validator = _validator(schema)
    return validator is None or all(map(validator.is_valid, values))


def _validator(schema: Schema) -> jsonschema_rs.Validator | None:
    """Unlike the validator of calls, it checks masked values too, since a proposal must accept its ticket's samples."""
    options: dict[str, Any] = {"offline": True, "pattern_options": jsonschema_rs.RegexOptions()}
    try:
        return jsonschema_rs.validator_for(schema, validate_formats=False, **options)
    except (ValueError, jsonschema_rs.ReferencingError):
        return None
