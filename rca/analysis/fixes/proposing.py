"""Asks each kind of fix in turn, and remembers the answers."""

import logging
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from rca.analysis.fixes import confusion, deadline, parameter_name, rate_limit, retry, tool_name
from rca.analysis.fixes.case import Case, Samples
from rca.analysis.fixes.schema import patching
from rca.analysis.problems.records import Problem
from rca.contracts.registry import ContractRegistry
from rca.model.fixes import Fix
from rca.model.time import EPOCH
from rca.storage.engine import Engine, OverLimit
from rca.storage.selection import Selection

KINDS: tuple[Callable[[Case], Fix | None], ...] = (
    tool_name.propose,
    parameter_name.propose,
    patching.propose,
    confusion.propose,
    deadline.propose,
    rate_limit.propose,
    retry.propose,
)
"""The first that finds evidence answers."""

MAX_KEPT = 2000
PROBLEMS_A_PASS = 100
LARGE_TOOL = 20_000
REUSE = timedelta(minutes=5)
"""A tool with more calls than `LARGE_TOOL` always has new ones, so its fixes are kept this long despite them."""
LARGE_STORE = 100_000
PATIENCE_SECONDS = 0.2
"""How long a page waits for its fixes, over more calls than `LARGE_STORE`."""

log = logging.getLogger(__name__)


class _Stamp(NamedTuple):
    """While it stays the same, so does a problem's fix."""

    failures: int
    tool_calls: int = 0
    last_version: int = 0


class _Kept(Struct):
    fix: Fix | None
    stamp: _Stamp
    start: datetime
    at: float

    def is_near(self, calls: Selection) -> bool:
        """A range that ends now moves with every request."""
        return abs(self.start - calls.start) < REUSE

    def is_recent(self) -> bool:
        return self.stamp.tool_calls > LARGE_TOOL and time.monotonic() - self.at < REUSE.total_seconds()


class Fixes:
    def __init__(self, engine: Engine, contracts: ContractRegistry) -> None:
        self._engine, self._contracts = engine, contracts
        self._kept: dict[Hashable, _Kept] = {}
        self._background = ThreadPoolExecutor(1, "fixes")
        self._job: Future[None] | None = None
        self._closed = False

    def add_to(self, problems: Sequence[Problem], calls: Selection, fresh: bool = False) -> None:
        """Sets `fix` on each of the problems, which were found among `calls`."""
        if len(self._kept) > MAX_KEPT:
            self._kept = {}
        book, now_ns, kept = self._contracts.book(), time.time_ns(), self._kept
        keys = self._keys(problems, calls)
        known = {} if fresh else {id_: it for id_, key in keys.items() if (it := kept.get(key)) and it.is_near(calls)}
        stamps = self._stamps([it for it in problems if it.id not in known or not known[it.id].is_recent()])
        due = [it for it in problems if it.id in stamps and (it.id not in known or known[it.id].stamp != stamps[it.id])]
        for first in range(0, len(due), PROBLEMS_A_PASS):
            samples = Samples(self._engine, calls, due[first : first + PROBLEMS_A_PASS])
            for problem in samples.problems:
                if self._closed:
                    return
                fix = _first_fix(Case(self._engine, book, now_ns, calls, problem, samples))
                kept[keys[problem.id]] = known[problem.id] = _Kept(
                    fix, stamps[problem.id], calls.start, time.monotonic()
                )
        for problem in problems:
            problem.fix = known[problem.id].fix

    def add_at_hand(self, problems: Sequence[Problem], calls: Selection) -> None:
        """The same without a long wait. While the background works on its fix, a problem has its last, or none."""
        if self._engine.rows(*Selection().select("count()", view="call_rows"))[0][0] <= LARGE_STORE:
            return self.add_to(problems, calls)
        # Only the latest reader's turn is kept, so that reloading piles up no work.
        if self._job:
            self._job.cancel()
        self._job = job = self._background.submit(self._add_to_copies, problems, calls)
        wait([job], PATIENCE_SECONDS)
        keys = self._keys(problems, calls)
        for problem in problems:
            problem.fix = kept.fix if (kept := self._kept.get(keys[problem.id])) else None

    @property
    def are_pending(self) -> bool:
        return self._job is not None and not self._job.done()

    def forget(self) -> None:
        # Work that is under way keeps its results in the old dictionary, which nobody reads again.
        self._kept = {}

    def close(self) -> None:
        self._closed = True
        self._background.shutdown(cancel_futures=True)

    def _add_to_copies(self, problems: Sequence[Problem], calls: Selection) -> None:
        try:
            self.add_to([replace(problem) for problem in problems], calls)
        except Exception:
            log.exception("Fixes could not be worked out")

    def _keys(self, problems: Sequence[Problem], calls: Selection) -> dict[str, Hashable]:
        book, now_ns = self._contracts.book(), time.time_ns()
        view = repr(replace(calls.between(EPOCH, EPOCH), as_of=None)), (calls.end - calls.start) // REUSE
        return {it.id: (it.id, view, book.at(it.tool, now_ns, it.deployment)) for it in problems}

    def _stamps(self, problems: Sequence[Problem]) -> dict[str, _Stamp]:
        tools = Selection(tools=tuple({problem.tool for problem in problems}))
        query = tools.select("count(), max(version)", by=["tool"], view="call_rows")
        writes = {tool: written for tool, *written in self._engine.rows(*query)} if problems else {}
        return {problem.id: _Stamp(problem.failures, *writes.get(problem.tool, ())) for problem in problems}


def _first_fix(case: Case) -> Fix | None:
    for propose in KINDS if case.failures else ():
        # What is too large or too deep to test is not proposed.
        with suppress(OverLimit, RecursionError):
            if fix := propose(case):
                return confusion.added_to(fix, case) if fix.patch else fix
    return None
