"""Reads A/B tests of a candidate policy, and ends them."""

from datetime import datetime, timedelta

import msgspec
import sqlalchemy as sa

from rca.model.errors import Conflict
from rca.remediation import audit
from rca.remediation.findings.life_cycle import Findings
from rca.remediation.policy import changes as policy
from rca.remediation.policy.sequential import compare
from rca.remediation.records import Arm, Clock, Experiment, ExperimentState, Reading
from rca.remediation.tables import (
    Row,
    as_record,
    change,
    changing,
    digest,
    experiments,
    findings,
    policy_changes,
    require,
)
from rca.storage.engine import Engine

# Users are what is randomised, so each counts once. Capping their requests lets each user's value settle.
REQUESTS_PER_USER = 20
# The skew detector looks this far back, so until then it sees the traffic from before a promotion.
SKEW_MEMORY = timedelta(days=3)

_PERIOD = "time >= {start:DateTime64(9, 'UTC')} AND time <= {end:DateTime64(9, 'UTC')}"
_IN_EXPERIMENT = f"{_PERIOD} AND experiment = {{id:String}}"
_OFFERED = "hasAny(candidates, {tools:Array(String)})"
# Decisions are read as well as calls: a policy under which the model calls nothing must not escape its failed tasks.
_ARMS = f"""
SELECT arm, count(), sum(length(firsts)), avg(arrayAvg(request -> request.2, firsts) AS mean), varPop(mean)
FROM (
    SELECT arm, groupArraySorted({REQUESTS_PER_USER})((began, toUInt8(assumeNotNull(success)))) AS firsts
    FROM (
        SELECT max(variant) AS arm, if(max(user_id) = '', trace_id, max(user_id)) AS unit, min(time) AS began,
            coalesce(min(task_success), min(call_success)) AS success
        FROM (
            SELECT trace_id, variant, user_id, time, {_OFFERED} OR has({{tools:Array(String)}}, tool) AS concerned,
                task_success, if(outcome IN ('ok', 'failed'), toBool(outcome = 'ok'), NULL) AS call_success
            FROM calls WHERE {_IN_EXPERIMENT}
            UNION ALL
            SELECT trace_id, variant, user_id, time, {_OFFERED}, NULL, NULL FROM decisions WHERE {_IN_EXPERIMENT}
            UNION ALL
            SELECT trace_id, '', '', time, 0, task_success, NULL FROM traces
            WHERE {_PERIOD} AND task_success IS NOT NULL
        )
        GROUP BY trace_id
        HAVING max(concerned) AND success IS NOT NULL
    )
    GROUP BY arm, unit
)
GROUP BY arm
"""


class Experiments:
    def __init__(self, engine: Engine, state: sa.Engine, clock: Clock, findings: Findings) -> None:
        self._engine = engine
        self._state = state
        self._clock = clock
        self._findings = findings

    def items(self, limit: int = 500) -> list[Experiment]:
        query = sa.select(experiments).order_by(experiments.c.state != "running", experiments.c.started_at.desc())
        with self._state.connect() as connection:
            return [as_record(row, Experiment) for row in connection.execute(query.limit(limit))]

    def get(self, experiment_id: str) -> Experiment:
        with self._state.connect() as connection:
            return as_record(require(connection, experiments, experiment_id), Experiment)

    def promote(self, experiment_id: str, actor: str = "api") -> Experiment:
        return self._end_by_hand(experiment_id, "promoted", actor)

    def roll_back(self, experiment_id: str, actor: str = "api") -> Experiment:
        return self._end_by_hand(experiment_id, "rolled_back", actor)

    def read(self, now: datetime) -> None:
        """Take a look at each running experiment, and end those that are decided or out of time."""
        query = (
            sa.select(experiments, policy_changes.c.made_at)
            .join(policy_changes, policy_changes.c.id == experiments.c.id)
            .where(experiments.c.state == "running", experiments.c.started_at <= now)
        )
        with self._state.connect() as connection:
            running = connection.execute(query).all()
        for experiment in running:
            reading = self._reading(experiment, now)
            with changing(self._state) as connection:
                if require(connection, experiments, experiment.id).state != "running":
                    continue
                change(connection, experiments, experiment.id, reading=msgspec.to_builtins(reading))
                if reading.verdict != "undecided":
                    ending: ExperimentState = "promoted" if reading.verdict == "better" else "rolled_back"
                    self._end(connection, experiment, ending, "toolrca", now)
                elif now >= experiment.expires_at:
                    self._end(connection, experiment, "expired", "toolrca", now)

    def _reading(self, experiment: Row, now: datetime) -> Reading:
        # The id picks the rows; the start only bounds the scan, with room for agents' clocks.
        start = min(experiment.started_at, experiment.made_at) - timedelta(hours=1)
        params = {"id": experiment.id, "tools": experiment.tools, "start": start, "end": now}
        arms = {arm: Arm(*figures) for arm, *figures in self._engine.rows(_ARMS, params)}
        return compare(arms.get("control", Arm()), arms.get("candidate", Arm()))

    def _end_by_hand(self, experiment_id: str, ending: ExperimentState, actor: str) -> Experiment:
        with changing(self._state) as connection:
            experiment = require(connection, experiments, experiment_id)
            if experiment.state == "running":
                self._end(connection, experiment, ending, actor, self._clock())
            elif experiment.state != ending:
                raise Conflict(f"Experiment {experiment_id} has ended as {experiment.state}. See the policy's changes.")
        return self.get(experiment_id)

    def _end(
        self, connection: sa.Connection, experiment: Row, ending: ExperimentState, actor: str, at: datetime
    ) -> None:
        now = self._clock()
        finding_id = experiment.finding_id
        change(connection, experiments, experiment.id, state=ending, ended_at=at)
        audit.record(connection, now, finding_id, actor, f"experiment {ending.replace('_', ' ')}", experiment.id)
        policy.end(connection, require(connection, policy_changes, experiment.id), now, actor)
        if ending == "promoted":
            for tool, weight in experiment.weights.items():
                policy.make(
                    connection,
                    now,
                    actor,
                    key=digest("weights", experiment.id, tool),
                    kind="weights",
                    tool=tool,
                    finding_id=finding_id,
                    summary=f"Set the weight of {tool} to {weight:g} for everyone",
                    content={"weight": weight, "experiment": experiment.id},
                )
            self._findings.resolve_in(connection, finding_id, actor, "the candidate policy was promoted", at)
            change(connection, findings, finding_id, no_relapse_until=at + SKEW_MEMORY)
        policy.release(connection, finding_id, now)
