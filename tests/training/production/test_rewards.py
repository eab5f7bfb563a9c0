import pytest

from rca.model.errors import BadInput
from rca.training.production.rewards import ScoredCall, reward
from rca.training.production.settings import TrainingSettings, Weights
from rca.training.production.task_tree import load_task_tree

TREE = """
name: refund
intent: refund
subtasks:
  - {id: pay, weight: 5, depends_on: [approve]}
  - {id: find, weight: 2, tool: get_order}
  - {id: approve, weight: 3, depends_on: [find]}
"""


def parts(weights=None, trees=(), outcome="ok", **facts):
    earned = reward(ScoredCall("t", "k", "tool", outcome, **facts), weights or Weights(), trees)
    return earned.action, earned.result, earned.task, earned.total


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({"among_candidates": True, "schema_score": 1.0, "task_success": True}, (0.2, 0.5, 0.3, 1.0)),
        ({"among_candidates": True, "schema_score": 0.7, "outcome": "failed"}, (0.2, 0.35, None, 0.55)),
        ({"among_candidates": True, "schema_score": 0.3, "task_success": False}, (0.2, 0.15, 0.0, 0.35)),
        ({"among_candidates": False, "outcome": "failed", "task_success": False}, (-0.2, 0.0, 0.0, -0.2)),
        ({}, (None, 0.5, None, 0.5)),
        ({"schema_score": 1.0, "check_warning": True}, (None, 0.25, None, 0.25)),
        ({"outcome": "interrupted", "among_candidates": True}, (0.2, None, None, 0.2)),
        ({"outcome": "unknown"}, (None, None, None, 0.0)),
        ({"outcome": "failed", "basis": "guess", "schema_score": 0.3, "task_success": True}, (None, None, 0.3, 0.3)),
    ],
)
def test_worked_examples(facts, expected):
    assert parts(**facts) == expected


def test_weights_come_from_the_settings():
    weights = TrainingSettings.parse({"weights": {"action": "0.1", "task": 0.6, "warning_factor": 0.8}}).weights
    assert parts(weights, among_candidates=False, check_warning=True, task_success=True) == (-0.1, 0.4, 0.6, 0.9)


@pytest.mark.parametrize("section", [{"weigths": {}}, {"weights": {"task": -1}}, {"weights": {"task": "nan"}}])
def test_wrong_settings_are_refused(section):
    with pytest.raises(BadInput, match="training settings"):
        TrainingSettings.parse(section)


@pytest.mark.parametrize(
    ("layer", "blameless"), [("llm", False), ("", False), ("routing", True), ("tool", True), ("external", True)]
)
def test_failures_that_are_not_the_models_fault_are_marked(layer, blameless):
    assert reward(ScoredCall("t", "k", "tool", "failed", layer), Weights()).not_model_fault is blameless


@pytest.mark.parametrize(
    ("facts", "task"),
    [
        ({"finished_subtasks": ["find"]}, 0.06),
        ({"finished_subtasks": ["approve"], "succeeded_tools": ["get_order"], "task_success": False}, 0.15),
        ({"finished_subtasks": ["find", "pay"]}, 0.06),
        ({"finished_subtasks": ["find", "approve", "pay"]}, 0.3),
        ({"finished_subtasks": ["find"], "task_success": True}, 0.3),
        ({"finished_subtasks": ["find"], "intent": "booking"}, None),
        ({}, None),
    ],
)
def test_a_finished_subtask_earns_its_share_once_its_dependencies_have(tmp_path, facts, task):
    (tmp_path / "tree.yaml").write_text("\ufeff" + TREE.replace("\n", "\r\n"))
    assert parts(trees=[load_task_tree(tmp_path / "tree.yaml")], **{"intent": "refund"} | facts)[2] == task


@pytest.mark.parametrize(
    ("subtasks", "message"),
    [
        ("[{id: a, depends_on: [b]}, {id: b, depends_on: [a]}]", "cycle"),
        ("[{id: a, depends_on: [c]}]", "not a sub-task"),
        ("[{id: a}, {id: a}]", "twice"),
        ("[]", "above 0"),
        ("[{id: a, weight: .nan}]", "above 0"),
    ],
)
def test_a_broken_tree_is_refused(tmp_path, subtasks, message):
    (tmp_path / "tree.yaml").write_text(f"name: x\nsubtasks: {subtasks}")
    with pytest.raises(BadInput, match=message):
        load_task_tree(tmp_path / "tree.yaml")
