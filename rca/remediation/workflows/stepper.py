"""Takes a workflow run one step further."""

import logging
import traceback
from datetime import timedelta
from typing import Any

import msgspec
import sqlalchemy as sa

from rca.remediation import audit
from rca.remediation.findings import ticketing
from rca.remediation.records import Clock
from rca.remediation.tables import Row, change, changing, findings, require, storable, workflow_runs
from rca.remediation.workflows import policy_steps
from rca.remediation.workflows.definitions import Freeze, OpenTicket, Send, StartExperiment, Step
from rca.remediation.workflows.delivery import Courier, release_claims
from rca.remediation.workflows.outcomes import Done, Failed, Outcome, Retry, Skipped, Waiting
from rca.remediation.workflows.runs import plan_of, progress_of

FIRST_BACKOFF_SECONDS = 5
LONGEST_BACKOFF_SECONDS = 3600

log = logging.getLogger(__name__)


class Stepper:
    """A leg is the stretch of a run between two waits. Waits are rows, so that no thread sleeps through one."""

    def __init__(self, state: sa.Engine, clock: Clock, courier: Courier) -> None:
        self._state = state
        self._clock = clock
        self._courier = courier

    def advance(self, run_id: int, leg: int) -> bool:
        """Try the next step, and say whether the leg goes on. Safe to repeat after a crash at any point."""
        with changing(self._state) as connection:
            run = require(connection, workflow_runs, run_id)
            if run.leg != leg or run.state != "due":
                return False
            steps = progress_of(run)
            position = next(at for at, progress in enumerate(steps) if progress.state == "waiting")
            step = plan_of(run)[position]
            if step.approval and not steps[position].approved_by:
                self._ask(connection, run, step)
                return False
        try:
            outcome = self._courier.send(step, run) if isinstance(step, Send) else self._perform(step, run)
        except Exception as error:
            # An unforeseen error's own text may quote a destination's address, so only its type and place are kept.
            place = "".join(traceback.format_tb(error.__traceback__))
            log.error("Workflow run %s raised %s at\n%s", run_id, type(error).__name__, place)
            outcome = Retry(f"unexpected {type(error).__name__}; see the service's log")
        return self._record(run, position, step, outcome)

    def postpone(self, run_id: int, leg: int) -> None:
        """Give a run a new leg, after one that ended without recording anything."""
        with changing(self._state) as connection:
            if require(connection, workflow_runs, run_id).leg == leg:
                due_at = self._clock() + timedelta(seconds=FIRST_BACKOFF_SECONDS)
                change(connection, workflow_runs, run_id, leg=leg + 1, due_at=due_at)

    def _ask(self, connection: sa.Connection, run: Row, step: Step) -> None:
        over = _is_over(run, require(connection, findings, run.finding_id))
        state, action = ("cancelled", "run cancelled") if over else ("awaiting_approval", "approval asked")
        change(connection, workflow_runs, run.id, state=state, leg=run.leg + 1)
        audit.record(connection, self._clock(), run.finding_id, run.workflow, action, step.name)

    def _perform(self, step: Step, run: Row) -> Outcome:
        assert not isinstance(step, Send)
        now = self._clock()
        with changing(self._state) as connection:
            finding = require(connection, findings, run.finding_id)
            if isinstance(step, OpenTicket):
                return Done(ticketing.open_ticket(connection, finding, now))
            if _is_over(run, finding):
                return Skipped("the finding is over")
            if isinstance(step, Freeze):
                return Done(policy_steps.freeze(connection, run, finding, now))
            if isinstance(step, StartExperiment):
                return Done(policy_steps.start_experiment(connection, step, run, finding, now))
            return Done(policy_steps.fall_back(connection, step, run, finding, now))

    def _record(self, run: Row, position: int, step: Step, outcome: Outcome) -> bool:
        steps = progress_of(run)
        progress = steps[position]
        repeated = isinstance(outcome, Waiting) and outcome.detail == progress.detail
        progress.detail = storable(outcome.detail)
        progress.attempts += not isinstance(outcome, Waiting)
        if isinstance(outcome, Retry) and progress.attempts >= step.attempts:
            outcome = Failed(outcome.detail)
        now = self._clock()
        values: dict[str, Any] = {}
        match outcome:
            case Done() | Skipped():
                progress.state = "done" if isinstance(outcome, Done) else "skipped"
                values = {"state": "done"} if position == len(steps) - 1 else {}
            case Failed():
                log.warning("Workflow %s gave up at %r: %s", run.workflow, step.name, outcome.detail)
                progress.state = "failed"
                values = {"state": "failed"}
            case Retry(seconds=asked):
                backoff = min(FIRST_BACKOFF_SECONDS * 3 ** (progress.attempts - 1), LONGEST_BACKOFF_SECONDS)
                values = {"due_at": now + timedelta(seconds=max(asked, backoff))}
            case Waiting(seconds=seconds):
                values = {"due_at": now + timedelta(seconds=seconds)}
        with changing(self._state) as connection:
            current = require(connection, workflow_runs, run.id)
            if (current.leg, current.steps) != (run.leg, run.steps):
                return False
            leg = run.leg + 1 if values else run.leg
            change(connection, workflow_runs, run.id, steps=msgspec.to_builtins(steps), leg=leg, **values)
            if not isinstance(outcome, Retry):
                release_claims(connection, run)
            if not repeated:
                action = "step will be retried" if isinstance(outcome, Retry) else f"step {progress.state}"
                audit.record(connection, now, run.finding_id, run.workflow, action, f"{step.name}: {outcome.detail}")
        return not values


def _is_over(run: Row, finding: Row) -> bool:
    return bool(finding.state == "resolved" or finding.episode != run.episode)
