"""What the ablation puts to a model. Training and test have the same form, in text that any chat template keeps."""

from collections.abc import Sequence

from msgspec import Struct

from rca.training.evaluation.choice_test import Dealer
from rca.training.formats import Ablation, closest_negatives, rejections
from rca.training.records import Task, Tool, Triplet
from rca.training.words import purpose, quote

CHOICE = "Use `"
_LONGEST_TASK, _LONGEST_CONTEXT = 600, 300


class Recipe(Struct):
    """What the three trainings have in common."""

    model: str
    steps: int
    batch_size: int
    learning_rate: float
    bfloat16: bool
    seed: int


class Exercise(Struct):
    prompt: str
    names: list[str]


def exercise(task: Task, options: Sequence[Tool]) -> Exercise:
    tools = [f"`{tool.name}` ({', '.join(tool.properties)}): {purpose(tool)}" for tool in options]
    context = [f"Context: {task.context[-_LONGEST_CONTEXT:]}"] if task.context else []
    lines = [*context, f"Task: {quote(task.description, _LONGEST_TASK)}", "Tools:", *tools]
    return Exercise("\n".join(lines), [tool.name for tool in options])


def lessons(triplets: Sequence[Triplet], ablation: Ablation, seed: int) -> list[tuple[Exercise, str]]:
    """Exercises with their replies. Four tools are offered and two rejected, so that a choice is still left to make."""
    dealer, made = Dealer(triplets, seed), []
    for triplet in triplets:
        negatives = closest_negatives(triplet)
        if options := dealer.deal(triplet, negatives):
            reply = f"{rejections(negatives, ablation)}\n{CHOICE}{triplet.correct_tool.name}`."
            made.append((exercise(triplet.task, options), reply.lstrip()))
    return made
