"""The queries that feedback confirms each tool for, which every agent's router asks for again and again."""

import threading
import time
from collections.abc import Callable

import msgspec
import sqlalchemy as sa

from rca.masking import mask_personal
from rca.model.spans import CUT
from rca.storage.engine import Engine, OverLimit
from rca.storage.selection import Selection
from rca.storage.state.checkpoints import LAST_DELETION, get_checkpoint
from rca.training.production.reviews import Review
from rca.training.records import plain_text
from rca.training.solvers import Examples

_LONGEST_EXAMPLE = 1000
# Each service and environment asks for its own.
_MOST_KEPT = 256
_QUICK_SECONDS = 0.5
_SHARE_OF_TIME = 0.02


def examples(engine: Engine, period: Selection, limit: int) -> Examples:
    """For each tool, the commonest queries for which feedback says it was right. A mere success is not enough."""
    confirmed = period.only("expected_tool != '' OR (tool != '' AND outcome = 'ok' AND ifNull(task_success, false))")
    commonest = confirmed.only(f"query != '' AND lengthUTF8(query) <= {_LONGEST_EXAMPLE}").select(
        by=["if(expected_tool != '', toString(expected_tool), toString(tool)) AS confirmed", "query"],
        then=f"ORDER BY confirmed, count() DESC, max(time) DESC, query LIMIT {limit:d} BY confirmed",
    )
    found: dict[str, dict[str, None]] = {}
    for tool, query in engine.rows(*commonest):
        if not query.endswith(CUT):
            found.setdefault(tool, {})[mask_personal(query)] = None
    return Examples({tool: list(queries) for tool, queries in found.items()})


def without_objected(found: Examples, objections: list[Review]) -> Examples:
    """A triplet that is rejected or disputed must not teach the router either."""
    held = {(one.triplet.correct_tool.name, plain_text(one.triplet.task.description)) for one in objections}
    kept = {tool: [one for one in asked if (tool, plain_text(one)) not in held] for tool, asked in found.tools.items()}
    return Examples({tool: queries for tool, queries in kept.items() if queries})


class _Scan(msgspec.Struct, frozen=True):
    answer: Examples | str
    """The examples, or why the query passed its limit."""
    deletion: str | None
    writes: int | None
    fresh_until: float


class KeptExamples:
    """Finding examples reads the whole period, so an answer is given again until calls are written.

    After a slow scan it is given for longer, so that scanning takes a small share of the time however many agents ask.
    `writes` changes with every write, or is None where other processes write too.
    """

    def __init__(
        self,
        engine: Engine,
        state: sa.Engine,
        writes: Callable[[], int | None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._engine, self._state, self._writes, self._clock = engine, state, writes, clock
        self._scanning = threading.Lock()
        self._scans: dict[str, _Scan] = {}

    def read(self, period: Selection, limit: int) -> Examples:
        key, asked = repr((period, limit)), self._clock()
        if (scan := self._fresh(key, asked)) is None:
            with self._scanning:
                scan = self._fresh(key, asked) or self._scan(key, period, limit)
        if isinstance(scan.answer, str):
            raise OverLimit(scan.answer)
        return scan.answer

    def forget(self) -> None:
        with self._scanning:
            self._scans = {}

    def _fresh(self, key: str, asked: float) -> _Scan | None:
        scan = self._scans.get(key)
        # Any process may have erased a user whose query is in the answer.
        if scan is None or scan.deletion != get_checkpoint(self._state, LAST_DELETION):
            return None
        unchanged = scan.writes is not None and scan.writes == self._writes()
        return scan if unchanged or asked < scan.fresh_until else None

    def _scan(self, key: str, period: Selection, limit: int) -> _Scan:
        deletion, writes, began = get_checkpoint(self._state, LAST_DELETION), self._writes(), self._clock()
        answer: Examples | str
        try:
            answer = examples(self._engine, period, limit)
        except OverLimit as error:
            answer, writes = str(error), None
        seconds = self._clock() - began
        # A quick scan answers only those who asked before it began, so that new feedback shows at once.
        scan = _Scan(answer, deletion, writes, began + (seconds / _SHARE_OF_TIME if seconds > _QUICK_SECONDS else 0))
        others = [item for item in self._scans.items() if item[0] != key]
        self._scans = dict([*others, (key, scan)][-_MOST_KEPT:])
        return scan
