"""Compares production triplets with synthetic ones, and suggests how much the synthetic ones should weigh."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from msgspec import Struct

from rca.training.production.reviews import Review
from rca.training.quality import is_anchored
from rca.training.records import SOURCES, Triplet

MIN_REVIEWS = 5


class Track(Struct):
    triplets: int
    reasons: int
    mean_reason_length: float | None
    anchoring_rate: float | None
    reviews: int
    approval_rate: float | None
    mean_review_score: float | None


class Calibration(Struct):
    production: Track
    synthetic: Track
    synthetic_weight: float | None
    """The weight of a synthetic triplet when a production one weighs 1. None unless there are some of both."""
    basis: str


def calibrate(triplets: Iterable[Triplet], reviews: Sequence[Review] = ()) -> Calibration:
    everything = list(triplets)
    production, synthetic = (
        _track(
            [one for one in everything if one.metadata.source == source],
            [one for one in reviews if one.triplet.metadata.source == source and one.state != "pending"],
        )
        for source in SOURCES
    )
    if not production.reasons or not synthetic.reasons:
        return Calibration(production, synthetic, None, "A weight needs triplets of both tracks.")
    weight = _ratio(synthetic.anchoring_rate, production.anchoring_rate)
    # Length says little about truth, so it counts for less.
    weight *= _ratio(synthetic.mean_reason_length, production.mean_reason_length) ** 0.25
    if min(production.reviews, synthetic.reviews) >= MIN_REVIEWS:
        weight *= _ratio(synthetic.approval_rate, production.approval_rate)
        weight *= _ratio(synthetic.mean_review_score, production.mean_review_score)
        basis = "From anchoring, reason length, approvals and review scores."
    else:
        weight *= 0.5
        basis = f"From anchoring and reason length, halved until each track has {MIN_REVIEWS} reviews."
    return Calibration(production, synthetic, round(weight, 2), basis)


def _ratio(synthetic: float | None, production: float | None) -> float:
    return min(1.0, synthetic / production) if production and synthetic is not None else 1.0


def _mean(values: Sequence[float]) -> float | None:
    return round(fmean(values), 4) if values else None


def _track(triplets: list[Triplet], reviews: list[Review]) -> Track:
    rejected = [tool for one in triplets for tool in one.rejected_tools]
    # A verified triplet carries its review, so that files can be compared without the service's reviews.
    verdicts = {one.id: (True, one.metadata.review_score) for one in triplets if one.metadata.human_verified}
    verdicts |= {one.id: (one.state == "approved", one.score or 0) for one in reviews}
    return Track(
        len(triplets),
        len(rejected),
        _mean([len(tool.rejection_reason) for tool in rejected]),
        _mean([is_anchored(tool) for tool in rejected]),
        len(verdicts),
        _mean([approved for approved, _ in verdicts.values()]),
        _mean([score for _, score in verdicts.values() if score]),
    )
