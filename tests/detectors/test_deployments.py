"""One tool name in several services and environments."""

import json

import pytest

from rca.model.deployment import Deployment
from tests.detectors.timeline import DAY, HOUR, MINUTE, NOW

SHOP, BILLING = Deployment("shop", "production"), Deployment("billing", "production")
STAGING = Deployment("shop", "staging")
DOWN = {"layer": "external", "fault_type": "unavailable"}


def at(deployment, **more):
    return {"dimensions": json.dumps(deployment.where | more, sort_keys=True)}


def usual(timeline, *deployments, **fields):
    for deployment in deployments:
        timeline.calls(100, NOW - DAY, NOW - HOUR, **at(deployment), **fields)


def test_a_load_test_in_staging_does_not_hide_an_outage_in_production(timeline):
    usual(timeline, SHOP, STAGING)
    timeline.calls(60, NOW - 30 * MINUTE, failing=1, **at(SHOP))
    timeline.calls(4000, NOW - 30 * MINUTE, **at(STAGING))

    (report,) = timeline.run()

    assert report.deployments == (SHOP,)
    assert report.title == "lookup is failing: 100% of calls (production)"
    assert (report.evidence.calls, report.evidence.failures) == (60, 60)


def test_a_tool_that_is_wholly_down_in_one_service_is_reported_as_that(timeline):
    for deployment, model, calls, failing in (SHOP, "gpt", 2250, 0), (BILLING, "claude", 60, 1):
        own = at(deployment, **{"gen_ai.request.model": model}) | {"tool": "search"}
        timeline.calls(2 * calls, NOW - DAY, NOW - HOUR, **own)
        timeline.calls(calls, NOW - HOUR, failing=failing, **own)

    (report,) = timeline.run()

    assert report.deployments == (BILLING,)
    assert report.title == "search is failing: 100% of calls (billing)"
    assert "claude" not in report.summary
    assert report.evidence.affected_cohorts() == []


def test_two_tools_of_one_name_have_their_own_shapes_speeds_and_failure_rates(timeline):
    timeline.responses([{"sku": "a"}] * 200, NOW - 2 * DAY, duration_ms=50, **at(SHOP))
    timeline.responses([{"invoice": 7}] * 200, NOW - 10 * MINUTE, duration_ms=4000, **at(BILLING))
    timeline.calls(100, NOW - 10 * MINUTE, failing=0.2, **at(STAGING))
    timeline.offer(NOW - DAY, {"required": ["sku"]}, deployment=SHOP)
    timeline.offer(NOW - 10 * MINUTE, {"required": ["invoice"]}, deployment=BILLING)

    assert timeline.run() == []


def test_a_change_of_shape_is_found_where_it_happened_with_only_those_samples(timeline):
    timeline.responses([{"sku": "a"}] * 400, NOW - 2 * DAY, **at(SHOP))
    timeline.responses([{"sku": "b"}] * 30 + [{"sku": 7}] * 12, NOW - DAY, **at(STAGING))

    (report,) = timeline.run()

    assert (report.deployments, report.evidence.fields) == ((STAGING,), ["sku"])
    assert {"sku": "a"} not in report.suggestion.samples


def test_a_slowdown_in_a_small_service_is_found(timeline):
    usual(timeline, SHOP, BILLING, duration_ms=100)
    timeline.calls(2000, NOW - HOUR, duration_ms=100, **at(SHOP))
    timeline.calls(40, NOW - HOUR, duration_ms=3000, **at(BILLING))

    (report,) = timeline.run()

    assert (report.detector, report.deployments) == ("latency_regression", (BILLING,))


def test_each_service_recovers_by_itself(timeline):
    usual(timeline, SHOP, BILLING)
    for deployment, failing in (SHOP, 0), (BILLING, 1):
        timeline.calls(40, NOW - HOUR, failing=1, **at(deployment))
        timeline.calls(40, NOW, NOW + HOUR, failing=failing, **at(deployment))

    assert [report.deployments for report in timeline.run()] == [(BILLING,), (SHOP,)]
    timeline.run(NOW + HOUR)
    assert [finding.deployments for finding in timeline.open.values()] == [(BILLING,)]


def test_an_upstream_outage_is_one_incident_in_production_and_another_outside(timeline):
    usual(timeline, SHOP, BILLING, STAGING, Deployment("spared", "production"))
    timeline.calls(40, NOW - HOUR, **at(Deployment("spared", "production")))
    for deployment in SHOP, BILLING, STAGING:
        timeline.calls(40, NOW - HOUR, failing=1, failure=DOWN, upstream_host="api.bank.example", **at(deployment))

    for now in NOW, NOW + MINUTE:
        production, staging = timeline.run(now)
        assert (production.deployments, staging.deployments) == ((BILLING, SHOP), (STAGING,))
        assert (production.evidence.calls, production.evidence.failures) == (80, 80)


def test_a_preference_is_judged_among_one_services_decisions(timeline):
    offered = {"candidates": ["lookup", "other"]}
    timeline.calls(200, NOW - 3 * DAY, failing=0.25, **offered, **at(BILLING))
    timeline.calls(200, NOW - 3 * DAY, tool="other", **offered, **at(SHOP))

    (report,) = timeline.run()

    assert (report.detector, report.deployments, report.evidence.share) == ("preference_skew", (BILLING,), 1)


@pytest.mark.parametrize("firing", [STAGING, BILLING])
def test_a_rule_that_fires_only_elsewhere_is_dormant(timeline, firing):
    for deployment, fired in (SHOP, []), (firing, ["vip"]):
        names = {"service": deployment.service, "environment": deployment.environment}
        timeline.decisions(50, NOW - 10 * DAY, evaluated=["vip"], fired=fired, **names)

    (report,) = timeline.run()

    assert (report.subject, report.deployments, report.evidence.decisions) == ("vip", (SHOP,), 35)


def test_a_team_with_one_agent_is_not_told_where_it_runs(timeline):
    usual(timeline, SHOP)
    timeline.calls(60, NOW - 30 * MINUTE, failing=1, **at(SHOP))

    (report,) = timeline.run()

    assert report.title == "lookup is failing: 100% of calls"
    assert "shop" not in report.summary
