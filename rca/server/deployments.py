"""The query parameters that name a service and an environment, for what is kept apart by them."""

from typing import Annotated

from fastapi import Depends, Request

from rca.model.deployment import ENVIRONMENT, SERVICE, Deployment, checked_deployment
from rca.model.errors import BadInput
from rca.server.selection import AttributesDep, Environment, ServiceName, Where
from rca.storage.selection import Selection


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


async def _chosen(selected: AttributesDep) -> Selection:
    if name := min(selected.other_attributes(), default=""):
        raise BadInput(f"This cannot be filtered by {name[:60]!r}. Its `where` takes {SERVICE} and {ENVIRONMENT}.")
    return selected


ChosenDep = Annotated[Selection, Depends(_chosen)]
"""`where` on the service and the environment only. It is for pages, whose URLs may hold other parameters too."""


async def _deployments(request: Request, selected: ChosenDep) -> Selection:
    _refuse_unknown(request)
    return selected


DeploymentsDep = Annotated[Selection, Depends(_deployments)]
RegisteredForDep = Annotated[Deployment, Depends(_registered_for)]
