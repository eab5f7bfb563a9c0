"""The query parameters that select calls, for the API and the pages alike."""

from collections.abc import Callable, Iterator
from datetime import UTC, tzinfo
from typing import Annotated, Literal

from fastapi import Depends, Query, Request
from fastapi.datastructures import QueryParams
from fastapi.dependencies.models import Dependant
from msgspec.structs import replace
from pydantic import BeforeValidator

from rca.analysis.heatmap.cells import heatmap, scope_condition
from rca.detectors.incidents.evidence import of_parts
from rca.model.deployment import ENVIRONMENT, SERVICE, checked_deployment
from rca.model.errors import BadInput
from rca.model.taxonomy import Basis, FaultType, Layer, Outcome, Scope
from rca.model.time import rfc3339
from rca.queries.incidents import parts_of
from rca.queries.periods import parse_period, parse_time
from rca.server.dependencies import ServiceDep
from rca.storage.selection import Selection

# A form sends the fields that were left blank.
BlankIsNone = BeforeValidator(lambda value: value or None)

From = Annotated[str | None, Query(alias="from", description="RFC 3339, included. Default: `last` before `to`.")]
To = Annotated[str | None, Query(description="RFC 3339, excluded. Default: now.")]
Last = Annotated[str | None, Query(description="The range's length without `from`: 15m, 24h (the default), 7d.")]
AsOf = Annotated[str | None, Query(description="RFC 3339. Only the calls that were stored before it.")]
Tool = Annotated[str | None, Query(description="Only this tool's calls.")]
Where = Annotated[list[str] | None, Query(description="`attribute=value` or `attribute!=value`.", max_length=32)]
ServiceName = Annotated[str | None, Query(alias="service", description="The agent's `service.name`.")]
Environment = Annotated[str | None, Query(description="The agent's `deployment.environment.name`.")]

_FILTERS = ("where", "service", "environment", "tool", "from", "to", "last", "as_of")


async def refuse_unapplied_filters(request: Request) -> None:
    """Every API route depends on this, so that an answer about everything never passes for a filtered one."""
    if given := [name for name in _FILTERS if any(request.query_params.getlist(name))]:
        taken = set(_parameters(request.scope["route"].dependant))
        if name := next((name for name in given if name not in taken), None):
            raise BadInput(f"This route cannot be filtered by `{name}`. Leave it out.")


def _parameters(dependant: Dependant) -> Iterator[str]:
    yield from (parameter.alias for parameter in dependant.query_params)
    for inner in dependant.dependencies:
        yield from _parameters(inner)


def parse_where(where: list[str] | None) -> Selection:
    """The calls of all time that meet these terms."""
    wanted: dict[str, str] = {}
    unwanted = []
    for term in filter(None, where or ()):
        name, equals, value = term.partition("=")
        if not (name.removesuffix("!") and equals):
            raise BadInput(
                f"`where` is {term[:60]!r}. Write it as attribute=value or attribute!=value, such as user.segment=vip."
            )
        if name.endswith("!"):
            unwanted.append((name[:-1], value))
        elif wanted.setdefault(name, value) != value:
            raise BadInput(f"`where` gives {name[:60]} two values, and no call has both. Give one, or use `!=`.")
    return Selection(where=wanted, where_not=tuple(dict.fromkeys(unwanted)))


def attributes_in(service_name: ServiceName = None, environment: Environment = None, where: Where = None) -> Selection:
    checked_deployment(service_name or "", environment or "")
    named = {key: value for key, value in ((SERVICE, service_name), (ENVIRONMENT, environment)) if value is not None}
    selected = parse_where(where)
    for key, value in named.items():
        if selected.where.get(key, value) != value:
            raise BadInput(f"`where` gives {key} another value than {value!r}. Give only one of them.")
    return selected.narrowed(where=named)


async def _attributes(
    service_name: ServiceName = None, environment: Environment = None, where: Where = None
) -> Selection:
    return attributes_in(service_name, environment, where)


AttributesDep = Annotated[Selection, Depends(_attributes)]
"""`where` on any attribute, with `service` and `environment` as short forms."""


def selection_in(
    zone: tzinfo,
    start: str | None,
    to: str | None,
    last: str | None,
    tool: str | None,
    where: Selection,
    as_of: str | None,
) -> Selection:
    calls = where.narrowed(tool or None).between(*parse_period(start, to, last, zone))
    return replace(calls, as_of=parse_time(as_of, "as_of") if as_of else None)


def _spelled_out(text: str) -> Selection:
    """The calls that a query string selects, by default of all time."""
    query = QueryParams(text)
    where = parse_where(query.getlist("where"))
    start, to = query.get("from", rfc3339(where.start)), query.get("to", rfc3339(where.end))
    return selection_in(UTC, start, to, None, query.get("tool"), where, query.get("as_of"))


async def _selection(
    where: AttributesDep, start: From = None, to: To = None, last: Last = None, tool: Tool = None, as_of: AsOf = None
) -> Selection:
    return selection_in(UTC, start, to, last, tool, where, as_of)


async def _list_filters(
    service: ServiceDep,
    outcome: Annotated[Outcome | None, BlankIsNone] = None,
    layer: Annotated[Layer | Literal["unattributed"] | None, BlankIsNone] = None,
    fault_type: Annotated[FaultType | None, BlankIsNone] = None,
    basis: Annotated[Basis | None, BlankIsNone, Query(description="What the verdict rests on.")] = None,
    scope: Annotated[Scope | None, BlankIsNone, Query(description="As in the heatmap of the same calls.")] = None,
    among: Annotated[str | None, Query(description="That heatmap's calls instead, as a query string.")] = None,
    excepted: Annotated[
        list[str] | None, Query(alias="except", description="Calls to leave out, as a query string.", max_length=64)
    ] = None,
    incident: Annotated[str | None, Query(description="Only the calls of this incident's tools.")] = None,
    recovered: Annotated[bool, Query(description="Only failures that the agent made up for later.")] = False,
    repeated: Annotated[bool, Query(description="Only repeats that gained nothing.")] = False,
    rule: Annotated[str | None, Query(description="The rule that gave the verdict.")] = None,
    template: Annotated[str | None, Query(description="An error template, exactly.")] = None,
    problem: Annotated[str | None, Query(description="A problem's id.")] = None,
    gap: Annotated[str | None, Query(description="The instrumentation that the call lacks.")] = None,
    session: str | None = None,
    candidate: Annotated[str | None, Query(description="A tool that was one of several candidates.")] = None,
    slower_than_ms: Annotated[float | None, Query(ge=0, allow_inf_nan=False)] = None,
    q: Annotated[
        str | None, Query(description="Text in the tool, error, upstream, query or arguments.", max_length=2000)
    ] = None,
) -> Callable[[Selection], Selection]:
    """The further filters that a list of calls takes, as a function that applies them."""

    def narrow(calls: Selection) -> Selection:
        compared = _spelled_out(among) if among else calls
        if incident:
            own = of_parts(parts_of(service.findings.get(incident)))
            calls, compared = calls.only(own), compared.only(own)
        if scope:
            calls = calls.only(scope_condition(heatmap(service.engine, compared), scope))
        for text in filter(None, excepted or ()):
            calls = calls.only("NOT ($left_out)", left_out=_spelled_out(text).condition())
        return replace(
            calls,
            outcome=outcome,
            layer=layer,
            fault_type=fault_type,
            basis=basis,
            recovered=recovered,
            repeated=repeated,
            rule=rule or None,
            template=template,
            problem=problem or None,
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
