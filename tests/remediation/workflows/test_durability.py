import json
import os
import signal
import subprocess
import sys
import threading
from datetime import UTC, datetime

import sqlalchemy as sa

from tests.remediation.stand_ins import GitHubStandIn
from tests.remediation.timeline import report


def start_worker(state, destinations, die_at=0, ahead=0):
    url = state.url.render_as_string(hide_password=False)
    command = [sys.executable, "-m", "tests.remediation.worker", url, json.dumps(destinations), str(die_at)]
    return subprocess.Popen(command, env=os.environ | {"CLOCK_AHEAD_SECONDS": str(ahead)})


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


def test_dbos_takes_up_a_run_killed_between_a_create_and_its_reply(begin, serve, state):
    github = serve(StallsAfterCreating())
    settings = {"gh": {"type": "github", "url": github.url, "repository": "acme/agents", "token": "test-only"}}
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
        assert connection.scalar(sa.text("SELECT max(recovery_attempts) FROM workflow_status")) == 2
        assert "test-only" not in "".join(connection.connection.driver_connection.iterdump())
