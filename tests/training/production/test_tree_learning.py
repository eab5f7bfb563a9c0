import random

from rca.model.rows import CallRow
from rca.storage.selection import Selection
from rca.training.production.task_tree import load_task_tree
from rca.training.production.tree_fitting import Run, fit_tree
from rca.training.production.tree_proposal import finished_runs, propose
from tests.assembly.spans import tool
from tests.cli.test_operations import rca

PLANTED = {"find": (0.1, []), "check": (0.2, ["find"]), "quote": (0.15, ["find"]), "pay": (0.55, ["check", "quote"])}


def planted_runs(seed, count=3000, planted=PLANTED):
    """Agents skip steps, sometimes go on without what a step needs, and chat and search to no effect."""
    chance, runs = random.Random(seed), []
    for number in range(count):
        names = list(planted)
        names[1:3] = chance.sample(names[1:3], 2)
        done, earned = [], {}
        for name in names:
            weight, needs = planted[name]
            is_ready = all(need in earned for need in needs)
            if chance.random() < (0.8 if is_ready else 0.25):
                done.append(name)
                earned |= {name: weight} if is_ready else {}
        for idle in ("chat", "search"):
            if chance.random() < 0.5:
                done.insert(chance.randint(0, len(done)), idle)
        runs.append(Run(done, chance.random() < 0.03 + 0.9 * sum(earned.values()), number))
    return runs


def has_planted_order(fit):
    return {step.name: set(step.depends_on) for step in fit.steps} == {
        name: set(needs) for name, (_, needs) in PLANTED.items()
    }


def test_a_planted_trees_order_and_weights_are_recovered():
    fit = fit_tree(planted_runs(0))
    assert (fit.model, has_planted_order(fit)) == ("fitted", True), fit
    assert all(abs(step.weight - PLANTED[step.name][0]) < 0.06 for step in fit.steps)
    assert all(0 < step.low < step.adds < step.high < step.low + 0.15 for step in fit.steps)


def test_equal_weights_are_proposed_when_they_do_as_well():
    fit = fit_tree(planted_runs(0, 1000, {name: (0.25, needs) for name, (_, needs) in PLANTED.items()}))
    assert (fit.model, {step.weight for step in fit.steps}) == ("equal", {0.25})


def test_no_tree_is_proposed_when_success_is_chance():
    chance = random.Random(0)
    proposal = propose([run._replace(success=chance.random() < 0.5) for run in planted_runs(0, 500)], "refund")
    assert (proposal.yaml, "none is proposed" in proposal.summary) == (None, True)


def test_too_few_outcomes_give_no_tree_and_their_count():
    proposal = propose([Run(["tool a"], True, number) for number in range(30)], "")
    assert (proposal.yaml, "30 are known to have succeeded and 0" in proposal.summary) == (None, True)


def test_steps_are_the_tools_that_succeeded_and_the_reported_subtasks(engine, store_rows):
    calls = [("b", "ok", []), ("a", "failed", []), ("c", "ok", ["approve"]), ("b", "ok", []), ("a", "ok", [])]
    rows = [
        CallRow("a" * 32, str(9 - n), 10**18, name, n, outcome=outcome, subtasks=said, task_success=True)
        for n, (name, outcome, said) in enumerate(calls)
    ]
    store_rows([*rows, CallRow("b" * 32, "0", 10**18, "unfinished", outcome="ok")])
    [run] = finished_runs(engine, Selection())
    assert (list(run.steps), run.success) == (["tool b", "tool c", "said approve", "tool a"], True)


def test_the_command_writes_a_file_that_the_service_reads(service, tmp_path):
    spans = []
    for run in planted_runs(0, 600):
        for position, name in enumerate(run.steps):
            spans.append(tool(name, position, position + 1, f"c{position}", {}, "done"))
            spans[-1].trace_id = f"{run.group + 1:032x}"
            spans[-1].attributes |= {"rca.intent": "yes", "rca.task.success": run.success}
    service.send(spans)
    service.settle()
    assert (
        rca("export", "task-tree", "--intent", "yes", "-o", tmp_path / "t.yaml", "--url", service.url).returncode == 0
    )
    tree = load_task_tree(tmp_path / "t.yaml")
    assert (tree.intent, max(tree.subtasks, key=lambda subtask: subtask.weight).tool) == ("yes", "pay")
    assert rca("export", "task-tree", "--intent", "other", "--url", service.url).returncode == 1
