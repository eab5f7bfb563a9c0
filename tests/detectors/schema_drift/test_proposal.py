"""What a ticket proposes and shows, and which changes a tool's arguments explain."""

import json

import jsonpatch
import pytest
from jsonschema_rs import is_valid

from rca.contracts.shapes import shape_of
from tests.detectors.timeline import DAY, HOUR, MINUTE, NOW, spread

FIELDS = {
    "phone": {"type": "integer", "minimum": 10000},
    "email": {"type": "string", "pattern": "@"},
    "state": {"enum": ["paid", "open"]},
}
ORDER = {"type": "object", "properties": FIELDS, "required": list(FIELDS)}
USUAL = {"phone": 4712345678, "email": "kim@example.com", "state": "paid"}
MONEY = {"type": "object", "properties": {"sum": {"type": "integer", "minimum": 0}}, "required": ["sum"]}
TWO_SUMS = {"properties": {name: {"$ref": "#/$defs/Money"} for name in "ab"}, "$defs": {"Money": MONEY}}
ONE = {"sum": 1}


def reports(timeline):
    return timeline.run(only=["schema_drift"])


def test_neither_masked_samples_nor_one_corrupt_response_widen_the_proposal(timeline):
    timeline.declare(ORDER)
    timeline.responses([USUAL | {"tax": 2}] * 12 + [{"state": "??", "tax": "x", "junk": 1}], NOW - HOUR)
    (report,) = reports(timeline)
    assert report.suggestion.patch == [{"op": "add", "path": "/properties/tax", "value": {"type": "number"}}]
    assert (len(report.suggestion.samples), report.suggestion.still_refused) == (12, 1)
    assert report.suggestion.sample_traces == [f"{number:032x}" for number in range(12, 0, -1)]


def test_a_learned_schema_allows_fractions(timeline):
    timeline.responses([{"price": 10}] * 30 + [{"price": 10, "fees": [{"sum": 1}]}] * 10, NOW - HOUR)
    (report,) = reports(timeline)
    assert is_valid(report.suggestion.proposed_schema, {"price": 9.99, "fees": [{"sum": 0.5}]})
    assert not is_valid(report.suggestion.proposed_schema, {"price": 9.99, "fees": [{"sum": "0.5"}]})


def field(schema):
    return {"properties": {"a": schema}}


@pytest.mark.parametrize(
    ("schema", "before", "after", "refused"),
    [
        (TWO_SUMS, {"a": ONE, "b": ONE}, {"a": {}, "b": ONE}, {"a": ONE, "b": {}}),
        (TWO_SUMS, {"a": ONE, "b": ONE}, {"a": {"sum": 0.5}, "b": ONE}, {"b": {"sum": 0.5}}),
        (TWO_SUMS, {"a": ONE, "b": ONE}, {"a": None, "b": ONE}, {"b": None}),
        (field({"type": "integer", "enum": [1, 2]}), {"a": 1}, {"a": "one"}, {"a": 3}),
        (field({"anyOf": [{"type": "integer", "minimum": 0}, {"type": "null"}]}), {"a": 1}, {"a": 0.5}, {"a": -0.5}),
        (field({"anyOf": [MONEY, {"type": "null"}]}), {"a": ONE}, {"a": [ONE]}, {"a": {}}),
        (field({"allOf": [MONEY | {"additionalProperties": False}]}), {"a": ONE}, {"a": ONE | {"n": 1}}, {"a": {}}),
        (field({"type": "object"}), {"a": {"x": 1, "y": 1}}, {"a": {"x": 1, "y": 1, "z": 1}}, {"a": 1}),
        (field({"type": "object"}), {"a": {"x": 1, "y": 1}}, {"a": {"x": 1}}, {"a": 1}),
        (field({"type": "array"}), {"a": [{"x": 1, "y": 1}]}, {"a": [{"x": "1", "y": 1}]}, {"a": 1}),
        (field(True) | {"required": ["a"]}, {"a": 1}, {"a": "1"}, {}),
        (field({"$ref": "#"}) | {"type": "object"}, {"a": {}}, {"a": {"a": 1}}, {"a": 1}),
    ],
)
def test_the_proposal_allows_the_change_and_no_more(timeline, schema, before, after, refused):
    timeline.declare(schema)
    timeline.responses([before] * 30 + [after] * 10, NOW - HOUR)
    (report,) = reports(timeline)
    proposed = report.suggestion.proposed_schema
    assert [is_valid(proposed, value) for value in (before, after, refused)] == [True, True, False]
    assert jsonpatch.apply_patch(schema, report.suggestion.patch) == proposed
    timeline.declare(proposed)
    assert reports(timeline) == []


def test_a_field_that_went_long_before_the_contract_came_is_dated_from_then(timeline):
    timeline.responses([ONE] * 10, NOW - 10 * DAY, NOW - 9 * DAY)
    timeline.responses([{}] * 4500, NOW - 9 * DAY)
    timeline.declare(MONEY)
    (report,) = reports(timeline)
    assert NOW - 9 * DAY - 2 * HOUR < report.first_seen <= NOW - 9 * DAY


def test_large_results_give_short_samples_that_show_the_change(timeline):
    rows = [{"text": "word " * 100}] * 800
    timeline.declare({"properties": {"rows": {"items": {"properties": {"text": {}}}}}})
    timeline.responses([{"rows": [*rows, {"text": "to kim@example.com " * 900, "new": 1}]}] * 12, NOW - HOUR)
    (report,) = reports(timeline)
    stored = json.dumps(report.suggestion.samples)
    assert len(stored) < 10_000
    assert "kim@" not in stored
    assert [sample["rows"][-1]["new"] for sample in report.suggestion.samples] == [1, 1, 1]


def ask(timeline, requests, result, start, end, **fields):
    for request, time in zip(requests, spread(len(requests), start, end), strict=True):
        shown = {"result": json.dumps(result), "result_shape": shape_of(result), "call_key": str(time)}
        timeline.call(time, arguments=json.dumps({"q": request}), **shown | fields)


ORDERS = [f"select id, total from orders where id = {number}" for number in range(40)]
USERS = [f"select name from users where id = {number}" for number in range(10)]
WORDS = [a + b for a in "abcdefgh" for b in "ijklm"]
ORDER_ROWS, USER_ROWS = {"rows": [{"id": 1, "total": 2}]}, {"rows": [{"name": "x"}]}


@pytest.mark.parametrize(
    ("earlier", "later", "in_one_trace", "is_drift"),
    [
        (ORDERS, USERS, True, False),
        (ORDERS, ORDERS[:10], True, True),
        (WORDS, [word.upper() for word in WORDS[:10]], False, True),
    ],
)
def test_one_trace_that_asks_for_something_else_is_not_drift(timeline, earlier, later, in_one_trace, is_drift):
    ask(timeline, earlier, ORDER_ROWS, NOW - DAY, NOW - HOUR)
    ask(timeline, later, USER_ROWS, NOW - MINUTE, NOW, **{"trace_id": "f" * 32} if in_one_trace else {})
    assert bool(reports(timeline)) == is_drift


@pytest.mark.parametrize(("later", "is_drift"), [(USERS, False), (ORDERS[:10], True)])
def test_a_tool_with_no_shape_of_its_own_drifts_only_for_a_request_seen_before(timeline, later, is_drift):
    ask(timeline, ORDERS, ORDER_ROWS, NOW - DAY, NOW - HOUR)
    ask(timeline, ["select city from depots"] * 40, {"rows": [{"city": "Oslo"}]}, NOW - DAY, NOW - HOUR)
    ask(timeline, later, USER_ROWS, NOW - MINUTE, NOW)
    assert bool(reports(timeline)) == is_drift
