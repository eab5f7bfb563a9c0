"""What is computed again, how much at a time, and what waits for it."""

import time

import pytest

from benchmarks.workload import Workload
from rca.model.deployment import Deployment
from rca.pipeline import deriving, recomputing, sweeping
from rca.storage.state import dirty

HOUR_NS = 3600 * 10**9


def sweep(pipeline, *sweeps):
    with pipeline.state.begin() as connection:
        for each in sweeps:
            dirty.add_sweep(connection, each)


def test_a_round_reads_a_bounded_number_of_bytes(pipeline, monkeypatch):
    workload, sizes = Workload(), []
    pipeline.drain([span for _ in range(12) for span in workload.trace(time.time_ns() - HOUR_NS, turns=20)])

    def measured(stored, options):
        sizes[-1] += stored.nbytes
        return deriving.derive_stored(stored, options)

    monkeypatch.setattr(recomputing, "derive_stored", measured)
    monkeypatch.setattr(recomputing, "_PIECE_BYTES", 500_000)
    sweep(pipeline, dirty.Sweep(None))
    while dirty.count_dirty(pipeline.state):
        sizes.append(0)
        pipeline.run_round()
    assert max(sizes) <= 1_000_000 < sum(sizes)


def test_a_sweep_and_late_spans_do_not_wait_for_each_other(pipeline, recomputed, monkeypatch):
    workload = Workload()
    history = workload.spans(6, time.time_ns() - HOUR_NS)
    pipeline.drain(history)
    monkeypatch.setattr(recomputing, "_PIECE_BYTES", 8000)
    sweep(pipeline, dirty.Sweep(None))
    for _ in range(7):
        *children, root = workload.spans(1)
        pipeline.send(children)
        pipeline.worker.run_round()
        pipeline.send([root])
        pipeline.run_round()
        assert root.trace_id in recomputed
    assert {span.trace_id for span in history} <= set(recomputed)


def test_sweeps_that_overlap_recompute_each_trace_once(pipeline, recomputed, monkeypatch):
    workload, now = Workload(tools=5), time.time_ns()
    pipeline.drain([span for hour in range(1, 5) for span in workload.spans(5, now - hour * HOUR_NS)])
    monkeypatch.setattr(sweeping, "_TRACES_A_STRETCH", 7)
    sweep(pipeline, *map(dirty.Sweep, workload.tools), dirty.Sweep(None, now - 3 * HOUR_NS), dirty.Sweep(None))
    pipeline.drain()
    assert sorted(recomputed) == [trace.trace_id for trace in pipeline.traces()]


def test_a_sweep_covers_only_its_tool_and_its_time(pipeline, recomputed):
    workload, now = Workload(tools=2), time.time_ns()
    pipeline.drain(workload.spans(8, now - 3 * HOUR_NS), workload.spans(8, now - HOUR_NS))
    sweep(pipeline, dirty.Sweep("lookup_1", now - 2 * HOUR_NS))
    pipeline.drain()
    covered = [call for call in pipeline.calls() if call.tool == "lookup_1" and call.time_ns > now - 2 * HOUR_NS]
    assert sorted(recomputed) == [call.trace_id for call in covered] != []


def test_a_sweep_covers_only_its_deployments(pipeline, recomputed):
    workload = Workload(tools=1)
    runs = {name: workload.trace(time.time_ns() - HOUR_NS, {"service.name": name}) for name in ("a", "b", "c")}
    pipeline.drain(*runs.values())
    for limits, names in (({"reach": Deployment("a")}, "a"), ({"spared": (Deployment("a"),)}, "bc")):
        recomputed.clear()
        sweep(pipeline, dirty.Sweep("lookup_0", **limits))
        pipeline.drain()
        assert set(recomputed) == {runs[name][0].trace_id for name in names}


def test_traces_that_all_fail_stay_dirty_and_hold_up_no_late_span(pipeline, monkeypatch):
    bad, (*children, root) = Workload(1).spans(12), Workload(2).spans(1)
    pipeline.drain(bad, children)

    def failing(stored, options):
        assert set(stored["trace_id"].to_pylist()) == {root.trace_id}
        return deriving.derive_stored(stored, options)

    monkeypatch.setattr(recomputing, "derive_stored", failing)
    for spans in (bad, [root]):
        pipeline.send(spans)
        with pytest.raises(AssertionError):
            pipeline.run_round()
    assert (pipeline.counts(), dirty.count_dirty(pipeline.state), pipeline.aside.count()) == ((65, 13, 13), 12, 0)
