"""The same input gives the same answers however the service is deployed."""

import json
import os
import random
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import clickhouse_connect
import pytest
from kafka import KafkaAdminClient, KafkaProducer
from kafka.admin import NewTopic

from benchmarks.workload import Workload
from rca.analysis.comparison.sides import read_side
from rca.ingest.files.reading import read_spans
from rca.ingest.otlp.encoding import encode
from rca.model.errors import Unavailable
from rca.storage.deletion import Shard
from rca.storage.engine import open_server
from rca.storage.schema import migrate
from rca.storage.selection import Selection
from tests.running import RunningService, new_database, running_service, wait_for
from tests.services.delivery_servers import running_postgresql
from tests.services.storage_servers import PASSWORD, running_clickhouse, running_tansu, tls_in_front_of
from tests.storage.test_rollups import Store, check_against_the_calls

ROOT = Path(__file__).parents[2]
ALL_TIME = {"from": "2020-01-01T00:00:00Z", "to": "2040-01-01T00:00:00Z"}

# The columns, partitioning and order that the Collector's ClickHouse exporter creates.
ATTRIBUTES = "Map(LowCardinality(String), String)"
OTEL_TRACES = f"""CREATE TABLE otel.otel_traces (
    Timestamp DateTime64(9), TraceId String, SpanId String, ParentSpanId String, TraceState String,
    SpanName LowCardinality(String), SpanKind LowCardinality(String), ServiceName LowCardinality(String),
    ResourceAttributes {ATTRIBUTES}, ScopeName String, ScopeVersion String, SpanAttributes {ATTRIBUTES},
    Duration UInt64, StatusCode LowCardinality(String), StatusMessage String,
    Events Nested (Timestamp DateTime64(9), Name LowCardinality(String), Attributes {ATTRIBUTES}),
    Links Nested (TraceId String, SpanId String, TraceState String, Attributes {ATTRIBUTES})
) ENGINE = MergeTree PARTITION BY toDate(Timestamp) ORDER BY (ServiceName, SpanName, toDateTime(Timestamp))"""


@pytest.fixture(scope="module")
def spans():
    captured = [
        span
        for path in (ROOT / "tests/data/captures").glob("*/traces.*")
        for batch in read_spans(path)
        for span in batch
    ]
    workload, now = Workload(tools=6, users=300), time.time_ns()
    simulated = [span for days in range(1, 7) for span in workload.spans(400, now - days * 86_400 * 10**9)]
    workload.failure_rate, workload.users = 0.9, 1
    everything = captured + simulated + workload.spans(60)
    random.Random(0).shuffle(everything)
    return everything


def answers(service, spans):
    status = service.settle(300)
    traces = [service.http.get(f"/api/v1/traces/{span.trace_id}").json()["calls"] for span in spans[:40]]
    return status["spans"], status["calls"], service.http.get("/api/v1/heatmap", params=ALL_TIME).json(), traces


@pytest.fixture(scope="module")
def embedded_answers(spans, tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("embedded") / "data") as service:
        service.send(spans)
        found = answers(service, spans)
    assert found[0] == len(spans)
    assert found[2]["cohorts"]
    return found


@pytest.fixture(scope="module")
def postgresql():
    with running_postgresql() as url:
        yield url


def test_the_storage_tests_pass_unchanged_on_servers(tmp_path, postgresql):
    with running_clickhouse(tmp_path) as (server,):
        env = os.environ | {"TEST_CLICKHOUSE_URL": server.url, "TEST_STATE_URL": postgresql}
        tests = [
            "tests/storage",
            "tests/pipeline",
            "tests/runtime",
            "tests/verdicts",
            "tests/analysis",
            "tests/queries",
            "tests/metrics/test_counting.py",
        ]
        run = subprocess.run(
            [sys.executable, "-m", "pytest", "-x", *tests], cwd=ROOT, env=env, capture_output=True, text=True
        )
    assert run.returncode == 0, run.stdout[-4000:]


def test_tls_needs_the_right_authority_and_password(tmp_path):
    with running_clickhouse(tmp_path) as (server,), tls_in_front_of(server.port, tmp_path) as (port, authority):
        url = f"https://app:{PASSWORD}@127.0.0.1:{port}"
        assert open_server(url, authority).rows("SELECT currentUser()") == [("app",)]
        for engine in (open_server(url), open_server(url.replace(PASSWORD, "wrong-password"), authority)):
            with pytest.raises(Unavailable) as refused:
                engine.rows("SELECT 1")
            assert PASSWORD not in str(refused.value)
            assert "wrong-password" not in str(refused.value)


def test_rollups_on_two_shards(tmp_path, monkeypatch):
    with running_clickhouse(tmp_path, 2) as servers:
        nodes = [open_server(server.url) for server in servers]
        migrate(nodes[0], "shards", nodes)
        check_against_the_calls(Store(nodes[0], [Shard(node, "_local") for node in nodes], seed=2), monkeypatch)
        assert all(node.rows("SELECT 1 FROM rollup_users_local") for node in nodes)
        sides = [read_side(nodes[0], Selection(where={"cloud.region": region})) for region in ("eu", "us")]
        assert sum(side.calls.total for side in sides) == nodes[0].rows("SELECT count() FROM calls")[0][0]


def test_two_shards_and_two_workers_behind_kafka(tmp_path, postgresql, spans, embedded_answers):
    with ExitStack() as closing:
        servers = closing.enter_context(running_clickhouse(tmp_path, 2))
        broker = closing.enter_context(running_tansu())
        admin = KafkaAdminClient(bootstrap_servers=broker)
        admin.create_topics([NewTopic("otlp_spans", 4, 1)])
        admin.close()
        env = {
            "RCA_CLICKHOUSE_URL": servers[0].url,
            "RCA_CLICKHOUSE_CLUSTER": "shards",
            "RCA_CLICKHOUSE_NODES": ",".join(server.url for server in servers),
            "RCA_STATE_URL": new_database(postgresql),
            "RCA_KAFKA_BROKERS": broker,
        }
        roles = ("worker", "worker", "receiver", "api")
        members = [RunningService(tmp_path / f"{role}-{n}", ["--roles", role], env) for n, role in enumerate(roles)]
        for member in members:
            member.start(wait=False)
            closing.callback(member.kill)
        for member in members:
            wait_for(member.is_ready, "every role")
        *workers, receiver, api = members
        for worker in workers:
            wait_for(lambda worker=worker: "rca_buckets_owned 8.0" in worker.http.get("/metrics").text, "equal shares")
        assert [api.http.post("/v1/traces").status_code, receiver.http.get("/api/v1/status").status_code] == [404, 404]

        producer, half = KafkaProducer(bootstrap_servers=broker), len(spans) // 2
        for number, start in enumerate(range(0, half, 100)):
            producer.send("otlp_spans", encode(spans[start : start + 100]), partition=number % 4).get(30)
            receiver.send(spans[half + start : half + start + 101])
        producer.close()
        # This broker reports end offsets too low, so the backlog alone cannot say that everything was consumed.
        wait_for(lambda: api.http.get("/api/v1/status").json()["spans"] == len(spans), "every span", 300)
        assert answers(api, spans) == embedded_answers

        def counted():
            lines = (line for member in members for line in member.http.get("/metrics").text.splitlines())
            return sum(float(line.split()[-1]) for line in lines if line.startswith("rca_tool_calls_total"))

        wait_for(lambda: counted() == embedded_answers[1], "the processes' metrics to add up", 60)
        stored = [open_server(server.url).rows("SELECT count() FROM spans_local")[0][0] for server in servers]
        assert min(stored) > len(spans) / 3

        api.http.post("/api/v1/detectors/run", json={}).raise_for_status()
        assert api.http.post("/api/v1/detectors/run", json={}).json()["problems"] == []
        api.settle()
        tickets = [ticket["finding_id"] for ticket in api.http.get("/api/v1/tickets").json()["items"]]
        assert len(tickets) == len(set(tickets))
        for path in (
            "/",
            "/calls",
            "/tools",
            "/tools/lookup_1",
            f"/traces/{spans[0].trace_id}",
            "/api/v1/exports/rewards",
        ):
            assert api.http.get(path, params=ALL_TIME).status_code == 200, path

        workers[0].kill()
        erased = api.http.delete("/api/v1/users/user-0").json()["traces"]
        api.http.put("/api/v1/tools/lookup_1", json={"output_schema": {"required": ["absent"]}}).raise_for_status()
        assert api.settle()["calls"] == embedded_answers[1] - erased < embedded_answers[1]
        broken = api.http.get("/api/v1/heatmap", params=ALL_TIME | {"tool": "lookup_1"}).json()
        assert broken["failures"] == broken["calls"] > 0


def exporter_row(span):
    def texts(attributes):
        return {key: value if isinstance(value, str) else json.dumps(value) for key, value in attributes.items()}

    events = [[event.time_ns, event.name, texts(event.attributes)] for event in span.events]
    links = [[link.trace_id, link.span_id, "", texts(link.attributes)] for link in span.links]
    return [
        *(span.start_ns, span.trace_id, span.span_id, span.parent_span_id, "", span.name),
        ("Unspecified", "Internal", "Server", "Client", "Producer", "Consumer")[span.kind],
        *(span.resource.get("service.name", ""), texts(span.resource), span.scope, "", texts(span.attributes)),
        *(span.end_ns - span.start_ns, ("Unset", "Ok", "Error")[span.status], span.status_message),
        *([event[field] for event in events] for field in range(3)),
        *([link[field] for link in links] for field in range(4)),
    ]


def test_the_collectors_table_is_backfilled_and_followed_with_late_rows(tmp_path, spans, embedded_answers):
    with running_clickhouse(tmp_path) as (server,):
        collector = clickhouse_connect.get_client(dsn=server.url)
        collector.command("CREATE DATABASE otel")
        collector.command(OTEL_TRACES)
        rows = list(map(exporter_row, spans))
        collector.insert("otel.otel_traces", rows[0::3])
        env = {"RCA_CLICKHOUSE_URL": server.url, "RCA_OTEL_TABLE": "otel.otel_traces"}
        with running_service(tmp_path / "data", env=env) as service:
            assert service.settle()["spans"] == len(rows[0::3])
            collector.insert("otel.otel_traces", rows[1::3] + rows[:50])
            service.settle()
            service.kill()
            collector.insert("otel.otel_traces", rows[2::3])
            service.start()
            assert answers(service, spans) == embedded_answers


def test_a_server_is_asked_to_show_each_reader_what_was_just_written(tmp_path):
    """No replicated table can be written here, so this shows only that the server takes the settings."""
    with running_clickhouse(tmp_path) as (server,):
        engine = open_server(server.url)
        engine.command("CREATE TABLE written (n Int8) ENGINE = MergeTree ORDER BY n")
        engine.command("INSERT INTO written VALUES (1)")
        names = ("select_sequential_consistency", "insert_quorum", "insert_quorum_parallel")
        settings = ", ".join(f"toString(getSetting('{name}'))" for name in names)
        assert engine.rows(f"SELECT n, {settings} FROM written") == [(1, "1", "auto", "false")]
