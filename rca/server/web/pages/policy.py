"""The governance board for routing rules, and experiments with the other changes of policy."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from rca.remediation.policy.rulings import Ruling
from rca.remediation.policy.sequential import MINIMUM_USERS
from rca.server.dependencies import ServiceDep
from rca.server.deployments import ChosenDep
from rca.server.selection import parse_where
from rca.server.web.page import ACTOR, link_from, page, redirect

router = APIRouter(include_in_schema=False)

_SNOOZE = timedelta(days=30)
_RULINGS: dict[str, Ruling] = {"keep": "kept", "snooze": "snoozed", "retire": "retired"}


@router.get("/rules")
def rules_page(request: Request, service: ServiceDep, where: ChosenDep) -> Response:
    return page(request, "rules.html", rules=service.governance.board(where), snooze_days=_SNOOZE.days)


@router.post("/rules")
def change_rule(
    request: Request,
    service: ServiceDep,
    name: Annotated[str, Form()],
    action: Annotated[Literal["keep", "snooze", "retire"], Form()],
    chosen: ChosenDep,
    own: Annotated[list[str] | None, Form(max_length=2)] = None,
) -> Response:
    """`own` holds the terms for the rule's own deployment, while the URL's say what the page shows."""
    where = parse_where(own) if own else chosen
    until = datetime.now(UTC) + _SNOOZE if action == "snooze" else None
    service.governance.decide(name, _RULINGS[action], until=until, actor=ACTOR, where=where)
    return redirect(link_from(request, "/rules"))


@router.get("/experiments")
def experiments_page(request: Request, service: ServiceDep, where: ChosenDep) -> Response:
    return page(
        request,
        "experiments.html",
        experiments=service.experiments.items(where=where),
        changes=service.policy.changes(where=where),
        policy=service.policy.current(where),
        minimum_users=MINIMUM_USERS,
    )


@router.post("/experiments")
def change_policy(
    request: Request,
    service: ServiceDep,
    target: Annotated[str, Form()],
    action: Annotated[Literal["promote", "roll_back", "undo"], Form()],
) -> Response:
    if action == "undo":
        service.policy.undo(target, ACTOR)
    else:
        service.experiments.end(target, "promoted" if action == "promote" else "rolled_back", ACTOR)
    return redirect(link_from(request, "/experiments"))
