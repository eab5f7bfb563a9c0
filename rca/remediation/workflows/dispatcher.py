"""The thread that hands due workflow runs to DBOS."""

import logging
import threading
import time
import uuid
from datetime import timedelta
from typing import TYPE_CHECKING

import sqlalchemy as sa

from rca.remediation.records import Clock
from rca.remediation.tables import add, find, workflow_executors
from rca.remediation.workflows.runs import Runs
from rca.remediation.workflows.stepper import Stepper

if TYPE_CHECKING:
    from rca.remediation.workflows.durable import Executor

POLL_SECONDS = 0.5
PAUSE_AFTER_ERROR_SECONDS = 5
HEARTBEAT_SECONDS = 5
PRESUMED_DEAD_AFTER = timedelta(seconds=30)

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, state: sa.Engine, clock: Clock, runs: Runs, stepper: Stepper) -> None:
        self._state = state
        self._clock = clock
        self._runs = runs
        self._stepper = stepper
        # With SQLite there is one process, and under a fixed name it takes up its own work at once after a restart.
        self._shared = state.dialect.name != "sqlite"
        self._id = uuid.uuid4().hex if self._shared else "local"
        self._next_heartbeat = 0.0
        self._executor: Executor | None = None
        self._woken = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._work, name="workflows", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopping.set()
        self.wake()
        if self._thread.is_alive():
            self._thread.join()

    def _work(self) -> None:
        while not self._stopping.is_set():
            self._woken.clear()
            try:
                self._dispatch()
            except Exception:
                log.exception("Workflows could not be dispatched, and will be tried again")
                self._stopping.wait(PAUSE_AFTER_ERROR_SECONDS)
            self._woken.wait(POLL_SECONDS)
        if self._executor is not None:
            self._executor.close()

    def _dispatch(self) -> None:
        # One run of each workflow at a time: a slow destination delays only its own, and gets no burst.
        oldest = {run.workflow: run for run in reversed(self._runs.due())}
        if self._executor is None:
            if not oldest:
                return
            from rca.remediation.workflows.durable import Executor

            self._beat()
            self._executor = Executor(self._state, self._id, self._stepper, self.wake)
        self._beat()
        for run in oldest.values():
            self._executor.ensure_running(run.id, run.leg, self._is_alive)

    def _beat(self) -> None:
        if not self._shared or time.monotonic() < self._next_heartbeat:
            return
        now = self._clock()
        stale = workflow_executors.c.seen_at < now - timedelta(days=1)
        with self._state.begin() as connection:
            connection.execute(sa.delete(workflow_executors).where((workflow_executors.c.id == self._id) | stale))
            add(connection, workflow_executors, id=self._id, seen_at=now)
        self._next_heartbeat = time.monotonic() + HEARTBEAT_SECONDS

    def _is_alive(self, executor_id: str) -> bool:
        if executor_id == self._id:
            return True
        with self._state.connect() as connection:
            executor = find(connection, workflow_executors, executor_id)
        return executor is not None and executor.seen_at > self._clock() - PRESUMED_DEAD_AFTER
