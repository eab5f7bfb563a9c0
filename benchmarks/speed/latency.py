"""How quickly the service starts, acknowledges and shows a span, and how it copes with tiny requests."""

import statistics
import subprocess
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import httpx
import numpy as np

from benchmarks.speed.load import SPANS_A_REQUEST, HttpClient, Meter, send, simulated_requests, top_rate
from benchmarks.workload import Workload
from rca.ingest.otlp.encoding import encode
from tests.running import free_port, running_service, wait_for

RCA = Path(sys.executable).with_name("rca")


def seconds_of(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def until_visible(service, workload):
    spans = workload.spans(1)

    def send_and_look():
        service.send(spans)
        wait_for(lambda: service.http.get(f"/api/v1/traces/{spans[0].trace_id}").json().get("calls"), "the verdict")

    return seconds_of(send_and_look)


def time_commands():
    helps = [seconds_of(lambda: subprocess.check_output([RCA, "--help"])) for _ in range(5)]
    print(f"rca --help: {statistics.median(helps):.2f} s")
    port = free_port()
    with subprocess.Popen([RCA, "demo", "--port", str(port)], stdout=subprocess.DEVNULL) as demo:
        url = f"http://127.0.0.1:{port}/api/v1/heatmap"
        try:
            seconds = seconds_of(lambda: wait_for(lambda: httpx.get(url).json()["cells"], "a filled heatmap"))
        finally:
            demo.terminate()
    print(f"rca demo until the heatmap is filled: {seconds:.1f} s")


def time_under_load(service, seconds=30):
    rate = top_rate(service) / 2
    bodies = simulated_requests(int(rate * seconds / SPANS_A_REQUEST))
    visible, done, workload = [], threading.Event(), Workload(-2)

    def probe():
        while not done.wait(0.5):
            visible.append(until_visible(service, workload))

    prober = threading.Thread(target=probe)
    prober.start()
    acknowledged = send(bodies, partial(HttpClient, service), per_second=rate / SPANS_A_REQUEST)
    done.set()
    prober.join()
    print(
        f"At half the top rate, {rate:,.0f}/s: acknowledged p99 {np.quantile(acknowledged, 0.99) * 1000:.0f} ms; "
        f"visible after {statistics.median(visible):.2f} s, at worst {max(visible):.2f} s"
    )


def main():
    time_commands()
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        with running_service(Path(folder) / "data", arguments=(), grpc=True) as service:
            print(f"rca serve until ready, on a new folder: {time.perf_counter() - began:.2f} s")
            workload = Workload(-1, failure_rate=0.5)
            idle = [time.sleep(1) or until_visible(service, workload) for _ in range(12)]
            print(f"Idle: visible after {statistics.median(idle):.2f} s, at worst {max(idle):.2f} s")
            print(f"Idle memory: {Meter(service).sample()} MB")
            singles = [encode([span]) for span in workload.spans(4000)]
            seconds = seconds_of(lambda: (send(singles, partial(HttpClient, service), clients=50), service.settle()))
            print(f"One span a request from 50 clients: {len(singles) / seconds:,.0f} requests/s until attributed")
            time_under_load(service)


if __name__ == "__main__":
    main()
