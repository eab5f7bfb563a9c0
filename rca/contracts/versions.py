"""The registrations of a tool's contracts, and which of them cover a service and an environment."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from rca.model.deployment import Deployment

CODE = "code"
"""The `source` of a contract that an agent's code registers, which it does at every start."""
TICKET = "ticket"
"""The first word of the `source` of an accepted schema."""

EVERYONE = Deployment()
_TELLING_FIELDS = {"description", "input_schema", "output_schema"}


class ContractVersion(Struct, frozen=True):
    """One registration. `fields` holds only what it gave; None withdraws a field."""

    tool: str
    version: int
    effective_from: datetime
    recorded_at: datetime
    source: str
    fields: dict[str, Any]
    service: str = ""
    environment: str = ""

    @property
    def deployment(self) -> Deployment:
        """Whom it was registered for. An empty service or environment stands for any."""
        return Deployment(self.service, self.environment)


class ContractPeriod(Struct, frozen=True):
    """The fields in force from a version's `effective_from` until the next period."""

    version: ContractVersion
    fields: dict[str, Any]


def periods(history: Sequence[ContractVersion]) -> list[ContractPeriod]:
    """Resolve each field separately. The first period has each field's first value, and covers all earlier time."""
    fields: dict[str, Any] = {}
    changes = []
    for version in history:
        changes.append(
            ContractPeriod(version, {name: value for name, value in version.fields.items() if name in fields})
        )
        fields = version.fields | fields
    resolved = [ContractPeriod(version, fields) for version in history[:1]]
    for change in sorted(changes, key=lambda change: change.version.effective_from):
        if change.fields:
            fields = fields | change.fields
            resolved.append(ContractPeriod(change.version, fields))
    return resolved


def fields_in_force(history: Sequence[ContractVersion], time: datetime) -> dict[str, Any]:
    resolved = periods(history)
    begun = resolved[:1] + [period for period in resolved[1:] if period.version.effective_from <= time]
    return begun[-1].fields if begun else {}


class ToolHistory:
    """Every version of every contract that has one tool's name.

    A contract that a person wrote stands alone. One that the SDK or a ticket began is laid over the next wider one,
    since nobody chose to give up the checks and deadlines that people had set there.

    An agent that names no service registers for everyone. Once a service registers that same tool as its own, it is
    the heir of those registrations: they still judge its earlier calls, but no longer anyone else's.
    """

    def __init__(self, versions: Iterable[ContractVersion] = ()) -> None:
        self.contracts: dict[Deployment, list[ContractVersion]] = {}
        for version in sorted(versions, key=lambda version: version.version):
            self.contracts.setdefault(version.deployment, []).append(version)
        self._heirs: dict[Deployment, set[int]] = {}
        self._inherited: set[int] = set()
        unnamed = [version for version in self.contracts.get(EVERYONE, ()) if version.source == CODE]
        for place, own in self.contracts.items():
            first = next((version for version in own if version.source == CODE), None)
            if first is not None and place != EVERYONE:
                earlier = [version for version in unnamed if version.recorded_at <= first.recorded_at]
                if same := {version.version for version in earlier if _is_same_tool(version, first)}:
                    self._heirs.setdefault(Deployment(place.service) if place.service else place, set()).update(same)
                    self._inherited.update(version.version for version in earlier)

    def adding(self, version: ContractVersion) -> "ToolHistory":
        return ToolHistory([*(earlier for own in self.contracts.values() for earlier in own), version])

    def places(self) -> list[Deployment]:
        """Each deployment is covered like the narrowest of these that takes it in."""
        places = {EVERYONE, *self.contracts, *self._heirs}
        services = [place.service for place in places if not place.environment]
        environments = [place.environment for place in places if not place.service]
        return sorted(places.union(Deployment(service, name) for service in services for name in environments))

    def covering(self, deployment: Deployment) -> list[ContractVersion]:
        """The versions that make up the deployment's contract, each with only the fields that count for it."""
        history = self._for_everyone(deployment)
        for place in reversed(deployment.widening[:-1]):
            if own := self.contracts.get(place):
                history = own if self.stands_alone(place) else _laid_over(history, own, bool(self._recognised(place)))
        return history

    def stands_alone(self, place: Deployment) -> bool:
        return place in self.contracts and self.contracts[place][0].source.partition(" ")[0] not in (CODE, TICKET)

    def not_overruled(self, version: ContractVersion) -> dict[str, Any]:
        """Its fields without the values that code repeats although a ticket, a file or a person has replaced them."""
        place, after = version.deployment, self.adding(version)
        history = self.contracts.get(place, [])
        if after._recognised(place):
            history = after._for_everyone(place) + history
        kept = {}
        for name, value in version.fields.items():
            earlier = [each for each in history if name in each.fields]
            if all(each.fields[name] != value for each in earlier) or earlier[-1].source == CODE:
                kept[name] = value
        return kept

    def _recognised(self, deployment: Deployment) -> set[int]:
        """The numbers of the versions for everyone that were this deployment's own tool."""
        return {number for place in deployment.widening for number in self._heirs.get(place, ())}

    def _for_everyone(self, deployment: Deployment) -> list[ContractVersion]:
        own = self._recognised(deployment)
        others = set().union(*self._heirs.values()) - own if own else self._inherited
        return [version for version in self.contracts.get(EVERYONE, ()) if version.version not in others]


def _is_same_tool(one: ContractVersion, other: ContractVersion) -> bool:
    shared = _TELLING_FIELDS.intersection(one.fields, other.fields)
    return bool(shared) and all(one.fields[name] == other.fields[name] for name in shared)


def _laid_over(wider: list[ContractVersion], own: list[ContractVersion], is_heir: bool) -> list[ContractVersion]:
    """One history in which each field follows the wider contract until the narrower one gives it."""
    if code := next((version for version in own if version.source == CODE), None):
        # What other code registered describes another tool, or an earlier form of this one.
        wider = [each for each in wider if each.source != CODE or (is_heir and each.recorded_at <= code.recorded_at)]
        sources = {name: each.source for each in wider for name in each.fields}
        dropped = {name: None for name, source in sources.items() if source == CODE and name not in code.fields}
        wider.append(replace(code, fields=dropped))
    takeovers = {name: version for version in reversed(own) for name in version.fields}
    history, begun = [], set()
    for version in wider:
        kept = {}
        for name, value in version.fields.items():
            if (takeover := takeovers.get(name)) is not None:
                is_first = name not in begun and version.recorded_at <= takeover.recorded_at
                is_earlier = is_first or version.effective_from < takeover.effective_from
                if not is_earlier or (takeover.source == CODE and not is_heir):
                    continue
            kept[name] = value
            begun.add(name)
        if kept:
            history.append(replace(version, fields=kept))
    return history + own
