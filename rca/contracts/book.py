"""A tool's contract, and which of its versions covers a call."""

from bisect import bisect_right
from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

from rca.contracts.versions import EVERYONE, ContractVersion, ToolHistory, periods
from rca.model.deployment import Deployment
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
        self._timelines: dict[str, dict[Deployment, tuple[list[int], list[Contract]]]] = {}
        for tool, own in by_tool.items():
            history, timelines = ToolHistory(own), self._timelines.setdefault(tool, {})
            for place in history.places():
                resolved = periods(history.covering(place))
                starts = [nanoseconds(clamped(period.version.effective_from)) for period in resolved[1:]]
                timelines[place] = starts, [contract_of(period.fields) for period in resolved] or [NO_CONTRACT]

    def at(self, tool: str, time_ns: int, deployment: Deployment = EVERYONE) -> Contract:
        timelines = self._timelines.get(tool)
        if timelines is None:
            return NO_CONTRACT
        place = next(filter(timelines.__contains__, deployment.widening)) if len(timelines) > 1 else EVERYONE
        starts, contracts = timelines[place]
        return contracts[bisect_right(starts, time_ns)]
