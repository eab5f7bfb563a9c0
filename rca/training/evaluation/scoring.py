"""Scores answers to the choice test, and compares runs question by question."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean

import msgspec
import numpy as np
from msgspec import Struct
from scipy.stats import binomtest

from rca.chat import ChatModel, json_in
from rca.model.errors import BadInput
from rca.training.evaluation.choice_test import Question, Rejection, length_places
from rca.training.prompts import choice_prompt, option_named, read_choice
from rca.training.records import CATEGORIES, DIFFICULTIES
from rca.training.words import content_words, overlap

AGREEING_OVERLAP = 0.3


class Prediction(Struct):
    id: str
    answer: str | None
    """An option's letter or name, or a reply that settles on one."""
    reasons: dict[str, Rejection | str] = {}
    """The reason given for rejecting each other option, by that option's letter or name."""


class Accuracy(Struct):
    """The share of right answers, with its 95% Wilson interval."""

    correct: int
    total: int
    accuracy: float
    low: float
    high: float


class ReasonAgreement(Struct):
    expected: int
    given: int
    word_overlap: float | None
    """The mean F1 of content words, over the reasons given."""
    agreeing: float | None
    same_category: float | None


class Score(Struct):
    overall: Accuracy
    unanswered: int
    by_difficulty: dict[str, Accuracy]
    by_category: dict[str, Accuracy]
    reasons: ReasonAgreement


class PairedDifference(Struct):
    first: str
    second: str
    only_first: int
    only_second: int
    difference: float
    """The second run's accuracy less the first's, with a paired bootstrap's 95% interval."""
    low: float
    high: float
    p_value: float
    """An exact sign-flip test, with Holm's correction for the number of comparisons."""


class Guessing(Struct):
    """What can be scored without reading the task."""

    chance: float
    by_position: float
    """Always the same place in the list; the best such place."""
    by_name_length: float
    """Always the shortest name, or the second shortest, and so on; the best of these."""


class Evaluation(Struct):
    runs: dict[str, Score]
    comparisons: list[PairedDifference]
    guessing: Guessing


def predict(questions: Iterable[Question], model: ChatModel) -> Iterator[Prediction]:
    for question in questions:
        reply = model.ask(choice_prompt(question.task, question.options, with_reasons=True))
        choice = read_choice(reply, question.options)
        try:
            reasons = msgspec.convert(json_in(reply).get("reasons"), dict[str, Rejection | str])
        except msgspec.ValidationError:
            reasons = {}
        yield Prediction(question.id, choice.name if choice else None, reasons)


def evaluate(questions: Sequence[Question], runs: Mapping[str, Iterable[Prediction]], seed: int = 0) -> Evaluation:
    """A question with no readable answer counts as wrong."""
    if not questions:
        raise BadInput("The test has no questions. Make one with `rca dataset split`.")
    scores, right = {}, {}
    for name, predictions in runs.items():
        answers = _by_question(name, predictions, questions)
        choices = [read_choice(answers[one.id].answer or "", one.options) for one in questions]
        right[name] = [bool(tool and tool.name == one.answer) for one, tool in zip(questions, choices, strict=True)]
        scores[name] = Score(
            _accuracy(right[name]),
            choices.count(None),
            _accuracy_by(DIFFICULTIES, [one.difficulty for one in questions], right[name]),
            _accuracy_by(CATEGORIES, [one.category for one in questions], right[name]),
            _agreement(questions, answers),
        )
    tools = [one.answer for one in questions]
    comparisons = [_compare(first, second, right, tools, seed) for first, second in itertools.combinations(right, 2)]
    adjusted = 0.0
    for rank, comparison in enumerate(sorted(comparisons, key=lambda one: one.p_value)):
        comparison.p_value = adjusted = min(1.0, max(adjusted, comparison.p_value * (len(comparisons) - rank)))
    return Evaluation(scores, comparisons, _guessing(questions))


def _guessing(questions: Sequence[Question]) -> Guessing:
    positions = Counter(at for one in questions for at, tool in enumerate(one.options) if tool.name == one.answer)
    lengths = [length_places(one.answer, one.options) for one in questions]
    return Guessing(
        fmean(1 / len(one.options) for one in questions),
        max(positions.values()) / len(questions),
        max(fmean((place in places) / len(places) for places in lengths) for place in set().union(*lengths)),
    )


def _by_question(run: str, predictions: Iterable[Prediction], questions: Sequence[Question]) -> dict[str, Prediction]:
    blanks = {one.id: Prediction(one.id, None) for one in questions}
    given: dict[str, Prediction] = {}
    for prediction in predictions:
        if prediction.id in given:
            raise BadInput(f"The run {run} answers question {prediction.id} twice. Keep one answer a question.")
        if prediction.id not in blanks:
            raise BadInput(f"The run {run} answers {prediction.id}, which is not in this test. Check both files.")
        given[prediction.id] = prediction
    return blanks | given


def _accuracy(right: Sequence[bool]) -> Accuracy:
    interval = binomtest(sum(right), len(right)).proportion_ci(method="wilson")
    return Accuracy(sum(right), len(right), fmean(right), float(interval.low), float(interval.high))


def _accuracy_by(order: Sequence[str], labels: Sequence[str], right: Sequence[bool]) -> dict[str, Accuracy]:
    return {
        name: _accuracy([hit for label, hit in zip(labels, right, strict=True) if label == name])
        for name in order
        if name in labels
    }


def _agreement(questions: Sequence[Question], answers: Mapping[str, Prediction]) -> ReasonAgreement:
    overlaps, categories = [], []
    for question in questions:
        # Every reason names the tools, which says nothing about agreement.
        names = content_words(" ".join(tool.name for tool in question.options))
        given = {
            tool.name: Rejection(said) if isinstance(said, str) else said
            for label, said in answers[question.id].reasons.items()
            if (tool := option_named(label, question.options))
        }
        for name, reference in question.reasons.items():
            if name in given:
                overlaps.append(overlap(*(content_words(one.reason) - names for one in (reference, given[name]))))
                if given[name].category:
                    categories.append(given[name].category == reference.category)
    return ReasonAgreement(
        sum(len(question.reasons) for question in questions),
        len(overlaps),
        fmean(overlaps) if overlaps else None,
        fmean(value >= AGREEING_OVERLAP for value in overlaps) if overlaps else None,
        fmean(categories) if categories else None,
    )


def _compare(
    first: str, second: str, right: Mapping[str, list[bool]], tools: Sequence[str], seed: int
) -> PairedDifference:
    """Questions with the same correct tool tend to be won or lost together, so each tool is one observation."""
    changes = np.array(right[second], dtype=int) - np.array(right[first], dtype=int)
    lost, gained = int((changes < 0).sum()), int((changes > 0).sum())
    _, tool_of, sizes = np.unique(tools, return_inverse=True, return_counts=True)
    net = np.bincount(tool_of, changes).astype(int)
    kinds, counts = np.unique(np.column_stack([net, sizes]), axis=0, return_counts=True)
    draws = np.random.default_rng(seed).multinomial(len(net), counts / len(net), size=10_000) @ kinds
    low, high = np.quantile(draws[:, 0] / draws[:, 1], [0.025, 0.975])
    # The chance of each total gain, if every tool's net change were as likely to be a loss as a gain.
    chances = np.ones(1)
    for change in abs(net[net != 0]):
        chances = (np.pad(chances, (0, change)) + np.pad(chances, (change, 0))) / 2
    p_value = min(1.0, 2 * float(chances[: min(net[net > 0].sum(), -net[net < 0].sum()) + 1].sum()))
    return PairedDifference(first, second, lost, gained, float(changes.mean()), float(low), float(high), p_value)
