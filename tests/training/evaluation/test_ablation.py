"""The ablation up to the point where it needs PyTorch. tests/services has the training itself."""

import sys

import pytest
from msgspec.structs import replace

from rca.model.errors import BadInput
from rca.training.evaluation import ablation
from rca.training.evaluation.choice_test import split
from rca.training.evaluation.exercises import Recipe, lessons
from rca.training.evaluation.meaning import conclude
from rca.training.evaluation.scoring import Guessing, Prediction, evaluate
from rca.training.formats import ABLATIONS
from tests.training.samples import triplet

PARTS = split([triplet(f"topic{topic}") for topic in range(200)], 0.5)
RECIPE = Recipe("a/model", 10, 2, 1e-4, False, 0)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "trl", None)
    return lambda train=PARTS.train, recipe=RECIPE: ablation.run(train, PARTS.questions, recipe, tmp_path, print)


def test_the_sets_differ_only_before_the_choice_and_leave_a_choice_to_make():
    for (first, positive), (second, negative), (third, reasoned) in zip(
        *(lessons(PARTS.train, name, 0) for name in ABLATIONS), strict=True
    ):
        assert first == second == third
        assert positive == negative.splitlines()[-1] == reasoned.splitlines()[-1]
        assert (len(set(first.names)), negative.count("Not `"), reasoned.count("only archives")) == (4, 2, 2)


@pytest.mark.parametrize(
    ("right", "conclusion", "sentence"),
    [
        ((30, 50, 52, 80), "reasons help", "beats both"),
        ((30, 50, 80, 82), "only negatives help", "not shown to add"),
        ((30, 50, 80, 50), "only negatives help", "not shown to add"),
        ((30, 50, 54, 58), "no evidence", "beats positives, but not negatives"),
        ((30, 80, 50, 80), "no evidence", "Training on negatives does worse than positives."),
        ((60, 60, 61, 62), "no evidence", "No trained model is shown to beat the untrained one"),
        ((25, 5, 5, 28), "no evidence", "No model is shown to beat guessing"),
    ],
)
def test_the_conclusion_follows_from_the_significant_differences(right, conclusion, sentence):
    runs = {
        name: [Prediction(one.id, one.answer) for one in PARTS.questions[:count]]
        for name, count in zip(("untrained", *ABLATIONS), right, strict=True)
    }
    scores = evaluate(PARTS.questions, runs)
    found, sentences = conclude(replace(scores, guessing=Guessing(0.25, 0.25, 0.25)))
    assert found == conclusion
    assert sentence in " ".join(sentences)
    # Here the correct name is nearly always the longest, so none of these scores shows any skill.
    assert conclude(scores)[0] == "no evidence"


def test_without_the_extra_the_error_says_how_to_install_it(run):
    with pytest.raises(BadInput, match=r"pip install '\.\[training]'"):
        run()


def test_a_test_that_shares_a_tool_with_training_is_refused(run):
    with pytest.raises(BadInput, match="in both training and test"):
        run([*PARTS.train, PARTS.held_out[0]])


def test_a_run_is_not_resumed_with_other_settings_or_data(run, tmp_path):
    with pytest.raises(BadInput, match="extra"):
        run()
    (tmp_path / "untrained").mkdir()
    (tmp_path / "untrained/predictions.jsonl").touch()
    with pytest.raises(BadInput, match="differs in its steps, data"):
        run(PARTS.train[1:], replace(RECIPE, steps=20))
