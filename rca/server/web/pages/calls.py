"""The list of calls that every number leads to, and the search box."""

import re
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from rca.model.errors import NotFound
from rca.queries.calls import Order, Sort, find_calls
from rca.queries.facets import facets
from rca.queries.lookups.search import Hit, search, trace_id_within
from rca.server.dependencies import ServiceDep
from rca.server.selection import NarrowDep, Offset
from rca.server.web.links import Links, href
from rca.server.web.page import LinksDep, link_from, page, redirect
from rca.storage.traces import load_spans

router = APIRouter(include_in_schema=False)

_PAGE_SIZE = 50
_ID = re.compile(r"\b[0-9a-f]{16}\b")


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
        facets=facets(service.engine, links.unfiltered),
        download=href("/api/v1/calls.csv", **{**links.params, "offset": None}),
    )


@router.get("/search")
def search_page(
    request: Request, service: ServiceDep, links: LinksDep, q: Annotated[str, Query(max_length=2000)] = ""
) -> Response:
    if not q.strip():
        return redirect(links.page("/calls"))
    hits = search(service.engine, q, links.selected)
    # Whoever pastes a trace id wants that trace, whichever service they were looking at.
    if not hits and (trace_id := trace_id_within(q)) and load_spans(service.engine, trace_id):
        return redirect(href("/traces/", trace_id))
    for identity in _ID.findall(q)[:1] if not hits else ():
        for path, records in (("/incidents/", service.findings), ("/tickets/", service.tickets)):
            with suppress(NotFound):
                return redirect(href(path, records.get(identity).id))
    if len(hits) == 1:
        return redirect(_page_of(request, links, hits[0]))
    found = [(hit, _page_of(request, links, hit)) for hit in hits]
    return page(request, "search.html", links=links, text=q, trace_id=trace_id_within(q), hits=found)


def _page_of(request: Request, links: Links, hit: Hit) -> str:
    # The range only ever widens, since the reader's next search or filter keeps it.
    period = links.pinned | {"from": min(hit.start, links.selected.start), "to": max(hit.end, links.selected.end)}
    match hit.kind:
        case "trace":
            return link_from(request, "/traces/", hit.value)
        case "session":
            return link_from(request, "/sessions/", hit.value)
        case "tool":
            return link_from(request, "/tools/", hit.value, **period)
        case "user":
            return link_from(request, "/calls", where=f"user.id={hit.value}", **period)
        case "text":
            return link_from(request, "/calls", q=hit.value, **period)
