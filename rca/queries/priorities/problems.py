"""What to fix first: the problems of a range, with their history, what people said of them, and their fixes."""

import threading
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Literal

import sqlalchemy as sa
from msgspec.structs import replace

from rca.analysis.fixes.proposing import Fixes
from rca.analysis.problems.history import History, Sightings, sightings_query
from rca.analysis.problems.ranking import ranked_problems
from rca.analysis.problems.records import Problem, Shown, State
from rca.analysis.problems.trends import add_trends
from rca.contracts.registry import ContractRegistry
from rca.detectors.days import DailyCache
from rca.model.errors import NotFound
from rca.model.time import END_OF_TIME, EPOCH, clamped, time_of
from rca.settings import Price
from rca.storage.engine import Engine
from rca.storage.measures import PROBLEM_ID
from rca.storage.rollups.builds import rolled_up
from rca.storage.selection import Selection
from rca.storage.state.marks import Mark, load_marks, set_mark

_DAY = timedelta(days=1)


class Problems:
    """Keep one for the life of the process, because it caches what each past day holds."""

    def __init__(
        self, engine: Engine, contracts: ContractRegistry, state: sa.Engine, prices: Mapping[str, Price]
    ) -> None:
        self._engine, self._contracts, self._state, self._prices = engine, contracts, state, prices
        self.fixes = Fixes(engine, contracts)
        self._lock = threading.Lock()
        self.forget()

    def forget(self) -> None:
        self._days = DailyCache(self._engine)
        self.fixes.forget()

    def listed(self, calls: Selection, limit: int, shown: Shown = "open") -> list[Problem]:
        found = self._found(calls, limit, shown)
        self.fixes.add_to(found, replace(calls, problem=None))
        return found

    def at_hand(self, calls: Selection, limit: int, shown: Shown = "open") -> list[Problem]:
        """The same for a page, which does not wait long for fixes."""
        if found := self._found(calls, limit, shown):
            self.fixes.add_at_hand(found, calls)
        return found

    def _found(self, calls: Selection, limit: int, shown: Shown) -> list[Problem]:
        history, marks = self.history(), load_marks(self._state)
        states = {identity: _state_of(mark, history.of(identity)) for identity, mark in marks.items()}
        wanted = calls
        if shown not in ("open", "all"):
            ids = [identity for identity, state in states.items() if state == shown]
            wanted = calls.only(f"failed AND {PROBLEM_ID} IN $ids", ids=ids)
        elif shown == "open" and (ids := [identity for identity, state in states.items() if state != "returned"]):
            wanted = calls.only(f"failed AND {PROBLEM_ID} NOT IN $ids", ids=ids)
        found = ranked_problems(self._engine, rolled_up(self._engine, wanted), limit, self._prices)
        for problem in found:
            # A problem can appear between the two readings.
            if seen := history.of(problem.id):
                problem.first_seen, problem.release = time_of(seen.first_ns), history.release_of(problem.id)
            if problem.id in marks:
                problem.state, problem.marked_at = states[problem.id], marks[problem.id].time
        if found:
            add_trends(self._engine, replace(calls, problem=None), found)
        return found

    def one(self, problem_id: str, calls: Selection) -> Problem:
        """As it was in the range, or else on its last day."""
        if not (found := self.listed(replace(self.showing(problem_id, calls), problem=problem_id), 1, "all")):
            raise _unknown(problem_id)
        return found[0]

    def showing(self, problem_id: str, calls: Selection) -> Selection:
        """These calls if the problem is among them, and otherwise their like on the day up to its last failure."""
        if self._engine.finds(*replace(calls, problem=problem_id).select("1")):
            return calls
        end = time_of(self.seen(problem_id).last_ns).replace(second=0, microsecond=0) + timedelta(minutes=1)
        return calls.between(clamped(end - _DAY), end)

    def seen(self, problem_id: str) -> Sightings:
        if (seen := self.history().of(problem_id)) is None:
            raise _unknown(problem_id)
        return seen

    def mark(self, problem_id: str, state: Literal["fixed", "ignored", "open"]) -> None:
        self.seen(problem_id)
        set_mark(self._state, problem_id, None if state == "open" else Mark(state, datetime.now(UTC)))

    def history(self) -> History:
        """Only the days that have changed since the last time are read."""
        with self._lock:
            self._days.begin_run()
            return History(self._days.pieces("calls", sightings_query, EPOCH, END_OF_TIME))


def _state_of(mark: Mark, seen: Sightings | None) -> State:
    return "returned" if mark.state == "fixed" and seen and time_of(seen.last_ns) > mark.time else mark.state


def _unknown(problem_id: str) -> NotFound:
    return NotFound(f"There is no problem {problem_id[:60]!r}. List the problems to see their ids.")
