"""Asks each kind of fix in turn, and remembers the answers."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cache
from operator import itemgetter
from threading import Lock

from msgspec import Struct

from rca.analysis.fixes import confusion, deadline, parameter_name, rate_limit, retry, tool_name
from rca.analysis.fixes.case import Case, latest_failures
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
PROBLEMS_A_PASS = 50
LARGE_TOOL = 20_000
REUSE_SECONDS = 300
"""A tool with more calls than `LARGE_TOOL` always has new ones, so its fixes are kept this long despite them."""


class _Kept(Struct):
    fix: Fix | None
    stamp: tuple[int, ...]
    period: list[int]
    at: float


class Fixes:
    def __init__(self, engine: Engine, contracts: ContractRegistry) -> None:
        self._engine, self._contracts = engine, contracts
        self._kept: dict[tuple[object, ...], _Kept] = {}
        # Two readers of one page would otherwise do the same work side by side.
        self._working = Lock()

    def add_to(self, problems: Sequence[Problem], calls: Selection, fresh: bool = False, quick: bool = False) -> None:
        """Sets `fix` on each of the problems, which were found among `calls`.

        With `quick`, only one large tool's fix is worked out. The others have their last, or none until a later call.
        """
        with self._working:
            for first in range(0, len(problems), PROBLEMS_A_PASS):
                self._add_to(problems[first : first + PROBLEMS_A_PASS], calls, fresh, quick)

    def forget(self) -> None:
        with self._working:
            self._kept.clear()

    def _add_to(self, problems: Sequence[Problem], calls: Selection, fresh: bool, quick: bool) -> None:
        book, now_ns, now = self._contracts.book(), time.time_ns(), time.monotonic()

        @cache
        def writes() -> dict[str, tuple[int, int]]:
            tools = Selection(tools=tuple({problem.tool for problem in problems}))
            written = self._engine.rows(*tools.select("count(), max(version)", by=["tool"], view="call_rows"))
            return {tool: (rows, version) for tool, rows, version in written}

        # A range that ends now moves with every request.
        period = [(end - EPOCH) // timedelta(seconds=REUSE_SECONDS) for end in (calls.start, calls.end)]
        view = repr(calls.between(EPOCH, EPOCH)), (calls.end - calls.start) // timedelta(seconds=REUSE_SECONDS)
        due = []
        for problem in problems:
            key = (problem.id, view, book.at(problem.tool, now_ns, problem.deployment))
            kept = None if fresh else self._kept.get(key)
            is_recent = kept and kept.stamp[0] > LARGE_TOOL and now - kept.at < REUSE_SECONDS and kept.period == period
            stamp = kept.stamp if kept and is_recent else (*writes().get(problem.tool, (0, 0)), problem.failures)
            problem.fix = kept.fix if kept else None
            if not kept or (kept.stamp, kept.period) != (stamp, period):
                due.append((kept.at if kept else 0.0, problem, key, stamp))
        if quick:
            slow = sorted((each for each in due if each[3][0] > LARGE_TOOL), key=itemgetter(0))
            due = [each for each in due if each[3][0] <= LARGE_TOOL] + slow[:1]
        samples = latest_failures(self._engine, calls, [problem for _, problem, _, _ in due]) if due else {}
        if len(self._kept) > MAX_KEPT:
            self._kept.clear()
        for _, problem, key, stamp in due:
            problem.fix = _first_fix(Case(self._engine, book, now_ns, calls, problem, samples[problem.id]))
            self._kept[key] = _Kept(problem.fix, stamp, period, now)


def _first_fix(case: Case) -> Fix | None:
    for propose in KINDS if case.failures else ():
        # What is too large or too deep to test is not proposed.
        with suppress(OverLimit, RecursionError):
            if fix := propose(case):
                return confusion.added_to(fix, case) if fix.patch else fix
    return None
