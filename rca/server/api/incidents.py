"""Findings as a person on call reads them."""

from fastapi import APIRouter, Response

from rca.detectors.incidents.evidence import IncidentEvidence
from rca.model.deployment import Deployment
from rca.model.errors import NotFound
from rca.queries.incidents import Incident, RankedFinding, incident, ranked, unresolved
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
    """An incident's heatmap, onset, changes and errors, and a failing call beside a similar good one.

    A finding that is no rise against a baseline, such as a tool that never worked, comes as `/incidents` lists it.
    """
    finding = service.findings.get(finding_id)
    if not isinstance(finding.evidence, IncidentEvidence):
        affected, places = finding.evidence.affected_tools() or [finding.subject], finding.deployments or [Deployment()]
        if tool not in (None, *affected) or not any(where.allows(each.where) for each in places):
            raise NotFound("This finding is not about that tool, service and environment. Leave the filter out.")
        return reply(ranked([finding])[0])
    return reply(incident(service.engine, service.contracts, service.policy, finding, tool, where))
