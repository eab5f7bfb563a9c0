"""Tells new calls from changed ones, by comparing what some minutes hold now with what they held before."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

BUCKET_SECONDS = (0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0)
NO_DURATION = -1

# A late span can move a call's time, from when the model asked for it to when it ran.
_LONGEST_MOVE_SECONDS = 600


class CallKind(NamedTuple):
    """The calls that the metrics do not tell apart."""

    service: str
    environment: str
    tool: str
    outcome: str
    layer: str
    fault_type: str
    bucket: int
    """How many of `BUCKET_SECONDS` their duration is above, or `NO_DURATION`."""


class Amount(NamedTuple):
    calls: int = 0
    microseconds: int = 0


Amounts = dict[CallKind, Amount]
NOTHING = Amount()


def minutes_near(minute: int) -> list[int]:
    """Those to which a call may have moved, nearest first. A minute is given in seconds since 1970."""
    return [minute + sign * seconds for seconds in range(60, _LONGEST_MOVE_SECONDS + 1, 60) for sign in (1, -1)]


def new_calls(changes: Mapping[int, Amounts]) -> Amounts:
    """The new calls among the changes to each minute.

    A minute has as many as it has grown by, which no verdict changes, less those that moved there from one nearby.
    """
    growth = {minute: sum(amount.calls for amount in changed.values()) for minute, changed in changes.items()}
    for minute in [minute for minute, calls in growth.items() if calls < 0]:
        for near in minutes_near(minute):
            if (moved := min(-growth[minute], growth.get(near, 0))) > 0:
                growth[minute] += moved
                growth[near] -= moved
    new: Amounts = {}
    for minute, calls in growth.items():
        if calls > 0:
            _share_out(calls, changes[minute], new)
    return new


def _share_out(calls: int, changed: Amounts, new: Amounts) -> None:
    """Gives the new calls to the kinds that grew, and no tool more than it grew by."""
    room: Counter[tuple[str, ...]] = Counter()
    for kind, amount in changed.items():
        room[kind[:3]] += amount.calls
    for kind, amount in changed.items():
        if (own := min(calls, amount.calls, room[kind[:3]])) > 0:
            before, microseconds = new.get(kind, NOTHING), max(amount.microseconds, 0) * own // amount.calls
            new[kind] = Amount(before.calls + own, before.microseconds + microseconds)
            room[kind[:3]] -= own
            calls -= own
