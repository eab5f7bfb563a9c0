"""Built-in tickets."""

from fastapi import APIRouter, Response

from rca.remediation.records import Ticket, TicketState, TicketSummary
from rca.server.api.findings import Limit, Offset, StrictBody
from rca.server.dependencies import ServiceDep
from rca.server.deployments import DeploymentsDep
from rca.server.replies import Listing, documented, reply
from rca.server.selection import CallsDep

router = APIRouter(prefix="/api/v1", tags=["tickets"])


class Decision(StrictBody):
    version: str | None = None
    """The `version` of the ticket as you read it. If it has changed since, the answer is 409."""


class Closing(Decision):
    wont_fix: bool = False


@router.get("/tickets", responses=documented(Listing[TicketSummary]))
def list_tickets(
    service: ServiceDep,
    where: DeploymentsDep,
    state: TicketState | None = None,
    kind: str | None = None,
    finding_id: str | None = None,
    limit: Limit = 1000,
    offset: Offset = 0,
) -> Response:
    """Open first, and among those the ones in production; then newest first."""
    return reply(Listing(service.tickets.items(state, kind, finding_id, limit, offset, where)))


@router.post("/problems/{problem_id}/ticket", responses=documented(Ticket))
def ticket_fix(service: ServiceDep, calls: CallsDep, problem_id: str) -> Response:
    """Make a ticket of the problem's fix, and start the workflows. Asking again gives the same ticket."""
    return reply(service.ticket_fix(problem_id, calls))


@router.get("/tickets/{ticket_id}", responses=documented(Ticket))
def get_ticket(service: ServiceDep, ticket_id: str) -> Response:
    return reply(service.tickets.get(ticket_id))


@router.post("/tickets/{ticket_id}/accept", responses=documented(Ticket))
def accept_ticket(service: ServiceDep, ticket_id: str, decision: Decision | None = None) -> Response:
    """Make the proposed schema the tool's contract, and resolve the finding."""
    return reply(service.tickets.accept(ticket_id, (decision or Decision()).version))


@router.post("/tickets/{ticket_id}/close", responses=documented(Ticket))
def close_ticket(service: ServiceDep, ticket_id: str, closing: Closing | None = None) -> Response:
    closing = closing or Closing()
    return reply(service.tickets.close(ticket_id, closing.wont_fix, closing.version))


@router.post("/tickets/{ticket_id}/reopen", responses=documented(Ticket))
def reopen_ticket(service: ServiceDep, ticket_id: str) -> Response:
    """Reopen the ticket and its finding. For an accepted ticket, this also restores the earlier schema."""
    return reply(service.tickets.reopen(ticket_id))
