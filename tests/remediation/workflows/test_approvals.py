"""Approvals, with several people and several workflows."""

import pytest

from rca.model.errors import BadInput, Conflict

TWO_GATES = """
workflows:
  w:
    detectors: [failure_spike]
    subjects: [search]
    steps: [{do: freeze, approval: true}, {do: fallback, use: backup, approval: true}]
"""


@pytest.mark.parametrize("step", [None, 1])
@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_a_second_click_does_not_decide_the_next_step(begin, decision, step):
    t = begin(workflows=TWO_GATES)
    t.fire()
    run = t.run_of("w")
    t.runs.approve(run.id)
    t.run_due_steps()
    with pytest.raises(Conflict, match="already approved"):
        getattr(t.runs, decision)(run.id, **{"step": step} if step else {})
    t.run_due_steps()
    assert (t.run_of("w").current_step, t.policy.current().fallbacks) == (2, [])
    t.runs.approve(run.id, step=2)
    t.run_due_steps()
    assert (t.run_of("w").current_step, len(t.policy.current().fallbacks)) == (None, 1)


def test_a_step_cannot_be_approved_before_its_turn(begin):
    t = begin(workflows=TWO_GATES)
    t.fire()
    with pytest.raises(Conflict, match="not stopped at step 2"):
        t.runs.approve(t.run_of("w").id, step=2)
    with pytest.raises(BadInput, match="no step 3"):
        t.runs.approve(t.run_of("w").id, step=3)


@pytest.mark.parametrize(("decision", "heard"), [("approve", ["opened", "resolved"]), ("reject", [])])
@pytest.mark.parametrize("send", ["{do: send, to: hook, approval: true}", "{do: send, approval: true}"])
def test_no_other_workflow_gets_round_an_approval(begin, hook, send, decision, heard):
    also = "also: {steps: [{do: ticket}, {do: send, to: hook}]}"
    t = begin(hook.settings, f"workflows: {{{also}, careful: {{subjects: [search], steps: [{send}]}}}}")
    finding = t.fire()
    assert (hook.events(), t.run_of("also").state) == ([], "done")
    (waiting,) = t.runs.items(state="awaiting_approval")
    assert "asks for approval" in repr(t.runs.dry_run(finding.id))
    getattr(t.runs, decision)(waiting.id)
    t.run_due_steps()
    t.recover()
    t.fire(subject="other")
    assert hook.events() == [*heard, "opened"]


def test_the_end_is_announced_after_the_workflow_has_stopped_matching(begin, hook):
    t = begin(hook.settings, "workflows: {announce: {subjects: [pay]}}")
    t.fire(tools=["search", "pay"])
    t.wait(minutes=1)
    t.fire(tools=["search"])
    t.recover()
    assert hook.events() == ["opened", "resolved"]
