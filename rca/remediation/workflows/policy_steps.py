"""The workflow steps that change the policy. Each can be repeated without a second effect."""

from datetime import datetime, timedelta

import sqlalchemy as sa

from rca.remediation.policy import changes as policy
from rca.remediation.records import ToolPolicy
from rca.remediation.tables import Row, add, digest, experiments
from rca.remediation.workflows.definitions import FallBack, StartExperiment


def freeze(connection: sa.Connection, run: Row, finding: Row, now: datetime) -> str:
    for tool in run.subjects:
        policy.make(
            connection,
            now,
            run.workflow,
            key=digest("freeze", finding.id, finding.episode, tool),
            kind="freeze",
            tool=tool,
            finding_id=finding.id,
            summary=f"Freeze the weight of {tool}",
            content={},
        )
    return f"froze the weight of {', '.join(run.subjects)}"


def start_experiment(connection: sa.Connection, step: StartExperiment, run: Row, finding: Row, now: datetime) -> str:
    tool = run.subjects[0]
    served = policy.current(connection, now)
    for other in served.experiments:
        if other.subject == tool and other.state == "running":
            return f"experiment {other.id} on {tool} is already running"
    key = digest("experiment", finding.id, finding.episode)
    weight = served.tools.get(tool, ToolPolicy()).weight * step.factor
    summary = f"Try weight {weight:g} for {tool} on {step.share:.0%} of users"
    made = policy.make(
        connection,
        now,
        run.workflow,
        key=key,
        kind="experiment",
        tool=tool,
        finding_id=finding.id,
        summary=summary,
        content={"experiment": key},
    )
    if not made:
        return f"experiment {key} has already been run"
    add(
        connection,
        experiments,
        id=key,
        subject=tool,
        state="running",
        share=step.share,
        weights={tool: weight},
        tools=[tool, *finding.evidence.get("rivals", [])],
        finding_id=finding.id,
        # The detectors' time, by which it is also read; the two differ only when detectors are run by hand.
        started_at=finding.as_of,
        expires_at=finding.as_of + timedelta(days=step.days),
    )
    return f"started experiment {key}"


def fall_back(connection: sa.Connection, step: FallBack, run: Row, finding: Row, now: datetime) -> str:
    duration = timedelta(minutes=step.minutes)
    if finding.as_of + duration <= now:
        return "made no fallback, since the evidence is older than the fallback would last"
    tools = [tool for tool in run.subjects if tool != step.use]
    for tool in tools:
        for number, where in enumerate(_affected(finding)):
            cohort = ", ".join(f"{name}={value}" for name, value in where.items()) or "everyone"
            policy.make(
                connection,
                now,
                run.workflow,
                key=digest("fallback", finding.id, finding.episode, tool, number),
                kind="fallback",
                tool=tool,
                finding_id=finding.id,
                summary=f"Use {step.use} in place of {tool} for {cohort}",
                content={"use": step.use, "where": where},
                until=now + duration,
            )
    return f"{step.use} stands in for {', '.join(tools) or 'no tool'} for {step.minutes:g} minutes"


def _affected(finding: Row) -> list[dict[str, str]]:
    """The incident's cohorts, or everyone if most of the trouble lies outside them."""
    evidence = finding.evidence
    cohorts = evidence.get("cohorts", [])
    trouble = evidence.get("slow_calls") or evidence.get("failures", 0)
    if cohorts and 2 * sum(cohort["failures"] for cohort in cohorts) >= trouble:
        return [cohort["where"] for cohort in cohorts]
    return [{}]
