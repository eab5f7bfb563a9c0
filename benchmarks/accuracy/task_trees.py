"""Learned task trees: a planted one, and one learned from tau-bench's airline runs and scored on other tasks."""

import json
import random
from pathlib import Path
from statistics import mean

from scipy.stats import mannwhitneyu

from rca.training.production.task_tree import Subtask, TaskTree
from rca.training.production.tree_fitting import Run, fit_tree
from tests.training.production.test_tree_learning import PLANTED, has_planted_order, planted_runs

SEEDS = range(500, 600)
FOLDS = 5


def airline_runs(path: Path) -> list[Run]:
    runs = []
    for run in json.loads(path.read_text()):
        results = [message for message in run["traj"] if message["role"] == "tool"]
        steps = dict.fromkeys(result["name"] for result in results if not result["content"].startswith("Error"))
        runs.append(Run(list(steps), run["reward"] == 1, run["task_id"]))
    return runs


def area_under_curve(scored: list[tuple[float, bool]]) -> float:
    good, bad = ([score for score, success in scored if success is wanted] for wanted in (True, False))
    return float(mannwhitneyu(good, bad).statistic) / (len(good) * len(bad))


def main(data: Path) -> None:
    fits = [fit_tree(planted_runs(seed)) for seed in SEEDS]
    print(f"Planted tree, 3,000 runs: its sub-tasks and order in {sum(map(has_planted_order, fits))} of {len(fits)}")
    pairs = [(step, PLANTED.get(step.name, (0,))[0]) for fit in fits for step in fit.steps]
    print(f"  mean error of a weight: {100 * mean(abs(step.weight - true) for step, true in pairs):.1f} points")
    print(f"  intervals that hold the truth: {mean(step.low <= 0.9 * true <= step.high for step, true in pairs):.0%}")
    chance = random.Random(0)
    noise = [[run._replace(success=chance.random() < 0.5) for run in planted_runs(seed, 500)] for seed in SEEDS]
    print(
        f"Success by chance, 500 runs: a tree for {sum(bool(fit_tree(runs).steps) for runs in noise)} of {len(noise)}"
    )

    runs = airline_runs(data / "tau_airline.json")
    scored: dict[str, list[tuple[float, bool]]] = {"learned": [], "its sub-tasks, equal": [], "all tools, equal": []}
    for fold in range(FOLDS):
        train = [run for run in runs if run.group % FOLDS != fold]
        steps = fit_tree(train).steps
        trees = (
            [Subtask(step.name, step.weight, step.depends_on) for step in steps],
            [Subtask(step.name, 1, step.depends_on) for step in steps],
            [Subtask(name) for name in {name for run in train for name in run.steps}],
        )
        for found, subtasks in zip(scored.values(), trees, strict=True):
            tree = TaskTree("airline", subtasks or [Subtask("nothing")])
            found += [(tree.completion(run.steps) or 0, run.success) for run in runs if run.group % FOLDS == fold]
    print(
        "Airline runs, AUC on held-out tasks:",
        {name: round(area_under_curve(found), 2) for name, found in scored.items()},
    )
    print("Learned from all:", fit_tree(runs))
