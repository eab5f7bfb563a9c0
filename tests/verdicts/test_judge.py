import json
import os
from collections import defaultdict
from pathlib import Path

import pytest

from rca.assembly.assembler import assemble
from rca.contracts.book import ContractBook
from rca.ingest.files.reading import read_spans
from rca.model.calls import Correction, Decision, Feedback, ToolDefinition
from rca.model.rows import CallRow
from rca.storage.arrow import schema_of, to_table
from rca.verdicts.facts.extraction import extract
from rca.verdicts.facts.record import Facts
from rca.verdicts.gaps import GAPS
from rca.verdicts.judge import Judge
from tests.verdicts.judging import call, label, offer, request, verdicts

CAPTURES = Path(__file__).parents[1] / "data" / "captures"


def labels(judge, *calls, **given):
    return [label(verdict) for verdict in verdicts(judge, *calls, **given)]


def decision(candidates, **fields):
    return Decision("d1", 0, candidates, **fields)


def test_captures(judge):
    right = scored = 0
    for folder in sorted(path for path in CAPTURES.iterdir() if path.is_dir()):
        spans = defaultdict(list)
        for batch in read_spans(next(folder.glob("traces.*"))):
            for span in batch:
                spans[span.trace_id].append(span)
        facts = [one for own in spans.values() for one in extract(assemble(own), ContractBook())]
        got = defaultdict(list)
        for verdict in judge.judge(to_table(facts, Facts)).to_pylist():
            got[verdict["trace_id"]].append(label(verdict))
        for trace in json.loads((folder / "expected.json").read_text())["traces"]:
            for position, expected in enumerate(trace["calls"]):
                if expected["evidence_in_trace"]:
                    wanted = f"{expected['layer']}/{expected['fault_type']}" if expected["failed"] else "ok"
                    scored += 1
                    right += got[trace["trace_id"]][position] == wanted
    assert scored == 199
    assert right / scored >= 0.98


def test_no_calls(judge):
    assert judge.judge(to_table([], Facts)).schema == schema_of(CallRow)


def test_outcomes_without_a_rule(judge):
    good, pending = verdicts(judge, call(result="fine"), call(ended=False))
    assert (good["outcome"], good["rule"], good["evidence"], pending["outcome"]) == ("ok", "", "", "unknown")


def test_an_unattributed_failure_names_what_would_settle_it(judge):
    (verdict,) = verdicts(judge, call(error=""))
    assert (verdict["outcome"], verdict["layer"], verdict["fault_type"]) == ("failed", "", "")
    assert "exception" in GAPS[verdict["gap"]]


def test_text_from_traces_stays_text_in_evidence(judge):
    (verdict,) = verdicts(judge, call(error="{tool} {0.__class__} %s {p:String} is odd"))
    assert verdict["evidence"].endswith("{tool} {0.__class__} %s {p:String} is odd")


@pytest.mark.parametrize(
    ("upstream", "given", "expected"),
    [
        ([request(503), request(200, order=1)], {"result": "fine"}, "ok"),
        ([request(503), request(200, order=1)], {}, "ok"),
        ([request(503), request(200, order=1)], {"error": "KeyError: 'a'"}, "tool/business_logic"),
        ([request(503), request(200, order=1, target="/audit")], {"error": "no luck"}, "external/unavailable"),
        ([request(404), request(200, order=1, target="/b")], {"error": "KeyError: 'a'"}, "tool/business_logic"),
        ([request(404)], {}, "ok"),
        ([request(503)], {"error": "invalid argument"}, "external/unavailable"),
        ([request(400)], {"error": "request timed out"}, "llm/parameter_error"),
        ([request(error="CancelledError")], {"error_type": "TimeoutError"}, "tool/timeout"),
    ],
)
def test_upstream_spans_outrank_wording(judge, upstream, given, expected):
    assert labels(judge, call(arguments={"id": 1}, upstream=tuple(upstream), **given)) == [expected]


@pytest.mark.parametrize("arguments", ['"Oslo"', '["Oslo"]', "null", "Oslo", '{"city": Oslo}'])
def test_arguments_that_are_no_object(judge, arguments):
    definition = ToolDefinition("lookup", input_schema='{"type": "object", "required": ["city"]}')
    checked, unchecked, inexact = verdicts(
        judge,
        call(arguments=arguments, result="fine", definition=definition),
        call(arguments=arguments, result="fine"),
        call(arguments=arguments, result="fine", definition=definition, arguments_exact=False),
    )
    assert [label(checked), label(unchecked), label(inexact)] == ["llm/parameter_error", "ok", "ok"]
    assert checked["arguments"] == arguments


def test_a_cut_offer_proves_nothing(judge):
    got = labels(judge, call(offer=offer("other")), call(offer=offer("other", complete=False)))
    assert got == ["llm/semantic_mismatch", "ok"]


def test_calls_outside_the_candidates(judge):
    routed = decision(["search"], blocked=["delete"], rules_fired=["read-only"])
    outside, leaked, invented = verdicts(
        judge,
        call("lookup", decision=routed, offer=offer("lookup", "search")),
        call("delete", decision=routed, offer=offer("delete", "search")),
        call("delete", decision=routed, offer=offer("search")),
    )
    assert (label(outside), label(invented)) == ("llm/semantic_mismatch", "llm/semantic_mismatch")
    assert label(leaked) == "routing/semantic_mismatch"
    assert "read-only" in leaked["evidence"]


@pytest.mark.parametrize(
    ("context", "expected", "words"),
    [
        ({"offer": offer("lookup", "ski")}, "llm/semantic_mismatch", "was a candidate"),
        ({"offer": offer("lookup")}, "routing/semantic_mismatch", "not recalled"),
        ({"offer": offer("lookup", complete=False)}, "failed", "does not show"),
        ({}, "failed", "does not show"),
        ({"decision": decision(["lookup"]), "offer": offer("lookup", "ski")}, "routing/semantic_mismatch", "recalled"),
        (
            {
                "decision": decision(
                    ["lookup"],
                    blocked=["ski"],
                    rules_fired=["other", "winter"],
                    report='{"tools": [{"name": "ski", "blocked_by": "winter"}]}',
                )
            },
            "routing/semantic_mismatch",
            "rule winter,",
        ),
    ],
)
def test_the_expected_tool_outranks_an_execution_error(judge, context, expected, words):
    (verdict,) = verdicts(judge, call(error="HTTP 503", **context), feedback=[Feedback("t1", expected_tool="ski")])
    assert label(verdict) == expected
    assert words in verdict["evidence"]


def test_which_call_feedback_is_about(judge):
    def judged(*feedback, **fields):
        tools = offer("a", "b", "c")
        second = call("b", offer=tools, former_keys=("old",))
        return [v["outcome"] for v in verdicts(judge, call("a", offer=tools), second, feedback=feedback, **fields)]

    assert judged(Feedback("t1", expected_tool="c")) == judged(expected_tool="c") == ["failed", "ok"]
    assert judged(Feedback("t1", expected_tool="b")) == ["ok", "ok"]
    assert judged(Feedback("t1", expected_tool="a", call_key="k1")) == ["ok", "failed"]
    assert judged(Feedback("t1", expected_tool="c", call_key="old")) == ["ok", "failed"]
    assert judged(Feedback("t1", expected_tool="c"), Feedback("t1", expected_tool="a")) == ["ok", "ok"]
    assert judged(Feedback("t1", task_success=False)) == ["ok", "ok"]


def test_the_latest_correction_outranks_rules(judge):
    corrections = [
        Correction("t1", "k0", "failed", "llm", "parameter_error"),
        Correction("t1", "k0", "ok", note="A drill"),
        Correction("t1", "k1", "failed", "tool", "business_logic"),
    ]
    first, second = verdicts(judge, call(error="HTTP 503"), call(result="fine"), corrections=corrections)
    assert (label(first), first["rule"], first["corrected"]) == ("ok", "correction", True)
    assert "A drill" in first["evidence"]
    assert label(second) == "tool/business_logic"


def test_recovery_needs_a_later_turn(judge):
    got = verdicts(
        judge,
        call("a", error="HTTP 503", turn=0),
        call("a", result="fine", turn=0),
        call("b", error="HTTP 503", turn=1),
        call("nope", offer=offer("a", "b"), turn=2),
        call("a", result="fine", turn=3),
    )
    assert [verdict["recovered_by"] for verdict in got] == ["k4", "", "", "k4", ""]


def test_retry_loops(judge):
    def looping(*calls):
        return [verdict["retry_loop"] for verdict in verdicts(judge, *calls)]

    def failure(number, **fields):
        return call(arguments={"n": number}, error=f"Order {number} not found", **fields)

    assert looping(failure(11), call("other"), failure(12), failure(13)) == [True, False, True, True]
    assert not any(looping(failure(11), failure(12), call(), failure(13)))
    assert not any(looping(*(failure(number, turn=0) for number in (11, 12, 13))))


def test_a_thousand_failures_read_as_three_problems(judge):
    calls = []
    for n in range(334):
        city = "".join(chr(97 + int(digit)) for digit in f"{n:04}")
        calls += [
            call(arguments={"city": city}, error=f"no station in {city}"),
            call(error=f"HTTP 503 from https://x.io/{n} after {n * 1.5} ms (request {n:08x}-ab12)"),
            call(error=f"ValueError('order ORD-{n} was shipped on 2026-03-{n % 28 + 1:02}T10:00:00Z')"),
        ]
    assert {verdict["error_template"] for verdict in verdicts(judge, *calls)} == {
        "no station in <value>",
        "HTTP 503 from <value> after <value> ms (request <value>)",
        "ValueError('order <value> was shipped on <value>')",
    }


TEMPLATES = {
    "AttributeError: 'NoneType' object has no attribute 'weight'": None,
    "KeyError: 'microchip'": None,
    "KeyError: 'LAB_API_KEY'": None,
    "NameError: name 'dose_v2' is not defined": None,
    "ModuleNotFoundError: No module named 'lab.client'": None,
    "TypeError: Cannot read properties of undefined (reading 'total')": None,
    "TypeError: book() missing 1 required positional argument: 'day'": (
        "TypeError: book() missing <value> required positional argument: 'day'"
    ),
    'column "born_on" does not exist': None,
    "KeyError: 'new_york'": "KeyError: <value>",
    "KeyError: 'u17'": "KeyError: <value>",
    "KeyError: 'Lisbon'": "KeyError: <value>",
    "No user 'alice'": "No user <value>",
    "Record has no attribute 'colour'": "Record has no attribute <value>",
}


def test_a_template_keeps_names_from_the_tools_code_and_no_values(judge):
    calls = [call(arguments={"city": "New York", "show": "colour"}, error=error) for error in TEMPLATES]
    got = [verdict["error_template"] for verdict in verdicts(judge, *calls)]
    assert got == [template or error for error, template in TEMPLATES.items()]


def test_names_in_the_models_own_code_do_not_split_a_problem(judge):
    [verdict] = verdicts(judge, call("python", {"code": "print(df)"}, error="NameError: name 'df' is not defined"))
    assert verdict["error_template"] == "NameError: name <value> is not defined"


OWN_RULE = """\
rules:
  - name: stale
    when: tool = 'quote' AND match(result, marker)
    patterns: {marker: '\\bSTALE\\b'}
    layer: external
    fault_type: %s
    evidence: "{tool} gave old data."
"""


def test_own_rules_see_clean_calls_and_survive_a_bad_edit(shared_engine, tmp_path):
    path = tmp_path / "mine.yaml"
    judge = Judge(shared_engine, tmp_path)
    shipped = judge.fingerprint

    def judged():
        return labels(judge, call("quote", result="a stale price"), call("quote", result="stalemate"), call("quote"))

    path.write_text(OWN_RULE % "unavailable")
    assert judge.reload()
    assert not judge.reload()
    assert judged() == ["external/unavailable", "ok", "ok"]

    path.write_text(OWN_RULE % "gone")
    assert not judge.reload()
    assert judge.problems[0].startswith(f"{path}:6: ")
    assert judged() == ["external/unavailable", "ok", "ok"]

    path.write_text(OWN_RULE % "timeout")
    assert judge.reload()
    assert (judge.problems, judged()[0]) == ([], "external/timeout")

    os.utime(path, (1, 1))
    assert not judge.reload()
    path.unlink()
    assert judge.reload()
    assert (judge.fingerprint, judged()[0]) == (shipped, "ok")


def test_replacing_and_disabling_shipped_rules(shared_engine, tmp_path):
    judge = Judge(shared_engine, tmp_path)
    calls = call(error="HTTP 503"), call(offer=offer("other"))
    assert labels(judge, *calls) == ["external/unavailable", "llm/semantic_mismatch"]
    (tmp_path / "mine.yaml").write_text(
        "disable: [unknown_tool, bad_syntax]\n"
        "rules:\n- {name: dependency_refused, when: error_status = 503, outcome: interrupted}"
    )
    judge.reload()
    assert labels(judge, *calls) == ["interrupted", "ok"]


def test_a_rule_that_throws_is_disabled_and_its_batch_goes_on(shared_engine, tmp_path):
    (tmp_path / "mine.yaml").write_text("rules:\n- {name: ratio, when: 'intDiv(9, upstream_status) > 1', outcome: ok}")
    judge = Judge(shared_engine, tmp_path)
    assert judge.problems == []
    assert labels(judge, call(error="HTTP 503"), call()) == ["external/unavailable", "ok"]
    (problem,) = judge.problems
    assert "mine.yaml:2: ratio is disabled" in problem
    assert "Division by zero" in problem


@pytest.mark.parametrize("when", ["tool + 1 > 2", "errored AND", "tool", "errored, 1", "match(tool)"])
def test_a_condition_that_cannot_run_is_refused(shared_engine, tmp_path, when):
    (tmp_path / "mine.yaml").write_text(f"rules:\n- name: odd\n  when: {when}\n  outcome: ok")
    judge = Judge(shared_engine, tmp_path)
    assert "mine.yaml:2: the condition of odd cannot run" in judge.problems[0]
    assert "odd" not in [rule.name for rule in judge.rules]
