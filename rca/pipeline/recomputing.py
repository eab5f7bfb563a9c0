"""The one way a trace's rows are written: computed whole, judged, and put in place of the earlier ones."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from concurrent.futures import BrokenExecutor
from functools import partial

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from rca.ingest.sources.set_aside import SetAside
from rca.model.errors import Unavailable
from rca.model.time import HOUR_NS, MINUTE_NS
from rca.pipeline.deriving import Derived, DerivingOptions, derive_stored, reason_of
from rca.pipeline.leases import Leases
from rca.pipeline.processes import HUNG_SECONDS, Processes
from rca.storage import deletion, derived, dirty
from rca.storage.engine import Engine, OverLimit
from rca.storage.feedback import load_corrections, load_feedback
from rca.storage.traces import find_arrivals, read_spans, still_stored
from rca.verdicts.judge import Judge

_TRACES_A_PIECE = 2000
TRACES_A_ROUND = 6 * _TRACES_A_PIECE
_MOST_SET_ASIDE_A_ROUND = 8
_CALLS_A_SWEEP = 50_000

_IN_SWEEP = """
    toStartOfMinute(time) BETWEEN toDateTime({first:UInt32} * 60, 'UTC') AND toDateTime({last:UInt32} * 60, 'UTC')
    AND has({buckets:Array(String)}, right(trace_id, 1))
"""


class Recomputer(msgspec.Struct):
    engine: Engine
    state: sa.Engine
    judge: Judge
    leases: Leases
    processes: Processes
    aside: SetAside
    nodes: Sequence[deletion.Shard]

    def take_in(self, rows: Derived, arrival: int, buckets: frozenset[str]) -> None:
        """For a batch just stored, with the rows computed from its spans alone.

        Those rows are final for a trace that we own and of which nothing else is known, which saves reading it
        back. Every other trace is marked dirty.
        """
        counts = Counter(rows.traces["trace_id"].to_pylist())
        if not counts:
            return
        stale = {trace_id for trace_id, count in counts.items() if count > 1 or trace_id[-1] not in buckets}
        stale.update(find_arrivals(self.engine, counts, other_than=arrival)["trace_id"].to_pylist())
        stale.update(load_feedback(self.state, counts), load_corrections(self.state, counts))
        try:
            self._write(rows.without(stale), arrival, None)
        except Unavailable:
            raise
        except Exception:
            # Recomputing finds the trace that is to blame.
            stale = set(counts)
        self._finish([], stale if self.leases.buckets() >= buckets else counts)

    def recompute_dirty(self, context: DerivingOptions, buckets: frozenset[str]) -> bool:
        """One round; False if there was nothing to do."""
        marks = dirty.take_dirty(self.state, buckets, TRACES_A_ROUND)
        if not marks.mark_ids:
            return self._expand_sweep(buckets)
        failures: dict[str, str] = {}
        self._recompute_or_halve(sorted(marks.trace_ids), context, failures)
        for trace_id, reason in failures.items():
            self.aside.note(trace_id, f"Trace {trace_id}: Its calls could not be computed. {reason}")
        # If a lease lapsed meanwhile, its new owner may have written too, and must have the last word.
        self._finish(marks.mark_ids, () if self.leases.buckets() >= buckets else marks.trace_ids)
        return True

    def _recompute_or_halve(
        self, trace_ids: list[str], context: DerivingOptions, failures: dict[str, str], suspect: bool = False
    ) -> None:
        try:
            self._recompute(trace_ids, context, suspect)
        except Exception as error:
            if isinstance(error, BrokenExecutor | TimeoutError):
                self.processes.close()
            is_outage = isinstance(error, Unavailable | OSError | sa.exc.OperationalError) and not isinstance(
                error, OverLimit | TimeoutError
            )
            # When many fail, the fault is not theirs, and they must stay dirty until it is mended.
            if is_outage or len(failures) >= _MOST_SET_ASIDE_A_ROUND:
                raise
            if len(trace_ids) == 1:
                failures[trace_ids[0]] = reason_of(error)
                return
            for half in (trace_ids[::2], trace_ids[1::2]):
                self._recompute_or_halve(half, context, failures, suspect=True)

    def _recompute(self, trace_ids: list[str], context: DerivingOptions, suspect: bool) -> None:
        version = time.time_ns()
        arrivals = find_arrivals(self.engine, trace_ids)
        # Traces that came together lie together, so in this order the pieces read different parts of the table.
        ordered = list(dict.fromkeys(arrivals.sort_by("arrival")["trace_id"].to_pylist()))
        works = []
        for start in range(0, len(ordered), _TRACES_A_PIECE):
            piece = ordered[start : start + _TRACES_A_PIECE]
            stored = read_spans(self.engine, arrivals.filter(pc.field("trace_id").isin(piece)))
            if stored.num_rows:
                notes = load_feedback(self.state, piece), load_corrections(self.state, piece)
                own = msgspec.structs.replace(context, feedback=notes[0], corrections=notes[1])
                works.append(self.processes.submit(stored.nbytes, partial(derive_stored, stored, own), suspect))
        if not works:
            return
        parts, earlier = zip(*(work.result(HUNG_SECONDS) for work in works), strict=True)
        rows, places = Derived.joined(parts), pa.concat_tables(earlier)
        self._write(rows, version, places)
        # Erasure and retention delete spans first. If they did so meanwhile, they may have missed these rows.
        erased = set(rows.traces["trace_id"].to_pylist()) - still_stored(self.engine, arrivals)
        deletion.delete_traces(self.nodes, list(erased))

    def _write(self, rows: Derived, version: int, earlier_places: pa.Table | None) -> None:
        derived.add_definitions(self.engine, rows.definitions)
        calls = self.judge.judge(rows.facts)
        for table, own in ((derived.CALLS, calls), (derived.DECISIONS, rows.decisions), (derived.TRACES, rows.traces)):
            derived.replace_rows(self.engine, table, own, version, earlier_places)
        for trace_id, reason in rows.problems.items():
            self.aside.note(trace_id, f"Trace {trace_id}: {reason}")

    def _finish(self, mark_ids: list[int], still_dirty: Collection[str]) -> None:
        if mark_ids or still_dirty:
            with self.state.begin() as connection:
                dirty.clear_dirty(connection, mark_ids)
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
