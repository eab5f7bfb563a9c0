"""The list of calls that every number leads to, and the search box."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from rca.queries.calls import Order, Sort, find_calls
from rca.queries.facets import facets
from rca.queries.search import Hit, search
from rca.queries.traces import trace_id_in
from rca.server.dependencies import ServiceDep
from rca.server.selection import NarrowDep, Offset
from rca.server.web.links import href
from rca.server.web.page import LinksDep, page, redirect

router = APIRouter(include_in_schema=False)

_PAGE_SIZE = 50
# A hit covers only the traces that began in the searched range, and the session may have more on either side.
_SESSION_MARGIN = timedelta(days=1)


@router.get("/calls")
def calls_page(
    request: Request,
    service: ServiceDep,
    links: LinksDep,
    narrow: NarrowDep,
    sort: Sort = "time",
    order: Order = "desc",
    offset: Offset = 0,
) -> Response:
    wanted = narrow(links.selected)
    return page(
        request,
        "calls.html",
        links=links,
        wanted=wanted,
        sorting=(sort, order),
        found=find_calls(service.engine, wanted, offset, _PAGE_SIZE, sort, order),
        size=_PAGE_SIZE,
        facets=facets(service.engine, links.selected),
        download=href("/api/v1/calls.csv", **{**links.params, "offset": None}),
    )


@router.get("/search")
def search_page(
    request: Request, service: ServiceDep, links: LinksDep, q: Annotated[str, Query(max_length=2000)] = ""
) -> Response:
    if not q.strip():
        return redirect(links.page("/calls"))
    hits = search(service.engine, q, links.selected.start, links.selected.end)
    if len(hits) == 1:
        return redirect(_page_of(hits[0]))
    return page(request, "search.html", text=q, trace_id=trace_id_in(q), hits=[(hit, _page_of(hit)) for hit in hits])


def _page_of(hit: Hit) -> str:
    period = {"from": hit.start, "to": hit.end}
    match hit.kind:
        case "trace":
            return href("/traces/", hit.value)
        case "session":
            return href("/sessions/", hit.value, from_=hit.start - _SESSION_MARGIN, to=hit.end + _SESSION_MARGIN)
        case "tool":
            return href("/tools/", hit.value, **period)
        case "user":
            return href("/calls", where=f"user.id={hit.value}", **period)
        case "text":
            return href("/calls", q=hit.value, **period)
