"""Writes a trace's rows. They are always computed from the whole trace, judged, and replace its earlier rows."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from rca.ingest.sources.set_aside import SetAside
from rca.model.calls import Correction, Feedback
from rca.model.errors import Unavailable
from rca.model.time import HOUR_NS, MINUTE_NS
from rca.pipeline.deriving import Derived, DerivingOptions, derive_stored
from rca.pipeline.isolation import MANY_FAILURES, is_outage, isolate, reason_of
from rca.pipeline.leases import Leases
from rca.pipeline.processes import Processes
from rca.storage import deletion, derived, dirty
from rca.storage.engine import Engine, OverLimit
from rca.storage.feedback import load_notes
from rca.storage.traces import find_arrivals, read_spans, still_stored
from rca.verdicts.judge import Judge

_TRACES_A_PIECE = 2000
_TRACES_A_ROUND = 6 * _TRACES_A_PIECE
_CALLS_A_SWEEP = 50_000

_IN_SWEEP = """
    toStartOfMinute(time) BETWEEN toDateTime({first:UInt32} * 60, 'UTC') AND toDateTime({last:UInt32} * 60, 'UTC')
    AND has({buckets:Array(String)}, right(trace_id, 1))
    AND ({service:String} = '' OR service = {service:String})
    AND ({environment:String} = '' OR environment = {environment:String})
    AND NOT arrayExists(
        (s, e) -> (s = '' OR s = service) AND (e = '' OR e = environment),
        {spared_services:Array(String)}, {spared_environments:Array(String)}
    )
"""


class Recomputer(msgspec.Struct):
    engine: Engine
    state: sa.Engine
    judge: Judge
    leases: Leases
    processes: Processes
    aside: SetAside
    shards: Sequence[deletion.Shard]

    def write_new(self, rows: Derived, arrival: int, buckets: frozenset[str]) -> None:
        """Writes the rows that were computed from the spans of one arrival alone.

        Those rows are final for a trace that we own and of which nothing else is known, which saves reading it
        back. Every other trace is marked dirty.
        """
        counts = Counter(rows.traces["trace_id"].to_pylist())
        if not counts:
            return
        stale = {trace_id for trace_id, count in counts.items() if count > 1 or trace_id[-1] not in buckets}
        stale.update(find_arrivals(self.engine, counts, other_than=arrival)["trace_id"].to_pylist())
        stale.update(load_notes(self.state, Feedback, counts), load_notes(self.state, Correction, counts))
        try:
            self._write(rows.without(stale), arrival, None)
        except Unavailable:
            raise
        except Exception:
            # They all become dirty, and recomputing isolates the one that is to blame.
            stale = set(counts)
        self._update_queue([], stale if self.leases.buckets() >= buckets else counts)

    def recompute_dirty(self, options: DerivingOptions, buckets: frozenset[str]) -> bool:
        """Recomputes the oldest dirty traces or, if there are none, expands a sweep. False if there was neither."""
        taken = dirty.take_dirty(self.state, buckets, _TRACES_A_ROUND)
        if not taken.row_ids:
            return self._expand_sweep(buckets)
        _, failures = isolate(
            sorted(taken.trace_ids),
            lambda group: self._recompute(group, options, isolated=len(group) < len(taken.trace_ids)),
            MANY_FAILURES,
            _is_storage_outage,
        )
        if len(failures) > MANY_FAILURES:
            # When many fail, the fault is not theirs, and they must stay dirty until it is mended.
            raise failures[-1][1]
        for trace_id, error in failures:
            self.aside.note(trace_id, f"Trace {trace_id}: Its calls could not be computed. {reason_of(error)}")
        # If a lease lapsed meanwhile, its new owner may have written too. The traces stay dirty so that it writes last.
        self._update_queue(taken.row_ids, () if self.leases.buckets() >= buckets else taken.trace_ids)
        return True

    def _recompute(self, trace_ids: list[str], options: DerivingOptions, isolated: bool) -> None:
        version = time.time_ns()
        arrivals = find_arrivals(self.engine, trace_ids)
        # Traces that came together lie together, so in this order the pieces read different parts of the table.
        ordered = list(dict.fromkeys(arrivals.sort_by("arrival")["trace_id"].to_pylist()))
        works = []
        for start in range(0, len(ordered), _TRACES_A_PIECE):
            piece = ordered[start : start + _TRACES_A_PIECE]
            stored = read_spans(self.engine, arrivals.filter(pc.field("trace_id").isin(piece)))
            if stored.num_rows:
                notes = load_notes(self.state, Feedback, piece), load_notes(self.state, Correction, piece)
                own = msgspec.structs.replace(options, feedback=notes[0], corrections=notes[1])
                works.append(self.processes.submit(stored.nbytes, partial(derive_stored, stored, own), isolated))
        if not works:
            return
        parts, earlier = zip(*map(self.processes.result, works), strict=True)
        rows, minutes = Derived.joined(parts), pa.concat_tables(earlier)
        self._write(rows, version, minutes)
        # Erasure and retention delete spans first. If they did so meanwhile, they may have missed these rows.
        erased = set(rows.traces["trace_id"].to_pylist()) - still_stored(self.engine, arrivals)
        deletion.delete_traces(self.shards, list(erased))

    def _write(self, rows: Derived, version: int, earlier_minutes: pa.Table | None) -> None:
        derived.add_definitions(self.engine, rows.definitions)
        calls = self.judge.judge(rows.facts)
        for table, own in ((derived.CALLS, calls), (derived.DECISIONS, rows.decisions), (derived.TRACES, rows.traces)):
            derived.replace_rows(self.engine, table, own, version, earlier_minutes)
        for trace_id, reason in rows.problems.items():
            self.aside.note(trace_id, f"Trace {trace_id}: {reason}")

    def _update_queue(self, done_row_ids: list[int], still_dirty: Collection[str]) -> None:
        if done_row_ids or still_dirty:
            with self.state.begin() as connection:
                dirty.clear_dirty(connection, done_row_ids)
                dirty.mark_dirty(connection, still_dirty)

    def _expand_sweep(self, owned: frozenset[str]) -> bool:
        """Turns a sweep into dirty traces or, if it is long, into shorter sweeps, so that new spans never wait long."""
        taken = dirty.take_sweep(self.state, owned)
        if taken is None:
            return False
        sweep, rows = taken
        buckets = sorted(set(rows.values()))
        first, last = max(sweep.since_ns, 0) // MINUTE_NS, (sweep.until_ns - 1) // MINUTE_NS
        params = {"first": first, "last": last, "buckets": buckets, "tool": sweep.tool or ""}
        params |= msgspec.structs.asdict(sweep.reach)
        params["spared_services"] = [place.service for place in sweep.spared]
        params["spared_environments"] = [place.environment for place in sweep.spared]
        source = (
            f"traces WHERE {_IN_SWEEP}" if sweep.tool is None else f"calls WHERE {_IN_SWEEP} AND tool = {{tool:String}}"
        )
        hours = self.engine.rows(
            f"SELECT intDiv(time_ns, {HOUR_NS}) AS hour, count() FROM {source} GROUP BY hour ORDER BY hour", params
        )
        is_long = len(hours) > 1 and sum(count for _, count in hours) > _CALLS_A_SWEEP
        found = [] if is_long else self.engine.rows(f"SELECT DISTINCT trace_id FROM {source}", params)
        with self.state.begin() as connection:
            dirty.clear_sweep(connection, rows)
            dirty.mark_dirty(connection, (trace_id for (trace_id,) in found))
            if is_long:
                middle = hours[len(hours) // 2][0] * HOUR_NS
                dirty.add_sweep(connection, msgspec.structs.replace(sweep, until_ns=middle), buckets)
                dirty.add_sweep(connection, msgspec.structs.replace(sweep, since_ns=middle), buckets)
        return True


def _is_storage_outage(error: Exception) -> bool:
    """A query that passes its limits may be one huge trace's fault, so that is no outage."""
    return isinstance(error, sa.exc.OperationalError) or (is_outage(error) and not isinstance(error, OverLimit))
