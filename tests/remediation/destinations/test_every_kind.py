"""What every kind of destination must do when a reply is lost, and during a silence."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

import pytest
from apprise.plugins.feishu import NotifyFeishu

from rca.remediation.destinations.configured import KINDS
from tests.remediation.conftest import WEBHOOK_SECRET
from tests.remediation.stand_ins import (
    AlertmanagerStandIn,
    FeishuStandIn,
    GitHubStandIn,
    JiraStandIn,
    KubeflowStandIn,
    PagerDutyStandIn,
    StandIn,
)

TOKEN = "only-for-this-test"


@dataclass
class Kind:
    stand_in: type
    settings: dict
    showing: Callable
    """For each thing that the other side shows, whether it looks like trouble that is still going on."""


def last_message(chat):
    return [not request.json["content"]["text"].startswith("Resolved") for request in chat.requests[-1:]]


TOLD = {
    "github": Kind(
        GitHubStandIn,
        {"repository": "acme/agents", "token": TOKEN},
        lambda github: [issue["state"] == "open" for issue in github.issues],
    ),
    "jira": Kind(
        JiraStandIn,
        {"user": "bot", "token": TOKEN, "project": "OPS"},
        lambda jira: [issue["status"]["statusCategory"]["key"] != "done" for issue in jira.issues.values()],
    ),
    "webhook": Kind(
        StandIn,
        {"secret": WEBHOOK_SECRET},
        lambda hook: [request.json["type"] != "finding.resolved" for request in hook.requests[-1:]],
    ),
    "alertmanager": Kind(AlertmanagerStandIn, {}, AlertmanagerStandIn.firing),
    "pagerduty": Kind(
        PagerDutyStandIn,
        {"routing_key": TOKEN},
        lambda pagerduty: [state != "resolved" for state in pagerduty.alerts.values()],
    ),
    "feishu": Kind(FeishuStandIn, {}, last_message),
    "apprise": Kind(StandIn, {"url": f"feishu://{TOKEN}"}, last_message),
}
TOLD["gitea"] = TOLD["github"]


@pytest.fixture(params=sorted(KINDS.keys() - {"kubeflow"}))
def t(request, begin, serve, monkeypatch):
    kind = TOLD[request.param]
    other_side = serve(kind.stand_in())
    monkeypatch.setattr(NotifyFeishu, "notify_url", other_side.url + "/{token}")
    t = begin({"it": {"type": request.param, "url": other_side.url, "timeout_seconds": 0.5, **kind.settings}})
    t.kind, t.other_side, t.showing = request.param, other_side, lambda: kind.showing(other_side)
    return t


def answer_late(t, action):
    """The other side does what the first writing request asks, but replies only after the sender has given up."""
    answer, given_up = t.other_side.answer, threading.Event()

    def slowly(request):
        reply = answer(request)
        if request.method != "GET":
            t.other_side.answer = answer
            given_up.wait(10)
        return reply

    t.other_side.answer = slowly
    action()
    given_up.set()


def test_the_end_follows_a_beginning_that_timed_out(t):
    answer_late(t, t.fire)
    assert t.showing() == [True]
    t.recover()
    t.wait(minutes=10)
    assert t.showing() == [False]
    assert {run.state for run in t.runs.items()} == {"done"}


def test_the_end_follows_a_relapse_that_timed_out(t):
    t.fire()
    t.recover()
    t.wait(hours=1)
    answer_late(t, t.fire)
    assert t.showing() == [True]
    t.recover()
    t.wait(minutes=10)
    assert t.showing() == [False]


def test_a_silence_does_not_hold_the_next_episode(t):
    finding = t.fire()
    t.recover()
    t.findings.silence(finding.id, t.now + timedelta(hours=2))
    t.wait(hours=1)
    t.fire()
    t.wait(minutes=1)
    assert (t.showing(), t.findings.get(finding.id).silenced_until) == ([True], None)


def test_an_end_during_a_silence_is_not_lost(t):
    finding = t.fire()
    t.findings.silence(finding.id, t.now + timedelta(hours=2))
    t.recover()
    # An alert is ended at once, since it would go on paging.
    assert t.showing() == [t.kind not in ("alertmanager", "pagerduty")]
    t.wait(hours=2)
    assert t.showing() == [False]


def test_a_later_refusal_does_not_hide_that_a_beginning_may_have_arrived(begin, hook):
    hook.faults = ["lose", (503, {})]
    t = begin(hook.settings)
    t.fire()
    t.wait(seconds=5)
    t.recover()
    t.wait(minutes=1)
    assert hook.events() == ["opened", "opened", "resolved"]


@pytest.fixture
def job(begin, serve):
    kubeflow = serve(KubeflowStandIn())
    settings = {"kfp": {"type": "kubeflow", "url": kubeflow.url, "pipeline_id": "p"}}
    t = begin(settings, "workflows: {w: {detectors: [failure_spike], steps: [{do: send, to: kfp}, {do: freeze}]}}")
    t.kubeflow = kubeflow
    return t


def test_a_job_whose_start_timed_out_is_followed_after_its_finding_ends(job):
    job.kubeflow.faults = ["lose"]
    job.fire()
    job.recover()
    job.kubeflow.runs[0]["state"] = "SUCCEEDED"
    job.wait(minutes=5)
    assert (len(job.kubeflow.runs), job.runs.items()[-1].state) == (1, "done")
    assert "ended as SUCCEEDED" in repr(job.runs.items())


def test_a_silence_does_not_let_later_steps_overtake_a_job(job):
    job.findings.silence(job.fire().id, job.now + timedelta(hours=1))
    job.wait(minutes=1)
    assert job.policy.current().tools == {}
    job.kubeflow.runs[0]["state"] = "SUCCEEDED"
    job.wait(minutes=1)
    assert job.policy.current().tools["search"].frozen
