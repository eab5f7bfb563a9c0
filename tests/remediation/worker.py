"""A process that runs workflows until none is due, and can be made to die at a given point.

Usage: python -m tests.remediation.worker STATE_URL DESTINATIONS_JSON [DIE_AT_TRANSACTION]
"""

import json
import os
import signal
import sys
import time
from datetime import UTC, datetime, timedelta
from itertools import count

import sqlalchemy as sa

from rca.pipeline.leases import Leases
from rca.storage.state.database import open_state
from tests.remediation.timeline import Timeline


def main(url, destinations, die_at="0"):
    state = open_state(url)
    commits = count(1)

    @sa.event.listens_for(state, "commit")
    def die(connection):
        if next(commits) == int(die_at):
            os.kill(os.getpid(), signal.SIGKILL)

    ahead = timedelta(seconds=float(os.environ.get("CLOCK_AHEAD_SECONDS", "0")))
    # As in the service, the one process on SQLite has the same name after a restart.
    owner = "embedded" if state.dialect.name == "sqlite" else str(os.getpid())
    leases = Leases(state, owner, lambda: time.time() + ahead.total_seconds())
    t = Timeline(None, state, None, json.loads(destinations))
    t._wire_remediation(lambda: datetime.now(UTC) + ahead, leases.leading)
    leases.start()
    t.workflow_engine.start()
    while t.runs.items(state="due"):
        time.sleep(0.05)
    t.workflow_engine.stop()
    leases.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
