"""The page on which people approve or reject triplets."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response

from rca.server.dependencies import ServiceDep
from rca.server.web.page import page, redirect
from rca.storage.selection import Selection
from rca.training.production import exports
from rca.training.production.reviews import ReviewQueue, State
from rca.training.production.settings import TrainingSettings

router = APIRouter(include_in_schema=False)

PAGE_SIZE = 10


@router.get("/review")
def review_page(
    request: Request,
    service: ServiceDep,
    state: State | None = None,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> Response:
    queue = ReviewQueue(service.state)
    # Traces are mined on arrival at the page, not again after each decision or for each further page.
    if state is None:
        settings = TrainingSettings.parse(service.settings.training)
        exports.queue_for_review(service.engine, Selection(), service.contracts.book(), queue, settings)
    state = state or "pending"
    reviews = queue.find(state, limit=PAGE_SIZE, offset=offset)
    return page(
        request, "review.html", reviews=reviews, counts=queue.counts(), state=state, offset=offset, size=PAGE_SIZE
    )


@router.post("/review/{triplet_id}")
def decide(
    service: ServiceDep,
    triplet_id: str,
    decision: Annotated[Literal["approve", "reject"], Form()],
    score: Annotated[int | None, Form()] = None,
    note: Annotated[str, Form(max_length=2000)] = "",
) -> Response:
    ReviewQueue(service.state).decide(triplet_id, approved=decision == "approve", score=score, note=note)
    return redirect("/review?state=pending")
