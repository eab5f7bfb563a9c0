"""Each team hears only of its own, and what is outside production disturbs nobody who has not asked."""

import pytest
from msgspec.structs import replace

from rca.detectors.incidents.evidence import Baseline, IncidentPart, ToolFigures
from rca.model.deployment import Deployment
from rca.model.errors import BadInput
from rca.remediation.destinations.configured import read_destinations
from rca.remediation.tables import findings
from rca.remediation.workflows.notices import labels_of
from tests.remediation.timeline import report

SHOP, BILLING = Deployment("shop", "production"), Deployment("billing", "production")
STAGING = Deployment("billing", "staging")


@pytest.fixture
def teams(begin, hook):
    """Starts a timeline with a webhook for each `where`. `heard()` gives the events that each has received."""

    def start(workflows=None, **wheres):
        base = hook.settings["hook"]
        t = begin({name: base | {"url": f"{hook.url}/{name}", "where": it} for name, it in wheres.items()}, workflows)
        sent = lambda name: [request.json for request in hook.requests if request.path == f"/{name}"]  # noqa: E731
        t.heard = lambda: {name: [it["type"].partition(".")[2] for it in sent(name)] for name in wheres if sent(name)}
        return t

    return start


def fire(t, *deployments, **described):
    seen = replace(report(t.now, **described), deployments=deployments, common_cause=True)
    (finding,) = t.findings.observe(t.now, [seen], [])
    t.run_due_steps()
    return finding


def changed(t):
    return sorted((change.kind, change.label) for change in t.policy.changes())


def test_each_team_hears_only_of_its_own(teams):
    t = teams(
        billing=["service.name=billing"],
        mapping={"service.name": ["ledger", "billing"]},
        both=["service=billing", "service=shop"],
        others="service.name != billing",
        everyone=[],
    )
    t.findings.resolve(fire(t, BILLING).id)
    t.run_due_steps()
    assert t.heard() == {name: ["opened", "resolved"] for name in ("billing", "mapping", "both", "everyone")}
    fire(t, SHOP, subject="pay")
    assert {name for name, events in t.heard().items() if events[-1] == "opened"} == {"both", "others", "everyone"}


def test_a_notice_names_service_environment_and_severity(teams, hook):
    t = teams(everyone=[])
    fire(t, BILLING)
    data = hook.requests[0].json["data"]
    assert (data["service"], data["environment"], data["severity"]) == ("billing", "production", "critical")
    assert "Service: billing\nEnvironment: production\nSeverity: critical\n" in data["body"]


def test_a_finding_that_spans_services_reaches_each_under_its_own_label(teams, hook):
    t = teams(shop=["service=shop"], billing=["service=billing"], mixed=["service=shop", "environment=staging"])
    finding = fire(t, SHOP, BILLING, STAGING)
    assert t.heard() == {"shop": ["opened"], "billing": ["opened"]}
    assert all("Service: billing, shop\n" in request.json["data"]["body"] for request in hook.requests)
    row, known = t._database.require(findings, finding.id), read_destinations(t.settings.destinations)
    assert [labels_of(row, known[name])["service"] for name in ("shop", "billing")] == ["shop", "billing"]


def test_a_finding_that_spreads_opens_at_once_for_the_next_team_and_only_for_it(teams):
    freeze = "workflows: {hold: {detectors: [failure_spike], steps: [{do: freeze}]}}"
    t = teams(freeze, shop=["service=shop"], billing=["service=billing"], everyone=[])
    finding = fire(t, SHOP)
    t.wait(minutes=1)
    fire(t, SHOP, BILLING)
    assert t.heard() == {"shop": ["opened"], "billing": ["opened"], "everyone": ["opened"]}
    assert changed(t) == [("freeze", BILLING.label), ("freeze", SHOP.label)]
    runs = len(t.runs.items())
    fire(t, SHOP, BILLING)
    assert (len(t.runs.items()), len(t.tickets.items())) == (runs, 1)
    t.findings.resolve(finding.id)
    t.run_due_steps()
    assert list(t.heard().values()) == [["opened", "resolved"]] * 3


def test_spreading_does_not_get_round_an_approval(teams):
    t = teams("workflows: {ask: {steps: [{do: send, to: billing, approval: true}]}}", billing=["service=billing"])
    fire(t, SHOP)
    assert [run.workflow for run in t.runs.items()] == ["ticket"]
    fire(t, SHOP, BILLING)
    assert t.heard() == {}
    t.runs.approve(t.run_of("ask").id)
    t.run_due_steps()
    assert t.heard() == {"billing": ["opened"]}


@pytest.mark.parametrize("environment", ["staging", "dev", "test", "ci"])
def test_outside_production_there_is_a_ticket_but_no_notice_or_policy(teams, environment):
    t = teams(everyone=[], billing=["service=billing"], not_eu=["environment!=eu"])
    trial = fire(t, Deployment("billing", environment), detector="preference_skew")
    assert (t.heard(), changed(t), t.experiments.items(), len(t.tickets.items())) == ({}, [], [], 1)
    t.findings.resolve(trial.id)
    t.run_due_steps()
    assert t.heard() == {}


def test_staging_ranks_after_an_older_finding_in_production(teams):
    t = teams()
    real = fire(t, BILLING)
    t.wait(minutes=5)
    trial = fire(t, STAGING)
    assert [it.id for it in t.findings.items()] == [it.finding_id for it in t.tickets.items()] == [real.id, trial.id]


def test_a_destination_that_names_staging_hears_of_it_and_changes_no_policy(teams):
    t = teams(testers=["deployment.environment.name=staging"], everyone=[])
    fire(t, STAGING, detector="preference_skew")
    assert (t.heard(), changed(t)) == ({"testers": ["opened"]}, [])


def test_a_workflow_that_names_staging_acts_there_and_nowhere_else(teams):
    written = """
    workflows:
      trial:
        detectors: [failure_spike]
        where: [environment=staging]
        steps: [{do: freeze}, {do: send, to: everyone}, {do: send, to: live}]
    """
    t = teams(written, everyone=[], live=["environment=production"])
    fire(t, STAGING)
    assert (t.heard(), changed(t)) == ({"everyone": ["opened"]}, [("freeze", STAGING.label)])
    fire(t, BILLING, subject="pay")
    assert changed(t) == [("freeze", STAGING.label)]


def test_a_workflow_changes_only_its_own_services_tools(teams):
    written = """
    workflows:
      own: {detectors: [failure_spike], where: [service=billing], steps: [{do: freeze}]}
      absent: {subjects: [search], where: [service=billing], steps: [{do: ticket}]}
    """
    t = teams(written)
    figures = ToolFigures(t.now, 10, 10, Baseline(0, 100))
    seen = report(t.now, tools=["search", "refund"])
    parts = [IncidentPart("search", SHOP, figures), IncidentPart("refund", BILLING, figures)]
    seen = replace(seen, deployments=(SHOP, BILLING), evidence=replace(seen.evidence, parts=parts))
    t.findings.observe(t.now, [seen], [])
    t.run_due_steps()
    assert [(change.tool, change.service) for change in t.policy.changes()] == [("refund", "billing")]
    assert {run.workflow for run in t.runs.items()} == {"ticket", "own"}


def test_a_step_that_is_left_out_passes_its_approval_on(teams):
    written = "workflows: {w: {detectors: [failure_spike], steps: [{do: send, to: a, approval: true}, {do: freeze}]}}"
    t = teams(written, a=["service=shop"])
    fire(t, BILLING)
    assert (t.run_of("w").state, changed(t)) == ("awaiting_approval", [])


@pytest.mark.parametrize(
    "where", ["billing", ["user.segment=vip"], "service=a,environment=b", ["service==a"], {"service": []}, 7]
)
def test_a_where_that_cannot_be_applied_stops_the_start(teams, where):
    with pytest.raises(BadInput, match=r"destinations\.team.*where"):
        teams(team=where)
    with pytest.raises(BadInput, match=r"workflow 'announce'.*where"):
        teams(f"workflows: {{announce: {{where: {where!r}}}}}")


def test_where_reads_environment_variables(teams, monkeypatch):
    monkeypatch.setenv("TEAM", "billing")
    t = teams(team=["service=${TEAM}"])
    fire(t, BILLING)
    assert t.heard() == {"team": ["opened"]}
