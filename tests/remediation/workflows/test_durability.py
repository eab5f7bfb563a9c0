import json
import os
import signal
import subprocess
import sys
import threading
from datetime import UTC, datetime

import sqlalchemy as sa

from rca.remediation.tables import workflow_runs
from rca.remediation.workflows import notices
from tests.remediation.stand_ins import GitHubStandIn
from tests.remediation.timeline import report
from tests.running import wait_for


def start_worker(state, destinations, die_at=0, ahead=0):
    url = state.url.render_as_string(hide_password=False)
    command = [sys.executable, "-m", "tests.remediation.worker", url, json.dumps(destinations), str(die_at)]
    return subprocess.Popen(command, env=os.environ | {"CLOCK_AHEAD_SECONDS": str(ahead)})


def settings_for(github):
    return {"gh": {"type": "github", "url": github.url, "repository": "acme/agents", "token": "test-only"}}


class StallsAfterCreating(GitHubStandIn):
    def __init__(self):
        super().__init__()
        self.created, self.released = threading.Event(), threading.Event()

    def answer(self, request):
        reply = super().answer(request)
        if request.method == "POST" and not self.created.is_set():
            self.created.set()
            self.released.wait(60)
        return reply


def test_a_run_killed_between_a_create_and_its_reply_leaves_one_issue(begin, serve, state):
    github = serve(StallsAfterCreating())
    settings = settings_for(github)
    t = begin(settings, now=datetime.now(UTC))
    t.findings.observe(t.now, [report(t.now)], [])
    worker = start_worker(state, settings)
    try:
        assert github.created.wait(120)
    finally:
        worker.kill()
        github.released.set()
    assert worker.wait() == -signal.SIGKILL
    assert start_worker(state, settings).wait(120) == 0
    assert (len(github.issues), len(t.tickets.items())) == (1, 1)
    assert "found 1" in t.run_of("announce/gh").steps[0].detail
    with state.connect() as connection:
        assert "test-only" not in "".join(connection.connection.driver_connection.iterdump())


def test_only_the_leader_runs_steps(begin):
    t = begin()
    t.leading = False
    t.fire()
    assert t.tickets.items() == []
    t.leading = True
    t.run_due_steps()
    assert len(t.tickets.items()) == 1


def test_a_leader_that_stalls_before_a_create_does_not_repeat_its_successors(begin, serve, monkeypatch):
    github = serve(GitHubStandIn())
    stalled, successor = begin(settings_for(github)), begin(settings_for(github))
    describe = notices.describe

    def hand_over(finding, **more):
        monkeypatch.undo()
        successor.run_due_steps()
        return describe(finding, **more)

    monkeypatch.setattr(notices, "describe", hand_over)
    stalled.fire()
    assert len(github.issues) == 1
    assert [(step.detail, step.attempts) for step in stalled.run_of("announce/gh").steps] == [("created 1", 1)]


def test_a_new_leader_finds_the_issue_whose_reply_the_old_one_still_awaits(begin, serve):
    github = serve(StallsAfterCreating())
    old, new = begin(settings_for(github)), begin(settings_for(github))
    old.findings.observe(old.now, [report(old.now)], [])
    threads = old.workflow_engine.dispatch()
    assert github.created.wait(60)
    new.run_due_steps()
    github.released.set()
    for thread in threads:
        thread.join()
    assert (len(github.issues), len(new.tickets.items())) == (1, 1)
    assert {run.state for run in new.runs.items()} == {"done"}


def test_a_slow_destination_gets_one_run_at_a_time_and_delays_no_other_workflow(begin, serve):
    github = serve(StallsAfterCreating())
    t = begin(settings_for(github))
    t.findings.observe(t.now, [report(t.now, subject=name) for name in "abc"], [])
    t.workflow_engine.start()
    try:
        wait_for(lambda: github.created.is_set() and len(t.tickets.items()) == 3, "the built-in tickets")
        assert len(github.issues) == 1
        github.released.set()
        wait_for(lambda: not t.runs.due(), "the other issues")
    finally:
        github.released.set()
        t.workflow_engine.stop()
    assert len(github.issues) == 3


def test_a_run_that_cannot_be_read_holds_up_no_other(begin, state):
    t = begin()
    _, sound = t.findings.observe(t.now, [report(t.now, subject=name) for name in "ab"], [])
    with state.begin() as connection:
        connection.execute(sa.update(workflow_runs).filter_by(id=t.runs.due()[0].id).values(plan=[{"do": "shout"}]))
    t.run_due_steps()
    assert [ticket.finding_id for ticket in t.tickets.items()] == [sound.id]


def test_a_waiting_run_keeps_its_steps_when_the_workflow_is_edited(begin, hook):
    t = begin(hook.settings, "workflows: {announce: {steps: [{do: send, to: hook, approval: true}]}}")
    t.fire()
    restarted = begin(hook.settings, "workflows: {announce: {steps: [{do: ticket}]}}")
    restarted.runs.approve(t.run_of("announce").id)
    restarted.run_due_steps()
    assert hook.events() == ["opened"]
