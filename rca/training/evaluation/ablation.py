"""Trains one model on each of the three sets, and has them and the untrained one take the choice test."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path

from msgspec.structs import asdict

from rca.model.errors import BadInput
from rca.model.text import digest
from rca.training.evaluation.choice_test import Question, tool_keys
from rca.training.evaluation.exercises import CHOICE, Recipe, exercise, lessons
from rca.training.evaluation.meaning import UNTRAINED, Conclusion, conclude
from rca.training.evaluation.scoring import Evaluation, Prediction, evaluate
from rca.training.files import read_records, write_records
from rca.training.formats import ABLATIONS
from rca.training.records import Triplet

_QUESTIONS_AT_ONCE = 32


class Result(Evaluation):
    recipe: Recipe
    conclusion: Conclusion
    meaning: list[str]


def run(
    train: Sequence[Triplet], questions: Sequence[Question], recipe: Recipe, folder: Path, say: Callable[[str], None]
) -> Result:
    """Do whatever the folder does not hold yet."""
    _check(train, questions)
    _claim(folder, asdict(recipe) | {"data": digest(train, questions)})
    if missing := [name for name in ("torch", "trl", "peft") if not find_spec(name)]:
        raise BadInput(
            f"Training needs the `training` extra ({', '.join(missing)} not found). "
            "In toolrca's folder, run: pip install '.[training]'"
        )
    from rca.training.evaluation.finetuning import LocalModel

    # Questions of like length need the least padding.
    asked = sorted(((one.id, exercise(one.task, one.options)) for one in questions), key=lambda one: len(one[1].prompt))
    runs = {}
    for ablation in (None, *ABLATIONS):
        name = ablation or UNTRAINED
        adapter, saved = folder / name / "adapter", folder / name / "predictions.jsonl"
        if ablation and not adapter.exists():
            say(f"{name}: training")
            LocalModel(recipe).train(lessons(train, ablation, recipe.seed), adapter)
        answers = runs[name] = list(read_records(saved, Prediction)) if saved.exists() else []
        model = None
        while batch := asked[len(answers) : len(answers) + _QUESTIONS_AT_ONCE]:
            model = model or LocalModel(recipe, adapter if ablation else None)
            # A model that was taught to reject tools first may do so here too.
            opening = "" if ablation in ("negatives", "reasons") else CHOICE
            chosen = model.choose([one for _, one in batch], opening)
            answers += [Prediction(key, tool) for (key, _), tool in zip(batch, chosen, strict=True)]
            write_records(saved, answers)
            say(f"{name}: {len(answers)} of {len(asked)} questions answered")
        del model
    scores = evaluate(questions, runs, recipe.seed)
    return Result(scores.runs, scores.comparisons, scores.guessing, recipe, *conclude(scores))


def _check(train: Sequence[Triplet], questions: Sequence[Question]) -> None:
    if not questions or not lessons(train, "positives", 0):
        raise BadInput("The ablation needs questions, and triplets of four tools or more. Split a larger set.")
    trained = {key for one in train for tool in one.tools for key in tool_keys(tool)}
    if shared := [tool.name for one in questions for tool in one.options if trained.intersection(tool_keys(tool))]:
        raise BadInput(f"The tool {shared[0]} is in both training and test. Make both files with `rca dataset split`.")


def _claim(folder: Path, settings: dict[str, object]) -> None:
    """Refuse to go on from a run that had other settings or data."""
    path = folder / "settings.json"
    earlier = next(read_records(path, dict[str, object]), {}) if any(folder.glob("*/predictions.jsonl")) else settings
    if changed := [name.replace("_", " ") for name in settings if earlier.get(name) != settings[name]]:
        raise BadInput(f"{folder} holds a run that differs in its {', '.join(changed)}. Choose another --out.")
    write_records(path, [settings])
