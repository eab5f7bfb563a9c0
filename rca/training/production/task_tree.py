"""A task as a graph of weighted sub-tasks, so that a run that gets part of the way earns part of the reward."""

import math
from collections import Counter
from collections.abc import Collection
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import msgspec
from msgspec import Struct

from rca.model.errors import BadInput
from rca.yaml_files import read_yaml


class Subtask(Struct, forbid_unknown_fields=True, omit_defaults=True):
    id: str
    weight: float = 1.0
    depends_on: list[str] = []
    tool: str = ""
    """A successful call of this tool also finishes the sub-task."""
    description: str = ""


class TaskTree(Struct, forbid_unknown_fields=True):
    name: str
    subtasks: list[Subtask]
    intent: str = ""
    """The `rca.intent` of the traces that the tree covers; empty for any."""

    def __post_init__(self) -> None:
        by_id = {subtask.id: subtask for subtask in self.subtasks}
        if repeated := [name for name, count in Counter(one.id for one in self.subtasks).items() if count > 1]:
            raise ValueError(f"the sub-task {repeated[0]!r} is there twice")
        if unknown := [name for subtask in self.subtasks for name in subtask.depends_on if name not in by_id]:
            raise ValueError(f"depends_on names {unknown[0]!r}, which is not a sub-task")
        weights = [subtask.weight for subtask in self.subtasks]
        if not 0 < sum(weights) < math.inf or min(weights) < 0:
            raise ValueError("weights must be 0 or more, and at least one must be above 0")
        try:
            order = TopologicalSorter({name: one.depends_on for name, one in by_id.items()}).static_order()
            self.subtasks = [by_id[name] for name in order]
        except CycleError as error:
            raise ValueError(f"the dependencies form a cycle ({' -> '.join(error.args[1])})") from error

    def completion(self, reported: Collection[str], succeeded: Collection[str] = ()) -> float | None:
        """The finished sub-tasks' share of the weight. One counts only if those that it depends on do.

        None if nothing shows that the trace is about this tree.
        """
        finished = {one.id for one in self.subtasks if one.id in reported or (one.tool and one.tool in succeeded)}
        if not finished:
            return None
        earned: dict[str, float] = {}
        for subtask in self.subtasks:
            if subtask.id in finished and all(name in earned for name in subtask.depends_on):
                earned[subtask.id] = subtask.weight
        return sum(earned.values()) / sum(subtask.weight for subtask in self.subtasks)


def load_task_tree(path: Path) -> TaskTree:
    try:
        return msgspec.convert(read_yaml(path).content, TaskTree, strict=False)
    except msgspec.ValidationError as error:
        raise BadInput(
            f"{path} is not a task tree: {error}. See docs/reference/training-data.md for the form."
        ) from error
