"""Turns sweeps into dirty traces, a stretch of history at a time and newest first."""

from collections import defaultdict

import sqlalchemy as sa
from msgspec.structs import replace

from rca.model.time import MINUTE_NS
from rca.storage.engine import Engine, OverLimit, QueryError
from rca.storage.state import dirty
from rca.storage.traces import stretch_start, traces_swept

_TRACES_A_STRETCH = 20_000


def expand_sweeps(engine: Engine, state: sa.Engine, waiting: list[dirty.WaitingSweep]) -> None:
    """All the sweeps pass over a stretch together, so a trace that many of them cover is recomputed once."""
    until_ns = max(each.sweep.until_ns for each in waiting)
    since_ns = stretch_start(engine, until_ns, _TRACES_A_STRETCH)
    reached = [each for each in waiting if each.sweep.until_ns > since_ns]
    # Sweeps that differ only in their tool share a query.
    alike: dict[tuple[str, bool, str], list[dirty.Sweep]] = defaultdict(list)
    for each in reached:
        sweep = replace(each.sweep, since_ns=max(each.sweep.since_ns // MINUTE_NS * MINUTE_NS, since_ns))
        alike[each.buckets, sweep.tool is None, repr(replace(sweep, tool=None))].append(sweep)
    found: set[str] = set()
    for (buckets, *_), sweeps in alike.items():
        tools = [sweep.tool for sweep in sweeps if sweep.tool is not None]
        try:
            found.update(traces_swept(engine, sweeps[0], tools, buckets))
        except (QueryError, OverLimit):
            # Part of a rule's condition can throw where the whole does not. Covering more traces is always right.
            found.update(traces_swept(engine, replace(sweeps[0], condition=None), tools, buckets))
    with state.begin() as connection:
        dirty.mark_dirty(connection, found, background=True)
        dirty.shorten_sweeps(connection, reached, since_ns)
