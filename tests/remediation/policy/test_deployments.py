"""Policy and routing rules are kept apart by service and environment."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from rca.model.deployment import SERVICE, Deployment
from rca.model.errors import Conflict, NotFound
from rca.model.rows import DecisionRow
from rca.model.text import to_json
from rca.model.time import nanoseconds
from rca.remediation.records import ToolPolicy
from rca.remediation.tables import policy_changes
from rca.storage.selection import Selection
from tests.remediation.policy.test_policy import FALLBACK, arm
from tests.remediation.timeline import report

BILLING, SUPPORT = Deployment("billing", "production"), Deployment("support", "production")
STAGING = Deployment("billing", "staging")


def within(deployment):
    return Selection().within(deployment)


def fire(t, deployment, **described):
    (finding,) = t.findings.observe(t.now, [replace(report(t.now, **described), deployments=(deployment,))], [])
    t.run_due_steps()
    return finding


def test_each_service_has_its_own_experiment_reading_and_weight(begin, store_rows):
    t = begin()
    for deployment in (BILLING, SUPPORT):
        fire(t, deployment, detector="preference_skew", rivals=["lookup"])
    (t.experiment,) = t.policy.current(within(BILLING)).experiments
    (other,) = t.policy.current(within(SUPPORT)).experiments
    assert other.id != t.experiment.id
    own = arm(t, "control", 500, 200) + arm(t, "candidate", 60, 3)
    strays = [
        replace(row, trace_id=f"x{row.trace_id}", user_id=f"x{row.user_id}") for row in arm(t, "candidate", 300, 300)
    ]
    store_rows(
        [replace(row, dimensions=to_json(at.where)) for at, rows in [(BILLING, own), (SUPPORT, strays)] for row in rows]
    )
    t.wait(hours=1)
    t.experiments.read(t.now)

    read = t.experiments.get(t.experiment.id)
    assert (read.state, read.reading.candidate.users, read.service) == ("promoted", 60, "billing")
    served = [t.policy.current(within(each)).tools for each in (BILLING, SUPPORT, STAGING)]
    assert served == [{"search": ToolPolicy(0.5, False)}, {"search": ToolPolicy(1.0, True)}, {}]


def test_a_fallback_is_served_to_its_own_service_and_names_it_to_agents_that_name_none(begin):
    t = begin(workflows=FALLBACK)
    fire(t, BILLING)
    assert t.policy.current(within(SUPPORT)).fallbacks == []
    (own,), (shared,) = t.policy.current(within(BILLING)).fallbacks, t.policy.current().fallbacks
    assert SERVICE not in own.where
    assert shared.where == own.where | {SERVICE: "billing"}


def test_a_change_in_staging_is_not_served_to_agents_that_name_no_environment(begin, state):
    t = begin(workflows=FALLBACK)
    fire(t, BILLING)
    with state.begin() as connection:
        connection.execute(policy_changes.update().values(environment="staging"))
    assert [len(t.policy.current(each).fallbacks) for each in (within(STAGING), Selection())] == [1, 0]


def test_a_change_made_for_everyone_is_served_to_all(begin, state):
    t = begin()
    fire(t, Deployment(), detector="preference_skew")
    assert t.policy.current(within(BILLING)).tools == {}
    with state.begin() as connection:
        connection.execute(policy_changes.update().values(service=None, environment=None))
    assert t.policy.current(within(BILLING)) == t.policy.current(within(STAGING)) == t.policy.current()
    assert t.policy.current(within(BILLING)).tools["search"].frozen


@pytest.fixture
def routing(begin, store_rows):
    """For ten days three deployments evaluate a rule of one name, which fires only in support."""
    t = begin()
    store_rows(
        [
            DecisionRow(
                f"{at.label}{hour}",
                "s",
                nanoseconds(t.now - timedelta(hours=hour)),
                service=at.service,
                environment=at.environment,
                rules_evaluated=["night"],
                rules_fired=["night"] if at == SUPPORT else [],
            )
            for at in (BILLING, STAGING, SUPPORT)
            for hour in range(1, 240, 6)
        ]
    )
    return t


def statuses(t, where=None):
    return [(rule.label, rule.status) for rule in t.governance.board(where)]


def test_a_decision_on_a_rule_holds_only_where_it_was_made(routing):
    t = routing
    t.detect()
    with pytest.raises(Conflict, match="billing, support each have"):
        t.governance.decide("night", "retired")
    retired = t.governance.decide("night", "retired", where=within(STAGING))
    t.detect()
    assert statuses(t) == [
        ("billing (production)", "suspected_dormant"),
        ("support (production)", "active"),
        ("billing (staging)", "retired"),
    ]
    t.findings.reopen(retired.finding_id)
    t.governance.decide("night", "kept", where=Selection(where={SERVICE: "billing"}))
    assert t.detect() == []
    assert [status for _, status in statuses(t, Selection(where_not=((SERVICE, "support"),)))] == ["kept", "kept"]
    with pytest.raises(NotFound):
        t.governance.decide("night", "kept", where=within(Deployment("shop")))


def test_the_most_specific_registration_names_a_rules_owner(routing):
    t = routing
    t.governance.register("night", "platform")
    t.governance.register("night", "payments", deployment=Deployment("billing"))
    owners = {rule.label: rule.owner for rule in t.governance.board()}
    assert owners == {BILLING.label: "payments", STAGING.label: "payments", SUPPORT.label: "platform"}


def test_a_registered_rule_that_no_trace_names_is_watched_in_its_own_service(routing):
    t, long_ago = routing, routing.now - timedelta(days=30)
    t.governance.register("holiday", registered_at=long_ago, deployment=SUPPORT)
    t.governance.register("unused", registered_at=long_ago, deployment=Deployment("shop"))
    found = [(each.subject, each.service, each.environment) for each in t.detect() if each.subject != "night"]
    assert found == [("holiday", "support", "production")]
