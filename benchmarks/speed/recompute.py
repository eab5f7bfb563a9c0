"""Memory, and how soon a new span shows, while long runs are stored and then judged again across a restart.

python -m benchmarks.speed.recompute [RUNS]
"""

import json
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.speed.latency import until_visible
from benchmarks.speed.load import Meter
from benchmarks.workload import Workload
from tests.running import running_service

MOST_MEGABYTES, MOST_SECONDS = 2000, 3.0
EVERYTHING = {"from": "2020-01-01T00:00:00Z", "to": "2040-01-01T00:00:00Z", "tool": "lookup_0"}


def long_run(workload):
    """100 turns, each of which repeats the conversation so far: about 9 MB."""
    spans = workload.trace(time.time_ns() - 10**12, turns=100)
    for turn, span in enumerate(span for span in spans if "gen_ai.input.messages" in span.attributes):
        notes = "The traveller prefers trains and quiet hotels. " * 29
        earlier = [{"role": "user", "parts": [{"type": "text", "content": f"{n}: {notes}"}]} for n in range(turn)]
        span.attributes["gen_ai.input.messages"] = (
            json.dumps(earlier)[:-1] + ", " * bool(earlier) + span.attributes["gen_ai.input.messages"][1:]
        )
    return spans


@contextmanager
def watched(name, service, verdicts):
    visible, done, workload, began = [], threading.Event(), Workload(len(verdicts) + 1), time.monotonic()
    workload.tools = workload.tools[1:]

    def probe():
        while not visible or not done.wait(1):
            visible.append(until_visible(service, workload))

    with Meter(service, interval=0.1) as meter:
        prober = threading.Thread(target=probe)
        prober.start()
        try:
            yield
        finally:
            done.set()
            prober.join()
    peak, slowest = max(meter.megabytes), max(visible)
    print(f"{name}: {time.monotonic() - began:.0f} s, peak {peak} MB, a new span visible within {slowest:.2f} s")
    verdicts.append(peak < MOST_MEGABYTES and slowest < MOST_SECONDS)


def main(runs=170):
    workload, verdicts = Workload(tools=1, failure_rate=0), []
    with tempfile.TemporaryDirectory() as folder, running_service(Path(folder) / "data") as service:

        def failures():
            return service.http.get("/api/v1/heatmap", params=EVERYTHING).json()["failures"]

        with Meter(service, interval=0.1) as meter:
            for _ in range(runs):
                service.send(long_run(workload))
            service.settle(900)
        print(f"Storing {runs} runs: peak {max(meter.megabytes)} MB", flush=True)
        verdicts.append(max(meter.megabytes) < MOST_MEGABYTES)
        with watched("The first third after one PUT", service, verdicts):
            service.http.put("/api/v1/tools/lookup_0", json={"output_schema": {"required": ["absent"]}})
            deadline = time.monotonic() + 900
            while failures() < runs * 100 / 3 and time.monotonic() < deadline:
                time.sleep(1)
        service.kill()
        service.start()
        with watched("The rest after a kill and a restart", service, verdicts):
            service.settle(900)
        assert failures() == runs * 100
    if not all(verdicts):
        sys.exit(f"The service must stay under {MOST_MEGABYTES} MB and show a new span within {MOST_SECONDS:g} s.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
