"""Each tool's recent calls, counted by time bucket and by class, such as failed or not, or a range of durations.

A bucket is a second in the last minutes, a minute since the start of yesterday, and an hour before that.
"""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import Struct
from numpy.typing import NDArray

from rca.detectors.days import Counts, midnight_before
from rca.detectors.protocol import Window
from rca.model.time import HOUR_NS, MINUTE_NS, SECOND_NS
from rca.storage.selection import Selection
from rca.storage.sql import Sql, sql

BASELINE_DAYS = 7
FINE_PERIOD = timedelta(minutes=15)


class Series(Struct, frozen=True):
    """The matrices have a row for each bucket with calls, oldest first, and a column for each class."""

    tool: str
    times: Counts
    classes: Counts
    counts: Counts
    sums: NDArray[np.float64]


def load_series(window: Window[Any], condition: str, class_of: str, amount: str = "0") -> Iterator[Series]:
    """Counts the calls that meet `condition` by `class_of`, and sums `amount`. All three are SQL expressions."""

    def query(step_ns: int, calls: Selection) -> Sql:
        keys = ["tool", f"intDiv(time_ns, {step_ns}) * {step_ns} AS bucket", f"toInt64({class_of}) AS class"]
        counts = calls.only(condition).select(
            "toInt64(count()) AS calls", f"toFloat64(sum({amount})) AS amount", by=keys
        )
        return sql("SELECT toString(tool) AS name, bucket, class, calls, amount FROM ($counts)", counts=counts)

    fine = (window.now - FINE_PERIOD).replace(second=0, microsecond=0)
    oldest, yesterday = midnight_before(window.now, BASELINE_DAYS + 1), midnight_before(window.now, 1)
    tables = [
        *window.days.tables("calls", partial(query, HOUR_NS), oldest, yesterday).values(),
        *window.days.tables("calls", partial(query, MINUTE_NS), yesterday, fine).values(),
        *window.days.tables("calls", partial(query, SECOND_NS), fine, window.end).values(),
    ]
    if not any(table.num_rows for table in tables):
        return
    table = pa.concat_tables(tables)
    names = table["name"].combine_chunks().dictionary_encode()
    codes = names.indices.to_numpy()
    order = codes.argsort(kind="stable")
    buckets, classes, calls, amounts = (table[name].to_numpy() for name in ("bucket", "class", "calls", "amount"))
    for tool, own in zip(names.dictionary.to_pylist(), np.split(order, np.bincount(codes).cumsum()[:-1]), strict=True):
        times, rows = np.unique(buckets[own], return_inverse=True)
        present, columns = np.unique(classes[own], return_inverse=True)
        counts = np.zeros((len(times), len(present)), dtype=np.int64)
        sums = np.zeros(counts.shape)
        counts[rows, columns], sums[rows, columns] = calls[own], amounts[own]
        yield Series(tool, times, present, counts, sums)
