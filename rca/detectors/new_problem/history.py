"""Judges one tool's kinds of failure against its own past."""

import math
import re
from difflib import SequenceMatcher
from typing import Annotated

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from rca.detectors.failure_spike import LONGEST_RETRYING
from rca.detectors.incidents.change_points import (
    ONSET_WITHIN_CALLS,
    RiseThresholds,
    has_risen,
    is_raised,
)
from rca.detectors.incidents.failures import failures_of
from rca.detectors.incidents.series import Series
from rca.detectors.new_problem.evidence import NewProblem
from rca.detectors.new_problem.kinds import FailureKind
from rca.detectors.protocol import Amount, Count, Share, Thresholds, Window
from rca.model.time import DAY_NS, MINUTE_NS, time_of
from rca.storage.measures import Measure
from rca.storage.selection import Selection
from rca.storage.sql import sql

WAIT_FOR_SPIKE_NS = 15 * MINUTE_NS
MISSED_TO_DOUBT, MISSED_TO_END = 4, 10
"""A problem is not reported, or is over, when this many failures were due at its own rate and none came."""
MOST_PER_USER = 2
WRONG_TOOL = "llm/semantic_mismatch"
"""A tool that the model made up also fails from its first call, but there is nothing in it to mend."""
LEAST_LIKENESS = 0.6
_QUOTED_NAME = re.compile(r"""['"`][\w.$]+['"`]""")


class NoveltyThresholds(Thresholds, frozen=True):
    min_failures: Count = 5
    min_surprise: Amount = 9
    min_first_calls: Count = 10
    first_calls_failing: Share = 0.8
    new_days: Annotated[int, Meta(ge=1, le=14)] = 3
    quiet_minutes: Amount = 60


class ToolHistory:
    def __init__(self, window: Window[NoveltyThresholds], series: Series, kinds: list[FailureKind]) -> None:
        self._window, self._series = window.within(series.deployment), series
        self._limits = window.thresholds.of(series.tool)
        self._kinds = {kind.id: kind for kind in kinds}
        self._calls_to_end = np.append(series.calls[::-1].cumsum()[::-1], 0)

    def new_problems(self, spike: RiseThresholds) -> list[NewProblem]:
        """The problems to report, less those that are or soon will be a failure spike."""
        if self._series.is_silent(self._window.now_ns):
            return []
        marks = self._window.marks
        unmarked = [kind for kind in self._kinds.values() if kind.id not in marks]
        back = [
            self._since_fixed(kind) for kind in self._kinds.values() if kind.id in marks and not self._is_quiet(kind)
        ]
        returned = [self._measure(kind, False) for kind in back if kind]
        if self._fails_from_first_call(spike):
            return returned + [self._measure(kind, True) for kind in unmarked]
        return returned + [
            self._measure(kind, False)
            for kind in unmarked
            if self._may_be_new(kind) and not self._belongs_to_spike(kind, spike) and self._is_surely_new(kind)
        ]

    def follow(self, known: NewProblem) -> NewProblem | None:
        """A reported problem as it stands now, or None if it is over."""
        kind = self._kinds.get(known.id)
        if kind is not None and kind.id in self._window.marks:
            kind = self._since_fixed(kind)
        if kind is None or not self._limits.enabled:
            return None
        if known.from_first_call and kind.id not in self._window.marks:
            last = self._calls_to_end[1:] < self._limits.min_first_calls
            works = 2 * failures_of(self._series)[last].sum() < self._series.calls[last].sum()
            return None if works else self._measure(kind, True)
        return None if self._is_quiet(kind) and self._missed(kind) >= MISSED_TO_END else self._measure(kind, False)

    def _is_quiet(self, kind: FailureKind) -> bool:
        return self._window.now_ns - kind.last_ns >= self._limits.quiet_minutes * MINUTE_NS

    def _since_fixed(self, kind: FailureKind) -> FailureKind | None:
        """A marked problem's failures after the mark, unless it is ignored or has none."""
        mark = self._window.marks[kind.id]
        if mark.state == "ignored" or time_of(kind.last_ns) <= mark.time:
            return None
        calls = replace(self._window.since(mark.time, self._series.tool), problem=kind.id)
        [(failures, first_ns)] = self._window.engine.rows(*calls.select(Measure.CALLS, Measure.FIRST_NS))
        return replace(kind, failures=failures, first_ns=first_ns) if failures else None

    def _calls_since(self, time_ns: int) -> int:
        return int(self._calls_to_end[self._series.since(time_of(time_ns)).start])

    def _calls_after(self, time_ns: int) -> int:
        return int(self._calls_to_end[np.searchsorted(self._series.times, time_ns, side="right")])

    def _missed(self, kind: FailureKind) -> float:
        """How many failures of the kind were due since its last one."""
        after = self._calls_after(kind.last_ns)
        return after * kind.failures / max(self._calls_since(kind.first_ns) - after, 1)

    def _is_recent(self, time_ns: int) -> bool:
        recent = time_ns >= self._window.now_ns - self._limits.new_days * DAY_NS
        return recent or self._calls_since(time_ns) <= ONSET_WITHIN_CALLS

    def _fails_from_first_call(self, spike: RiseThresholds) -> bool:
        series, limits, calls = self._series, self._limits, int(self._calls_to_end[0])
        own = [kind for kind in self._kinds.values() if kind.verdict != WRONG_TOOL]
        if calls < limits.min_first_calls or sum(kind.failures for kind in own) < limits.first_calls_failing * calls:
            return False
        first_ns = min((kind.first_ns for kind in own), default=0)
        worked = calls - self._calls_since(first_ns) >= min(limits.min_first_calls, spike.min_baseline_calls)
        if not own or worked or not self._is_recent(first_ns):
            return False
        if self.follow(self._measure(max(own, key=lambda kind: kind.failures), True)) is None:
            return False
        query = self._window.since(time_of(first_ns), series.tool).only("failed").select("uniqExact(trace_id)")
        return bool(self._window.engine.rows(*query)[0][0] >= limits.min_failures)

    def _may_be_new(self, kind: FailureKind) -> bool:
        """The tests that need no query."""
        return (
            kind.failures >= self._limits.min_failures
            and self._is_recent(kind.first_ns)
            and self._missed(kind) < MISSED_TO_DOUBT
            and self._surprise(kind, kind.failures) >= self._limits.min_surprise
            and not any(self._rewords(kind, old) for old in self._kinds.values())
        )

    def _surprise(self, kind: FailureKind, failures: int) -> float:
        """Minus the logarithm of the chance that failures which were always possible would all come this late.

        With a short history that chance is high, which is what keeps a fresh install quiet.
        """
        calls = int(self._calls_to_end[0])
        late = max(self._calls_since(kind.first_ns), failures)
        if late >= calls:
            return 0
        return (
            math.lgamma(calls)
            - math.lgamma(calls - failures + 1)
            - math.lgamma(late)
            + math.lgamma(late - failures + 1)
        )

    def _rewords(self, new: FailureKind, old: FailureKind) -> bool:
        """Whether the kind is an old error with another verdict, or only took the place of a similar one."""
        if new.template and new.template == old.template and not self._is_recent(old.first_ns):
            return True
        if not old.first_ns <= old.last_ns <= new.first_ns:
            return False
        late = self._calls_since(new.first_ns)
        due = old.failures * late / max(self._calls_since(old.first_ns) - late, 1)
        if old.failures < self._limits.min_failures or 3 * due < new.failures:
            return False
        if not (old.template and new.template):
            return old.verdict == new.verdict or "/" in (old.verdict, new.verdict)
        # Calls stored by version 0.1.0 have templates that hide every quoted name.
        if old.template == _QUOTED_NAME.sub("<value>", new.template):
            return True
        return SequenceMatcher(a=old.template, b=new.template).ratio() >= LEAST_LIKENESS

    def _belongs_to_spike(self, kind: FailureKind, spike: RiseThresholds) -> bool:
        series = self._series.recent(self._window.now_ns)
        start, calls, failures = series.since(time_of(kind.first_ns)).start, series.calls, failures_of(series)
        if not spike.enabled or calls[:start].sum() < spike.min_baseline_calls:
            return False
        if has_risen(calls, failures, start, spike):
            return True
        # An outage has a few failures before it has many, so one that is steep enough is given time to become a spike.
        late, late_failures = calls[start:].sum(), failures[start:].sum()
        had_time = self._window.now_ns - kind.first_ns >= WAIT_FOR_SPIKE_NS
        if had_time and late >= spike.min_calls and late_failures >= spike.min_bad_calls:
            return False
        return bool(is_raised(late_failures / late, failures[:start].sum() / calls[:start].sum(), spike))

    def _is_surely_new(self, kind: FailureKind) -> bool:
        """Whether it stands when the retries of one request, or of one user among many, count as few."""
        since = min(kind.first_ns, self._window.now_ns - DAY_NS)
        by_user = self._window.since(time_of(since), self._series.tool).select(
            "uniqExactIf(trace_id, $own) AS requests",
            "maxIf(time, $own) > minIf(time, $own) + toIntervalSecond($retrying) AS lasting",
            by=["user_id"],
            own=Selection(problem=kind.id).condition(),
            retrying=LONGEST_RETRYING.seconds,
        )
        query = "SELECT user_id != '', requests, lasting, count() FROM ($users) GROUP BY 1, 2, 3"
        rows = self._window.engine.rows(*sql(query, users=by_user))
        # Each user counts for only so many requests. The cap is higher where few users share many failures.
        cap = 3 * kind.failures // max(sum(users for *_, users in rows), 1)
        independent = sum(
            users * (min(requests, max(cap, MOST_PER_USER if lasting else 1)) if named else requests)
            for named, requests, lasting, users in rows
        )
        # A user who keeps running into it has a problem too.
        independent = max(independent, sum(users * requests for _, requests, _, users in rows) // 4)
        # Every further failure gives chance another try, so the bar grows with their logarithm.
        tries = independent / self._limits.min_failures
        return tries >= 1 and self._surprise(kind, independent) >= self._limits.min_surprise + math.log(tries)

    def _measure(self, kind: FailureKind, from_first_call: bool) -> NewProblem:
        all_calls = int(self._calls_to_end[0])
        calls = all_calls if from_first_call else max(self._calls_since(kind.first_ns), kind.failures)
        return NewProblem(
            tool=self._series.tool,
            deployment=self._series.deployment,
            id=kind.id,
            template=kind.template,
            layer=kind.layer or None,
            fault_type=kind.fault_type or None,
            first_seen=time_of(kind.first_ns),
            last_seen=time_of(kind.last_ns),
            failures=kind.failures,
            calls=calls,
            earlier_calls=max(all_calls - calls, 0),
            from_first_call=from_first_call,
            returned=kind.id in self._window.marks,
        )
