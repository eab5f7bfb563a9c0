import json
import shutil
import sys

import pytest

from rca.ingest.files.reading import read_spans
from rca.ingest.otlp.encoding import encode
from tests.assembly.spans import tool
from tests.cli.test_operations import CAPTURE, EXPECTED, rca
from tests.sdk.test_connection import AGENT

SECRET = "sk-ant-api03-" + "Zq7x" * 20
OVER_GRPC = f"""
import sys
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
provider.get_tracer("tests").start_span("execute_tool pay", attributes={{"note": "{SECRET}"}}).end()
sys.exit(7)
"""


def test_the_gate_passes_a_sound_agent_and_stops_a_broken_one(tmp_path):
    broken = shutil.copytree(AGENT.parent, tmp_path / "broken") / AGENT.name
    broken.write_text(AGENT.read_text().replace("11.5 - days_ahead", "{}['temperature']"))
    questions = ["Will it rain in Bern tomorrow?", "Cancel my hotel booking H-204."] * 10
    for name, agent in (("main", AGENT), ("sound", AGENT), ("broken", broken)):
        recorded = rca("record", "-o", tmp_path / f"{name}.pb", "--", sys.executable, agent, *questions)
        assert (recorded.returncode, recorded.stderr.count("\n")) == (0, 1), recorded.stderr
    assert rca("compare", tmp_path / "main.pb", tmp_path / "sound.pb").returncode == 0
    worse = rca("compare", tmp_path / "main.pb", tmp_path / "broken.pb", "--markdown")
    assert worse.returncode == 1
    assert worse.stdout.startswith("### Regression. Failures rose: `get_weather` in the tool layer from 0% to ")
    assert "| `KeyError: " in worse.stdout


def test_a_recording_takes_grpc_masks_credentials_and_keeps_the_exit_code(tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "not an address")
    recorded = rca("record", "-o", tmp_path / "run.pb", "--", sys.executable, "-c", OVER_GRPC)
    assert recorded.returncode == 7
    assert [span.name for spans in read_spans(tmp_path / "run.pb") for span in spans] == ["execute_tool pay"]
    assert SECRET.encode() not in (tmp_path / "run.pb").read_bytes()


def test_a_recording_keeps_the_sdks_feedback(tmp_path):
    agent = """
import rca_sdk
rca_sdk.connect()
@rca_sdk.tool
def search() -> str:
    return "found"
with rca_sdk.context():
    search()
    rca_sdk.feedback(expected_tool="lookup")
"""
    rca("record", "-o", tmp_path / "run.pb", "--", sys.executable, "-c", agent).check_returncode()
    assert "The expected tool was lookup" in rca("analyze", tmp_path / "run.pb", "--calls").stdout


@pytest.mark.parametrize(("command", "cause"), [("true", "sent no spans"), ("no-such-agent", "no-such-agent: No such")])
def test_recording_nothing_is_an_error(tmp_path, command, cause):
    recorded = rca("record", "-o", tmp_path / "run.pb", "--", command)
    assert (recorded.returncode, cause in recorded.stderr) == (2, True)


def test_text_from_traces_stays_text_in_markdown(tmp_path):
    for name, result in (("a", "fine"), ("b", "Error: ask @team | `x` <img src=y> or pat@example.com")):
        (tmp_path / name).write_bytes(encode([tool("[a](b)|`@all", 0, 1, "c", {}, result)]))
    printed = rca("compare", tmp_path / "a", tmp_path / "b", "--markdown").stdout
    outside_code = "".join(printed.split("`")[::2])
    assert "@team" in printed
    assert "pat@" not in printed
    assert not set("@<[") & set(outside_code)


def test_a_side_that_cannot_be_read_is_not_a_regression(tmp_path):
    missing = rca("compare", tmp_path / "none.pb", CAPTURE / "traces.pb.gz")
    assert (missing.returncode, "none.pb" in missing.stderr) == (2, True)


def test_analyze_lists_each_verdict_and_fails_above_a_rate():
    listed = rca("analyze", CAPTURE / "traces.pb.gz", "--calls", "--json", "--fail-above", "5%")
    outcomes = [json.loads(line)["outcome"] for line in listed.stdout.splitlines()]
    assert (len(outcomes), outcomes.count("failed")) == (len(EXPECTED), sum(call["failed"] for call in EXPECTED))
    assert (listed.returncode, "above 5.00%" in listed.stderr) == (1, True)
    assert rca("analyze", CAPTURE / "traces.pb.gz", "--fail-above", "0.99").returncode == 0
    assert rca("analyze", CAPTURE / "traces.pb.gz", "--fail-above", "5").returncode == 2


def test_the_service_compares_in_the_command_and_on_the_page(service):
    def turn(number, version, result):
        span = tool("pay", number, number + 1, "c", {}, result)
        span.trace_id, span.resource = f"{number + 1:032x}", {"service.version": version}
        return span

    service.send([turn(n, "1", "paid") for n in range(20)] + [turn(n, "2", "Error: declined") for n in range(20, 40)])
    service.settle()
    asked = rca("compare", "--by", "service.version", "1", "2", "--last", "99999d", "--json", "--url", service.url)
    assert (asked.returncode, json.loads(asked.stdout)["tools"][0]["failures"]) == (1, [0, 20])
    too_old = rca("compare", "--by", "service.version", "1", "2", "--url", service.url)
    assert (too_old.returncode, "last 24h has service.version=1" in too_old.stderr) == (2, True)
    periods = "2026-03-01/2026-03-08", "2026-03-08/2026-03-15"
    ignored = rca("compare", "--by", "time", *periods, "--last", "7d", "--url", service.url)
    assert (ignored.returncode, "--last does not go with --by time" in ignored.stderr) == (2, True)
    page = service.http.get("/compare?by=service.version&last=99999d").text
    assert "Regression. Failures rose: pay from 0% to 100%." in page
