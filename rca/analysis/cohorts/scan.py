"""The space of conjunctions: which leaves each covers, what naming it costs, and a beam search for promising ones."""

import math
from collections.abc import Iterator, Mapping
from itertools import combinations, islice

import numpy as np

from rca.analysis.cohorts.model import Counts, Fit, Floats, Indices, Noise, exposure_contrast, totals

Conjunction = tuple[tuple[int, int], ...]
"""Sorted (dimension, value) pairs."""

MOST_ATTRIBUTES = 3
ABSENT = 0
"""The code of a missing value, which no cohort names."""
FEWEST_FAILURES = 3
BEAM_WIDTH = 12
# A further attribute must earn this much log likelihood beyond the price of having been picked among many.
ATTRIBUTE_COST = 0.5
# Small arrays cost NumPy more to start on than to work through, so parents are scored together up to this size.
BATCH_CELLS = 50_000


class Space:
    """`codes` holds a row per dimension and a column per leaf.

    The `tool` dimension only confines a cohort: it is not counted as an attribute, and is no cohort alone.
    `sizes` gives the true number of values of a dimension whose unremarkable values were left out.
    """

    def __init__(
        self, codes: Indices, tool: int | None = None, user: int | None = None, sizes: Mapping[int, int] | None = None
    ) -> None:
        self.codes, self.tool, self.user = codes, tool, user
        widths = codes.max(axis=1) + 1
        self._starts = np.cumsum(widths) - widths
        self._slots = np.ascontiguousarray((codes + self._starts[:, None]).T)
        self._dimension_of = np.repeat(np.arange(len(codes)), widths)
        present = np.bincount(self._slots.ravel())
        self._nameable = (present > 0) & (present < codes.shape[1])
        self._nameable[self._starts + ABSENT] = False
        values = np.bincount(self._dimension_of[self._nameable], minlength=len(codes))
        self._varying = max(1, sum(1 for index, count in enumerate(values) if count and index != tool))
        self._value_costs = np.log([max((sizes or {}).get(index, 1), count) for index, count in enumerate(values)])
        self._rows: dict[Conjunction, Indices] = {(): np.arange(codes.shape[1])}
        self._costs: dict[Conjunction, float] = {}

    def rows(self, conjunction: Conjunction) -> Indices:
        if conjunction not in self._rows:
            rows, (dimension, value) = self.rows(conjunction[:-1]), conjunction[-1]
            self._rows[conjunction] = rows[self.codes[dimension][rows] == value]
        return self._rows[conjunction]

    def attributes(self, conjunction: Conjunction) -> int:
        return len(conjunction) - (self.tool in dict(conjunction))

    def parents(self, conjunction: Conjunction) -> list[Conjunction]:
        """The wider cohorts that dropping attributes gives."""
        shorter = (each for size in range(1, len(conjunction)) for each in combinations(conjunction, size))
        return list(filter(self.attributes, shorter))

    def in_each_tool(self, conjunction: Conjunction) -> list[Conjunction]:
        """The narrower cohorts that naming a tool gives."""
        return [] if self.tool in dict(conjunction) else [tuple(sorted(conjunction + tool)) for tool in self._tools()]

    def names_user(self, conjunction: Conjunction) -> bool:
        return any(dimension == self.user for dimension, _ in conjunction)

    def cost(self, conjunction: Conjunction) -> float:
        """The log of the number of conjunctions like this one: the correction for testing them all."""
        if conjunction not in self._costs:
            shapes = math.log(max(1, math.comb(self._varying, self.attributes(conjunction))))
            values = sum(self._value_costs[dimension] for dimension, _ in conjunction)
            self._costs[conjunction] = float(shapes + values + ATTRIBUTE_COST * (len(conjunction) - 1))
        return self._costs[conjunction]

    def shortlist(
        self, counts: Counts, current: Fit, noise: Noise, size: int, within: Conjunction = ()
    ) -> list[Conjunction]:
        """The conjunctions whose failures most exceed the current fit, by a quick approximation of the likelihood."""
        expected = counts.calls * current.rates
        weights = noise.weights(expected)
        if not within:
            weights = weights * (current.groups == 0)
        seen, due = weights * counts.failures, weights * expected
        whole = (float(seen[self.rows(within)].sum()), float(due[self.rows(within)].sum()))
        found: dict[Conjunction, float] = {}
        beam = [within]
        # A tool's own level is fitted, so it never stands out until it is paired with an attribute.
        tools = [] if within else self._tools()
        while beam:
            level: dict[Conjunction, float] = {}
            for parents in self._batches(beam):
                level.update(self._children(parents, seen, due, whole))
            found.update(level)
            ranked = sorted(level, key=level.__getitem__, reverse=True)
            beam = list(islice(filter(self._can_grow, ranked), BEAM_WIDTH))
            beam += [tool for tool in tools if tool not in beam]
            tools = []
        ranked = sorted(found, key=found.__getitem__, reverse=True)
        return list(islice(filter(self.attributes, ranked), size))

    def _tools(self) -> list[Conjunction]:
        if self.tool is None:
            return []
        slots = np.flatnonzero(self._nameable & (self._dimension_of == self.tool))
        return [((self.tool, int(slot - self._starts[self.tool])),) for slot in slots]

    def _can_grow(self, conjunction: Conjunction) -> bool:
        may_add_tool = self.tool is not None and len(conjunction) == self.attributes(conjunction)
        return may_add_tool or self.attributes(conjunction) < MOST_ATTRIBUTES

    def _batches(self, parents: list[Conjunction]) -> Iterator[list[Conjunction]]:
        batch: list[Conjunction] = []
        cells = 0
        for parent in parents:
            own = len(self.rows(parent)) * len(self.codes) + len(self._nameable)
            if batch and cells + own > BATCH_CELLS:
                yield batch
                batch, cells = [], 0
            batch.append(parent)
            cells += own
        yield batch

    def _children(
        self, parents: list[Conjunction], seen: Floats, due: Floats, whole: tuple[float, float]
    ) -> dict[Conjunction, float]:
        """The best few ways to narrow each parent by one value, with their scores."""
        members, width, size = [self.rows(parent) for parent in parents], len(self.codes), len(self._nameable)
        rows = np.concatenate(members)
        slots = self._slots.take(rows, axis=0)
        if len(parents) > 1:
            slots += (np.arange(len(parents)) * size).repeat([len(each) for each in members])[:, None]
        child_seen, child_due = (
            totals(slots.ravel(), column[rows].repeat(width), len(parents) * size).reshape(-1, size)
            for column in (seen, due)
        )
        # Each of a parent's leaves counts once in every dimension.
        narrower = child_due < child_due.sum(axis=1, keepdims=True) / width * (1 - 1e-9)
        wanted = self._nameable & narrower & (child_seen * whole[1] > child_due * whole[0])
        wanted[[self.attributes(parent) == MOST_ATTRIBUTES for parent in parents]] &= self._dimension_of == self.tool
        owners, picked = np.nonzero(wanted)
        child_seen, child_due, dimensions = child_seen[wanted], child_due[wanted], self._dimension_of[picked]
        scores = exposure_contrast(child_seen, child_due, whole[0] - child_seen, whole[1] - child_due)
        scores -= self._value_costs[dimensions] + np.array([self.cost(parent) for parent in parents])[owners]
        # `owners` is in order already, so a position less that of its owner's first is a rank among siblings.
        best = np.lexsort((-scores, owners))[np.arange(len(owners)) - np.searchsorted(owners, owners) < BEAM_WIDTH]
        pairs = zip(dimensions[best].tolist(), (picked - self._starts[dimensions])[best].tolist(), strict=True)
        children = zip(owners[best].tolist(), pairs, scores[best].tolist(), strict=True)
        return {tuple(sorted((*parents[owner], pair))): score for owner, pair, score in children}
