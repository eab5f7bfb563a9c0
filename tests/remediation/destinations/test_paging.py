"""Alertmanager and PagerDuty, where an alert lasts as long as its finding."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from tests.remediation.destinations.test_destinations import ACTIVE, TOKEN
from tests.remediation.stand_ins import AlertmanagerStandIn, PagerDutyStandIn
from tests.remediation.timeline import HOSTILE, report


@pytest.fixture
def alertmanager(serve):
    alertmanager = serve(AlertmanagerStandIn())
    alertmanager.settings = {"am": {"type": "alertmanager", "url": alertmanager.url, "labels": {"team": "agents"}}}
    return alertmanager


@pytest.fixture
def pagerduty(serve):
    pagerduty = serve(PagerDutyStandIn())
    pagerduty.settings = {"pd": {"type": "pagerduty", "url": pagerduty.url, "routing_key": TOKEN}}
    pagerduty.states = lambda: list(pagerduty.alerts.values())
    return pagerduty


def test_an_alert_is_repeated_until_its_finding_ends(begin, alertmanager):
    t = begin(alertmanager.settings)
    finding = t.fire()

    def is_repeated(t):
        alertmanager.alerts.clear()
        events = len(t.findings.history())
        t.wait(seconds=30)
        assert len(t.findings.history()) == events
        return alertmanager.firing() == [True]

    assert is_repeated(t)
    t.findings.acknowledge(finding.id)
    t.findings.silence(finding.id, t.now + timedelta(hours=1))
    t.run_due_steps()
    assert is_repeated(t)
    alertmanager.faults = [(503, {})]
    assert (is_repeated(t), is_repeated(t)) == (False, True)
    restarted = begin(alertmanager.settings, now=t.now)
    restarted.leading = False
    assert not is_repeated(restarted)
    restarted.leading = True
    assert is_repeated(restarted)
    t.recover()
    assert not is_repeated(t)


def test_repeats_do_not_get_round_an_approval(begin, alertmanager):
    t = begin(alertmanager.settings, "workflows: {careful: {steps: [{do: send, to: am, approval: true}]}}")
    t.findings.acknowledge(t.fire().id)
    t.wait(minutes=1)
    t.wait(minutes=1)
    assert alertmanager.alerts == {}


@pytest.mark.parametrize("faults", [[], ["lose"]])
def test_an_alert_keeps_its_labels_until_it_ends(begin, alertmanager, faults):
    t = begin(alertmanager.settings)
    t.run_due_steps()
    alertmanager.faults = list(faults)
    finding = t.fire()
    t.now += timedelta(hours=1)
    t.findings.observe(t.now, [replace(report(t.now, tools=["search", "fetch"]), subject="fetch")], [])
    t.run_due_steps()
    t.recover()
    (alert,) = alertmanager.alerts.values()
    expected = {"finding": finding.id, "detector": "failure_spike", "subject": "search", "team": "agents"}
    assert (expected.items() <= alert["labels"].items(), alertmanager.firing()) == (True, [False])
    t.findings.reopen(finding.id)
    t.run_due_steps()
    assert [alert["labels"]["subject"] for alert in alertmanager.alerts.values()] == ["search", "fetch"]


def test_a_pagerduty_alert_follows_its_finding(begin, pagerduty, hook):
    t = begin(pagerduty.settings | hook.settings)
    finding = t.fire()
    t.wait(hours=1)
    t.fire(tools=["search", "fetch"])
    assert pagerduty.states() == ["triggered"]
    t.findings.silence(finding.id, t.now + timedelta(hours=1))
    t.findings.acknowledge(finding.id)
    t.run_due_steps()
    assert pagerduty.states() == ["acknowledged"]
    t.recover()
    assert pagerduty.states() == ["resolved"]
    t.wait(hours=1)
    t.fire()
    assert (pagerduty.states(), hook.events()) == (["triggered"], ["opened", "updated", "resolved", "reopened"])


def test_a_finding_acknowledged_before_pagerduty_heard_of_it_does_not_escalate(begin, pagerduty):
    t = begin(pagerduty.settings, "workflows: {announce: {steps: [{do: send, approval: true}]}}")
    t.findings.acknowledge(t.fire().id)
    t.run_due_steps()
    assert pagerduty.requests == []
    t.runs.approve(t.runs.items(state="awaiting_approval")[0].id)
    t.run_due_steps()
    assert pagerduty.states() == ["acknowledged"]


def test_text_from_traces_stays_text_in_alerts(begin, pagerduty, alertmanager):
    begin(pagerduty.settings | alertmanager.settings).fire(subject=HOSTILE * 99, summary=HOSTILE * 9999)
    (alert,), payload = alertmanager.alerts.values(), pagerduty.requests[0].json["payload"]
    texts = [*alert["labels"].values(), *alert["annotations"].values(), *payload.pop("custom_details").values()]
    assert not ACTIVE.search(" ".join([*texts, *payload.values()]))
    assert (pagerduty.states(), len(pagerduty.requests[0].body) < 512_000) == (["triggered"], True)
