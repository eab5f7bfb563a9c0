"""Counts each call once, for counters that never fall.

A count of the stored calls would fall with every correction and deletion, which Prometheus takes for a restart and
turns into a spike. So the table `counted_calls` keeps what each minute held when it was last read, and only a minute's
growth is added to the totals. Reading a minute again is harmless. A scrape does this work, so ingest does none of it.
"""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import pyarrow as pa
import sqlalchemy as sa
from msgspec import Struct

from rca.metrics.labels import LabelBook
from rca.metrics.tallies import BUCKET_SECONDS, NO_DURATION, NOTHING, Amount, Amounts, CallKind, add, new_calls
from rca.model.deployment import Deployment
from rca.storage.checkpoints import get_checkpoint, set_checkpoint
from rca.storage.engine import Engine
from rca.storage.measures import RATED
from rca.storage.selection import BY_DEPLOYMENT, Selection, in_minutes_of
from rca.storage.sql import sql

RESULT_SECONDS = 300
"""A call that has neither succeeded nor failed waits so long for its result, after the end of its minute."""
SCRAPE_SECONDS = 3.0
"""A scrape starts no more reading after this, and leaves the rest to the next."""

_CHECKPOINT = "counted calls"
_TOTALS = -1
# A row's version is taken before it is computed, perhaps by another machine's clock. This also outlasts the wait for a
# result, so that a restart finds the minutes with waiting calls again.
_LATEST_WRITE_NS = 600 * 10**9
_FIRST_MINUTES, _MOST_MINUTES, _QUICK_SECONDS = 16, 4096, 0.3

_MINUTE = "toInt64(toUnixTimestamp(toStartOfMinute(time)))"
_KIND = ", ".join(CallKind._fields)
_BUCKET = f"if(duration_ms IS NULL, {NO_DURATION}, toInt32(arrayCount(ms -> ifNull(duration_ms, 0) > ms, $bounds)))"
# A span from a broken clock can last decades, so no call adds more than a day.
_MICROSECONDS = "sum(toInt64(round(least(greatest(ifNull(duration_ms, 0), 0), 86400000) * 1000)))"
# A tool exists if it was on offer, or if it ran without the verdict being that the model named the wrong one.
_REAL = f"max(has(candidates, tool) OR if({RATED}, fault_type != 'semantic_mismatch', span_id != ''))"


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
            rows = _ledger_rows(self._changes(minutes[:size], book, newest_final))
            if not self._leading():
                return
            self._engine.insert("counted_calls", rows)
            self._changed.difference_update(minutes[:size])
            minutes, ended = minutes[size:], time.monotonic()
            if ended > deadline:
                return
            size = min(4 * size, _MOST_MINUTES) if ended - began < _QUICK_SECONDS else size

    def _changes(self, minutes: Sequence[int], book: LabelBook, newest_final: int) -> dict[int, Amounts]:
        calls = Selection().only(in_minutes_of(minute * 10**9 for minute in minutes))
        by = [_MINUTE, *BY_DEPLOYMENT, "tool", "outcome", "layer", "fault_type", _BUCKET]
        bounds = [1000 * seconds for seconds in BUCKET_SECONDS]
        rows = self._engine.rows(*calls.select("count()", _MICROSECONDS, _REAL, by=by, bounds=bounds))
        uses: Counter[tuple[str, ...]] = Counter()
        for row in rows:
            uses[row[1:4]] += row[-3] * row[-1]
        # When there is not room for all, the busiest tools get a label.
        labels = {name: book.label(Deployment(*name[:2]), name[2], real > 0) for name, real in uses.most_common()}
        changes: dict[int, Amounts] = defaultdict(dict)
        for minute, service, environment, tool, outcome, layer, fault_type, bucket, count, microseconds, _ in rows:
            if outcome not in ("ok", "failed") and minute > newest_final:
                self._waiting.add(minute)
                continue
            place, name = labels[service, environment, tool]
            kind = CallKind(place.service, place.environment, name, outcome, layer, fault_type, bucket)
            add(changes[minute], kind, Amount(count, microseconds))
        for minute, kind, amount, _ in self._read(minutes):
            add(changes[minute], kind, amount, -1)
        return changes

    def _read_totals(self) -> CallTotals:
        totals = CallTotals({}, Counter())
        for _, kind, amount, revised in self._read([_TOTALS]):
            totals.counted[kind], totals.revised[kind] = amount, revised
        return totals

    def _read(self, minutes: Sequence[int]) -> list[tuple[int, CallKind, Amount, int]]:
        query = sql(
            f"SELECT minute, {_KIND}, sum(calls), sum(microseconds), sum(revised) FROM counted_calls "
            f"WHERE minute IN $minutes GROUP BY minute, {_KIND}",
            minutes=minutes,
        )
        return [(row[0], CallKind(*row[1:-3]), Amount(*row[-3:-1]), row[-1]) for row in self._engine.rows(*query)]


def _ledger_rows(changes: dict[int, Amounts]) -> pa.Table:
    """The changes to the minutes and to the totals, which go in one insert so that a kill cannot part them."""
    rows = []
    overall: Counter[CallKind] = Counter()
    for minute, changed in changes.items():
        for kind, amount in changed.items():
            if amount != NOTHING:
                rows.append((minute, *kind, *amount, 0))
                overall[kind] += amount.calls
    new = new_calls(changes)
    for kind, calls in overall.items():
        amount = new.get(kind, NOTHING)
        rows.append((_TOTALS, *kind, *amount, calls - amount.calls))
    names = ("minute", *CallKind._fields, *Amount._fields, "revised")
    return pa.table(dict(zip(names, map(list, zip(*rows, strict=True)), strict=False)))
