"""Two releases, models or periods side by side."""

from fastapi import APIRouter, Request, Response

from rca.analysis.comparison import wording
from rca.queries.facets import facets
from rca.queries.priorities.comparison import BY_TIME, comparable, comparison, latest_pair, sides_of
from rca.server.dependencies import ServiceDep
from rca.server.web.links import Links
from rca.server.web.page import LinksDep, page

router = APIRouter(include_in_schema=False)


@router.get("/compare")
def comparison_page(
    request: Request,
    service: ServiceDep,
    links: LinksDep,
    by: str = BY_TIME,
    before: str | None = None,
    after: str | None = None,
) -> Response:
    choices = comparable(service.engine, links.selected)
    if by != BY_TIME and len(choices.get(by, ())) > 1 and before is None and after is None:
        before, after = latest_pair(service.engine, links.selected, by) or choices[by][-2:]
    sides = sides_of(links.selected, by, before, after) if by == BY_TIME or before != after else None
    return page(
        request,
        "comparison.html",
        links=links,
        facets=facets(service.engine, links.unfiltered),
        choices=choices,
        chosen=(by, before, after),
        sides=sides and [Links(links.path, links.params, side) for side in sides],
        comparison=sides and comparison(service.engine, *sides),
        wording=wording,
    )
