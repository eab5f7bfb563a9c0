import json

import pytest

from rca.contracts.shapes import MAX_VALUES, shape_of
from rca.detectors.schema_drift.input_changes import input_changes, meaning_of
from rca.model.spans import MASK

STRING = {"type": "string"}


def test_a_shape_has_paths_and_types_but_no_values():
    shape = shape_of({"a/b": [1, 2.5, {"c": None}], "by": {"2026-01-01": True}, "key": MASK, 7: "seven"})
    assert shape.split("\n") == [
        *("/*:string", "/a~1b/[]/c:null", "/a~1b/[]:integer", "/a~1b/[]:number", "/a~1b/[]:object", "/a~1b:array"),
        *("/by/*:boolean", "/by:object", "/key:unknown", ":object"),
    ]


@pytest.mark.parametrize("name", ["line1", "sha256", "temperature_2m", "p95", "iso_3166_1", "@type", "+1", "温度"])
def test_names_with_digits_are_still_fields(name):
    assert f"/{name}:null" in shape_of({name: None, "id": None})


def test_huge_and_deep_results_have_small_shapes_with_their_outer_fields():
    deep = wide = {"leaf": 1}
    for _ in range(5000):
        deep = {"inner": deep}
    for _ in range(6):
        wide = dict.fromkeys("abcdefghijklmnopqrst", wide)
    lines = shape_of({"wide": wide, "deep": deep, "long": [1] * 10**5, "last": True}).split("\n")
    assert len(lines) < 2 * MAX_VALUES
    assert "/last:boolean" in lines


@pytest.mark.parametrize(
    ("before", "after", "breaking"),
    [
        (STRING, STRING | {"description": "x", "title": "X", "examples": ["a"]}, None),
        ({"enum": [1, 2]}, {"enum": [2, 1]}, None),
        (STRING, {"$ref": "#/$defs/Text"}, None),
        ({"properties": {}}, {"properties": {"description": STRING}}, False),
        ({"properties": {"a": STRING}}, {"properties": {}}, True),
        ({"items": {"properties": {"a": STRING}}}, {"items": {"properties": {"a": STRING}, "required": ["a"]}}, True),
        ({"required": ["a"]}, {}, False),
        ({"type": "integer"}, {"type": "number"}, False),
        ({"type": "number"}, {"type": "integer"}, True),
        (STRING, {"anyOf": [STRING, {"type": "null"}]}, False),
        ({"anyOf": [STRING, {"type": "null"}]}, STRING, True),
        ({"enum": [1]}, {"enum": [1, 2]}, False),
        ({"enum": [1, 2]}, {"enum": [1, 3]}, True),
        ({"maximum": 5}, {"maximum": 9}, False),
        ({"minLength": 1}, {"minLength": 2}, True),
        ({}, {"additionalProperties": False}, True),
        ({"default": 1}, {"default": 2}, False),
    ],
)
def test_an_input_change_is_breaking_if_valid_arguments_may_now_be_refused(before, after, breaking):
    old, new = (
        meaning_of(json.dumps({"properties": {"p": one}, "$defs": {"Text": STRING}})) for one in (before, after)
    )
    changes = input_changes(old, new)
    assert (any(change.breaking for change in changes) if changes else None) == breaking
