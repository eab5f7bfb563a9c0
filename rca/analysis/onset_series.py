"""Has the engine count calls over time, to find an onset and the values that arrived with it."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import numpy as np

from rca.analysis.changes import CHANGING_DIMENSIONS, Change, ValueSeries, value_change
from rca.analysis.onset import Onset, find_onset
from rca.storage.engine import Engine
from rca.storage.measures import RATED
from rca.storage.selection import Selection, attribute
from rca.storage.sql import sql

# The calls this far on each side of the onset show which values arrived.
CHANGE_WINDOW = timedelta(hours=1)


def lasting(where: dict[str, str]) -> dict[str, str]:
    """The attribute values other than versions and models, which may not have existed before the fault."""
    return {name: value for name, value in where.items() if name not in CHANGING_DIMENSIONS}


def _series(engine: Engine, selection: Selection, by: Sequence[str] = ()) -> tuple[list[Any], int]:
    """Count calls over time. Returns columns (second, calls, failures, each of `by`) and the step in seconds."""
    hours = (selection.end - selection.start) / timedelta(hours=1)
    step = 1 if hours <= 3 else 10 if hours <= 72 else 60
    values = [sql(f"$value AS value_{index}", value=attribute(name)) for index, name in enumerate(by)]
    names = "".join(f", value_{index}" for index in range(len(by)))
    bucket = f"intDiv(toUnixTimestamp64Second(time), {step}) * {step}"
    # The failures of one trace within a minute are one event, so that a run of retries is not taken for a rise.
    events = selection.only(RATED).select(
        f"min({bucket}) AS first, count() AS tried",
        by=[
            "if($bad, cityHash64(trace_id), 0) AS run",
            f"if(run = 0, {bucket}, intDiv(toUnixTimestamp64Second(time), 60)) AS slot",
            *values,
        ],
        bad=selection.bad,
    )
    query = f"""SELECT toFloat64(first) AS second, toFloat64(sum(if(run = 0, tried, 1))), toFloat64(countIf(run != 0))
        {names} FROM ($events) GROUP BY second{names} ORDER BY second"""
    table = engine.arrow(*sql(query, events=events))
    return [column.to_numpy() for column in table.columns], step


def onset_of(engine: Engine, subject: Selection, where: dict[str, str]) -> Onset | None:
    """Find a rise in failures that lasts into the selected range. It may have begun in the baseline period."""
    for values in [where] if where == lasting(where) else [lasting(where), where]:
        since_baseline = subject.narrowed(where=values).between(subject.baseline().start, subject.end)
        (seconds, calls, failures), step = _series(engine, since_baseline)
        onset = find_onset(seconds, calls, failures, step)
        if onset and onset.ended and onset.ended <= subject.start:
            later = seconds >= onset.ended.timestamp()
            onset = find_onset(seconds[later], calls[later], failures[later], step)
        if onset and (onset.ended is None or onset.ended > subject.start):
            return onset
    return None


def value_changes(engine: Engine, selection: Selection, onset: Onset) -> list[Change]:
    # Where calls are rare the onset is vague, and the window must be long enough to hold some.
    reach = max(CHANGE_WINDOW, 10 * (onset.latest - onset.earliest))
    end = min(onset.latest + reach, onset.ended or selection.end)
    period = selection.between(max(onset.earliest - reach, selection.baseline().start), end)
    (seconds, calls, failures, *columns), step = _series(engine, period, CHANGING_DIMENSIONS)
    found = (
        value_change(kind, ValueSeries(seconds, np.asarray(values), calls, failures, step), onset)
        for kind, values in zip(CHANGING_DIMENSIONS, columns, strict=True)
    )
    return [change for change in found if change]
