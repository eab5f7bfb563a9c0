"""Training data out of the stored calls, and the queue in which people review it."""

import itertools
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field, StrictBool

from rca.model.errors import BadInput
from rca.model.time import END_OF_TIME, EPOCH
from rca.queries.periods import parse_time
from rca.queries.reviews import ReviewList, list_reviews, reviews_within
from rca.server.api.findings import StrictBody
from rca.server.dependencies import ServiceDep
from rca.server.replies import documented, reply
from rca.server.selection import AttributesDep
from rca.storage.selection import Selection
from rca.training.privacy import mask_triplet
from rca.training.production import exports
from rca.training.production.examples import without_objected
from rca.training.production.reviews import Review, ReviewQueue, State
from rca.training.production.rewards import Reward
from rca.training.production.settings import TrainingSettings
from rca.training.production.tree_proposal import Proposal, finished_runs, propose
from rca.training.records import ArgumentPair, Triplet, new_triplet
from rca.training.solvers import Examples

router = APIRouter(prefix="/api/v1", tags=["training"])

JSON_LINES = "application/x-ndjson"
_LINES_A_CHUNK = 500


class Submission(BaseModel):
    triplets: list[dict[str, Any]] = Field(max_length=1000)


class ReviewDecision(StrictBody):
    approved: StrictBool
    score: int | None = Field(None, ge=1, le=5)
    note: str = Field("", max_length=2000)


def _period(
    where: AttributesDep,
    start: Annotated[
        str | None, Query(alias="from", description="RFC 3339, included. Default: the first call.")
    ] = None,
    to: Annotated[str | None, Query(description="RFC 3339, excluded. Default: after the last call.")] = None,
) -> Selection:
    period = where.between(parse_time(start, "from") if start else EPOCH, parse_time(to, "to") if to else END_OF_TIME)
    if period.start > period.end:
        raise BadInput("`from` is after `to`. Swap them.")
    return period


PeriodDep = Annotated[Selection, Depends(_period)]


def lines_of(record_type: type) -> dict[str, Any]:
    schema = documented(record_type)[200]["content"]["application/json"]
    return {
        "response_class": StreamingResponse,
        "responses": {200: {"description": "One record a line", "content": {JSON_LINES: schema}}},
    }


def stream(records: Iterator[object]) -> StreamingResponse:
    encoder = msgspec.json.Encoder()
    chunks = iter(lambda: encoder.encode_lines(list(itertools.islice(records, _LINES_A_CHUNK))), b"")
    # The first chunk is made before the status is sent, so that a failing query is still an error reply.
    return StreamingResponse(itertools.chain([next(chunks, b"")], chunks), media_type=JSON_LINES)


@router.get("/exports/rewards", **lines_of(Reward))
def export_rewards(service: ServiceDep, period: PeriodDep) -> Response:
    """One reward a call, oldest first."""
    settings = TrainingSettings.parse(service.settings.training)
    return stream(exports.rewards(service.engine, period, settings.weights, settings.load_task_trees()))


@router.get("/exports/triplets", **lines_of(Triplet))
def export_triplets(service: ServiceDep, period: PeriodDep) -> Response:
    """Wrong choices of tool, without duplicates or those that a review rejected."""
    queue = ReviewQueue(service.state)
    return stream(iter(exports.reviewed_triplets(service.engine, period, service.contracts.book(), queue)))


@router.get("/exports/pairs", **lines_of(ArgumentPair))
def export_pairs(service: ServiceDep, period: PeriodDep) -> Response:
    """Bad arguments, each with the good ones that followed."""
    return stream(exports.pairs(service.engine, period, service.contracts.book()))


@router.get("/exports/reviews", **lines_of(Review))
def export_reviews(service: ServiceDep, where: AttributesDep) -> Response:
    """Every decision made in review."""
    return stream(iter(reviews_within(service.engine, ReviewQueue(service.state).decided(), where)))


@router.get("/exports/task-tree", responses=documented(Proposal))
def export_task_tree(service: ServiceDep, period: PeriodDep, intent: str = "") -> Response:
    """A task tree learned from the finished traces that have this `rca.intent`, or from all."""
    calls = period.narrowed(where={"rca.intent": intent} if intent else None)
    return reply(propose(finished_runs(service.engine, calls), intent))


@router.get("/examples", responses=documented(Examples))
def examples(service: ServiceDep, period: PeriodDep, limit: Annotated[int, Query(ge=1, le=100_000)] = 50) -> Response:
    """For each tool, up to `limit` masked queries that feedback confirms it for."""
    return reply(without_objected(service.examples.read(period, limit), ReviewQueue(service.state).objections()))


@router.get("/reviews", responses=documented(ReviewList))
def get_reviews(
    service: ServiceDep,
    period: PeriodDep,
    state: State = "pending",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> Response:
    """The review queue, disagreements first. A sample of the range's production triplets is added to it beforehand."""
    queue, settings = ReviewQueue(service.state), TrainingSettings.parse(service.settings.training)
    exports.queue_for_review(service.engine, period, service.contracts.book(), queue, settings)
    return reply(list_reviews(service.engine, queue, period, state, limit, offset))


@router.post("/reviews", responses=documented(dict[str, int]))
def submit_for_review(service: ServiceDep, submission: Submission) -> Response:
    """Queue triplets from a file. They arrive unverified, whatever they say."""
    try:
        # Through JSON, which refuses the text that no database could store.
        triplets = msgspec.json.decode(msgspec.json.encode(submission.triplets), type=list[Triplet])
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadInput(f"These are not triplets: {error}. Send what `rca dataset build` writes.") from error
    masked = map(mask_triplet, triplets)
    fresh = (new_triplet(one.task, one.correct_tool, one.rejected_tools, one.metadata) for one in masked)
    return reply({"added": ReviewQueue(service.state).add(fresh)})


@router.post("/reviews/{triplet_id}", responses=documented(Review))
def decide(service: ServiceDep, triplet_id: str, decision: ReviewDecision) -> Response:
    """Record a person's decision. An approval sets `human_verified`; a rejection keeps the triplet out of exports."""
    queue = ReviewQueue(service.state)
    exports.withdraw_unfounded(service.engine, service.contracts.book(), queue, triplet_id)
    return reply(queue.decide(triplet_id, approved=decision.approved, score=decision.score, note=decision.note))
