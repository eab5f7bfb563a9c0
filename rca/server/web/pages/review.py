"""The page on which people approve or reject triplets."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response

from rca.queries.facets import deployments_by_trace
from rca.queries.reviews import list_reviews
from rca.server.dependencies import ServiceDep
from rca.server.selection import AttributesDep
from rca.server.web.page import link_from, page, redirect, switch_of
from rca.training.production import exports
from rca.training.production.reviews import ReviewQueue, State
from rca.training.production.settings import TrainingSettings

router = APIRouter(include_in_schema=False)

PAGE_SIZE = 10


@router.get("/review")
def review_page(
    request: Request,
    service: ServiceDep,
    where: AttributesDep,
    state: State | None = None,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> Response:
    queue = ReviewQueue(service.state)
    # Traces are mined on arrival at the page, not again after each decision or for each further page.
    if state is None:
        settings = TrainingSettings.parse(service.settings.training)
        exports.queue_for_review(service.engine, where, service.contracts.book(), queue, settings)
    state = state or "pending"
    found, switch = list_reviews(service.engine, queue, where, state, PAGE_SIZE, offset), switch_of(request)
    labelled = [review.triplet.metadata.trace_id for review in found.items if len(switch.visible) > 1]
    places = deployments_by_trace(service.engine, where, labelled)
    return page(
        request,
        "review.html",
        switch=switch,
        reviews=found.items,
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
) -> Response:
    queue = ReviewQueue(service.state)
    exports.withdraw_unfounded(service.engine, service.contracts.book(), queue, triplet_id)
    queue.decide(triplet_id, approved=decision == "approve", score=score, note=note)
    return redirect(link_from(request, "/review", state="pending"))
