"""What is known of each tool: its registered contract, and the definitions that traces showed."""

from datetime import UTC, datetime
from itertools import starmap
from typing import Any

from msgspec import Struct

from rca.contracts.registry import ContractRegistry
from rca.contracts.versions import EVERYONE, ContractVersion, ToolHistory, fields_in_force
from rca.model.deployment import Deployment
from rca.model.errors import NotFound
from rca.storage.engine import Engine
from rca.storage.rollups.builds import rolled_up
from rca.storage.selection import BY_DEPLOYMENT, Selection
from rca.verdicts.results.values import read

MAX_DEFINITIONS = 100


class ToolSummary(Struct):
    name: str
    service: str
    environment: str
    description: str
    version: int | None
    registered: bool
    seen: bool
    seen_in: list[Deployment]


class SeenDefinition(Struct):
    description: str
    input_schema: Any
    output_schema: Any
    first_seen: datetime
    last_seen: datetime
    seen_in: list[Deployment]


class ToolContract(Struct):
    """The fields in force now. One that is not registered shows the latest definition seen in traces."""

    name: str
    service: str
    environment: str
    version: int | None
    versions: list[ContractVersion]
    definitions: list[SeenDefinition]
    contracts: list[Deployment]
    """Each service and environment, among those asked for, that has a contract of this name."""
    description: str = ""
    input_schema: Any = None
    output_schema: Any = None
    timeout_ms: float | None = None
    checks: list[dict[str, Any]] = []
    failure_pattern: str | None = None
    success_pattern: str | None = None
    detect_errors: bool = True


class VersionChange(Struct):
    version: ContractVersion
    replaced: dict[str, Any]
    """What the version's fields held before it."""


class CoveringContract(Struct):
    places: list[Deployment]
    fields: dict[str, Any]
    """Those in force now."""
    changes: list[VersionChange]


def list_tools(engine: Engine, registry: ContractRegistry, where: Selection) -> list[ToolSummary]:
    """A row for each contract, and one for a tool that traces define where no contract covers it."""
    query = where.select(
        "argMax(description, time)", by=["tool", *BY_DEPLOYMENT], then="ORDER BY max(time)", view="definitions"
    )
    histories, now = registry.histories(), datetime.now(UTC)
    seen: dict[tuple[str, Deployment], dict[Deployment, str]] = {}
    shown = set()
    for name, service, environment, description in engine.rows(*query):
        deployment = Deployment(service, environment)
        versions = histories.get(name, ToolHistory()).covering(deployment)
        seen.setdefault((name, versions[-1].deployment if versions else EVERYONE), {})[deployment] = description
        shown |= {(name, version.deployment) for version in versions}
    for name, history in histories.items():
        for place in history.contracts:
            if (name, place) not in shown and _reaches(history, place, where):
                seen.setdefault((name, place), {})
    items = []
    for (name, place), defined in sorted(seen.items()):
        versions = histories.get(name, ToolHistory()).covering(next(iter(defined), place))
        description = fields_in_force(versions, now).get("description") or next(reversed(defined.values()), "")
        number = versions[-1].version if versions else None
        standing = (number, bool(versions), bool(defined), sorted(defined))
        items.append(ToolSummary(name, place.service, place.environment, description, *standing))
    return items


def describe_tool(engine: Engine, registry: ContractRegistry, calls: Selection) -> ToolContract:
    """The contract of `calls.tool`, for the service and environment that `calls.where` names."""
    name, history = calls.tool or "", registry.of(calls.tool or "")
    place = _deployment_meant(engine, history, calls)
    definitions = seen_definitions(engine, calls)
    versions = history.covering(place)
    contracts = [each for each in sorted(history.contracts) if _reaches(history, each, calls)]
    if not (versions or definitions or contracts):
        there = f" for {place.label}" if place.label else ""
        raise NotFound(
            f"No tool named {name!r} is registered or defined in a trace{there}. `rca tools list` shows them all."
        )
    # Several services' definitions would add up to a tool that none of them has.
    services = [{place.service for place in definition.seen_in} for definition in definitions]
    is_one_tool = not services or services[0] >= set().union(*services) - {""}
    fields = {
        field: value
        for definition in reversed(definitions)
        for field in ("description", "input_schema", "output_schema")
        if is_one_tool and (value := getattr(definition, field))
    }
    fields |= {
        field: value for field, value in fields_in_force(versions, datetime.now(UTC)).items() if value is not None
    }
    number = versions[-1].version if versions else None
    return ToolContract(name, place.service, place.environment, number, versions, definitions, contracts, **fields)


def seen_definitions(engine: Engine, calls: Selection) -> list[SeenDefinition]:
    """The definitions of `calls.tool` that traces showed, the latest first."""
    query = calls.select(
        "min(time) AS first, max(time) AS last, groupUniqArray([toString(service), toString(environment)])",
        by=["description", "input_schema", "output_schema"],
        then=f"ORDER BY last DESC, first DESC LIMIT {MAX_DEFINITIONS}",
        view="definitions",
    )
    return [
        SeenDefinition(description, _schema(takes), _schema(gives), first, last, sorted(starmap(Deployment, places)))
        for description, takes, gives, first, last, places in engine.rows(*query)
    ]


def covering_contracts(engine: Engine, registry: ContractRegistry, calls: Selection) -> list[CoveringContract]:
    """The contracts of these calls of one tool, or of those that `where` could select."""
    history, now = registry.of(calls.tool or ""), datetime.now(UTC)
    contracts: dict[tuple[tuple[Deployment, int], ...], CoveringContract] = {}
    for place in sorted(_callers(engine, calls) or set(filter(None, map(calls.narrowing, history.places())))):
        versions, changes = history.covering(place), []
        earlier: dict[str, Any] = {}
        for version in versions:
            changes.append(VersionChange(version, {name: earlier.get(name) for name in version.fields}))
            earlier |= version.fields
        if key := tuple((version.deployment, version.version) for version in versions):
            contracts.setdefault(key, CoveringContract([], fields_in_force(versions, now), changes)).places.append(
                place
            )
    return list(contracts.values())


def _callers(engine: Engine, calls: Selection) -> set[Deployment]:
    ever = rolled_up(engine, Selection(tool=calls.tool, where=calls.where, where_not=calls.where_not))
    return {Deployment(*row) for row in engine.rows(*ever.select(by=BY_DEPLOYMENT, view="counts"))}


def _reaches(history: ToolHistory, place: Deployment, where: Selection) -> bool:
    """Whether the contract registered for `place` counts for any deployment that `where` lets through."""
    narrowed = where.narrowing(place)
    return narrowed is not None and any(version.deployment == place for version in history.covering(narrowed))


def _deployment_meant(engine: Engine, history: ToolHistory, calls: Selection) -> Deployment:
    """A team with one agent need not name it, although its SDK and its tickets register in its name."""
    asked = calls.narrowing(EVERYONE) or EVERYONE
    fitting = {narrowed for place in history.contracts if (narrowed := calls.narrowing(place)) not in (None, asked)}
    if len(fitting) != 1 or (only := fitting.pop()) is None:
        return asked
    if not history.covering(asked):
        return only
    is_alone = all(only in caller.widening or caller == asked for caller in _callers(engine, calls))
    return only if is_alone and not history.stands_alone(only) else asked


def _schema(text: str) -> Any:
    value, form = read(text)
    return value if form == "json" else None
