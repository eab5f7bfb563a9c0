import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rca.contracts.book import ContractBook
from rca.contracts.schemas import compiled
from rca.contracts.versions import ContractVersion
from rca.model.calls import Error, Feedback, ToolDefinition
from rca.model.spans import CUT, MASK
from rca.storage.arrow import to_table
from rca.verdicts.facts.extraction import extract, offer_id
from rca.verdicts.facts.record import Facts
from tests.verdicts.judging import call, offer, trace_of

OUTPUT = {
    "type": "object",
    "properties": {"score": {"type": "number", "maximum": 1}, "band": {"enum": ["low", "high"]}, "at": {}},
    "required": ["score", "band"],
    "additionalProperties": False,
}
CONFIDENT = {"properties": {"confidence": {"minimum": 0.5}}}


def facts_of(one, **contract):
    now = datetime.now(UTC)
    (facts,) = extract(trace_of(one), ContractBook([ContractVersion(one.tool, 1, now, now, "api", contract)]))
    return facts


@pytest.mark.parametrize(
    ("result", "score", "field"),
    [
        ({"score": 0.5, "band": "low"}, 1.0, ""),
        ("{'score': 0.5, 'band': 'low'}", 1.0, ""),
        ({"score": 0.5, "band": "low", "extra": 1}, 1.0, ""),
        ({"score": MASK, "band": MASK}, 1.0, ""),
        ({"content": [], "structuredContent": {"score": 0.5, "band": "low"}}, 1.0, ""),
        ({"score": 0.5}, 0.7, "/band"),
        ({"at": 1}, 0.5, "/score"),
        ({"score": 2, "band": "low"}, 0.5, "/score"),
        ({"score": "0.5", "band": "low"}, 0.3, "/score"),
        ({"other": 1}, 0.0, "/score"),
        ([1], 0.0, ""),
        ("all fine", 0.0, ""),
        ({"error": "boom"}, 0.0, ""),
        ('{"score": 0.5, "at": "a long te', None, ""),
        ('{"score": 0.5, ... [truncated]', None, ""),
        ("a long te" + CUT, None, ""),
        (None, None, ""),
    ],
)
def test_schema_score(result, score, field):
    facts = facts_of(call(result=result), output_schema=OUTPUT)
    assert (facts.schema_score, facts.offending_field) == (score, field)
    assert facts.suspect == (score not in (1.0, None))


def test_no_schema_and_cut_results_have_no_score():
    assert facts_of(call(result={"score": 1})).schema_score is None
    cut = facts_of(call(result={"score": 1}, result_cut=True), output_schema=OUTPUT)
    assert (cut.schema_score, cut.result_shape, cut.suspect) == (None, "", False)


def test_a_result_that_the_sdk_rejected_is_still_scored():
    facts = facts_of(call(result={"score": 1}, error_type="rca.invalid_output"), output_schema=OUTPUT)
    assert (facts.schema_score, "/score" in facts.result_shape) == (0.7, True)


def test_a_bare_string_result():
    assert facts_of(call(result="42"), output_schema={"type": "string"}).schema_score == 1.0


def test_the_offered_definition_outranks_the_registered_one():
    definition = ToolDefinition("lookup", input_schema='{"required": ["town"]}')
    registered = {"input_schema": {"required": ["city"]}, "output_schema": OUTPUT}
    facts = facts_of(call(arguments={"town": "Oslo"}, result={"score": 1}, definition=definition), **registered)
    assert (facts.arguments_state, facts.schema_score) == ("valid", 0.7)
    assert facts_of(call(arguments={"town": "Oslo"}), **registered).arguments_state == "invalid"


def test_checks_and_deadlines_warn_or_fail():
    def checked(severity):
        checks = [{"name": "confident", "schema": CONFIDENT, "severity": severity}]
        return facts_of(call(result={"confidence": 0.2}, duration_ms=80.0), checks=checks, timeout_ms=50)

    warned, failed = checked("warn"), checked("fail")
    assert not warned.suspect
    assert (warned.check_warning, failed.check_warning) == (True, False)
    assert [warning.partition(":")[0] for warning in warned.warnings] == ["check confident", "slower than its deadline"]
    assert failed.failed_check.startswith("confident: /confidence")


def test_overrides_for_one_tool():
    assert facts_of(call(result="Error: 3 in the sample")).errored
    assert not facts_of(call(result="Error: 3 in the sample"), detect_errors=False).errored
    assert not facts_of(call(result="Error: 3 in the sample"), success_pattern=r"^Error: \d").errored
    assert facts_of(call(result="NAK 7"), failure_pattern="^NAK").error_sign == "contract"
    assert facts_of(call(error="broken"), detect_errors=False).errored


@pytest.mark.parametrize(
    ("schema", "value", "kinds"),
    [
        ({"type": "dict", "properties": {"a": {"type": "float"}}}, {"a": "x"}, ["type"]),
        ({"type": "OBJECT", "properties": {"a": {"type": "STRING", "nullable": True}}}, {"a": None}, []),
        ({"properties": {"a": {"type": "string", "pattern": "^(?!x)"}}, "required": ["b"]}, {"a": "x"}, ["missing"]),
        ({"anyOf": [{"type": "null"}, {"type": "object", "required": ["a"]}]}, {}, ["missing"]),
        ({"items": [{"type": "string"}]}, [1], ["type"]),
        ({"$schema": "https://example.com/unknown", "required": ["a"]}, {}, ["missing"]),
        ({"pattern": "^(a+)+$"}, "a" * 100 + "b", ["value"]),
        ({"pattern": "^sk-"}, MASK, []),
        ({"$ref": "#"}, {}, []),
    ],
)
def test_schemas_as_frameworks_write_them(schema, value, kinds):
    assert [violation.kind for violation in compiled(json.dumps(schema)).violations(value)] == kinds


def test_a_reference_to_a_file_is_not_followed(tmp_path):
    target = tmp_path / "schema.json"
    target.write_text('{"type": "string"}')
    assert compiled(json.dumps({"$ref": target.as_uri()})) is None


def test_offer_ids_follow_content():
    assert offer_id(offer("a", "b")) == offer_id(offer("b", "a")) != offer_id(offer("a"))
    assert offer_id(None) == ""


def test_feedback_reaches_the_rows():
    feedback = [Feedback("t1", True, score=0.4), Feedback("t1", call_key="k0", score=0.9, subtask="found")]
    first, second = extract(trace_of(call(), call(), task_success=False), ContractBook(), feedback)
    assert (first.task_success, first.feedback_score, first.subtasks) == (True, 0.9, ["found"])
    assert (second.task_success, second.feedback_score, second.subtasks) == (True, 0.4, [])


KEYS = st.sampled_from(
    ["error", "errors", "status", "code", "message", "content", "result", "data", "isError", "exit_code", "type", "id"]
)
WORDS = st.sampled_from(["error", "text", "Error: x", "503", "\\ud800", "{'error': '\\ud800'}", "content=[text='\\x"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(JSON, JSON, st.sampled_from([json.dumps, repr, str]), st.integers(1, 200))
def test_any_value_gives_a_row_that_can_be_stored(arguments, result, write, length):
    one = call(arguments=write(arguments), result=write(result)[:length])
    facts = facts_of(one, input_schema=OUTPUT, output_schema=OUTPUT)
    assert to_table([facts], Facts)["result"].to_pylist() == [one.result]


@pytest.mark.parametrize("result", ["[" * 100_000, '{"result":' * 600 + "1" + "}" * 600, "{'error': '\\ud800'}"])
def test_odd_results_give_a_row_that_can_be_stored(result):
    facts = facts_of(call(arguments=result, result=result), input_schema=OUTPUT, output_schema=OUTPUT)
    assert to_table([facts], Facts).num_rows == 1


def test_a_field_that_every_item_lacks_is_one_missing_field():
    schema = {"type": "array", "items": {"required": ["id", "name"]}}
    assert facts_of(call(result='[{"id": 1}, {"id": 2}]'), output_schema=schema).schema_score == 0.7
    assert facts_of(call(result='[{"id": 1}, {"name": "b"}]'), output_schema=schema).schema_score == 0.5


def test_a_masked_number_is_never_invalid():
    schema = json.dumps({"properties": {"pwd": {"minimum": 1000}, "size": {"minimum": 1000}}})
    assert [found.pointer for found in compiled(schema).violations({"pwd": 0, "size": 0})] == ["/size"]


@pytest.mark.parametrize(
    ("arguments", "errors", "state"),
    [
        ('{"city": "Os', (Error(),), "invalid"),
        ('{"city": "Os', (), "unchecked"),
        ('{"city": "Os...', (Error(),), "unchecked"),
        ('{"city": "'.ljust(128, "o"), (Error(),), "unchecked"),
    ],
)
def test_unfinished_json_counts_against_a_failed_call_unless_it_may_have_been_cut(arguments, errors, state):
    assert facts_of(call(arguments=arguments, errors=errors), input_schema={"type": "object"}).arguments_state == state


def test_unfinished_json_that_never_ran_is_malformed():
    assert facts_of(call(arguments='{"city": "Os', ended=False)).arguments_state == "malformed"
