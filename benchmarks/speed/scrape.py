"""Times `/metrics` over a month of generated calls.

Usage: python -m benchmarks.speed.scrape [CALLS]
"""

import multiprocessing
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.speed.latency import seconds_of
from benchmarks.speed.pages import RUNS, fill
from benchmarks.workload import Workload
from tests.running import running_service

NEW_TRACES = 2000


def main(calls: int = 2_000_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder) / "data"
        # The first start has nothing to judge again, and so neither has the next.
        with running_service(data) as service:
            service.settle()
        filling = multiprocessing.get_context("spawn").Process(target=fill, args=(data, calls))
        filling.start()
        filling.join()
        with running_service(data) as service:
            pages, first = [""], []

            def scrape() -> None:
                pages.append(service.http.get("/metrics").raise_for_status().text)

            while "\nrca_tool_calls_total" not in pages[-1]:
                first.append(seconds_of(scrape))
            print(f"{calls:,} stored calls: {len(first)} scrapes, {sum(first):.1f} s, at most {max(first):.1f} s each")
            print(f"nothing new: {statistics.median(seconds_of(scrape) for _ in range(RUNS)):.2f} s")
            busy = []
            for seed in range(RUNS):
                service.send(Workload(seed).spans(NEW_TRACES))
                stored = service.settle()["calls"]
                busy.append(seconds_of(scrape))
            print(f"after {NEW_TRACES:,} new traces: {statistics.median(busy):.2f} s")
            lines = pages[-1].splitlines()
            counted = sum(float(line.split()[-1]) for line in lines if line.startswith("rca_tool_calls_total"))
            print(f"{len(lines):,} lines; {counted:,.0f} calls counted of {stored:,}")
            assert counted == stored


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
