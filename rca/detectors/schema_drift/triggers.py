"""Decides from the order of a tool's recent responses whether a suspected change is drift, and whether it is over."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rca.detectors.days import Counts
from rca.detectors.schema_drift.evidence import DriftThresholds
from rca.detectors.schema_drift.responses import RecentResponses, ResponseHistory
from rca.detectors.schema_drift.suspects import Suspect
from rca.model.time import DAY_NS, HOUR_NS, MINUTE_NS

MAX_CHANCE = 0.001
MISSED_SIGHTINGS = 10
"""A change is over once it has been absent from so many responses that it should have shown this many times."""
NEW_FOR_NS = 7 * DAY_NS
MICROSECOND_NS = 1000


class Sightings(Struct, frozen=True):
    """The recent responses that could show a suspected change, and which of them do."""

    times: Counts
    shown: NDArray[np.bool_]
    usual: NDArray[np.bool_]


class Drift(Struct, frozen=True):
    trigger: str
    """`consecutive` for an unbroken run of changed responses, or `partial` for a share of those in a period."""
    first_seen_ns: int


class _Fired(Struct, frozen=True):
    trigger: str
    first: int
    last: int


def sightings_of(suspect: Suspect, recent: RecentResponses) -> Sightings:
    scope, carried = recent.carrying((suspect.scope,)), recent.carrying(suspect.lines)
    shown = ~carried if suspect.kind == "removed" else carried
    return Sightings(recent.times[scope], shown[scope], recent.carrying(suspect.usual)[scope])


def is_over(sightings: Sightings, limits: DriftThresholds, now_ns: int) -> bool:
    shown = np.flatnonzero(sightings.shown)
    if not len(shown):
        return len(sightings.times) >= limits.recovery_responses
    return len(shown) - 1 in _pauses(sightings.times, shown, limits, now_ns)


def find_drift(
    suspect: Suspect, sightings: Sightings, history: ResponseHistory, limits: DriftThresholds, now_ns: int
) -> Drift | None:
    times, shown = sightings.times, np.flatnonzero(sightings.shown)
    if not len(shown):
        return None
    pauses = _pauses(times, shown, limits, now_ns)
    if not suspect.declared:
        fired = _first_trigger(times, shown, limits)
        # A field that appeared, disappeared and appeared again is optional, and has not changed.
        if fired is None or (shown[pauses] >= fired.last).any() or times[-1] - times[fired.last] > NEW_FOR_NS:
            return None
        return (
            Drift(fired.trigger, int(times[shown[0]])) if _is_new(suspect, sightings, fired, history, limits) else None
        )
    if len(pauses):
        shown = shown[pauses[-1] + 1 :]
    fired = _first_trigger(times, shown, limits)
    if fired is None:
        return None
    first_seen_ns = int(times[shown[0]])
    if suspect.kind != "removed" and not len(pauses):
        first_seen_ns = min(history.tallies[line].first_ns for line in suspect.lines)
    elif not len(pauses) and history.earlier(suspect.scope) != history.earlier(suspect.lines[0]):
        # The field may have gone before the responses that are looked at one by one.
        present = history.tallies.get(suspect.lines[0])
        gone_ns = present.last_ns + MICROSECOND_NS if present else history.tallies[suspect.scope].first_ns
        first_seen_ns = min(first_seen_ns, gone_ns) if shown[0] == 0 else first_seen_ns
    return Drift(fired.trigger, first_seen_ns)


def _pauses(times: Counts, shown: Counts, limits: DriftThresholds, now_ns: int) -> Counts:
    """The indexes into `shown` after which the change stayed away, both for many responses and for an hour."""
    share = len(shown) / (shown[-1] - shown[0] + 1)
    absent = np.diff(shown, append=len(times)) - 1
    lasted = np.diff(times[shown], append=now_ns)
    return np.flatnonzero((absent >= max(limits.recovery_responses, MISSED_SIGHTINGS / share)) & (lasted >= HOUR_NS))


def _first_trigger(times: Counts, shown: Counts, limits: DriftThresholds) -> _Fired | None:
    fired = []
    reach = limits.consecutive - 1
    if len(shown) > reach and len(runs := np.flatnonzero(shown[reach:] - shown[: len(shown) - reach] == reach)):
        fired.append(_Fired("consecutive", int(shown[runs[0]]), int(shown[runs[0]]) + reach))
    period_ns = limits.partial_minutes * MINUTE_NS
    # Periods that begin before the first response are skipped, since a short one can reach the share by chance.
    ends = np.append(shown[times[shown] >= times[0] + period_ns], len(times) - 1)
    starts = np.searchsorted(times, times[ends] - period_ns)
    counts = np.searchsorted(shown, ends, side="right") - np.searchsorted(shown, starts)
    enough = np.flatnonzero(
        (counts >= limits.partial_responses) & (counts / (ends - starts + 1) >= limits.partial_share)
    )
    if len(enough):
        fired.append(_Fired("partial", int(starts[enough[0]]), int(ends[enough[0]])))
    return min(fired, key=lambda candidate: candidate.last, default=None)


def _is_new(
    suspect: Suspect, sightings: Sightings, fired: _Fired, history: ResponseHistory, limits: DriftThresholds
) -> bool:
    """Whether the change is new, rather than an optional field that happened not to appear earlier."""
    first = int(sightings.shown.argmax())
    usual = suspect.lines if suspect.kind == "removed" else suspect.usual
    before = int(sightings.usual[:first].sum()) + sum(sum(history.earlier(line).values()) for line in usual)
    if before < limits.min_history:
        return False
    if fired.trigger == "consecutive":
        end = fired.first
        if end - first <= before / 4:
            return True
    else:
        end = fired.last + 1
        history_start_ns = min(history.tallies[line].first_ns for line in usual if line in history.tallies)
        if first >= fired.first and sightings.times[first] - history_start_ns >= limits.partial_minutes * MINUTE_NS:
            return True
    # The chance that sightings spread evenly over the history would all have come this late.
    return bool(((end - first) / (before + end - first)) ** int(sightings.shown[first:end].sum()) < MAX_CHANCE)
