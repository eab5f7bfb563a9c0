"""What followed a failure in its trace or session: a call that made up for it, or a loop of retries."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct, json

from rca.model.deployment import Deployment
from rca.model.time import MINUTE_NS
from rca.storage.sessions import Success
from rca.verdicts.repeats import LOOP_LENGTH

_LATER_TURN_NS = 30 * MINUTE_NS
"""A success in another trace that comes later than this is taken for a new task."""


class Attempt(Struct, gc=False):
    trace_id: str
    call_key: str
    position: int
    turn: int
    tool: str
    arguments: str | None
    outcome: str
    fault_type: str
    expected_tool: str
    error_template: str
    row: int


def find_recovery(calls: pa.Table) -> dict[str, dict[int, str | bool]]:
    """The values of `recovered_by` and `retry_loop` that are not the default, by row."""
    failed_traces = calls["trace_id"].filter(pc.equal(calls["outcome"], "failed"))
    rows = pc.indices_nonzero(pc.is_in(calls["trace_id"], failed_traces.combine_chunks()))
    columns = calls.select(Attempt.__struct_fields__[:-1]).take(rows).columns
    traces: dict[str, list[Attempt]] = {}
    for values in zip(*(column.to_pylist() for column in columns), rows.to_pylist(), strict=True):
        traces.setdefault(values[0], []).append(Attempt(*values))
    recovered: dict[int, str | bool] = {}
    looping: dict[int, str | bool] = {}
    for attempts in traces.values():
        if len(attempts) > 1:
            attempts.sort(key=lambda attempt: attempt.position)
            recovered |= _recoveries(attempts)
            looping |= dict.fromkeys(_loops(attempts), True)
    return {"recovered_by": recovered, "retry_loop": looping}


def _recoveries(attempts: list[Attempt]) -> dict[int, str]:
    recovered = {}
    # The nearest success of each tool in a later turn. One in the same turn was not a reaction to the failure.
    later: dict[str | None, Attempt] = {}
    same_turn: dict[str | None, Attempt] = {}
    turn = None
    for attempt in reversed(attempts):
        if attempt.turn != turn:
            later |= same_turn
            same_turn, turn = {}, attempt.turn
        if attempt.outcome == "ok" and attempt.tool != "final_answer":
            same_turn[attempt.tool] = same_turn[None] = attempt
        elif attempt.outcome == "failed" and (success := later.get(_wanted(attempt))) is not None:
            recovered[attempt.row] = success.call_key
    return recovered


def _wanted(failure: Attempt) -> str | None:
    """The tool whose success makes up for this failure; None if any will do."""
    if failure.expected_tool:
        return failure.expected_tool
    return None if failure.fault_type == "semantic_mismatch" or not failure.tool else failure.tool


def _loops(attempts: list[Attempt]) -> list[int]:
    """Failures of one tool in three or more turns, with no success between, each like the one before."""
    streaks: list[list[Attempt]] = []
    open_streaks: dict[str, list[Attempt]] = {}
    for attempt in attempts:
        streak = open_streaks.get(attempt.tool)
        if attempt.outcome == "failed":
            if streak is None or not (streak[-1].turn == attempt.turn or _repeats(streak[-1], attempt)):
                streak = open_streaks[attempt.tool] = []
                streaks.append(streak)
            streak.append(attempt)
        elif attempt.outcome == "ok" and streak is not None and streak[-1].turn != attempt.turn:
            del open_streaks[attempt.tool]
    return [attempt.row for streak in streaks if len({one.turn for one in streak}) >= LOOP_LENGTH for attempt in streak]


def _repeats(earlier: Attempt, later: Attempt) -> bool:
    return earlier.error_template == later.error_template or (
        earlier.arguments is not None and earlier.arguments == later.arguments
    )


class OpenFailure(Struct, gc=False, array_like=True):
    """A failure that its own trace did not make up for."""

    session_id: str
    trace_id: str
    deployment: Deployment
    wanted: str
    time_ns: int
    until_ns: int
    """The time of the success that made up for it, or else the last time at which one could."""
    recovered_in: str = ""
    recovered_by: str = ""


def open_failures(calls: pa.Table) -> dict[int, OpenFailure]:
    """By row. A call to a tool that does not exist is left out, since any success in a later trace would count."""
    is_open = pc.and_(pc.equal(calls["outcome"], "failed"), pc.equal(calls["recovered_by"], ""))
    rows = pc.indices_nonzero(pc.and_(is_open, pc.not_equal(calls["session_id"], "")).combine_chunks())
    names = "session_id", "trace_id", "dimensions", "time_ns", "tool", "expected_tool", "fault_type"
    columns = (column.to_pylist() for column in (rows, *calls.select(names).take(rows).columns))
    return {
        row: OpenFailure(session_id, trace_id, _deployment(dimensions), expected or tool, at, at + _LATER_TURN_NS)
        for row, session_id, trace_id, dimensions, at, tool, expected, fault in zip(*columns, strict=True)
        if expected or (tool and fault != "semantic_mismatch")
    }


class LaterSuccesses:
    def __init__(self, successes: Iterable[Success]) -> None:
        self._by_tool: dict[tuple[str, Deployment, str], list[Success]] = {}
        for one in sorted(successes, key=lambda one: (one.time_ns, one.trace_id, one.call_key)):
            self._by_tool.setdefault((one.session_id, _deployment(one.dimensions), one.tool), []).append(one)

    def recover(self, failure: OpenFailure) -> bool:
        """Notes on the failure the first success that makes up for it, if there is one."""
        if (found := self._first_after(failure)) is not None:
            failure.until_ns, failure.recovered_in, failure.recovered_by = found.time_ns, found.trace_id, found.call_key
        return found is not None

    def changes(self, failure: OpenFailure, trace_ids: Collection[str]) -> bool:
        """Whether a failure's recovery is out of date, if these are now all the successes of the traces."""
        if (found := self._first_after(failure)) is None:
            return failure.recovered_in in trace_ids
        return (found.trace_id, found.call_key) != (failure.recovered_in, failure.recovered_by)

    def _first_after(self, failure: OpenFailure) -> Success | None:
        successes = self._by_tool.get((failure.session_id, failure.deployment, failure.wanted), [])
        for index in range(bisect_right(successes, failure.time_ns, key=lambda one: one.time_ns), len(successes)):
            if successes[index].time_ns > failure.until_ns:
                break
            if successes[index].trace_id != failure.trace_id:
                return successes[index]
        return None


def with_later_recoveries(calls: pa.Table, failures: Mapping[int, OpenFailure]) -> pa.Table:
    recovered = {row: failure for row, failure in failures.items() if failure.recovered_in}
    for name in ("recovered_in", "recovered_by") if recovered else ():
        values = calls[name].to_pylist()
        for row, failure in recovered.items():
            values[row] = getattr(failure, name)
        calls = calls.set_column(calls.schema.get_field_index(name), calls.field(name), pa.array(values, pa.string()))
    return calls


@lru_cache(maxsize=4096)
def _deployment(dimensions: str) -> Deployment:
    return Deployment.of(json.decode(dimensions))
