"""Attributes often go together, as when only one service uses a model. The counts cannot tell which is to blame."""

from collections.abc import Collection, Iterator
from itertools import combinations

import numpy as np

from rca.analysis.cohorts.model import Counts, contrast, totals
from rca.analysis.cohorts.scan import ABSENT, MOST_ATTRIBUTES, Conjunction, Space
from rca.analysis.cohorts.search import LEAST_EVIDENCE

# Two conjunctions describe one group when they share this much of the calls that either of them matches.
LEAST_OVERLAP = 0.8
MOST_TIES = 3


def tied(space: Space, counts: Counts, found: Conjunction, preferred: Collection[int]) -> list[Conjunction]:
    """`found` and the conjunctions that fit as well. Those that name more `preferred` dimensions come first."""
    calls, failures, rows = counts.calls, counts.failures, space.rows(found)
    inside = np.zeros(len(calls))
    inside[rows] = calls[rows]
    size, all_calls, all_failures = inside.sum(), calls.sum(), failures.sum()

    def overlaps(conjunction: Conjunction) -> bool:
        shared = inside[space.rows(conjunction)].sum()
        return bool(shared >= LEAST_OVERLAP * (size + calls[space.rows(conjunction)].sum() - shared))

    def evidence(conjunction: Conjunction) -> float:
        failed, tried = failures[space.rows(conjunction)].sum(), calls[space.rows(conjunction)].sum()
        return float(contrast(failed, tried, all_failures - failed, all_calls - tried))

    def fits(conjunction: Conjunction) -> bool:
        return overlaps(conjunction) and evidence(conjunction) >= evidence(found) - LEAST_EVIDENCE

    ties = [found]
    for kept, added in _rewordings(space, counts, found, preferred):
        other = tuple(sorted(kept + added))
        if space.attributes(other) > MOST_ATTRIBUTES or not fits(other):
            continue
        if not any(fits(tuple(each for each in other if each != pair)) for pair in added):
            ties.append(other)
    # Whatever else is true of one user's calls says nothing more about who is affected.
    ties = [each for each in ties if each == found or _names(each, preferred) or not space.names_user(found)]
    return sorted(ties, key=lambda each: -_names(each, preferred))[: MOST_TIES + 1]


def _names(conjunction: Conjunction, dimensions: Collection[int]) -> int:
    """How many of these dimensions it names."""
    return sum(dimension in dimensions for dimension, _ in conjunction)


def _rewordings(
    space: Space, counts: Counts, found: Conjunction, preferred: Collection[int]
) -> Iterator[tuple[Conjunction, Conjunction]]:
    """The pairs of `found` to keep, and pairs that nearly all its calls have, to put in place of the others."""
    rows = space.rows(found)
    calls, implied = counts.calls[rows], []
    for dimension, codes in enumerate(space.codes):
        by_value = totals(codes[rows], calls)
        value = int(by_value.argmax())
        if dimension not in dict(found) and value != ABSENT and by_value[value] >= LEAST_OVERLAP * calls.sum():
            implied.append((dimension, value))
    additions: list[Conjunction] = [(pair,) for pair in implied if pair[0] != space.tool]
    # It may take a service, an environment and the tool together to say what one other attribute does.
    places = [pair for pair in implied if pair[0] in preferred or pair[0] == space.tool]
    additions += [each for size in range(2, len(places) + 1) for each in combinations(places, size)]
    tool = tuple(pair for pair in found if pair[0] == space.tool)
    attributes = [pair for pair in found if pair[0] != space.tool]
    for size in range(len(attributes)):
        for kept in combinations(attributes, size):
            yield from ((tool + kept, added) for added in additions)
