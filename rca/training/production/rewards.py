"""The reward of one call: for the choice, for the result and for the task."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from rca.training.production.settings import Weights
from rca.training.production.task_tree import TaskTree


class ScoredCall(Struct, gc=False):
    """The facts that a reward is made of."""

    trace_id: str
    call_key: str
    tool: str
    outcome: str
    layer: str = ""
    among_candidates: bool | None = None
    schema_score: float | None = None
    check_warning: bool = False
    task_success: bool | None = None
    intent: str = ""
    finished_subtasks: list[str] = []
    succeeded_tools: list[str] = []
    """The tools with a successful call anywhere in the trace."""
    basis: str = ""
    repeat_of: str = ""


class Reward(Struct, gc=False):
    trace_id: str
    call_key: str
    tool: str
    action: float | None
    result: float | None
    task: float | None
    total: float
    outcome: str
    layer: str | None
    not_model_fault: bool
    """The call failed in the router, the tool or a dependency, or on its input. False too if the layer is unknown."""
    basis: str | None


def reward(call: ScoredCall, weights: Weights, trees: Sequence[TaskTree] = ()) -> Reward:
    if call.basis == "guess":
        call = replace(call, outcome="unknown", layer="", schema_score=None)
    action = _weighted(weights.action, None if call.among_candidates is None else 1 if call.among_candidates else -1)
    quality = call.schema_score if call.schema_score is not None else {"ok": 1.0, "failed": 0.0}.get(call.outcome)
    result = _weighted(weights.result * (weights.warning_factor if call.check_warning else 1), quality)
    task = _weighted(weights.task, _completion(call, trees))
    if call.repeat_of:
        action, result, task = (part and min(part, 0.0) for part in (action, result, task))
    total = round(sum((part for part in (action, result, task) if part is not None), 0.0), 6)
    blameless = call.outcome == "failed" and call.layer not in ("", "llm")
    return Reward(
        call.trace_id,
        call.call_key,
        call.tool,
        action,
        result,
        task,
        total,
        call.outcome,
        call.layer or None,
        blameless,
        call.basis or None,
    )


def _weighted(weight: float, value: float | None) -> float | None:
    return None if value is None else round(weight * value, 6)


def _completion(call: ScoredCall, trees: Sequence[TaskTree]) -> float | None:
    if call.task_success:
        return 1.0
    for intent in dict.fromkeys((call.intent, "")):
        for tree in trees:
            if (
                tree.intent == intent
                and (share := tree.completion(call.finished_subtasks, call.succeeded_tools)) is not None
            ):
                return share
    return None if call.task_success is None else 0.0
