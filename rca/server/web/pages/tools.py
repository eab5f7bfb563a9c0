"""All tools, and one tool."""

from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response
from msgspec.structs import replace

from rca.model.taxonomy import Scope
from rca.queries.calls import Order
from rca.queries.contracts import covering_contracts, seen_definitions
from rca.queries.facets import facets
from rca.queries.incidents import recorded_changes, unresolved
from rca.queries.overview import overview
from rca.queries.tools import selection, tool_health
from rca.server.dependencies import ServiceDep
from rca.server.selection import BlankIsNone
from rca.server.web.links import Links
from rca.server.web.page import LinksDep, page, redirect, switch_of

router = APIRouter(include_in_schema=False)


@router.get("/tools")
def tools_page(
    request: Request,
    service: ServiceDep,
    links: LinksDep,
    sort: Literal["tool", "calls", "failures", "rate", "users", "p95_ms"] = "failures",
    order: Order = "desc",
) -> Response:
    tools = tool_health(service.engine, links.selected, apart=True)
    tools.sort(key=lambda tool: tool.tool if sort == "tool" else getattr(tool, sort) or 0, reverse=order == "desc")
    options = facets(service.engine, links.unfiltered)
    return page(request, "tools.html", links=links, tools=tools, sorting=(sort, order), facets=options)


@router.get("/tools/{name:path}")
def tool_page(
    request: Request,
    service: ServiceDep,
    links: LinksDep,
    name: str,
    scope: Annotated[Scope | None, BlankIsNone] = None,
) -> Response:
    if not name:
        return redirect(links.page("/tools"))
    calls = replace(links.selected, tool=name)
    findings = unresolved(service.findings, calls.of_deployments())
    switch = switch_of(request)
    return page(
        request,
        "tool.html",
        switch=switch,
        name=name,
        places=tool_health(service.engine, calls, apart=True) if len(switch.visible) > 1 else [],
        links=Links(links.path, {**links.params, "tool": None}, calls),
        scope=scope,
        overview=overview(service.engine, service.problems.at_hand, calls, latency=True),
        choices=selection(service.engine, calls, name),
        contracts=covering_contracts(service.engine, service.contracts, calls),
        definitions=seen_definitions(service.engine, replace(calls.of_deployments(), tool=name)),
        changes=recorded_changes(service.contracts, service.policy, calls),
        findings=[item for item in findings if name in item.finding.evidence.subjects(item.finding.subject)],
        policy=service.policy.current(calls).tools.get(name),
        facets=facets(service.engine, links.unfiltered),
    )
