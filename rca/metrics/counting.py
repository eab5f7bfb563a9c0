"""Counts each call once, for counters that never fall.

A count of the stored calls would fall with every correction and deletion, which Prometheus takes for a restart and
turns into a spike. So the table `counted_calls` keeps what each minute held when it was last read, and only a minute's
growth is added to the totals. Reading a minute again is harmless. A scrape does this work, so ingest does none of it.
"""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from msgspec import Struct

from rca.metrics.labels import LabelBook
from rca.metrics.tallies import BUCKET_SECONDS, NO_DURATION, NOTHING, Amount, Amounts, CallKind, minutes_near, new_calls
from rca.model.deployment import Deployment
from rca.storage.arrow import to_table
from rca.storage.engine import Engine
from rca.storage.measures import RATED
from rca.storage.selection import BY_DEPLOYMENT, Selection, in_minutes_of
from rca.storage.sql import sql
from rca.storage.state.checkpoints import get_checkpoint, set_checkpoint

RESULT_SECONDS = 300
"""A call that has neither succeeded nor failed waits so long for its result, after the end of its minute."""
SCRAPE_SECONDS = 3.0
"""A scrape starts no more reading after this, and leaves the rest to the next."""

_CHECKPOINT = "counted calls"
_TOTALS = -1
_CLEAR = -86_400
"""Stands for all the minutes whose changes are plainly new calls."""
# A row's version is taken before it is computed, perhaps by another machine's clock. This also outlasts the wait for a
# result, so that a restart finds the minutes with waiting calls again.
_LATEST_WRITE_NS = 600 * 10**9
_FIRST_MINUTES, _MOST_MINUTES, _QUICK_SECONDS = 16, 4096, 0.5

_MINUTE = "toInt64(toUnixTimestamp(toStartOfMinute(time)))"
_NAME = (*BY_DEPLOYMENT, "tool")
_KIND = ", ".join(CallKind._fields)
_BUCKET = f"if(duration_ms IS NULL, {NO_DURATION}, toInt32(arrayCount(ms -> ifNull(duration_ms, 0) > ms, $bounds)))"
# A span from a broken clock can last decades, so no call adds more than a day.
_MICROSECONDS = "sum(toInt64(round(least(greatest(ifNull(duration_ms, 0), 0), 86400000) * 1000)))"
# A tool exists if it was on offer, or if it ran without the verdict being that the model named the wrong one.
_REAL = f"max(has(candidates, tool) OR if({RATED}, fault_type != 'semantic_mismatch', span_id != ''))"
_CHANGES = f"""
SELECT minute, {_KIND}, sum(gained) AS calls, sum(spent) AS microseconds, toInt64(0) AS revised
FROM (
    SELECT minute, service_label AS service, environment_label AS environment, tool_label AS tool,
        outcome, layer, fault_type, bucket, calls AS gained, microseconds AS spent
    FROM ($stored) AS stored
    JOIN given ON stored.service = own_service AND stored.environment = own_environment AND stored.tool = own_tool
    UNION ALL
    SELECT minute, {_KIND}, -calls, -microseconds FROM counted_calls WHERE minute IN $minutes
)
GROUP BY minute, {_KIND} HAVING calls != 0 OR microseconds != 0
"""


class _Labelling(Struct):
    own_service: str
    own_environment: str
    own_tool: str
    service_label: str
    environment_label: str
    tool_label: str


class CallTotals(Struct):
    counted: Amounts
    revised: Counter[CallKind]
    """How many calls each kind has gained or lost since they were counted."""


class CallCounter:
    """Only the leading process counts and publishes, so that a sum over processes is right."""

    def __init__(
        self, engine: Engine, state: sa.Engine, leading: Callable[[], bool], clock: Callable[[], int] = time.time_ns
    ) -> None:
        self._engine, self._state, self._leading, self._clock = engine, state, leading, clock
        self._lock = threading.Lock()
        self._looked_ns: int | None = None
        self._recent_writes: set[tuple[int, ...]] = set()
        self._changed: set[int] = set()
        self._waiting: set[int] = set()

    def totals(self) -> CallTotals | None:
        """None until the calls that were stored before the first scrape are all counted, which would be no traffic."""
        deadline = time.monotonic() + SCRAPE_SECONDS
        with self._lock:
            if not self._leading():
                return None
            now_ns, checkpoint = self._clock(), get_checkpoint(self._state, _CHECKPOINT)
            newest_final = now_ns // 10**9 - RESULT_SECONDS - 60
            self._find_changes(self._looked_ns or int(checkpoint or 0), now_ns, newest_final)
            totals = self._read_totals()
            if self._changed or checkpoint is None:
                book = LabelBook((Deployment(kind.service, kind.environment), kind.tool) for kind in totals.counted)
                self._count_until(deadline, book, newest_final)
                if not self._changed:
                    with self._state.begin() as connection:
                        set_checkpoint(connection, _CHECKPOINT, str(now_ns))
                elif checkpoint is None:
                    return None
                totals = self._read_totals()
            return totals if self._leading() else None

    def _find_changes(self, since_ns: int, now_ns: int, newest_final: int) -> None:
        written = Selection().only("version > $since", since=since_ns - _LATEST_WRITE_NS)
        by = [_MINUTE, "if(version > $recent, version, 0)"]
        query = written.select("count()", by=by, view="call_rows", recent=now_ns - _LATEST_WRITE_NS)
        writes = set(self._engine.rows(*query))
        due = {minute for minute in self._waiting if minute <= newest_final}
        self._changed |= due | {minute for minute, *_ in writes - self._recent_writes}
        self._waiting -= due
        self._looked_ns, self._recent_writes = now_ns, {write for write in writes if write[1]}

    def _count_until(self, deadline: float, book: LabelBook, newest_final: int) -> None:
        """The newest minutes go first, so that recomputed history does not hold up today's calls."""
        minutes, size = sorted(self._changed, reverse=True), _FIRST_MINUTES
        while minutes:
            began = time.monotonic()
            if changes := self._changes(minutes[:size], book, newest_final):
                # The minutes and the totals change in one insert, so that a kill cannot part them.
                rows = pa.concat_tables([changes, self._total_changes(changes)])
                if not self._leading():
                    return
                self._engine.insert("counted_calls", rows)
            self._changed.difference_update(minutes[:size])
            minutes, ended = minutes[size:], time.monotonic()
            if ended > deadline:
                return
            size = min(4 * size, _MOST_MINUTES) if ended - began < _QUICK_SECONDS else size

    def _changes(self, minutes: Sequence[int], book: LabelBook, newest_final: int) -> pa.Table:
        """What these minutes hold now, less what they held before, for each kind of call."""
        calls = Selection().only(in_minutes_of(minute * 10**9 for minute in minutes))
        final = sql(f"({RATED} OR {_MINUTE} <= $newest)", newest=newest_final)
        waiting = f"groupUniqArrayIf({_MINUTE}, NOT $final)"
        # When there is not room for all, the busiest tools get a label.
        names = calls.select(_REAL, waiting, by=_NAME, then="ORDER BY count() DESC, tool", final=final)
        labels = []
        for service, environment, tool, real, waiting_minutes in self._engine.rows(*names):
            place, name = book.label(Deployment(service, environment), tool, real)
            labels.append(_Labelling(service, environment, tool, place.service, place.environment, name))
            self._waiting.update(waiting_minutes)
        stored = calls.only(final).select(
            f"toInt64(count()) AS calls, {_MICROSECONDS} AS microseconds",
            by=[f"{_MINUTE} AS minute", *_NAME, "outcome", "layer", "fault_type", f"{_BUCKET} AS bucket"],
            bounds=[1000 * seconds for seconds in BUCKET_SECONDS],
        )
        return self._engine.arrow(*sql(_CHANGES, stored=stored, minutes=minutes), to_table(labels, _Labelling))

    def _total_changes(self, changes: pa.Table) -> pa.Table:
        # Only near a minute that has lost calls can a gain be anything but new calls. The engine adds up the rest.
        losing = pc.unique(changes.filter(pc.field("calls") < 0)["minute"]).to_pylist()
        query = sql(
            f"SELECT if(minute IN $unclear, minute, {_CLEAR}) AS part, {_KIND}, sum(calls), sum(microseconds) "
            f"FROM given WHERE calls != 0 GROUP BY part, {_KIND}",
            unclear=sorted({_CLEAR, *losing, *(near for minute in losing for near in minutes_near(minute))}),
        )
        parts: dict[int, Amounts] = defaultdict(dict)
        overall: Counter[CallKind] = Counter()
        for minute, *labels, calls, microseconds in _rows(self._engine.arrow(*query, changes)):
            kind = CallKind(*labels)
            parts[minute][kind] = Amount(calls, microseconds)
            overall[kind] += calls
        new = new_calls(parts)
        rows = [
            (_TOTALS, *kind, *(amount := new.get(kind, NOTHING)), calls - amount.calls)
            for kind, calls in overall.items()
        ]
        return pa.Table.from_pylist([dict(zip(changes.column_names, row, strict=True)) for row in rows], changes.schema)

    def _read_totals(self) -> CallTotals:
        sums = "sum(calls), sum(microseconds), sum(revised)"
        query = f"SELECT {_KIND}, {sums} FROM counted_calls WHERE minute = {_TOTALS} GROUP BY {_KIND}"
        totals = CallTotals({}, Counter())
        for *labels, calls, microseconds, revised in self._engine.rows(query):
            kind = CallKind(*labels)
            totals.counted[kind], totals.revised[kind] = Amount(calls, microseconds), revised
        return totals


def _rows(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    return zip(*table.to_pydict().values(), strict=True)
