import json

import jsonpatch
import jsonschema_rs
import pytest

from rca.model.spans import MASK
from tests.detectors.timeline import DAY, HOUR, MINUTE, NOW

USUAL = {"id": "a", "total": 12.5, "depot": {"city": "Oslo"}, "items": [{"sku": "x", "count": 1}]}
SCHEMA = {
    "type": "object",
    "description": "An order",
    "properties": {
        "id": {"type": "string", "minLength": 1, "description": "Its id"},
        "total": {"type": "number", "minimum": 0},
        "note": {"type": "string"},
        "depot": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
        "items": {"type": "array", "items": {"$ref": "#/$defs/Item"}},
    },
    "required": ["id", "total"],
    "$defs": {
        "Item": {
            "type": "object",
            "properties": {"sku": {"type": "string"}, "count": {"type": "integer"}},
            "required": ["sku", "count"],
            "additionalProperties": False,
        }
    },
}
WIDER = USUAL | {"tax": 2.5}
CHANGES = [
    (WIDER, "added", "/tax"),
    (USUAL | {"depot": {"city": "Oslo", "gate": "0150"}}, "added", "/depot/gate"),
    (USUAL | {"items": [{"sku": "x", "count": 1}, {"sku": "y", "count": 1, "gift": True}]}, "added", "/items/[]/gift"),
    ({key: value for key, value in USUAL.items() if key != "total"}, "removed", "/total"),
    (USUAL | {"depot": {}}, "removed", "/depot/city"),
    (USUAL | {"items": [{"sku": "x"}]}, "removed", "/items/[]/count"),
    (USUAL | {"total": "12.5"}, "type_changed", "/total"),
    (USUAL | {"depot": "Oslo"}, "type_changed", "/depot"),
    (USUAL | {"depot": {"city": None}}, "type_changed", "/depot/city"),
    (USUAL | {"items": [{"sku": 7, "count": 1}]}, "type_changed", "/items/[]/sku"),
    ([USUAL], "type_changed", ""),
]


@pytest.fixture(params=["declared", "learned"])
def known(request, timeline):
    """A tool whose usual response is known, from its contract or from yesterday."""
    if request.param == "declared":
        timeline.declare(SCHEMA)
    else:
        timeline.responses([USUAL] * 60, NOW - DAY, NOW - 5 * HOUR)
    return timeline


def changes(timeline, now=NOW):
    reports = timeline.run(now, ["schema_drift"])
    return [(change.kind, change.path) for report in reports for change in report.evidence.changes]


def scattered(count, among):
    return [WIDER if (n + 1) * count // among > n * count // among else USUAL for n in range(among)]


@pytest.mark.parametrize(("response", "kind", "path"), CHANGES)
def test_the_tenth_changed_response_in_a_row_is_drift(known, response, kind, path):
    known.responses([response] * 9, NOW - 10 * MINUTE, NOW - MINUTE)
    assert changes(known) == []
    known.responses([response], NOW - MINUTE)
    assert changes(known) == [(kind, path)]

    (report,) = known.run(only=["schema_drift"])
    suggestion = report.suggestion
    assert report.evidence.breaking == (kind != "added")
    assert report.first_seen == NOW - 9.5 * MINUTE
    assert suggestion.samples[0] == response
    assert all(jsonschema_rs.is_valid(suggestion.proposed_schema, sample) for sample in suggestion.samples)
    declared = SCHEMA if report.evidence.baseline == "declared" else {}
    assert jsonpatch.apply_patch(declared, suggestion.patch) == suggestion.proposed_schema

    known.declare(suggestion.proposed_schema)
    assert changes(known) == []
    assert not known.open


def test_a_usual_response_breaks_the_row(known):
    known.responses([WIDER] * 9 + [USUAL] + [WIDER] * 9, NOW - HOUR)
    assert changes(known) == []


def test_errors_and_empty_arrays_do_not_break_the_row(known):
    gifts = USUAL | {"items": [{"sku": "x", "count": 1, "gift": True}]}
    known.responses([gifts, USUAL | {"items": []}] * 10, NOW - HOUR)
    known.responses([{"error": "down"}] * 7, NOW - HOUR, outcome="failed")
    assert changes(known) == [("added", "/items/[]/gift")]


def test_a_quiet_tool_may_take_days_over_its_ten(timeline):
    timeline.responses([USUAL] * 20 + [WIDER] * 10, NOW - 28 * DAY)
    assert changes(timeline) == [("added", "/tax")]


@pytest.mark.parametrize(
    ("changed", "among", "hours", "fires"),
    [(30, 300, 1, True), (29, 300, 1, False), (30, 600, 1, True), (30, 620, 1, False), (50, 500, 2, False)],
)
def test_a_partial_roll_out_needs_thirty_responses_and_five_percent_in_an_hour(known, changed, among, hours, fires):
    known.responses(scattered(changed, among), NOW - hours * HOUR)
    assert changes(known) == ([("added", "/tax")] if fires else [])


def test_a_partial_roll_out_shows_against_a_history_of_minutes(timeline):
    timeline.responses([USUAL] * 200 + scattered(40, 400), NOW - 20 * MINUTE)
    assert changes(timeline) == [("added", "/tax")]


def test_the_proposal_has_the_change_even_if_the_latest_samples_lack_it(known):
    known.responses([WIDER] * 10 + [USUAL] * 100, NOW - 10 * MINUTE)
    (report,) = known.run(only=["schema_drift"])
    assert report.suggestion.samples == [USUAL] * 100
    assert report.suggestion.proposed_schema["properties"]["tax"] == {"type": "number"}


@pytest.mark.parametrize(("history", "fires"), [(19, False), (20, True)])
def test_a_learned_baseline_needs_twenty_responses(timeline, history, fires):
    timeline.responses([USUAL] * history + [WIDER] * 150, NOW - HOUR)
    assert bool(changes(timeline)) == fires


def test_samples_are_the_latest_hundred_and_masked(known):
    known.responses([WIDER | {"id": f"n{n}", "note": "write to kim@example.com"} for n in range(130)], NOW - HOUR)
    (report,) = known.run(only=["schema_drift"])
    assert [sample["id"] for sample in report.suggestion.samples] == [f"n{n}" for n in range(129, 29, -1)]
    assert "kim@example.com" not in json.dumps([report.suggestion.samples, report.suggestion.proposed_schema])


def test_the_proposal_keeps_descriptions_and_constraints(timeline):
    timeline.declare(SCHEMA)
    timeline.responses([WIDER] * 10, NOW - HOUR)
    (report,) = timeline.run(only=["schema_drift"])
    assert report.suggestion.patch == [{"op": "add", "path": "/properties/tax", "value": {"type": "number"}}]


def test_results_that_fail_their_schema_count(timeline):
    timeline.declare(SCHEMA)
    timeline.responses([{"id": "a"}] * 10, NOW - HOUR, outcome="failed", fault_type="schema_mismatch")
    assert changes(timeline) == [("removed", "/total")]


def test_an_offered_output_schema_is_a_declared_one(timeline):
    timeline.offer(NOW - HOUR, {"type": "object"}, output_schema=SCHEMA)
    timeline.responses([WIDER] * 10, NOW - HOUR)
    assert changes(timeline) == [("added", "/tax")]


@pytest.mark.parametrize(
    ("response", "fields"),
    [
        ({"error": "down", "retry_after": 3}, {"outcome": "failed"}),
        ({"error": "down"}, {"outcome": "failed", "fault_type": "schema_mismatch"}),
        ({"id": "a", "tot": None}, {"result_cut": True}),
        (USUAL | {"total": MASK, "depot": MASK}, {}),
        (USUAL | {"total": 12}, {}),
        (USUAL | {"items": []}, {}),
    ],
)
def test_error_replies_and_cut_or_masked_values_are_not_drift(known, response, fields):
    known.responses([response] * 40, NOW - HOUR, **fields)
    assert changes(known) == []


def test_declared_optional_fields_come_and_go(timeline):
    timeline.declare(SCHEMA)
    timeline.responses([USUAL] * 40 + [{"id": "a", "total": 1, "note": "hi"}] * 40, NOW - HOUR)
    assert changes(timeline) == []


@pytest.mark.parametrize("history", [20 * DAY, 2 * HOUR, 10 * MINUTE])
@pytest.mark.parametrize("ending", [WIDER, USUAL])
def test_long_seen_optional_fields_come_and_go(timeline, history, ending):
    timeline.responses(scattered(60, 2400) + [ending] * 40, NOW - history)
    assert changes(timeline) == []


def test_a_field_seen_in_a_burst_last_week_is_not_new(timeline):
    timeline.responses([USUAL] * 100 + [WIDER] * 30 + [USUAL] * 100 + [WIDER] * 15, NOW - 9 * DAY)
    assert changes(timeline) == []


def test_a_null_field_that_gets_a_value_is_not_drift(timeline):
    timeline.responses([{"owner": None}] * 40 + [{"owner": {"id": 1}}] * 40, NOW - HOUR)
    assert changes(timeline) == []


@pytest.mark.parametrize("key", ["2026-03-{:02d}", "{}", "order_10{:02d}", "u{}", "9f86d081884c7d{:02d}"])
def test_objects_keyed_by_ids_or_dates_are_not_drift(timeline, key):
    timeline.responses([{"by": {key.format(n // 25): {"sum": 1}}} for n in range(100)], NOW - HOUR, NOW - MINUTE)
    assert changes(timeline) == []
    timeline.responses([{"by": {key.format(9): {"sum": 1, "mean": 1}}}] * 10, NOW - MINUTE)
    assert changes(timeline) == [("added", "/by/*/mean")]


def test_objects_keyed_by_names_are_not_drift(timeline):
    cities = ["Oslo", "Lima", "Pune", "Graz", "Kobe", "Cork", "Bonn", "Nice", "Faro"]
    timeline.responses([{"at": {city: 1}} for city in cities * 10 + ["Reno"] * 20], NOW - HOUR)
    assert changes(timeline) == []


@pytest.mark.parametrize(
    "schema",
    [{"type": "string"}, {"properties": {"result": {}}, "required": ["result"], "x-fastmcp-wrap-result": True}],
)
def test_json_inside_a_declared_wrapper_is_compared_with_its_history(timeline, schema):
    timeline.declare(schema)
    timeline.responses([USUAL] * 30 + [WIDER] * 10, NOW - HOUR)
    assert changes(timeline) == [("added", "/tax")]


def test_a_declared_map_takes_any_key(timeline):
    timeline.declare({"type": "object", "additionalProperties": {"type": "number"}})
    timeline.responses([{"EUR": 1}] * 30 + [{"NOK": 11.2}] * 30, NOW - HOUR)
    assert changes(timeline) == []


def test_drift_ends_when_the_tool_reverts_but_not_when_it_falls_silent(known):
    known.responses([WIDER] * 30, NOW - HOUR)
    assert changes(known)
    assert changes(known, NOW + DAY)
    known.responses([USUAL] * 19, NOW + DAY, NOW + DAY + HOUR)
    assert changes(known, NOW + 2 * DAY)
    known.responses([USUAL] * 11, NOW + DAY + HOUR, NOW + 2 * DAY)
    assert changes(known, NOW + 2 * DAY) == []
    assert not known.open


def test_history_never_absorbs_an_open_finding(timeline):
    timeline.responses([USUAL] * 30 + [WIDER] * 30, NOW - HOUR)
    (first,) = timeline.run(only=["schema_drift"])
    timeline.responses([WIDER] * 90, NOW, NOW + 45 * DAY)
    (later,) = timeline.run(NOW + 45 * DAY, ["schema_drift"])
    assert later.first_seen == first.first_seen


def test_a_later_contract_does_not_judge_earlier_responses(timeline):
    timeline.declare(SCHEMA, effective_from=NOW - DAY)
    timeline.declare(SCHEMA | {"required": ["id", "note"]}, effective_from=NOW - MINUTE)
    timeline.responses([USUAL] * 30, NOW - HOUR, NOW - 2 * MINUTE)
    assert changes(timeline) == []


def test_only_responses_up_to_now_count(known):
    known.responses([WIDER] * 10, NOW - 10 * MINUTE)
    assert changes(known, NOW - MINUTE) == []
    assert changes(known, NOW - MINUTE / 2)


def test_responses_that_arrive_late_are_seen(timeline):
    timeline.responses([USUAL] * 30, NOW - 3 * DAY, NOW - 3 * DAY + HOUR)
    assert changes(timeline) == []
    timeline.responses([WIDER] * 10, NOW - 3 * DAY + HOUR, NOW - 3 * DAY + 2 * HOUR)
    assert changes(timeline)


def test_one_tool_can_ignore_a_path(known):
    known.configure("tools: {lookup: {schema_drift: {ignore: [/tax]}}}")
    known.responses([WIDER | {"fee": 1}] * 10, NOW - HOUR)
    assert changes(known) == [("added", "/fee")]


INPUT = {"type": "object", "properties": {"q": {"type": "string"}}}


@pytest.mark.parametrize(
    ("after", "verdicts"),
    [
        (INPUT | {"required": ["q"]}, ["breaking"]),
        ({"type": "object", "properties": {"q": {"type": "string"}, "page": {"type": "integer"}}}, ["compatible"]),
        ({"properties": {"q": {"description": "Words", "type": "string"}}, "type": "object"}, []),
    ],
)
def test_a_changed_input_schema_is_reported_for_a_week(timeline, after, verdicts):
    timeline.offer(NOW - 20 * MINUTE, INPUT)
    timeline.offer(NOW - 10 * MINUTE, after)
    assert [report.evidence.compatibility for report in timeline.run(only=["schema_drift"])] == verdicts
    timeline.run(NOW + 7 * DAY, ["schema_drift"])
    assert not timeline.open


def test_two_agents_with_different_schemas_for_one_name_are_no_change(timeline):
    for hour in range(1, 5):
        timeline.offer(NOW - hour * HOUR, INPUT)
        timeline.offer(NOW - hour * HOUR + MINUTE, INPUT | {"required": ["q"]})
    assert changes(timeline) == []


def test_a_rolled_back_input_schema_recovers(timeline):
    timeline.offer(NOW - DAY, INPUT)
    timeline.offer(NOW - HOUR, INPUT | {"required": ["q"]})
    assert changes(timeline) == [("required_added", "/q")]
    timeline.offer(NOW + 2 * HOUR, INPUT)
    assert changes(timeline, NOW + 3 * HOUR) == []
    assert not timeline.open
