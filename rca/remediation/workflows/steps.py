"""The steps that only change our own tables: the ticket and the policy. Repeating one has no second effect."""

from datetime import timedelta

import msgspec

from rca.detectors.incidents.evidence import IncidentEvidence
from rca.detectors.new_problem.evidence import NewProblemEvidence
from rca.detectors.registry import read_evidence
from rca.model.deployment import Deployment
from rca.remediation.database import Transaction
from rca.remediation.findings.scope import deployments_of
from rca.remediation.findings.ticket_sync import open_ticket
from rca.remediation.policy.changes import current_policy, key_in, made_in, make_change
from rca.remediation.records import ToolPolicy
from rca.remediation.tables import Row, digest, experiments, findings, policy_changes
from rca.remediation.workflows.definitions import FallBack, Freeze, OpenTicket, StartExperiment
from rca.remediation.workflows.planning import places_of
from rca.remediation.workflows.runs import Outcome, is_outdated
from rca.storage.selection import Selection


def perform(transaction: Transaction, step: OpenTicket | Freeze | StartExperiment | FallBack, run: Row) -> Outcome:
    finding = transaction.require(findings, run.finding_id)
    if isinstance(step, OpenTicket):
        return Outcome("done", open_ticket(transaction, finding))
    if is_outdated(run, finding):
        return Outcome("skipped", "the finding is over")
    if _rests_on_guesses(finding) and not step.approval:
        return Outcome("skipped", "most of the failures are guesses, which change no policy")
    if isinstance(step, Freeze):
        return Outcome("done", _freeze(transaction, run, finding))
    if isinstance(step, StartExperiment):
        places = _places(run, finding, run.subjects[0])
        done = [_start_experiment(transaction, step, run, finding, place) for place in places]
        return Outcome("done", "; ".join(done))
    return Outcome("done", _fall_back(transaction, step, run, finding))


def _rests_on_guesses(finding: Row) -> bool:
    evidence = read_evidence(finding.detector, finding.evidence)
    if isinstance(evidence, NewProblemEvidence):
        return evidence.guessed
    return isinstance(evidence, IncidentEvidence) and 2 * evidence.heatmap.guessed > evidence.heatmap.failures


def _places(run: Row, finding: Row, tool: str) -> list[Deployment]:
    """The deployments in which the finding is about this tool, and whose policy the run may change."""
    places = places_of(finding).get(tool, deployments_of(finding))
    if run.deployments is None:
        return [place for place in places if place.is_production]
    return [place for place in places if place in msgspec.convert(run.deployments, list[Deployment])]


def _freeze(transaction: Transaction, run: Row, finding: Row) -> str:
    for tool in run.subjects:
        for place in _places(run, finding, tool):
            key = key_in(transaction, digest("freeze", finding.id, finding.episode, tool), place)
            summary = f"Freeze the weight of {tool}"
            make_change(transaction, key, "freeze", finding.id, tool, summary, content={}, **made_in(place))
    return f"froze the weight of {', '.join(run.subjects)}"


def _start_experiment(
    transaction: Transaction, step: StartExperiment, run: Row, finding: Row, place: Deployment
) -> str:
    tool = run.subjects[0]
    # Trying the same weight again could promote it again, against the wish of whoever took it back.
    undone = transaction.rows(policy_changes, finding_id=finding.id, kind="weights", state="undone")
    if any(change.ended_at >= finding.opened_at for change in undone):
        return "started no experiment, since a person has just undone its promotion"
    served = current_policy(transaction.connection, transaction.now, Selection().within(place))
    for other in served.experiments:
        if other.subject == tool and other.state == "running":
            return f"experiment {other.id} on {tool} is already running"
    key = key_in(transaction, digest("experiment", finding.id, finding.episode), place)
    weight = served.tools.get(tool, ToolPolicy()).weight * step.factor
    summary = f"Try weight {weight:g} for {tool} on {step.share:.0%} of users"
    content = {"experiment": key}
    if not make_change(transaction, key, "experiment", finding.id, tool, summary, content=content, **made_in(place)):
        return f"experiment {key} has already been run"
    transaction.add(
        experiments,
        id=key,
        subject=tool,
        state="running",
        share=step.share,
        weights={tool: weight},
        tools=[tool, *read_evidence(finding.detector, finding.evidence).rival_tools()],
        finding_id=finding.id,
        # Readings go by the detectors' time, which differs from the clock only when detectors are run by hand.
        started_at=finding.as_of,
        expires_at=finding.as_of + timedelta(days=step.days),
    )
    return f"started experiment {key}"


def _fall_back(transaction: Transaction, step: FallBack, run: Row, finding: Row) -> str:
    now, duration = transaction.now, timedelta(minutes=step.minutes)
    if finding.as_of + duration <= now:
        return "made no fallback, since the evidence is older than the fallback would last"
    tools = [tool for tool in run.subjects if tool != step.use]
    for tool in tools:
        for number, where in enumerate(read_evidence(finding.detector, finding.evidence).affected_cohorts() or [{}]):
            cohort = ", ".join(f"{name}={value}" for name, value in where.items()) or "everyone"
            summary, content = f"Use {step.use} in place of {tool} for {cohort}", {"use": step.use, "where": where}
            for place in _places(run, finding, tool):
                key = key_in(transaction, digest("fallback", finding.id, finding.episode, tool, number), place)
                columns = {"content": content, "until": now + duration, **made_in(place)}
                make_change(transaction, key, "fallback", finding.id, tool, summary, **columns)
    return f"{step.use} stands in for {', '.join(tools) or 'no tool'} for {step.minutes:g} minutes"
