"""Where an agent runs. A tool or a routing rule is a name within a service and an environment."""

import re
from collections.abc import Mapping
from itertools import pairwise

from msgspec import Struct

from rca.model.errors import BadInput

SERVICE = "service.name"
ENVIRONMENT = "deployment.environment.name"

_LONGEST_NAME = 256
_UNNAMED_SERVICE = "unknown_service"
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_TRIAL_WORD = re.compile(
    r"stag(e|ing)?|stg|dev(el|elop|elopment)?|(load|perf|smoke)?test(s|ing)?|tst|ci|cicd|qa|uat|sandbox|preview"
    r"|local(host)?|integration|(pre|non)(prod|production|prd|live)"
)


class Deployment(Struct, frozen=True, order=True, gc=False):
    """A service in an environment. Each is empty if the traces do not say."""

    service: str = ""
    environment: str = ""

    @classmethod
    def of(cls, dimensions: Mapping[str, str]) -> "Deployment":
        return cls(service_name(dimensions.get(SERVICE, "")), dimensions.get(ENVIRONMENT, ""))

    @property
    def where(self) -> dict[str, str]:
        """The attribute values that select exactly this deployment."""
        return {SERVICE: self.service, ENVIRONMENT: self.environment}

    @property
    def widening(self) -> list["Deployment"]:
        """Those for which something may be registered that covers this one, most specific first. Empty means any."""
        return list(dict.fromkeys([self, Deployment(self.service), Deployment("", self.environment), Deployment()]))

    @property
    def is_production(self) -> bool:
        return is_production(self.environment)

    @property
    def label(self) -> str:
        """For example "billing (staging)", or as much of that as is known."""
        return f"{self.service} ({self.environment})" if all(self.where.values()) else self.service or self.environment


def checked_deployment(service: str, environment: str) -> Deployment:
    """The deployment that someone names when registering, as spans with those names are stored."""
    for name in (service, environment):
        if len(name) > _LONGEST_NAME or not name.isprintable():
            raise BadInput(f"A service's or an environment's name may have up to {_LONGEST_NAME} printable characters.")
    return Deployment(service_name(service), environment)


def service_name(given: str) -> str:
    """Empty for the name that OpenTelemetry makes up when none is set, such as `unknown_service:python`."""
    return "" if given.startswith(_UNNAMED_SERVICE) else given


def is_production(environment: str | None) -> bool:
    """False if a word of the name is like staging, dev, test or ci. Any other name, or none, may serve real users."""
    words = [word.lower() for word in _WORD.findall(environment or "")]
    prefixed = [first + second for first, second in pairwise(words) if first in ("pre", "non")]
    return not any(_TRIAL_WORD.fullmatch(word) for word in words + prefixed)
