"""Findings: the list, one in depth, and what a person can do about it."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from rca.detectors.incidents.evidence import IncidentEvidence
from rca.model.taxonomy import Scope
from rca.queries.incidents import incident, ranked
from rca.server.dependencies import ServiceDep
from rca.server.selection import BlankIsNone, Tool
from rca.server.web.links import Links, href
from rca.server.web.page import ACTOR, page, redirect
from rca.storage.selection import Selection

router = APIRouter(include_in_schema=False)


@router.get("/incidents")
def incidents_page(request: Request, service: ServiceDep) -> Response:
    return page(request, "incidents.html", findings=ranked(service.findings.items()))


@router.get("/incidents/{finding_id:path}")
def incident_page(
    request: Request,
    service: ServiceDep,
    finding_id: str,
    tool: Tool = None,
    scope: Annotated[Scope | None, BlankIsNone] = None,
) -> Response:
    finding = service.findings.get(finding_id)
    response = {
        "finding": finding,
        "silenced": finding.silenced_until is not None,
        "runs": service.runs.items(finding_id=finding.id),
        "tickets": service.tickets.items(finding_id=finding.id),
        "history": service.findings.history(finding.id),
    }
    if not isinstance(finding.evidence, IncidentEvidence):
        return page(request, "finding.html", 200, **response)
    found = incident(service.engine, service.contracts, service.policy, finding, tool)
    context = Selection(found.lead_in, found.end, found.tool, found.where)
    return page(
        request,
        "incident.html",
        200,
        incident=found,
        scope=scope,
        links=Links(
            href("/incidents/", finding.id), {"tool": tool}, Selection(found.start, found.end, found.tool, found.where)
        ),
        context_links=Links(href("/tools/", found.tool), {"from": context.start}, context),
        **response,
    )


@router.post("/incidents/{finding_id:path}")
def change_finding(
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
    return redirect(href("/incidents/", finding_id))


@router.post("/workflow-runs")
def change_run(
    service: ServiceDep,
    run_id: Annotated[int, Form(ge=0, lt=2**31)],
    finding_id: Annotated[str, Form()],
    action: Annotated[Literal["approve", "reject", "retry"], Form()],
    step: Annotated[int | None, Form(ge=1)] = None,
) -> Response:
    decisions = {"approve": service.runs.approve, "reject": service.runs.reject, "retry": service.runs.retry}
    decisions[action](run_id, ACTOR, step)
    return redirect(href("/incidents/", finding_id) + "#response")
