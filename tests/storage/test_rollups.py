"""Whatever happens to the calls, an answer that uses roll-ups is the answer of the calls themselves."""

import json
import random
import time
from datetime import UTC, datetime, timedelta

import msgspec
import pyarrow as pa
import pytest
from msgspec.structs import replace

from rca.analysis.heatmap import cells
from rca.model.rows import CallRow
from rca.model.time import DAY_NS, MINUTE_NS, nanoseconds
from rca.storage import deletion, derived
from rca.storage.arrow import to_table
from rca.storage.rollups.building import RollupBuilder
from rca.storage.rollups.builds import complete_builds, rolled_up
from rca.storage.rollups.tables import ROLLUPS
from rca.storage.selection import Selection

# Weeks are counted from 1970, so they begin on Thursdays. The calls cover one week and a day on each side.
START, DAYS = datetime(2026, 3, 4, tzinfo=UTC), 9
ALL = Selection(START, START + timedelta(days=DAYS))
FILTERS = [
    {},
    {"tool": "pay"},
    {"where": {"cloud.region": "eu", "service.name": "shop"}},
    {"where": {"user.id": "u1"}},
    {"where_not": (("user.id", "u1"),)},
    {"outcome": "failed"},
    {"outcome": "failed", "layer": "tool", "text": "late"},
    {"slower_than_ms": 50},
    {"slow_ms": 50},
]


class Store:
    def __init__(self, engine, shards, seed):
        self.engine, self.shards, self.random = engine, shards, random.Random(seed)
        self.builder = RollupBuilder(engine, shards, fewest_rows=1)
        self.calls = {}

    def call(self, trace_id, day):
        pick = self.random.choice
        user, region = pick(["", "u1", *(f"u{number}" for number in range(12))]), pick(["eu", "us"])
        failed = self.random.random() < (0.8 if user == "u1" else 0.1)
        return CallRow(
            trace_id,
            "0",
            nanoseconds(START) + day * DAY_NS + pick([0, DAY_NS - 1, self.random.randrange(DAY_NS)]),
            pick(["pay", "mail", "find"]),
            user_id=user,
            duration_ms=pick([None, 10, 90]),
            dimensions=json.dumps({"cloud.region": region, "service.name": pick(["shop", "desk"])}),
            outcome="failed" if failed else pick(["ok", "ok", "ok", "interrupted", "unknown"]),
            layer=pick(["", "tool", "llm"]) if failed else "",
            fault_type="timeout" if failed else "",
            error_message=pick(["late", "gone"]) if failed else "",
        )

    def write(self, calls):
        earlier = [self.calls[call.trace_id] for call in calls if call.trace_id in self.calls]
        minutes = {"trace_id": [c.trace_id for c in earlier], "minute": [c.time_ns // MINUTE_NS for c in earlier]}
        derived.replace_rows(self.engine, derived.CALLS, to_table(calls, CallRow), time.time_ns(), pa.table(minutes))
        self.calls.update((call.trace_id, call) for call in calls)

    def add(self, count=3):
        self.write(
            [self.call(f"{self.random.getrandbits(128):032x}", self.random.randrange(DAYS)) for _ in range(count)]
        )

    def correct(self):
        call = self.random.choice(list(self.calls.values()))
        self.write([replace(call, outcome="ok" if call.outcome == "failed" else "failed")])

    def move(self):
        self.write([self.call(self.random.choice(list(self.calls)), self.random.randrange(DAYS))])

    def delete(self):
        deletion.delete_traces(self.shards, [self.calls.pop(self.random.choice(list(self.calls))).trace_id])

    def merge(self):
        for shard in self.shards:
            shard.engine.command(f"OPTIMIZE TABLE call_rows{shard.suffix} FINAL")

    def roll_up(self):
        for _ in range(2):
            self.builder.catch_up(60)


def answers(engine, calls):
    queries = [
        calls.select("sum(weight)", by=["tool", "dimensions", "outcome"], view="counts"),
        calls.select("sum(weight)", by=["user_id"], view="counts"),
        calls.select("sum(weight)", by=["toStartOfHour(time)"], view="counts"),
        calls.only("failed").select("trace_id, time_ns, layer, error_message"),
        calls.only("failed AND layer = 'llm' OR tool = 'pay'").select("count()"),
    ]
    heatmap = json.loads(msgspec.json.encode(cells.heatmap(engine, calls)), parse_float=lambda x: round(float(x), 6))
    return [sorted(engine.rows(*query)) for query in queries], heatmap


def check_against_the_calls(store, monkeypatch):
    changes = [store.add, store.correct, store.move, store.delete, store.merge, store.roll_up]
    store.add(1500)
    store.roll_up()
    assert len(rolled_up(store.engine, ALL).builds) == DAYS + 3
    used = set()
    for filters in store.random.sample(FILTERS, len(FILTERS)):
        hours = store.random.choice([0, 24, 7]), store.random.choice([0, 24, 5])
        calls = Selection(ALL.start + timedelta(hours=hours[0]), ALL.end - timedelta(hours=hours[1]), **filters)
        # The baseline is then read from roll-ups too.
        calls = replace(calls, baseline_range=(START, START + timedelta(days=3, hours=1)))
        rolled = rolled_up(store.engine, calls)
        with monkeypatch.context() as raw:
            raw.setattr(cells, "rolled_up", lambda _, calls: calls)
            assert answers(store.engine, rolled) == answers(store.engine, calls)
        used.add(len(rolled.builds))
        changes.append(changes.pop(0))
        changes[-1]()
    assert min(used) > 0
    assert len(used) > 2


@pytest.fixture
def store(engine):
    return Store(engine, [deletion.Shard(engine)], seed=1)


def test_rollups_give_the_answers_of_the_calls_through_any_changes(store, monkeypatch):
    check_against_the_calls(store, monkeypatch)


def test_a_week_is_read_from_its_rollups_alone_and_goes_with_a_deleted_call(store):
    store.write([store.call(f"{number:032x}", 1 + number % 2) for number in range(100)])
    store.roll_up()
    engine, week = store.engine, Selection(START + timedelta(days=1), START + timedelta(days=8))
    queries = [
        rolled_up(engine, week).select("sum(weight)", view="counts"),
        rolled_up(engine, week).select("sum(weight)", by=["user_id"], view="counts"),
        rolled_up(engine, week).only("failed").select("count()"),
    ]
    before = [sorted(engine.rows(*query)) for query in queries]
    deletion.delete_traces(store.shards, list(store.calls))
    assert [sorted(engine.rows(*query)) for query in queries] == before
    assert all(before) and before[0] == [(100,)]

    store.builder.drop_outdated()
    deletion.remove_remains(store.shards)
    assert not complete_builds(engine)
    assert not any(engine.rows(f"SELECT 1 FROM {rollup.table}") for rollup in ROLLUPS)


def test_a_build_is_not_kept_if_its_day_changes_meanwhile(store, monkeypatch):
    store.write([store.call("a" * 32, 0)])
    command = store.engine.command

    def with_a_late_call(sql, params=None):
        command(sql, params)
        if sql.startswith("INSERT INTO rollup_tools"):
            store.write([store.call(f"{len(store.calls):032x}", 0)])

    monkeypatch.setattr(store.engine, "command", with_a_late_call)
    store.roll_up()
    assert len(store.calls) > 1
    assert not complete_builds(store.engine)
    assert not store.engine.rows("SELECT 1 FROM rollup_users")
