"""Workflow runs. A run is written in the transaction that changes its finding, so none is lost or made twice."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

import msgspec
import sqlalchemy as sa

from rca.detectors.registry import read_evidence
from rca.model.errors import Conflict
from rca.remediation.database import Database, Transaction
from rca.remediation.records import Event, RunState, StepProgress, WorkflowRun
from rca.remediation.tables import Row, as_record, disabled_destinations, findings, matching, workflow_runs
from rca.remediation.workflows.definitions import Send, Step, WorkflowBook

BEGINNINGS = ("opened", "reopened")


class Outcome(msgspec.Struct):
    """How one try at a step ended. After `waiting` and `retry` it is tried again, no sooner than in `seconds`.

    A `retry` is a failure and uses up one of the step's attempts; with `waiting`, nothing went wrong.
    """

    kind: Literal["done", "skipped", "failed", "waiting", "retry"]
    detail: str
    seconds: float = 0


class Runs:
    def __init__(self, database: Database, workflows: WorkflowBook) -> None:
        self._database = database
        self._workflows = workflows

    def items(self, finding_id: str | None = None, state: str | None = None, limit: int = 500) -> list[WorkflowRun]:
        query = sa.select(workflow_runs).where(*matching(workflow_runs, finding_id=finding_id, state=state))
        return self._database.records(query.order_by(workflow_runs.c.id.desc()).limit(limit), WorkflowRun)

    def due(self) -> Sequence[Row]:
        """The runs that can take a step now, oldest first.

        A workflow's runs for one finding go in order, except that one waiting for approval or for the end of a silence
        does not hold up the later ones.
        """
        run, earlier = workflow_runs, workflow_runs.alias()
        behind = sa.exists().where(
            earlier.c.finding_id == run.c.finding_id,
            earlier.c.workflow == run.c.workflow,
            earlier.c.id < run.c.id,
            earlier.c.state == "due",
            ~earlier.c.held,
        )
        query = sa.select(run.c.id, run.c.workflow).where(
            run.c.state == "due", run.c.due_at <= self._database.clock(), ~behind
        )
        return self._database.rows(query.order_by(run.c.id))

    def begin(self, transaction: Transaction, finding: Row, event: Event, dry_run: bool = False) -> list[Row]:
        """Starts a run of each workflow that answers the finding.

        An opening or reopening gets every step. An update or an end gets only the `send` steps, without approval.
        """
        if event == "resolved":
            _cancel_unapproved(transaction, finding.id)
        subjects = read_evidence(finding.detector, finding.evidence).subjects(finding.subject)
        begun = []
        for name, workflow in self._workflows.current().items():
            plan = workflow.steps
            if event not in BEGINNINGS:
                plan = [_approved(step) for step in plan if isinstance(step, Send)]
            if plan and (answered := workflow.answered(finding.detector, subjects)):
                values = _new_run(plan, transaction.now) | {"workflow": name, "subjects": answered, "event": event}
                if dry_run or workflow.dry_run:
                    steps = [StepProgress(step.name, "skipped", _intention(step)) for step in plan]
                    values |= {"state": "done", "dry_run": True, "steps": msgspec.to_builtins(steps)}
                    for step in steps:
                        transaction.audit(finding.id, "dry run", step.detail, name)
                begun.append(transaction.add(workflow_runs, finding_id=finding.id, episode=finding.episode, **values))
        return begun

    def dry_run(self, finding_id: str) -> list[WorkflowRun]:
        """What the workflows in force would do if this finding opened now."""
        with self._database.changing() as transaction:
            begun = self.begin(transaction, transaction.require(findings, finding_id), "opened", dry_run=True)
        return [as_record(run, WorkflowRun) for run in begun]

    def approve(self, run_id: int, actor: str = "api") -> WorkflowRun:
        with self._database.changing(actor) as transaction:
            return _decide(transaction, run_id, "awaiting_approval", "due", "step approved", approved_by=actor)

    def reject(self, run_id: int, actor: str = "api") -> WorkflowRun:
        """Neither the step nor those after it are run."""
        with self._database.changing(actor) as transaction:
            return _decide(transaction, run_id, "awaiting_approval", "cancelled", "step rejected", state="rejected")

    def retry(self, run_id: int, actor: str = "api") -> WorkflowRun:
        """Go on from the step that failed. This also enables a webhook that had answered 410."""
        with self._database.changing(actor) as transaction:
            names = [step.to for step in plan_of(transaction.require(workflow_runs, run_id)) if isinstance(step, Send)]
            enable = sa.delete(disabled_destinations).where(disabled_destinations.c.destination.in_(names))
            transaction.connection.execute(enable)
            return _decide(transaction, run_id, "failed", "due", "step retried", state="waiting", attempts=0)


def hold(transaction: Transaction, run: Row, step: Send, until: datetime) -> None:
    """Moves a silenced delivery into a run of its own, which is due when the silence ends."""
    same = {name: getattr(run, name) for name in ("workflow", "finding_id", "episode", "event", "subjects")}
    values = _new_run([_approved(step)], transaction.now) | same | {"held": True, "due_at": until}
    transaction.add(workflow_runs, **values)


def reschedule_held(transaction: Transaction, finding_id: str, until: datetime) -> None:
    for run in transaction.rows(workflow_runs, finding_id=finding_id, held=True, state="due"):
        transaction.change(workflow_runs, run.id, due_at=until)


def is_outdated(run: Row, finding: Row) -> bool:
    """Whether the episode that the run answers has ended."""
    return bool(finding.state == "resolved" or finding.episode != run.episode)


def plan_of(run: Row) -> list[Step]:
    return msgspec.convert(run.plan, list[Step])


def progress_of(run: Row) -> list[StepProgress]:
    return msgspec.convert(run.steps, list[StepProgress])


def _new_run(plan: list[Step], now: datetime) -> dict[str, Any]:
    steps = [StepProgress(step.name) for step in plan]
    return {"plan": msgspec.to_builtins(plan), "steps": msgspec.to_builtins(steps), "created_at": now, "due_at": now}


def _approved(step: Send) -> Step:
    return msgspec.structs.replace(step, approval=False)


def _intention(step: Step) -> str:
    options = msgspec.structs.asdict(step).items()
    shown = ", ".join(f"{key} {value:g}" for key, value in options if key in ("share", "factor", "days", "minutes"))
    return f"would run: {step.name}{f' ({shown})' if shown else ''}{', after approval' if step.approval else ''}"


def _decide(
    transaction: Transaction, run_id: int, expected: RunState, becomes: RunState, action: str, **progress: Any
) -> WorkflowRun:
    """Applies a person's decision to a stopped run. `progress` is what changes in the step at which it stopped."""
    run = transaction.require(workflow_runs, run_id)
    if run.state != expected:
        raise Conflict(f"Workflow run {run_id} is {run.state}, and this needs one that is {expected}.")
    steps = run.steps
    step = next(step for step in steps if step["state"] in ("waiting", "failed"))
    step.update(progress)
    transaction.audit(run.finding_id, action, f"{run.workflow}: {step['name']}")
    run = transaction.change(workflow_runs, run_id, state=becomes, due_at=transaction.now, steps=steps)
    return as_record(run, WorkflowRun)


def _cancel_unapproved(transaction: Transaction, finding_id: str) -> None:
    for run in transaction.rows(workflow_runs, finding_id=finding_id, state="awaiting_approval"):
        transaction.change(workflow_runs, run.id, state="cancelled")
        transaction.audit(finding_id, "run cancelled", "the finding is resolved", run.workflow)
