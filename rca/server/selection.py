"""The query parameters that select calls, for the API and the pages alike."""

from collections.abc import Callable
from datetime import UTC, tzinfo
from typing import Annotated, Literal

from fastapi import Depends, Query
from msgspec.structs import replace
from pydantic import BeforeValidator

from rca.analysis.heatmap.cells import heatmap, scope_condition
from rca.model.errors import BadInput
from rca.model.taxonomy import FaultType, Layer, Outcome, Scope
from rca.queries.periods import parse_period
from rca.server.dependencies import ServiceDep
from rca.storage.selection import Selection

# A form sends the fields that were left blank.
BlankIsNone = BeforeValidator(lambda value: value or None)

From = Annotated[str | None, Query(alias="from", description="RFC 3339, included. Default: `last` before `to`.")]
To = Annotated[str | None, Query(description="RFC 3339, excluded. Default: now.")]
Last = Annotated[str | None, Query(description="The range's length without `from`: 15m, 24h (the default), 7d.")]
Tool = Annotated[str | None, Query(description="Only this tool's calls.")]
Where = Annotated[list[str] | None, Query(description="`attribute=value` or `attribute!=value`.", max_length=32)]


def parse_where(where: list[str] | None) -> Selection:
    """The calls of all time that meet these terms."""
    wanted, unwanted = {}, []
    for term in filter(None, where or ()):
        name, equals, value = term.partition("=")
        if not (name.removesuffix("!") and equals):
            raise BadInput(
                f"`where` is {term[:60]!r}. Write it as attribute=value or attribute!=value, such as user.segment=vip."
            )
        if name.endswith("!"):
            unwanted.append((name[:-1], value))
        else:
            wanted[name] = value
    return Selection(where=wanted, where_not=tuple(dict.fromkeys(unwanted)))


def selection_in(
    zone: tzinfo, start: str | None, to: str | None, last: str | None, tool: str | None, where: list[str] | None
) -> Selection:
    return parse_where(where).narrowed(tool or None).between(*parse_period(start, to, last, zone))


async def _selection(
    start: From = None, to: To = None, last: Last = None, tool: Tool = None, where: Where = None
) -> Selection:
    return selection_in(UTC, start, to, last, tool, where)


async def _list_filters(
    service: ServiceDep,
    outcome: Annotated[Outcome | None, BlankIsNone] = None,
    layer: Annotated[Layer | Literal["unattributed"] | None, BlankIsNone] = None,
    fault_type: Annotated[FaultType | None, BlankIsNone] = None,
    scope: Annotated[Scope | None, BlankIsNone, Query(description="As in the heatmap of the same calls.")] = None,
    recovered: Annotated[bool, Query(description="Only failures that the agent made up for later.")] = False,
    rule: Annotated[str | None, Query(description="The rule that gave the verdict.")] = None,
    template: Annotated[str | None, Query(description="An error template, exactly.")] = None,
    gap: Annotated[str | None, Query(description="The instrumentation that the call lacks.")] = None,
    session: str | None = None,
    candidate: Annotated[str | None, Query(description="A tool that was one of several candidates.")] = None,
    slower_than_ms: Annotated[float | None, Query(ge=0, allow_inf_nan=False)] = None,
    q: Annotated[str | None, Query(description="Text in the tool, error, query or arguments.", max_length=2000)] = None,
) -> Callable[[Selection], Selection]:
    """The further filters that a list of calls takes, as a function that applies them."""

    def narrow(calls: Selection) -> Selection:
        return replace(
            calls.only(scope_condition(heatmap(service.engine, calls), scope)) if scope else calls,
            outcome=outcome,
            layer=layer,
            fault_type=fault_type,
            recovered=recovered,
            rule=rule or None,
            template=template,
            gap=gap or None,
            session=session or None,
            candidate=candidate or None,
            slower_than_ms=slower_than_ms,
            text=(q or "").strip() or None,
        )

    return narrow


CallsDep = Annotated[Selection, Depends(_selection)]
NarrowDep = Annotated[Callable[[Selection], Selection], Depends(_list_filters)]
Offset = Annotated[int, Query(ge=0, le=10_000_000)]
