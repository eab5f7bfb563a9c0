"""The workflow engine: runs the steps that are due, and records how each try ended.

A run's whole state is its row. One that waits for a person, a retry or the end of a silence holds no thread, and after
a crash its current step is simply tried again. Every step is therefore safe to repeat.
"""

import logging
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from datetime import datetime, timedelta
from typing import Any

import msgspec

from rca.remediation.database import Database
from rca.remediation.destinations.base import Destination, Refused, TryLater
from rca.remediation.tables import Row, findings, storable, workflow_runs
from rca.remediation.workflows.definitions import Send, Step
from rca.remediation.workflows.delivery import Delivery, release_claims, repeat_unresolved
from rca.remediation.workflows.runs import Outcome, Runs, is_outdated, plan_of, progress_of
from rca.remediation.workflows.steps import perform

POLL_SECONDS = 0.5
STOP_SECONDS = 5
FIRST_BACKOFF_SECONDS = 5
LONGEST_BACKOFF_SECONDS = 3600

log = logging.getLogger(__name__)


class WorkflowEngine:
    """Of several processes that share a database, only the one that is `leading` runs steps."""

    def __init__(
        self,
        database: Database,
        runs: Runs,
        destinations: Mapping[str, Destination],
        public_url: str,
        leading: Callable[[], bool],
    ) -> None:
        self._database, self._runs, self._leading = database, runs, leading
        self._destinations, self._public_url = destinations, public_url
        self._running: dict[str, threading.Thread] = {}
        # A repeat that overtook an end would make the alert fire again, so the two take turns.
        self._turns = {name: threading.Lock() for name, known in destinations.items() if known.REPEAT_SECONDS}
        self._repeated_at: dict[str, datetime] = {}
        self._woken, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._keep_dispatching, name="workflows", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        """A step that outlasts the wait is abandoned, and tried again after the next start."""
        self._stopping.set()
        self.wake()
        self._thread.join()
        deadline = time.monotonic() + STOP_SECONDS
        for thread in list(self._running.values()):
            thread.join(deadline - time.monotonic())

    def dispatch(self) -> list[threading.Thread]:
        """Starts each workflow's oldest due run and each due repeat, and returns the threads that it started.

        A workflow has one run going at a time, so a slow destination gets no burst and delays no other workflow.
        """
        if not self._leading():
            return []
        oldest = {run.workflow: run.id for run in reversed(self._runs.due())}
        started = [self._start(name, self._run, name, run) for name, run in oldest.items() if name not in self._running]
        now = self._database.clock()
        for name in self._turns:
            last, lane = self._repeated_at.get(name), f"repeats to {name}"
            is_due = last is None or abs((now - last).total_seconds()) >= self._destinations[name].REPEAT_SECONDS
            if is_due and lane not in self._running:
                self._repeated_at[name] = now
                started.append(self._start(lane, self._repeat, lane, name))
        return started

    def _start(self, lane: str, work: Callable[..., None], *arguments: object) -> threading.Thread:
        thread = self._running[lane] = threading.Thread(target=work, args=arguments, name=lane, daemon=True)
        thread.start()
        return thread

    def _repeat(self, lane: str, name: str) -> None:
        try:
            with self._turns[name]:
                repeat_unresolved(self._database, name, self._destinations[name], self._public_url)
        except (Refused, TryLater) as failure:
            log.warning("The open alerts could not be repeated to %s: %s", name, failure)
        except Exception as error:
            _log_unforeseen(f"Repeating the open alerts to {name}", error)
        finally:
            del self._running[lane]

    def _keep_dispatching(self) -> None:
        while not self._stopping.is_set():
            self._woken.clear()
            try:
                self.dispatch()
            except Exception:
                log.exception("Workflows could not be dispatched, and will be tried again")
                self._stopping.wait(FIRST_BACKOFF_SECONDS)
            self._woken.wait(POLL_SECONDS)

    def _run(self, workflow: str, run_id: int) -> None:
        try:
            while not self._stopping.is_set() and self._leading() and self._try_next_step(run_id):
                pass
        except Exception:
            log.exception("Workflow run %s could not go on, and will be tried again", run_id)
            # It is put back so that the workflow's other runs get their turn.
            with self._database.changing() as transaction:
                later = transaction.now + timedelta(seconds=FIRST_BACKOFF_SECONDS)
                transaction.change(workflow_runs, run_id, due_at=later)
        finally:
            del self._running[workflow]
        self.wake()

    def _try_next_step(self, run_id: int) -> bool:
        """Returns whether the run can go straight on to another step."""
        with self._database.changing() as transaction:
            run = transaction.require(workflow_runs, run_id)
            if run.state != "due" or run.due_at > transaction.now:
                return False
            steps = progress_of(run)
            position = next(at for at, progress in enumerate(steps) if progress.state == "waiting")
            step = plan_of(run)[position]
            if step.approval and not steps[position].approved_by:
                outdated = is_outdated(run, transaction.require(findings, run.finding_id))
                state, action = ("cancelled", "run cancelled") if outdated else ("awaiting_approval", "approval asked")
                transaction.change(workflow_runs, run.id, state=state)
                transaction.audit(run.finding_id, action, step.name, run.workflow)
                return False
        try:
            outcome = self._perform(step, run)
        except Exception as error:
            _log_unforeseen(f"Workflow run {run_id}", error)
            outcome = Outcome("retry", f"unexpected {type(error).__name__}; see the service's log")
        return self._record(run, position, step, outcome)

    def _perform(self, step: Step, run: Row) -> Outcome:
        if not isinstance(step, Send):
            with self._database.changing(run.workflow) as transaction:
                return perform(transaction, step, run)
        if step.to not in self._destinations:
            return Outcome("failed", f"there is no destination {step.to!r} any more; add it and retry this run")
        with self._turns.get(step.to, nullcontext()):
            return Delivery(self._database, self._destinations[step.to], self._public_url, step, run).attempt()

    def _record(self, run: Row, position: int, step: Step, outcome: Outcome) -> bool:
        steps = progress_of(run)
        progress = steps[position]
        repeated = outcome.kind == "waiting" and outcome.detail == progress.detail
        progress.detail = storable(outcome.detail)
        progress.attempts += outcome.kind != "waiting"
        kind = "failed" if outcome.kind == "retry" and progress.attempts >= step.attempts else outcome.kind
        progress.state = "waiting" if kind == "retry" else kind
        now = self._database.clock()
        values: dict[str, Any] = {}
        if kind == "failed":
            log.warning("Workflow %s gave up at %r: %s", run.workflow, step.name, outcome.detail)
            values = {"state": "failed"}
        elif progress.state == "waiting":
            backoff = min(FIRST_BACKOFF_SECONDS * 3 ** (progress.attempts - 1), LONGEST_BACKOFF_SECONDS)
            values = {"due_at": now + timedelta(seconds=max(outcome.seconds, backoff if kind == "retry" else 0))}
        elif all(later.state != "waiting" for later in steps):
            values = {"state": "done"}
        with self._database.changing(run.workflow) as transaction:
            # If the lead changed hands during the try, the new leader may have recorded a try of its own.
            if transaction.require(workflow_runs, run.id).steps != run.steps:
                return False
            transaction.change(workflow_runs, run.id, steps=msgspec.to_builtins(steps), **values)
            if kind != "retry":
                release_claims(transaction, run)
            if not repeated:
                action = "step will be retried" if kind == "retry" else f"step {kind}"
                transaction.audit(run.finding_id, action, f"{step.name}: {outcome.detail}")
        return not values


def _log_unforeseen(work: str, error: Exception) -> None:
    """The error's own text may quote a destination's address, so only its type and place are kept."""
    log.error("%s raised %s at\n%s", work, type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
