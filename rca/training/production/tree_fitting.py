"""Learns a task tree from finished traces.

The model is the tree's own arithmetic: the chance of success is a constant plus the weights of the sub-tasks that were
earned, with no weight below zero. So a weight is the points that its sub-task adds to that chance.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np
import numpy.typing as npt
from msgspec import Struct

Model = Literal["none", "equal", "fitted"]
Floats = npt.NDArray[np.float64]

FEWEST_OF_EACH = 10
"""Of successes and of failures, and of the traces that show a step or an order."""
_MOST_STEPS = 20
_NEARLY_ALWAYS = 0.95
_FOLDS = 5
_RESAMPLES = 200
_MODELS: tuple[Model, ...] = ("none", "equal", "fitted")


class Run(NamedTuple):
    steps: Sequence[str]
    """In the order in which they were first finished."""
    success: bool
    group: int
    """Runs that share it are never on both sides of a held-out test."""


class Step(Struct):
    name: str
    depends_on: list[str]
    weight: float
    adds: float
    """Its measured part in the chance of success, with a 95% interval from `low` to `high`."""
    low: float
    high: float
    done_in: float


class Fit(Struct):
    model: Model
    """The simplest that predicts held-out success about as well as the best."""
    errors: dict[Model, float]
    """The mean squared error of each, on held-out runs."""
    steps: list[Step]


class _Runs:
    def __init__(self, ranks: Floats, success: Floats) -> None:
        self.ranks, self.success = ranks, success
        self.done = ~np.isnan(ranks)

    def part(self, rows: npt.NDArray[np.bool_]) -> "_Runs":
        return _Runs(self.ranks[rows], self.success[rows])

    def earned(self, needs: list[set[int]]) -> Floats:
        earned = self.done.copy()
        for step, needed in enumerate(needs):
            earned[:, step] &= earned[:, sorted(needed)].all(axis=1)
        return earned.astype(float)


def fit_tree(runs: Sequence[Run]) -> Fit:
    common = Counter(step for run in runs for step in run.steps).most_common(_MOST_STEPS)
    names = _in_order([name for name, count in common if count >= FEWEST_OF_EACH], runs)
    if not names:
        return Fit("none", {}, [])
    ranks = np.array([[run.steps.index(name) if name in run.steps else np.nan for name in names] for run in runs])
    data = _Runs(ranks, np.array([run.success for run in runs], float))
    groups = np.unique([run.group for run in runs], return_inverse=True)[1]
    errors = _held_out_errors(data, (groups if groups.max() >= 4 * _FOLDS else np.arange(len(runs))) % _FOLDS)
    gaps = errors - errors[errors.mean(axis=1).argmin()]
    model = _MODELS[int(np.argmax(gaps.mean(axis=1) <= gaps.std(axis=1) / math.sqrt(len(runs))))]
    steps = [] if model == "none" else _steps(data, names, model)
    return Fit(model if steps else "none", dict(zip(_MODELS, errors.mean(axis=1).tolist(), strict=True)), steps)


def _in_order(names: list[str], runs: Sequence[Run]) -> list[str]:
    """A step goes after those that usually come before it."""
    before = Counter(pair for run in runs for pair in combinations(run.steps, 2))
    ordered, rest = [], sorted(names)
    while rest:
        ordered.append(min(rest, key=lambda name: max(before[other, name] - before[name, other] for other in rest)))
        rest.remove(ordered[-1])
    return ordered


def _dependencies(data: _Runs) -> list[set[int]]:
    """A step needs one that nearly always comes first, if successes hardly skip it or if that explains them better."""
    needs: list[set[int]] = [set() for _ in range(data.done.shape[1])]
    error = _fitted(data.earned(needs), data.success)[2]
    for first, second in sorted(combinations(range(len(needs)), 2), key=lambda pair: (pair[1], -pair[0])):
        both = data.done[:, first] & data.done[:, second]
        in_order = data.ranks[both, first] < data.ranks[both, second]
        if both.sum() < FEWEST_OF_EACH or in_order.mean() < _NEARLY_ALWAYS or first in _all_needed(needs, [second]):
            continue
        needs[second].add(first)
        trial = _fitted(data.earned(needs), data.success)[2]
        is_habit = data.success[both].sum() >= _NEARLY_ALWAYS * max(data.success[data.done[:, second]].sum(), 1)
        if is_habit or _is_clearly_less(trial, error, len(data.success)):
            error = trial
        else:
            needs[second].remove(first)
    return needs


def _all_needed(needs: list[set[int]], steps: Sequence[int]) -> set[int]:
    found = set(steps)
    for step in reversed(range(len(needs))):
        if step in found:
            found |= needs[step]
    return found


def _fitted(earned: Floats, success: Floats) -> tuple[float, Floats, float]:
    """The constant, the weights and the sum of squared errors."""
    from scipy.optimize import nnls

    centre = earned.mean(axis=0)
    # Reducing the rows to a triangle first makes the search independent of the number of runs.
    triangle = np.asarray(np.linalg.qr(np.column_stack([earned - centre, success - success.mean()]), mode="r"))
    weights, distance = nnls(triangle[:, :-1], triangle[:, -1])
    return float(success.mean() - centre @ weights), weights, float(distance) ** 2


def _telling(earned: Floats, success: Floats, needs: list[set[int]]) -> npt.NDArray[np.bool_]:
    """The steps without which the fit would be clearly worse, and those that they need."""
    kept = np.ones(earned.shape[1], bool)
    _, weights, error = _fitted(earned, success)
    for step in weights.argsort():
        kept[step] = False
        trial = _fitted(earned * kept, success)[2]
        kept[step] = _is_clearly_less(error, trial, len(success))
        error = error if kept[step] else trial
    kept[list(_all_needed(needs, np.flatnonzero(kept).tolist()))] = True
    return kept


def _is_clearly_less(error: float, than: float, runs: int) -> bool:
    """Schwarz's criterion for one more part of a model."""
    return runs * (than - error) > math.log(runs) * than


def _held_out_errors(data: _Runs, folds: npt.NDArray[np.intp]) -> Floats:
    predicted = np.zeros((len(_MODELS), len(folds)))
    for fold in range(_FOLDS):
        train, test = data.part(folds != fold), data.part(folds == fold)
        needs = _dependencies(train)
        seen, unseen = train.earned(needs), test.earned(needs)
        kept = _telling(seen, train.success, needs)
        constant, weights, _ = _fitted(seen * kept, train.success)
        base, slope, _ = _fitted(seen[:, kept].sum(axis=1, keepdims=True), train.success)
        equal = base + slope * unseen[:, kept].sum(axis=1)
        predicted[:, folds == fold] = [np.full(len(unseen), train.success.mean()), equal, constant + unseen @ weights]
    return np.asarray(np.square(predicted.clip(0, 1) - data.success))


def _steps(data: _Runs, names: list[str], model: Model) -> list[Step]:
    needs = _dependencies(data)
    earned = data.earned(needs)
    if not (kept := _telling(earned, data.success, needs)).any():
        return []
    earned *= kept
    weights = _fitted(earned, data.success)[1]
    samples = np.random.default_rng(0).integers(len(earned), size=(_RESAMPLES, len(earned)))
    low, high = np.quantile([_fitted(earned[rows], data.success[rows])[1] for rows in samples], [0.025, 0.975], axis=0)
    shares = weights if model == "fitted" else kept.astype(float)
    figures = np.round([shares / shares.sum(), weights, low, high, data.done.mean(axis=0)], 3).T.tolist()
    return [
        Step(names[step], [names[needed] for needed in sorted(needs[step])], *figures[step])
        for step in np.flatnonzero(kept)
    ]
