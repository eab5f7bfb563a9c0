"""Workflows as written in YAML: the shipped file, overlaid by the user's."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from rca.detectors.registry import DETECTORS, known_name
from rca.model.errors import BadInput
from rca.remediation.audience import Audience, WrittenWhere
from rca.remediation.destinations.base import Destination
from rca.shipped import RULES
from rca.watching import WatchedFile
from rca.yaml_files import read_yaml

FILE_NAME = "workflows.yaml"
MAXIMUM_BYTES = 256 * 1024


class _Step(Struct, tag_field="do", forbid_unknown_fields=True, kw_only=True):
    approval: bool = False
    attempts: Annotated[int, Meta(ge=1, le=100)] = 10

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)


class OpenTicket(_Step, tag="ticket"):
    """Keep the built-in ticket in step with the finding."""


class Send(_Step, tag="send"):
    to: str = ""

    @property
    def name(self) -> str:
        return f"send to {self.to}"


class Freeze(_Step, tag="freeze"):
    """Hold the tool's routing weight where it is."""


class StartExperiment(_Step, tag="experiment"):
    share: Annotated[float, Meta(gt=0, le=0.5)] = 0.1
    factor: Annotated[float, Meta(gt=0, lt=1)] = 0.5
    days: Annotated[float, Meta(gt=0, le=365)] = 14


class FallBack(_Step, tag="fallback"):
    use: Annotated[str, Meta(min_length=1)]
    minutes: Annotated[float, Meta(gt=0, le=7 * 24 * 60)] = 60

    @property
    def name(self) -> str:
        return f"fallback to {self.use}"


Step = OpenTicket | Send | Freeze | StartExperiment | FallBack


class Workflow(Struct, forbid_unknown_fields=True, kw_only=True):
    description: str = ""
    detectors: list[str] = []
    subjects: list[str] = []
    where: WrittenWhere = []
    enabled: bool = True
    dry_run: bool = False
    steps: Annotated[list[Step], Meta(min_length=1, max_length=50)]

    def __post_init__(self) -> None:
        Audience.of(self.where)
        if not self.subjects and any(isinstance(step, FallBack) for step in self.steps):
            raise ValueError("a fallback step needs `subjects`, the tools that it stands in for")
        about = {DETECTORS[name].about if known_name(name) in DETECTORS else "tools" for name in self.detectors}
        routes = any(isinstance(step, Freeze | StartExperiment | FallBack) for step in self.steps)
        if routes and about != {"tools"}:
            raise ValueError("a policy step needs `detectors`, all of them about tools")

    def answered(self, detector: str, subjects: list[str]) -> list[str]:
        """Those of a finding's subjects that this workflow is for."""
        if not self.enabled or (self.detectors and detector not in self.detectors):
            return []
        return [name for name in subjects if any(fnmatchcase(name, pattern) for pattern in self.subjects or ["*"])]


class _File(Struct, forbid_unknown_fields=True):
    workflows: dict[str, dict[str, Any]] | None = None


def load_workflows(user_file: Path | None, destinations: Mapping[str, Destination]) -> dict[str, Workflow]:
    """A user's keys replace those of the shipped workflow with the same name."""
    written = _read(RULES / FILE_NAME)
    if user_file is not None:
        for name, keys in _read(user_file).items():
            written[name] = written.get(name, {}) | keys
    workflows: dict[str, Workflow] = {}
    for name, keys in written.items():
        try:
            workflows |= _per_destination(name, msgspec.convert(keys, Workflow), destinations)
        except (msgspec.ValidationError, BadInput) as error:
            raise BadInput(f"{user_file}: workflow {name!r}: {error}. See docs/reference/workflows.md.") from None
    return workflows


def _read(path: Path) -> dict[str, dict[str, Any]]:
    content = read_yaml(path, MAXIMUM_BYTES, switches=("approval", "dry_run", "enabled")).content
    try:
        return msgspec.convert(content or {}, _File).workflows or {}
    except msgspec.ValidationError as error:
        raise BadInput(f"{path} is not a workflow file: {error}. See docs/reference/workflows.md.") from None


def _per_destination(name: str, workflow: Workflow, destinations: Mapping[str, Destination]) -> dict[str, Workflow]:
    """A `send` that names no destination makes one workflow for each, so that an outage of one delays no other."""
    targets = {step.to for step in workflow.steps if isinstance(step, Send)}
    if unknown := sorted(targets - {"", *destinations}):
        raise BadInput(f"there is no destination {unknown[0]!r}; add it under `destinations` in the config file")
    if "" not in targets:
        return {name: workflow}
    replace = msgspec.structs.replace
    return {
        f"{name}/{to}": replace(
            workflow,
            steps=[replace(step, to=step.to or to) if isinstance(step, Send) else step for step in workflow.steps],
        )
        for to, destination in destinations.items()
        if destination.automatic
    }


WorkflowBook = WatchedFile[dict[str, Workflow]]


def watch_workflows(folder: Path | None, destinations: Mapping[str, Destination]) -> WorkflowBook:
    return WatchedFile(folder and folder / FILE_NAME, lambda file: load_workflows(file, destinations))
