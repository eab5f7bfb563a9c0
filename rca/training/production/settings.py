"""The `training` section of the service's settings."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from rca.model.errors import BadInput
from rca.training.production.task_tree import TaskTree, load_task_tree

_Share = Annotated[float, Meta(ge=0, le=1)]


class Weights(Struct, frozen=True, forbid_unknown_fields=True):
    action: float = 0.2
    result: float = 0.5
    task: float = 0.3
    warning_factor: _Share = 0.5
    """The `result` reward is multiplied by this when a business check gave a warning."""

    def __post_init__(self) -> None:
        if not all(0 <= weight < math.inf for weight in (self.action, self.result, self.task)):
            raise ValueError("a weight must be a number, 0 or more")


class TrainingSettings(Struct, frozen=True, forbid_unknown_fields=True):
    weights: Weights = Weights()
    task_trees: list[str] = []
    review_share: _Share = 0.1
    seed: int = 0

    @classmethod
    def parse(cls, section: Mapping[str, Any]) -> "TrainingSettings":
        try:
            return msgspec.convert(section, cls, strict=False)
        except msgspec.ValidationError as error:
            raise BadInput(f"The training settings are wrong: {error}. See docs/reference/training-data.md.") from error

    def load_task_trees(self) -> list[TaskTree]:
        return [load_task_tree(Path(name).expanduser()) for name in self.task_trees]
