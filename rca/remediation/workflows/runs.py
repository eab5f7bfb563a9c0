"""Workflow runs. A run is written in the transaction that changes its finding, so none is lost or made twice."""

from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa

from rca.model.errors import Conflict
from rca.remediation import audit
from rca.remediation.records import Clock, Event, StepProgress, WorkflowRun
from rca.remediation.tables import (
    Row,
    add,
    as_record,
    change,
    changing,
    disabled_destinations,
    findings,
    matching,
    require,
    workflow_runs,
)
from rca.remediation.workflows.definitions import Send, Step, WorkflowBook

BEGINNINGS = ("opened", "reopened")


class Runs:
    def __init__(self, state: sa.Engine, clock: Clock, workflows: WorkflowBook) -> None:
        self._state = state
        self._clock = clock
        self._workflows = workflows

    def items(self, finding_id: str | None = None, state: str | None = None, limit: int = 500) -> list[WorkflowRun]:
        query = sa.select(workflow_runs).where(*matching(workflow_runs, finding_id=finding_id, state=state))
        with self._state.connect() as connection:
            rows = connection.execute(query.order_by(workflow_runs.c.id.desc()).limit(limit))
            return [as_record(row, WorkflowRun) for row in rows]

    def due(self) -> list[Row]:
        """Oldest first. A workflow's runs for one finding go in order, but none waits behind a person or a silence."""
        run, earlier = workflow_runs, workflow_runs.alias()
        behind = sa.exists().where(
            earlier.c.finding_id == run.c.finding_id,
            earlier.c.workflow == run.c.workflow,
            earlier.c.id < run.c.id,
            earlier.c.state == "due",
            ~earlier.c.held,
        )
        query = sa.select(run.c.id, run.c.leg, run.c.workflow).where(
            run.c.state == "due", run.c.due_at <= self._clock(), ~behind
        )
        with self._state.connect() as connection:
            return list(connection.execute(query.order_by(run.c.id)))

    def begin(self, connection: sa.Connection, finding: Row, event: Event, dry_run: bool = False) -> list[Row]:
        """A beginning runs every step. What follows only goes to the destinations, which need no second approval."""
        if event == "resolved":
            self._cancel_unapproved(connection, finding.id)
        subjects = list(dict.fromkeys([finding.subject, *finding.evidence.get("tools", [])]))
        begun = []
        for name, workflow in self._workflows.current().items():
            plan = workflow.steps
            if event not in BEGINNINGS:
                plan = [_approved(step) for step in plan if isinstance(step, Send)]
            if plan and (answered := workflow.answered(finding.detector, subjects)):
                values = _new_run(name, finding.id, finding.episode, event, answered, plan, self._clock())
                if dry_run or workflow.dry_run:
                    steps = [StepProgress(step.name, "skipped", _intention(step)) for step in plan]
                    values |= {"state": "done", "dry_run": True, "steps": msgspec.to_builtins(steps)}
                    for step in steps:
                        audit.record(connection, self._clock(), finding.id, name, "dry run", step.detail)
                begun.append(add(connection, workflow_runs, **values))
        return begun

    def dry_run(self, finding_id: str) -> list[WorkflowRun]:
        """What the workflows in force would do if this finding opened now."""
        with changing(self._state) as connection:
            begun = self.begin(connection, require(connection, findings, finding_id), "opened", dry_run=True)
        return [as_record(run, WorkflowRun) for run in begun]

    def hold_until(self, connection: sa.Connection, finding_id: str, until: datetime) -> None:
        held = (workflow_runs.c.finding_id == finding_id, workflow_runs.c.held, workflow_runs.c.state == "due")
        connection.execute(sa.update(workflow_runs).where(*held).values(due_at=until))

    def approve(self, run_id: int, actor: str = "api") -> WorkflowRun:
        with changing(self._state) as connection:
            run, steps, step = _stopped_at(connection, run_id, "awaiting_approval")
            step.approved_by = actor
            return self._decide(connection, run, steps, "due", actor, "step approved", step)

    def reject(self, run_id: int, actor: str = "api") -> WorkflowRun:
        """Neither the step nor those after it are run."""
        with changing(self._state) as connection:
            run, steps, step = _stopped_at(connection, run_id, "awaiting_approval")
            step.state = "rejected"
            return self._decide(connection, run, steps, "cancelled", actor, "step rejected", step)

    def retry(self, run_id: int, actor: str = "api") -> WorkflowRun:
        """Go on from the step that failed. This also enables a webhook that had answered 410."""
        with changing(self._state) as connection:
            run, steps, step = _stopped_at(connection, run_id, "failed")
            step.state, step.attempts = "waiting", 0
            names = [planned.to for planned in plan_of(run) if isinstance(planned, Send)]
            connection.execute(sa.delete(disabled_destinations).where(disabled_destinations.c.destination.in_(names)))
            return self._decide(connection, run, steps, "due", actor, "step retried", step)

    def _decide(
        self,
        connection: sa.Connection,
        run: Row,
        steps: list[StepProgress],
        state: str,
        actor: str,
        action: str,
        step: StepProgress,
    ) -> WorkflowRun:
        now = self._clock()
        audit.record(connection, now, run.finding_id, actor, action, f"{run.workflow}: {step.name}")
        run = change(connection, workflow_runs, run.id, state=state, due_at=now, steps=msgspec.to_builtins(steps))
        return as_record(run, WorkflowRun)

    def _cancel_unapproved(self, connection: sa.Connection, finding_id: str) -> None:
        waiting = matching(workflow_runs, finding_id=finding_id, state="awaiting_approval")
        for run in connection.execute(sa.select(workflow_runs).where(*waiting)).all():
            change(connection, workflow_runs, run.id, state="cancelled")
            audit.record(
                connection, self._clock(), finding_id, run.workflow, "run cancelled", "the finding is resolved"
            )


def hold(connection: sa.Connection, run: Row, step: Send, now: datetime, until: datetime) -> None:
    """Put a muted delivery aside, to be looked at again when the silence ends."""
    values = _new_run(run.workflow, run.finding_id, run.episode, run.event, run.subjects, [_approved(step)], now)
    add(connection, workflow_runs, **values | {"held": True, "due_at": until})


def plan_of(run: Row) -> list[Step]:
    return msgspec.convert(run.plan, list[Step])


def progress_of(run: Row) -> list[StepProgress]:
    return msgspec.convert(run.steps, list[StepProgress])


def _new_run(
    workflow: str, finding_id: str, episode: int, event: Event, subjects: list[str], plan: list[Step], now: datetime
) -> dict[str, Any]:
    return {
        "workflow": workflow,
        "finding_id": finding_id,
        "episode": episode,
        "event": event,
        "subjects": subjects,
        "state": "due",
        "dry_run": False,
        "held": False,
        "plan": msgspec.to_builtins(plan),
        "steps": msgspec.to_builtins([StepProgress(step.name) for step in plan]),
        "leg": 0,
        "created_at": now,
        "due_at": now,
    }


def _approved(step: Send) -> Step:
    return msgspec.structs.replace(step, approval=False)


def _intention(step: Step) -> str:
    options = msgspec.structs.asdict(step).items()
    shown = ", ".join(f"{key} {value:g}" for key, value in options if key in ("share", "factor", "days", "minutes"))
    return f"would run: {step.name}{f' ({shown})' if shown else ''}{', after approval' if step.approval else ''}"


def _stopped_at(connection: sa.Connection, run_id: int, state: str) -> tuple[Row, list[StepProgress], StepProgress]:
    run = require(connection, workflow_runs, run_id)
    if run.state != state:
        raise Conflict(f"Workflow run {run_id} is {run.state}, and this needs one that is {state}.")
    steps = progress_of(run)
    return run, steps, next(step for step in steps if step.state in ("waiting", "failed"))
