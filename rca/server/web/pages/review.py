"""The page on which people approve or reject triplets."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response

from rca.queries.facets import deployments_by_trace
from rca.queries.reviews import list_reviews, search_reviews
from rca.server.dependencies import ServiceDep
from rca.server.selection import AttributesDep
from rca.server.web.page import link_from, page, redirect, switch_of
from rca.storage.selection import Selection
from rca.training.production import exports
from rca.training.production.reviews import ReviewQueue, State
from rca.training.production.settings import TrainingSettings

router = APIRouter(include_in_schema=False)

PAGE_SIZE = 10

Offset = Annotated[int, Query(ge=0, le=10**9)]
Text = Annotated[str, Query(max_length=2000)]


@router.get("/review")
def review_page(
    request: Request,
    service: ServiceDep,
    where: AttributesDep,
    state: State | None = None,
    offset: Offset = 0,
    q: Text = "",
) -> Response:
    queue = ReviewQueue(service.state)
    # Traces are mined on arrival at the page, not again after each decision or for each further page.
    if state is None and not q:
        settings = TrainingSettings.parse(service.settings.training)
        exports.queue_for_review(service.engine, where, service.contracts.book(), queue, settings)
    state = state or "pending"
    found, switch = list_reviews(service.engine, queue, where, state, PAGE_SIZE, offset), switch_of(request)
    reviews, total = found.items, found.counts[state]
    if q:
        matches = search_reviews(service.engine, queue, service.contracts.book(), where, q)
        reviews, total = matches[offset : offset + PAGE_SIZE], len(matches)
    if offset and not reviews:
        last = max(total - 1, 0) // PAGE_SIZE * PAGE_SIZE
        return redirect(link_from(request, "/review", state=state, q=q or None, offset=last or None))
    labelled = [review.triplet.metadata.trace_id for review in reviews if len(switch.visible) > 1]
    places = deployments_by_trace(service.engine, where, labelled)
    return page(
        request,
        "review.html",
        switch=switch,
        reviews=reviews,
        total=total,
        q=q,
        counts=found.counts,
        places=places,
        state=state,
        offset=offset,
        size=PAGE_SIZE,
    )


@router.post("/review/{triplet_id}")
def decide(
    request: Request,
    service: ServiceDep,
    triplet_id: str,
    decision: Annotated[Literal["approve", "reject"], Form()],
    score: Annotated[int | None, Form()] = None,
    note: Annotated[str, Form(max_length=2000)] = "",
    trace_id: Annotated[str, Form()] = "",
    following: Annotated[str, Form()] = "",
    state: State = "pending",
    offset: Offset = 0,
    q: Text = "",
) -> Response:
    """The URL's parameters say which page to go back to, and `following` which triplet there."""
    queue, contracts = ReviewQueue(service.state), service.contracts.book()
    if q and trace_id:
        # A search also finds triplets that the sample left out of the queue.
        mined = exports.triplets(service.engine, Selection().only("trace_id = $id", id=trace_id), contracts)
        queue.add(one for one in mined if one.id == triplet_id)
    exports.withdraw_unfounded(service.engine, contracts, queue, triplet_id)
    queue.decide(triplet_id, approved=decision == "approve", score=score, note=note)
    back = link_from(request, "/review", state=state, q=q or None, offset=offset or None)
    return redirect(f"{back}#{following}" if following else back)
