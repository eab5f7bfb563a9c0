"""Whatever a broker holds, and if it goes away, later spans still arrive."""

import os
import signal

import psutil
from kafka import KafkaProducer
from kafka.record import default_records

from benchmarks.workload import Workload
from rca.ingest.otlp.encoding import encode
from tests.ingest.otlp.log_exports import chat_span, conversation, export, tool_span
from tests.running import PROTOBUF, running_service, wait_for
from tests.services.storage_servers import running_mock_kafka


def test_every_codec_a_batch_that_cannot_be_unpacked_and_a_lost_broker(tmp_path, monkeypatch):
    workload, others = Workload(), set(psutil.Process().children())
    with running_mock_kafka() as env:
        (broker,) = set(psutil.Process().children()) - others

        def produce(codec):
            producer = KafkaProducer(
                bootstrap_servers=env["RCA_KAFKA_BROKERS"], api_version=(2, 3), compression_type=codec
            )
            producer.send("otlp_spans", encode(workload.spans(10)), partition=0).get(30)
            producer.close()

        produce("gzip")
        with monkeypatch.context() as patch:
            patch.setattr(default_records, "zstd_encode", lambda _: b"not zstd at all")
            produce("zstd")
        for codec in ("zstd", "snappy", "lz4"):
            produce(codec)

        with running_service(tmp_path / "data", env=env) as service:

            def health():
                return service.http.get("/healthz").json()

            assert service.settle(60)["calls"] == 40
            assert health() == {"status": "ok", "set_aside": 1, "failing": []}
            (reason,) = (service.data / "set-aside").glob("*.reason")
            assert "offset 1 of partition 0 cannot be unpacked" in reason.read_text()

            os.kill(broker.pid, signal.SIGSTOP)
            wait_for(lambda: "kafka" in health()["failing"], "the loss to show", 60)
            assert health()["status"] == "degraded"
            service.send(workload.spans(10))
            wait_for(lambda: service.http.get("/api/v1/status").json()["calls"] == 50, "spans without Kafka", 30)

            os.kill(broker.pid, signal.SIGCONT)
            produce("zstd")
            wait_for(lambda: health()["status"] == "ok", "the broker's return", 60)
            assert service.settle(60)["calls"] == 60


def test_logs_from_a_collector_and_from_a_receiver_join_their_spans(tmp_path):
    trace_id = "a" * 32
    question, choice, exception = conversation(trace_id)
    with running_mock_kafka() as env, running_service(tmp_path / "data", env=env) as service:
        producer = KafkaProducer(bootstrap_servers=env["RCA_KAFKA_BROKERS"], api_version=(2, 3))
        for body in (export(question), export(choice, as_json=True)):
            producer.send("otlp_spans", body).get(30)
        producer.close()
        service.send([chat_span(trace_id), tool_span(trace_id)])
        service.http.post("/v1/logs", content=export(exception), headers=PROTOBUF).raise_for_status()
        status = service.settle(60)
        (call,) = service.http.get(f"/api/v1/traces/{trace_id}").json()["calls"]
    assert (status["spans"], status["set_aside"]) == (2, 0)
    assert (call["query"], call["call_id"], call["layer"]) == ("What does gold cost?", "call_1", "tool")
