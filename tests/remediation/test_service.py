"""The routes and commands, against a real process."""

import json

from typer.testing import CliRunner

from rca.cli.main import app
from tests.remediation.traffic import calls, drift
from tests.running import running_service


def test_from_spans_to_an_accepted_ticket(service):
    def rca(*arguments):
        result = CliRunner().invoke(app, arguments, env={"RCA_URL": service.url}, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    assert "No findings" in rca("findings")
    finding = drift(service)
    service.settle()
    (listed,) = json.loads(rca("tickets", "--json"))["items"]
    assert (listed["kind"], listed["finding_id"]) == ("schema_update_suggestion", finding["id"])
    ticket = service.http.get(f"/api/v1/tickets/{listed['id']}").json()
    assert ticket["samples"] == [{"temp": 3, "wind": 9, "contact": "[masked]"}] * 12
    assert "JSON Patch" in rca("tickets", "show", listed["id"])
    assert "No detector fires" in rca("detect", "--at", "2020-01-01T00:00:00Z")
    assert "weather" in rca("detect")
    assert "silenced until" in rca("findings", "silence", finding["id"], "--for", "1h")
    assert json.loads(rca("findings", "--json", "acknowledge", finding["id"]))["state"] == "acknowledged"
    assert "would run: ticket" in rca("findings", "dry-run", finding["id"])
    assert "opened ticket" in rca("findings", "runs")

    assert ticket["version"] in rca("tickets", "show", listed["id"])
    stale = CliRunner().invoke(app, ["tickets", "accept", listed["id"], "--version", "old", "--url", service.url])
    assert "has changed since you read it" in f"{stale.output} {stale.exception}"
    assert "is accepted" in rca("tickets", "accept", listed["id"], "--version", ticket["version"])
    assert "is open" in rca("tickets", "reopen", listed["id"])
    assert service.http.get("/api/v1/tickets/" + listed["id"]).json()["version"] == ticket["version"]
    assert "is accepted" in rca("tickets", "accept", listed["id"])
    service.send(calls("weather", 12, {"temp": 3, "wind": 9, "contact": "x"}))
    service.settle()
    assert json.loads(rca("detect", "--json"))["items"] == []
    assert "ticket accepted" in rca("findings", "show", finding["id"])
    assert "wind" in service.http.get("/api/v1/tools/weather").text

    http = service.http
    assert http.get("/api/v1/policy").json() == {"version": 0, "tools": {}, "experiments": [], "fallbacks": []}
    assert http.put("/api/v1/routing-rules/eu/only", json={"owner": "routing"}).json()["name"] == "eu/only"
    assert http.post("/api/v1/routing-rules/eu/only/retire").json()["status"] == "retired"
    assert "rebalance" in http.get("/api/v1/workflows").json()["workflows"]
    assert "/api/v1/experiments" in http.get("/openapi.json").text + http.get("/api/v1/openapi.json").text
    assert http.get("/api/v1/tickets/nothing").status_code == 404
    assert http.post(f"/api/v1/findings/{finding['id']}/acknowledge").status_code == 409
    for now in ("yesterday", "2026-01-01T00:00:00", "0001-01-01T00:00:00Z"):
        assert http.post("/api/v1/detectors/run", json={"now": now}).status_code in (400, 422)
    assert service.stop() == 0


def test_a_second_approval_needs_the_steps_number(tmp_path):
    steps = "[{do: freeze, approval: true}, {do: ticket, approval: true}]"
    (tmp_path / "workflows.yaml").write_text(f"workflows: {{w: {{detectors: [schema_drift], steps: {steps}}}}}")
    with running_service(tmp_path / "data", arguments=["--no-schedule", "--rules", tmp_path]) as service:

        def rca(*arguments):
            return CliRunner().invoke(app, arguments, env={"RCA_URL": service.url}, catch_exceptions=False).stdout

        def waiting():
            service.settle()
            runs = service.http.get("/api/v1/workflow-runs?state=awaiting_approval").json()["items"]
            return [(run["id"], run["current_step"]) for run in runs]

        finding = drift(service)
        ((run, _),) = waiting()
        approve = f"/api/v1/workflow-runs/{run}/approve"
        assert service.http.post(approve).status_code == 200
        assert waiting() == [(run, 2)]
        assert "--step 2" in service.http.post(approve).text
        stale_form = {"action": "approve", "run_id": run, "finding_id": finding["id"], "step": 1}
        assert service.http.post("/workflow-runs", data=stale_form).status_code == 409
        assert service.http.post(approve, json={"step": 1}).status_code == 409
        assert "2. ticket: waiting" in rca("findings", "runs")
        assert waiting() == [(run, 2)]
        rca("findings", "approve", str(run), "--step", "2")
        assert waiting() == []


def test_lists_of_findings_take_where_and_refuse_what_they_cannot_apply(service):
    finding = drift(service)
    service.settle()
    own, other = f"service.name={finding['service']}", f"service.name!={finding['service']}"

    for name in ("findings", "tickets", "incidents"):
        path = f"/api/v1/{name}"
        assert [len(service.http.get(path, params={"where": term}).json()["items"]) for term in (own, other)] == [1, 0]
        for params in {"where": "user.segment=vip"}, {"where": "billing"}, {"servce": "billing"}:
            assert service.http.get(path, params=params).status_code == 400
    for name in ("findings", "tickets"):
        listed, empty = (CliRunner().invoke(app, [name, "--where", it, "--url", service.url]) for it in (own, other))
        assert listed.stdout.split()[3:5] in (["subject", "summary"], ["subject", "title"])
        assert f"No {name}" in empty.stdout
