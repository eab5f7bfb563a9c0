"""A trace that comes in pieces is not computed for each, unless it has ended, has failed or is being waited for."""

import time
from concurrent.futures import Future
from types import SimpleNamespace

import msgspec
import pytest

from benchmarks.workload import Workload
from rca.ingest.sources import inbox
from rca.pipeline import deriving
from rca.pipeline.batching import Batching
from rca.pipeline.processes import Processes
from rca.storage.state import dirty


@pytest.fixture
def after(pipeline, monkeypatch):
    """Stores each request in a round of its own, lets the seconds pass, and gives the calls' outcomes."""
    clock = SimpleNamespace(now=time.time() // 2 * 2, time=lambda: clock.now)
    monkeypatch.setattr(dirty, "time", clock)

    def run(seconds, *requests):
        for spans in requests:
            pipeline.send(spans)
            pipeline.run_round()
        clock.now += seconds
        pipeline.run_round()
        return [call.outcome for call in pipeline.calls()]

    return run


def long_run():
    """The first 60 turns, and each later turn's model, tool and HTTP spans. The last has the answer and the root."""
    run = Workload(failure_rate=0).trace(time.time_ns(), turns=64)
    return run[:180], [run[start : start + 3] for start in range(180, len(run), 3)]


def test_further_turns_wait_and_are_computed_once(pipeline, after, recomputed):
    start, turns = long_run()
    assert len(after(5, start, turns[0])) == 60
    assert len(after(5, turns[1])) == 60
    assert after(20) == ["ok"] * 62
    assert (len(recomputed), dirty.count_dirty(pipeline.state)) == (1, 0)


def test_a_short_trace_waits_only_a_moment(after):
    run = Workload(failure_rate=0).trace(time.time_ns(), turns=3)
    assert after(2, run[:3], run[3:6]) == ["ok"] * 2


def test_the_root_ends_the_wait(pipeline, after, recomputed):
    start, turns = long_run()
    assert len(after(0, start, *turns)) == 64
    assert (len(recomputed), dirty.count_dirty(pipeline.state)) == (1, 0)


def rewritten(span, old, new):
    attributes = {
        key: value.replace(old, new) if old in str(value) else value for key, value in span.attributes.items()
    }
    return msgspec.structs.replace(span, attributes=attributes)


@pytest.mark.parametrize("recorded_in", ["status", "result", "history"])
def test_a_failure_shows_within_seconds(after, recorded_in):
    start, ((asking, tool, _), (following, *_), *_) = long_run()
    result, error = tool.attributes["gen_ai.tool.call.result"], "Error: 503 Service Unavailable"
    requests = {
        "status": [[asking, msgspec.structs.replace(tool, status=2)]],
        "result": [[asking, rewritten(tool, result, error)]],
        "history": [[asking], [rewritten(following, result.replace('"', '\\"'), error)]],
    }
    assert after(2, start, *requests[recorded_in]).count("failed") == 1


def test_a_reader_ends_the_wait_once_input_has_stopped(pipeline, after):
    start, turns = long_run()
    after(0, start, turns[0])
    for quiet_seconds, calls in ((60, 60), (0, 61)):
        pipeline.worker.batching = Batching(0, quiet_seconds=quiet_seconds)
        pipeline.worker.hurry()
        assert len(after(0)) == calls


def test_a_trickle_is_gathered_unless_someone_reads(pipeline, after):
    pipeline.worker.batching, workload = Batching(0, trickle_seconds=60), Workload()
    assert len(after(0, workload.spans(1), workload.spans(1), workload.spans(1))) == 1
    pipeline.worker.hurry()
    assert len(after(0)) == 3


def test_in_a_rush_only_the_traces_that_lack_a_parent_wait(pipeline, after, recomputed, monkeypatch):
    monkeypatch.setattr(deriving, "_SPANS_OF_A_RUSH", 1)
    (*rootless, _), (*children, root) = Workload(1).spans(1), Workload(2).spans(1)
    assert len(after(0, [*rootless, *children, msgspec.structs.replace(root, parent_span_id="f" * 16)])) == 1
    assert len(after(2)) == 2
    assert recomputed == [rootless[0].trace_id]


def test_a_small_request_overtakes_a_flood(pipeline, monkeypatch):
    monkeypatch.setattr(inbox, "BATCH_BYTES", 200_000)
    workload, submit, held = Workload(), Processes.submit, []

    def hold_large(processes, size, work, isolated=False):
        if size < 200_000:
            return submit(processes, size, work)
        held.append((Future(), work))
        return held[-1][0]

    with monkeypatch.context() as patch:
        patch.setattr(Processes, "submit", hold_large)
        for _ in range(12):
            pipeline.send(workload.spans(50))
        pipeline.send(small := workload.spans(1))
        pipeline.run_round()
        pipeline.run_round()
    assert [call.trace_id for call in pipeline.calls()] == [small[0].trace_id]
    for future, work in held:
        future.set_result(work())
    pipeline.drain()
    assert pipeline.counts() == (3005, 601, 601)


def test_traces_that_begin_to_wait_a_second_apart_share_a_round(after):
    first, second = (Workload(seed, failure_rate=1).trace(time.time_ns(), turns=2) for seed in (1, 2))
    after(1, first[:3], second[:3])
    after(1, first[3:6])
    assert len(after(1, second[3:6])) == 2
    assert len(after(1)) == 4
