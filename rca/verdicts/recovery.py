"""What followed a failure in its trace: a later call that made up for it, or a loop of retries."""

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

LOOP_LENGTH = 3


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
