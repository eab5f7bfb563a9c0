"""Keeps the number of series bounded, whatever names the traces hold."""

from collections import Counter
from collections.abc import Iterable

from rca.model.deployment import Deployment

MADE_UP = "(made up)"
OTHER = "(other)"
OTHER_STAGING = "(other staging)"

# Production has these limits to itself, so that short-lived test environments cannot use up its room.
MOST_DEPLOYMENTS = 50
MOST_NAMES = 1000
MOST_NAMES_A_DEPLOYMENT = 200
LONGEST_NAME = 128

_SHARED = {Deployment(OTHER, OTHER), Deployment(OTHER, OTHER_STAGING)}


class LabelBook:
    """The deployments, and the names within them, that have a label of their own. The first to ask get one."""

    def __init__(self, given: Iterable[tuple[Deployment, str]] = ()) -> None:
        self._names: dict[Deployment, set[str]] = {}
        self._deployments: Counter[bool] = Counter()
        self._all_names: Counter[bool] = Counter()
        for deployment, name in given:
            self.label(deployment, name)

    def label(self, deployment: Deployment, name: str, real: bool = True) -> tuple[Deployment, str]:
        """The labels for a name. One that is not known to be `real` gets no label of its own, but keeps one."""
        deployment = self._place(deployment)
        names = self._names.get(deployment, set())
        if name in names or name in (MADE_UP, OTHER):
            return deployment, name
        if not real:
            return deployment, MADE_UP
        if deployment in _SHARED or len(names) >= MOST_NAMES_A_DEPLOYMENT or len(name) > LONGEST_NAME:
            return deployment, OTHER
        if self._all_names[deployment.is_production] >= MOST_NAMES:
            return deployment, OTHER
        names.add(name)
        self._all_names[deployment.is_production] += 1
        return deployment, name

    def _place(self, deployment: Deployment) -> Deployment:
        if deployment not in self._names and deployment not in _SHARED:
            production, longest = deployment.is_production, max(map(len, deployment.where.values()))
            if self._deployments[production] >= MOST_DEPLOYMENTS or longest > LONGEST_NAME:
                return Deployment(OTHER, OTHER if production else OTHER_STAGING)
            self._names[deployment] = set()
            self._deployments[production] += 1
        return deployment
