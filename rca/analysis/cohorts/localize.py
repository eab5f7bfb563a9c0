"""`rca.localize`: the cohorts whose failure rate stands out in a table of counts."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import Struct

from rca.analysis.cohorts.baseline import find_causes
from rca.analysis.cohorts.model import Counts, Floats, Indices, bounded, totals
from rca.analysis.cohorts.scan import Space
from rca.model.errors import BadInput
from rca.model.taxonomy import USER

if TYPE_CHECKING:
    import pandas as pd

COUNT_COLUMNS = ("calls", "failures")
BASELINE_COLUMNS = ("baseline_calls", "baseline_failures")


class Cohort(Struct, frozen=True):
    """A conjunction of attribute values. Its counts cover every row that it matches."""

    where: dict[str, Any]
    calls: int
    failures: int
    rate: float
    baseline: float | None
    """Its own rate in the baseline period, if it had calls then."""
    expected: float
    """The rate it would have now if it had moved like the rest."""
    confidence: float
    users: int | None = None
    """Distinct users with a failure, if the frame has a `user.id` column."""


def localize(frame: "pd.DataFrame", dimensions: Iterable[str]) -> list[Cohort]:
    """Find the conjunctions of up to three attribute values that fail more than they should, best first.

    `frame` has a row per combination of `dimensions`, the columns `calls` and `failures`, and optionally
    `baseline_calls` and `baseline_failures`. The list is empty if nothing stands out.
    """
    names = list(dict.fromkeys([dimensions] if isinstance(dimensions, str) else dimensions))
    _check_columns(frame, names)
    calls, failures = _read_counts(frame, COUNT_COLUMNS)
    has_baseline = BASELINE_COLUMNS[0] in frame.columns
    earlier = _read_counts(frame, BASELINE_COLUMNS) if has_baseline else (np.zeros(len(frame)), np.zeros(len(frame)))
    if not names or not failures.any():
        return []
    columns, values = zip(*(_encode(frame, name) for name in names), strict=True)
    codes = np.array(columns)
    leaf_of, first_rows = distinct_columns(codes)
    sums = [totals(leaf_of, column) for column in (calls, failures, *earlier)]
    active = sums[0] + sums[2] > 0
    space = Space(codes[:, first_rows[active]], user=names.index(USER) if USER in names else None)
    now, before = _counts(sums[0][active], sums[1][active]), _counts(sums[2][active], sums[3][active])

    cohorts = []
    for cause in find_causes(space, now, before):
        rows = np.all([codes[dimension] == value for dimension, value in cause.conjunction], axis=0)
        earlier_calls = earlier[0][rows].sum()
        cohorts.append(
            Cohort(
                where={names[dimension]: values[dimension][value - 1] for dimension, value in cause.conjunction},
                calls=round(calls[rows].sum()),
                failures=round(failures[rows].sum()),
                rate=float(failures[rows].sum() / calls[rows].sum()),
                baseline=float(earlier[1][rows].sum() / earlier_calls) if earlier_calls else None,
                expected=cause.expected,
                confidence=cause.confidence,
                users=int(frame[USER][rows & (failures > 0)].nunique()) if USER in frame.columns else None,
            )
        )
    return cohorts


def distinct_columns(codes: Indices) -> tuple[Indices, Indices]:
    """Number the distinct columns in sorted order; returns each column's number, and one column for each number."""
    keys = np.zeros(codes.shape[1], dtype=np.intp)
    for row in codes:
        width = int(row.max()) + 1
        if (int(keys.max()) + 1) * width >= 2**62:
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * width + row
    if keys.max() < 4 * len(keys):
        numbers = (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
    else:
        numbers = np.unique(keys, return_inverse=True)[1]
    examples = np.empty(numbers.max() + 1, dtype=np.intp)
    examples[numbers] = np.arange(len(numbers))
    return numbers, examples


def _counts(calls: Floats, failures: Floats) -> Counts:
    overall = (failures.sum() + 0.5) / (calls.sum() + 1)
    return Counts(calls, failures, bounded(np.full(len(calls), overall)), np.zeros(len(calls), dtype=np.intp))


def _check_columns(frame: "pd.DataFrame", names: list[str]) -> None:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise BadInput(f"localize needs a pandas DataFrame, not {type(frame).__name__}; wrap it in pandas.DataFrame().")
    present: list[Hashable] = list(frame.columns)
    needed = [*names, *COUNT_COLUMNS, *(BASELINE_COLUMNS if set(BASELINE_COLUMNS) & set(present) else ())]
    for name in needed:
        if name not in present:
            raise BadInput(f"The frame has no column {name!r}; add it or rename one of {present}.")
        if present.count(name) > 1:
            raise BadInput(f"The frame has several columns named {name!r}; keep one.")
    for name in names:
        if name in COUNT_COLUMNS + BASELINE_COLUMNS:
            raise BadInput(f"{name!r} is a count; leave it out of the dimensions.")


def _read_counts(frame: "pd.DataFrame", columns: tuple[str, str]) -> tuple[Floats, Floats]:
    calls, failures = (_read_column(frame, name) for name in columns)
    if columns == BASELINE_COLUMNS:
        # A join leaves gaps for combinations that the baseline never saw.
        unknown = np.isnan(calls)
        calls, failures = np.where(unknown, 0, calls), np.where(unknown | np.isnan(failures), 0, failures)
    for name, column in zip(columns, (calls, failures), strict=True):
        wrong = np.flatnonzero(~np.isfinite(column) | (column < 0))
        if len(wrong):
            raise BadInput(
                f"{name!r} is {column[wrong[0]]:g} in row {frame.index[wrong[0]]}; use a count of 0 or more."
            )
    wrong = np.flatnonzero(failures > calls * (1 + 1e-9))
    if len(wrong):
        raise BadInput(
            f"{columns[1]!r} exceeds {columns[0]!r} in row {frame.index[wrong[0]]}; count failed calls in both columns."
        )
    return calls, np.minimum(failures, calls)


def _read_column(frame: "pd.DataFrame", name: str) -> Floats:
    try:
        return np.asarray(frame[name].to_numpy(dtype=np.float64, na_value=np.nan))
    except (TypeError, ValueError) as error:
        raise BadInput(f"The column {name!r} must hold numbers ({error}).") from error


def _encode(frame: "pd.DataFrame", name: str) -> tuple[Indices, list[Any]]:
    """Codes from 1, with 0 for a missing value. Values are ordered as text, so the order of rows cannot break ties."""
    try:
        codes, distinct = frame[name].factorize()
    except TypeError as error:
        raise BadInput(f"The dimension {name!r} must hold plain values such as text or numbers ({error}).") from error
    values = distinct.tolist()
    order = sorted(range(len(values)), key=lambda index: str(values[index]))
    ranks = np.zeros(len(values) + 1, dtype=np.intp)
    ranks[order] = np.arange(1, len(values) + 1)
    return ranks[codes], [values[index] for index in order]
