"""The queue of traces whose calls must be computed again."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import msgspec
import sqlalchemy as sa

from rca.model.deployment import Deployment
from rca.model.time import END_OF_TIME_NS
from rca.storage.state import metadata

BUCKETS = "0123456789abcdef"
"""A trace's bucket is the last digit of its id."""

_IDS_A_ROW = 1000
_ID_LENGTH = 32

dirty_traces = sa.Table(
    "dirty_traces",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("bucket", sa.String),
    sa.Column("trace_ids", sa.Text),
)
sweeps = sa.Table(
    "sweeps",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("bucket", sa.String),
    sa.Column("tool", sa.Text),
    sa.Column("since_ns", sa.BigInteger),
    sa.Column("until_ns", sa.BigInteger),
    sa.Column("reach", sa.JSON),
    sa.Column("spared", sa.JSON),
)


class DirtyTraces(msgspec.Struct):
    """Traces taken from the queue. Their rows stay in it until cleared, so a crash loses none."""

    row_ids: list[int]
    trace_ids: set[str]


class Sweep(msgspec.Struct, frozen=True):
    """A stretch of history whose traces are all dirty, named by a condition because they may be millions."""

    tool: str | None
    since_ns: int = 0
    until_ns: int = END_OF_TIME_NS
    reach: Deployment = Deployment()
    spared: tuple[Deployment, ...] = ()
    """It covers the deployments in `reach` but for those in `spared`. In both, an empty name stands for any."""


def mark_dirty(connection: sa.Connection, trace_ids: Iterable[str]) -> None:
    buckets = defaultdict(list)
    for trace_id in trace_ids:
        buckets[trace_id[-1]].append(trace_id)
    rows = [
        {"bucket": bucket, "trace_ids": "".join(ids[start : start + _IDS_A_ROW])}
        for bucket, ids in buckets.items()
        for start in range(0, len(ids), _IDS_A_ROW)
    ]
    if rows:
        connection.execute(dirty_traces.insert(), rows)


def take_dirty(state: sa.Engine, buckets: Collection[str], most: int) -> DirtyTraces:
    """The traces of these buckets that have waited longest, up to about `most`."""
    dirty = DirtyTraces([], set())
    oldest = sa.select(dirty_traces).where(dirty_traces.c.bucket.in_(buckets)).order_by(dirty_traces.c.id).limit(512)
    with state.connect() as connection:
        for row in connection.execute(oldest).all():
            if len(dirty.trace_ids) >= most:
                break
            dirty.row_ids.append(row.id)
            packed = row.trace_ids
            dirty.trace_ids.update(packed[start : start + _ID_LENGTH] for start in range(0, len(packed), _ID_LENGTH))
    return dirty


def clear_dirty(connection: sa.Connection, row_ids: Sequence[int]) -> None:
    connection.execute(dirty_traces.delete().where(dirty_traces.c.id.in_(row_ids)))


def add_sweep(connection: sa.Connection, sweep: Sweep, buckets: Iterable[str] = BUCKETS) -> None:
    connection.execute(sweeps.insert(), [{"bucket": bucket, **msgspec.to_builtins(sweep)} for bucket in buckets])


def take_sweep(state: sa.Engine, buckets: Collection[str]) -> tuple[Sweep, dict[int, str]] | None:
    """The newest sweep of these buckets, with the bucket of each row that asks for it."""
    newest = sa.select(sweeps).where(sweeps.c.bucket.in_(buckets)).order_by(sweeps.c.id.desc()).limit(256)
    with state.connect() as connection:
        rows = [(row, msgspec.convert(row, Sweep, from_attributes=True)) for row in connection.execute(newest)]
    if not rows:
        return None
    first = rows[0][1]
    return first, {row.id: row.bucket for row, sweep in rows if sweep == first}


def clear_sweep(connection: sa.Connection, row_ids: Collection[int]) -> None:
    connection.execute(sweeps.delete().where(sweeps.c.id.in_(row_ids)))


def count_dirty(state: sa.Engine) -> int:
    traces = sa.select(sa.func.coalesce(sa.func.sum(sa.func.length(dirty_traces.c.trace_ids)), 0))
    stretches = sa.select(sa.func.count()).select_from(sweeps)
    with state.connect() as connection:
        # One statement, so that a sweep that is turning into dirty traces is counted as one or the other.
        characters, waiting = connection.execute(sa.select(traces.scalar_subquery(), stretches.scalar_subquery())).one()
    return int(characters // _ID_LENGTH + waiting)
