"""The commands that read files and look after a data folder, run as a user runs them."""

import json
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from benchmarks.workload import Workload
from rca.ingest.otlp.encoding import encode
from rca.runtime.folder import MARKER
from tests.running import RunningService, running_service

CAPTURE = Path(__file__).parents[1] / "data" / "captures" / "pydantic_ai"
EXPECTED = [call for trace in json.loads((CAPTURE / "expected.json").read_text())["traces"] for call in trace["calls"]]


def rca(*arguments):
    return subprocess.run([sys.executable, "-m", "rca", *map(str, arguments)], capture_output=True, text=True)


def test_analyze_prints_the_heatmap_and_writes_a_report(tmp_path):
    run = rca("analyze", CAPTURE / "traces.pb.gz", CAPTURE / "traces.pb.gz", "--json", "--html", tmp_path / "r.html")
    heatmap = json.loads(run.stdout)
    assert (heatmap["calls"], heatmap["failures"]) == (len(EXPECTED), sum(call["failed"] for call in EXPECTED))
    assert "risk_score_api" in (tmp_path / "r.html").read_text()


def test_analyze_names_a_file_it_cannot_read(tmp_path):
    run = rca("analyze", tmp_path / "missing.pb")
    assert (run.returncode, run.stderr) == (2, f"Error: {tmp_path}/missing.pb: No such file or directory.\n")


def test_import_erase_stop_back_up_and_restore(service, tmp_path):
    assert rca("import", CAPTURE / "traces.pb.gz", "--url", service.url).returncode == 0
    spans = Workload(users=1).spans(3)
    service.send(spans)
    service.http.post("/api/v1/feedback", json={"trace_id": spans[0].trace_id, "score": 1}).raise_for_status()
    assert service.settle()["calls"] == len(EXPECTED) + 3
    assert stat.S_IMODE(service.data.stat().st_mode) == 0o700

    assert json.loads(rca("erase", "user-0", "--yes", "--json", "--url", service.url).stdout) == {"traces": 3}
    assert service.http.get(f"/api/v1/traces/{spans[0].trace_id}").status_code == 404
    assert service.settle()["calls"] == len(EXPECTED)

    archive = tmp_path / "backup.tar"
    assert "Another toolrca is using" in rca("backup", archive, "--data", service.data).stderr
    service.send(Workload(1).spans(2))
    assert service.stop() == 0
    assert rca("backup", archive, "--data", service.data).returncode == 0
    assert "not empty" in rca("restore", archive, "--data", service.data).stderr
    assert rca("restore", archive, "--data", tmp_path / "restored").returncode == 0
    with running_service(tmp_path / "restored") as restored:
        assert restored.settle()["calls"] == len(EXPECTED) + 2


def test_a_count_of_one_is_singular(service, tmp_path):
    span = next(span for span in Workload(users=1).spans(1) if span.name.startswith("execute_tool"))
    span.attributes["user.id"] = "ada"
    (tmp_path / "one.pb").write_bytes(encode([span]))
    assert rca("import", tmp_path / "one.pb", "--url", service.url).stdout == "Imported 1 span from 1 file.\n"
    service.settle()
    assert rca("status", "--url", service.url).stdout.startswith("1 span, 1 call, backlog 0")
    assert rca("erase", "ada", "--yes", "--url", service.url).stdout == "Erased 1 trace.\n"
    assert rca("erase", "ada", "--yes", "--url", service.url).stdout == "Erased 0 traces.\n"


def test_state_from_a_newer_release_is_refused(tmp_path):
    service = RunningService(tmp_path / "data")
    service.data.mkdir()
    (service.data / MARKER).touch()
    with closing(sqlite3.connect(service.data / "state.db")) as state:
        state.executescript("CREATE TABLE alembic_version (version_num); INSERT INTO alembic_version VALUES ('9999')")
    service.start(wait=False)
    assert service.process.wait(120) == 1
    assert "newer toolrca" in service.log.read_text()
