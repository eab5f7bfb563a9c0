import json
import random
import re
from collections import Counter

import pytest
from msgspec.structs import replace

from rca.model.errors import BadInput
from rca.training.evaluation.choice_test import Question, Rejection, split, split_for_enough
from rca.training.evaluation.scoring import Guessing, Prediction, evaluate
from rca.training.prompts import read_choice
from rca.training.records import Task, Tool
from tests.training.samples import read, rejected, scripted_endpoint, triplet, write


def lessons():
    categories = ["semantic"] * 5 + ["parameter"] * 2 + ["resource"]
    found = [triplet(f"topic{topic}", number, kind) for topic in range(20) for number, kind in enumerate(categories)]
    for topic in range(0, 20, 2):
        found[8 * topic].rejected_tools.append(rejected(f"topic{topic + 1}_0"))
    return found


@pytest.mark.parametrize("seed", range(5))
def test_the_test_shares_no_tool_with_training_and_is_balanced(seed):
    parts = split(lessons(), 0.4, seed)
    assert (parts.groups, len(parts.train), len(parts.held_out)) == (20, 96, 64)
    trained = {tool.name for one in parts.train for tool in one.tools}
    assert trained.isdisjoint(tool.name for one in parts.questions for tool in one.options)
    assert {len({tool.name for tool in one.options}) for one in parts.questions} == {4}
    assert Counter(one.category for one in parts.questions) == {"semantic": 8, "parameter": 8, "resource": 8}
    places = Counter([tool.name for tool in one.options].index(one.answer) for one in parts.questions)
    assert places == {0: 6, 1: 6, 2: 6, 3: 6}
    assert parts == split(lessons(), 0.4, seed)


@pytest.mark.parametrize(("topics", "questions"), [(400, 320), (190, 304), (50, 120)])
def test_by_default_the_test_grows_until_it_is_large_enough(topics, questions):
    parts = split_for_enough([triplet(f"topic{topic}", number) for topic in range(topics) for number in range(4)])
    assert (len(parts.questions), len(parts.train)) == (questions, 4 * topics - questions)


def test_the_split_says_when_its_test_is_too_small(build, dataset):
    build()
    assert "12 questions is too small" in dataset("split", "triplets.jsonl", "-o", ".", "--test-share", 0.67)["warning"]


def linked_lessons():
    """Every task rejects another's correct tool and one popular tool, and the correct names are the longer ones."""
    generator = random.Random(0)
    topics = [f"{'x' * generator.randrange(12)}{number}" for number in range(60)]
    found = [triplet(topic, number) for topic in topics for number in range(8)]
    for one in found:
        other = generator.choice([topic for topic in topics if f"get_{topic}" != one.correct_tool.name])
        renamed = replace(rejected(f"copy{other}"), description=f"Reads one {other}")
        one.rejected_tools += [rejected("search"), generator.choice([rejected(f"get_{other}"), renamed])]
    return found


@pytest.mark.parametrize("seed", range(3))
def test_linked_tasks_are_cut_apart_and_blind_rules_gain_little(seed):
    parts = split(linked_lessons(), 0.5, seed)
    assert (len(parts.train), len(parts.questions)) == (240, 240)
    for field in ("name", "description"):
        trained = {getattr(tool, field) for one in parts.train for tool in one.tools}
        assert trained.isdisjoint(getattr(tool, field) for one in parts.questions for tool in one.options)
    guessing = evaluate(parts.questions, {}).guessing
    assert guessing.chance == guessing.by_position == 0.25
    # Among their own rejected tools, nine in ten correct names are the longest.
    assert guessing.by_name_length < 0.4


def test_a_test_that_can_be_won_blindly_says_so():
    options = [Tool("the_longest"), Tool("a"), Tool("b"), Tool("c")]
    questions = [Question(key, Task(key), options, key, "easy", "semantic") for key in ["the_longest"] * 3 + ["a"]]
    assert evaluate(questions, {}).guessing == Guessing(0.25, 0.75, 0.75)


def test_many_questions_about_one_tool_are_one_observation():
    questions = split(linked_lessons(), 0.5).questions
    learned = [Prediction(one.id, one.answer) for one in questions if one.answer == questions[0].answer]
    (comparison,) = evaluate(questions, {"before": [], "after": learned}).comparisons
    assert (comparison.only_second, comparison.p_value, comparison.low) == (8, 1, 0)


def test_one_group_cannot_be_split():
    with pytest.raises(BadInput, match="1 group"):
        split([triplet("order", number) for number in range(5)], 0.2)


def test_scores_and_paired_comparisons_match_worked_values():
    questions = split([triplet(f"topic{topic}") for topic in range(40)], 0.5).questions
    runs = {
        name: [Prediction(one.id, one.answer) for one in questions[:right]]
        for name, right in (("positives", 10), ("negatives", 12), ("reasons", 18))
    }
    result = evaluate(questions, runs)
    overall = result.runs["positives"].overall
    assert (overall.accuracy, round(overall.low, 3), round(overall.high, 3)) == (0.5, 0.299, 0.701)
    assert result.runs["positives"].unanswered == 10
    assert sum(one.correct for one in result.runs["reasons"].by_category.values()) == 18
    # 2, 8 and 6 questions gained and none lost: 2 / 2**n, times 1, 3 and 2 by Holm's rule.
    assert [one.p_value for one in result.comparisons] == pytest.approx([0.5, 3 / 128, 2 / 32])
    assert 0 < result.comparisons[1].low < result.comparisons[1].difference == 0.4 < result.comparisons[1].high


def test_reasons_agree_by_wording_and_category():
    question = split(lessons(), 0.4).questions[0]
    (first, reference), (second, _), *_ = question.reasons.items()
    said = {first: reference, second: Rejection(f"{second} sounds odd", "version")}
    agreement = evaluate([question], {"run": [Prediction(question.id, "A", said)]}).runs["run"].reasons
    assert (agreement.given, agreement.word_overlap, agreement.agreeing, agreement.same_category) == (2, 0.5, 0.5, 0.5)


@pytest.mark.parametrize(("ids", "message"), [(["other"], "not in this test"), ([None, None], "twice")])
def test_predictions_for_another_test_are_refused(ids, message):
    question = split(lessons(), 0.4).questions[0]
    with pytest.raises(BadInput, match=message):
        evaluate([question], {"run": [Prediction(key or question.id, "A") for key in ids]})


@pytest.mark.parametrize(
    ("reply", "name"),
    [
        ("b", "get_all"),
        ('<think>{"answer": "A"}</think>{"answer": "C"}', "put"),
        ('{"answer": "B", "reasons": {"A": {"reason": "x"}, "C": {"rea', "get_all"),
        ("The answer is B.", "get_all"),
        ("A good choice is get_all.", "get_all"),
        ("Not `put`.\nUse `get`.", "get"),
        ("A. get\nB. get_all", None),
        ('Task: Read it\n\nTools:\nA. {"name": "get", "descr', None),
        ("D", None),
        ("", None),
    ],
)
def test_an_answer_is_read_only_if_it_settles_on_one_option(reply, name):
    choice = read_choice(reply, [Tool("get"), Tool("get_all"), Tool("put")])
    assert (choice and choice.name) == name


def test_the_command_scores_an_endpoint_beside_a_file(build, dataset, tmp_path):
    def knowing(_, prompt):
        topic = re.search(r"Which (\w+) offers", prompt)[1]
        return json.dumps({"answer": f"find_{topic}"})

    build()
    count = dataset("split", "triplets.jsonl", "-o", ".", "--test-share", 0.67)["questions"]
    write(tmp_path / "first.jsonl", [{"id": one["id"], "answer": "A"} for one in read(tmp_path / "test.jsonl")])
    with scripted_endpoint(knowing) as (url, _):
        options = ["--predictions", "first.jsonl", "--endpoint", url, "--model", "org/m", "--save", "runs"]
        runs = dataset("eval", "test.jsonl", *options)["runs"]
    assert (count, runs["first.jsonl"]["overall"]["accuracy"], runs["org/m"]["overall"]["accuracy"]) == (12, 0.25, 1)
    assert "100.0% (12 of 12" in dataset("eval", "test.jsonl", "--predictions", "runs/org--m.jsonl", as_json=False)
