"""Each tool's recent calls, counted by time bucket and class. Buckets get finer toward the present."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np
import pyarrow as pa
from msgspec import Struct
from numpy.typing import NDArray

from rca.detectors.change_points import Counts
from rca.detectors.days import IN_RANGE, midnight_before
from rca.detectors.protocol import Window
from rca.model.time import HOUR_NS, MINUTE_NS, SECOND_NS

BASELINE_DAYS = 7
FINE_PERIOD = timedelta(minutes=15)


class Series(Struct, frozen=True):
    """Only buckets with calls are listed, oldest first. The matrices have a row a bucket and a column a class."""

    tool: str
    times: Counts
    classes: Counts
    counts: Counts
    sums: NDArray[np.float64]


def load_series(window: Window, condition: str, class_of: str, amount: str = "0") -> Iterator[Series]:
    """Counts the calls that meet `condition`, and sums `amount` over them. All three are SQL."""
    sql = f"""
        SELECT toString(tool) AS name, bucket, class, calls, amount FROM (
            SELECT tool, intDiv(time_ns, {{step:Int64}}) * {{step:Int64}} AS bucket, toInt64({class_of}) AS class,
                toInt64(count()) AS calls, toFloat64(sum({amount})) AS amount
            FROM calls WHERE {IN_RANGE} AND {condition} GROUP BY tool, bucket, class)
    """
    fine = (window.now - FINE_PERIOD).replace(second=0, microsecond=0)
    oldest, yesterday = midnight_before(window.now, BASELINE_DAYS + 1), midnight_before(window.now, 1)
    tables = [
        *window.days.tables("calls", sql, {"step": HOUR_NS}, oldest, yesterday).values(),
        *window.days.tables("calls", sql, {"step": MINUTE_NS}, yesterday, fine).values(),
        *window.days.tables("calls", sql, {"step": SECOND_NS}, fine, window.end).values(),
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
