"""Times the API and each page over a month of generated calls, at rest and during ingest.

Usage: python -m benchmarks.speed.pages [CALLS] [--shape month|today] [--keep FOLDER] [--at-rest]
"""

import argparse
import math
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.speed.latency import seconds_of
from benchmarks.speed.load import HttpClient, send, with_fresh_ids
from benchmarks.workload import Workload
from rca.ingest.otlp.encoding import encode
from rca.storage.deletion import Shard
from rca.storage.engine import open_embedded
from rca.storage.rollups.building import RollupBuilder
from rca.storage.schema import migrate
from tests.running import RunningService, running_service, wait_for

RUNS = 5


class Shape(NamedTuple):
    hours: int
    tools: int
    calls_a_trace: int
    failing_percent: int
    invalid_percent: int
    """The calls among those that fail on an argument, whose fix is a patch. The others time out."""


SHAPES = {"month": Shape(720, 500, 1, 2, 0), "today": Shape(30, 12, 4, 20, 8)}

# Tools of unequal traffic, 100,000 users and 360 combinations of dimensions. In the last half hour, half of one tool's
# calls fail for one segment.
_CALLS = """
INSERT INTO call_rows (trace_id, call_key, position, time, tool, user_id, session_id, dimensions, duration_ms, query,
    arguments, result, candidates, outcome, layer, fault_type, rule, error_message, error_template, evidence, version)
WITH
    cityHash64(intDiv(number, 4)) % 100000 AS person,
    toDateTime64({end:UInt32} - 1 - (number - {skip:UInt64}) * {seconds:UInt32} / {calls:UInt64}, 9, 'UTC') AS moment,
    concat('tool_', toString(toUInt32({tools:UInt32} * pow(cityHash64(number, 2) % 10000 / 10000, 3)))) AS name,
    name = 'tool_0' AND person % 3 = 0 AND moment > toDateTime({end:UInt32} - 1800, 'UTC') AS hit,
    cityHash64(number, 3) % 100 < if(hit, {failing_percent:UInt8} + 48, {failing_percent:UInt8}) AS fails,
    cityHash64(number, 3) % 100 < {invalid_percent:UInt8} AS invalid,
    1 + fails + invalid AS ending,
    concat(if(invalid, '#', ''), toString(cityHash64(number, 6) % 1000000)) AS item,
    {calls_a_trace:UInt8} - 1 - number % {calls_a_trace:UInt8} AS step
SELECT lower(hex(sipHash128(number + step))), toString(step), step, moment, name, concat('user_', toString(person)),
    concat('session_', toString(intDiv(number, 4))),
    toJSONString(map(
        'cloud.region', ['eu-west', 'us-east', 'us-west', 'ap-south'][person % 4 + 1],
        'gen_ai.request.model', concat('model-', toString(cityHash64(number, 4) % 3)),
        'rca.intent', concat('intent-', toString(cityHash64(number, 5) % 10)),
        'service.name', 'assistant',
        'user.segment', ['vip', 'team', 'free'][person % 3 + 1]
    )),
    20 + cityHash64(number, 7) % 20000 / 100, concat('Where is my order ', item, '? It should have come on Monday.'),
    toJSONString(map('order', item)), toJSONString(map('order', item, 'state', repeat('on its way ', 20))),
    [name, 'search', 'hand_over'], if(fails, 'failed', 'ok'), ['', 'external', 'llm'][ending],
    ['', 'timeout', 'parameter_error'][ending], ['', 'upstream_timeout', 'invalid_arguments'][ending],
    ['', concat('504 for order ', item), 'order must match pattern ^[0-9]+$'][ending],
    ['', '504 for order <n>', 'order must match pattern <value>'][ending],
    ['', 'The upstream answered 504.', 'The tool refused an argument.'][ending], 1
FROM numbers({skip:UInt64}, {calls:UInt64})
"""
_TRACES = """
INSERT INTO trace_rows (trace_id, time, name, user_id, session_id, span_count, call_count, input_tokens, version)
SELECT trace_id, time, 'agent', user_id, session_id, 5, {calls_a_trace:UInt8}, 500 + cityHash64(trace_id) % 1000, 1
FROM call_rows WHERE position = 0 AND time >= toDateTime({end:UInt32} - {seconds:UInt32} - 1, 'UTC')
"""
# Five short spans a trace, in batches of about twenty minutes.
_SPANS = """
INSERT INTO spans (arrival, trace_id, span_id, name, start_ns, end_ns, attributes, prompt_attributes, resource)
SELECT intDiv(toUnixTimestamp64Nano(time), 1200000000000) * 1200000000000, trace_id, repeat(toString(step), 16), 'step',
    toUnixTimestamp64Nano(time), toUnixTimestamp64Nano(time), '{}', '{}', '{}'
FROM trace_rows ARRAY JOIN [1, 2, 3, 4, 5] AS step WHERE time >= toDateTime({end:UInt32} - {seconds:UInt32} - 1, 'UTC')
"""


def fill(data: Path, calls: int, shape: Shape = SHAPES["month"]) -> None:
    """A folder that was filled before gets the calls that it has missed since."""
    engine, now = open_embedded(data / "engine", query_seconds=1800), int(time.time())
    migrate(engine)
    [(skip, latest)] = engine.rows("SELECT count(), toUnixTimestamp(max(time)) FROM call_rows WHERE version = 1")
    seconds = min(now - latest - 1, shape.hours * 3600)
    missed = {"end": now, "seconds": seconds, "skip": skip, "calls": calls * seconds // (shape.hours * 3600)}
    # In a running service, all but the newest rows are in parts that have been through a merge.
    merged = " SETTINGS optimize_on_insert = 1"
    for statement in (_CALLS + merged, _TRACES + merged, _SPANS):
        engine.command(statement, missed | shape._asdict())
    # A service would have built these as each day ended.
    builder = RollupBuilder(engine, [Shard(engine)])
    for _ in range(2):
        builder.catch_up(math.inf)
    while engine.rows("SELECT 1 FROM system.merges"):
        time.sleep(1)
    engine.close()


def questions(service: RunningService) -> dict[str, Callable[[], object]]:
    def get(*paths):
        turns = cycle(paths)
        return lambda: service.http.get(next(turns), follow_redirects=True).raise_for_status()

    def command(*words):
        line = [sys.executable, "-m", "rca", *words, "--url", service.url]
        return lambda: subprocess.run(line, check=True, capture_output=True)

    def detect():
        service.http.post("/api/v1/detectors/run", json={}).raise_for_status()

    print(f"first pass of all detectors: {seconds_of(detect):.2f} s")
    service.settle()
    incidents = service.http.get("/api/v1/incidents").json()["items"]
    # Another range, so that the first request for the default one finds no fix worked out.
    problems = service.http.get("/api/v1/problems?last=23h&limit=1").json()["items"]
    traces = [call["trace_id"] for call in service.http.get("/api/v1/calls?outcome=failed").json()["items"]]
    paths = ["/api/v1/heatmap", "/api/v1/heatmap?last=30d", "/", "/?tool=tool_1", "/calls", "/calls?q=order+123"]
    paths += ["/calls?outcome=failed&scope=segment", "/tools", "/tools/tool_0", "/sessions/session_5"]
    paths += ["/search?q=user_7", "/search?q=nowhere", "/rules", "/incidents", "/compare", "/corrections"]
    paths += ["/model-errors", "/suspicions", "/problems", f"/problems/{problems[0]['id']}"]
    paths += ["/api/v1/comparison?by=time", "/api/v1/comparison?by=cloud.region&before=eu-west&after=us-east"]
    paths += ["/api/v1/problems", "/api/v1/problems?last=30d", "/api/v1/overview", "/api/v1/explanation"]
    paths += ["/tickets", "/experiments", "/review", f"/traces/{traces[0]}"]
    paths += [f"/incidents/{item['finding']['id']}" for item in incidents[:1]]
    one_trace = get(*(f"/api/v1/traces/{trace_id}" for trace_id in traces))
    commands = {f"rca {word}": command(word) for word in ("heatmap", "problems", "status")}
    return {
        "/api/v1/traces/{id}": one_trace,
        **{path: get(path) for path in paths},
        **commands,
        "all detectors": detect,
    }


@contextmanager
def ingesting(service: RunningService):
    """At half the top rate. The spans are dated before the month and its baseline, so the answers stay the same."""
    bodies = [encode(Workload(seed).spans(100, time.time_ns() - 90 * 86400 * 10**9)) for seed in range(60)]
    client, stop = HttpClient(service), threading.Event()
    began = time.perf_counter()
    send([with_fresh_ids(body) for body in bodies * 8], partial(HttpClient, service))
    service.settle()
    pause = 2 * (time.perf_counter() - began) / (len(bodies) * 8)
    print(f"ingest at {500 / pause:,.0f} spans/s")

    def export():
        start = time.monotonic()
        for number, body in enumerate(bodies * 500):
            if stop.wait(start + number * pause - time.monotonic()):
                return
            client(with_fresh_ids(body))

    thread = threading.Thread(target=export)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def time_pages(service: RunningService, at_rest_only: bool) -> None:
    process, asked, workload = psutil.Process(service.process.pid), questions(service), Workload(time.time_ns())

    def timed(ask):
        # A live service has new calls before each request, which outdate what it has kept.
        service.send(spans := workload.spans(1, time.time_ns() - 5 * 10**9))
        wait_for(lambda: service.http.get(f"/api/v1/traces/{spans[0].trace_id}").json().get("calls"), "the call")
        before = sum(process.cpu_times()[:2])
        return seconds_of(ask), sum(process.cpu_times()[:2]) - before

    def report():
        for name, ask in asked.items():
            times, used = zip(*(timed(ask) for _ in range(RUNS)), strict=True)
            spent = statistics.median(used)
            print(f"{name[:44]:45}{statistics.median(times):6.3f} s (first {times[0]:.2f} s, CPU {spent:.2f} s)")

    report()
    if not at_rest_only:
        with ingesting(service):
            report()


def main(calls: int = 10_000_000, shape: str = "month", keep: Path | None = None, at_rest: bool = False) -> None:
    with tempfile.TemporaryDirectory() as folder:
        data = (keep or Path(folder)) / "data"
        # A service that remembered other rules would compute the generated calls again, from spans that hold none.
        for path in data.glob("state.db*"):
            path.unlink()
        with running_service(data):
            pass
        # The embedded engine's folder stays locked until the process that opened it ends.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(fill, (data, calls, SHAPES[shape]))
        with running_service(data) as service:
            time_pages(service, at_rest)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", type=int, nargs="?", default=10_000_000)
    parser.add_argument("--shape", choices=SHAPES, default="month")
    parser.add_argument("--keep", type=Path, help="a folder for the store, which a later run can start from")
    parser.add_argument("--at-rest", action="store_true", help="leave out the timings during ingest")
    main(**vars(parser.parse_args()))
