"""The policy served to agents: what the changes still in force add up to."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from rca.model.errors import Conflict
from rca.remediation import audit
from rca.remediation.records import ChangeKind, Clock, Fallback, Policy, PolicyChange, ServedExperiment, ToolPolicy
from rca.remediation.tables import (
    Row,
    add,
    as_record,
    change,
    changing,
    experiments,
    find,
    findings,
    policy_changes,
    require,
    storable,
)

ENDED_EXPERIMENTS_SERVED = 50


class Policies:
    def __init__(self, state: sa.Engine, clock: Clock) -> None:
        self._state = state
        self._clock = clock

    def current(self) -> Policy:
        with self._state.connect() as connection:
            return current(connection, self._clock())

    def changes(self, limit: int = 500) -> list[PolicyChange]:
        """Newest first."""
        with self._state.connect() as connection:
            rows = connection.execute(sa.select(policy_changes).order_by(policy_changes.c.position.desc()).limit(limit))
            return [_shown(row, self._clock()) for row in rows]

    def undo(self, change_id: str, actor: str = "api") -> PolicyChange:
        now = self._clock()
        with changing(self._state) as connection:
            made = require(connection, policy_changes, change_id)
            if made.state == "undone":
                return _shown(made, now)
            if not _in_force(made, now):
                raise Conflict(f"Policy change {change_id} has already ended, so there is nothing to undo.")
            made = end(connection, made, now, actor, "undone")
            if made.kind in ("experiment", "weights"):
                change(connection, experiments, made.content["experiment"], state="rolled_back", ended_at=now)
                release(connection, made.finding_id, now)
            return _shown(made, now)


def current(connection: sa.Connection, now: datetime) -> Policy:
    # One statement, so that the version always belongs to the content.
    query = sa.select(
        policy_changes, experiments.c.state.label("experiment_state"), experiments.c.share, experiments.c.weights
    ).outerjoin(experiments, experiments.c.id == policy_changes.c.id)
    policy = Policy(version=0, tools={}, experiments=[], fallbacks=[])
    for made in connection.execute(query.order_by(policy_changes.c.position)):
        in_force = _in_force(made, now)
        # Each change counts once when made and once when over, so the version only ever grows.
        policy.version += 1 if in_force else 2
        if made.kind == "experiment":
            policy.experiments.append(as_record(made, ServedExperiment, subject=made.tool, state=made.experiment_state))
        elif made.kind == "freeze":
            policy.tools.setdefault(made.tool, ToolPolicy()).frozen |= in_force
        elif made.kind == "weights":
            tool = policy.tools.setdefault(made.tool, ToolPolicy())
            tool.weight = made.content["weight"] if in_force else tool.weight
        elif in_force:
            policy.fallbacks.append(as_record(made, Fallback, **made.content))
    recent = len(policy.experiments) - ENDED_EXPERIMENTS_SERVED
    policy.experiments = [
        experiment for at, experiment in enumerate(policy.experiments) if at >= recent or experiment.state == "running"
    ]
    return policy


def make(
    connection: sa.Connection,
    now: datetime,
    actor: str,
    *,
    key: str,
    kind: ChangeKind,
    tool: str,
    finding_id: str,
    summary: str,
    content: dict[str, Any],
    until: datetime | None = None,
) -> bool:
    """False if this change was made before, even if it has been undone since."""
    if find(connection, policy_changes, key) is not None:
        return False
    position = connection.execute(sa.select(sa.func.count()).select_from(policy_changes)).scalar_one()
    described = {"kind": kind, "tool": storable(tool), "summary": storable(summary), "content": content, "until": until}
    add(
        connection,
        policy_changes,
        id=key,
        position=position,
        state="active",
        finding_id=finding_id,
        made_at=now,
        **described,
    )
    audit.record(connection, now, finding_id, actor, "policy changed", summary)
    return True


def end(connection: sa.Connection, made: Row, now: datetime, actor: str, state: str = "ended") -> Row:
    audit.record(connection, now, made.finding_id, actor, f"policy change {state}", made.summary)
    return change(connection, policy_changes, made.id, state=state, ended_at=now)


def release(connection: sa.Connection, finding_id: str, now: datetime) -> None:
    """Lift a resolved finding's freeze, unless an experiment still needs its control arm to stand still.

    A fallback runs out by itself: it makes the failures stop, so their end is no sign that the tool is well.
    """
    if require(connection, findings, finding_id).state != "resolved":
        return
    own = sa.select(policy_changes).where(policy_changes.c.finding_id == finding_id, policy_changes.c.state == "active")
    active = connection.execute(own).all()
    if not any(made.kind == "experiment" for made in active):
        for made in active:
            if made.kind == "freeze":
                end(connection, made, now, "toolrca")


def _in_force(made: Row, now: datetime) -> bool:
    return made.state == "active" and (made.until is None or now < made.until)


def _shown(made: Row, now: datetime) -> PolicyChange:
    if made.state == "active" and not _in_force(made, now):
        return as_record(made, PolicyChange, state="ended", ended_at=made.until)
    return as_record(made, PolicyChange)
