"""Spans a second until stored and attributed, through each way in, against the plain writer in the same run.

Usage: python -m benchmarks.speed.ingest [REQUESTS] [WAY...]
"""

import gzip
import multiprocessing
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import mean, median

import grpc
import msgspec
from google.protobuf.json_format import MessageToDict
from kafka import KafkaProducer
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from benchmarks.speed import plain_writer
from benchmarks.speed.load import SPANS_A_REQUEST, HttpClient, Meter, send, simulated_requests, wait_until_attributed
from tests.running import running_service
from tests.services.storage_servers import running_tansu

RUNS = 3
EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


def plain_seconds(bodies):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(plain_writer.seconds_to_write, (bodies,))


def seconds_until_attributed(spans, deliver, first=lambda service: None, **options):
    with tempfile.TemporaryDirectory() as folder, running_service(Path(folder) / "data", **options) as service:
        first(service)
        service.settle()
        with Meter(service, 0.5) as meter:
            began = time.perf_counter()
            deliver(service)
            wait_until_attributed(service, spans)
            seconds = time.perf_counter() - began
    return seconds, meter


def compare(name, spans, yardstick, run, runs=RUNS):
    """A shared machine's speed drifts within a minute, so each run is held against the yardstick before and after.

    The yardstick gives its seconds on the clock and of processor time. So does this function, for the median run.
    """
    sticks, results = [yardstick()], []
    for _ in range(runs):
        results.append(run())
        sticks.append(yardstick())
    clock, processor = zip(*sticks, strict=True)
    ratios = sorted(mean(around) / seconds for around, (seconds, _) in zip(pairwise(clock), results, strict=True))
    seconds, meter = sorted(results, key=lambda result: result[0])[runs // 2]
    print(
        f"{name:44}{spans / seconds:7,.0f} spans/s against {spans / median(clock):7,.0f}: {median(ratios):.2f} x "
        f"({ratios[0]:.2f} to {ratios[-1]:.2f}); peak {max(meter.megabytes):,} MB; processor us a span: "
        f"{meter.main_seconds / spans * 1e6:.1f} main + {meter.other_seconds / spans * 1e6:.1f} others "
        f"against {median(processor) / spans * 1e6:.1f}",
        flush=True,
    )
    return seconds, meter.seconds


def own_seconds(bodies, spans):
    """The service as its own yardstick."""
    seconds, meter = seconds_until_attributed(spans, over_http(bodies))
    return seconds, meter.seconds


def over_http(bodies, content_type="application/x-protobuf", compression="identity"):
    return lambda service: send(bodies, partial(HttpClient, service, content_type, compression))


def over_grpc(bodies):
    return lambda service: send(
        bodies, lambda: grpc.insecure_channel(f"127.0.0.1:{service.grpc_port}").unary_unary(EXPORT)
    )


def as_json(body):
    request = TracesData.FromString(body)
    document = MessageToDict(request, use_integers_for_enums=True)
    for group, written in zip(request.resource_spans, document["resourceSpans"], strict=True):
        for span, fields in zip(group.scope_spans[0].spans, written["scopeSpans"][0]["spans"], strict=True):
            fields.update(
                traceId=span.trace_id.hex(), spanId=span.span_id.hex(), parentSpanId=span.parent_span_id.hex()
            )
    return msgspec.json.encode(document)


def produce(broker, bodies):
    producer = KafkaProducer(bootstrap_servers=broker)
    for body in bodies:
        producer.send("otlp_spans", body).get(60)
    producer.close()


def through_kafka(bodies, spans, waiting):
    """With `waiting`, the messages are in the topic when the clock starts, so the producer takes none of the cores."""

    def join_group(service):
        # Joining takes this broker twenty seconds, once.
        produce(broker, [b"{}"])
        service.settle()

    def deliver(service):
        if waiting:
            service.process.send_signal(signal.SIGSTOP)
        began = time.perf_counter()
        produce(broker, bodies)
        paused.append(time.perf_counter() - began if waiting else 0)
        service.process.send_signal(signal.SIGCONT)

    paused = []
    with running_tansu() as broker:
        seconds, meter = seconds_until_attributed(spans, deliver, join_group, env={"RCA_KAFKA_BROKERS": broker})
    return seconds - sum(paused), meter


def main(requests=800, *ways):
    bodies = simulated_requests(int(requests))
    spans, half = len(bodies) * SPANS_A_REQUEST, bodies[: len(bodies) // 2]
    print(f"{spans:,} spans of {sum(map(len, bodies)) / spans:.0f} bytes; medians of {RUNS} runs")

    def against_plain(name, bodies, spans, deliver, **options):
        compare(
            name, spans, partial(plain_seconds, bodies), partial(seconds_until_attributed, spans, deliver, **options)
        )

    ways = ways or ("http", "small", "gzip", "grpc", "file", "kafka", "json")
    if "http" in ways:
        against_plain("OTLP/HTTP protobuf", bodies, spans, over_http(bodies))
    if "small" in ways:
        against_plain("50,000 spans from a cold start", bodies[:100], 50_000, over_http(bodies[:100]))
    if "gzip" in ways:
        against_plain("Gzipped", bodies, spans, over_http(list(map(gzip.compress, bodies)), compression="gzip"))
    if "grpc" in ways:
        against_plain("OTLP/gRPC", bodies, spans, over_grpc(bodies), grpc=True)
    if "file" in ways:
        with tempfile.NamedTemporaryFile() as file:
            file.writelines(bodies)
            file.flush()
            command = [sys.executable, "-m", "rca", "import", file.name, "--url"]
            against_plain("rca import", bodies, spans, lambda service: subprocess.check_output([*command, service.url]))
    if "kafka" in ways:
        for name, waiting in (("Kafka, messages waiting", True), ("Kafka, produced on the same cores", False)):
            compare(name, spans, partial(plain_seconds, bodies), partial(through_kafka, bodies, spans, waiting))
    if "json" in ways:
        with multiprocessing.get_context("spawn").Pool() as pool:
            documents = pool.map(as_json, half)
        compare(
            "OTLP/JSON against our protobuf",
            spans // 2,
            partial(own_seconds, half, spans // 2),
            partial(seconds_until_attributed, spans // 2, over_http(documents, "application/json")),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
