"""Tests and intervals for the difference between two sets of turns. Each turn is one observation."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct
from scipy.special import gammaln, ndtri, stdtr, stdtrit

Reading = Literal["higher", "lower", "same", "unclear"]

ALPHA = 0.05
"""The chance of calling a regression where there is none, shared among all the tests of a comparison."""
RATE_MARGIN = 0.05
"""Two rates are the same only if their interval rules out a difference this large."""
MEAN_MARGIN = 0.1
"""Likewise for two means, as a share of the first."""

_Z = float(ndtri(0.975))
_TINY = 1e-12


class Sums(Struct, frozen=True):
    """All that the tests need to know of some observations."""

    count: int = 0
    total: float = 0.0
    squares: float = 0.0

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.count + other.count, self.total + other.total, self.squares + other.squares)

    @property
    def mean(self) -> float:
        return self.total / self.count if self.count else 0.0

    @property
    def variance(self) -> float:
        return max(self.squares / self.count - self.mean**2, 0.0) if self.count else 0.0


class Change(Struct):
    before: float | None
    after: float | None
    low: float | None = None
    """With `high`, the 95% interval of `after` less `before`."""
    high: float | None = None
    reading: Reading = "unclear"


class _Rate(NamedTuple):
    value: float
    trials: float
    """How many tosses of a coin would give the rate as precisely."""

    def interval(self, z: float = _Z) -> tuple[float, float]:
        """Wilson's."""
        pull = z * z / self.trials
        spread = math.sqrt(pull * self.value * (1 - self.value) + pull * pull / 4)
        return (self.value + pull / 2 - spread) / (1 + pull), (self.value + pull / 2 + spread) / (1 + pull)


def rate_change(before: Sums, after: Sums, alpha: float) -> Change:
    """For observations from 0 to 1. With nothing before, the rate is higher only if it is surely above a half."""
    if before.count and after.count:
        return pooled_change([(before, after)], 1.0, alpha)
    mostly = after.count and _Rate(after.mean, after.count).interval(float(ndtri(1 - alpha)))[0] > 0.5
    first, second = (side.mean if side.count else None for side in (before, after))
    return Change(first, second, reading="higher" if mostly else "unclear")


def pooled_change(groups: Sequence[tuple[Sums, Sums]], overlap: float, alpha: float) -> Change:
    """The change in several groups' rates, with each group weighing the same on both sides (Mantel and Haenszel).

    `overlap` is the factor by which the variance grows because one turn can fail in several groups.
    """
    groups = [(before, after) for before, after in groups if before.count and after.count]
    if not groups:
        return Change(None, None)
    weights = [before.count * after.count / (before.count + after.count) for before, after in groups]
    first, second = (fmean([group[side].mean for group in groups], weights) for side in (0, 1))
    variance = overlap * fmean([(before + after).variance for before, after in groups], weights) / sum(weights)
    counts_before, counts_after = (sum(group[side].count for group in groups) for side in (0, 1))
    both = (first * counts_before + second * counts_after) / (counts_before + counts_after)
    # A turn of a hundred calls tells more than one toss of a coin, and a turn that fails in five tools less than five.
    of_coins = both * (1 - both) * (1 / counts_before + 1 / counts_after)
    worth = of_coins / variance if variance > _TINY**2 else 1.0
    return _difference(_Rate(first, worth * counts_before), _Rate(second, worth * counts_after), alpha)


def _difference(before: _Rate, after: _Rate, alpha: float) -> Change:
    """Newcombe's interval, and Fisher's exact test with half the weight of the observed count."""
    (least_before, most_before), (least_after, most_after) = before.interval(), after.interval()
    low = after.value - before.value - math.hypot(after.value - least_after, most_before - before.value)
    high = after.value - before.value + math.hypot(most_after - after.value, before.value - least_before)
    rise = chance_of_rise(*(round(n) for rate in (before, after) for n in (rate.value * rate.trials, rate.trials)))
    return Change(before.value, after.value, low, high, _reading(rise, alpha, max(-low, high) < RATE_MARGIN))


def chance_of_rise(hits_before: int, trials_before: int, hits_after: int, trials_after: int) -> float:
    """How often so many of all the hits would fall after, if the rate were the same."""
    hits = hits_before + hits_after
    middle, reach = hits * trials_after // max(trials_before + trials_after, 1), 10 * math.isqrt(hits) + 10
    after = np.arange(max(0, hits - trials_before, middle - reach), min(hits, trials_after, middle + reach) + 1)
    cells = np.array([after, trials_after - after, hits - after, trials_before - hits + after])
    logs = -gammaln(cells + 1).sum(axis=0)
    chances = np.exp(logs - logs.max())
    return float((chances * (np.sign(after - hits_after) + 1)).sum() / chances.sum() / 2)


def mean_change(before: Sums, after: Sums, alpha: float, of_logarithms: bool = False) -> Change:
    """Welch's test. For logarithms the answer is in the first unit again, and so compares geometric means."""
    unit = math.exp if of_logarithms else float
    first, second = (unit(side.mean) if side.count else None for side in (before, after))
    if first is None or min(before.count, after.count) < 2:
        return Change(first, second)
    errors = [max(side.variance, _TINY) / (side.count - 1) for side in (before, after)]
    freedom = sum(errors) ** 2 / (errors[0] ** 2 / (before.count - 1) + errors[1] ** 2 / (after.count - 1))
    error = math.sqrt(sum(errors))
    reach = min(float(stdtrit(freedom, 0.975)) * error, 20.0 if of_logarithms else math.inf)
    low, high = unit(after.mean - reach) - first, unit(after.mean + reach) - first
    if max(-low, high) <= MEAN_MARGIN * first + math.sqrt(_TINY) * 100:
        return Change(first, second, low, high, "same")
    rise = float(stdtr(freedom, (before.mean - after.mean) / error))
    return Change(first, second, low, high, _reading(rise, alpha / 2, False))


def _reading(rise: float, alpha: float, is_narrow: bool) -> Reading:
    return "higher" if rise < alpha else "lower" if 1 - rise < alpha else "same" if is_narrow else "unclear"
