import itertools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import rca
from benchmarks.accuracy.cohorts import score, simulate
from rca.model.errors import BadInput

DIMENSIONS = ["region", "segment", "model"]


def grid(rate, calls=1000, baseline=None, widths=(4, 3, 3), seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(itertools.product(*map(range, widths)), columns=DIMENSIONS)
    for prefix, chance in (("", rate), ("baseline_", baseline)):
        if chance:
            frame[f"{prefix}calls"] = calls
            frame[f"{prefix}failures"] = random.binomial(calls, [chance(row) for row in frame.itertuples()])
    return frame


def wheres(frame, dimensions=DIMENSIONS):
    return [cohort.where for cohort in rca.localize(frame, dimensions)]


@pytest.mark.parametrize("calls", [300, 10**4, 10**10])
@pytest.mark.parametrize("baseline", [None, lambda row: 0.01])
@pytest.mark.parametrize("where", [{"region": 1}, {"region": 1, "model": 0}, {"region": 1, "segment": 2, "model": 0}])
def test_names_exactly_the_cohort_at_any_volume(where, baseline, calls):
    frame = grid(lambda row: 0.15 if all(getattr(row, k) == v for k, v in where.items()) else 0.01, calls, baseline)
    assert wheres(frame) == [where]


def test_reports_the_cohorts_figures():
    frame = pd.DataFrame(
        {"user.id": list("abcdef"), "region": ["eu"] * 3 + ["us"] * 3, "failures": [30, 31, 29, 1, 0, 2]}
    ).assign(calls=100, baseline_calls=200, baseline_failures=2)
    (cohort,) = rca.localize(frame, ["region"])
    assert (cohort.where, cohort.calls, cohort.failures, cohort.users) == ({"region": "eu"}, 300, 90, 3)
    assert (cohort.rate, cohort.baseline) == (0.3, 0.01)
    assert cohort.confidence > 0.99


@pytest.mark.parametrize(
    "causes",
    [
        [{"region": 0}, {"region": 2}],
        [{"region": 0}, {"segment": 1}],
        [{"region": 0, "segment": 1}, {"region": 0, "model": 2}],
        [{"region": 0, "segment": 1}, {"region": 0, "segment": 2}],
        [{"region": 0, "segment": 0, "model": 0}, {"region": 1, "segment": 1, "model": 1}],
        [{"region": 0, "segment": 1}, {"region": 1, "model": 2}, {"region": 3}],
    ],
)
def test_several_causes_at_once(causes):
    def rate(row):
        return 0.2 if any(all(getattr(row, k) == v for k, v in where.items()) for where in causes) else 0.01

    found = wheres(grid(rate, widths=(5, 5, 4)))
    assert sorted(found, key=str) == sorted(causes, key=str)


def uneven_fault(lifts, calls, seed):
    """Region 1 fails more by a lift for each segment. `calls` gives each segment's calls per leaf."""
    frame = grid(lambda row: 0, widths=(5, len(lifts), 3))
    random, volume = np.random.default_rng(seed), np.array(calls)[frame["segment"]]
    rates = 0.02 * np.where(frame["region"] == 1, np.array(lifts)[frame["segment"]], 1)
    return frame.assign(
        calls=volume,
        failures=random.binomial(volume, rates),
        baseline_calls=10 * volume,
        baseline_failures=random.binomial(10 * volume, 0.02),
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("lifts", "calls"),
    [
        pytest.param([8, 4, 4, 4], [10_000, 500, 500, 500], id="the worst part has most of the traffic"),
        pytest.param([3, 1.8, 1.8, 1.8], [20_000, 5000, 5000, 5000], id="the rest rises less than a second cause must"),
        pytest.param([25, 6, 1], [2000, 2000, 300], id="two unequal parts and a spared corner"),
        pytest.param([12, 4, 4, 4], [500, 50, 50, 50], id="the rest has few calls"),
    ],
)
def test_an_uneven_fault_is_named_whole(lifts, calls, seed):
    assert wheres(uneven_fault(lifts, calls, seed)) == [{"region": 1}]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("lifts", "calls", "segments"),
    [
        pytest.param([8, 1, 1, 1], [10_000, 500, 500, 500], [0], id="the rest is small and healthy"),
        pytest.param([40, 2, 2, 2], [10_000] * 4, [0], id="the rest is slightly worse beside an outage"),
        pytest.param([25, 6, 1, 1], [2000] * 4, [0, 1], id="half of the region is healthy"),
    ],
)
def test_a_fault_is_not_widened_to_calls_that_it_spares(lifts, calls, segments, seed):
    assert wheres(uneven_fault(lifts, calls, seed)) == [{"region": 1, "segment": each} for each in segments]


@pytest.mark.parametrize("baseline", [None, lambda row: 0])
def test_two_causes_stay_apart_where_nothing_else_ever_fails(baseline):
    frame = grid(lambda row: 0.3 * (row.region == 1 and row.segment < 2), baseline=baseline, widths=(5, 5, 4))
    assert sorted(wheres(frame), key=str) == [{"region": 1, "segment": 0}, {"region": 1, "segment": 1}]


def test_a_cohort_that_lies_within_an_uneven_fault_is_no_second_cause():
    frame = uneven_fault([5, 2, 2, 2, 5], [50_000, 5000, 5000, 5000, 10_000], seed=0)
    elsewhere = (frame["segment"] == 4) & (frame["region"] != 1)
    frame.loc[elsewhere, ["calls", "failures", "baseline_calls", "baseline_failures"]] = [1, 0, 10, 0]
    assert wheres(frame) == [{"region": 1}]


def test_a_cohort_that_always_fails_more_is_not_new():
    def usual(row):
        return 0.2 if row.segment == 0 else 0.01

    assert wheres(grid(usual, baseline=usual)) == []
    assert wheres(grid(lambda row: usual(row) * (4 if row.region == 3 else 1), baseline=usual)) == [{"region": 3}]


def test_a_rare_combination_that_always_fails_is_not_new():
    frame = grid(lambda row: 0.002, 5000, baseline=lambda row: 0.002)
    frame.loc[0, ["calls", "failures", "baseline_calls", "baseline_failures"]] = [6, 6, 2, 2]
    assert wheres(frame) == []
    frame.loc[0, ["baseline_calls", "baseline_failures"]] = [6, 0]
    assert len(wheres(frame)) == 1


def test_a_rise_for_everyone_and_a_recovery_of_the_others_are_no_cohorts():
    assert wheres(grid(lambda row: 0.2, baseline=lambda row: 0.01)) == []
    assert wheres(grid(lambda row: 0.1 if row.region == 0 else 0.01, baseline=lambda row: 0.1)) == []


def test_a_value_with_no_history_can_be_the_cause():
    frame = grid(lambda row: 0.1 if row.model == 2 else 0.01, baseline=lambda row: 0.01)
    frame.loc[frame["model"] == 2, ["baseline_calls", "baseline_failures"]] = np.nan
    (cohort,) = rca.localize(frame, DIMENSIONS)
    assert (cohort.where, cohort.baseline) == ({"model": 2}, None)


def test_slight_differences_stay_unreported_at_huge_volume():
    assert wheres(grid(lambda row: 0.01 * (1 + 0.1 * row.region), 10**9)) == []


@pytest.mark.parametrize(
    ("calls", "failures", "expected"),
    [
        ([], [], []),
        ([10], [10], []),
        ([10, 10], [0, 0], []),
        ([10, 10], [10, 10], []),
        ([0, 0], [0, 0], []),
        ([2, 50], [2, 1], []),
        ([100, 100], [6, 3], []),
        ([10, 10], [10, 0], [{"region": 0}]),
        ([100, 100], [1, 30], [{"region": 1}]),
        ([20] * 10, [20, 20] + [0] * 8, [{"region": 0}, {"region": 1}]),
        ([20] * 10, [20] * 3 + [0] * 7, [{"region": 0}, {"region": 1}, {"region": 2}]),
        ([10**6] * 8, [8000, 10000, 12000, 15000, 18000, 22000, 26000, 30000], []),
        ([100, 0, 100, 100], [2, 0, 25, 1], [{"region": 2}]),
    ],
)
def test_tiny_frames(calls, failures, expected):
    frame = pd.DataFrame({"region": range(len(calls)), "calls": calls, "failures": failures})
    assert sorted(wheres(frame, ["region"]), key=str) == expected


def test_missing_values_are_counted_but_never_named():
    frame = grid(lambda row: 0.2 if row.region == 1 else 0.01).astype({"model": object})
    frame.loc[frame["model"] == 0, "model"] = None
    (cohort,) = rca.localize(frame, DIMENSIONS)
    assert (cohort.where, cohort.calls) == ({"region": 1}, 9000)


def test_row_order_split_rows_and_column_types_change_nothing():
    incident = simulate(1, 2)
    frame, original = incident.frame, incident.frame.copy()
    halves = pd.concat([frame.assign(failures=0, calls=frame["calls"] - frame["failures"]), frame], ignore_index=True)
    halves.loc[len(frame) :, ["baseline_calls", "baseline_failures"]] = 0
    halves.loc[len(frame) :, "calls"] = halves["failures"]
    shuffled = halves.sample(frac=1, random_state=0).astype({"d0": str, "calls": "Int64", "failures": float})
    assert rca.localize(shuffled, incident.dimensions) == rca.localize(frame, incident.dimensions) != []
    pd.testing.assert_frame_equal(frame, original)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frame: frame.to_dict(), "needs a pandas DataFrame"),
        (lambda frame: frame.drop(columns="calls"), "no column 'calls'"),
        (lambda frame: frame.drop(columns="model"), "no column 'model'"),
        (lambda frame: frame.assign(baseline_calls=1), "no column 'baseline_failures'"),
        (lambda frame: frame.assign(failures=-1), "0 or more"),
        (lambda frame: frame.assign(calls=np.nan), "0 or more"),
        (lambda frame: frame.assign(calls="many"), "must hold numbers"),
        (lambda frame: frame.assign(failures=1001), "'failures' exceeds 'calls'"),
        (lambda frame: frame.assign(model=[[1]] * len(frame)), "plain values"),
        (lambda frame: pd.concat([frame, frame[["calls"]]], axis=1), "several columns"),
    ],
)
def test_bad_frames_are_refused(spoil, message):
    with pytest.raises(BadInput, match=message):
        rca.localize(spoil(grid(lambda row: 0.1)), DIMENSIONS)


def test_any_valid_frame_gives_cohorts_that_are_raised_and_counted_right():
    random = np.random.default_rng(0)
    for _ in range(150):
        size = random.integers(1, 40)
        frame = pd.DataFrame({name: random.integers(0, random.integers(1, 5), size) for name in DIMENSIONS})
        for prefix in ("", "baseline_")[: random.integers(1, 3)]:
            frame[f"{prefix}calls"] = calls = random.integers(0, 10 ** random.integers(1, 13, size))
            frame[f"{prefix}failures"] = random.binomial(
                calls, random.choice(random.choice([0, 0.01, 0.5, 1], 2), size)
            )
        with np.errstate(divide="raise", invalid="raise", over="raise"):
            cohorts = rca.localize(frame, DIMENSIONS)
        for cohort in cohorts:
            members = frame[(frame[list(cohort.where)] == pd.Series(cohort.where)).all(axis=1)]
            assert (cohort.calls, cohort.failures) == (members["calls"].sum(), members["failures"].sum())
            assert cohort.rate > cohort.expected
            assert 0.9 < cohort.confidence <= 1


def test_simulated_incidents():
    scores = score(range(12))
    assert scores["exact-cohort F1"] >= 0.8
    assert scores["quiet cases with a cohort"] == 0
    assert scores["onset within 2 minutes"] >= 0.8


def test_the_search_needs_neither_pandas_nor_scipy():
    code = "import sys, rca.analysis.cohorts.localize, rca.analysis.onset; print({'pandas', 'scipy'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
