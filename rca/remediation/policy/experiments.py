"""Reads A/B tests of a candidate policy, and ends them."""

from datetime import datetime, timedelta

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from rca.model.deployment import Deployment
from rca.model.errors import Conflict
from rca.remediation.database import Database, Transaction
from rca.remediation.findings.life_cycle import Findings
from rca.remediation.policy.changes import end_change, lift_freezes, made_for, make_change
from rca.remediation.policy.sequential import compare
from rca.remediation.records import Arm, Experiment, ExperimentState, Reading
from rca.remediation.tables import Row, as_record, digest, experiments, findings, policy_changes
from rca.storage.engine import Engine
from rca.storage.measures import GUESSED, RATED
from rca.storage.selection import Selection
from rca.storage.sql import sql

# Users are assigned to arms at random, so each user counts once. Only their first requests are read, so that a user's
# success rate stops changing between readings.
REQUESTS_PER_USER = 20
# The skew detector looks this far back. For so long after a promotion it sees older traffic, which is no relapse.
SKEW_MEMORY = timedelta(days=3)

_PROMOTED = "the candidate policy was promoted"
_WITH_CHANGE = sa.select(experiments, *policy_changes.c["made_at", "service", "environment"]).join(
    policy_changes, policy_changes.c.id == experiments.c.id
)
_ARMS = f"""
SELECT arm, count(), sum(length(firsts)), avg(arrayAvg(request -> request.2, firsts) AS mean), varPop(mean)
FROM (
    SELECT arm, groupArraySorted({REQUESTS_PER_USER})((began, toUInt8(assumeNotNull(success)))) AS firsts
    FROM (
        SELECT max(variant) AS arm, if(max(user_id) = '', trace_id, max(user_id)) AS unit, min(time) AS began,
            coalesce(min(task_success), min(call_success)) AS success
        FROM ($calls UNION ALL $decisions UNION ALL $traces)
        GROUP BY trace_id
        HAVING max(concerned) AND success IS NOT NULL
    )
    GROUP BY arm, unit
)
GROUP BY arm
"""


class Experiments:
    def __init__(self, engine: Engine, database: Database, findings: Findings) -> None:
        self._engine = engine
        self._database = database
        self._findings = findings

    def items(self, limit: int = 500, where: Selection | None = None) -> list[Experiment]:
        query = _WITH_CHANGE.where(made_for(where or Selection()))
        query = query.order_by(experiments.c.state != "running", experiments.c.started_at.desc())
        return self._database.records(query.limit(limit), Experiment)

    def get(self, experiment_id: str) -> Experiment:
        experiment = self._database.require(experiments, experiment_id)
        change = self._database.require(policy_changes, experiment_id)
        return as_record(experiment, Experiment, service=change.service, environment=change.environment)

    def end(self, experiment_id: str, ending: ExperimentState, actor: str = "api") -> Experiment:
        """Promote or roll back by hand, whatever the reading says."""
        with self._database.changing(actor) as transaction:
            experiment = transaction.require(experiments, experiment_id)
            if experiment.state == "running":
                self._end(transaction, experiment, ending, transaction.now)
            elif experiment.state != ending:
                raise Conflict(f"Experiment {experiment_id} has ended as {experiment.state}. See the policy's changes.")
        return self.get(experiment_id)

    def take_back(self, transaction: Transaction, experiment_id: str) -> None:
        """A person has undone the experiment or its promotion. A finding that the promotion resolved is open again."""
        experiment = transaction.require(experiments, experiment_id)
        finding = transaction.require(findings, experiment.finding_id)
        transaction.change(experiments, experiment_id, state="rolled_back", ended_at=transaction.now)
        if experiment.state == "promoted" and finding.no_relapse_until == experiment.ended_at + SKEW_MEMORY:
            transaction.change(findings, finding.id, no_relapse_until=None)
            if finding.resolution == _PROMOTED:
                self._findings.reopen_in(transaction, finding.id)
        lift_freezes(transaction, finding.id)

    def read(self, now: datetime) -> None:
        """Take a look at each running experiment, and end those that are decided or out of time."""
        query = _WITH_CHANGE.where(experiments.c.state == "running", experiments.c.started_at <= now)
        for experiment in self._database.rows(query):
            reading = self._reading(experiment, now)
            with self._database.changing() as transaction:
                if transaction.require(experiments, experiment.id).state != "running":
                    continue
                transaction.change(experiments, experiment.id, reading=msgspec.to_builtins(reading))
                if reading.verdict != "undecided":
                    ending: ExperimentState = "promoted" if reading.verdict == "better" else "rolled_back"
                    self._end(transaction, experiment, ending, now)
                elif now >= experiment.expires_at:
                    self._end(transaction, experiment, "expired", now)

    def _reading(self, experiment: Row, now: datetime) -> Reading:
        # The id picks the rows; the start only bounds the scan, with room for agents' clocks.
        start = min(experiment.started_at, experiment.made_at) - timedelta(hours=1)
        period = Selection(start, now + timedelta(microseconds=1))
        own, tools = replace(period, experiment=experiment.id), experiment.tools
        if experiment.service is not None:
            # An agent that polls without naming itself takes part in other services' experiments too.
            own = own.within(Deployment(experiment.service, experiment.environment))
        request, offered = "trace_id, variant, user_id, time", "hasAny(candidates, $tools)"
        calls = own.select(
            f"{request}, {offered} OR has($tools, tool) AS concerned, task_success",
            f"if({RATED} AND NOT {GUESSED}, toBool(outcome = 'ok'), NULL) AS call_success",
            tools=tools,
        )
        # Decisions are read too, so that a task still counts against an arm in which the model called nothing.
        decisions = own.select(request, offered, "NULL, NULL", view="decisions", tools=tools)
        judged = period.only("task_success IS NOT NULL")
        traces = judged.select("trace_id, '', '', time, 0, task_success, NULL", view="traces")
        query = sql(_ARMS, calls=calls, decisions=decisions, traces=traces)
        arms = {arm: Arm(*figures) for arm, *figures in self._engine.rows(*query)}
        return compare(arms.get("control", Arm()), arms.get("candidate", Arm()))

    def _end(self, transaction: Transaction, experiment: Row, ending: ExperimentState, at: datetime) -> None:
        finding_id = experiment.finding_id
        transaction.change(experiments, experiment.id, state=ending, ended_at=at)
        transaction.audit(finding_id, f"experiment {ending.replace('_', ' ')}", experiment.id)
        change = end_change(transaction, transaction.require(policy_changes, experiment.id))
        place = {"service": change.service, "environment": change.environment}
        if ending == "promoted":
            for tool, weight in experiment.weights.items():
                key, content = digest("weights", experiment.id, tool), {"weight": weight, "experiment": experiment.id}
                summary = f"Set the weight of {tool} to {weight:g} for everyone"
                make_change(transaction, key, "weights", finding_id, tool, summary, content=content, **place)
            self._findings.resolve_in(transaction, finding_id, _PROMOTED, at)
            transaction.change(findings, finding_id, no_relapse_until=at + SKEW_MEMORY)
        lift_freezes(transaction, finding_id)
