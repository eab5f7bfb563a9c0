from datetime import timedelta

import numpy as np
import pytest

from rca.model.errors import Conflict
from rca.model.rows import CallRow, DecisionRow, TraceRow
from rca.remediation.policy.sequential import compare
from rca.remediation.records import Arm, ToolPolicy

FALLBACK = "workflows: {w: {detectors: [failure_spike], subjects: [search], steps: [{do: fallback, use: backup}]}}"


@pytest.fixture
def skewed(begin):
    t = begin()
    t.finding = t.fire(detector="preference_skew", rivals=["lookup"])
    (t.experiment,) = t.policy.current().experiments
    return t


def arm(t, variant, users, failing, requests=1, tool="search"):
    """Calls by `users` users, of whom the first `failing` always fail."""
    return [
        CallRow(
            f"{variant}-{tool}-{user}-{request}",
            "c",
            int(t.now.timestamp() + 60) * 10**9,
            tool,
            user_id=f"{variant}-{user}",
            experiment=t.experiment.id,
            variant=variant,
            outcome="failed" if user < failing else "ok",
        )
        for user in range(users)
        for request in range(requests)
    ]


def read(t, **later):
    t.wait(**later or {"hours": 1})
    t.experiments.read(t.now)
    return t.experiments.get(t.experiment.id)


def test_skew_freezes_the_weight_and_starts_one_small_experiment(skewed):
    t = skewed
    t.wait(hours=1)
    t.fire(detector="preference_skew")
    policy = t.policy.current()
    assert policy.tools == {"search": ToolPolicy(1.0, frozen=True)}
    assert [(e.subject, e.state, e.share, e.weights) for e in policy.experiments] == [
        ("search", "running", 0.1, {"search": 0.5})
    ]


def test_a_better_candidate_is_promoted_and_can_be_undone(skewed, store_rows):
    t = skewed
    versions = [t.policy.current().version]
    store_rows(arm(t, "control", 500, 200) + arm(t, "candidate", 60, 3, tool="lookup"))
    experiment = read(t)
    assert (experiment.state, experiment.reading.candidate.users) == ("promoted", 60)
    assert experiment.reading.difference == pytest.approx(0.35)
    assert t.policy.current().tools == {"search": ToolPolicy(0.5, frozen=False)}
    assert t.findings.get(t.finding.id).state == "resolved"
    t.wait(days=2)
    assert t.fire(detector="preference_skew").state == "resolved"
    versions.append(t.policy.current().version)
    t.policy.undo(t.policy.changes()[0].id)
    assert t.policy.current().tools["search"].weight == 1.0
    assert versions[0] < versions[1] < t.policy.current().version
    assert (t.findings.get(t.finding.id).state, t.tickets.items()[0].state) == ("open", "open")


def test_an_undone_promotion_is_like_a_roll_back_and_is_not_tried_again(skewed):
    t = skewed
    t.experiments.end(t.experiment.id, "promoted")
    promotion = t.policy.changes()[0]
    for _ in range(2):
        t.wait(hours=1)
        t.policy.undo(promotion.id)
    finding, policy = t.findings.get(t.finding.id), t.policy.current()
    assert (finding.state, finding.episode) == ("open", 2)
    assert [experiment.state for experiment in policy.experiments] == ["rolled_back"]
    assert policy.tools["search"] == ToolPolicy(1.0, frozen=True)


def test_undoing_a_promotion_leaves_a_recovered_finding_resolved_but_free_to_relapse(skewed):
    t = skewed
    t.recover(detector="preference_skew")
    t.experiments.end(t.experiment.id, "promoted")
    t.policy.undo(t.policy.changes()[0].id)
    assert t.findings.get(t.finding.id).state == "resolved"
    t.wait(hours=1)
    assert t.fire(detector="preference_skew").state == "open"


def test_a_worse_candidate_is_rolled_back(skewed, store_rows):
    t = skewed
    store_rows(arm(t, "control", 500, 50) + arm(t, "candidate", 60, 35))
    assert read(t).state == "rolled_back"
    assert t.policy.current().tools["search"] == ToolPolicy(1.0, frozen=True)
    t.recover(detector="preference_skew")
    assert not t.policy.current().tools["search"].frozen
    with pytest.raises(Conflict):
        t.experiments.end(t.experiment.id, "promoted")


def test_tasks_that_fail_without_a_call_count_against_the_candidate(skewed, store_rows):
    t = skewed
    rows = arm(t, "control", 500, 50)
    for call in arm(t, "candidate", 60, 0):
        decision = {"candidates": ["lookup"], "experiment": call.experiment, "variant": "candidate"}
        rows.append(DecisionRow(call.trace_id, "d", call.time_ns, call.user_id, **decision))
        rows.append(TraceRow(call.trace_id, call.time_ns, task_success=False))
    store_rows(rows)
    assert read(t).state == "rolled_back"


def test_busy_users_and_other_tools_decide_nothing_and_the_experiment_expires(skewed, store_rows):
    t = skewed
    store_rows(arm(t, "control", 500, 200) + arm(t, "candidate", 3, 0, requests=300))
    store_rows(arm(t, "candidate", 200, 0, tool="unrelated"))
    assert read(t, days=13, hours=23).state == "running"
    assert read(t).state == "expired"


def test_an_experiment_outlives_its_finding_and_keeps_the_freeze(skewed):
    t = skewed
    t.recover(detector="preference_skew")
    assert t.policy.current().tools["search"].frozen
    t.policy.undo(t.experiment.id)
    policy = t.policy.current()
    assert (policy.experiments[0].state, policy.tools["search"].frozen) == ("rolled_back", False)


def test_an_undone_freeze_is_not_made_again(skewed):
    t = skewed
    t.policy.undo(next(change.id for change in t.policy.changes() if change.kind == "freeze"))
    t.wait(hours=1)
    t.fire(detector="preference_skew")
    assert not t.policy.current().tools["search"].frozen


@pytest.mark.parametrize(("failures", "where"), [(50, {"cloud.region": "eu"}), (500, {})])
def test_a_fallback_covers_those_affected_for_a_limited_time(begin, failures, where):
    t = begin(workflows=FALLBACK)
    t.fire(failures=failures, cohorts=[{"where": {"cloud.region": "eu"}, "calls": 50, "failures": 45}])
    t.recover()
    during = t.policy.current()
    assert [(f.tool, f.use, f.where, f.until) for f in during.fallbacks] == [
        ("search", "backup", where, t.now + timedelta(hours=1))
    ]
    t.wait(hours=1)
    assert t.policy.current().fallbacks == []
    assert t.policy.current().version > during.version


def test_guessed_failures_change_no_policy(begin):
    t = begin(workflows=FALLBACK)
    t.fire(failures=50, guessed=40)
    assert t.policy.current().fallbacks == []


def first_verdicts(control_rate, candidate_rate, trials):
    """Each trial is looked at 200 times, as it grows to 4,000 users with a tenth of them in the candidate arm."""
    random = np.random.default_rng(3)
    verdicts = []
    for _ in range(trials):
        arms = []
        for rate, step in ((control_rate, 18), (candidate_rate, 2)):
            users = np.arange(1, 201) * step
            means = random.binomial(step, rate, 200).cumsum() / users
            arms.append([Arm(n, n, p, p * (1 - p)) for n, p in zip(users.tolist(), means.tolist(), strict=True)])
        looks = (compare(*pair).verdict for pair in zip(*arms, strict=True))
        verdicts.append(next((verdict for verdict in looks if verdict != "undecided"), "undecided"))
    return verdicts


@pytest.mark.parametrize("rate", [0.5, 0.9, 0.99])
def test_repeated_looks_at_equal_arms_stay_within_the_error_rate(rate):
    assert first_verdicts(rate, rate, 400).count("undecided") >= 0.95 * 400


def test_a_real_gain_is_found():
    assert first_verdicts(0.7, 0.82, 100).count("better") >= 90
