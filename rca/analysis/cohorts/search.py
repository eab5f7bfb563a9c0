"""Chooses the few conjunctions that explain the failures: add the best, revise the earlier ones, drop the weak."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rca.analysis.cohorts.model import (
    LEAST_SPREAD,
    NO_CALLS,
    Counts,
    Fit,
    Indices,
    Noise,
    bounded,
    dot,
    exposure_contrast,
    fit,
    likelihood_ratio,
    measure_noise,
    rise_likelihood,
)
from rca.analysis.cohorts.scan import FEWEST_FAILURES, Conjunction, Space

MOST_COHORTS = 8
SHORTLIST = 5
# Log likelihood that a cohort must gain beyond its cost. Chance alone passes about once in a hundred searches.
LEAST_EVIDENCE = 3.5
LEAST_LIFT = 1.5
# Beside a larger cause, real traffic always has some corner that is a little worse than usual.
LEAST_FURTHER_LIFT = 2.0
MINOR_SHARE = 0.1
NEGLIGIBLE_SHARE = 0.02
# Counts are restless when wander adds this many times the variance of sampling.
RESTLESS = 5.0
# With no baseline, lasting differences between groups look like further causes.
LEAST_UNANCHORED_LIFT = 3.0
# A cohort rests on one leaf when that leaf holds this share of its extra failures.
DOMINANT_SHARE = 0.8
SLIGHT_SHARE = 1 - DOMINANT_SHARE
# One level of noise counts as higher than another from this ratio.
INFLATED = 1.3
COLLAPSE = 8.0
FEW_LEAVES = 100
# The noise estimate is trusted as if it rested on this many more leaves than it does.
PRIOR_FREEDOM = 20
# Pseudo-failures that pull a cohort's own baseline toward the fitted one.
OWN_BASELINE_PRIOR = 5.0
CLEAR_HISTORY = 2.5
# A cohort that stands out is, before its history is read, more likely an old one than a new one.
NOVELTY_COST = 2.5

Selection = tuple[Conjunction, ...]


@dataclass(frozen=True)
class Cause:
    conjunction: Conjunction
    expected: float
    """The rate its calls would have had without it."""
    confidence: float


class Search:
    """`baseline.usual` holds the rates fitted to the baseline period."""

    def __init__(self, space: Space, counts: Counts, baseline: Counts | None = None) -> None:
        self.space, self.counts, self.baseline = space, counts, baseline
        self.noise = Noise()
        self._fits: dict[frozenset[Conjunction], tuple[Selection, Fit]] = {}

    def causes(self) -> list[Cause]:
        """Best first, except that a cohort comes before any that contains it."""
        chosen = self._unmask(self.grow(MOST_COHORTS))
        if self.baseline is not None:
            self._respect_own_baselines(chosen, self.baseline)
        chosen = self._prune(self._widen(self._prune(chosen)))
        ranked: list[Conjunction] = []
        for conjunction in sorted(chosen, key=lambda each: -self._evidence(chosen, each)):
            wider = (index for index, other in enumerate(ranked) if self._comes_before(conjunction, other))
            ranked.insert(next(wider, len(ranked)), conjunction)
        return [self._cause(chosen, conjunction) for conjunction in ranked]

    def grow(self, limit: int) -> Selection:
        """Add cohorts while they pay for themselves."""
        chosen: Selection = ()
        doubtful = False
        self._measure(chosen)
        while len(chosen) < limit:
            noise = self.noise
            larger, gain = self._add(chosen)
            if gain < 0 and self._variance(noise) > INFLATED * self._variance(Noise()):
                # A fault in a few leaves can pass for noise so fully that the search does not even propose it.
                self._assume(Noise())
                larger, gain = self._add(chosen)
                # A cohort that fits badly shows as wander between leaves, which runs of retries do not.
                if -math.inf < gain < 0 and self._variance(self.noise) > INFLATED * self.noise.burst:
                    larger, gain = self._confine_newest(larger, gain)
            calmer = self._variance(noise) > INFLATED * self._variance(self.noise)
            # Two faults can each make the other look like noise, so one doubtful step is allowed where noise fell.
            if gain < 0 and (doubtful or not calmer):
                self._assume(noise)
                break
            doubtful |= gain < 0
            before, chosen = chosen, self._revise(larger, newest_too=calmer)
            if len(chosen) <= len(before):
                break
        return chosen

    def _unmask(self, chosen: Selection) -> Selection:
        """Among few leaves, several equal faults pass for noise. Take them together if the noise then collapses."""
        noise, larger = self.noise, chosen
        leaves = self.counts.leaves
        room = min(MOST_COHORTS, leaves - 1) if leaves <= FEW_LEAVES else 0
        while len(larger) < room and self._variance(noise) > COLLAPSE * self._variance(Noise()):
            self._assume(Noise())
            larger, gain = self._add(larger)
            # Most leaves must remain to show the noise, but one leaf may stand for all the unremarkable users.
            if gain == -math.inf or (2 * len(larger) >= leaves and not self.space.names_user(larger[-1])):
                break
            if gain > 0 and self._variance(noise) > COLLAPSE * self._variance(self.noise):
                return larger
        if self.noise != noise:
            self._assume(noise)
        return chosen

    def _add(self, chosen: Selection) -> tuple[Selection, float]:
        """The best selection with one more cohort, and what it gains given the noise that it leaves."""
        new = self._shortlist(chosen)
        for old in chosen[-2:]:
            new += self._shortlist(chosen, old)[:2]
        if not new:
            return chosen, -math.inf
        larger = max(((*chosen, each) for each in new), key=self._worth)
        self._measure(larger)
        return larger, self._worth(larger) - self._worth(chosen)

    def _confine_newest(self, larger: Selection, gain: float) -> tuple[Selection, float]:
        """A cohort that fails in some tools and not in others fits badly across them all, so try it tool by tool."""
        chosen, newest, noise = larger[:-1], larger[-1], self.noise
        failures, expected = self.counts.failures, self.counts.calls * self.counts.usual
        rows = {each: self.space.rows(each) for each in self.space.in_each_tool(newest) if each not in chosen}
        parts = [
            each
            for each, own in rows.items()
            if failures[own].sum() >= max(FEWEST_FAILURES, LEAST_LIFT * expected[own].sum())
        ]
        if not parts:
            return larger, gain
        self._assume(Noise())
        worths = {each: self._worth((*chosen, each)) - self._worth(chosen) for each in parts}
        if paying := [each for each in parts if worths[each] > 0][: MOST_COHORTS - len(chosen)]:
            confined = (*chosen, *paying)
            self._measure(confined)
            if (confined_gain := self._worth(confined) - self._worth(chosen)) > 0:
                return confined, confined_gain
        self._assume(noise)
        return larger, gain

    def fit(self, chosen: Selection) -> Fit:
        return self._fitted(chosen)[1]

    def _fitted(self, chosen: Selection) -> tuple[Selection, Fit]:
        key = frozenset(chosen)
        if key not in self._fits:
            self._fits[key] = chosen, fit(self.counts, [self.space.rows(each) for each in chosen], self.noise)
        return self._fits[key]

    def _own_rows(self, chosen: Selection, conjunction: Conjunction) -> Indices:
        order, fitted = self._fitted(chosen)
        return np.flatnonzero(fitted.groups == order.index(conjunction) + 1)

    def _variance(self, noise: Noise) -> float:
        return noise.burst + noise.spread * float(self.counts.failures.mean())

    def _measure(self, chosen: Selection) -> None:
        parameters = len(chosen) + int(np.count_nonzero(np.bincount(self.counts.strata)))
        self._assume(measure_noise(self.counts, self.fit(chosen).rates, parameters))

    def _assume(self, noise: Noise) -> None:
        if noise != self.noise:
            self.noise = noise
            self._fits.clear()

    def _shortlist(self, chosen: Selection, within: Conjunction = ()) -> list[Conjunction]:
        found = self.space.shortlist(self.counts, self.fit(chosen), self.noise, SHORTLIST, within)
        return [conjunction for conjunction in found if conjunction not in chosen]

    def _worth(self, chosen: Selection) -> float:
        return self.fit(chosen).likelihood - sum(map(self._price, chosen))

    def _price(self, conjunction: Conjunction) -> float:
        return self.space.cost(conjunction) + LEAST_EVIDENCE / 2

    def _revise(self, chosen: Selection, newest_too: bool) -> Selection:
        """Reconsider each cohort given the rest: the first pick is often the common parent of two causes."""
        for old in chosen[-3:]:
            if old not in chosen:
                continue
            rest = _without(chosen, old)
            rivals = self._shortlist(rest) if newest_too or old != chosen[-1] else []
            options = [chosen, *([rest] if rest else [])]
            options += [(*rest, new) for new in rivals + self.space.parents(old) if new not in rest]
            best = max(options, key=self._worth)
            if best != chosen:
                chosen = best
                self._measure(chosen)
        return chosen

    def _respect_own_baselines(self, chosen: Selection, baseline: Counts) -> None:
        """A cohort may always have failed more, by too little for the baseline alone to show it."""
        usual = self.counts.usual.copy()
        for conjunction in chosen:
            rows = self._own_rows(chosen, conjunction)
            seen, due = baseline.failures[rows].sum(), dot(baseline.calls[rows], baseline.usual[rows])
            usual[rows] *= max(1.0, (seen + OWN_BASELINE_PRIOR) / (due + OWN_BASELINE_PRIOR))
        self.counts = replace(self.counts, usual=bounded(usual))
        self._fits.clear()

    def _evidence(self, chosen: Selection, conjunction: Conjunction) -> float:
        gain = max(0.0, self.fit(chosen).likelihood - self.fit(_without(chosen, conjunction)).likelihood)
        if self.noise.burst > 1:
            # However rare failures are, one long run of retries could have made them all.
            seen, due = self._tally(chosen, conjunction)
            retry_chance = (self.noise.burst - 1) / (self.noise.burst + 1)
            gain = min(gain, math.log1p(1 / max(due, NO_CALLS)) - seen * math.log(retry_chance))
        # Student's correction: noise measured on few leaves may be well short of the truth.
        freedom = PRIOR_FREEDOM + max(0, self.counts.leaves - len(chosen) - 1)
        evidence = freedom / 2 * math.log1p(2 * gain / freedom) - self.space.cost(conjunction)
        return evidence if self.baseline is None else min(evidence, self._novelty(chosen, conjunction, self.baseline))

    def _novelty(self, chosen: Selection, conjunction: Conjunction, baseline: Counts) -> float:
        """The evidence that a cohort got worse, against its having always been so or the others having got better."""
        rows = self._own_rows(chosen, conjunction)
        earlier, fitted = baseline.failures[rows].sum(), dot(baseline.calls[rows], baseline.usual[rows])
        # A history that is clearly bad is believed however short it is; any other is pulled toward the fitted rate.
        if earlier <= fitted or likelihood_ratio(earlier, fitted, baseline.calls[rows].sum()) < CLEAR_HISTORY:
            earlier, fitted = earlier + OWN_BASELINE_PRIOR, fitted + OWN_BASELINE_PRIOR
        own = earlier / fitted
        seen, due = self._tally(chosen, conjunction)
        due = max(due, own * dot(self.counts.calls[rows], baseline.usual[rows]))
        ratio = float(exposure_contrast(seen, due, earlier, earlier)) if seen > due else 0.0
        return ratio / self.noise.burst - NOVELTY_COST

    def _tally(self, chosen: Selection, conjunction: Conjunction) -> tuple[float, float]:
        """The failures seen in a cohort's own leaves, and those expected without any cohort."""
        rows = self._own_rows(chosen, conjunction)
        due = dot(self.counts.calls[rows], self.fit(chosen).background[rows])
        return float(self.counts.failures[rows].sum()), float(due)

    def _prune(self, chosen: Selection) -> Selection:
        while weak := [conjunction for conjunction in chosen if not self._stands_out(chosen, conjunction)]:
            chosen = _without(chosen, min(weak, key=lambda each: self._evidence(chosen, each)))
        return chosen

    def _stands_out(self, chosen: Selection, conjunction: Conjunction) -> bool:
        counts = self.counts
        seen, due = self._tally(chosen, conjunction)
        strata = np.unique(counts.strata[self.space.rows(conjunction)])
        # A fault in a small tool is not made minor by a fault in a large one.
        rivals = [each for each in chosen if np.isin(counts.strata[self.space.rows(each)], strata).any()]
        largest = max(np.subtract(*self._tally(chosen, each)) for each in rivals)
        all_failures = counts.failures[np.isin(counts.strata, strata)].sum()
        # Among many users, some always have one long run of retries.
        minor = seen - due < MINOR_SHARE * (all_failures if self.space.names_user(conjunction) else largest)
        lift = LEAST_LIFT if seen - due >= largest else LEAST_FURTHER_LIFT
        if self._is_restless() and not self.space.names_user(conjunction):
            # With large, wandering counts some corner is always far off; only a material one is a cause.
            if minor or seen - due < NEGLIGIBLE_SHARE * all_failures:
                return False
            if seen - due < largest / 2 and self._rests_on_one_leaf(chosen, conjunction):
                return False
            if self.baseline is None and seen - due < largest:
                lift = LEAST_UNANCHORED_LIFT
        needed = LEAST_EVIDENCE * (2 if minor else 1)
        return seen >= max(FEWEST_FAILURES, lift * due) and self._evidence(chosen, conjunction) >= needed

    def _rests_on_one_leaf(self, chosen: Selection, conjunction: Conjunction) -> bool:
        rows = self._own_rows(chosen, conjunction)
        excess = self.counts.failures[rows] - self.counts.calls[rows] * self.fit(chosen).background[rows]
        return bool(excess.max(initial=0) >= DOMINANT_SHARE * excess.sum())

    def _is_restless(self) -> bool:
        """Whether, in the leaf of a typical failure, rates wander by much more than sampling explains."""
        expected = self.counts.calls * self.fit(()).rates
        return bool(
            (self.noise.spread - LEAST_SPREAD) * dot(expected, expected) / expected.sum() > RESTLESS * self.noise.burst
        )

    def _widen(self, chosen: Selection) -> Selection:
        """A fault is seldom even across its cohort, so the search finds its worst parts. Name the whole instead."""
        parents = {wide for each in chosen for wide in self.space.parents(each)}
        for wide in sorted(parents, key=lambda each: (-len(each), each)):
            others = tuple(each for each in chosen if not set(each) <= set(wide))
            parts = [each for each in others if self._is_part(each, wide)]
            if nested := sum(set(wide) < set(each) for each in parts):
                chosen = _without(chosen, wide)
                # As separate causes, several parts would each have to name the same attributes by coincidence.
                if self._reach(others, parts, wide) + (nested - 1) * self._price(wide) >= LEAST_EVIDENCE:
                    chosen = (*(each for each in chosen if each not in parts), wide)
        return chosen

    def _is_part(self, part: Conjunction, wide: Conjunction) -> bool:
        """Whether next to none of its failures lie outside `wide`. One user is a cause apart."""
        same_kind = self.space.names_user(part) == self.space.names_user(wide)
        return same_kind and self._share_within(part, wide) > 1 - MINOR_SHARE

    def _reach(self, chosen: Selection, parts: list[Conjunction], wide: Conjunction) -> float:
        """The log Bayes factor that the fault in `parts` reaches the rest of `wide`, perhaps more weakly.

        The rest was not picked among many, so it pays no cost for the search. It may hold few of the failures,
        since that follows from its share of the traffic and says nothing of where the fault ends.
        """
        counts, fitted, rows = self.counts, self.fit(chosen), self.space.rows(wide)
        rest = rows[fitted.groups[rows] == 0]
        if not len(rest):
            return 0.0
        expected = counts.calls * fitted.background
        weights = self.noise.weights(expected)
        peers = (fitted.groups == 0) & np.isin(counts.strata, counts.strata[rest])
        peers[rest] = False
        own = dot(weights[rest], counts.failures[rest]), dot(weights[rest], expected[rest])
        # Half a failure gives the others a level even where they have no failures, or no calls.
        others = dot(weights[peers], counts.failures[peers]) + 0.5, dot(weights[peers], expected[peers]) + 0.5
        lift = LEAST_UNANCHORED_LIFT if self.baseline is None else LEAST_FURTHER_LIFT
        seen, due = np.sum([self._tally(chosen, each) for each in parts], axis=0)
        # A rise that is slight beside that of the parts, both per call and in all, is not the same fault.
        rise = max(0.0, seen - due) / max(due, expected[rest].sum())
        least = max(SLIGHT_SHARE * rise, (lift - 1) * others[0] / others[1])
        reached = np.geomspace(least, max(least, seen / max(due, NO_CALLS) - 1), 5)
        spared = np.array([0, MINOR_SHARE * rise])
        evidence = rise_likelihood(reached, *own, *others) - rise_likelihood(spared, *own, *others)
        # Any fault may spare a small corner of its cohort.
        return max(evidence, 0.0) if expected[rest].sum() < SLIGHT_SHARE * due else evidence

    def _share_within(self, conjunction: Conjunction, other: Conjunction) -> float:
        """The share of a cohort's failures that the other one matches too."""
        failures, rows = self.counts.failures, self.space.rows(conjunction)
        shared = np.intersect1d(rows, self.space.rows(other), assume_unique=True)
        return float(failures[shared].sum() / failures[rows].sum())

    def _comes_before(self, narrow: Conjunction, wide: Conjunction) -> bool:
        """Whether `wide`, put first, would take most of the failures of `narrow`, which fails more often."""
        calls, failures = self.counts.calls, self.counts.failures
        rows, others = self.space.rows(narrow), self.space.rows(wide)
        worse = failures[rows].sum() / calls[rows].sum() > failures[others].sum() / calls[others].sum()
        return bool(worse and self._share_within(narrow, wide) > 0.5)

    def _cause(self, chosen: Selection, conjunction: Conjunction) -> Cause:
        rows = self.space.rows(conjunction)
        expected = np.average(self.fit(chosen).background[rows], weights=self.counts.calls[rows])
        return Cause(conjunction, float(expected), 1 / (1 + math.exp(-self._evidence(chosen, conjunction))))


def _without(chosen: Selection, conjunction: Conjunction) -> Selection:
    return tuple(each for each in chosen if each != conjunction)
