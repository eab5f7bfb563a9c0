"""Computes dirty traces again, a bounded number of bytes at a time.

A process has two recomputers. One takes traces with late spans or notes, which someone may be waiting to see. The
other works in the background on sweeps and on traces that failed in the first, so neither can hold up the other.
"""

import time
from collections.abc import Mapping
from functools import partial

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from rca.model.calls import Correction, Feedback
from rca.pipeline.deriving import Derived, derive_stored
from rca.pipeline.isolation import MANY_FAILURES, is_outage, isolate, reason_of
from rca.pipeline.processes import Processes
from rca.pipeline.sessions import load_links
from rca.pipeline.sweeping import expand_sweeps
from rca.pipeline.writing import RowWriter
from rca.storage import deletion
from rca.storage.engine import OverLimit
from rca.storage.state import dirty
from rca.storage.state.feedback import load_notes
from rca.storage.traces import find_arrivals, read_spans, still_stored, stored_bytes

_PIECE_BYTES = 16 << 20
_PIECES_A_PROCESS = 2
_MOST_PIECES = 8
_MOST_TRACES = 12_000


class Recomputer:
    def __init__(self, writer: RowWriter, processes: Processes, background: bool, under_way: set[str]) -> None:
        """The recomputers share `under_way`, so that the one with older spans of a trace cannot write last."""
        self._writer, self.processes, self._background, self._under_way = writer, processes, background, under_way
        self._most_pieces = min(max(processes.count, 1) * _PIECES_A_PROCESS, _MOST_PIECES)
        self._most_traces = _MOST_TRACES

    def run_round(self) -> bool:
        """Recomputes the oldest dirty traces or, if there are none, expands the sweeps. False if there was neither."""
        writer = self._writer
        losses, buckets = writer.leases.losses, writer.leases.buckets()
        taken = dirty.take_dirty(writer.state, buckets, self._background, self._most_traces)
        if not taken.rows:
            return self._background and self._expand_sweeps(buckets)
        with writer.lock:
            wanted = [trace_id for trace_id in taken.trace_ids if trace_id not in self._under_way][: self._most_traces]
            self._under_way.update(wanted)
        if not wanted:
            return False
        try:
            done, failures = isolate(
                wanted,
                lambda group: self._recompute(group, losses, isolated=len(group) < len(wanted)),
                MANY_FAILURES if self._background else 0,
                _is_storage_outage,
            )
        finally:
            self._under_way.difference_update(wanted)
        # When many fail, the fault is not theirs. They go to the back of the queue until it is mended.
        blamed = self._background and len(failures) <= MANY_FAILURES
        for trace_id, error in failures if blamed else ():
            writer.aside.note(trace_id, f"Trace {trace_id}: Its calls could not be computed. {reason_of(error)}")
        failed = [trace_id for trace_id, _ in failures]
        # If a lease lapsed meanwhile, its new owner may have written too. The traces stay dirty so that it writes last.
        with writer.state.begin() as connection:
            finished = {trace_id for group in done for trace_id in group}
            dirty.clear_dirty(connection, taken, finished.union(failed))
            dirty.mark_dirty(connection, () if blamed else failed, background=True)
            if writer.leases.losses != losses or not writer.leases.buckets() >= buckets:
                dirty.mark_dirty(connection, finished, self._background)
        if failures and self._background and not blamed:
            raise failures[-1][1]
        return True

    def _recompute(self, trace_ids: list[str], losses: int, isolated: bool) -> list[str]:
        """Recomputes as many of the first traces as a round has room for, and returns those that are up to date."""
        writer, version = self._writer, time.time_ns()
        options = writer.options()
        arrivals = find_arrivals(writer.engine, trace_ids)
        sizes = stored_bytes(writer.engine, arrivals)
        trace_ids = self._fitting(trace_ids, sizes)
        arrivals = arrivals.filter(pc.field("trace_id").isin(trace_ids))
        # Traces that came together lie together, so in this order the pieces read different parts of the table.
        ordered = list(dict.fromkeys(arrivals.sort_by("arrival")["trace_id"].to_pylist()))
        works = []
        for piece in _pieces(ordered, sizes):
            stored = read_spans(writer.engine, arrivals.filter(pc.field("trace_id").isin(piece)))
            if stored.num_rows:
                notes = load_notes(writer.state, Feedback, piece), load_notes(writer.state, Correction, piece)
                links = load_links(writer.engine, piece)
                own = msgspec.structs.replace(options, feedback=notes[0], corrections=notes[1], links=links)
                works.append(self.processes.submit(_effort(stored), partial(derive_stored, stored, own), isolated))
        if not works:
            return trace_ids
        parts, earlier = zip(*map(self.processes.result, works), strict=True)
        rows = Derived.joined(parts)
        with writer.turn() as (current, buckets):
            if writer.leases.losses != losses or not buckets:
                return []
            # Rows that are written and then deleted stay on disk for a while, which an erasure must not allow.
            rows = rows.without(self._erased(rows, arrivals))
            minutes = pa.concat_tables(earlier).filter(pc.field("trace_id").isin(rows.traces["trace_id"]))
            writer.write(rows, version, minutes)
            # Another process deletes spans first. If it did so meanwhile, it may have missed these rows.
            deletion.delete_traces(writer.shards, list(self._erased(rows, arrivals)))
        return trace_ids if current == options else []

    def _erased(self, rows: Derived, arrivals: pa.Table) -> set[str]:
        return set(rows.traces["trace_id"].to_pylist()) - still_stored(self._writer.engine, arrivals)

    def _fitting(self, trace_ids: list[str], sizes: Mapping[str, int]) -> list[str]:
        room = self._most_pieces * _PIECE_BYTES
        # Measuring has a cost too, so the next round measures about as many traces as would have fitted in this one.
        self._most_traces = min(room * len(trace_ids) // max(sum(sizes.values()), 1) + 1, _MOST_TRACES)
        return _pieces(trace_ids, sizes, room)[0]

    def _expand_sweeps(self, buckets: frozenset[str]) -> bool:
        with self._writer.lock:
            waiting = dirty.take_sweeps(self._writer.state, buckets)
        if waiting:
            expand_sweeps(self._writer.engine, self._writer.state, waiting)
        return bool(waiting)


def _effort(stored: pa.Table) -> int:
    """The bytes of new input that would be as much work. Stored text needs no masking, and history is hardly read."""
    return int(stored.num_rows * 1000 + stored.nbytes // 16)


def _pieces(trace_ids: list[str], sizes: Mapping[str, int], most_bytes: int | None = None) -> list[list[str]]:
    """A trace is computed whole, so one that is larger than a piece is a piece by itself."""
    pieces: list[list[str]] = []
    room = 0
    for trace_id in trace_ids:
        size = sizes.get(trace_id, 0)
        if size > room or not pieces:
            pieces.append([])
            room = most_bytes or _PIECE_BYTES
        pieces[-1].append(trace_id)
        room -= size
    return pieces


def _is_storage_outage(error: Exception) -> bool:
    """A query that passes its limits may be one huge trace's fault, so that is no outage."""
    return isinstance(error, sa.exc.OperationalError) or (is_outage(error) and not isinstance(error, OverLimit))
