"""Findings as a person on call reads them."""

from fastapi import APIRouter, Response

from rca.queries.incidents import Incident, RankedFinding, incident, unresolved
from rca.server.dependencies import ServiceDep
from rca.server.deployments import DeploymentsDep
from rca.server.replies import Listing, documented, reply
from rca.server.selection import Tool

router = APIRouter(prefix="/api/v1", tags=["failures"])


@router.get("/incidents", responses=documented(Listing[RankedFinding]))
def get_incidents(service: ServiceDep, where: DeploymentsDep) -> Response:
    """The unresolved findings: those in production first, and then incidents, by users affected."""
    return reply(Listing(unresolved(service.findings, where)))


@router.get("/incidents/{finding_id:path}", responses=documented(Incident))
def get_incident(service: ServiceDep, finding_id: str, where: DeploymentsDep, tool: Tool = None) -> Response:
    """An incident's heatmap, onset, changes and errors, and a failing call beside a similar good one."""
    finding = service.findings.get(finding_id)
    return reply(incident(service.engine, service.contracts, service.policy, finding, tool, where))
