import json
from datetime import UTC, datetime, timedelta
from threading import Event

import jsonpatch
import jsonschema
import pytest

from rca.analysis.fixes import proposing
from rca.analysis.fixes.case import SAMPLED_FAILURES, SAMPLED_SUCCESSES
from rca.storage.selection import Selection
from tests.analysis.traffic import START
from tests.running import wait_for

PLAIN = {"type": "object", "properties": {"it": {}}}
LEVELS = ["low", "normal", "high"]
ONE_OF = "Invalid it: must be one of low, normal, high"
IDS = [f"ORD-{number * 7919 % 10**6:06}" for number in range(1, 40)]
DATES = [f"2026-03-{day:02}" for day in range(1, 9)]


def fill(history, good, bad, message, name="it", **verdict):
    for value in good:
        history.good({name: value})
    for value in bad:
        history.bad({name: value}, message.replace("VALUE", str(value)), **verdict)


def test_an_enum_is_counted_on_every_call_and_not_on_the_samples(history):
    history.offer({"type": "object", "properties": {"it": {"type": "string"}}})
    fill(history, LEVELS * 1000, ["urgent", "medium"] * SAMPLED_FAILURES + ["low"], ONE_OF)
    fix = history.fix()
    assert fix.summary == (
        "Add this enum to it: low, normal, high. "
        "It would have stopped 400 of 401 failed calls and none of 3,000 good ones."
    )
    assert fix.patch == [{"op": "add", "path": "/properties/it/enum", "value": LEVELS}]


@pytest.mark.parametrize(
    ("good", "bad", "message", "keywords"),
    [
        (["low"], ["top"], "it\n  Input should be 'low', 'normal' or 'high' [type=literal_error", {"enum": LEVELS}),
        (LEVELS * 2, ["top"], "it无效，只能是low、normal或high", {"enum": LEVELS}),
        ([*LEVELS, "HIGH", None], ["top"], ONE_OF, {"enum": [*LEVELS, "HIGH", None]}),
        (LEVELS * 20, ["top", "mid", "top"], "Unsupported it", {"enum": sorted(LEVELS)}),
        ([1, 2], ["two"], "it must be an integer", {"type": "integer"}),
        (range(30), ["1", "2", "3"], "TypeError: unsupported operand", {"type": "number"}),
        ([5], [500], "400 Bad Request: it must be between 1 and 100", {"minimum": 1, "maximum": 100}),
        ([5], [0, -3], "it must be greater than 0", {"exclusiveMinimum": 0}),
        ([5], [101], "it cannot be greater than 100, got VALUE", {"maximum": 100}),
        (["ab"], ["abcdef"], "it should have at most 4 characters", {"maxLength": 4}),
        (range(1, 48), [80, 200, 500], "it is too large", {"maximum": 50}),
        (IDS[:2], ["17"], r"it must match pattern '^ORD-\d{6}$'", {"pattern": r"^ORD-\d{6}$"}),
        (DATES[:1], ["May 5"], "Write it as YYYY-MM-DD", {"pattern": "^[0-9]{4}-[0-9]{2}-[0-9]{2}$"}),
        (IDS, ["17", "order 9", "#4"], "Not found", {"pattern": "^ORD-[0-9]{6}$"}),
    ],
)
def test_the_constraint_that_the_calls_imply(history, good, bad, message, keywords):
    history.offer(PLAIN)
    fill(history, good, bad, message)
    assert jsonpatch.apply_patch(PLAIN, history.fix().patch)["properties"]["it"] == keywords


@pytest.mark.parametrize(
    ("name", "good", "bad", "message"),
    [
        ("it", IDS[:3] * 30, IDS[3:9], "Invalid it VALUE"),
        ("it", IDS[:3] * 30, ["1", "2", "3"], "Invalid it VALUE"),
        ("it", IDS[:3], IDS[3:6], f"it must be one of {', '.join(IDS[:3])}"),
        ("city", ["Oslo", "Lima"] * 40, ["Bern", "Riga", "Cusco"], "Invalid city VALUE"),
        ("user", ["ann", "bob"] * 5, ["eve"], "Unknown user. Valid users: ann, bob"),
        ("it", ["a@example.com"] * 5, ["x"], "it must be one of 'a@example.com', 'b@example.com'"),
        ("it", LEVELS, ["top"], "it must be one of low, normal, high, ..."),
        ("it", LEVELS, ["[masked]"], ONE_OF),
        ("it", [*LEVELS, "[masked]"], ["top"], ONE_OF),
        ("it", [], ["top"], '{"expected": "string", "code": "invalid_type", "path": ["it"]}'),
        ("it", [5, 150], [500], "it must be at most 100"),
        ("it", range(1, 30), [80, 90, 95], "it VALUE exceeds the available balance of 50"),
        ("it", range(1, 30), [80, 90, 95], "Vandaag is er plaats voor 50, niet it=VALUE"),
        ("it", range(1, 30), [80], "it is wrong"),
    ],
)
def test_no_evidence_no_advice(history, name, good, bad, message):
    fill(history, good, bad, message, name)
    assert history.fix() is None


@pytest.mark.parametrize("old", ['{"it": 150}', "{'it': 150}"])
def test_one_old_success_outside_the_range_and_the_sample_forbids_a_patch(history, old):
    history.good(old)
    fill(history, [5] * SAMPLED_SUCCESSES, [500], "it must be at most 100")
    assert history.fix(Selection(START + timedelta(seconds=1))) is None


@pytest.mark.parametrize(
    ("old", "good", "bad", "message"),
    [
        ({}, {"it": 1}, {}, "it is required"),
        ({"it": "2"}, {"it": 1}, {"it": "x"}, "it must be an integer"),
        ({"it": "A\n1"}, {"it": "A1"}, {"it": "x"}, "it must match ^A[0-9]$"),
        ({"it": "abcde"}, {"it": "a"}, {"it": "abcdef"}, "it must be at most 4 characters"),
    ],
)
def test_the_engine_passes_over_no_success_that_breaks_the_constraint(history, old, good, bad, message):
    for _ in range(SAMPLED_SUCCESSES):
        history.good(good)
    assert history.bad(bad, message).fix().test.good == SAMPLED_SUCCESSES
    assert history.good(old, time_ns=1).fix() is None


def test_a_crash_on_a_parameter_that_good_calls_all_have_makes_it_required(history):
    history.offer({"type": "object", "properties": {"a": {}, "b": {}}, "required": ["a"]})
    for number in range(6):
        history.good({"a": 1, "b": number})
    history.good('{"a": 1, "b": "cut sh').bad({"a": 1}, "KeyError: 'b'", "tool", "business_logic")
    fix = history.fix()
    assert fix.patch == [{"op": "add", "path": "/required/1", "value": "b"}]
    assert (fix.test.good, fix.test.unreadable) == (6, 1)


def test_a_shared_definition_and_an_optional_value_keep_their_other_uses(history):
    leg = {"type": "object", "properties": {"seat": {"anyOf": [{"type": "string"}, {"type": "null"}]}}}
    legs = {"out": {"type": "array", "items": {"$ref": "#/$defs/leg"}}, "back": {"$ref": "#/$defs/leg"}}
    schema = {"type": "object", "properties": legs, "$defs": {"leg": leg}}
    history.offer(schema)
    good = {"out": [{"seat": "aisle"}, {"seat": None}], "back": {"seat": "any"}}
    bad = {"out": [{"seat": "aisle"}, {"seat": "roof"}]}
    history.good(good).bad(bad, "out.1.seat must be one of aisle, window")
    patched = jsonschema.Draft202012Validator(jsonpatch.apply_patch(schema, history.fix().patch))
    assert patched.is_valid(good) and not patched.is_valid(bad)


def test_the_patch_is_of_the_registered_schema_else_the_offered_else_the_empty_one(history):
    fill(history, LEVELS, ["top"], ONE_OF)
    fix = history.fix()
    assert jsonpatch.apply_patch({}, fix.patch) == {"properties": {"it": {"enum": LEVELS}}}
    assert "No input schema is recorded" in fix.summary
    history.offer(PLAIN)
    assert history.good({"it": "low"}).fix().schema_source == "offered"
    history.contracts.put("book", {"input_schema": PLAIN | {"title": "Ours"}})
    fix = history.fix()
    assert (fix.schema_source, fix.input_schema["title"]) == ("registered", "Ours")
    history.contracts.put("book", {"input_schema": fix.proposed_schema})
    assert (history.fix().kind, history.fix().patch) == ("offered_schema", None)


def test_a_rule_that_the_schema_has_already_is_not_proposed(history):
    history.offer({"properties": {"it": {"enum": LEVELS}}})
    fill(history, LEVELS, ["top"], ONE_OF)
    assert history.fix() is None


def test_another_service_says_nothing_about_this_one(history):
    history.good({"it": 150}, dimensions=json.dumps({"service.name": "other"}))
    fill(history, [5], [500], "it must be at most 100")
    assert history.fix().test.good == 1


def test_a_busy_tool_keeps_its_fix_until_told_to_forget(history, every_tool_is_large):
    fill(history, [5], [500], "it must be at most 100")
    assert history.fix() is history.good({"it": 150}).fix() is not None
    history.problems.fixes.forget()
    assert history.fix() is None


def test_a_busy_tools_fix_is_kept_for_pages_although_each_is_as_of_another_time(history, every_tool_is_large):
    fill(history, [5], [500], "it must be at most 100")
    first = history.fix(Selection(as_of=datetime.now(UTC) + timedelta(hours=1)))
    assert first is history.fix(Selection(as_of=datetime.now(UTC) + timedelta(hours=2))) is not None


@pytest.fixture
def held_back(history, monkeypatch):
    """A large store with one problem, whose fix is worked out only once the event is set."""
    fill(history, [5], [500], "it must be at most 100")
    history.fix()
    history.problems.forget()
    began, go, first_fix = Event(), Event(), proposing._first_fix
    monkeypatch.setattr(proposing, "LARGE_STORE", 0)
    monkeypatch.setattr(proposing, "_first_fix", lambda case: began.set() or (go.wait(60) and first_fix(case)))
    [problem] = history.problems.at_hand(Selection(), 5)
    assert (problem.fix, history.problems.fixes.are_pending, began.wait(60)) == (None, True, True)
    yield go
    go.set()
    history.problems.fixes.close()


def test_a_page_does_not_wait_for_a_slow_fix_and_has_it_later(history, held_back):
    held_back.set()
    wait_for(lambda: not history.problems.fixes.are_pending, "the fix")
    assert history.problems.at_hand(Selection(), 5)[0].fix.kind == "range"


def test_a_fix_that_was_under_way_during_an_erasure_is_not_kept(history, held_back, monkeypatch):
    history.problems.forget()
    held_back.set()
    wait_for(lambda: not history.problems.fixes.are_pending, "the fix")
    monkeypatch.setattr(proposing, "_first_fix", lambda case: None)
    assert history.fix() is None
