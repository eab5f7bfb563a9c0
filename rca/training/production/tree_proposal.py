"""A task tree for an intent, learned from its stored traces, for a person to adopt."""

import msgspec
import yaml
from msgspec import Struct

from rca.storage.engine import Engine
from rca.storage.measures import GUESSED, Measure
from rca.storage.selection import Selection
from rca.training.production.task_tree import Subtask, TaskTree
from rca.training.production.tree_fitting import FEWEST_OF_EACH, Fit, Run, Step, fit_tree

_MOST_TRACES = 10_000
_TOOL, _REPORTED = "tool ", "said "
_FINISHED = f"""arrayConcat(
    if(outcome = 'ok' AND NOT {GUESSED} AND tool != '', [concat('{_TOOL}', tool)], []),
    arrayMap(name -> concat('{_REPORTED}', name), subtasks))"""
_SUMMARIES = {
    "none": "No tree predicts success better than the average does, so none is proposed.",
    "equal": "Equal weights predict success as well as fitted ones, so they are proposed.",
    "fitted": "The weights are in proportion to what each sub-task adds to the chance of success.",
}


class Proposal(Struct):
    traces: int
    successes: int
    summary: str
    fit: Fit
    yaml: str | None
    """The file for the setting `training.task_trees`, or None if there is no evidence for any tree."""


def finished_runs(engine: Engine, calls: Selection) -> list[Run]:
    query = calls.only("task_success IS NOT NULL").select(
        f"arrayDistinct(arrayFlatten(arraySort(groupArray((position, {_FINISHED}))).2))",
        "max(task_success)",
        "cityHash64(if(any(session_id) = '', trace_id, any(session_id))) % 1000000007",
        Measure.LAST_NS,
        by=["trace_id"],
        then=f"ORDER BY last_ns DESC, trace_id LIMIT {_MOST_TRACES}",
    )
    return [Run(steps, bool(success), group) for _, steps, success, group, _ in engine.rows(*query)]


def propose(runs: list[Run], intent: str) -> Proposal:
    successes = sum(run.success for run in runs)
    if min(successes, len(runs) - successes) < FEWEST_OF_EACH:
        summary = (
            f"Of these traces, {successes} are known to have succeeded and {len(runs) - successes} to have failed. "
            f"A tree needs {FEWEST_OF_EACH} of each. Send `task_success` as feedback, or check the intent."
        )
        return Proposal(len(runs), successes, summary, Fit("none", {}, []), None)
    fit = fit_tree(runs)
    summary = f"Learned from {len(runs):,} traces, of which {successes:,} succeeded. {_SUMMARIES[fit.model]}"
    if not fit.steps:
        return Proposal(len(runs), successes, summary, fit, None)
    reported = {step.name.removeprefix(_REPORTED) for step in fit.steps if step.name.startswith(_REPORTED)}
    tree = TaskTree(intent or "tasks", [_subtask(step, reported) for step in fit.steps], intent)
    errors = ", ".join(f"{model} {error:.3f}" for model, error in fit.errors.items())
    text = yaml.safe_dump(msgspec.to_builtins(tree), sort_keys=False, allow_unicode=True, width=120)
    return Proposal(len(runs), successes, summary, fit, f"# {summary}\n# Held-out error by weights: {errors}.\n{text}")


def _subtask(step: Step, reported: set[str]) -> Subtask:
    def id_of(name: str) -> str:
        bare = name.partition(" ")[2]
        return name if name.startswith(_TOOL) and bare in reported else bare

    measured = (
        f"Adds {100 * step.adds:.0f} points to the chance of success ({100 * step.low:.0f} to {100 * step.high:.0f})."
    )
    return Subtask(
        id_of(step.name),
        round(100 * step.weight, 1),
        [id_of(name) for name in step.depends_on],
        tool=step.name.removeprefix(_TOOL) if step.name.startswith(_TOOL) else "",
        description="Every trace does it, so its part cannot be measured." if step.done_in == 1 else measured,
    )
