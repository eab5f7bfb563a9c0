"""A tool's contract, and which of its versions covers a call."""

from bisect import bisect_right
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from rca.model.text import to_json
from rca.model.time import clamped, nanoseconds


class Check(Struct, frozen=True):
    """A business check: a JSON Schema that the result must meet."""

    name: str
    schema: str
    severity: Literal["warn", "fail"] = "warn"


class Contract(Struct, frozen=True):
    """What is in force for one tool at one time. Schemas are JSON text, so that they can key a cache."""

    description: str = ""
    input_schema: str = ""
    output_schema: str = ""
    timeout_ms: float | None = None
    checks: tuple[Check, ...] = ()
    failure_pattern: str = ""
    success_pattern: str = ""
    detect_errors: bool = True


NO_CONTRACT = Contract()


class ContractVersion(Struct, frozen=True):
    """One registration. `fields` holds only what it gave; None withdraws a field."""

    tool: str
    version: int
    effective_from: datetime
    recorded_at: datetime
    source: str
    fields: dict[str, Any]


class ContractPeriod(Struct, frozen=True):
    """The fields in force from a version's `effective_from` until the next period."""

    version: ContractVersion
    fields: dict[str, Any]


def periods(versions: Iterable[ContractVersion]) -> list[ContractPeriod]:
    """Resolve each field separately. The first period has each field's first value, and covers all earlier time."""
    registered = sorted(versions, key=lambda version: version.version)
    fields: dict[str, Any] = {}
    changes = []
    for version in registered:
        changes.append(
            ContractPeriod(version, {name: value for name, value in version.fields.items() if name in fields})
        )
        fields = version.fields | fields
    resolved = [ContractPeriod(version, fields) for version in registered[:1]]
    for change in sorted(changes, key=lambda change: change.version.effective_from):
        fields = fields | change.fields
        resolved.append(ContractPeriod(change.version, fields))
    return resolved


def contract_of(fields: dict[str, Any]) -> Contract:
    given = {name: value for name, value in fields.items() if value is not None}
    for name in ("input_schema", "output_schema"):
        if name in given:
            given[name] = to_json(given[name])
    given["checks"] = tuple(
        Check(check["name"], to_json(check["schema"]), check["severity"]) for check in given.get("checks", ())
    )
    return Contract(**given)


class ContractBook:
    """Every tool's contracts over time. It never changes, and it pickles, so worker processes can hold it."""

    def __init__(self, versions: Iterable[ContractVersion] = ()) -> None:
        by_tool: dict[str, list[ContractVersion]] = {}
        for version in versions:
            by_tool.setdefault(version.tool, []).append(version)
        self._timelines: dict[str, tuple[list[int], list[Contract]]] = {}
        for tool, history in by_tool.items():
            resolved = periods(history)
            starts = [nanoseconds(clamped(period.version.effective_from)) for period in resolved[1:]]
            self._timelines[tool] = starts, [contract_of(period.fields) for period in resolved]

    def at(self, tool: str, time_ns: int) -> Contract:
        timeline = self._timelines.get(tool)
        if timeline is None:
            return NO_CONTRACT
        starts, contracts = timeline
        return contracts[bisect_right(starts, time_ns)]
