"""Tickets, and the acceptance of a proposed schema."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from rca.queries.contracts import schema_before
from rca.server.dependencies import ServiceDep
from rca.server.web.links import href
from rca.server.web.page import ACTOR, page, redirect

router = APIRouter(include_in_schema=False)


@router.get("/tickets")
def tickets_page(request: Request, service: ServiceDep) -> Response:
    return page(request, "tickets.html", tickets=service.tickets.items())


@router.get("/tickets/{ticket_id}")
def ticket_page(request: Request, service: ServiceDep, ticket_id: str) -> Response:
    ticket = service.tickets.get(ticket_id)
    finding = service.findings.get(ticket.finding_id)
    before = schema_before(service.contracts, ticket)
    return page(request, "ticket.html", ticket=ticket, finding=finding, before=before)


@router.post("/tickets/{ticket_id}")
def change_ticket(
    service: ServiceDep, ticket_id: str, action: Annotated[Literal["accept", "reject", "close", "reopen"], Form()]
) -> Response:
    tickets = service.tickets
    match action:
        case "accept":
            tickets.accept(ticket_id, actor=ACTOR)
        case "reject" | "close":
            tickets.close(ticket_id, wont_fix=action == "reject", actor=ACTOR)
        case "reopen":
            tickets.reopen(ticket_id, actor=ACTOR)
    return redirect(href("/tickets/", ticket_id))
