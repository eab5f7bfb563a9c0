import logging
import re

import pytest

from rca.model.errors import BadInput, Conflict
from rca.remediation.destinations.configured import KINDS
from rca.remediation.destinations.webhook import Webhook
from rca.remediation.workflows.definitions import Step, Workflow
from rca.shipped import RULES

GATED = "workflows: {announce: {steps: [{do: send, to: hook, approval: true}]}}"


def test_a_failed_delivery_backs_off_keeps_its_id_and_is_not_backlog(begin, hook):
    hook.faults = [(500, {}), (302, {}, {"location": hook.url}), (429, {}, {"retry-after": "600"})]
    t = begin(hook.settings)
    t.fire()
    assert (len(t.runs.due()), len(t.tickets.items())) == (0, 1)
    for seconds, tries in [(4, 1), (1, 2), (14, 2), (1, 3), (599, 3), (1, 4), (9999, 4)]:
        t.wait(seconds=seconds)
        assert len(hook.requests) == tries
    assert len({request.headers["webhook-id"] for request in hook.requests}) == 1
    assert t.run_of("announce/hook").state == "done"


def test_a_step_gives_up_and_can_be_retried(begin, hook):
    hook.faults = [(500, {})] * 2
    t = begin(hook.settings, "workflows: {announce: {steps: [{do: send, to: hook, attempts: 2}]}}")
    t.fire()
    t.wait(days=1)
    run = t.run_of("announce")
    assert (run.state, run.steps[0].detail) == ("failed", "HTTP 500")
    t.runs.retry(run.id)
    t.run_due_steps()
    assert (t.run_of("announce").state, len(hook.requests)) == ("done", 3)


def test_an_end_is_not_announced_where_the_beginning_never_arrived(begin, hook):
    hook.faults = [(500, {})]
    t = begin(hook.settings)
    t.fire()
    t.recover()
    t.wait(hours=1)
    assert hook.events() == ["opened"]


def test_approval_gates_the_beginning_only(begin, hook):
    t = begin(hook.settings, GATED)
    t.fire()
    t.wait(days=1)
    t.fire(tools=["more"])
    (waiting,) = t.runs.items(state="awaiting_approval")
    assert (hook.events(), len(t.runs.due())) == ([], 0)
    t.runs.approve(waiting.id, actor="console")
    assert len(t.runs.due()) == 1
    t.run_due_steps()
    t.recover()
    assert hook.events() == ["opened", "resolved"]
    assert ("console", "step approved") in [(event.actor, event.action) for event in t.findings.history()]


@pytest.mark.parametrize("rejected", [True, False])
def test_a_rejected_or_outdated_step_never_runs(begin, hook, rejected):
    t = begin(hook.settings, GATED)
    t.fire()
    run = t.run_of("announce")
    if rejected:
        t.runs.reject(run.id)
    t.recover()
    with pytest.raises(Conflict, match="cancelled"):
        t.runs.approve(run.id)
    assert hook.events() == []


def test_a_dry_run_changes_and_sends_nothing(begin, hook):
    dry = "workflows: {ticket: {dry_run: true}, announce: {dry_run: true}, rebalance: {dry_run: true}}"
    t = begin(hook.settings, dry)
    t.fire(detector="preference_skew")
    assert (hook.requests, t.tickets.items(), t.policy.current().version) == ([], [], 0)
    assert t.run_of("rebalance").steps[1].detail == "would run: experiment (share 0.1, factor 0.5, days 14)"


def test_two_workflows_tell_one_destination_once(begin, hook):
    hook.faults = [(500, {})]
    t = begin(hook.settings, "workflows: {again: {steps: [{do: send, to: hook}, {do: ticket}]}}")
    t.fire()
    t.wait(minutes=1)
    t.wait(minutes=1)
    assert (len(hook.requests), len(t.tickets.items())) == (2, 1)
    assert {run.state for run in t.runs.items()} == {"done"}


def test_a_workflow_answers_only_its_detectors_and_subjects(begin, hook):
    t = begin(hook.settings, "workflows: {announce: {detectors: [failure_spike], subjects: ['pay_*']}}")
    t.fire(subject="pay_card")
    t.fire(subject="search")
    t.fire(subject="pay_card", detector="latency_regression")
    t.fire(subject="fetch", tools=["fetch", "pay_bank"])
    assert [request.json["data"]["subject"] for request in hook.requests] == ["pay_card", "fetch"]


@pytest.mark.parametrize(
    ("written", "named"),
    [
        ("workflows: {a: {steps: [{do: send, to: nowhere}]}}", "no destination 'nowhere'"),
        ("workflows: {a: {steps: [{do: shout}]}}", "shout"),
        ("workflows: {a: {steps: [{do: ticket, aproval: true}]}}", "aproval"),
        ("workflows: {a: {steps: [{do: freeze}]}}", "needs `detectors`"),
        ("workflows: {a: {detectors: [failure_spike], steps: [{do: fallback, use: b}]}}", "needs `subjects`"),
        ("workflows: {rebalance: {steps: [{do: experiment, share: 10}]}}", "share"),
        ("workflows: [", "not valid YAML"),
    ],
)
def test_a_bad_file_is_refused_by_name(begin, written, named):
    with pytest.raises(BadInput, match=named):
        begin(workflows=written)


def test_an_edit_applies_at_once_and_a_bad_one_changes_nothing(begin, tmp_path):
    t = begin()
    (tmp_path / "workflows.yaml").write_bytes(b"\xef\xbb\xbfworkflows:\r\n  ticket:\r\n    enabled: false\r\n")
    t.fire()
    (tmp_path / "workflows.yaml").write_text("workflows: 3")
    t.fire(subject="other")
    assert t.tickets.items() == []
    assert "workflows.yaml" in t.workflows.problems[0]


def test_an_unforeseen_error_is_retried_and_its_text_is_kept_out(begin, hook, monkeypatch, caplog):
    def explode(self, notice):
        raise RuntimeError(self.url)

    monkeypatch.setattr(Webhook, "create", explode)
    caplog.set_level(logging.DEBUG)
    t = begin(hook.settings)
    t.fire()
    monkeypatch.undo()
    t.wait(seconds=5)
    assert hook.events() == ["opened"]
    assert "RuntimeError" in caplog.text
    assert "private-path" not in caplog.text + repr(t.findings.history())


def test_the_manual_names_every_key():
    manual = (RULES.parent / "docs/reference/workflows.md").read_text()
    named = set(re.findall(r"`(\w+)`", manual))
    for described in (Workflow, *Step.__args__, *KINDS.values()):
        assert {*described.__struct_fields__, described.__struct_config__.tag or "steps"} <= named
