from collections import Counter
from random import Random

import pyarrow as pa
import pytest

from rca.metrics import counting
from rca.metrics.counting import CallCounter
from rca.metrics.families import call_families
from rca.metrics.labels import MADE_UP
from rca.model.rows import CallRow
from rca.model.time import MINUTE_NS
from rca.storage import deletion, derived
from rca.storage.arrow import to_table

START = 29_563_920 * MINUTE_NS
TIMEOUT = {"outcome": "failed", "layer": "external", "fault_type": "timeout"}


class Stack:
    """Stores calls as the worker does, on a clock of its own, and fails any scrape in which a counter has fallen."""

    def __init__(self, engine, state):
        self.engine, self.state, self.now, self.leading = engine, state, START, True
        self.minutes, self.samples = {}, {}
        self.restart()

    def restart(self):
        self.counter = CallCounter(self.engine, self.state, lambda: self.leading, lambda: self.now)

    def store(self, traces, minutes_ago=0, late_seconds=0, **fields):
        self.now += 1
        fields = {"call_key": "a", "tool": "pay", "outcome": "ok", "duration_ms": 80.0} | fields
        time_ns = START - minutes_ago * MINUTE_NS
        rows = [CallRow(f"{trace:032x}", time_ns=time_ns, **fields) for trace in traces]
        earlier = [{"trace_id": row.trace_id, "minute": self.minutes.get(row.trace_id, 0)} for row in rows]
        version = self.now - late_seconds * 10**9
        derived.replace_rows(
            self.engine, derived.CALLS, to_table(rows, CallRow), version, pa.Table.from_pylist(earlier)
        )
        self.minutes |= {row.trace_id: time_ns // MINUTE_NS for row in rows}

    def scrape(self, name="rca_tool_calls_total", by="outcome"):
        samples = [sample for family in call_families(self.counter.totals()) for sample in family.samples]
        rising = {(s.name, *s.labels.values()): s.value for s in samples if s.name != "rca_tool_calls_revised"}
        assert all(rising[series] >= value for series, value in self.samples.items())
        self.samples, sums = rising, Counter()
        for sample in samples:
            if sample.name == name and sample.value:
                sums[sample.labels[by]] += sample.value
        return sums


@pytest.fixture
def stack(engine, state):
    return Stack(engine, state)


def test_calls_count_once_however_often_they_are_stored_scraped_or_restarted(stack):
    assert stack.scrape() == {}
    stack.store(range(5))
    stack.store(range(5, 7), **TIMEOUT)
    assert stack.scrape() == stack.scrape() == {"ok": 5, "failed": 2}
    stack.store(range(5))
    stack.store([7], minutes_ago=100_000)
    stack.now += 60 * MINUTE_NS
    stack.restart()
    assert stack.scrape() == {"ok": 6, "failed": 2}


def test_a_changed_verdict_is_no_traffic_and_shows_as_a_revision(stack):
    stack.store(range(100), minutes_ago=90)
    stack.scrape()
    stack.store(range(60), minutes_ago=90, **TIMEOUT)
    stack.store([100], minutes_ago=90, tool="search")
    stack.store([101, 102])
    assert stack.scrape() == {"ok": 103}
    assert stack.scrape(by="tool") == {"pay": 102, "search": 1}
    assert stack.scrape("rca_tool_calls_revised") == {"ok": -60, "failed": 60}


def test_a_call_that_late_spans_rename_or_move_counts_once(stack):
    stack.store([1], minutes_ago=20)
    stack.scrape()
    stack.store([1], minutes_ago=18, call_key="b", tool="shop.pay")
    assert stack.scrape() == {"ok": 1}


def test_deleting_calls_lowers_nothing_and_hides_no_later_call(stack):
    stack.store(range(10), minutes_ago=600)
    stack.scrape()
    deletion.delete_traces([deletion.Shard(stack.engine)], [f"{trace:032x}" for trace in range(8)])
    assert stack.scrape() == {"ok": 10}
    stack.store([8, 9], minutes_ago=600)
    stack.store([10, 11, 12])
    assert stack.scrape() == {"ok": 13}


@pytest.mark.parametrize("restarted", [False, True])
def test_a_call_waits_for_its_result_but_not_for_ever(stack, restarted):
    stack.store([1, 2], outcome="unknown", duration_ms=None)
    stack.store([3], minutes_ago=30, outcome="unknown", duration_ms=None)
    assert stack.scrape() == {"unknown": 1}
    stack.now += 4 * MINUTE_NS
    stack.store([1], **TIMEOUT)
    assert stack.scrape() == {"unknown": 1, "failed": 1}
    if restarted:
        stack.restart()
    stack.now += 3 * MINUTE_NS
    assert stack.scrape() == {"unknown": 2, "failed": 1}


def test_a_slow_write_with_an_older_version_is_not_missed(stack):
    stack.store([1])
    stack.scrape()
    stack.store([2], late_seconds=200)
    assert stack.scrape() == {"ok": 2}


def test_made_up_names_share_a_label_and_real_tools_keep_theirs(stack):
    wrong = {"outcome": "failed", "layer": "llm", "fault_type": "semantic_mismatch", "candidates": ["pay", "refund"]}
    for number, tool in enumerate(("pay_v2", "pay_now", "refund")):
        stack.store([number], tool=tool, **wrong)
    stack.store([3], tool="search", **TIMEOUT)
    stack.store([4], tool="search", **wrong)
    assert stack.scrape(by="tool") == {MADE_UP: 2, "refund": 1, "search": 2}


def test_durations_fill_the_histogram(stack):
    for number, duration_ms in enumerate((100.0, 101.0, 400_000.0, None)):
        stack.store([number], duration_ms=duration_ms)
    buckets = stack.scrape("rca_tool_call_duration_seconds_bucket", by="le")
    assert [buckets[bound] for bound in ("0.05", "0.1", "0.25", "300.0", "+Inf")] == [0, 1, 2, 2, 3]
    assert stack.scrape("rca_tool_call_duration_seconds_sum", by="tool") == {"pay": 400.201}


def test_only_the_leader_publishes_and_the_next_one_goes_on_from_there(stack):
    other = CallCounter(stack.engine, stack.state, lambda: not stack.leading, lambda: stack.now)
    stack.store([1])
    assert (stack.scrape(), other.totals()) == ({"ok": 1}, None)
    stack.leading = False
    stack.store([2])
    assert stack.counter.totals() is None
    assert sum(amount.calls for amount in other.totals().counted.values()) == 2
    stack.leading = True
    assert stack.scrape() == {"ok": 2}


def test_history_is_counted_over_several_scrapes_and_published_only_whole(stack, monkeypatch):
    monkeypatch.setattr(counting, "SCRAPE_SECONDS", 0)
    monkeypatch.setattr(counting, "_FIRST_MINUTES", 2)
    for number in range(5):
        stack.store([number], minutes_ago=number, late_seconds=3600)
    assert (stack.counter.totals(), stack.counter.totals(), stack.scrape()) == (None, None, {"ok": 5})


def test_any_order_of_writes_and_scrapes_counts_each_call_once(stack):
    random, outcomes = Random(3), {}
    for _ in range(25):
        minute, verdict = random.randrange(3), random.choice((TIMEOUT, {"outcome": "ok"}))
        traces = [100 * minute + number for number in random.sample(range(30), 4)]
        stack.store(traces, minutes_ago=minute, tool=random.choice("ab"), duration_ms=random.uniform(1, 900), **verdict)
        outcomes |= dict.fromkeys(traces, verdict["outcome"])
        if random.random() < 0.5:
            assert stack.scrape().total() == len(outcomes)
    counted = stack.scrape()
    counted.update(stack.scrape("rca_tool_calls_revised"))
    assert counted == Counter(outcomes.values())
