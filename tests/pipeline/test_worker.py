"""The worker's rounds, run one at a time on the real engine."""

import random
import threading
import time
from concurrent.futures import BrokenExecutor, Future
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest

from benchmarks.workload import Workload
from rca.contracts.book import ContractBook
from rca.ingest.files.reading import read_spans
from rca.ingest.otlp.encoding import encode
from rca.ingest.otlp.payload import Encoding, Payload
from rca.ingest.sources import inbox
from rca.ingest.sources.inbox import Inbox
from rca.ingest.sources.set_aside import SetAside
from rca.model.calls import Feedback
from rca.model.errors import Unavailable
from rca.model.rows import CallRow, TraceRow
from rca.model.spans import Span
from rca.pipeline import deriving, recomputing, worker
from rca.pipeline.batching import Batching
from rca.pipeline.deriving import DerivingOptions
from rca.pipeline.leases import Leases
from rca.pipeline.processes import Processes
from rca.pipeline.recomputing import Recomputer
from rca.pipeline.worker import Worker
from rca.storage import deletion, dirty
from rca.storage.feedback import add_note
from rca.storage.schema import SHARDING_KEYS
from rca.verdicts.judge import Judge

CAPTURES = sorted((Path(__file__).parents[1] / "data" / "captures").glob("*/traces.*"))
HOUR_NS = 3600 * 10**9


class Pipeline:
    def __init__(self, engine, state, folder):
        self.engine, self.state = engine, state
        self.aside = SetAside(folder / "aside")
        self.inbox = Inbox(folder / "inbox", self.aside, 1 << 30)
        self.options = DerivingOptions(ContractBook(), (), 1000)
        leases = Leases(state, "only", lambda: 0.0)
        leases.renew()
        shards = [deletion.Shard(engine)]
        recomputer = Recomputer(engine, state, Judge(engine, None), leases, Processes(0), self.aside, shards)
        self.worker = Worker([self.inbox], recomputer, lambda: self.options, threading.Event())

    def send(self, spans):
        self.inbox.append(Payload(Encoding.PROTOBUF, encode(spans))).result()

    def drain(self, *requests):
        for spans in requests:
            self.send(spans)
        while self.worker.run_round():
            pass
        assert self.inbox.backlog() + dirty.count_dirty(self.state) == 0

    def calls(self):
        return self.engine.records("SELECT * FROM calls ORDER BY trace_id, position", None, CallRow)

    def traces(self):
        return self.engine.records("SELECT * FROM traces ORDER BY trace_id", None, TraceRow)

    def rows(self):
        """Without the number that tells apart calls with one key, which is given in order of arrival."""
        return self.traces() + [
            msgspec.structs.replace(call, call_key=call.call_key[:16], recovered_by=call.recovered_by[:16])
            for call in self.calls()
        ]

    def counts(self):
        return self.engine.rows("SELECT sum(span_count), sum(call_count), (SELECT count() FROM calls) FROM traces")[0]


@pytest.fixture
def pipeline(engine, state, tmp_path):
    return Pipeline(engine, state, tmp_path)


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_split_and_repeated_spans_give_the_same_rows(pipeline, seed):
    spans = [span for path in CAPTURES for batch in read_spans(path) for span in batch]
    pipeline.drain(spans)
    whole = pipeline.rows()
    assert len(whole) > 350
    for table in SHARDING_KEYS:
        pipeline.engine.command(f"TRUNCATE TABLE {table}")
    choose = random.Random(seed)
    choose.shuffle(spans)
    requests = [spans[start::5] for start in range(5)] * 2
    choose.shuffle(requests)
    while requests:
        pipeline.drain(*(requests.pop() for _ in range(min(choose.randint(1, 3), len(requests)))))
    assert [pair for pair in zip(pipeline.rows(), whole, strict=True) if pair[0] != pair[1]] == []


@pytest.mark.parametrize("batches", [1, 2, 9])
def test_the_number_of_batches_in_a_round_changes_no_row(pipeline, monkeypatch, batches):
    monkeypatch.setattr(inbox, "BATCH_BYTES", 1)
    pipeline.worker.batching = Batching(0, batches_a_process=batches)
    spans = Workload().spans(4)
    pipeline.drain(spans[::3], spans[1::3], spans[2::3])
    assert {call.user_id for call in pipeline.calls()} == {root.attributes["user.id"] for root in spans[4::5]}
    assert pipeline.counts() == (20, 4, 4)


def test_a_root_that_comes_late_gives_the_call_its_user(pipeline):
    *children, root = Workload().spans(1)
    pipeline.drain(children)
    assert [call.user_id for call in pipeline.calls()] == [""]
    pipeline.drain([msgspec.structs.replace(root, start_ns=root.start_ns - 40 * 24 * HOUR_NS)])
    assert [call.user_id for call in pipeline.calls()] == [root.attributes["user.id"]]
    assert pipeline.counts() == (5, 1, 1)


def test_dirty_traces_computed_in_several_pieces_each_keep_their_own_feedback(pipeline, monkeypatch):
    monkeypatch.setattr(recomputing, "_TRACES_A_PIECE", 3)
    spans = Workload().spans(10)
    roots = spans[4::5]
    pipeline.drain([span for span in spans if span.parent_span_id])
    for root in roots[::2]:
        add_note(pipeline.state, Feedback(root.trace_id, task_success=False))
    pipeline.drain(roots)
    assert {call.trace_id: (call.user_id, call.task_success) for call in pipeline.calls()} == {
        root.trace_id: (root.attributes["user.id"], None if number % 2 else False) for number, root in enumerate(roots)
    }
    assert pipeline.counts() == (50, 10, 10)


def test_a_late_earlier_call_with_the_same_id_leaves_the_known_key_alone(pipeline):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search", "gen_ai.tool.call.id": "c1"}
    earlier, later = (
        Span("a" * 32, f"{n:016x}", "", "", 1, n * HOUR_NS, n * HOUR_NS, 0, "", attributes) for n in (1, 2)
    )
    pipeline.drain([later])
    (known,) = pipeline.calls()
    pipeline.drain([earlier])
    assert [call.call_key == known.call_key for call in pipeline.calls()] == [False, True]


def test_feedback_counts_whether_it_comes_before_or_after_its_trace(pipeline):
    early, late = Workload(1).spans(1), Workload(2).spans(1)
    add_note(pipeline.state, Feedback(early[0].trace_id, task_success=False))
    pipeline.drain()
    pipeline.drain(early, late)
    add_note(pipeline.state, Feedback(late[0].trace_id, task_success=False))
    pipeline.drain()
    assert [row.task_success for row in pipeline.calls() + pipeline.traces()] == [False] * 4


@pytest.mark.parametrize("table", ["spans", "call_rows", "trace_rows"])
def test_a_write_that_fails_after_landing_is_repeated_without_doubling(pipeline, monkeypatch, table):
    method = "insert_files" if table == "spans" else "insert"
    insert = getattr(pipeline.engine, method)

    def fail_after(name, rows, **constants):
        insert(name, rows, **constants)
        if name == table:
            raise Unavailable("the reply was lost")

    pipeline.send(Workload().spans(10))
    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(pipeline.engine, method, fail_after)
        pipeline.worker.run_round()
    assert pipeline.inbox.backlog() == 1
    pipeline.drain()
    assert pipeline.counts() == (50, 10, 10)


def test_a_request_that_cannot_be_read_is_set_aside_and_the_rest_go_on(pipeline):
    pipeline.send(Workload(1).spans(2))
    pipeline.inbox.append(Payload(Encoding.PROTOBUF, b"\xff\xff")).result()
    pipeline.drain(Workload(2).spans(3))
    (reason,) = pipeline.aside.folder.glob("*.reason")
    assert "not an OTLP trace export" in reason.read_text()
    assert reason.with_suffix(".pb").read_bytes() == b"\xff\xff"
    assert pipeline.counts() == (25, 5, 5)


def test_a_trace_that_cannot_be_assembled_keeps_its_spans(pipeline, monkeypatch):
    spans, assemble = Workload().spans(7), deriving.assemble
    monkeypatch.setattr(deriving, "assemble", lambda own, *rest: assemble(own if own[0] != spans[0] else [None], *rest))
    pipeline.drain(spans)
    assert (pipeline.counts(), pipeline.aside.count()) == ((35, 6, 6), 1)


@pytest.mark.parametrize("batch_bytes", [1, 1 << 20])
def test_a_request_that_kills_its_process_is_set_aside_and_not_its_neighbours(batch_bytes, pipeline, monkeypatch):
    def prepare(load, *rest):
        if any(payload.body == b"poison" for payload in load()):
            raise BrokenExecutor
        return deriving.prepare(load, *rest)

    monkeypatch.setattr(worker, "prepare", prepare)
    monkeypatch.setattr(inbox, "BATCH_BYTES", batch_bytes)
    pipeline.send(Workload(1).spans(2))
    pipeline.inbox.append(Payload(Encoding.PROTOBUF, b"poison")).result()
    pipeline.drain(Workload(2).spans(3))
    assert [path.read_bytes() for path in pipeline.aside.folder.glob("*.pb")] == [b"poison"]
    assert pipeline.counts() == (25, 5, 5)


def test_a_trace_that_cannot_be_judged_does_not_hold_up_the_others(pipeline, monkeypatch):
    spans, judge = Workload().spans(6), Judge.judge
    monkeypatch.setattr(
        Judge,
        "judge",
        lambda self, facts: judge(self, None if spans[0].trace_id in facts["trace_id"].to_pylist() else facts),
    )
    pipeline.drain(spans)
    assert (len(pipeline.calls()), pipeline.aside.count()) == (5, 1)


def test_a_trace_erased_while_it_is_recomputed_stays_erased(pipeline, monkeypatch):
    def erase_first(stored, options):
        deletion.delete_traces([deletion.Shard(pipeline.engine)], [spans[0].trace_id])
        return deriving.derive_stored(stored, options)

    spans = Workload().spans(2)
    pipeline.drain(spans)
    monkeypatch.setattr(recomputing, "derive_stored", erase_first)
    pipeline.drain(spans)
    assert pipeline.counts() == (5, 1, 1)


def test_health_shows_a_worker_that_stores_nothing(pipeline, monkeypatch):
    monkeypatch.setattr(Processes, "submit", lambda *_, **__: Future())
    pipeline.send(Workload().spans(1))
    later = time.monotonic() + worker.STALLED_SECONDS + 1
    assert not pipeline.worker.stalled
    monkeypatch.setattr(worker, "time", SimpleNamespace(monotonic=lambda: later))
    pipeline.worker.run_round()
    assert pipeline.worker.stalled


def test_a_long_sweep_is_split_and_reaches_every_trace(pipeline, monkeypatch):
    workload, start = Workload(), time.time_ns()
    pipeline.drain([span for hour in range(5) for span in workload.spans(4, start - hour * HOUR_NS)])
    monkeypatch.setattr(recomputing, "_CALLS_A_SWEEP", 10)
    pipeline.options = DerivingOptions(ContractBook(), ("gen_ai.provider.name",), 1000)
    with pipeline.state.begin() as connection:
        dirty.add_sweep(connection, dirty.Sweep(None))
    pipeline.drain()
    assert ["gen_ai.provider.name" in call.dimensions for call in pipeline.calls()] == [True] * 20


def test_retention_counts_from_the_last_arrival_and_removes_whole_traces(pipeline):
    old, continued, backfilled = Workload(1).spans(1), Workload(2).spans(1), Workload(3).spans(1, HOUR_NS)
    pipeline.drain(old, continued[:3])
    cutoff = time.time_ns()
    pipeline.drain(continued[3:], backfilled)
    deletion.delete_expired([deletion.Shard(pipeline.engine)], cutoff)
    kept = {continued[0].trace_id, backfilled[0].trace_id}
    assert {trace_id for (trace_id,) in pipeline.engine.rows("SELECT trace_id FROM spans")} == kept
    assert pipeline.counts() == (10, 2, 2)
