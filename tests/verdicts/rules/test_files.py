import re
from pathlib import Path

import pytest

from rca.model.errors import BadInput
from rca.verdicts.facts.record import FACT_NAMES
from rca.verdicts.gaps import GAPS
from rca.verdicts.judge import Judge
from rca.verdicts.rules.condition import FUNCTIONS, compile_condition
from rca.verdicts.rules.examples import check_examples
from rca.verdicts.rules.files import read_rules

DOCS = Path(__file__).parents[3] / "docs"
RULE = "rules:\n  - name: mine\n    layer: tool\n    fault_type: timeout\n"


def test_every_shipped_rule_has_examples_that_it_decides(shared_engine):
    report = check_examples(Judge(shared_engine))
    assert (report.problems, report.untested) == ([], [])
    assert report.examples > report.rules


def test_wrong_examples_are_reported(shared_engine, tmp_path):
    (tmp_path / "mine.yaml").write_text(
        RULE + "    when: tool = 'a'\n    examples: [{tool: b}, {facts: {tol: a}}]\n    counterexamples: [{tool: a}]"
    )
    problems = "\n".join(check_examples(Judge(shared_engine, tmp_path)).problems)
    assert "example 1 of mine is decided by no rule" in problems
    assert "did you mean tool?" in problems
    assert "counterexample 1 of mine is decided by mine" in problems


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (RULE + "    when: erored", 5, "did you mean errored?"),
        (RULE + "    when: errored\n    wen: 1", 6, "unknown field"),
        (RULE + "    when: errored\n    evidence: '{tool.__class__}'", 6, "not a fact"),
        (RULE + "    when: errored\n    patterns:\n      a: '(?=x)'", 7, "RE2"),
        (RULE + "    when: errored\n    outcome: ok", 6, "only the outcome"),
        (RULE + "    when: errored\n    when: suspect", 6, "twice"),
        (RULE + "    when: a: b", 5, "YAML"),
        (RULE, 2, "`when`"),
        ("rules:\n  - {name: a, when: errored, layer: tool}", 2, "fault_type"),
        ("rules:\n  - {name: a, when: errored, gap: rule}\n  - {name: a, when: errored, gap: rule}", 3, "twice"),
        ("- 1", 1, "Expected `object`"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, text, line, words):
    path = tmp_path / "mine.yaml"
    path.write_text(text)
    with pytest.raises(BadInput) as refusal:
        read_rules(path)
    assert str(refusal.value).startswith(f"{path}:{line}: ")
    assert words in str(refusal.value)


def test_a_file_as_windows_saves_it(tmp_path):
    path = tmp_path / "mine.yaml"
    text = RULE + "    when: >\n      tool = '查询'\n      AND errored\n"
    path.write_text(text, encoding="utf-8")
    plain = read_rules(path)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert read_rules(path) == plain


@pytest.mark.parametrize(
    "when",
    [
        "file('notes.txt') != ''",
        "tool IN (SELECT tool FROM calls)",
        "tool IN calls",
        "errored) OR (errored",
        "errored; SELECT 1",
        "`tool` = ''",
        "tool = {x:String}",
        "match(tool, '\\bx')",
        "tool = 'open",
    ],
)
def test_a_condition_names_only_facts_and_listed_functions(when):
    with pytest.raises(ValueError, match=r"\w"):
        compile_condition(when, {}, "p")


def test_texts_and_patterns_are_bound():
    condition = compile_condition("tool = 'it''s' and match(result, word) --1", {"word": r"\bx"}, "p")
    assert condition.sql == "(`tool` = {p_0:String} AND match ( `result` , {p_1:String} ) - - 1)"
    assert condition.params == {"p_0": "it's", "p_1": r"\bx"}


def section(page, heading):
    return (DOCS / page).read_text(encoding="utf-8").partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


def first_column(text):
    return {name for cell in re.findall(r"^\| (`[^|]+)\|", text, re.MULTILINE) for name in re.findall(r"`(\w+)`", cell)}


def test_the_reference_pages_match_the_code(shared_engine):
    assert first_column(section("reference/rules.md", "Facts")) == set(FACT_NAMES)
    assert set(re.findall(r"`(\w+)`", section("reference/rules.md", "Functions"))) == set(FUNCTIONS)
    assert first_column(section("reference/verdicts.md", "Shipped rules")) == {
        rule.name for rule in Judge(shared_engine).rules
    }
    assert first_column(section("reference/verdicts.md", "Unattributed failures")) == set(GAPS)


def test_the_rule_in_the_manual_passes(shared_engine, tmp_path):
    text = re.search(r"```yaml\n(.*?)```", section("guides/improve-verdicts.md", "Add a rule"), re.DOTALL)[1]
    (tmp_path / "mine.yaml").write_text(text, encoding="utf-8")
    judge = Judge(shared_engine, tmp_path)
    assert check_examples(judge).problems == []
    assert not judge.rules[0].shipped
