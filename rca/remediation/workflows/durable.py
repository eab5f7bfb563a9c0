"""Runs each leg of a workflow run as a DBOS workflow: in one process only, and again from its last step after a crash.

DBOS takes a second to import, so this module is imported when the first step is due.
"""

import threading
from collections.abc import Callable

import sqlalchemy as sa
from dbos import DBOS, SetWorkflowID

from rca.remediation.workflows.stepper import Stepper

# DBOS recovers only workflows of its own version, which by default changes with the code.
APPLICATION_VERSION = "1"
STOP_SECONDS = 5

# DBOS is one per process and finds workflows by name, so they reach their executor through the module.
_executor: "Executor"


@DBOS.step(name="advance")
def _advance(run_id: int, leg: int) -> bool:
    return _executor.advance(run_id, leg)


@DBOS.workflow(name="leg")
def _leg(run_id: int, leg: int) -> None:
    """Only these two numbers reach DBOS's tables: no secret, and no text from traces."""
    while _advance(run_id, leg):
        pass


class Executor:
    def __init__(self, state: sa.Engine, executor_id: str, stepper: Stepper, on_progress: Callable[[], None]) -> None:
        global _executor
        _executor = self
        self._stepper = stepper
        self._on_progress = on_progress
        self._idle = threading.Condition()
        self._steps_in_flight = 0
        try:
            DBOS(
                config={
                    "name": "toolrca",
                    "system_database_url": state.url.render_as_string(hide_password=False),
                    "application_version": APPLICATION_VERSION,
                    "executor_id": executor_id,
                    "log_level": "WARNING",
                    "sys_db_pool_size": 5,
                    "use_listen_notify": False,
                }
            )
            DBOS.launch()
        except Exception:
            DBOS.destroy()
            raise

    def ensure_running(self, run_id: int, leg: int, is_alive: Callable[[str], bool]) -> None:
        workflow_id = f"run-{run_id}-{leg}"
        status = DBOS.get_workflow_status(workflow_id)
        if status is None:
            # Of several processes that start the same id, DBOS lets one run it.
            with SetWorkflowID(workflow_id):
                DBOS.start_workflow(_leg, run_id, leg)
        elif status.status == "PENDING":
            if status.executor_id and not is_alive(status.executor_id):
                DBOS.recover_workflows([status.executor_id])
        elif status.status != "ENQUEUED":
            self._stepper.postpone(run_id, leg)

    def advance(self, run_id: int, leg: int) -> bool:
        with self._idle:
            self._steps_in_flight += 1
        try:
            return self._stepper.advance(run_id, leg)
        finally:
            with self._idle:
                self._steps_in_flight -= 1
                self._idle.notify_all()
            self._on_progress()

    def close(self) -> None:
        with self._idle:
            self._idle.wait_for(lambda: not self._steps_in_flight, STOP_SECONDS)
        DBOS.destroy()
