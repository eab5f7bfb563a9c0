"""Findings and tickets of one tool name in several deployments, with the real detectors."""

from datetime import timedelta

import pytest
import sqlalchemy as sa

from rca.model.deployment import ENVIRONMENT, SERVICE
from rca.model.errors import BadInput
from rca.queries.incidents import incident, unresolved
from rca.remediation.findings.placing import place_findings
from rca.remediation.tables import findings
from rca.storage.selection import Selection
from tests.detectors import timeline as traffic_timeline
from tests.detectors.test_deployments import BILLING, DOWN, SHOP, STAGING, at, usual
from tests.detectors.timeline import DAY, HOUR, MINUTE, NOW
from tests.remediation.timeline import Timeline

BANK = {"failure": DOWN, "upstream_host": "api.bank.example"}


@pytest.fixture
def t(engine, state, tmp_path):
    return Timeline(engine, state, tmp_path, now=NOW)


@pytest.fixture
def traffic(engine, state, store_rows):
    return traffic_timeline.Timeline(engine, state, store_rows)


def outage(traffic, *deployments, start=NOW - HOUR, **fields):
    for deployment in deployments:
        traffic.calls(40, start, start + HOUR, failing=1, **at(deployment), **fields)
    traffic.run(only=[])


def places(items):
    return [(item.service, item.environment) for item in items]


def test_each_deployment_has_its_own_finding_and_ticket_and_production_comes_first(t, traffic):
    usual(traffic, SHOP, STAGING)
    outage(traffic, SHOP, STAGING, STAGING)
    t.detect()

    ranked = [item.finding for item in unresolved(t.findings)]
    for items in t.findings.items(), t.tickets.items(), ranked:
        assert places(items) == [("shop", "production"), ("shop", "staging")]
        assert [item.severity for item in items] == ["critical", "info"]
    shown = incident(t.engine, t.contracts, t.policy, ranked[0])
    assert (shown.where, shown.heatmap.failures) == ({ENVIRONMENT: "production"}, 40)


def test_lists_are_filtered_before_they_are_paged_and_refuse_other_attributes(t, traffic):
    usual(traffic, SHOP, BILLING, STAGING)
    outage(traffic, SHOP, BILLING, STAGING)
    t.detect()

    for listed in t.findings.items, t.tickets.items:
        assert places(listed(where=Selection(where={SERVICE: "shop"}), offset=1)) == [("shop", "staging")]
        assert places(listed(where=Selection(where_not=((SERVICE, "shop"),)))) == [("billing", "production")]
        with pytest.raises(BadInput, match=r"cannot be filtered by 'user\.segment'"):
            listed(where=Selection(where={"user.segment": "vip"}))


def test_an_upstream_incident_spreads_to_a_second_service_and_is_listed_for_both(t, traffic):
    usual(traffic, SHOP, BILLING)
    outage(traffic, SHOP, **BANK)
    (opened,) = t.detect()
    outage(traffic, SHOP, BILLING, start=NOW, **BANK)
    t.wait(hours=1)
    (spread,) = t.detect()

    assert spread.id == opened.id
    assert places([opened, spread, *t.tickets.items()]) == [("shop", "production"), *[(None, "production")] * 2]
    assert "updated" in [event.action for event in t.findings.history(spread.id)]
    counts = [len(t.findings.items(where=Selection(where={SERVICE: name}))) for name in ("shop", "billing", "other")]
    assert counts == [1, 1, 0]


def upgrade_after_a_pooled_run(t, engine):
    """Opens the finding as it was when deployments were not told apart, and then upgrades."""
    engine.command("ALTER TABLE call_rows UPDATE service = '', environment = '' WHERE 1 SETTINGS mutations_sync = 2")
    (finding,) = t.detect()
    engine.command(
        f"ALTER TABLE call_rows UPDATE service = JSONExtractString(dimensions, '{SERVICE}'), "
        f"environment = JSONExtractString(dimensions, '{ENVIRONMENT}') WHERE 1 SETTINGS mutations_sync = 2"
    )
    with t.state.begin() as connection:
        evidence = connection.scalar(sa.select(findings.c.evidence))
        evidence.pop("parts", None)
        connection.execute(sa.update(findings).values(deployments=None, service=None, evidence=evidence))
    t._wire_remediation(lambda: t.now, lambda: True)
    place_findings(t._database, engine, t.detection.replay)
    return finding


def filed(t):
    return (
        [(finding.id, finding.state, finding.episode, finding.silenced_until) for finding in t.findings.items()],
        [(ticket.id, ticket.state) for ticket in t.tickets.items()],
        len(t.runs.items()),
    )


@pytest.mark.parametrize("action", ["none", "silence", "resolve"])
@pytest.mark.parametrize(("failing", "service"), [([BILLING], "billing"), ([SHOP, BILLING], None)])
def test_an_old_finding_whose_tool_runs_in_two_services_is_not_filed_again(
    t, traffic, engine, action, failing, service
):
    usual(traffic, SHOP, BILLING)
    traffic.calls(5, NOW - HOUR, **at(SHOP))
    outage(traffic, *failing)
    finding = upgrade_after_a_pooled_run(t, engine)
    if action != "none":
        getattr(t.findings, action)(finding.id, NOW + DAY if action == "silence" else "fixed")
    t.run_due_steps()
    before = filed(t)

    for wait in timedelta(0), 16 * MINUTE:
        t.now += wait
        assert [reported.id for reported in t.detect()] == [finding.id]
    assert filed(t) == before
    assert places(t.findings.items()) == [(service, "production")]


def test_an_old_finding_does_not_swallow_new_trouble_in_the_other_service(t, traffic, engine):
    usual(traffic, SHOP, BILLING)
    outage(traffic, BILLING)
    old = upgrade_after_a_pooled_run(t, engine)
    outage(traffic, SHOP, start=NOW)
    t.wait(hours=1)

    assert {(finding.service, finding.id == old.id) for finding in t.detect()} == {("billing", True), ("shop", False)}


def test_an_old_drift_in_two_services_lasts_until_both_revert(t, traffic, engine):
    for deployment in SHOP, BILLING:
        traffic.responses([{"sku": "a"}] * 40 + [{"sku": 7}] * 12, NOW - DAY, **at(deployment))
    traffic.run(only=[])
    old = upgrade_after_a_pooled_run(t, engine)

    for deployment, state in (SHOP, "open"), (BILLING, "resolved"):
        traffic.responses([{"sku": "a"}] * 40, t.now, t.now + 2 * HOUR, **at(deployment))
        traffic.run(only=[])
        t.wait(hours=2)
        assert [(finding.id, finding.state) for finding in t.detect()] == [(old.id, state)]
