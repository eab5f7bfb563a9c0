"""Writes a trace's rows. They are always computed from the whole trace, judged, and replace its earlier rows."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby

import msgspec
import pyarrow as pa
import sqlalchemy as sa

from rca.ingest.sources.set_aside import SetAside
from rca.model.calls import Correction, Feedback
from rca.model.errors import Unavailable
from rca.pipeline.deriving import Derived, DerivingOptions
from rca.pipeline.leases import Leases
from rca.pipeline.sessions import SessionWrite
from rca.pipeline.waiting import SHORTEST_WAIT_SECONDS, wait_seconds
from rca.storage import deletion, derived
from rca.storage.engine import Engine
from rca.storage.state import dirty
from rca.storage.state.feedback import load_notes
from rca.storage.traces import find_arrivals, noted_bytes
from rca.verdicts.judge import Judge


class RowWriter(msgspec.Struct):
    engine: Engine
    state: sa.Engine
    judge: Judge
    leases: Leases
    aside: SetAside
    shards: Sequence[deletion.Shard]
    read_options: Callable[[], DerivingOptions]
    lock: threading.Lock = msgspec.field(default_factory=threading.Lock)
    """Held while a thread writes, so that whoever else holds it sees no half-written trace."""
    writes: int = 0

    def options(self) -> DerivingOptions:
        with self.lock:
            return self.read_options()

    @contextmanager
    def turn(self) -> Iterator[tuple[DerivingOptions, frozenset[str]]]:
        """Yields the options and buckets to write by.

        Sweeps are read under the same lock, so a sweep sees every row that was written by options older than itself.
        """
        with self.lock, self.leases.using_buckets() as buckets:
            try:
                yield self.read_options(), buckets
            finally:
                self.writes += 1

    def write_new(self, rows: Derived, underived: set[str], arrival: int, buckets: frozenset[str]) -> None:
        """Writes the rows that were computed from the spans of one arrival alone.

        Those rows are final for a trace that we own and of which nothing else is known, which saves reading it
        back. Every other trace is marked dirty.
        """
        counts = Counter(rows.traces["trace_id"].to_pylist())
        earlier = find_arrivals(self.engine, counts, other_than=arrival)
        continued = {*underived, *earlier["trace_id"].to_pylist()}
        stale = {trace_id for trace_id, count in counts.items() if count > 1 or trace_id[-1] not in buckets}
        stale.update(continued, load_notes(self.state, Feedback, counts), load_notes(self.state, Correction, counts))
        try:
            if counts.keys() - stale:
                self.write(rows.without(stale), arrival, None)
        except Unavailable:
            raise
        except Exception:
            # They all become dirty, and recomputing isolates the one that is to blame.
            stale.update(counts)
        if not self.leases.buckets() >= buckets:
            stale.update(counts)
        if stale:
            waits = _waits(rows.traces, underived, continued, noted_bytes(earlier))
            with self.state.begin() as connection:
                for seconds, trace_ids in groupby(sorted(stale, key=waits.__getitem__), waits.__getitem__):
                    dirty.mark_dirty(connection, trace_ids, wait_seconds=seconds)

    def write(self, rows: Derived, version: int, earlier_minutes: pa.Table | None) -> None:
        derived.add_definitions(self.engine, rows.definitions)
        session = SessionWrite(self.engine, rows.traces, version, replacing=earlier_minutes is not None)
        calls = session.before(rows.loose_ends, self.judge.judge(rows.facts))
        for table, own in ((derived.CALLS, calls), (derived.DECISIONS, rows.decisions), (derived.TRACES, rows.traces)):
            derived.replace_rows(self.engine, table, own, version, earlier_minutes)
        if stale := session.after(calls):
            with self.state.begin() as connection:
                dirty.mark_dirty(connection, stale)
        for trace_id, reason in rows.problems.items():
            self.aside.note(trace_id, f"Trace {trace_id}: {reason}")


def _waits(traces: pa.Table, underived: set[str], continued: set[str], sizes: Mapping[str, int]) -> dict[str, int]:
    """The seconds that each dirty trace waits, which are 0 unless it comes in pieces."""
    waits = defaultdict(int, dict.fromkeys(underived, SHORTEST_WAIT_SECONDS))
    for trace_id, patience in zip(traces["trace_id"].to_pylist(), traces["patience"].to_pylist(), strict=True):
        if trace_id in continued:
            waits[trace_id] = wait_seconds(min(patience, waits.get(trace_id, patience)), sizes.get(trace_id, 0))
    return waits
