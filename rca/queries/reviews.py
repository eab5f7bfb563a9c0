"""The review queue, narrowed to the triplets that were mined from some of the calls."""

import re
from collections import Counter

from msgspec import Struct

from rca.contracts.book import ContractBook
from rca.queries.facets import deployments_by_trace
from rca.storage.engine import Engine
from rca.storage.selection import Selection
from rca.training.production.exports import latest_triplets
from rca.training.production.reviews import Review, ReviewQueue, State
from rca.training.records import Triplet


class ReviewList(Struct):
    items: list[Review]
    counts: dict[str, int]


def list_reviews(
    engine: Engine, queue: ReviewQueue, where: Selection, state: State, limit: int, offset: int
) -> ReviewList:
    if not where.has_where:
        return ReviewList(queue.find(state, limit=limit, offset=offset), queue.counts())
    allowed = reviews_within(engine, queue.find(), where)
    counts = dict.fromkeys(queue.counts(), 0) | Counter(str(review.state) for review in allowed)
    return ReviewList([review for review in allowed if review.state == state][offset : offset + limit], counts)


def search_reviews(
    engine: Engine, queue: ReviewQueue, contracts: ContractBook, where: Selection, text: str
) -> list[Review]:
    """The triplets whose id, trace id, task or tools hold the text, whether or not the sample took them."""
    text = text.strip().casefold()
    calls = where.only("trace_id = $id", id=text) if re.fullmatch("[0-9a-f]{32}", text) else where
    queued = reviews_within(engine, queue.find(), where)
    known = {review.id for review in queued}
    others = [Review(one.id, one) for one in latest_triplets(engine, calls, contracts) if one.id not in known]
    return [review for review in queued + others if text in _searched(review.triplet)]


def _searched(triplet: Triplet) -> str:
    tools = [tool.name for tool in (triplet.correct_tool, *triplet.rejected_tools)]
    return "\n".join([triplet.id, triplet.metadata.trace_id, triplet.task.description, *tools]).casefold()


def reviews_within(engine: Engine, reviews: list[Review], where: Selection) -> list[Review]:
    """A triplet from a file has no attributes, so it meets only `!=` terms."""
    if not where.has_where:
        return reviews
    traces = deployments_by_trace(engine, where, [review.triplet.metadata.trace_id for review in reviews])
    return [
        review
        for review in reviews
        if (trace_id in traces if (trace_id := review.triplet.metadata.trace_id) else where.allows({}))
    ]
