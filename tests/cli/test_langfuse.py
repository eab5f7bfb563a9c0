import json
from datetime import UTC, datetime, timedelta

from tests.cli.test_operations import rca
from tests.ingest.files.langfuse_server import KEYS, Langfuse, serving
from tests.ingest.files.samples import langfuse_observations
from tests.ingest.files.test_langfuse_api import OBSERVATIONS, SCORES, TRACES


def test_a_pull_resumes_after_a_failure_and_then_takes_only_what_is_new(service, tmp_path, monkeypatch):
    for name in ("XDG_CONFIG_HOME", "HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("LANGFUSE_PUBLIC_KEY", KEYS[0])
    monkeypatch.setenv("LANGFUSE_SECRET_KEY", KEYS[1])
    server = Langfuse(list(OBSERVATIONS), SCORES)
    with serving(server) as url:
        command = ("import", "--langfuse", url, "--url", service.url, "--json")
        server.failures = {3: 400}
        assert "answered 400" in rca(*command).stderr
        resumed = rca(*command)
        assert json.loads(resumed.stdout) == {"spans": 4, "scores": 4}
        assert "not taken as feedback: toxicity" in resumed.stderr
        late = (datetime.now(UTC) - timedelta(minutes=10)).isoformat()
        server.observations += [one | {"startTime": late, "endTime": late} for one in langfuse_observations("late")[1:]]
        assert json.loads(rca(*command).stdout) == {"spans": 1, "scores": 0}
        assert json.loads(rca(*command, "--since", "2026-01-01", "--score", "solved").stdout) == {
            "spans": 11,
            "scores": 0,
        }
    service.settle()
    heatmap = service.http.get("/api/v1/heatmap", params={"from": "2026-01-01T00:00:00Z"}).json()
    assert (heatmap["calls"], heatmap["failures"]) == (6, 6)
    [call] = service.http.get(f"/api/v1/traces/{TRACES[0]}").json()["calls"]
    assert call["task_success"] is False
