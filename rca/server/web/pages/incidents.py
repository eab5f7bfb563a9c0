"""Findings: the list, one in depth, and what a person can do about it."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response
from msgspec.structs import replace

from rca.detectors.incidents.evidence import IncidentEvidence
from rca.model.taxonomy import Scope
from rca.queries.incidents import incident, parts_of, ranked
from rca.queries.periods import DEFAULT_LENGTH
from rca.server.dependencies import ServiceDep
from rca.server.deployments import ChosenDep
from rca.server.selection import BlankIsNone, Tool
from rca.server.web.links import Links, href
from rca.server.web.page import ACTOR, link_from, page, redirect, switch_of
from rca.storage.derived import stored_until
from rca.storage.selection import Selection

router = APIRouter(include_in_schema=False)


@router.get("/incidents")
def incidents_page(request: Request, service: ServiceDep, where: ChosenDep) -> Response:
    stalled = [(run, service.findings.get(run.finding_id)) for run in service.runs.stalled(where)]
    return page(request, "incidents.html", findings=ranked(service.findings.items(where=where)), stalled=stalled)


@router.get("/incidents/{finding_id:path}")
def incident_page(
    request: Request,
    service: ServiceDep,
    finding_id: str,
    tool: Tool = None,
    scope: Annotated[Scope | None, BlankIsNone] = None,
) -> Response:
    finding = service.findings.get(finding_id)
    switch = switch_of(request)
    response = {
        "finding": finding,
        "silenced": finding.silenced_until is not None,
        "runs": service.runs.items(finding_id=finding.id),
        "tickets": service.tickets.items(finding_id=finding.id),
        "history": service.findings.history(finding.id),
    }
    if not isinstance(finding.evidence, IncidentEvidence):
        shown = next((at for at in finding.deployments if switch.where.allows(at.where)), finding.deployments[0])
        return page(request, "finding.html", 200, switch, own=switch.only(shown), **response)
    parts = finding.evidence.parts_in(finding.deployments)
    # A link from a notice or a colleague must open, whichever service its reader was looking at.
    is_allowed = any(switch.where.allows(part.deployment.where) for part in parts if tool in (None, part.tool))
    as_of = finding.evidence.as_of or stored_until(service.engine)
    within = replace(switch.where if is_allowed else Selection(), as_of=as_of)
    together = tool is None and len(parts_of(finding, within)) > 1
    found = incident(service.engine, service.contracts, service.policy, finding, tool, within, together)
    own = within if together else within.narrowed(found.tool, found.where | switch.apart(found.deployment))
    given = {"incident": finding.id if together else None, "last": DEFAULT_LENGTH}
    context = own.between(found.lead_in, found.end)
    return page(
        request,
        "incident.html",
        200,
        switch,
        incident=found,
        parts=parts,
        together=together,
        scope=scope,
        links=Links(href("/incidents/", finding.id), given | {"tool": tool}, own.between(found.start, found.end)),
        context_links=Links(
            "/calls" if together else href("/tools/", found.tool), given | {"from": context.start}, context
        ),
        **response,
    )


@router.post("/incidents/{finding_id:path}")
def change_finding(
    request: Request,
    service: ServiceDep,
    finding_id: str,
    action: Annotated[Literal["acknowledge", "silence", "unsilence", "resolve", "reopen"], Form()],
    hours: Annotated[int, Form(ge=1, le=24 * 365)] = 1,
) -> Response:
    findings = service.findings
    match action:
        case "acknowledge":
            findings.acknowledge(finding_id, actor=ACTOR)
        case "silence":
            findings.silence(finding_id, datetime.now(UTC) + timedelta(hours=hours), actor=ACTOR)
        case "unsilence":
            findings.silence(finding_id, None, actor=ACTOR)
        case "resolve":
            findings.resolve(finding_id, actor=ACTOR)
        case "reopen":
            findings.reopen(finding_id, actor=ACTOR)
    return redirect(link_from(request, "/incidents/", finding_id))


@router.post("/workflow-runs")
def change_run(
    request: Request,
    service: ServiceDep,
    run_id: Annotated[int, Form(ge=0, lt=2**31)],
    action: Annotated[Literal["approve", "reject", "retry", "dismiss"], Form()],
    finding_id: Annotated[str, Form()] = "",
    step: Annotated[int | None, Form(ge=1)] = None,
) -> Response:
    """`finding_id` names the page to go back to, which is otherwise the list."""
    runs = service.runs
    decisions = {"approve": runs.approve, "reject": runs.reject, "retry": runs.retry, "dismiss": runs.dismiss}
    decisions[action](run_id, ACTOR, step)
    return redirect(link_from(request, "/incidents/" if finding_id else "/incidents", finding_id) + "#response")
