"""What long traces cost when they come piece by piece, and whether they hold up another sender.

Usage: python -m benchmarks.speed.long_runs [RUNS] [SECONDS_A_TURN] [CALLS] [PART...]
"""

import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from benchmarks.speed.load import HttpClient, Meter, send, wait_until_attributed
from benchmarks.workload import MS, Workload, prose
from rca.ingest.otlp.encoding import encode
from rca.model.spans import Span
from rca.storage.engine import open_embedded
from tests.running import running_service, wait_for

TURNS = 100
_MORE_SPANS = 60
_LINK = "https://maps.example.com/route?key=Zq8vT3xLp0Rk7Ws2Ny5Bd"


@contextmanager
def warm_service():
    with tempfile.TemporaryDirectory() as folder, running_service(Path(folder) / "data") as service:
        service.send(Workload(-1, failure_rate=0.5).spans(4))
        service.settle()
        yield service


def long_runs(count):
    workload = Workload(1, result_words=40)
    return [workload.trace(time.time_ns() - 600_000 * MS, turns=TURNS) for _ in range(count)]


def turn_by_turn(runs):
    """The runs go on side by side, and each request holds one turn of one run."""
    return [encode(run[start : start + 3]) for start in range(0, len(runs[0]), 3) for run in runs]


def stored_bytes(service):
    while True:
        # The engine may remove a part while the files are counted.
        with suppress(FileNotFoundError):
            return sum(path.stat().st_size for path in (service.data / "engine" / "store").rglob("*") if path.is_file())


def merged_bytes(service):
    service.stop()
    engine = open_embedded(service.data / "engine")
    for table in ("spans", "call_rows", "trace_rows", "definition_rows"):
        engine.command(f"OPTIMIZE TABLE {table} FINAL")
    [(size,)] = engine.rows("SELECT sum(bytes_on_disk) FROM system.parts WHERE active")
    engine.close()
    return size


def cost(bodies, spans, per_second=None):
    """Seconds on the clock and of processor time, and the bytes that the engine's files gain, now and once merged."""
    with warm_service() as service:
        known, before = service.settle()["spans"], stored_bytes(service)
        with Meter(service) as meter:
            began = time.perf_counter()
            send(bodies, partial(HttpClient, service), 1, per_second)
            wait_until_attributed(service, known + spans)
            seconds = time.perf_counter() - began
        # Parts that a merge has replaced stay for a moment.
        time.sleep(3)
        return seconds, meter.seconds, stored_bytes(service) - before, merged_bytes(service)


def turns(count, seconds_a_turn):
    runs = long_runs(count)
    spans, pieces = sum(map(len, runs)), turn_by_turn(runs)
    sent = sum(map(len, pieces))
    print(f"{count} runs of {TURNS} turns, {sent / 1e6:.0f} MB")
    whole = cost(list(map(encode, runs)), spans)
    for name, (seconds, processor, disk, merged) in {
        "whole": whole,
        "a turn a request, without pause": cost(pieces, spans),
        f"a turn of each run every {seconds_a_turn:g} s": cost(pieces, spans, count / seconds_a_turn),
    }.items():
        print(
            f"  {name:36}{seconds:5.1f} s; {processor:.2f} s of processor time, {processor / whole[1]:.1f} x whole; "
            f"disk 1/{sent / disk:.0f} of the bytes sent, and 1/{sent / merged:.0f} once merged"
        )


def tool_span(trace_id, number, began_ns, failed=False):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "rare" if failed else f"lookup_{number % 40}",
        "gen_ai.tool.call.id": f"call_{number}",
        "gen_ai.tool.call.arguments": f'{{"page": {number}}}',
        "gen_ai.tool.call.result": "Error: 503 Service Unavailable" if failed else f'{{"rows": {number}}}',
    }
    start_ns = began_ns + number * MS
    return Span(
        trace_id, f"{number + 2:016x}", f"{1:016x}", "execute_tool", 1, start_ns, start_ns + MS, 0, "", attributes
    )


def one_more_span(calls, seconds_a_span):
    span = partial(tool_span, "7" * 32, began_ns=time.time_ns() - 600_000 * MS)
    with warm_service() as service:
        service.send(map(span, range(calls)))
        known = service.settle()["spans"]
        with Meter(service) as meter:
            bodies = [encode([span(calls + number)]) for number in range(_MORE_SPANS)]
            send(bodies, partial(HttpClient, service), 1, 1 / seconds_a_span)
            wait_until_attributed(service, known + _MORE_SPANS)
        print(
            f"One more span on {calls:,} calls, every {seconds_a_span:g} s: "
            f"{meter.seconds / _MORE_SPANS * 1000:.0f} ms of processor time each"
        )
        with Meter(service) as meter:
            began = time.perf_counter()
            service.send([span(calls + _MORE_SPANS)])
            service.settle()
        print(
            f"  alone, until the backlog is 0: {time.perf_counter() - began:.1f} s, "
            f"{meter.seconds:.2f} s of processor time"
        )
        began = time.perf_counter()
        service.send([span(calls + _MORE_SPANS + 1, failed=True)])
        while not service.http.get("/api/v1/heatmap", params={"tool": "rare"}).json()["failures"]:
            time.sleep(0.2)
        print(f"  a failure shows after {time.perf_counter() - began:.1f} s")


def with_link(turns):
    """A run whose prompt is a line of 21 kB with a key in a link."""
    choose, run = random.Random(2), Workload(2).trace(time.time_ns() - 600_000 * MS, turns=turns)
    line = f"{prose(choose, 1700)} {_LINK}{prose(choose, 1700)}"
    for span in run:
        if history := span.attributes.get("gen_ai.input.messages"):
            span.attributes["gen_ai.input.messages"] = history.replace("Use the tools.", line)
    return run


def with_new_keys(spans):
    """Results that never repeat and have a key in every line, which is the most work that masking can be given."""
    workload, began_ns = Workload(3), time.time_ns() - 600_000 * MS
    run = [tool_span(workload.identifier(32), number, began_ns) for number in range(spans)]
    for span in run:
        lines = (f"{prose(workload.random, 8)} {_LINK}{workload.identifier(8)}" for _ in range(200))
        span.attributes["gen_ai.tool.call.result"] = "\n".join(lines)
    return run


def beside(name, spans):
    bodies = [encode(spans[start : start + 60]) for start in range(0, len(spans), 60)]
    workload, waits = Workload(4), []
    with warm_service() as service, ThreadPoolExecutor(1) as pool:
        with Meter(service) as meter:
            began = time.perf_counter()
            done = pool.submit(
                lambda: (send(bodies, partial(HttpClient, service), 1), service.settle(), time.perf_counter())
            )
            while not done.done():
                time.sleep(0.2)
                trace, sent = workload.spans(1), time.perf_counter()
                service.send(trace)
                url = f"/api/v1/traces/{trace[0].trace_id}"
                wait_for(
                    lambda url=url: time.sleep(0.1) or service.http.get(url).json().get("calls"), "the other trace"
                )
                waits.append(time.perf_counter() - sent)
        print(
            f"{name}, {sum(map(len, bodies)) / 1e6:.0f} MB: {done.result()[-1] - began:.1f} s, {meter.seconds:.1f} s "
            f"of processor time; another sender's trace waits at most {max(waits):.1f} s"
        )


def main(runs=6, seconds_a_turn=0.1, calls=30_000, *parts):
    parts = parts or ("turns", "span", "beside")
    if "turns" in parts:
        turns(int(runs), float(seconds_a_turn))
    if "span" in parts:
        one_more_span(int(calls), float(seconds_a_turn))
    if "beside" in parts:
        beside("A key in a long prompt", with_link(250))
        beside("New keys in every line", with_new_keys(800))


if __name__ == "__main__":
    main(*sys.argv[1:])
