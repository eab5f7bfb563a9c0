"""Workflow runs. A run is written in the transaction that changes its finding, so none is lost or made twice."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

import msgspec
import sqlalchemy as sa

from rca.model.deployment import Deployment
from rca.model.errors import BadInput, Conflict
from rca.remediation.database import Database, Transaction
from rca.remediation.destinations.base import Destination
from rca.remediation.findings.scope import EVERYWHERE, findings_within
from rca.remediation.records import Event, RunState, StepProgress, WorkflowRun
from rca.remediation.tables import Row, as_record, deliveries, disabled_destinations, findings, matching, workflow_runs
from rca.remediation.workflows.definitions import Send, Step, WorkflowBook
from rca.remediation.workflows.planning import RunPlan, plans_for
from rca.storage.selection import Selection

BEGINNINGS = ("opened", "reopened")


class Outcome(msgspec.Struct):
    """How one try at a step ended. After `waiting` and `retry` it is tried again, no sooner than in `seconds`.

    A `retry` is a failure and uses up one of the step's attempts; with `waiting`, nothing went wrong.
    """

    kind: Literal["done", "skipped", "failed", "waiting", "retry"]
    detail: str
    seconds: float = 0


class Runs:
    def __init__(self, database: Database, workflows: WorkflowBook, destinations: Mapping[str, Destination]) -> None:
        self._database = database
        self._workflows = workflows
        self._destinations = destinations

    def items(
        self, finding_id: str | None = None, state: str | None = None, limit: int = 500, where: Selection = EVERYWHERE
    ) -> list[WorkflowRun]:
        query = sa.select(workflow_runs).where(*matching(workflow_runs, finding_id=finding_id, state=state))
        query = query.where(*findings_within(self._database, where, workflow_runs.c.finding_id))
        return self._database.records(query.order_by(workflow_runs.c.id.desc()).limit(limit), WorkflowRun)

    def stalled(self, where: Selection = EVERYWHERE) -> list[WorkflowRun]:
        """The runs that wait for approval, have failed or are being tried again, while their news is still current."""
        run = workflow_runs.c
        query = sa.select(workflow_runs).join(findings, findings.c.id == run.finding_id)
        is_current = (run.episode == findings.c.episode) & (
            (findings.c.state != "resolved") | (run.event == "resolved")
        )
        query = query.where(run.state.in_(["awaiting_approval", "due"]) | ((run.state == "failed") & is_current))
        query = query.where(*findings_within(self._database, where, run.finding_id)).order_by(run.id)
        return [
            each
            for each in self._database.records(query, WorkflowRun)
            if each.state != "due" or any(step.state == "waiting" and step.attempts for step in each.steps)
        ]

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

    def begin(
        self,
        transaction: Transaction,
        finding: Row,
        event: Event,
        dry_run: bool = False,
        answered: Sequence[Deployment] = (),
    ) -> list[Row]:
        """Starts a run of each workflow that answers the finding.

        An opening or reopening gets every step. Later news gets only the `send` steps, without approval. When a finding
        spreads beyond the `answered` deployments, it opens for whoever those did not concern.
        """
        if event == "resolved":
            _cancel_unapproved(transaction, finding.id)
        workflows = self._workflows.current()
        plans = plans_for(finding, workflows, self._destinations)
        if event not in BEGINNINGS:
            plans = self._for_later_news(transaction, finding, event, plans)
        gates = {
            step.to: name
            for name, plan in plans.items()
            for step in plan.steps
            if isinstance(step, Send) and step.approval and not plan.dry_run
        }
        if answered:
            plans = plans_for(finding, workflows, self._destinations, answered)
        begun = []
        for name, plan in plans.items():
            is_dry = dry_run or plan.dry_run
            steps = [_first_progress(step, gates, is_dry) for step in plan.steps]
            values = _new_run(plan.steps, steps, transaction.now) | {"workflow": name, "event": event}
            values |= {"subjects": plan.subjects, "deployments": msgspec.to_builtins(plan.deployments)}
            if is_dry:
                for step in steps:
                    transaction.audit(finding.id, "dry run", step.detail, name)
            values |= {"finding_id": finding.id, "episode": finding.episode, "dry_run": is_dry}
            begun.append(transaction.add(workflow_runs, **values))
        return begun

    def _for_later_news(
        self, transaction: Transaction, finding: Row, event: Event, plans: dict[str, RunPlan]
    ) -> dict[str, RunPlan]:
        """The plans, cut down to their `send` steps."""
        cut, covered = {}, set()
        for name, plan in plans.items():
            sends = [step for step in plan.steps if isinstance(step, Send)]
            if event == "acknowledged":
                sends = [step for step in sends if self._destinations[step.to].PAGES]
            if sends:
                cut[name] = msgspec.structs.replace(plan, steps=[_approved(step) for step in sends])
                covered |= set() if plan.dry_run else {step.to for step in sends}
        if event == "resolved":
            # Whoever heard of the beginning hears of the end, even if the workflow or the finding's tools have changed.
            for sent in transaction.rows(deliveries, finding_id=finding.id):
                destination = self._destinations.get(sent.destination)
                if destination and not destination.STARTS_JOBS and awaits_end(sent) and sent.destination not in covered:
                    cut[f"end/{sent.destination}"] = RunPlan([Send(to=sent.destination)])
        return cut

    def dry_run(self, finding_id: str) -> list[WorkflowRun]:
        """What the workflows in force would do if this finding opened now."""
        with self._database.changing() as transaction:
            begun = self.begin(transaction, transaction.require(findings, finding_id), "opened", dry_run=True)
        return [as_record(run, WorkflowRun) for run in begun]

    def approve(self, run_id: int, actor: str = "api", step: int | None = None) -> WorkflowRun:
        """`step` is the number of the step that the person saw, so that a late click cannot decide the next one."""
        with self._database.changing(actor) as transaction:
            run = _stopped(transaction, run_id, "awaiting_approval", step)
            return _decide(transaction, run, "due", "step approved", approved_by=actor)

    def reject(self, run_id: int, actor: str = "api", step: int | None = None) -> WorkflowRun:
        """Neither the step nor those after it are run."""
        with self._database.changing(actor) as transaction:
            run = _stopped(transaction, run_id, "awaiting_approval", step)
            return _decide(transaction, run, "cancelled", "step rejected", state="rejected")

    def retry(self, run_id: int, actor: str = "api", step: int | None = None) -> WorkflowRun:
        """Go on from the step that failed. This also enables a webhook that had answered 410."""
        with self._database.changing(actor) as transaction:
            run = _stopped(transaction, run_id, "failed", step)
            names = [planned.to for planned in plan_of(run) if isinstance(planned, Send)]
            enable = sa.delete(disabled_destinations).where(disabled_destinations.c.destination.in_(names))
            transaction.connection.execute(enable)
            return _decide(transaction, run, "due", "step retried", state="waiting", attempts=0)

    def dismiss(self, run_id: int, actor: str = "api", step: int | None = None) -> WorkflowRun:
        """Give up a run that failed, so that it no longer asks for a person."""
        with self._database.changing(actor) as transaction:
            return _decide(transaction, _stopped(transaction, run_id, "failed", step), "cancelled", "run dismissed")


def hold(transaction: Transaction, run: Row, step: Send, until: datetime) -> None:
    """Moves a silenced delivery into a run of its own, which is due when the silence ends."""
    same = {name: getattr(run, name) for name in ("workflow", "finding_id", "episode", "event", "subjects")}
    values = _new_run([_approved(step)], [StepProgress(step.name)], transaction.now)
    transaction.add(workflow_runs, **values | same | {"held": True, "due_at": until})


def reschedule_held(transaction: Transaction, finding_id: str, until: datetime) -> None:
    for run in transaction.rows(workflow_runs, finding_id=finding_id, held=True, state="due"):
        transaction.change(workflow_runs, run.id, due_at=until)


def is_outdated(run: Row, finding: Row) -> bool:
    """Whether the episode that the run answers has ended."""
    return bool(finding.state == "resolved" or finding.episode != run.episode)


def awaits_end(sent: Row) -> bool:
    """Whether a destination has heard, or may have heard, of a beginning and not of its end."""
    return bool((sent.episode and not sent.ended) or sent.unanswered_since)


def plan_of(run: Row) -> list[Step]:
    return msgspec.convert(run.plan, list[Step])


def progress_of(run: Row) -> list[StepProgress]:
    return msgspec.convert(run.steps, list[StepProgress])


def _new_run(plan: list[Step], steps: list[StepProgress], now: datetime) -> dict[str, Any]:
    state = "due" if any(step.state == "waiting" for step in steps) else "done"
    written = {"plan": msgspec.to_builtins(plan), "steps": msgspec.to_builtins(steps)}
    return written | {"state": state, "created_at": now, "due_at": now}


def _first_progress(step: Step, gates: Mapping[str, str], is_dry: bool) -> StepProgress:
    """`gates` names, for a destination, a workflow that asks for approval first. No other step may get round that."""
    if isinstance(step, Send) and not step.approval and step.to in gates:
        return StepProgress(step.name, "skipped", f"left to {gates[step.to]}, which asks for approval")
    return StepProgress(step.name, "skipped", _intention(step)) if is_dry else StepProgress(step.name)


def _approved(step: Send) -> Step:
    return msgspec.structs.replace(step, approval=False)


def _intention(step: Step) -> str:
    options = msgspec.structs.asdict(step).items()
    shown = ", ".join(f"{key} {value:g}" for key, value in options if key in ("share", "factor", "days", "minutes"))
    return f"would run: {step.name}{f' ({shown})' if shown else ''}{', after approval' if step.approval else ''}"


def _stopped(transaction: Transaction, run_id: int, expected: RunState, number: int | None) -> Row:
    """The run, provided that it is stopped at the step that a person means."""
    run = transaction.require(workflow_runs, run_id)
    steps, current = progress_of(run), as_record(run, WorkflowRun).current_step
    if number is not None and number != current:
        if not 1 <= number <= len(steps):
            raise BadInput(f"Workflow run {run_id} has no step {number}. Its last step is {len(steps)}.")
        meant = steps[number - 1]
        fate = f"was already approved by {meant.approved_by}" if meant.approved_by else f"is {meant.state}"
        raise Conflict(f"Workflow run {run_id} is not stopped at step {number} ({meant.name}), which {fate}.")
    if run.state != expected or current is None:
        raise Conflict(f"Workflow run {run_id} is {run.state}, and this needs one that is {expected}.")
    if number is None and expected == "awaiting_approval" and any(step.approved_by for step in steps):
        raise Conflict(
            f"An earlier step of workflow run {run_id} is already approved, and it now waits at step {current} "
            f'({steps[current - 1].name}). To decide that one, name it: --step {current}, or {{"step": {current}}}.'
        )
    return run


def _decide(transaction: Transaction, run: Row, becomes: RunState, action: str, **progress: Any) -> WorkflowRun:
    """Applies a person's decision to a stopped run. `progress` is what changes in the step at which it stopped."""
    steps = run.steps
    step = next(step for step in steps if step["state"] in ("waiting", "failed"))
    step.update(progress)
    transaction.audit(run.finding_id, action, f"{run.workflow}: {step['name']}")
    run = transaction.change(workflow_runs, run.id, state=becomes, due_at=transaction.now, steps=steps)
    return as_record(run, WorkflowRun)


def _cancel_unapproved(transaction: Transaction, finding_id: str) -> None:
    for run in transaction.rows(workflow_runs, finding_id=finding_id, state="awaiting_approval"):
        transaction.change(workflow_runs, run.id, state="cancelled")
        transaction.audit(finding_id, "run cancelled", "the finding is resolved", run.workflow)
