"""Learns from the preceding period which leaves always fail more, and searches for what is new."""

from dataclasses import replace

import numpy as np

from rca.analysis.cohorts.model import NO_CALLS, Counts, Floats, Noise, bounded, dot, totals
from rca.analysis.cohorts.scan import Space
from rca.analysis.cohorts.search import Cause, Search

MOST_CHRONIC_COHORTS = 3
# Pseudo-failures that pull a leaf's own history toward the fitted rate, from "ignore the leaf" to "trust it".
LEAF_PRIORS = (1e12, 30.0, 10.0, 3.0, 1.0)


def find_causes(space: Space, now: Counts, before: Counts) -> list[Cause]:
    """The cohorts that stand out now, and did not before."""
    if not now.failures.any():
        return []
    now = replace(now, calls=np.maximum(now.calls, NO_CALLS))
    if not before.calls.any():
        return Search(space, now).causes()
    before = replace(before, calls=np.maximum(before.calls, NO_CALLS))
    risk = _relative_risk(space, now, before)
    before = replace(before, usual=bounded(before.usual * risk))
    return Search(space, replace(now, usual=bounded(now.usual * risk)), before).causes()


def _relative_risk(space: Space, now: Counts, before: Counts) -> Floats:
    risk = np.ones(len(before.calls))
    if not before.failures.any():
        return risk
    search = Search(space, before)
    chronic = search.fit(search.grow(MOST_CHRONIC_COHORTS))
    rates = _with_main_effects(space, before, chronic.rates, search.noise)
    expected = before.calls * rates
    options = [rates * (before.failures + prior) / (expected + prior) / before.usual for prior in LEAF_PRIORS]
    return min(options, key=lambda option: _misprediction(now, option))


def _with_main_effects(space: Space, before: Counts, rates: Floats, noise: Noise) -> Floats:
    """Scale by each single value's own ratio, shrunk by how much that dimension's values truly differ."""
    for codes in space.codes:
        expected = before.calls * rates
        weights = noise.weights(expected)
        seen, due = totals(codes, weights * before.failures), totals(codes, weights * expected)
        variance = dot((seen - due) ** 2 - due, 1 / (1 + due)) / dot(due**2, 1 / (1 + due))
        if variance > 0:
            rates = bounded(rates * ((seen + 1 / variance) / (due + 1 / variance))[codes])
    return rates


def _misprediction(now: Counts, risk: Floats) -> float:
    """Distance on a square-root scale, where a fault's own leaves cannot outvote the others."""
    expected = now.calls * now.usual * risk
    level = np.sqrt(now.failures + 0.375).sum() / np.sqrt(expected + 0.375).sum()
    return float(np.abs(np.sqrt(now.failures + 0.375) - level * np.sqrt(expected + 0.375)).sum())
