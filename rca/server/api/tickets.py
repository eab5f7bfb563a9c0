"""Built-in tickets."""

from fastapi import APIRouter, Response

from rca.remediation.records import Ticket, TicketState, TicketSummary
from rca.server.api.findings import Limit, Offset, StrictBody
from rca.server.dependencies import ServiceDep
from rca.server.replies import Listing, documented, reply

router = APIRouter(prefix="/api/v1", tags=["tickets"])


class Closing(StrictBody):
    wont_fix: bool = False


@router.get("/tickets", responses=documented(Listing[TicketSummary]))
def list_tickets(
    service: ServiceDep,
    state: TicketState | None = None,
    kind: str | None = None,
    finding_id: str | None = None,
    limit: Limit = 1000,
    offset: Offset = 0,
) -> Response:
    """Open first, then newest first."""
    return reply(Listing(service.tickets.items(state, kind, finding_id, limit, offset)))


@router.get("/tickets/{ticket_id}", responses=documented(Ticket))
def get_ticket(service: ServiceDep, ticket_id: str) -> Response:
    return reply(service.tickets.get(ticket_id))


@router.post("/tickets/{ticket_id}/accept", responses=documented(Ticket))
def accept_ticket(service: ServiceDep, ticket_id: str) -> Response:
    """Make the proposed schema the tool's contract, and resolve the finding."""
    return reply(service.tickets.accept(ticket_id))


@router.post("/tickets/{ticket_id}/close", responses=documented(Ticket))
def close_ticket(service: ServiceDep, ticket_id: str, closing: Closing | None = None) -> Response:
    return reply(service.tickets.close(ticket_id, closing is not None and closing.wont_fix))


@router.post("/tickets/{ticket_id}/reopen", responses=documented(Ticket))
def reopen_ticket(service: ServiceDep, ticket_id: str) -> Response:
    return reply(service.tickets.reopen(ticket_id))
