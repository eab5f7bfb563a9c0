"""The records that training data is made of. Their JSON form is the export format."""

from typing import Any, Literal, get_args

from msgspec import Struct

from rca.model.text import digest

Category = Literal["resource", "permission", "version", "semantic", "parameter", "precondition"]
Difficulty = Literal["easy", "medium", "hard"]
Source = Literal["production", "synthetic"]

CATEGORIES: tuple[Category, ...] = get_args(Category)
DIFFICULTIES: tuple[Difficulty, ...] = get_args(Difficulty)
SOURCES: tuple[Source, ...] = get_args(Source)


class Tool(Struct):
    name: str
    description: str = ""
    parameters: dict[str, Any] = {}

    @property
    def properties(self) -> dict[str, dict[str, Any]]:
        """The schema of each parameter. Schemas come from traces, so any part may have the wrong type."""
        found = self.parameters.get("properties")
        if not isinstance(found, dict):
            return {}
        return {name: schema if isinstance(schema, dict) else {} for name, schema in found.items()}

    @property
    def required(self) -> list[str]:
        found = self.parameters.get("required")
        return [name for name in found if isinstance(name, str)] if isinstance(found, list) else []


class CorrectTool(Tool):
    arguments: str = ""
    """The right call's arguments as JSON text; empty if they are not known."""


class RejectedTool(Tool, kw_only=True):
    rejection_reason: str
    rejection_category: Category
    arguments: str = ""
    """The wrong call's arguments as JSON text; empty if the tool was never called."""
    evidence: str = ""
    """What the trace showed: the feedback, the correction or the error."""
    offered: bool = True
    """False for a tool that the model called although it was not among its tools."""
    similarity: float = 0.0
    """Cosine similarity to the correct tool; 0 where no embedding was used."""


class Task(Struct):
    description: str
    context: str = ""


class Metadata(Struct):
    difficulty: Difficulty
    source: Source
    trace_id: str = ""
    human_verified: bool = False
    method: str = ""
    """How it was found: `feedback`, `correction` or `recovery` in production, `definitions` or `model` in a corpus."""
    origin: str = ""
    """The wrong call's key, or the task's id in its corpus."""
    disagreements: list[str] = []
    review_score: int = 0
    """A person's score from 1 to 5; 0 if there is none."""


class Triplet(Struct):
    id: str
    task: Task
    correct_tool: CorrectTool
    rejected_tools: list[RejectedTool]
    metadata: Metadata

    @property
    def tools(self) -> list[Tool]:
        return [self.correct_tool, *self.rejected_tools]

    @property
    def disputed(self) -> bool:
        return bool(self.metadata.disagreements) and not self.metadata.human_verified


class ArgumentPair(Struct):
    """Arguments that a tool refused, and the ones it then accepted."""

    id: str
    task: Task
    tool: Tool
    chosen: str
    rejected: str
    reason: str
    trace_id: str = ""
    task_success: bool | None = None
    """Accepted arguments are not always the right ones; this says whether the task went well."""

    @property
    def disputed(self) -> bool:
        """A pair is never disputed, because the tool itself refused one call and accepted the other."""
        return False


def plain_text(text: str) -> str:
    """The form in which two texts count as the same: case and spacing aside."""
    return " ".join(text.casefold().split())


def new_triplet(task: Task, correct: CorrectTool, rejected: list[RejectedTool], metadata: Metadata) -> Triplet:
    """Make a triplet whose id follows from its task and tools, so that duplicates and later exports share a review."""
    names = sorted(tool.name for tool in rejected)
    lesson = digest(plain_text(task.description), plain_text(task.context), correct.name, *names)
    return Triplet(lesson, task, correct, rejected, metadata)
