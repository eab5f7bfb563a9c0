"""The worker's rounds, run one at a time on the real engine."""

import random
import threading
import time
from concurrent.futures import BrokenExecutor, Future
from functools import partial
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
from rca.model.calls import Feedback
from rca.model.errors import Unavailable
from rca.model.spans import Span
from rca.pipeline import deriving, recomputing, retrying, sweeping, worker
from rca.pipeline.batching import Batching
from rca.pipeline.deriving import DerivingOptions
from rca.pipeline.processes import Processes
from rca.storage import deletion
from rca.storage.schema import SHARDING_KEYS
from rca.storage.state import dirty
from rca.storage.state.feedback import add_note
from rca.verdicts.judge import Judge

CAPTURES = sorted((Path(__file__).parents[1] / "data" / "captures").glob("*/traces.*"))
HOUR_NS = 3600 * 10**9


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
    pipeline.worker.batching = Batching(0, batches_a_process=batches, trickle_seconds=0)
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
    monkeypatch.setattr(recomputing, "_PIECE_BYTES", 20_000)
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
    spans, assemble = Workload().spans(7), deriving.assemble_in_session
    monkeypatch.setattr(
        deriving, "assemble_in_session", lambda own, *rest: assemble(own if own[0] != spans[0] else [None], *rest)
    )
    pipeline.drain(spans)
    assert (pipeline.counts(), pipeline.aside.count()) == ((35, 6, 6), 1)


@pytest.mark.parametrize("batch_bytes", [1, 1 << 20])
def test_a_request_that_kills_its_process_is_set_aside_and_not_its_neighbours(batch_bytes, pipeline, monkeypatch):
    def prepare(load, *rest):
        if any(payload.body == b"poison" for payload in load()):
            raise BrokenExecutor
        return real(load, *rest)

    real = deriving.prepare
    monkeypatch.setattr(deriving, "prepare", prepare)
    monkeypatch.setattr(retrying, "prepare", prepare)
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
    monkeypatch.setattr(sweeping, "_TRACES_A_STRETCH", 5)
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


@pytest.fixture
def refusing(engine, monkeypatch):
    """Has ClickHouse refuse any span named `refused`, until the function that it gives is called."""
    monkeypatch.setattr(worker, "_RETRY_SECONDS", 0)
    engine.command("ALTER TABLE spans ADD CONSTRAINT picky CHECK name != 'refused'")
    relent = partial(engine.command, "ALTER TABLE spans DROP CONSTRAINT IF EXISTS picky")
    yield relent
    relent()


def refused_spans():
    return [msgspec.structs.replace(span, name="refused") for span in Workload(9).spans(1)]


def test_a_request_that_clickhouse_keeps_refusing_is_set_aside_and_not_its_neighbours(pipeline, refusing):
    pipeline.drain(Workload(1).spans(2), bad := refused_spans(), Workload(2).spans(3))
    assert [path.read_bytes() for path in pipeline.aside.folder.glob("*.pb")] == [encode(bad)]
    assert (pipeline.counts(), pipeline.worker.problems) == ((25, 5, 5), {})


def test_no_request_is_blamed_while_clickhouse_takes_nothing(pipeline, refusing):
    pipeline.send(refused_spans())
    for _ in range(6):
        pipeline.run_round()
    assert "error code is 469" in pipeline.worker.problems["batch"]
    assert (pipeline.inbox.backlog(), pipeline.aside.count()) == (1, 0)
    refusing()
    pipeline.drain()
    assert (pipeline.counts()[0], pipeline.aside.count()) == (5, 0)


def test_a_batch_that_hangs_again_holds_up_neither_later_input_nor_the_stop(pipeline, monkeypatch):
    hanging = threading.Event()

    def hang(self, batch, options):
        work = self._all[0].submit(0, partial(time.sleep, 200), isolated=True)
        hanging.set()
        return self._all[0].result(work)

    monkeypatch.setattr(retrying.Retries, "_prepare_alone", hang)
    pipeline.worker._retries = retrying.Retries(pipeline.aside, in_processes=True)
    pipeline.send(Workload(1).spans(1))
    with monkeypatch.context() as patch:
        patch.setattr(worker, "prepare_batch", lambda *_: 1 / 0)
        pipeline.run_round()
    assert hanging.wait(30)
    pipeline.send(Workload(2).spans(2))
    pipeline.run_round()
    assert (pipeline.counts(), list(pipeline.worker.problems)) == ((10, 2, 2), ["batch"])
    stopping = threading.Thread(target=pipeline.worker.stop)
    stopping.start()
    stopping.join(30)
    assert (stopping.is_alive(), pipeline.inbox.backlog(), pipeline.aside.count()) == (False, 1, 0)


def test_large_batches_take_the_room_of_several():
    assert [Batching(2).has_room(sizes) for sizes in ([6 << 20] * 17, [60 << 20] * 2)] == [True, False]
