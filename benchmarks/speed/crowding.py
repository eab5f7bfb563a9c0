"""Whether heavy reading holds up the rest: one very wide heatmap, and sixty page loads at once."""

import gzip
import itertools
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.speed.latency import seconds_of
from benchmarks.speed.load import HttpClient, Meter, send
from benchmarks.workload import Workload
from rca.ingest.otlp.encoding import encode
from rca.model.spans import STATUS_ERROR, Span
from tests.running import running_service, wait_for

CALLS, TOOLS, PAGE_LOADS = 18_000, 2000, 60
MOST_MEGABYTES, MOST_SECONDS_UNTIL_VISIBLE, MOST_SECONDS_TO_ANSWER = 2000, 3.0, 1.0
_numbers = itertools.count(1)


def call(tool, failed=False):
    """A trace of one call, whose custom dimension is an id."""
    number, start = next(_numbers), time.time_ns() - 10**11
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool, "rca.dim.order": f"o{number}"}
    span = Span(f"{number:032x}", "f" * 16, name=tool, start_ns=start, end_ns=start + 10**6, attributes=attributes)
    if failed:
        span.status, span.status_message = STATUS_ERROR, "The request timed out."
    else:
        attributes["gen_ai.tool.call.result"] = "ok"
    return span


def load(service, spans):
    bodies = [encode(spans[start : start + 500]) for start in range(0, len(spans), 500)]
    send(bodies, partial(HttpClient, service), clients=1)
    service.settle()


def slowest_while(service, paths, *probes):
    """Asks for all the paths at once, and gives the longest that each probe took until they were answered."""
    with ThreadPoolExecutor(len(paths)) as pool:
        replies = [pool.submit(service.http.get, path) for path in paths]
        rounds = []
        while not rounds or not all(reply.done() for reply in replies):
            rounds.append([seconds_of(probe) for probe in probes])
            time.sleep(0.05)
    for reply in replies:
        reply.result().raise_for_status()
    return [max(seconds) for seconds in zip(*rounds, strict=True)]


def wide_heatmap(service):
    def see_a_new_span():
        span = call("new")
        service.send([span])
        wait_for(lambda: service.http.get(f"/api/v1/traces/{span.trace_id}").json().get("calls"), "the new span")

    chance = random.Random(0)
    load(service, [call(f"tool_{number % TOOLS}", chance.random() < 0.1) for number in range(CALLS)])
    with Meter(service, interval=0.02) as meter:
        (visible,) = slowest_while(service, ["/api/v1/heatmap"], see_a_new_span)
    peak = max(meter.megabytes)
    print(f"A heatmap of {CALLS:,} calls, {TOOLS:,} tools and an id: {peak:,} MB; a new span took {visible:.2f} s")
    return peak < MOST_MEGABYTES and visible < MOST_SECONDS_UNTIL_VISIBLE


def many_pages(service):
    load(service, Workload().spans(5000))
    client, began = HttpClient(service, compression="gzip"), time.perf_counter()
    health, acknowledged = slowest_while(
        service,
        ["/", "/calls", "/tools"] * (PAGE_LOADS // 3),
        lambda: service.http.get("/healthz").raise_for_status(),
        lambda: client(gzip.compress(encode([call("new")]))),
    )
    print(
        f"{PAGE_LOADS} page loads at once took {time.perf_counter() - began:.1f} s; "
        f"at worst /healthz took {health:.2f} s and an acknowledgement {acknowledged:.2f} s"
    )
    return max(health, acknowledged) < MOST_SECONDS_TO_ANSWER


def main():
    missed = []
    for case in (wide_heatmap, many_pages):
        with tempfile.TemporaryDirectory() as folder, running_service(Path(folder) / "data") as service:
            if not case(service):
                missed.append(case.__name__)
    if missed:
        raise SystemExit(f"Past the limit: {', '.join(missed)}")


if __name__ == "__main__":
    main()
