"""The governance board for routing rules, and experiments with the other changes of policy."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from rca.server.dependencies import ServiceDep
from rca.server.web.page import ACTOR, page, redirect

router = APIRouter(include_in_schema=False)

_SNOOZE = timedelta(days=30)


@router.get("/rules")
def rules_page(request: Request, service: ServiceDep) -> Response:
    board = service.governance.board(datetime.now(UTC))
    rules = sorted(board, key=lambda rule: (rule.status != "suspected_dormant", rule.status == "retired"))
    return page(request, "rules.html", rules=rules, snooze_days=_SNOOZE.days)


@router.post("/rules")
def change_rule(
    service: ServiceDep, name: Annotated[str, Form()], action: Annotated[Literal["keep", "snooze", "retire"], Form()]
) -> Response:
    governance = service.governance
    match action:
        case "keep":
            governance.keep(name, actor=ACTOR)
        case "snooze":
            governance.snooze(name, datetime.now(UTC) + _SNOOZE, actor=ACTOR)
        case "retire":
            governance.retire(name, actor=ACTOR)
    return redirect("/rules")


@router.get("/experiments")
def experiments_page(request: Request, service: ServiceDep) -> Response:
    return page(
        request,
        "experiments.html",
        experiments=service.experiments.items(),
        changes=service.policy.changes(),
        policy=service.policy.current(),
    )


@router.post("/experiments")
def change_policy(
    service: ServiceDep,
    target: Annotated[str, Form()],
    action: Annotated[Literal["promote", "roll_back", "undo"], Form()],
) -> Response:
    match action:
        case "promote":
            service.experiments.promote(target, actor=ACTOR)
        case "roll_back":
            service.experiments.roll_back(target, actor=ACTOR)
        case "undo":
            service.policy.undo(target, actor=ACTOR)
    return redirect("/experiments")
