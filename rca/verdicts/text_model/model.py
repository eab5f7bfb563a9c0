"""Answers two questions about a text: is it a failure, and whose."""

import math
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import chain, groupby, repeat
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rca.verdicts.text_model.features import CAUSES, KINDS, Words, context_of, pairs_of, runs_of, scale_of

WEIGHTS = Path(__file__).with_name("weights.npz")
STEP = 0.04
"""Weights are stored as whole multiples of this."""

_REMEMBERED = 10_000
_DECIDING_WORDS = 5


class Guess(Struct, frozen=True, gc=False):
    layer: str
    fault_type: str
    confidence: float
    words: str
    """The words that weighed most for this cause, in the text's order."""


class TextModel:
    """Logistic regression. Each answer is remembered by template, and each word's weight by word."""

    def __init__(self, names: list[str], weights: NDArray[np.float32]) -> None:
        """`weights` has a row a name: a column a kind of tool, then the causes without and with the model's code."""
        self._rows = {name: row for row, name in enumerate(names)}
        self._weights = np.vstack([weights, np.zeros_like(weights[:1])])
        # Most good results are weighed, and for so few numbers a dict is faster than NumPy.
        self._of_kind = cache(
            lambda kind: dict(filter(itemgetter(1), zip(names, weights[:, kind].tolist(), strict=True)))
        )
        self._causes_of_word = lru_cache(_REMEMBERED)(self._weigh_causes)
        self.failure_chance = lru_cache(_REMEMBERED)(self._failure_chance)
        self.cause = lru_cache(_REMEMBERED)(self._cause)

    def _failure_chance(self, words: Words, kind: int) -> float:
        weight, zeros = self._of_kind(kind).get, repeat(0.0)
        score = sum(map(weight, chain(words, pairs_of(words)), zeros)) * scale_of(words)
        return 0.5 + math.tanh((score + sum(map(weight, context_of(words), zeros))) / 2) / 2

    def _rows_of(self, names: Iterable[str]) -> list[int]:
        """The last row, of zeros, stands for every name that no example had."""
        return list(map(self._rows.get, names, repeat(-1)))

    def _weigh_causes(self, word: str) -> Any:
        runs, share = runs_of(word)
        return self._weights[self._rows.get(word, -1)] + share * self._weights.take(self._rows_of(runs), 0).sum(0)

    def _cause(self, words: Words, runs_code: bool, exit_code: int) -> Guess:
        first = len(KINDS) + runs_code * len(CAUSES)
        columns = slice(first, first + len(CAUSES))
        by_word = np.array(list(map(self._causes_of_word, words)))[:, columns]
        halves = self._weights.take(self._rows_of(pairs_of(words)), 0)[:, columns] / 2
        by_word[:-1] += halves
        by_word[1:] += halves
        context = self._weights.take(self._rows_of(context_of(words, exit_code)), 0)[:, columns]
        scores = by_word.sum(0) * scale_of(words) + context.sum(0)
        best = int(scores.argmax())
        confidence = 1 / float(np.exp(scores - scores[best]).sum())
        return Guess(*CAUSES[best], round(confidence, 2), _deciding(words, by_word[:, best].tolist()))


def _deciding(words: Words, weights: list[float]) -> str:
    legible = [at for at, word in enumerate(words) if word.isalnum() and weights[at] > 0]
    chosen = sorted(sorted(legible, key=weights.__getitem__)[-_DECIDING_WORDS:])
    runs = ([words[at] for _, at in run] for _, run in groupby(enumerate(chosen), lambda pair: pair[1] - pair[0]))
    return ", ".join(dict.fromkeys(("" if run[0] >= "\u3040" else " ").join(run) for run in runs))


@cache
def shipped_model() -> TextModel:
    with np.load(WEIGHTS) as stored:
        return TextModel(
            stored["names"].tobytes().decode().split("\n"), stored["weights"].astype(np.float32, "C") * STEP
        )
