"""Tickets, and the acceptance of a proposed schema."""

from itertools import accumulate
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Form, Request, Response

from rca.detectors.schema_drift.evidence import OutputFieldChange
from rca.server.dependencies import ServiceDep
from rca.server.deployments import ChosenDep
from rca.server.selection import CallsDep
from rca.server.web.page import ACTOR, link_from, page, redirect

router = APIRouter(include_in_schema=False)

SHOWN_BYTES = 200_000


@router.get("/tickets")
def tickets_page(request: Request, service: ServiceDep, where: ChosenDep) -> Response:
    return page(request, "tickets.html", tickets=service.tickets.items(where=where))


@router.get("/tickets/{ticket_id}")
def ticket_page(request: Request, service: ServiceDep, ticket_id: str) -> Response:
    ticket = service.tickets.get(ticket_id)
    changes = msgspec.convert(ticket.changes if ticket.side == "output" else [], list[OutputFieldChange])
    finding = service.findings.get(ticket.finding_id)
    return page(
        request, "ticket.html", ticket=ticket, finding=finding, changes=changes, samples=_fitting(ticket.samples)
    )


@router.post("/tickets")
def ticket_fix(request: Request, service: ServiceDep, calls: CallsDep, problem: Annotated[str, Form()]) -> Response:
    return redirect(link_from(request, "/tickets/", service.ticket_fix(problem, calls, ACTOR).id))


@router.post("/tickets/{ticket_id}")
def change_ticket(
    request: Request,
    service: ServiceDep,
    ticket_id: str,
    action: Annotated[Literal["accept", "reject", "close", "reopen"], Form()],
    version: Annotated[str | None, Form()] = None,
) -> Response:
    tickets = service.tickets
    match action:
        case "accept":
            tickets.accept(ticket_id, version, actor=ACTOR)
        case "reject" | "close":
            tickets.close(ticket_id, action == "reject", version, actor=ACTOR)
        case "reopen":
            tickets.reopen(ticket_id, actor=ACTOR)
    return redirect(link_from(request, "/tickets/", ticket_id))


def _fitting(samples: list[Any]) -> list[Any]:
    sizes = accumulate(len(msgspec.json.encode(sample)) for sample in samples)
    return [sample for sample, size in zip(samples, sizes, strict=True) if size <= SHOWN_BYTES]
