"""The series of failures, in which a call's class stands for its verdict."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import numpy as np

from rca.detectors.days import Counts
from rca.detectors.incidents.evidence import Baseline
from rca.detectors.incidents.series import Series, load_series
from rca.detectors.protocol import Window
from rca.model.taxonomy import FAULT_TYPES, LAYERS
from rca.storage.measures import RATED

SUCCEEDED = 0

_LAYERS, _FAULT_TYPES = list(LAYERS), list(FAULT_TYPES)
_PER_LAYER = 100
_CLASS = f"if(failed, {_PER_LAYER} * indexOf({_LAYERS}, layer) + indexOf({_FAULT_TYPES}, fault_type) + 1, {SUCCEEDED})"


def load_failures(window: Window[Any]) -> Iterator[Series]:
    return load_series(window, RATED, _CLASS)


def is_the_models(verdict_class: int) -> bool:
    return verdict_class // _PER_LAYER == _LAYERS.index("llm") + 1


def failures_of(series: Series) -> Counts:
    return np.asarray(series.counts @ (series.classes != SUCCEEDED))


def model_faults_of(series: Series) -> Counts:
    return np.asarray(series.counts @ [is_the_models(each) for each in series.classes])


def baseline_of(series: Series, onset: datetime) -> Baseline:
    """The tool's failures before the onset."""
    before = slice(series.since(onset).start)
    calls = int(series.counts[before].sum())
    return Baseline(float(failures_of(series)[before].sum() / max(calls, 1)), calls)
