"""Findings as a person on call reads them."""

from fastapi import APIRouter, Response
from msgspec import Struct

from rca.model.errors import NotFound
from rca.queries.incidents import INCIDENT_DETECTORS, Incident, RankedFinding, incident, unresolved
from rca.server.dependencies import ServiceDep
from rca.server.replies import documented, reply
from rca.server.selection import Tool

router = APIRouter(prefix="/api/v1", tags=["failures"])


class RankedFindings(Struct):
    items: list[RankedFinding]


@router.get("/incidents", responses=documented(RankedFindings))
def get_incidents(service: ServiceDep) -> Response:
    """The unresolved findings: incidents first, by users affected."""
    return reply(RankedFindings(unresolved(service.findings)))


@router.get("/incidents/{finding_id:path}", responses=documented(Incident))
def get_incident(service: ServiceDep, finding_id: str, tool: Tool = None) -> Response:
    """An incident's heatmap, onset, changes and errors, and a failing call beside a similar good one."""
    finding = service.findings.get(finding_id)
    if finding.detector not in INCIDENT_DETECTORS:
        raise NotFound(f"This {finding.detector} finding is not an incident. Read it at /api/v1/findings/{{id}}.")
    return reply(incident(service.engine, service.contracts, service.policy, finding, tool))
