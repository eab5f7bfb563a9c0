"""Findings ranked for a person on call, and the calls behind an incident."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from difflib import SequenceMatcher

from msgspec import Struct, field
from msgspec.structs import replace

from rca.analysis.changes import Change
from rca.analysis.explanation import Explanation, explain, recoveries
from rca.analysis.heatmap.cells import Heatmap, heatmap
from rca.analysis.problems.ranking import ranked_problems
from rca.analysis.problems.records import Problem
from rca.contracts.registry import ContractRegistry
from rca.detectors.incidents.evidence import IncidentEvidence, IncidentPart, of_parts
from rca.model.deployment import Deployment
from rca.model.errors import NotFound
from rca.queries.calls import JudgedCall, first_calls
from rca.queries.timeline import Timeline, timeline
from rca.queries.tools import ToolHealth, tool_health
from rca.remediation.findings.life_cycle import Findings
from rca.remediation.findings.scope import EVERYWHERE, in_production
from rca.remediation.policy.changes import Policies
from rca.remediation.records import Finding
from rca.storage.engine import Engine
from rca.storage.selection import BY_DEPLOYMENT, Selection

_LEAST_LEAD_IN = timedelta(hours=1)
_GOOD_CALLS_COMPARED = 50
_COMPARED_CHARACTERS = 2000


class RankedFinding(Struct):
    finding: Finding
    incident: bool
    users: int | None
    """How many it affects, where the detector counts them."""


class CallContrast(Struct):
    failing: JudgedCall
    good: JudgedCall | None


class Incident(Struct):
    finding: Finding
    tool: str
    deployment: Deployment
    where: dict[str, str]
    """The service and environment of these calls, each only if the tool also ran in another."""
    start: datetime = field(name="from")
    end: datetime = field(name="to")
    lead_in: datetime
    """Where `timeline` and the baseline of `explanation` begin."""
    heatmap: Heatmap
    explanation: Explanation
    """For a latency regression it counts slow calls as failures."""
    health: ToolHealth | None
    changes: list[Change]
    """Those that coincide with the onset, and every change of contract or policy since `lead_in`."""
    timeline: Timeline
    problems: list[Problem]
    comparison: CallContrast | None


def ranked(findings: Iterable[Finding]) -> list[RankedFinding]:
    """Unresolved findings come first. Among them production leads, then the severest incidents, then the most users."""
    items = [
        RankedFinding(finding, True, finding.evidence.users)
        if isinstance(finding.evidence, IncidentEvidence)
        else RankedFinding(finding, _is_critical(finding), None)
        for finding in findings
    ]
    return sorted(items, key=_rank)


def unresolved(findings: Findings, where: Selection = EVERYWHERE) -> list[RankedFinding]:
    return ranked(finding for finding in findings.items(where=where) if finding.state != "resolved")


def recorded_changes(contracts: ContractRegistry, policy: Policies, calls: Selection) -> list[Change]:
    """The changes of contract and policy in the range, which are in the state database rather than in the calls."""
    return [
        Change("contract", str(change.version), change.time, tool=change.tool) for change in contracts.changes(calls)
    ] + [
        Change("policy", change.kind, change.made_at, tool=change.tool)
        for change in policy.changes(where=calls)
        if calls.start <= change.made_at < calls.end and calls.tool in (None, change.tool)
    ]


def parts_of(finding: Finding, within: Selection = EVERYWHERE) -> list[IncidentPart]:
    """The incident's tools in the deployments that `within` allows, worst first."""
    return [
        part for part in _evidence_of(finding).parts_in(finding.deployments) if within.allows(part.deployment.where)
    ]


def _evidence_of(finding: Finding) -> IncidentEvidence:
    if not isinstance(finding.evidence, IncidentEvidence):
        raise NotFound(f"This {finding.detector} finding has no incident analysis. Read it at /api/v1/findings/{{id}}.")
    return finding.evidence


def incident(
    engine: Engine,
    contracts: ContractRegistry,
    policy: Policies,
    finding: Finding,
    tool: str | None = None,
    within: Selection = EVERYWHERE,
    together: bool = False,
) -> Incident:
    """`tool` picks one of the tools that an upstream outage affects; the default is the worst.

    A tool that is affected in several deployments is shown in the worst of those that `within` allows. With
    `together`, the counts are of all the tools and deployments that it allows.
    """
    evidence, parts = _evidence_of(finding), parts_of(finding, within)
    tool = tool or next((name for name in evidence.tools for part in parts if part.tool == name), evidence.tools[0])
    if tool not in evidence.by_tool:
        raise NotFound(f"{tool!r} is not part of this incident. Its tools are {', '.join(evidence.tools)}.")
    # These are the calls that the finding's sentence tells of, so that the two agree.
    start, end = evidence.start, evidence.heatmap.end
    part = next((part for part in parts if part.tool == tool), None)
    if part is None:
        raise NotFound(f"This incident does not affect {tool!r} in a service and environment that `where` allows.")
    context = Selection(start - max(end - start, _LEAST_LEAD_IN), end, tool, as_of=evidence.as_of or within.as_of)
    where = {} if together else _telling_apart(engine, context, part.deployment)
    context = replace(context, tool=None).only(of_parts(parts)) if together else context.narrowed(where=where)
    window = replace(context, start=start)
    recorded = (
        _changes_to(contracts, policy, context, parts) if together else recorded_changes(contracts, policy, context)
    )
    slow_ms = part.figures.baseline.slow_ms
    slow = slow_ms is not None
    measured = replace(window, baseline_range=(context.start, start), slow_ms=slow_ms)
    # These are many short queries, each of which gets one thread.
    with ThreadPoolExecutor(1) as beside:
        explaining = beside.submit(explain, engine, measured, recorded)
        found, recovered = ranked_problems(engine, window), recoveries(engine, measured)
        comparison = compare(engine, window, context, found[0]) if found and not slow else None
        over_time = timeline(engine, context, latency=slow)
        health = None if together else next(iter(tool_health(engine, window)), None)
        is_measured_alike = not slow and window.baseline().start == context.start
        failures = explaining.result().heatmap if is_measured_alike else heatmap(engine, window)
    explanation = explaining.result()
    # A release reaches each tool's calls at another time, and the finding has dated it for them all.
    dated = {(change.kind, change.value): change for change in (*explanation.changes, *evidence.changes)}
    explanation = replace(explanation, changes=list(dated.values()), **recovered)
    return Incident(
        finding=finding,
        tool=tool,
        deployment=part.deployment,
        where=where,
        start=window.start,
        end=window.end,
        lead_in=context.start,
        heatmap=failures,
        explanation=explanation,
        health=health,
        changes=[*explanation.changes, *(change for change in recorded if change not in explanation.changes)],
        timeline=over_time,
        problems=found,
        comparison=comparison,
    )


def _changes_to(
    contracts: ContractRegistry, policy: Policies, calls: Selection, parts: list[IncidentPart]
) -> list[Change]:
    tools = {part.tool for part in parts}
    places = dict.fromkeys(part.deployment for part in parts)
    found = (change for at in places for change in recorded_changes(contracts, policy, calls.within(at)))
    return [change for change in dict.fromkeys(found) if change.tool in tools]


def _telling_apart(engine: Engine, calls: Selection, deployment: Deployment) -> dict[str, str]:
    others = [Deployment(*row).where for row in engine.rows(*calls.select(by=BY_DEPLOYMENT))]
    return {name: value for name, value in deployment.where.items() if any(other[name] != value for other in others)}


def compare(engine: Engine, window: Selection, context: Selection, problem: Problem) -> CallContrast | None:
    """The problem's latest call, and the recent good call of that tool that is most like it."""
    latest = first_calls(engine, problem.calls(window), 1)
    if not latest:
        return None
    good = first_calls(engine, replace(problem.tool_calls(context), outcome="ok"), _GOOD_CALLS_COMPARED)
    return CallContrast(latest[0], _most_like(latest[0], good))


def _most_like(failing: JudgedCall, calls: Sequence[JudgedCall]) -> JudgedCall | None:
    matcher = SequenceMatcher(b=(failing.arguments or "")[:_COMPARED_CHARACTERS])

    def likeness(call: JudgedCall) -> tuple[float, int]:
        matcher.set_seq1((call.arguments or "")[:_COMPARED_CHARACTERS])
        return matcher.quick_ratio(), len(call.dimensions.items() & failing.dimensions.items())

    return max(calls, key=likeness, default=None)


def _is_critical(finding: Finding) -> bool:
    """Whether it is critical, or would be in production."""
    return finding.evidence.severity() == "critical"


def _rank(item: RankedFinding) -> tuple[bool, bool, int, int, float]:
    recency = -item.finding.last_seen.timestamp()
    if item.finding.state == "resolved":
        return True, False, 0, 0, recency
    urgency = item.incident + _is_critical(item.finding)
    return False, not in_production(item.finding.deployments), -urgency, -(item.users or 0), recency
