import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from msgspec.structs import replace

from rca.detectors.registry import DETECTORS
from rca.model.errors import BadInput
from rca.model.findings import Detection
from tests.detectors.timeline import DAY, HOUR, NOW
from tests.remediation.timeline import Timeline, report
from tests.running import running_service, wait_for
from tests.server.web.story import request

ROOT = Path(__file__).parents[2]
THRESHOLDS = "tools: {lenient: {busy_tool: {max_calls: 9}}, ignored: {busy_tool: {enabled: false}}}"
WORKFLOWS = "workflows: {calm: {detectors: [busy_tool], steps: [{do: freeze}]}}"


def with_a_new_detector(folder):
    """Copies the package, and adds one file and one line to it."""
    for name in ("rca", "rules", "dashboards"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(Path(__file__).with_name("busy_tool.py"), folder / "rca/detectors")
    registry = folder / "rca/detectors/registry.py"
    registry.write_text(registry.read_text().replace("_MODULES = (\n", '_MODULES = (\n"rca.detectors.busy_tool",\n'))
    return {"PYTHONPATH": str(folder), "PYTHONSAFEPATH": "1"}


def test_a_new_detector_needs_one_file_and_one_line(tmp_path):
    rules = tmp_path / "own_rules"
    rules.mkdir()
    (rules / "detectors.yaml").write_text(THRESHOLDS)
    (rules / "workflows.yaml").write_text(WORKFLOWS)
    env = with_a_new_detector(tmp_path) | {"RCA_RULES": str(rules)}
    with running_service(tmp_path / "data", arguments=(), env=env) as service:

        def get(path, **params):
            return service.http.get(path, params=params).raise_for_status()

        tools = ["search", "lenient", "ignored"] * 5 + ["quiet"]
        service.send([span for tool in tools for span in request(time.time() - 60, tool)])
        (ticket,) = wait_for(lambda: get("/api/v1/tickets").json()["items"], "the scheduled detector's ticket")
        service.settle()
        (finding,) = get("/api/v1/findings", detector="busy_tool").json()["items"]
        assert (finding["subject"], finding["evidence"]) == ("search", {"hourly_calls": 5})
        assert "Hourly calls: 5" in get(f"/api/v1/tickets/{ticket['id']}").json()["body"]
        assert get("/api/v1/policy").json()["tools"]["search"]["frozen"]
        own_page = f"/incidents/{finding['id']}"
        for language in ("en", "zh"):
            for page in ("/incidents", "/tools/search", own_page, f"/tickets/{ticket['id']}"):
                assert "search was called 5 times in an hour." in get(page, lang=language).text
        assert "<dt>Hourly calls</dt><dd>5</dd>" in get(own_page, lang="en").text
        assert "1 finding to review" in get("/").text

        (rules / "detectors.yaml").write_text("busy_tool: {enabled: false}")
        wait_for(lambda: get("/api/v1/findings", state="resolved").json()["items"], "the finding to be resolved")
        refused = service.http.get("/api/v1/findings", params={"detector": "busy"})
        assert (refused.status_code, "choose from busy_tool, failure_spike" in refused.text) == (422, True)


def detect_with(monkeypatch, name, detect):
    monkeypatch.setitem(DETECTORS, name, replace(DETECTORS[name], detect=detect))


def test_no_detector_waits_for_another(engine, state, tmp_path, monkeypatch):
    all_running = threading.Barrier(len(DETECTORS), timeout=30)

    def meet_the_others(window, open_findings):
        all_running.wait()
        return Detection()

    for name in DETECTORS:
        detect_with(monkeypatch, name, meet_the_others)
    service = Timeline(engine, state, tmp_path)
    with ThreadPoolExecutor(len(DETECTORS)) as threads:
        runs = list(threads.map(lambda name: service.detection.run(only=[name]), DETECTORS))
    assert [run.problems for run in runs] == [[]] * len(DETECTORS)


def test_a_broken_detector_costs_no_other_its_findings(engine, state, tmp_path, monkeypatch):
    detect_with(monkeypatch, "failure_spike", lambda *_: 1 / 0)
    detect_with(monkeypatch, "schema_drift", lambda window, _: Detection([report(window.now, detector="schema_drift")]))
    run = Timeline(engine, state, tmp_path).detection.run()
    assert [finding.detector for finding in run.items] == ["schema_drift"]
    assert run.problems == ["failure_spike: ZeroDivisionError: division by zero"]


def test_the_findings_of_a_removed_detector_can_still_be_listed_and_resolved(engine, state, tmp_path, monkeypatch):
    service = Timeline(engine, state, tmp_path)
    finding = service.fire()
    monkeypatch.setattr("rca.detectors.registry.DETECTORS", {})
    assert [item.summary for item in service.findings.items()] == [finding.summary]
    assert service.findings.resolve(finding.id).state == "resolved"


def test_a_workflow_for_an_unknown_detector_is_refused(engine, state, tmp_path):
    with pytest.raises(BadInput, match="no detector 'busy_tool'; choose from failure_spike"):
        Timeline(engine, state, tmp_path, workflows=WORKFLOWS)


def test_evidence_can_be_read_after_erasing_a_user_whose_id_is_one_of_its_words(timeline, engine, state, tmp_path):
    timeline.calls(300, NOW - DAY, NOW - HOUR)
    timeline.calls(50, NOW - HOUR, failing=1)
    service = Timeline(engine, state, tmp_path, now=NOW)
    service.findings.observe(NOW, timeline.run(), [])
    for word in ("global", "tool", "business_logic"):
        service.erase_user(word)
    assert [finding.evidence.failures for finding in service.findings.items()] == [50]
