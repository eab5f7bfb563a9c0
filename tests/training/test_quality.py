from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from rca.model.errors import NotFound
from rca.training.corpus.calibration import calibrate
from rca.training.production.reviews import Review, ReviewQueue, apply_reviews
from rca.training.quality import for_review, reason_problem, screen
from rca.training.records import CorrectTool, Task, new_triplet
from tests.training.samples import rejected, triplet


@pytest.mark.parametrize(
    ("reason", "problem"),
    [
        ("It only archives.", "reason too short"),
        ("This one archives finished records in general.", "reason names no constraint"),
        ("`old` is not the right tool for this task, sadly.", "reason not anchored"),
        ("It requires a paid licence that nobody bought.", "reason not anchored"),
        ("It only archives finished records, not open ones.", ""),
    ],
)
def test_a_reason_is_long_concrete_and_anchored(reason, problem):
    assert reason_problem(rejected("old", reason=reason)) == problem


def test_screening_drops_duplicates_and_triplets_left_with_too_few_reasons():
    good, weak = triplet("order"), triplet("invoice")
    weak.rejected_tools[0].rejection_reason = "No."
    again = replace(good, task=Task("SHOW  order 0"), rejected_tools=good.rejected_tools[::-1])
    dropped = Counter()
    assert list(screen([good, again, weak], dropped)) == [good]
    assert dropped == {"duplicate": 1, "reason too short": 1, "too few rejected tools": 1}


def test_a_tenth_and_every_disagreement_go_to_review():
    triplets = [triplet("order", number) for number in range(72)]
    triplets[0].metadata.disagreements = ["Cross-check: another tool."]
    contradicting = new_triplet(triplets[1].task, CorrectTool("order_0"), [rejected("x")], triplets[1].metadata)
    chosen = for_review([*triplets, contradicting], share=0.1)
    assert [one.id for one in chosen if one.disputed] == [triplets[0].id, triplets[1].id]
    assert len(chosen) == 2 + 8
    assert len(for_review(triplets[2:])) == 7
    assert for_review(triplets, seed=1) == for_review(triplets[::-1], seed=1) != for_review(triplets, seed=2)


def test_only_an_approval_of_the_same_reasons_verifies(state):
    queue, triplets = ReviewQueue(state), [triplet("order", number) for number in range(4)]
    claimed = replace(triplets[0], metadata=replace(triplets[0].metadata, human_verified=True))
    assert queue.add([claimed, *triplets]) == 4
    assert not any(review.triplet.metadata.human_verified for review in queue.find())
    for one, approved in zip(triplets[1:], (True, True, False), strict=True):
        queue.decide(one.id, approved=approved, score=4)
    triplets[2].rejected_tools[0].rejection_reason += " Changed since."
    assert queue.add(triplets) == 0
    assert [one.metadata.human_verified for one in apply_reviews(triplets, queue.find())] == [False, True, False]
    assert queue.counts() == {"pending": 1, "approved": 2, "rejected": 1}
    with pytest.raises(NotFound):
        queue.decide("nothing", approved=True)


def test_a_queued_disagreement_outlasts_an_unchecked_copy(state):
    queue, disputed = ReviewQueue(state), triplet("order")
    disputed.metadata.disagreements = ["Cross-check: another tool."]
    queue.add([triplet("order"), disputed, triplet("order")])
    assert [review.triplet for review in queue.find()] == [disputed]


def test_an_erased_trace_leaves_the_queue(state):
    queue, mined, synthetic = ReviewQueue(state), triplet("order", source="production"), triplet("invoice")
    mined.metadata.trace_id = "ab"
    queue.add([mined, synthetic])
    queue.forget(["ab", ""])
    assert [review.id for review in queue.find()] == [synthetic.id]


def test_retention_drops_only_old_copies_of_traces(state):
    queue, mined, synthetic = ReviewQueue(state), triplet("order", source="production"), triplet("invoice")
    mined.metadata.trace_id = "ab"
    queue.add([mined, synthetic])
    queue.expire(datetime.now(UTC) - timedelta(days=1))
    assert len(queue.find()) == 2
    queue.expire(datetime.now(UTC) + timedelta(days=1))
    assert [review.id for review in queue.find()] == [synthetic.id]


def test_the_synthetic_weight_follows_the_reviews():
    real = [triplet("order", number, source="production") for number in range(5)]
    made = [triplet("quote", number) for number in range(5)]
    assert calibrate(real).synthetic_weight is None
    assert calibrate(real + made).synthetic_weight == 0.5
    reviews = [Review(one.id, one, "approved", 5) for one in real]
    reviews += [Review(one.id, one, "approved" if number else "rejected", 4) for number, one in enumerate(made)]
    report = calibrate(real + made, reviews)
    assert (report.synthetic.approval_rate, report.synthetic.mean_review_score) == (0.8, 4)
    assert report.synthetic_weight == 0.64
