import msgspec

from rca.contracts.book import ContractBook
from rca.model.calls import Correction, Trace
from rca.storage.arrow import to_table
from rca.verdicts.facts.extraction import extract
from rca.verdicts.facts.record import Facts
from rca.verdicts.judge import Judge
from tests.verdicts.judging import call, request, verdicts

OWN_RULES = """
rules:
  - {name: by_words, when: "position(error_text, 'flux') > 0", layer: tool, fault_type: business_logic}
  - {name: by_status, when: error_status = 418, layer: external, fault_type: unavailable}
  - {name: by_guess, when: "guessed_layer != ''", basis: guess}
"""


def judged(judge, made, **facts):
    (row,) = extract(Trace("t", [made]), ContractBook())
    (verdict,) = judge.judge(to_table([msgspec.structs.replace(row, **facts)], Facts)).to_pylist()
    return verdict["rule"], verdict["layer"], verdict["fault_type"], verdict["basis"]


def test_each_verdict_says_what_it_rests_on(judge):
    calls = call(result="fine"), call(error="", upstream=(request(503),)), call(error="Tool 'find' not found")
    assert [verdict["basis"] for verdict in verdicts(judge, *calls)] == ["structure", "structure", "wording"]
    (corrected,) = verdicts(judge, call(error=""), corrections=[Correction("t1", "k0", "ok")])
    assert corrected["basis"] == "person"


def test_a_rule_without_a_basis_has_that_of_its_condition(shared_engine, tmp_path):
    (tmp_path / "own.yaml").write_text(OWN_RULES)
    judge = Judge(shared_engine, tmp_path)
    assert judged(judge, call(error="The flux is off"))[-1] == "wording"
    assert judged(judge, call(error="No"), error_status=418)[-1] == "structure"
    guessed = judged(judge, call(error="No"), guessed_layer="tool", guessed_fault_type="timeout")
    assert guessed == ("by_guess", "tool", "timeout", "guess")


def test_a_guessed_failure_makes_the_whole_verdict_a_guess(judge):
    verdict = judged(judge, call(error="Tool 'find' not found"), error_sign="guess")
    assert verdict == ("tool_not_found", "llm", "semantic_mismatch", "guess")
