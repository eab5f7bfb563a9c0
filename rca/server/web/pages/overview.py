"""The first page: is something wrong, and whose fault is it?"""

from typing import Annotated

from fastapi import APIRouter, Request, Response

from rca.model.taxonomy import Scope
from rca.queries.facets import extent, facets
from rca.queries.incidents import unresolved
from rca.queries.overview import overview
from rca.server.dependencies import ServiceDep
from rca.server.selection import BlankIsNone
from rca.server.web.page import LinksDep, page
from rca.server.web.recipes import RECIPES
from rca.storage.state.suspicions import listed

router = APIRouter(include_in_schema=False)


@router.get("/")
def overview_page(
    request: Request, service: ServiceDep, links: LinksDep, scope: Annotated[Scope | None, BlankIsNone] = None
) -> Response:
    calls = links.selected
    summary = overview(service.engine, service.problems.at_hand, calls, most_problems=6, apart=True)
    findings = [
        item
        for item in unresolved(service.findings, calls.of_deployments())
        if calls.tool in (None, *item.finding.evidence.subjects(item.finding.subject))
    ]
    return page(
        request,
        "overview.html",
        links=links,
        scope=scope,
        overview=summary,
        findings=findings,
        suspicions=len(listed(service.state, calls.of_deployments(), "open")),
        facets=facets(service.engine, links.unfiltered),
        extent=None if summary.heatmap.calls else extent(service.engine, calls.of_deployments()),
        status=service.status(wait=False),
        endpoint=str(request.base_url).rstrip("/"),
        recipes=RECIPES,
        needs_token=service.settings.has_tokens,
    )
