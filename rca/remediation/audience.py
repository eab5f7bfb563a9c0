"""The `where` of a workflow or a destination: the services and environments that it is for."""

from collections.abc import Iterable

from msgspec import Struct

from rca.model.deployment import ENVIRONMENT, SERVICE, Deployment, service_name
from rca.model.errors import BadInput

WrittenWhere = str | list[str] | dict[str, str | list[str]]
"""One term, a list of terms, or each attribute with its values."""

_ATTRIBUTES = {SERVICE: SERVICE, "service": SERVICE, ENVIRONMENT: ENVIRONMENT, "environment": ENVIRONMENT}


class Audience(Struct, frozen=True):
    wanted: dict[str, set[str]]
    """An attribute must have one of its values, so that a team can name all its services."""
    unwanted: set[tuple[str, str]]

    @classmethod
    def of(cls, written: WrittenWhere) -> "Audience":
        audience = cls({}, set())
        for term in _terms(written):
            name, equals, value = (part.strip() for part in term.partition("="))
            attribute = _ATTRIBUTES.get(name.removesuffix("!").rstrip())
            if attribute is None or not equals or "=" in value:
                raise BadInput(
                    f"`where` takes a list of terms such as {SERVICE}=billing and {ENVIRONMENT}!=eu, "
                    "on those two attributes only"
                )
            value = service_name(value) if attribute == SERVICE else value
            if name.endswith("!"):
                audience.unwanted.add((attribute, value))
            else:
                audience.wanted.setdefault(attribute, set()).add(value)
        return audience

    def among(self, deployments: Iterable[Deployment]) -> list[Deployment]:
        return [
            deployment
            for deployment in deployments
            if self.unwanted.isdisjoint(deployment.where.items())
            and all(deployment.where[name] in values for name, values in self.wanted.items())
        ]


def reached(deployments: Iterable[Deployment], *wheres: WrittenWhere) -> list[Deployment]:
    """Those that every `where` allows. One outside production counts only if some `where` names its environment."""
    audiences = [Audience.of(where) for where in wheres]
    for audience in audiences:
        deployments = audience.among(deployments)
    is_named = any(ENVIRONMENT in audience.wanted for audience in audiences)
    return [deployment for deployment in deployments if is_named or deployment.is_production]


def _terms(written: WrittenWhere) -> list[str]:
    if isinstance(written, dict):
        if not all(values or values == "" for values in written.values()):
            raise BadInput("`where` has an empty list of values")
        return [f"{name}={value}" for name, values in written.items() for value in _terms(values)]
    return [written] if isinstance(written, str) else written
