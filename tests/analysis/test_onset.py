import numpy as np
import pytest

from rca.analysis.onset import find_onset

SECONDS = np.arange(0, 7200, 10)


def onset_of(rates, calls=20, seed=0, burst=1):
    failures = np.random.default_rng(seed).binomial(calls // burst, rates, len(SECONDS)) * burst
    return find_onset(SECONDS, np.full(len(SECONDS), calls), failures, 10)


def test_a_step_is_placed_within_its_interval():
    onset = onset_of(np.where(SECONDS >= 4000, 0.2, 0.01))
    assert onset.earliest.timestamp() <= 4000 <= onset.latest.timestamp() <= onset.earliest.timestamp() + 120
    assert onset.ended is None
    assert (onset.rate_before, onset.rate_after) == pytest.approx((0.01, 0.2), rel=0.25)


def test_a_short_spike_has_an_end():
    onset = onset_of(np.where((SECONDS >= 1000) & (SECONDS < 1200), 0.5, 0.01))
    assert (onset.time.timestamp(), onset.ended.timestamp()) == pytest.approx((1000, 1200), abs=20)


def test_from_no_failures_to_nothing_else():
    assert onset_of(np.where(SECONDS >= 7100, 1.0, 0.0)).time.timestamp() == 7100


@pytest.mark.parametrize("burst", [1, 5])
def test_steady_rates_seldom_have_an_onset(burst):
    assert sum(onset_of(0.02, seed=seed, burst=burst) is not None for seed in range(100)) <= 3


@pytest.mark.parametrize("rates", [0.0, 1.0, np.where(SECONDS < 3000, 0.3, 0.01)])
def test_flat_and_falling_rates_have_none(rates):
    assert onset_of(rates) is None


def test_too_little_data_has_none():
    assert find_onset([], [], [], 10) is None
    assert find_onset([0, 10], [0, 9], [0, 9], 10) is None
