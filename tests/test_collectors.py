"""No Collector runs in the tests, so these tie its configurations to the limits and addresses around it."""

from pathlib import Path

import pytest
from rca_sdk.connection import DEFAULT_URL

from rca.settings import MEGABYTE, Settings
from rca.yaml_files import read_yaml

ROOT = Path(__file__).parents[1]
SERVICES = read_yaml(ROOT / "docker-compose.yml").content["services"]


@pytest.mark.parametrize("signal", ["traces", "logs"])
@pytest.mark.parametrize("name", ["otlp", "kafka", "clickhouse"])
def test_whatever_is_received_fits_a_batch_and_every_batch_is_accepted(name, signal):
    config = read_yaml(ROOT / "collectors" / f"{name}.yaml").content
    (exporter,) = (config["exporters"][one] for one in config["service"]["pipelines"][signal]["exporters"])
    protocols, queue = config["receivers"]["otlp"]["protocols"], exporter["sending_queue"]
    received = max(protocols["grpc"]["max_recv_msg_size_mib"] * MEGABYTE, protocols["http"]["max_request_body_size"])
    accepted = exporter["producer"]["max_message_bytes"] if name == "kafka" else Settings().max_request_mb * MEGABYTE
    assert queue["sizer"] == queue["batch"]["sizer"] == "bytes"
    assert queue["batch"]["min_size"] < received < queue["batch"]["max_size"] < accepted < queue["queue_size"]
    assert name != "kafka" or accepted < SERVICES["kafka"]["environment"]["KAFKA_MESSAGE_MAX_BYTES"]
    assert exporter["retry_on_failure"]["max_elapsed_time"] not in (0, "0s")
    assert "processors" not in config
    assert name != "kafka" or exporter[signal]["topic"] == Settings().kafka_topic
    assert config["service"]["pipelines"]["metrics"]["exporters"] == ["nop"]


def test_under_compose_the_default_address_is_the_services():
    published = [(port, name) for name, service in SERVICES.items() for port in service.get("ports", ())]
    address = DEFAULT_URL.removeprefix("http://")
    assert [name for port, name in published if port.startswith(f"{address}:")] == ["toolrca"]
