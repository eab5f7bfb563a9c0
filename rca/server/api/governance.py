"""The governance board of routing rules."""

from fastapi import APIRouter, Response

from rca.remediation.records import RoutingRule
from rca.server.api.findings import Moment, Note, Remark, StrictBody
from rca.server.dependencies import ServiceDep
from rca.server.deployments import DeploymentsDep, RegisteredForDep
from rca.server.replies import Listing, documented, reply

router = APIRouter(prefix="/api/v1", tags=["governance"])


class RuleRegistration(StrictBody):
    owner: Note = ""
    description: Note = ""
    registered_at: Moment | None = None


class Snooze(Remark):
    until: Moment


@router.get("/routing-rules", responses=documented(Listing[RoutingRule]))
def list_routing_rules(service: ServiceDep, where: DeploymentsDep) -> Response:
    return reply(Listing(service.governance.board(where)))


@router.put("/routing-rules/{name:path}", responses=documented(RoutingRule))
def register_routing_rule(
    service: ServiceDep, name: str, deployment: RegisteredForDep, rule: RuleRegistration | None = None
) -> Response:
    return reply(service.governance.register(name, **(rule or RuleRegistration()).model_dump(), deployment=deployment))


@router.post("/routing-rules/{name:path}/keep", responses=documented(RoutingRule))
def keep_routing_rule(service: ServiceDep, name: str, where: DeploymentsDep, remark: Remark | None = None) -> Response:
    return reply(service.governance.decide(name, "kept", remark.note if remark else "", where=where))


@router.post("/routing-rules/{name:path}/snooze", responses=documented(RoutingRule))
def snooze_routing_rule(service: ServiceDep, name: str, where: DeploymentsDep, snooze: Snooze) -> Response:
    return reply(service.governance.decide(name, "snoozed", snooze.note, snooze.until, where=where))


@router.post("/routing-rules/{name:path}/retire", responses=documented(RoutingRule))
def retire_routing_rule(
    service: ServiceDep, name: str, where: DeploymentsDep, remark: Remark | None = None
) -> Response:
    return reply(service.governance.decide(name, "retired", remark.note if remark else "", where=where))
