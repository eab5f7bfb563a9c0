import json

import pytest

from rca.training.production.mining import argument_pairs, wrong_choices
from rca.training.quality import reason_problem
from rca.training.records import Tool
from tests.training.samples import call, tool

TOOLS = {
    "get_order": tool("get_order", "Reads a sales order. Orders are kept for a year.", id="The order's id"),
    "get_invoice": tool("get_invoice", "Reads an invoice.", id="The invoice's id"),
}
ID = {"id": "INV-7"}
WRONG = {"layer": "llm", "fault_type": "semantic_mismatch"}
BAD_ARGUMENTS = {"layer": "llm", "fault_type": "parameter_error", "error_message": "order INV-7 not found"}
REFUSED = {"layer": "tool", "fault_type": "business_logic", "rule": "business_refusal"}


def definitions(_, name):
    return TOOLS.get(name, Tool(name))


def triplets(*calls):
    found = [triplet for _, triplet in wrong_choices(calls, definitions)]
    assert not any(reason_problem(wrong) for triplet in found for wrong in triplet.rejected_tools)
    return found


def pairs(*calls):
    return [pair for _, pair in argument_pairs(calls, definitions)]


@pytest.mark.parametrize(("corrected", "method"), [(False, "feedback"), (True, "correction")])
def test_a_named_tool_gives_a_triplet_that_cites_evidence_and_definition(corrected, method):
    (triplet,) = triplets(call(0, "get_order", "failed", ID, expected_tool="get_invoice", corrected=corrected, **WRONG))
    assert (triplet.correct_tool.name, triplet.correct_tool.arguments) == ("get_invoice", "")
    assert triplet.metadata.method == method
    (wrong,) = triplet.rejected_tools
    assert '"Reads a sales order"' in wrong.rejection_reason
    assert wrong.evidence in wrong.rejection_reason


def test_feedback_on_a_call_that_also_met_an_outage_does_not_cite_the_outage():
    failed = call(0, "get_order", "failed", expected_tool="get_invoice", error_message="503 unavailable", **WRONG)
    assert "503" not in triplets(failed)[0].rejected_tools[0].rejection_reason


def test_an_invented_tool_is_matched_with_the_likeliest_later_call():
    invented = call(0, "fetch_invoice", "failed", ID, rule="unknown_tool", **WRONG)
    (triplet,) = triplets(invented, call(1, "get_time"), call(2, "get_invoice", arguments=ID))
    assert (triplet.correct_tool.name, json.loads(triplet.correct_tool.arguments)) == ("get_invoice", ID)
    assert (triplet.rejected_tools[0].rejection_category, triplet.rejected_tools[0].offered) == ("resource", False)


@pytest.mark.parametrize(
    ("verdict", "category"),
    [
        (BAD_ARGUMENTS, "resource"),
        (REFUSED | {"error_message": "This tool is deprecated"}, "version"),
        (REFUSED | {"error_message": "Support agents lack the permission"}, "permission"),
        (REFUSED | {"error_message": "Call get_invoice first"}, "precondition"),
        (BAD_ARGUMENTS | {"error_message": "id must be a number"}, "parameter"),
    ],
)
def test_a_recovery_takes_its_category_from_the_error(verdict, category):
    (triplet,) = triplets(call(0, "get_order", "failed", ID, **verdict), call(1, "get_invoice", arguments=ID))
    assert triplet.rejected_tools[0].rejection_category == category
    assert verdict["error_message"] in triplet.rejected_tools[0].rejection_reason


@pytest.mark.parametrize(
    ("verdict", "later"),
    [
        ({"layer": "external", "fault_type": "unavailable", "error_message": "503, use get_invoice"}, {}),
        ({"layer": "tool", "fault_type": "timeout"}, {}),
        ({"layer": "tool", "fault_type": "business_logic", "error_message": "TypeError: unsupported operand"}, {}),
        ({"error_message": "failed"}, {}),
        ({"error_message": "Service is down for maintenance, try get_invoice"}, {}),
        (REFUSED | {"error_message": "the order is closed"}, {}),
        (BAD_ARGUMENTS, {"name": "cancel_order"}),
        (BAD_ARGUMENTS, {"arguments": {"id": "other"}}),
        (WRONG, {"name": "transfer_to_human"}),
        (WRONG, {"query": "Something else"}),
        (WRONG | {"task_success": False}, {}),
        (WRONG, {"turn": 0}),
        (WRONG | {"basis": "guess"}, {}),
        (BAD_ARGUMENTS | {"layer": "input"}, {}),
        (WRONG | {"span_id": "ran"}, {"name": "send_mail", "arguments": {}}),
        ({"layer": "external", "fault_type": "unavailable", "corrected": True, "expected_tool": "get_invoice"}, {}),
    ],
)
def test_outages_crashes_and_next_steps_teach_no_wrong_tool(verdict, later):
    second = call(1, **{"name": "get_invoice", "arguments": ID} | later)
    assert triplets(call(0, "get_order", "failed", ID, **verdict), second) == []


def test_feedback_that_contradicts_the_recovery_is_a_disagreement():
    failed = call(0, "fetch_invoice", "failed", ID, expected_tool="get_order", **WRONG)
    (triplet,) = triplets(failed, call(1, "get_invoice", arguments=ID))
    assert triplet.correct_tool.name == "get_order"
    assert triplet.disputed


def test_bad_arguments_then_good_ones_give_a_pair_and_no_triplet():
    calls = [call(0, "get_order", "failed", ID, **BAD_ARGUMENTS), call(1, "get_invoice", arguments=ID)]
    calls.append(call(2, "get_order", arguments={"id": "SO-1"}))
    (pair,) = pairs(*calls)
    assert (json.loads(pair.rejected), json.loads(pair.chosen)) == (ID, {"id": "SO-1"})
    assert "not found" in pair.reason
    assert "`id`" in pair.reason
    assert triplets(*calls) == []


@pytest.mark.parametrize(
    ("verdict", "retry"),
    [
        ({"layer": "external", "fault_type": "unavailable"}, {"arguments": {"id": "SO-1"}}),
        (BAD_ARGUMENTS | {"basis": "guess"}, {"arguments": {"id": "SO-1"}}),
        (BAD_ARGUMENTS | {"layer": "input"}, {"arguments": {"id": "SO-1"}}),
        (BAD_ARGUMENTS, {"arguments": '{ "id":"INV-7" }'}),
        (BAD_ARGUMENTS, {"arguments": {"id": "SO-1"}, "query": "Another matter"}),
        (BAD_ARGUMENTS, {"arguments": {"id": "SO…"}, "outcome": "unknown"}),
    ],
)
def test_a_retry_that_mends_no_arguments_gives_no_pair(verdict, retry):
    assert pairs(call(0, "get_order", "failed", ID, **verdict), call(1, "get_order", **retry)) == []


def test_personal_data_is_masked_everywhere():
    said = {"query": "Invoices of ann@example.org"}
    secret = {"email": "ann@example.org", "first_name": "Annabel"}
    calls = [
        call(0, "get_user", arguments=secret, result=json.dumps(secret), **said),
        call(1, "get_order", "failed", secret, **BAD_ARGUMENTS | said | {"error_message": "ann@example.org not found"}),
        call(2, "get_invoice", arguments=secret, **said),
    ]
    lessons = triplets(*calls) + pairs(*calls, call(3, "get_order", arguments=secret | ID, **said))
    assert len(lessons) == 2
    assert "ann@" not in repr(lessons)
    assert "Annabel" not in repr(lessons)
