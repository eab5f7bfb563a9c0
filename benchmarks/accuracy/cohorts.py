"""Cohort and onset accuracy on real and seeded simulated incidents. docs/accuracy.md describes the simulation."""

import gzip
import json
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from rca.analysis.cohorts.localize import localize
from rca.analysis.onset import find_onset

# Seeds below 10,000 are for development; these are only for reporting.
REPORTED_SEEDS = range(80_000, 80_400)
HOUR = 3600
STEP = 5


@dataclass
class Incident:
    frame: pd.DataFrame
    dimensions: list[str]
    causes: list[dict[str, str]]
    calls: pd.DataFrame
    """One row per call of the preceding hour and the current one: its dimensions, `second` and `failed`."""
    onset: float


def simulate(seed: int, causes: int) -> Incident:
    """An hour of calls with `causes` faults that begin at one moment, and the hour before as the baseline."""
    random = np.random.default_rng([seed, causes])
    while (incident := _attempt(random, causes)) is None:
        pass
    return incident


def _attempt(random: np.random.Generator, causes: int) -> Incident | None:
    size = int(np.exp(random.uniform(np.log(5_000), np.log(50_000))))
    codes = _draw_attributes(random, 2 * size)
    seconds = np.concatenate([random.uniform(0, HOUR, size), random.uniform(HOUR, 2 * HOUR, size)])
    current = seconds >= HOUR
    usual = np.full(2 * size, np.exp(random.uniform(np.log(0.005), np.log(0.05))))
    for _ in range(random.integers(0, 3)):
        usual[_draw_cohort(random, codes)[1]] *= random.uniform(2, 5)
    # Each combination's rate wanders, partly for good and partly from one hour to the next.
    leaf = np.ravel_multi_index(codes, codes.max(axis=1) + 1)
    for key in (leaf, 2 * leaf + current):
        shape, index = 1 / random.uniform(0.01, 0.15), np.unique(key, return_inverse=True)[1]
        usual *= random.gamma(shape, 1 / shape, index.max() + 1)[index]
    usual = np.minimum(usual, 0.95)

    onset = HOUR + random.uniform(5, 45) * 60
    rates, truth, taken = usual.copy(), [], np.zeros(2 * size, dtype=bool)
    for _ in range(causes):
        where, members = _draw_cohort(random, codes)
        hit = members & (seconds >= onset)
        raised = np.minimum(usual * random.uniform(3, 20), 0.95)
        overlap = (members & taken).sum()
        if (raised - usual)[hit & ~taken].sum() < 30 or 2 * overlap > max(1, min(members.sum(), taken.sum())):
            return None
        rates[hit] = np.maximum(rates, raised)[hit]
        taken |= members
        truth.append({f"d{dimension}": f"v{value}" for dimension, value in where.items()})

    names = [f"d{dimension}" for dimension in range(len(codes))]
    labels = [f"v{value}" for value in range(codes.max() + 1)]
    calls = pd.DataFrame({name: pd.Categorical.from_codes(row, labels) for name, row in zip(names, codes, strict=True)})
    failed = random.random(2 * size) < rates
    calls = calls.assign(second=seconds, failed=failed)
    if random.random() < 0.5:
        # Agents retry: a failed call fails again, up to half the time, within a few seconds.
        retries = np.repeat(np.flatnonzero(failed), random.geometric(random.uniform(0.5, 1), failed.sum()) - 1)
        again = calls.iloc[retries].assign(second=seconds[retries] + random.uniform(0, 10, len(retries)))
        calls = pd.concat([calls, again[again["second"] < 2 * HOUR]], ignore_index=True)
        current, failed = calls["second"].to_numpy() >= HOUR, calls["failed"].to_numpy()
    counts = calls[names].assign(
        calls=current, failures=current & failed, baseline_calls=~current, baseline_failures=~current & failed
    )
    frame = counts.groupby(names, observed=True).sum().reset_index()
    return Incident(frame, names, truth, calls, onset)


def _draw_attributes(random: np.random.Generator, size: int) -> np.ndarray:
    """Four to six skewed dimensions; about half follow an earlier one for 30% to 70% of calls."""
    rows: list[np.ndarray] = []
    for _ in range(random.integers(4, 7)):
        values = random.integers(2, 13)
        shares = np.arange(1, values + 1) ** -random.uniform(0.5, 1.5)
        row = random.choice(values, size, p=shares / shares.sum())
        if rows and random.random() < 0.5:
            implied = random.integers(0, values, 13)[rows[random.integers(len(rows))]]
            row = np.where(random.random(size) < random.uniform(0.3, 0.7), implied, row)
        rows.append(row)
    return np.array(rows)


def _draw_cohort(random: np.random.Generator, codes: np.ndarray) -> tuple[dict[int, int], np.ndarray]:
    length = random.integers(1, 4)
    for attempt in range(10_000):
        dimensions = random.choice(len(codes), length if attempt < 100 else 3, replace=False)
        values = codes[dimensions, random.integers(codes.shape[1])]
        members = (codes[dimensions] == values[:, None]).all(axis=0)
        if 0.01 <= members.mean() <= 0.3:
            return dict(zip(dimensions.tolist(), values.tolist(), strict=True)), members
    raise RuntimeError("These attributes have no cohort of 1% to 30% of calls.")


def simulate_large(seed: int, causes: int) -> tuple[pd.DataFrame, list[str], list[dict[str, str]]]:
    """Counts as a content network has them: millions of calls, very unequal leaves, and heavy-tailed noise."""
    random = np.random.default_rng([seed, causes, 1])
    widths = random.choice([2, 3, 5, 8, 15, 30], random.integers(4, 9))
    shares = [random.dirichlet(np.full(width, 0.7)) for width in widths]
    size = int(10 ** random.uniform(2.3, 3.7))
    drawn = np.array([random.choice(len(share), size, p=share) for share in shares])
    codes, popularity = np.unique(drawn, axis=1, return_counts=True)
    leaves = codes.shape[1]
    volume = popularity * random.lognormal(0, 1.5, leaves)
    volume *= 10 ** random.uniform(5, 8) / volume.sum()
    usual = random.uniform(0.005, 0.04) * random.lognormal(0, 0.4, leaves)
    for row, width in zip(codes, widths, strict=True):
        usual *= random.lognormal(0, 0.3, width)[row]
    wander = random.uniform(0.1, 0.35)

    def wandered() -> np.ndarray:
        rates = usual * np.exp(wander * random.standard_t(5, leaves))
        for row, width in zip(codes, widths, strict=True):
            rates *= random.lognormal(0, 0.05, width)[row]
        return rates

    rates, truth = wandered(), []
    for _ in range(1000):
        if len(truth) == causes:
            break
        dimensions = random.choice(len(widths), random.choice([1, 2, 3], p=[0.45, 0.4, 0.15]), replace=False)
        values = codes[dimensions, random.choice(leaves, p=volume / volume.sum())]
        matches = codes[dimensions] == values[:, None]
        members = matches.all(axis=0)
        parents = [np.delete(matches, index, axis=0).all(axis=0) for index in range(len(dimensions))]
        share = volume[members].sum() / volume.sum()
        if 0.02 <= share <= 0.6 and all(volume[members].sum() < 0.8 * volume[parent].sum() for parent in parents):
            rates[members] *= 1 + random.uniform(1.5, 8) * random.lognormal(0, 0.5, members.sum())
            truth.append({f"d{dimension}": f"v{value}" for dimension, value in zip(dimensions, values, strict=True)})

    names = [f"d{dimension}" for dimension in range(len(widths))]
    frame = pd.DataFrame({name: [f"v{value}" for value in row] for name, row in zip(names, codes, strict=True)})
    for prefix, chances in (("", rates), ("baseline_", wandered())):
        frame[f"{prefix}calls"] = calls = random.poisson(volume)
        frame[f"{prefix}failures"] = random.binomial(calls, np.minimum(chances, 0.95))
    return frame, names, truth


def score_large(seeds: Iterable[int], baseline: bool) -> dict[str, float]:
    right = reported = planted = 0
    alarms = []
    for seed in seeds:
        for causes in (2 if seed % 4 == 0 else 1, 0):
            frame, names, truth = simulate_large(seed, causes)
            frame = frame if baseline else frame.drop(columns=["baseline_calls", "baseline_failures"])
            found = [cohort.where for cohort in localize(frame, names)]
            if causes:
                right += sum(where in truth for where in found)
                reported += len(found)
                planted += len(truth)
            else:
                alarms.append(bool(found))
    return {"exact-cohort F1": 2 * right / (reported + planted), "quiet cases with a cohort": float(np.mean(alarms))}


def score_real(path: Path) -> dict[str, float]:
    """A cohort is right only if it equals a labelled cause; counts are summed over the incidents."""
    right = reported = labelled = 0
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        for incident in map(json.loads, lines):
            found = [cohort.where for cohort in localize(pd.DataFrame(incident["rows"]), incident["dimensions"])]
            right += sum(where in incident["causes"] for where in found)
            reported += len(found)
            labelled += len(incident["causes"])
    return _exact_scores(right, reported, labelled)


def _exact_scores(right: int, reported: int, causes: int) -> dict[str, float]:
    return {
        "exact-cohort F1": 2 * right / (reported + causes),
        "precision": right / max(reported, 1),
        "recall": right / causes,
    }


def onset_error(incident: Incident, where: dict[str, str]) -> float:
    """Seconds between the true onset and the one found in the given cohort's calls."""
    calls = incident.calls
    for name, value in where.items():
        calls = calls[calls[name] == value]
    buckets = calls.groupby(calls["second"] // STEP * STEP)["failed"].agg(["size", "sum"])
    onset = find_onset(buckets.index, buckets["size"], buckets["sum"], STEP)
    return abs(onset.time.timestamp() - incident.onset) if onset else np.inf


def score(seeds: Iterable[int]) -> dict[str, float]:
    """Each seed gives one incident (every fourth has two causes) and one quiet case."""
    right = reported = planted = 0
    timely, alarms = [], []
    for seed in seeds:
        incident = simulate(seed, 2 if seed % 4 == 0 else 1)
        found = [cohort.where for cohort in localize(incident.frame, incident.dimensions)]
        right += sum(where in incident.causes for where in found)
        reported += len(found)
        planted += len(incident.causes)
        timely.append(onset_error(incident, found[0] if found else {}) <= 120)
        quiet = simulate(seed, 0)
        alarms.append(bool(localize(quiet.frame, quiet.dimensions)))
    return {
        **_exact_scores(right, reported, planted),
        "quiet cases with a cohort": float(np.mean(alarms)),
        "onset within 2 minutes": float(np.mean(timely)),
    }


def main(data: Path) -> None:
    _show("real incidents of a video service", score_real(data / "cdn_incidents.jsonl.gz"))
    large = REPORTED_SEEDS[:100]
    simulated = "simulated incidents and as many quiet cases"
    _show(f"agent traffic: {len(REPORTED_SEEDS)} {simulated}", score(REPORTED_SEEDS))
    _show(f"large counts: {len(large)} {simulated}", score_large(large, baseline=True))
    _show(f"large counts without a baseline: {len(large)} {simulated}", score_large(large, baseline=False))


def _show(title: str, scores: dict[str, float]) -> None:
    print(f"Cohorts, {title}")
    for name, value in scores.items():
        print(f"  {name:28}{value:.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data"))
