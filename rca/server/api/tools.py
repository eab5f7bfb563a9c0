"""The tools' contracts, and the attribution rules in force."""

from datetime import datetime
from typing import Any, Literal

from fastapi import APIRouter, Response
from msgspec import Struct
from msgspec.structs import replace
from pydantic import AwareDatetime, Field

from rca.model.deployment import Deployment
from rca.queries.contracts import ToolContract, ToolSummary, describe_tool, list_tools
from rca.server.api.findings import StrictBody
from rca.server.dependencies import ServiceDep
from rca.server.deployments import DeploymentsDep, RegisteredForDep
from rca.server.replies import Listing, documented, reply
from rca.verdicts.rules.files import RuleSummary, summary_of

router = APIRouter(prefix="/api/v1", tags=["tools"])


class CheckBody(StrictBody):
    name: str
    result_schema: dict[str, Any] | bool = Field(alias="schema", description="A JSON Schema that the result must meet.")
    severity: Literal["warn", "fail"] = "warn"


class ContractBody(StrictBody):
    """A field that is left out keeps its value, and null withdraws it."""

    description: str | None = None
    input_schema: dict[str, Any] | bool | None = None
    output_schema: dict[str, Any] | bool | None = None
    timeout_ms: float | None = Field(None, gt=0, allow_inf_nan=False)
    checks: list[CheckBody] | None = None
    failure_pattern: str | None = Field(None, description="A result that matches this RE2 pattern is an error.")
    success_pattern: str | None = Field(None, description="A result that matches this RE2 pattern is no error.")
    detect_errors: bool | None = Field(None, description="False stops the search for errors in ordinary results.")
    effective_from: AwareDatetime | None = Field(None, description="When changed fields began to apply. Default: now.")


class Registered(Struct):
    name: str
    service: str
    environment: str
    version: int
    changed: bool
    effective_from: datetime
    unaffected: tuple[Deployment, ...]
    """Those for whom this version changes nothing, because they have their own contract."""


class RuleList(Struct):
    items: list[RuleSummary]
    problems: list[str]


@router.put("/tools/{name:path}", responses=documented(Registered))
def put_tool(
    name: str,
    body: ContractBody,
    service: ServiceDep,
    deployment: RegisteredForDep,
    source: Literal["api", "code"] = "api",
) -> Response:
    """Register a contract for a service, an environment, both or everyone. The calls that it covers are judged again.

    With `source=code`, as the SDK sends at every start, a value that has since been replaced from elsewhere is ignored.
    """
    given = body.model_dump(by_alias=True, include=body.model_fields_set - {"effective_from"})
    registration = service.contracts.put(name, given, body.effective_from, source, deployment)
    version = registration.version
    return reply(
        Registered(
            name,
            version.service,
            version.environment,
            version.version,
            registration.changed,
            version.effective_from,
            registration.spared,
        )
    )


@router.get("/tools", responses=documented(Listing[ToolSummary]))
def get_tools(service: ServiceDep, where: DeploymentsDep) -> Response:
    """The tools that are registered or were defined in traces."""
    return reply(Listing(list_tools(service.engine, service.contracts, where)))


@router.get("/tools/{name:path}", responses=documented(ToolContract))
def get_tool(name: str, service: ServiceDep, where: DeploymentsDep) -> Response:
    """A tool's contract as it stands now, its versions, and the definitions seen in traces."""
    return reply(describe_tool(service.engine, service.contracts, replace(where, tool=name)))


@router.get("/rules", responses=documented(RuleList))
def get_rules(service: ServiceDep) -> Response:
    """The attribution rules in the order in which they apply, and the files and rules that were refused."""
    return reply(RuleList([summary_of(rule) for rule in service.judge.rules], service.judge.problems))
