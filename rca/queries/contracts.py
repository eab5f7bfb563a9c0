"""What is known of each tool: its registered contract, and the definitions that traces showed."""

from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from rca.contracts.book import ContractVersion
from rca.contracts.registry import ContractRegistry
from rca.model.errors import NotFound
from rca.model.time import nanoseconds
from rca.remediation.records import Ticket
from rca.storage.engine import Engine
from rca.storage.selection import Selection
from rca.verdicts.results.values import read

MAX_DEFINITIONS = 100


class ToolSummary(Struct):
    name: str
    description: str
    version: int | None
    registered: bool
    seen: bool


class SeenDefinition(Struct):
    description: str
    input_schema: Any
    output_schema: Any
    first_seen: datetime
    last_seen: datetime


class ToolContract(Struct):
    """The fields in force now. One that is not registered shows the latest definition seen in traces."""

    name: str
    version: int | None
    versions: list[ContractVersion]
    definitions: list[SeenDefinition]
    description: str = ""
    input_schema: Any = None
    output_schema: Any = None
    timeout_ms: float | None = None
    checks: list[dict[str, Any]] = []
    failure_pattern: str | None = None
    success_pattern: str | None = None
    detect_errors: bool = True


def list_tools(engine: Engine, registry: ContractRegistry) -> list[ToolSummary]:
    seen = dict(engine.rows(*Selection().select("argMax(description, time)", by=["tool"], view="definitions")))
    versions = {version.tool: version.version for version in registry.history()}
    book, now_ns = registry.book(), nanoseconds(datetime.now(UTC))
    return [
        ToolSummary(
            name,
            book.at(name, now_ns).description or seen.get(name, ""),
            versions.get(name),
            name in versions,
            name in seen,
        )
        for name in sorted({*seen, *versions})
    ]


def describe_tool(engine: Engine, registry: ContractRegistry, name: str) -> ToolContract:
    query = Selection(tool=name).select(
        "min(time) AS first, max(time) AS last",
        by=["description", "input_schema", "output_schema"],
        then=f"ORDER BY last DESC, first DESC LIMIT {MAX_DEFINITIONS}",
        view="definitions",
    )
    definitions = [SeenDefinition(row[0], _schema(row[1]), _schema(row[2]), *row[3:]) for row in engine.rows(*query)]
    versions = registry.history(name)
    if not versions and not definitions:
        raise NotFound(f"No tool named {name!r} is registered or defined in a trace. `rca tools list` shows them all.")
    fields = {
        field: value
        for definition in reversed(definitions)
        for field in ("description", "input_schema", "output_schema")
        if (value := getattr(definition, field))
    }
    fields |= {field: value for field, value in registry.in_force(name, datetime.now(UTC)).items() if value is not None}
    return ToolContract(name, len(versions) or None, versions, definitions, **fields)


def schema_before(contracts: ContractRegistry, ticket: Ticket) -> Any:
    """The registered output schema that the proposal differs from; None if there was none."""
    versions = contracts.history(ticket.subject)
    schemas = [schema for version in versions if (schema := version.fields.get("output_schema"))]
    if ticket.proposed_schema in schemas:
        schemas = schemas[: schemas.index(ticket.proposed_schema)]
    return schemas[-1] if schemas else None


def _schema(text: str) -> Any:
    value, form = read(text)
    return value if form == "json" else None
