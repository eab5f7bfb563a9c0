"""A process that runs workflows on DBOS until none is due, and can be made to die at a given point.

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

from rca.contracts.registry import ContractRegistry
from rca.remediation.facade import Remediation
from rca.settings import Settings
from rca.storage.state import open_state


def main(url, destinations, die_at="0"):
    state = open_state(url)
    commits = count(1)

    @sa.event.listens_for(state, "commit")
    def die(connection):
        if next(commits) == int(die_at):
            os.kill(os.getpid(), signal.SIGKILL)

    ahead = timedelta(seconds=float(os.environ.get("CLOCK_AHEAD_SECONDS", "0")))
    settings = Settings(destinations=json.loads(destinations))
    remediation = Remediation(None, state, ContractRegistry(state), settings, None, lambda: datetime.now(UTC) + ahead)
    remediation.start()
    while remediation.runs.items(state="due"):
        time.sleep(0.05)
    remediation.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
