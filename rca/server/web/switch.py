"""The console's one choice of service and environment. It lives in the URL's `where`, and every link carries it."""

from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from msgspec import Struct, field

from rca.model.deployment import ENVIRONMENT, SERVICE, Deployment
from rca.server.web.links import href, terms
from rca.storage.selection import Selection

_MOST_NAMED = 3


class SwitchOption(Struct):
    value: str | None
    """None stands for all."""
    url: str
    chosen: bool


class Switch(Struct, frozen=True):
    where: Selection = field(default_factory=Selection)
    """The terms on the service and the environment, and no others."""
    known: Sequence[Deployment] = ()
    """Every deployment that has calls."""

    @property
    def terms(self) -> list[str]:
        return terms(self.where.where, self.where.where_not)

    @property
    def visible(self) -> list[Deployment]:
        return [deployment for deployment in self.known if self.where.allows(deployment.where)]

    def href(self, path: str, name: str = "", /, where: str | list[str] | None = None, **params: Any) -> str:
        """A link that keeps the choice, except for an attribute that its own `where` names."""
        own = [where] if isinstance(where, str) else where or []
        named = set(map(_attribute_of, own))
        kept = [term for term in self.terms if _attribute_of(term) not in named]
        return href(path, name, **params, where=kept + own)

    def apart(self, deployment: Deployment) -> dict[str, str]:
        """The attribute values that select just this deployment. A team with one agent needs none."""
        return {name: deployment.where[name] for name in _varying([*self.known, deployment])}

    def only(self, deployment: Deployment) -> list[str]:
        return terms(self.apart(deployment))

    def label(self, *deployments: Deployment) -> str:
        """As much of their names as tells them from the others that the choice lets through."""
        varying = _varying([*self.visible, *deployments]) if len(self.known) > 1 else []
        cut = (Deployment(*(value * (name in varying) for name, value in at.where.items())) for at in deployments)
        labels = list(dict.fromkeys(at.label for at in cut if at.label))
        return ", ".join(labels[:_MOST_NAMED]) + f" +{len(labels) - _MOST_NAMED}" * (len(labels) > _MOST_NAMED)

    def options(self, path: str, params: Mapping[str, list[str]]) -> dict[str, list[SwitchOption]]:
        """For each attribute that there is a choice of, the links that show the page at `path` with each value."""
        others = [term for term in params.get("where", ()) if _attribute_of(term) not in (SERVICE, ENVIRONMENT)]
        rest = {key: values for key, values in params.items() if key not in ("service", "environment", "offset")}
        offered = {}
        for name in (SERVICE, ENVIRONMENT):
            kept = [term for term in self.terms if _attribute_of(term) != name]
            if name in _varying(self.known) or kept != self.terms:
                chosen = self.where.where.get(name)
                values = sorted({at.where[name] for at in self.known} | ({chosen} if chosen is not None else set()))
                offered[name] = [
                    SwitchOption(
                        value,
                        href(
                            path, **rest | {"where": [*kept, *([] if value is None else [f"{name}={value}"]), *others]}
                        ),
                        kept == self.terms if value is None else value == chosen,
                    )
                    for value in (None, *values)
                ]
        return offered


IN_FORCE: ContextVar[Switch] = ContextVar("switch")
"""The switch of the page that is being rendered. Imported macros see no page's values, and their links need it too."""


def switch_in_force() -> Switch:
    return IN_FORCE.get(Switch())


def _attribute_of(term: str) -> str:
    return term.partition("=")[0].removesuffix("!")


def _varying(deployments: Iterable[Deployment]) -> list[str]:
    places = [deployment.where for deployment in deployments]
    return [name for name in (SERVICE, ENVIRONMENT) if len({place[name] for place in places}) > 1]
