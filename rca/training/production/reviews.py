"""The queue of triplets for people to read. Only an approval recorded here sets `human_verified`."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, Literal

import sqlalchemy as sa
from msgspec import Struct
from msgspec.structs import replace

from rca.masking import mask_personal
from rca.model.errors import BadInput, NotFound
from rca.model.text import json_object, to_json
from rca.remediation.tables import as_record
from rca.storage.state.database import UtcDateTime, metadata
from rca.training.records import Triplet

State = Literal["pending", "approved", "rejected"]

_reviews = sa.Table(
    "reviews",
    metadata,
    sa.Column("id", sa.String(64), primary_key=True),
    sa.Column("trace_id", sa.Text, nullable=False),
    sa.Column("triplet", sa.Text, nullable=False),
    sa.Column("disputed", sa.Boolean, nullable=False),
    sa.Column("state", sa.String(16), nullable=False),
    sa.Column("score", sa.Integer),
    sa.Column("note", sa.Text, nullable=False),
    sa.Column("queued_at", UtcDateTime, nullable=False),
    sa.Column("reviewed_at", UtcDateTime),
)


class Review(Struct):
    id: str
    triplet: Triplet
    """The triplet as it was when the person reviewed it."""
    state: State = "pending"
    score: int | None = None
    note: str = ""
    reviewed_at: datetime | None = None


class ReviewQueue:
    def __init__(self, state: sa.Engine) -> None:
        self._state = state

    def add(self, triplets: Iterable[Triplet]) -> int:
        """Queue triplets and return how many were new. A pending one is updated, and a decided one is left alone."""
        added = 0
        for triplet in triplets:
            unverified = replace(triplet, metadata=replace(triplet.metadata, human_verified=False, review_score=0))
            content = {
                "trace_id": triplet.metadata.trace_id,
                "triplet": to_json(unverified),
                "disputed": unverified.disputed,
            }
            try:
                with self._state.begin() as connection:
                    query = sa.select(_reviews.c.triplet, _reviews.c.state).where(_reviews.c.id == triplet.id)
                    stored = connection.execute(query).first()
                    if stored is None:
                        fresh = {"id": triplet.id, "state": "pending", "note": "", "queued_at": datetime.now(UTC)}
                        connection.execute(_reviews.insert().values(**fresh, **content))
                        added += 1
                    elif stored.state == "pending" and stored.triplet != content["triplet"]:
                        waiting = (_reviews.c.id == triplet.id) & (_reviews.c.state == "pending")
                        if not unverified.disputed:
                            # A copy that was never cross-checked does not settle a disagreement.
                            waiting &= ~_reviews.c.disputed
                        connection.execute(_reviews.update().where(waiting).values(**content))
            except sa.exc.IntegrityError:
                # Another request queued it in the meantime.
                continue
        return added

    def find(self, *states: State, limit: int | None = None, offset: int = 0) -> list[Review]:
        """The reviews in these states, with the triplets that have disagreements first."""
        query = sa.select(_reviews).order_by(_reviews.c.disputed.desc(), _reviews.c.id).limit(limit).offset(offset)
        return self._load(query.where(_reviews.c.state.in_(states)) if states else query)

    def decided(self) -> list[Review]:
        return self.find("approved", "rejected")

    def objections(self) -> list[Review]:
        """The rejected triplets, and the disputed ones that nobody has decided."""
        held = (_reviews.c.state == "rejected") | ((_reviews.c.state == "pending") & _reviews.c.disputed)
        return self._load(sa.select(_reviews).where(held))

    def withdraw(self, triplet_ids: Iterable[str]) -> None:
        with self._state.begin() as connection:
            for triplet_id in triplet_ids:
                connection.execute(_reviews.delete().where(_reviews.c.id == triplet_id, _reviews.c.state == "pending"))

    def counts(self) -> dict[str, int]:
        with self._state.connect() as connection:
            rows = connection.execute(sa.select(_reviews.c.state, sa.func.count()).group_by(_reviews.c.state))
            return {"pending": 0, "approved": 0, "rejected": 0} | {row[0]: row[1] for row in rows}

    def decide(self, triplet_id: str, *, approved: bool, score: int | None = None, note: str = "") -> Review:
        if score is not None and not 1 <= score <= 5:
            raise BadInput(f"A score of {score} is out of range. Give 1 to 5, or none.")
        decision = {"state": "approved" if approved else "rejected", "score": score, "note": mask_personal(note)}
        with self._state.begin() as connection:
            update = _reviews.update().where(_reviews.c.id == triplet_id)
            if not connection.execute(update.values(**decision, reviewed_at=datetime.now(UTC))).rowcount:
                raise NotFound(
                    f"No triplet {triplet_id!r} is in the review queue. Its evidence may have been taken back."
                )
        return self._load(sa.select(_reviews).where(_reviews.c.id == triplet_id))[0]

    def forget(self, trace_ids: Iterable[str]) -> None:
        """Delete the triplets mined from these traces, because they quote the traces and must be erased with them."""
        if erased := [{"erased": trace_id} for trace_id in trace_ids if trace_id]:
            with self._state.begin() as connection:
                connection.execute(_reviews.delete().where(_reviews.c.trace_id == sa.bindparam("erased")), erased)

    def expire(self, cutoff: datetime) -> None:
        """Under retention, drop the copies of traces that were queued before the cutoff. Synthetic triplets stay."""
        with self._state.begin() as connection:
            connection.execute(_reviews.delete().where(_reviews.c.trace_id != "", _reviews.c.queued_at < cutoff))

    def _load(self, query: sa.Select[Any]) -> list[Review]:
        with self._state.connect() as connection:
            return [as_record(row, Review, triplet=json_object(row.triplet)) for row in connection.execute(query)]


def apply_reviews(triplets: Iterable[Triplet], reviews: Iterable[Review]) -> Iterator[Triplet]:
    """Drop the rejected, and verify the approved if their reasons are still the ones that the person read.

    One that waits in the queue keeps the disagreements that it has there.
    """
    by_id = {review.id: review for review in reviews}
    for triplet in triplets:
        review = by_id.get(triplet.id)
        if review and review.state == "approved" and _reasons(review.triplet) == _reasons(triplet):
            verified = replace(triplet.metadata, human_verified=True, review_score=review.score or 0)
            yield replace(triplet, metadata=verified)
        elif review is None:
            yield triplet
        elif review.state != "rejected":
            notes = list(dict.fromkeys(triplet.metadata.disagreements + review.triplet.metadata.disagreements))
            yield replace(triplet, metadata=replace(triplet.metadata, disagreements=notes))


def _reasons(triplet: Triplet) -> set[tuple[str, str, str]]:
    return {(tool.name, tool.rejection_category, tool.rejection_reason) for tool in triplet.rejected_tools}
