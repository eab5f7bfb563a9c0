"""Requests to send, clients that send them, and a meter on the service's processes."""

import http.client
import multiprocessing
import os
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from benchmarks.workload import Workload
from rca.ingest.files.reading import read_spans
from rca.ingest.otlp.encoding import encode

SPANS_A_REQUEST = 500
CAPTURES = Path(__file__).parents[2] / "tests" / "data" / "captures"


def simulated_request(seed):
    return encode(Workload(seed).spans(SPANS_A_REQUEST // 5))


def simulated_requests(count, first_seed=0, request=simulated_request):
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(request, range(first_seed, first_seed + count), chunksize=20))


def captured_requests(rounds):
    """Every capture, once a round, with fresh trace ids. Gives the requests and how many spans they hold."""
    captures = [[span for batch in read_spans(path) for span in batch] for path in sorted(CAPTURES.glob("*/traces.*"))]
    bodies = [encode([span for spans in captures[start : start + 6] for span in spans]) for start in (0, 6, 12)]
    return [with_fresh_ids(body) for body in bodies * rounds], rounds * sum(map(len, captures))


def with_fresh_ids(body):
    request, salt = TracesData.FromString(body), os.urandom(8)
    for group in request.resource_spans:
        for scoped in group.scope_spans:
            for span in scoped.spans:
                span.trace_id = salt + span.trace_id[8:]
    return request.SerializeToString()


class HttpClient:
    """Lighter than httpx, since the clients share the cores with the service."""

    def __init__(self, service, content_type="application/x-protobuf", compression="identity"):
        self.connection = http.client.HTTPConnection("127.0.0.1", service.port)
        self.headers = {"content-type": content_type, "content-encoding": compression}

    def __call__(self, body):
        for _ in range(1200):
            self.connection.request("POST", "/v1/traces", body, self.headers)
            reply = self.connection.getresponse()
            content = reply.read()
            if reply.status != 503:
                break
            time.sleep(0.1)
        assert reply.status == 200, content


def send(bodies, new_client, clients=4, per_second=None):
    """Gives each request's seconds until acknowledged, counted from when it was due."""
    began = time.perf_counter()

    def run(first):
        client, seconds = new_client(), []
        for number in range(first, len(bodies), clients):
            due = began + number / per_second if per_second else time.perf_counter()
            time.sleep(max(due - time.perf_counter(), 0))
            client(bodies[number])
            seconds.append(time.perf_counter() - due)
        return seconds

    with ThreadPoolExecutor(clients) as pool:
        return [seconds for own in pool.map(run, range(clients)) for seconds in own]


class Meter:
    """Samples the memory and processor time of a service's processes while the block runs."""

    def __init__(self, service, interval=1.0):
        self.root, self.interval = psutil.Process(service.process.pid), interval
        self.megabytes, self.cpu = [], {}
        self.stop = threading.Event()

    def sample(self):
        total = 0
        for process in (self.root, *self.root.children(recursive=True)):
            with suppress(psutil.Error):
                total += process.memory_info().rss
                self.cpu[process.pid] = sum(process.cpu_times()[:2])
        self.megabytes.append(total >> 20)
        return self.megabytes[-1]

    def __enter__(self):
        def watch():
            while not self.stop.wait(self.interval):
                self.sample()

        self.sample()
        self.before = dict(self.cpu)
        threading.Thread(target=watch, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop.set()
        self.sample()
        spent = {pid: seconds - self.before.get(pid, 0) for pid, seconds in self.cpu.items()}
        self.main_seconds = spent.pop(self.root.pid)
        self.other_seconds = sum(spent.values())
        self.seconds = self.main_seconds + self.other_seconds


def wait_until_attributed(service, spans):
    # Asking more often would take a noticeable share of the two cores.
    deadline = time.monotonic() + 900
    while (status := service.http.get("/api/v1/status").json())["backlog"] or status["spans"] != spans:
        assert time.monotonic() < deadline, status
        time.sleep(0.1)


def top_rate(service):
    """Spans a second until attributed."""
    bodies = simulated_requests(600, first_seed=1_000_000)
    began = time.perf_counter()
    send(bodies, partial(HttpClient, service))
    service.settle()
    return len(bodies) * SPANS_A_REQUEST / (time.perf_counter() - began)
