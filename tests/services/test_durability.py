"""Nothing acknowledged is lost or counted twice, whatever dies."""

import json
import random
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import httpx
import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from benchmarks.workload import Workload
from rca.ingest.otlp.encoding import encode
from tests.running import PROTOBUF, running_service, wait_for
from tests.services.storage_servers import PASSWORD, running_clickhouse, running_mock_kafka


@contextmanager
def retrying_exporter(service, pause=0.05):
    """Sends until the block ends, each request until it is acknowledged. Half its traces span two requests."""
    sent, stop, workload = [], threading.Event(), Workload()

    def deliver(spans):
        body = encode(spans)
        for _ in range(3000):
            with suppress(httpx.TransportError):
                if httpx.post(f"{service.url}/v1/traces", content=body, headers=PROTOBUF, timeout=30).is_success:
                    return
            time.sleep(0.05)

    def export():
        while not stop.wait(pause) and len(sent) < 50_000:
            whole, split = workload.spans(20), workload.spans(20)
            deliver(whole + split[::2])
            deliver(split[1::2])
            sent.extend({span.trace_id for span in whole + split})

    thread = threading.Thread(target=export)
    thread.start()
    try:
        yield sent
    finally:
        stop.set()
        thread.join()


def assert_exactly(service, traces):
    status = service.settle(300)
    assert (status["spans"], status["calls"]) == (5 * traces, traces)
    assert service.http.get("/api/v1/heatmap").json()["calls"] == traces
    print(f"{traces} traces, all there once")


def test_twenty_kills_under_load(service):
    choose = random.Random(0)
    with retrying_exporter(service) as sent:
        for _ in range(20):
            time.sleep(choose.uniform(0.3, 1.5))
            service.kill()
            service.start()
    assert len(sent) > 500
    assert_exactly(service, len(sent))


def test_clickhouse_is_down_for_thirty_seconds_under_load(tmp_path):
    with (
        running_clickhouse(tmp_path) as (server,),
        running_service(tmp_path / "data", env={"RCA_CLICKHOUSE_URL": server.url}) as service,
    ):
        with retrying_exporter(service, pause=0.3) as sent:
            wait_for(lambda: service.http.get("/api/v1/status").json()["calls"], "the first calls")
            server.kill()
            before = len(sent)
            time.sleep(30)
            refused = service.http.get("/api/v1/heatmap")
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "2")
            assert len(sent) > before
            server.start()
        assert_exactly(service, len(sent))
        assert PASSWORD not in refused.text + service.log.read_text()


def test_a_kafka_worker_is_killed_in_mid_batch_with_poison_among_the_messages(tmp_path):
    workload = Workload()
    with running_mock_kafka() as env, running_service(tmp_path / "data", env=env) as service:
        client = {"bootstrap_servers": env["RCA_KAFKA_BROKERS"], "api_version": (2, 3)}
        service.send(workload.spans(300))
        assert_exactly(service, 300)
        producer = KafkaProducer(**client)
        for number in range(40):
            producer.send("otlp_spans", b"not a trace" if number == 20 else encode(workload.spans(25)))
        span = {"traceId": "a" * 32, "spanId": "b" * 16, "startTimeUnixNano": time.time_ns() - 10**9}
        producer.send("otlp_spans", json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).encode())
        producer.close()
        scratch = service.data / "scratch"
        # An insert passes through this folder, so a file there means that a batch is half-written.
        deadline = time.monotonic() + 60
        while not any(scratch.iterdir()):
            assert time.monotonic() < deadline
        service.kill()
        service.start()
        status = service.settle()
        assert (status["spans"], status["calls"], status["set_aside"]) == (5 * 1275 + 1, 1275, 1)
        consumer = KafkaConsumer(**client, auto_offset_reset="earliest", consumer_timeout_ms=10_000)
        consumer.assign([TopicPartition("otlp_spans_dead", number) for number in range(4)])
        dead = next(consumer)
        consumer.close()
        assert dead.value == b"not a trace"
        assert b"not an OTLP trace export" in dict(dead.headers)["reason"]


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_gives_503_and_recovers(small_disk):
    workload, filler = Workload(), small_disk / "filler"
    with running_service(small_disk / "data") as service:
        service.send(workload.spans(50))
        with suppress(OSError), filler.open("wb", buffering=0) as file:
            for _ in range(500):
                file.write(bytes(1 << 20))
        refused = service.http.post("/v1/traces", content=encode(workload.spans(50)), headers=PROTOBUF)
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "2")
        service.kill()
        service.start()
        filler.unlink()
        service.send(workload.spans(50))
        assert_exactly(service, 100)
