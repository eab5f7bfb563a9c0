"""The policy served to agents: what the changes still in force add up to."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

import sqlalchemy as sa

from rca.model.deployment import ENVIRONMENT, SERVICE, Deployment, is_production, service_name
from rca.model.errors import Conflict
from rca.remediation.database import SERVICE_ACTOR, Database, Transaction
from rca.remediation.records import ChangeKind, Fallback, Policy, PolicyChange, ServedExperiment, ToolPolicy
from rca.remediation.tables import Row, as_record, digest, experiments, findings, policy_changes, storable
from rca.storage.selection import Selection

ENDED_EXPERIMENTS_SERVED = 50

_ANYWHERE = Selection()


class Policies:
    def __init__(self, database: Database, take_back_experiment: Callable[[Transaction, str], None]) -> None:
        self._database = database
        self._take_back_experiment = take_back_experiment

    def current(self, where: Selection = _ANYWHERE) -> Policy:
        with self._database.state.connect() as connection:
            return current_policy(connection, self._database.clock(), where)

    def changes(self, limit: int = 500, where: Selection = _ANYWHERE) -> list[PolicyChange]:
        """Newest first."""
        query = sa.select(policy_changes).where(made_for(where)).order_by(policy_changes.c.position.desc()).limit(limit)
        return [_shown(row, self._database.clock()) for row in self._database.rows(query)]

    def undo(self, change_id: str, actor: str = "api") -> PolicyChange:
        with self._database.changing(actor) as transaction:
            change, now = transaction.require(policy_changes, change_id), transaction.now
            if change.state == "undone":
                return _shown(change, now)
            if not _in_force(change, now):
                raise Conflict(f"Policy change {change_id} has already ended, so there is nothing to undo.")
            change = end_change(transaction, change, "undone")
            if change.kind in ("experiment", "weights"):
                self._take_back_experiment(transaction, change.content["experiment"])
            return _shown(change, now)


def made_for(where: Selection) -> sa.ColumnElement[bool]:
    """The condition for the changes that count in a deployment which `where` allows."""
    columns = {SERVICE: policy_changes.c.service, ENVIRONMENT: policy_changes.c.environment}

    def has(name: str, value: str) -> sa.ColumnElement[bool]:
        return columns[name] == storable(service_name(value) if name == SERVICE else value)

    wanted = [has(name, value) for name, value in where.where.items() if name in columns]
    unwanted = [~has(name, value) for name, value in where.where_not if name in columns]
    return policy_changes.c.service.is_(None) | sa.and_(sa.true(), *wanted, *unwanted)


def current_policy(connection: sa.Connection, now: datetime, where: Selection) -> Policy:
    """An agent that does not say where it runs may be any service in production, so it is served all of theirs."""
    # This is read in one statement, so that the version always belongs to the content.
    query = sa.select(
        policy_changes, experiments.c.state.label("experiment_state"), experiments.c.share, experiments.c.weights
    ).outerjoin(experiments, experiments.c.id == policy_changes.c.id)
    policy = Policy(version=0, tools={}, experiments=[], fallbacks=[])
    for change in connection.execute(query.where(made_for(where)).order_by(policy_changes.c.position)):
        if ENVIRONMENT not in where.where and not is_production(change.environment):
            continue
        in_force = _in_force(change, now)
        # Each change counts once when made and once when over, so the version only ever grows.
        policy.version += 1 if in_force else 2
        if change.kind == "experiment":
            policy.experiments.append(
                as_record(change, ServedExperiment, subject=change.tool, state=change.experiment_state)
            )
        elif change.kind == "freeze":
            policy.tools.setdefault(change.tool, ToolPolicy()).frozen |= in_force
        elif change.kind == "weights":
            tool = policy.tools.setdefault(change.tool, ToolPolicy())
            tool.weight = change.content["weight"] if in_force else tool.weight
        elif change.kind == "risk":
            # A model fits one router's scores, so an agent that does not say where it runs gets no other service's.
            if in_force and Deployment(change.service, change.environment) == Deployment.of(where.where):
                policy.risk, policy.risk_offsets = change.content["risk"], change.content["risk_offsets"]
        elif in_force:
            fallback = as_record(change, Fallback, **change.content)
            if change.service and SERVICE not in where.where:
                # The router holds a fallback against its own resource, so other services then leave it alone.
                fallback.where = fallback.where | {SERVICE: change.service}
            policy.fallbacks.append(fallback)
    recent = len(policy.experiments) - ENDED_EXPERIMENTS_SERVED
    policy.experiments = [
        experiment for at, experiment in enumerate(policy.experiments) if at >= recent or experiment.state == "running"
    ]
    return policy


def key_in(transaction: Transaction, key: str, deployment: Deployment) -> str:
    """The id of the change with this key in a deployment. One that was made for everyone stands for them all."""
    made = transaction.find(policy_changes, key)
    return key if deployment == Deployment() or (made and made.service is None) else digest(key, deployment)


def made_in(deployment: Deployment) -> dict[str, str]:
    return {"service": storable(deployment.service), "environment": storable(deployment.environment)}


def make_change(
    transaction: Transaction, key: str, kind: ChangeKind, finding_id: str, tool: str, summary: str, **columns: Any
) -> bool:
    """Returns False if the change with this key was made before, even if it has been undone since."""
    if transaction.find(policy_changes, key) is not None:
        return False
    position = transaction.connection.scalar(sa.select(sa.func.count()).select_from(policy_changes))
    columns |= {"kind": kind, "finding_id": finding_id, "tool": storable(tool), "summary": storable(summary)}
    transaction.add(policy_changes, id=key, position=position, state="active", made_at=transaction.now, **columns)
    transaction.audit(finding_id, "policy changed", summary)
    return True


def end_change(transaction: Transaction, change: Row, state: str = "ended", actor: str | None = None) -> Row:
    transaction.audit(change.finding_id, f"policy change {state}", change.summary, actor)
    return transaction.change(policy_changes, change.id, state=state, ended_at=transaction.now)


def lift_freezes(transaction: Transaction, finding_id: str) -> None:
    """Lift a resolved finding's freezes, unless its experiment still needs the control group's weights to stay fixed.

    A fallback is left to run out: it makes the failures stop, so their end is no sign that the tool is well.
    """
    active = partial(transaction.rows, policy_changes, finding_id=finding_id, state="active")
    if transaction.require(findings, finding_id).state == "resolved" and not active(kind="experiment"):
        for freeze in active(kind="freeze"):
            end_change(transaction, freeze, actor=SERVICE_ACTOR)


def _in_force(change: Row, now: datetime) -> bool:
    return change.state == "active" and (change.until is None or now < change.until)


def _shown(change: Row, now: datetime) -> PolicyChange:
    if change.state == "active" and not _in_force(change, now):
        return as_record(change, PolicyChange, state="ended", ended_at=change.until)
    return as_record(change, PolicyChange)
