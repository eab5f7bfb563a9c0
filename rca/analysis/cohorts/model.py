"""How well a set of cohorts explains the failures, allowing for counts that vary more than coin flips do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

LOWEST_RATE = 1e-12
HIGHEST_RATE = 1 - 1e-4
# No two groups of real traffic share a rate exactly. Without a floor, a billion calls make any difference significant.
LEAST_SPREAD = 0.01
FITTING_ROUNDS = 3
# A leaf that only one period saw stays in the arrays of the other, weighing nothing.
NO_CALLS = 1e-9


@dataclass(frozen=True)
class Counts:
    """One period's calls and failures per leaf (a combination of values), and the rate each leaf should have.

    `usual` matters only up to a factor per stratum: a stratum that fails more as a whole is not a cohort.
    """

    calls: Floats
    failures: Floats
    usual: Floats
    strata: Indices

    @property
    def leaves(self) -> int:
        return int(np.count_nonzero(self.calls > NO_CALLS))


@dataclass(frozen=True)
class Noise:
    """A leaf's variance is the binomial one times `burst + spread * expected failures`."""

    burst: float = 1.0
    """Failures come in runs, as when a user retries."""
    spread: float = LEAST_SPREAD
    """Each leaf's rate wanders; this is its squared coefficient of variation."""

    def weights(self, expected: Floats) -> Floats:
        return 1 / (self.burst + self.spread * expected)


@dataclass(frozen=True)
class Fit:
    """`groups` gives each leaf's cohort, counted from 1, or 0 for none."""

    groups: Indices
    background: Floats
    rates: Floats
    likelihood: float


def likelihood_ratio(failures: ArrayLike, expected: ArrayLike, calls: ArrayLike) -> Floats:
    """The binomial log likelihood ratio of the failures seen against the number expected."""
    seen, due, total = (np.asarray(part, dtype=np.float64) for part in (failures, expected, calls))
    passed = np.maximum(total - seen, 0)
    return _log_ratio(seen, due) + _log_ratio(passed, total - due)


def contrast(failures: ArrayLike, calls: ArrayLike, other_failures: ArrayLike, other_calls: ArrayLike) -> Floats:
    """The log likelihood ratio of two rates against one shared rate."""
    pooled = np.add(failures, other_failures) / np.maximum(np.add(calls, other_calls), LOWEST_RATE)
    first = likelihood_ratio(failures, pooled * np.asarray(calls), calls)
    return first + likelihood_ratio(other_failures, pooled * np.asarray(other_calls), other_calls)


def exposure_contrast(seen: ArrayLike, due: ArrayLike, other_seen: ArrayLike, other_due: ArrayLike) -> Floats:
    """The Poisson log likelihood ratio of two lifts (failures seen over failures due) against one shared lift."""
    lift = np.add(seen, other_seen) / np.maximum(np.add(due, other_due), LOWEST_RATE)
    first = _log_ratio(np.asarray(seen), lift * np.asarray(due))
    return first + _log_ratio(np.asarray(other_seen), lift * np.asarray(other_due))


def rise_likelihood(rises: Floats, seen: float, due: float, other_seen: float, other_due: float) -> float:
    """The Poisson log likelihood, averaged over `rises`, that a group's lift exceeds the others' level by the rise.

    The level is uncertain too, so each rise gets the one that suits it best, which is the root of a quadratic.
    """
    total = due + other_due
    middle = (seen + other_seen) / total - rises
    levels = np.maximum((middle + np.sqrt(middle**2 + 4 * rises * other_seen / total)) / 2, LOWEST_RATE)
    each = seen * np.log(levels + rises) + other_seen * np.log(levels) - rises * due - levels * total
    return float(np.logaddexp.reduce(each) - np.log(len(rises)))


def _log_ratio(seen: Floats, due: Floats) -> Floats:
    return np.asarray(seen * np.log(np.maximum(seen, LOWEST_RATE) / np.maximum(due, LOWEST_RATE)))


def totals(index: Indices, values: Floats, size: int = 0) -> Floats:
    return np.asarray(np.bincount(index, values, size), dtype=np.float64)


def dot(first: Floats, second: Floats) -> float:
    """Not `@`: BLAS starts threads for long vectors, and on a busy machine they cost more than the sum."""
    return float(np.einsum("i,i->", first, second))


def bounded(rates: Floats) -> Floats:
    return np.minimum(np.maximum(rates, LOWEST_RATE), HIGHEST_RATE)


def fit(counts: Counts, members: Sequence[Indices], noise: Noise) -> Fit:
    """Fit a level per stratum and an effect per cohort. A leaf in several cohorts follows the most raised one."""
    calls, failures, usual = counts.calls, counts.failures, counts.usual
    groups = np.zeros(len(calls), dtype=np.intp)
    lifts = [failures[rows].sum() / dot(calls[rows], usual[rows]) for rows in members]
    for position in np.argsort(lifts):
        groups[members[position]] = position + 1
    inside = np.flatnonzero(groups)
    background = _background(counts, inside, noise)
    fits = []
    # Some faults multiply the usual rate and others add to it; the two differ where usual rates are uneven.
    for additive in (False, True) if len(inside) else (False,):
        rates = background.copy()
        rates[inside] = _raised(calls[inside], failures[inside], background[inside], groups[inside], noise, additive)
        fits.append(Fit(groups, background, rates, _quasi_likelihood(calls, failures, rates, noise)))
    return max(fits, key=lambda each: each.likelihood)


def _background(counts: Counts, inside: Indices, noise: Noise) -> Floats:
    expected = counts.calls * counts.usual
    outside = np.ones(len(expected))
    outside[inside] = 0
    weights, levels = outside, np.ones(1)
    for _ in range(FITTING_ROUNDS):
        seen, due = totals(counts.strata, weights * counts.failures), totals(counts.strata, weights * expected)
        # A sliver of prior gives a level to a stratum that has no failures left, or no leaves.
        overall = (seen.sum() + 0.1) / (due.sum() + 0.1)
        levels = ((seen + 0.1) / (due + 0.1 / overall))[counts.strata]
        weights = outside * noise.weights(expected * levels)
    return bounded(counts.usual * levels)


def _raised(calls: Floats, failures: Floats, base: Floats, groups: Indices, noise: Noise, additive: bool) -> Floats:
    slope = 1 - base if additive else base
    weights, rates = np.ones(len(calls)), base
    for _ in range(FITTING_ROUNDS):
        excess = totals(groups, weights * (failures - calls * base))
        effect = np.maximum(excess, 0) / np.maximum(totals(groups, weights * calls * slope), LOWEST_RATE)
        rates = bounded(base + effect[groups] * slope)
        weights = noise.weights(calls * rates) * (slope / rates)
    return rates


def _quasi_likelihood(calls: Floats, failures: Floats, rates: Floats, noise: Noise) -> float:
    """The integral of (seen - expected) / variance over the rate, which has a closed form for this variance."""
    burst, wander = noise.burst, noise.spread * calls
    share = 1 / (burst + wander)
    return float(
        dot(failures, np.log(rates)) / burst
        + dot((calls - failures) * share, np.log1p(-rates))
        - dot((wander * failures / burst + calls) * share, np.log(burst + wander * rates))
    )


def measure_noise(counts: Counts, rates: Floats, parameters: int) -> Noise:
    """Regress squared residuals on expected failures: the intercept is `burst` and the slope `spread`."""
    expected = counts.calls * rates
    freedom = counts.leaves - parameters
    if freedom < 1:
        return Noise()
    squares = (counts.failures - expected) ** 2 / (expected * (1 - rates)) * (counts.leaves / freedom)
    # A leaf that expects almost no failures, or almost no successes, says little about variance.
    information = 1 / (2 + 1 / (expected * (1 - rates)))
    burst, spread = 1.0, LEAST_SPREAD
    for _ in range(6):
        weights = information / (burst + spread * expected) ** 2
        sloped = weights * expected
        # Two leaves' worth of plain binomial noise settle the intercept when every leaf is large.
        total, moment = weights.sum() + 1, dot(weights, squares) + 1
        first, second, cross = sloped.sum(), dot(sloped, expected), dot(sloped, squares)
        burst = max(1.0, (moment * second - first * cross) / max(total * second - first**2, LOWEST_RATE))
        spread = (cross - burst * first) / max(second, LOWEST_RATE)
        if spread < LEAST_SPREAD:
            spread = LEAST_SPREAD
            burst = max(1.0, (moment - spread * first) / total)
    return Noise(float(burst), float(spread))
