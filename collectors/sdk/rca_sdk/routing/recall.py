"""Scores a query's similarity to each tool. The constants were chosen on held-out examples: see docs/accuracy.md."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rca_sdk.routing import risk
from rca_sdk.routing.embeddings import Embedder, Vectors, unit
from rca_sdk.routing.ngrams import NgramIndex, count_ngrams
from rca_sdk.tools import Tool

NGRAM_SHARE = 0.5
BREADTH_RANGE = (0.8, 1.25)
SCARCITY_POWER = 0.3
DEFINITION_REPEATS = 3
EXAMPLES_PER_TOOL = 100
TEXT_CHARACTERS = 2_000
RISK_FOLDS = 4
RISK_TRIALS = 1_000

_NAME_BREAK = re.compile(r"[_\-./]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


class Recall:
    """An index of tools. It never changes, so threads share it and a new one can replace it whole."""

    def __init__(self, tools: Sequence[Tool], learned: Mapping[str, Sequence[str]], embedder: Embedder) -> None:
        self._embedder = embedder
        texts = [_texts_of(tool, learned.get(tool.name, ())) for tool in tools]
        vectors = embedder.kept([text for own in texts for text in own])
        groups = np.split(vectors, np.cumsum([len(own) for own in texts])[:-1])
        self._index = _Index(texts, groups)
        self.risk_coefficients = risk.fit(islice(_held_out_examples(texts, groups), RISK_TRIALS))

    def similarities(self, query: str) -> tuple[NDArray[np.float64], str]:
        """One figure for each tool, and what went wrong if only n-grams could be used."""
        query = query[:TEXT_CHARACTERS]
        if not query.strip():
            return self._index.similarities(query, None), ""
        try:
            return self._index.similarities(query, self._embedder.fresh([query])[0]), ""
        except Exception as error:
            problem = f"The query could not be embedded, so only its n-grams were matched: {error!r:.300}"
            return self._index.similarities(query, None), problem


class _Index:
    def __init__(self, texts: Sequence[Sequence[str]], groups: Sequence[Vectors]) -> None:
        """Each tool has its definition and then its examples, as texts and as vectors."""
        documents = [" ".join([*[own[0]] * (DEFINITION_REPEATS if own[1:] else 1), *own[1:]]) for own in texts]
        self._ngrams = NgramIndex([count_ngrams(document) for document in documents], [len(own) for own in texts])
        self._profiles = np.stack([_profile(own) for own in groups])
        self._breadths = _breadths(groups)

    def similarities(self, query: str, vector: Vectors | None) -> NDArray[np.float64]:
        spelling = self._ngrams.similarities(query)
        if vector is None:
            return spelling
        # Unlike `@`, einsum wakes no BLAS threads to compete with the model's.
        meaning = np.einsum("ij,j->i", self._profiles, vector)
        return np.asarray(self._breadths * ((1 - NGRAM_SHARE) * meaning + NGRAM_SHARE * spelling))


def _held_out_examples(texts: list[list[str]], groups: list[Vectors]) -> Iterator[tuple[NDArray[np.float64], int]]:
    """Each example's similarities in an index that lacks it, and the position of its tool."""
    for fold in range(RISK_FOLDS):
        held = [[n for n in range(1, len(own)) if (n + tool) % RISK_FOLDS == fold] for tool, own in enumerate(texts)]
        if any(held):
            rest = [[text for n, text in enumerate(own) if n not in out] for own, out in zip(texts, held, strict=True)]
            index = _Index(rest, [np.delete(own, out, axis=0) for own, out in zip(groups, held, strict=True)])
            for tool, out in enumerate(held):
                yield from ((index.similarities(texts[tool][n], groups[tool][n]), tool) for n in out)


def _profile(vectors: Vectors) -> Vectors:
    """One vector for a tool, from those of its definition (the first) and its examples.

    A ridge fit that scores all of them alike: unlike in a mean, near-duplicate examples share one vote.
    """
    votes = np.linalg.solve(vectors @ vectors.T + np.eye(len(vectors)), np.ones(len(vectors)))
    return unit(votes @ vectors)


def _breadths(groups: Sequence[Vectors]) -> NDArray[np.float64]:
    """A factor for each tool: 1 for a typical one, more where its examples are more varied or fewer.

    Such a tool's queries lie further from its profile, so by plain cosine it would lose them to its rivals, which
    would then be the only ones to gain examples.
    """
    sizes = np.array([len(own) for own in groups], dtype=np.float64)
    if sizes.max() == 1:
        return np.ones(len(groups))
    pair_sums = np.array([np.square(own.sum(axis=0)).sum() - np.square(own).sum() for own in groups])
    mean_cosines = np.maximum(pair_sums / np.maximum(sizes * (sizes - 1), 1), 0)

    def fit_length(cosine: Any) -> Any:
        """The length of the ridge fit to that many vectors, all at this cosine to one another."""
        overlap = 1 + (sizes - 1) * cosine
        return np.sqrt(sizes * overlap) / (1 + overlap)

    def closeness(size: Any) -> Any:
        """How much nearer a typical tool's next query is to the mean of that many vectors than to one."""
        return np.sqrt(size / (1 + (size - 1) * typical))

    typical = np.median(mean_cosines[sizes > 1])
    variety = fit_length(mean_cosines) / fit_length(typical)
    scarcity = (closeness(np.median(sizes[sizes > 1])) / closeness(sizes)) ** SCARCITY_POWER
    return np.asarray(np.clip(variety * scarcity, *BREADTH_RANGE), dtype=np.float64)


def _texts_of(tool: Tool, learned: Sequence[str]) -> list[str]:
    definition = f"{_words(tool.name)}: {tool.description}"
    if parameters := ", ".join(_schema_words(tool.input_schema)):
        definition += f" ({parameters})"
    examples = [example for example in dict.fromkeys([*tool.examples, *learned]) if example.strip()]
    return [text[:TEXT_CHARACTERS] for text in [definition, *examples[:EXAMPLES_PER_TOOL]]]


def _words(name: str) -> str:
    return _NAME_BREAK.sub(" ", name)


def _schema_words(schema: Any) -> Iterator[str]:
    if not isinstance(schema, dict):
        return
    if description := schema.get("description"):
        yield str(description)
    yield from (value for value in schema.get("enum", [])[:20] if isinstance(value, str))
    for name, field in schema.get("properties", {}).items():
        yield _words(name)
        yield from _schema_words(field)
    for part in (schema.get("items"), *schema.get("anyOf", []), *schema.get("$defs", {}).values()):
        yield from _schema_words(part)
