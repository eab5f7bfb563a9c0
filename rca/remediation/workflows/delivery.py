"""The `send` step: brings what a destination has been told up to what is true of the finding now."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from rca.masking import mask_personal
from rca.remediation.destinations.base import Destination, Gone, Missing, Notice, Receipt, Refused, TryLater
from rca.remediation.findings.wording import describe
from rca.remediation.records import Clock, Event
from rca.remediation.tables import (
    Row,
    add,
    changing,
    deliveries,
    digest,
    disabled_destinations,
    find,
    findings,
    matching,
    require,
    workflow_runs,
)
from rca.remediation.workflows import runs
from rca.remediation.workflows.definitions import Send
from rca.remediation.workflows.outcomes import Done, Failed, Outcome, Retry, Skipped, Waiting

LOOK_AGAIN_SECONDS = 5
JOB_POLL_SECONDS = 30

_DISABLED = "the receiver answered 410, so the destination is disabled; retry this run to enable it"


class Courier:
    def __init__(
        self, state: sa.Engine, clock: Clock, destinations: Mapping[str, Destination], public_url: str
    ) -> None:
        self._state = state
        self._clock = clock
        self._destinations = destinations
        self._public_url = public_url

    def send(self, step: Send, run: Row) -> Outcome:
        destination = self._destinations.get(step.to)
        if destination is None:
            return Failed(f"there is no destination {step.to!r} any more; add it and retry this run")
        disabled = {"destination": step.to, "settings_digest": digest(destination)}
        with changing(self._state) as connection:
            finding = require(connection, findings, run.finding_id)
            told = _told(connection, finding.id, step.to)
            if told.claimed_by not in (None, run.id) and _is_due(connection, told.claimed_by):
                return Waiting(f"run {told.claimed_by} is delivering there", LOOK_AGAIN_SECONDS)
            now = self._clock()
            if finding.silenced_until is not None and now < finding.silenced_until:
                runs.hold(connection, run, step, now, finding.silenced_until)
                return Skipped("held until the silence ends")
            if connection.execute(sa.select(disabled_destinations).filter_by(**disabled)).first():
                return Failed(_DISABLED)
            told = _note(connection, told, claimed_by=run.id)
        try:
            return self._deliver(destination, run, finding, told)
        except Gone:
            with changing(self._state) as connection:
                connection.execute(sa.delete(disabled_destinations).filter_by(destination=step.to))
                add(connection, disabled_destinations, **disabled)
            return Failed(_DISABLED)
        except Refused as refusal:
            return Failed(str(refusal))
        except TryLater as failure:
            return Retry(str(failure), failure.seconds)

    def _deliver(self, destination: Destination, run: Row, finding: Row, told: Row) -> Outcome:
        found = False
        if told.unanswered_since is not None:
            receipt = destination.find(self._notice("opened", finding, told), told.unanswered_since)
            patience = timedelta(seconds=destination.timeout_seconds + destination.SETTLE_SECONDS)
            if receipt is not None:
                # It was made from an earlier state of the finding, which the update below brings up to date.
                told = self._note(told, **_receipt(receipt), episode=run.episode, revision=0, ended=False)
                found = True
            elif self._clock() < told.unanswered_since + patience:
                return Waiting("an earlier try had no answer, and may yet show", LOOK_AGAIN_SECONDS)
            else:
                told = self._note(told, unanswered_since=None)
        if destination.STARTS_JOBS:
            return self._follow_job(destination, run, finding, told)
        event = _news(run, finding, told)
        if event is None:
            if found:
                return Done(f"found {told.reference}, which an unanswered try had made")
            return Skipped("nothing new to tell" if told.episode else "never announced there")
        notice = self._notice(event, finding, told)
        if told.episode:
            try:
                detail = destination.update(Receipt(told.reference, told.url), notice)
            except Missing:
                # The issue was deleted. A relapse deserves a new one; nothing else does.
                if event != "reopened":
                    raise
            else:
                self._note(told, **_position(finding))
                return Done(detail)
        told = self._create(destination, notice, finding, told)
        return Done(f"created {told.reference}" if told.reference else "sent")

    def _follow_job(self, destination: Destination, run: Row, finding: Row, told: Row) -> Outcome:
        if run.event not in runs.BEGINNINGS:
            return Skipped("a job starts only when a finding opens")
        if told.episode < run.episode:
            if finding.state == "resolved" or finding.episode != run.episode:
                return Skipped("the finding is over")
            told = self._create(destination, self._notice(run.event, finding, told), finding, told)
            return Waiting(f"started run {told.reference}", JOB_POLL_SECONDS)
        ending = destination.progress(Receipt(told.reference, told.url))
        return Done(ending) if ending else Waiting(f"run {told.reference} is under way", JOB_POLL_SECONDS)

    def _create(self, destination: Destination, notice: Notice, finding: Row, told: Row) -> Row:
        if destination.SETTLE_SECONDS:
            # Written first, so that whoever comes after a crash or a time-out looks before creating.
            self._note(told, unanswered_since=self._clock())
        try:
            receipt = destination.create(notice)
        except (Refused, TryLater) as failure:
            if not (isinstance(failure, TryLater) and failure.may_have_arrived):
                self._note(told, unanswered_since=None)
            raise
        return self._note(told, **_receipt(receipt), **_position(finding))

    def _notice(self, event: Event, finding: Row, told: Row) -> Notice:
        revision = finding.revision if event == "updated" else 0
        return Notice(
            id=f"msg_{digest(finding.id, finding.opened_at, finding.episode, event, revision, told.destination)}",
            event=event,
            finding_id=finding.id,
            episode=finding.episode,
            detector=finding.detector,
            subject=mask_personal(finding.subject),
            state=finding.state,
            title=mask_personal(finding.title),
            summary=mask_personal(finding.summary),
            body=describe(finding),
            link=f"{self._public_url}/incidents/{finding.id}",
        )

    def _note(self, told: Row, **values: Any) -> Row:
        with changing(self._state) as connection:
            return _note(connection, told, **values)


def release_claims(connection: sa.Connection, run: Row) -> None:
    own = (deliveries.c.finding_id == run.finding_id, deliveries.c.claimed_by == run.id)
    connection.execute(sa.update(deliveries).where(*own).values(claimed_by=None))


def _news(run: Row, finding: Row, told: Row) -> Event | None:
    if finding.state == "resolved":
        return "resolved" if told.episode and not told.ended else None
    if told.episode != finding.episode:
        # Only the run for this beginning has passed the workflow's approvals.
        if run.event in runs.BEGINNINGS and run.episode == finding.episode:
            return "reopened" if told.episode else "opened"
        return None
    return "updated" if told.revision < finding.revision and finding.state == "open" else None


def _position(finding: Row) -> dict[str, Any]:
    return {"episode": finding.episode, "revision": finding.revision, "ended": finding.state == "resolved"}


def _receipt(receipt: Receipt) -> dict[str, Any]:
    url = receipt.url if receipt.url.startswith(("http://", "https://")) else ""
    return {"reference": receipt.reference, "url": url, "unanswered_since": None}


def _told(connection: sa.Connection, finding_id: str, destination: str) -> Row:
    key = {"finding_id": finding_id, "destination": destination}
    told = connection.execute(sa.select(deliveries).filter_by(**key)).first()
    return told or add(connection, deliveries, **key, reference="", url="", episode=0, revision=0, ended=False)


def _note(connection: sa.Connection, told: Row, **values: Any) -> Row:
    own = matching(deliveries, finding_id=told.finding_id, destination=told.destination)
    return connection.execute(sa.update(deliveries).where(*own).values(values).returning(deliveries)).one()


def _is_due(connection: sa.Connection, run_id: int) -> bool:
    run = find(connection, workflow_runs, run_id)
    return run is not None and run.state == "due"
