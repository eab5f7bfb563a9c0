"""The queue of traces whose calls must be computed again."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import msgspec
import sqlalchemy as sa

from rca.model.deployment import Deployment
from rca.model.time import END_OF_TIME_NS
from rca.storage.sql import Sql
from rca.storage.state.database import metadata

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
    sa.Column("background", sa.Boolean),
    # The Unix time until which the traces wait for more spans, or 0.
    sa.Column("due", sa.BigInteger),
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
    sa.Column("condition", sa.JSON),
)


class DirtyTraces(msgspec.Struct):
    """Traces taken from the queue. Their rows stay in it until cleared, so a crash loses none."""

    rows: dict[int, list[str]]
    trace_ids: list[str]
    """Each once, oldest first."""


class Sweep(msgspec.Struct, frozen=True):
    """A stretch of history whose traces are all dirty, named by a condition because they may be millions."""

    tool: str | None
    since_ns: int = 0
    until_ns: int = END_OF_TIME_NS
    reach: Deployment = Deployment()
    spared: tuple[Deployment, ...] = ()
    """It covers the deployments in `reach` but for those in `spared`. In both, an empty name stands for any."""
    condition: Sql | None = None
    """If given, only the traces with a stored call that meets it."""


class WaitingSweep(msgspec.Struct):
    sweep: Sweep
    buckets: str = ""
    row_ids: list[int] = []


def mark_dirty(
    connection: sa.Connection, trace_ids: Iterable[str], background: bool = False, wait_seconds: int = 0
) -> None:
    # On an even second, so that traces fall due together and share a round.
    due = (int(time.time()) + wait_seconds + 1) // 2 * 2 if wait_seconds else 0
    buckets = defaultdict(list)
    for trace_id in trace_ids:
        buckets[trace_id[-1]].append(trace_id)
    rows = [
        {"bucket": bucket, "trace_ids": "".join(ids[start : start + _IDS_A_ROW]), "background": background, "due": due}
        for bucket, ids in buckets.items()
        for start in range(0, len(ids), _IDS_A_ROW)
    ]
    if rows:
        connection.execute(dirty_traces.insert(), rows)


def take_dirty(state: sa.Engine, buckets: Collection[str], background: bool, most: int) -> DirtyTraces:
    """The traces of these buckets that are due and have waited longest, up to about `most`."""
    ours = sa.select(dirty_traces).where(dirty_traces.c.bucket.in_(buckets), dirty_traces.c.background == background)
    is_due = dirty_traces.c.due <= int(time.time())
    rows: dict[int, list[str]] = {}
    trace_ids: dict[str, None] = {}
    # A later row may ask again for a trace that is taken, and one computation answers both.
    with state.connect() as connection:
        for row in connection.execute(ours.where(is_due).order_by("id").limit(512)).all():
            own = _unpacked(row.trace_ids)
            if len(trace_ids) < most or own[0] in trace_ids:
                rows[row.id] = own
                trace_ids.update(dict.fromkeys(own))
        for row in connection.execute(ours.where(~is_due)).all() if rows else ():
            if not trace_ids.keys().isdisjoint(own := _unpacked(row.trace_ids)):
                rows[row.id] = own
    return DirtyTraces(rows, list(trace_ids))


def _unpacked(packed: str) -> list[str]:
    return [packed[start : start + _ID_LENGTH] for start in range(0, len(packed), _ID_LENGTH)]


def end_waits(state: sa.Engine) -> None:
    waits = dirty_traces.c.due > int(time.time())
    with state.connect() as connection:
        # Looking first takes no lock.
        any_waits = connection.execute(sa.select(dirty_traces.c.id).where(waits).limit(1)).first()
    if any_waits:
        with state.begin() as connection:
            connection.execute(dirty_traces.update().where(waits).values(due=0))


def clear_dirty(connection: sa.Connection, taken: DirtyTraces, done: Collection[str]) -> None:
    """Removes the `done` traces from the rows that were taken. The others keep their place."""
    emptied = []
    for row_id, trace_ids in taken.rows.items():
        left = [trace_id for trace_id in trace_ids if trace_id not in done]
        if not left:
            emptied.append(row_id)
        elif len(left) < len(trace_ids):
            connection.execute(dirty_traces.update().where(dirty_traces.c.id == row_id).values(trace_ids="".join(left)))
    connection.execute(dirty_traces.delete().where(dirty_traces.c.id.in_(emptied)))


def add_sweep(connection: sa.Connection, sweep: Sweep) -> None:
    connection.execute(sweeps.insert(), [{"bucket": bucket, **msgspec.to_builtins(sweep)} for bucket in BUCKETS])


def take_sweeps(state: sa.Engine, buckets: Collection[str]) -> list[WaitingSweep]:
    """The sweeps of these buckets, oldest first. Equal ones come as one."""
    found: dict[str, WaitingSweep] = {}
    with state.connect() as connection:
        for row in connection.execute(sa.select(sweeps).where(sweeps.c.bucket.in_(buckets)).order_by("id")):
            sweep = msgspec.convert(row, Sweep, from_attributes=True)
            waiting = found.setdefault(repr(sweep), WaitingSweep(sweep))
            waiting.buckets = "".join(sorted({*waiting.buckets, row.bucket}))
            waiting.row_ids.append(row.id)
    return list(found.values())


def shorten_sweeps(connection: sa.Connection, waiting: Sequence[WaitingSweep], until_ns: int) -> None:
    """Ends the sweeps at `until_ns`, and removes those of which nothing is then left."""
    for each in waiting:
        change = sweeps.delete() if each.sweep.since_ns >= until_ns else sweeps.update().values(until_ns=until_ns)
        connection.execute(change.where(sweeps.c.id.in_(each.row_ids)))


def count_dirty(state: sa.Engine) -> int:
    traces = sa.select(sa.func.coalesce(sa.func.sum(sa.func.length(dirty_traces.c.trace_ids)), 0))
    stretches = sa.select(sa.func.count()).select_from(sweeps)
    with state.connect() as connection:
        # One statement, so that a sweep that is turning into dirty traces is counted as one or the other.
        characters, waiting = connection.execute(sa.select(traces.scalar_subquery(), stretches.scalar_subquery())).one()
    return int(characters // _ID_LENGTH + waiting)
