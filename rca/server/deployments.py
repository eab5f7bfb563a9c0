"""The query parameters that name a service and an environment, for what is kept apart by them."""

from typing import Annotated

from fastapi import Depends, Query, Request

from rca.model.deployment import ENVIRONMENT, SERVICE, Deployment, checked_deployment
from rca.model.errors import BadInput
from rca.server.selection import Where, parse_where
from rca.storage.selection import Selection

ServiceName = Annotated[str | None, Query(alias="service", description="The agent's `service.name`.")]
Environment = Annotated[str | None, Query(description="The agent's `deployment.environment.name`.")]


def _refuse_unknown(request: Request) -> None:
    """A filter that the route lacks must not seem to be applied, and a misspelt `service` must not mean everyone."""
    own = (parameter.alias for parameter in request.scope["route"].dependant.query_params)
    known = ["where", "service", "environment", *own]
    for name in request.query_params:
        if name not in known:
            raise BadInput(f"This route has no parameter {name[:60]!r}. It takes {', '.join(known)}.")


async def _registered_for(
    request: Request, service_name: ServiceName = None, environment: Environment = None, where: Where = None
) -> Deployment:
    _refuse_unknown(request)
    if any(where or ()):
        raise BadInput("`where` only filters. Say whom this is for with `service` and `environment`.")
    return checked_deployment(service_name or "", environment or "")


async def _attributes(
    service_name: ServiceName = None, environment: Environment = None, where: Where = None
) -> Selection:
    checked_deployment(service_name or "", environment or "")
    selected = parse_where(where)
    named = {key: value for key, value in ((SERVICE, service_name), (ENVIRONMENT, environment)) if value is not None}
    for key, value in named.items():
        if selected.where.get(key, value) != value:
            raise BadInput(f"`where` gives {key} another value than {value!r}. Give only one of them.")
    return selected.narrowed(where=named)


AttributesDep = Annotated[Selection, Depends(_attributes)]
"""`where` on any attribute, with `service` and `environment` as short forms."""


async def _deployments(request: Request, selected: AttributesDep) -> Selection:
    _refuse_unknown(request)
    others = {*selected.where, *(name for name, _ in selected.where_not)} - {SERVICE, ENVIRONMENT}
    if others:
        raise BadInput(
            f"This cannot be filtered by {min(others)[:60]!r}. Its `where` takes {SERVICE} and {ENVIRONMENT}."
        )
    return selected


DeploymentsDep = Annotated[Selection, Depends(_deployments)]
RegisteredForDep = Annotated[Deployment, Depends(_registered_for)]
