"""A constraint on one parameter, and how it is written into a schema."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol

from rca.analysis.fixes.schema.fields import Field
from rca.contracts.declared_schema import Schema, alternatives, own_types, referenced
from rca.contracts.schemas import Schema as Validator
from rca.contracts.shapes import ITEMS, unescape
from rca.model.fixes import Sentence
from rca.model.text import to_json

Keywords = dict[str, Any]
"""JSON Schema keywords for a parameter's value. `"required": True` stands for listing it in its parent."""

_OF_THE_DOCUMENT = ("$schema", "$id", "$defs", "definitions")


class Kind(Protocol):
    NAME: str

    def stated(self, message: str, field: Field, value: Any) -> Keywords | None:
        """What one error demands of the value that its call gave. It need not check that the value breaks it."""

    def inferred(self, field: Field) -> Keywords | None:
        """What all the good values have in common, if that is a rule and not chance."""

    def widened(self, constraint: "Constraint", values: list[Any]) -> Keywords | None:
        """The keywords that also allow these good values, or None if the values disprove the constraint."""

    def advice(self, name: str, keywords: Keywords) -> Sentence: ...


class Constraint:
    def __init__(self, kind: Kind, field: Field, keywords: Keywords, is_stated: bool, is_widened: bool = False) -> None:
        self.kind, self.field, self.keywords = kind, field, keywords
        self.is_stated, self.is_widened = is_stated, is_widened

    @property
    def parameter(self) -> str:
        """The top-level parameter that holds the field."""
        return unescape(self.field.path.split("/")[1])

    @cached_property
    def validator(self) -> Validator:
        """Whatever this accepts, a schema with the constraint accepts too, if it did before."""
        return Validator(constrained({}, [self]))


def constrained(schema: Schema, constraints: Sequence[Constraint]) -> Schema:
    root = copy.deepcopy(schema)
    for constraint in constraints:
        keywords, node = dict(constraint.keywords), root
        *parents, last = constraint.field.path.split("/")[1:]
        for segment in parents:
            node = _child(_own(root, node), segment)
        parent = _own(root, node)
        if keywords.pop("required", False):
            listed = parent.get("required") if isinstance(parent.get("required"), list) else []
            parent["required"] = list(dict.fromkeys([*(listed or ()), unescape(last)]))
        node = _child(parent, last)
        if keywords:
            node = _own(root, node)
            # An enum would take back the null that the parameter's type allows.
            if "enum" in keywords and ("null" in (own_types(node) or ()) or node.get("nullable") is True):
                keywords["enum"] = list(dict.fromkeys([*keywords["enum"], None]))
            node.update(keywords)
    return root


def _child(node: Schema, segment: str) -> Schema:
    if segment != ITEMS and not isinstance(node.get("properties"), dict):
        node["properties"] = {}
    holder, key = (node, "items") if segment == ITEMS else (node["properties"], unescape(segment))
    if not isinstance(holder.get(key), dict):
        holder[key] = {}
    child: Schema = holder[key]
    return child


def _own(root: Schema, node: Schema) -> Schema:
    """Where to write: the non-null branch of an optional value, and never a definition that others share."""
    branches = [branch for branch in alternatives(node) if own_types(branch) != frozenset({"null"})]
    if len(branches) == 1 and branches[0]:
        node = branches[0]
    if not isinstance(target := referenced(root, node), dict):
        return node
    if target is not root and to_json(root).count(f'"$ref":{to_json(node["$ref"])}') == 1:
        return target
    target = {key: copy.deepcopy(value) for key, value in target.items() if key not in _OF_THE_DOCUMENT}
    del node["$ref"]
    node.update(target | node)
    return node
