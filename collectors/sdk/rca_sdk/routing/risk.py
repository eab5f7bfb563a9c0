"""The chance that the best candidate is the wrong tool: a logistic regression on how the scores lie."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

USUAL = np.array([2.75, 0.53, -5.85])
"""The coefficients for tools without examples, fitted on public data: see docs/accuracy.md."""
_DOUBT = np.array([1.5, 0.3, 3.0])
"""How far each may be expected to lie from the usual one, so that a few examples move it only a little."""
_NEARNESS = 0.07
_FAINTEST = 1e-6
_CLEAREST = 10.0
_STEPS = 250


def signs(scores: Floats, best: int) -> Floats:
    """A constant, how closely the other tools crowd the best, and its own score."""
    scores = np.maximum(scores, _FAINTEST)
    leads = (np.delete(scores, best) / scores[best] - 1) / _NEARNESS
    crowding = np.clip(np.logaddexp.reduce(leads, initial=-np.inf), -_CLEAREST, _CLEAREST)
    return np.array([1.0, crowding, scores[best]])


def fit(trials: Iterable[tuple[Floats, int]]) -> Floats:
    """From the scores of queries whose right tool is known."""
    known = [(signs(scores, int(scores.argmax())), scores.argmax() != right) for scores, right in trials]
    coefficients = USUAL
    if known:
        rows, wrong = (np.array(column, float) for column in zip(*known, strict=True))
        # This bound on the curvature makes every step an improvement, which plain Newton steps are not.
        curvature = rows.T @ rows / 4 + np.diag(_DOUBT**-2)
        for _ in range(_STEPS):
            slope = rows.T @ (_chance(rows @ coefficients) - wrong) + (coefficients - USUAL) / _DOUBT**2
            coefficients = coefficients - np.linalg.solve(curvature, slope)
    return coefficients


def estimate(
    scores: Floats, best: int, own: Floats, served: Sequence[float] | None, offset: float
) -> tuple[float, list[float]]:
    """The risk, and what the service fits `served` and the tool's `offset` from: the own log-odds, and two signs."""
    seen = signs(scores, best)
    features = [float(seen @ own), *seen[1:].tolist()]
    odds = np.dot(served, [1.0, *features]) if served and len(served) == len(features) + 1 else features[0]
    return round(float(_chance(np.asarray(odds + offset))), 4), [round(value, 4) for value in features]


def _chance(log_odds: Floats) -> Floats:
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)
