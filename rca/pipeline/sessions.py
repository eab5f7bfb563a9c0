"""Keeps the traces of a session in step, whichever arrives first and whichever worker owns each.

A trace is still computed by its owner alone. Whoever writes one stores its loose ends first and reads its neighbours'
afterwards, so of two workers that write at once, at least one sees the other. It marks dirty each trace whose rows
were computed with other links than it should now have.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from rca.assembly.sessions.linking import REACH, links_of
from rca.model.sessions import Links, LooseEndRow, LooseEnds, digest_of
from rca.storage import sessions
from rca.storage.engine import Engine
from rca.storage.sessions import Success
from rca.verdicts.recovery import LaterSuccesses, OpenFailure, open_failures, with_later_recoveries

_decode_failures = msgspec.json.Decoder(list[OpenFailure]).decode


def load_links(engine: Engine, trace_ids: Collection[str]) -> dict[str, Links]:
    """By the loose ends that the traces had when they were last written. If those change, they are computed again."""
    own = sessions.loose_ends_of_traces(engine, trace_ids)
    known = sessions.loose_ends_of_sessions(engine, {row.session_id for row in own if row.awaits or row.answers})
    return {row.trace_id: links for row, links in _links_near(engine, known, own, 0)}


class SessionWrite:
    """The part of one write that concerns sessions. `before` and `after` go around the writing of the rows."""

    def __init__(self, engine: Engine, traces: pa.Table, version: int, replacing: bool) -> None:
        self._engine, self._traces, self._version = engine, traces.filter(pc.field("session_id") != ""), version
        self._earlier = sessions.loose_ends_of_traces(engine, traces["trace_id"].to_pylist()) if replacing else []
        self._version = max([version, *(row.version + 2 for row in self._earlier)])
        self._own: dict[str, LooseEndRow] = {}

    def before(self, loose_ends: Iterable[LooseEndRow], calls: pa.Table) -> pa.Table:
        """Stores the traces' loose ends, and returns the calls with the recoveries that later traces made."""
        self._own = {row.trace_id: msgspec.structs.replace(row, version=self._version) for row in loose_ends}
        failures = open_failures(calls) if self._traces.num_rows else {}
        self._note_failures(failures.values())
        kept = {(row.session_id, row.trace_id) for row in self._own.values()}
        ended = [
            LooseEndRow(row.session_id, row.trace_id, row.time_ns, version=self._version)
            for row in self._earlier
            if (row.session_id, row.trace_id) not in kept and (row.awaits or row.answers or row.failures)
        ]
        sessions.store_loose_ends(self._engine, [*self._own.values(), *ended])
        if not failures:
            return calls
        session_ids = {failure.session_id for failure in failures.values()}
        times = [time_ns for failure in failures.values() for time_ns in (failure.time_ns, failure.until_ns)]
        written = set(self._traces["trace_id"].to_pylist())
        stored = sessions.find_successes(self._engine, session_ids, min(times), max(times))
        later = LaterSuccesses([one for one in stored if one.trace_id not in written] + _successes(calls, session_ids))
        recovered = {failure.trace_id for failure in failures.values() if later.recover(failure)}
        self._note_failures(failure for failure in failures.values() if failure.trace_id in recovered)
        rows = [msgspec.structs.replace(self._own[trace_id], version=self._version + 1) for trace_id in recovered]
        sessions.store_loose_ends(self._engine, rows)
        return with_later_recoveries(calls, failures)

    def after(self, calls: pa.Table) -> set[str]:
        """The traces that this write has put out of date, which may be among its own."""
        changed = [*self._own.values(), *self._earlier]
        active = self._traces.filter(pc.field("call_count") > 0)["session_id"].to_pylist()
        known = sessions.loose_ends_of_sessions(self._engine, {*active, *(row.session_id for row in changed)})
        near = _links_near(self._engine, known, changed, REACH)
        stale = {row.trace_id for row, links in near if row.linked != digest_of(links)}
        written = {*self._traces["trace_id"].to_pylist(), *(row.trace_id for row in self._earlier)}
        if failed := [row for row in known if row.failures and row.trace_id not in written]:
            later = LaterSuccesses(_successes(calls, {row.session_id for row in failed}))
            for row in failed:
                if any(later.changes(failure, written) for failure in _decode_failures(row.failures)):
                    stale.add(row.trace_id)
        return stale

    def _note_failures(self, failures: Iterable[OpenFailure]) -> None:
        by_trace = defaultdict(list)
        for failure in failures:
            by_trace[failure.trace_id].append(failure)
        for trace_id, own in by_trace.items():
            row = self._own.setdefault(trace_id, LooseEndRow(own[0].session_id, trace_id, version=self._version))
            row.failures = msgspec.json.encode(own).decode()


def _successes(calls: pa.Table, session_ids: Collection[str]) -> list[Success]:
    wanted = (pc.field("outcome") == "ok") & pc.field("session_id").isin(list(session_ids))
    columns = calls.select([*Success.__struct_fields__, "outcome"]).filter(wanted).columns[:-1]
    return list(map(Success, *(column.to_pylist() for column in columns)))


def _links_near(
    engine: Engine, known: list[LooseEndRow], centres: list[LooseEndRow], distance: int
) -> list[tuple[LooseEndRow, Links]]:
    """The links of the traces that lie within `distance` of a centre in their session."""
    ordered: dict[tuple[str, str], list[LooseEndRow]] = defaultdict(list)
    for row in sorted((row for row in known if row.awaits or row.answers), key=_place):
        ordered[row.session_id, row.environment].append(row)
    windows: dict[str, tuple[list[LooseEndRow], int]] = {}
    for centre in centres:
        if not (centre.awaits or centre.answers):
            continue
        session = ordered[centre.session_id, centre.environment]
        at = bisect_left(session, _place(centre), key=_place)
        for index in range(max(at - distance, 0), min(at + distance + 1, len(session))):
            start = max(index - REACH, 0)
            window = session[start : index + REACH + 1]
            may_link = any(row.awaits for row in window[:-1]) and any(row.answers for row in window[1:])
            windows[session[index].trace_id] = (window, index - start) if may_link else ([session[index]], 0)
    needed = {row.trace_id: row for window, _ in windows.values() if len(window) > 1 for row in window}
    texts = sessions.load_ends(engine, needed.values())
    ends = {trace_id: msgspec.json.decode(text, type=LooseEnds) for trace_id, text in texts.items() if text}
    return [
        (window[own], links_of([ends.get(row.trace_id) or LooseEnds() for row in window], own))
        for window, own in windows.values()
    ]


def _place(row: LooseEndRow) -> tuple[int, str]:
    return row.time_ns, row.trace_id
