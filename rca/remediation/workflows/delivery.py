"""The `send` step: brings a destination up to date with a finding, and creates at most one issue or job there."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from rca.remediation.database import Database, Transaction
from rca.remediation.destinations.base import Destination, Gone, Missing, Notice, Receipt, Refused, TryLater
from rca.remediation.records import Event
from rca.remediation.tables import Row, deliveries, digest, disabled_destinations, findings, workflow_runs
from rca.remediation.workflows.definitions import Send
from rca.remediation.workflows.notices import labels_of, notice_of
from rca.remediation.workflows.runs import BEGINNINGS, Outcome, awaits_end, hold, is_outdated

LOOK_AGAIN_SECONDS = 5
JOB_POLL_SECONDS = 30

_DISABLED = "the receiver answered 410, so the destination is disabled; retry this run to enable it"


class Delivery:
    """One try at a `send` step. `_sent` is the row of `deliveries` that says what the destination has received."""

    def __init__(self, database: Database, destination: Destination, public_url: str, step: Send, run: Row) -> None:
        self._database, self._destination, self._public_url = database, destination, public_url
        self._step, self._run, self._key = step, run, (run.finding_id, step.to)

    def attempt(self) -> Outcome:
        name, run = self._step.to, self._run
        disabled = {"destination": name, "settings_digest": digest(self._destination)}
        with self._database.changing() as transaction:
            self._finding = finding = transaction.require(findings, run.finding_id)
            sent = transaction.find(deliveries, self._key) or transaction.add(
                deliveries, finding_id=finding.id, destination=name
            )
            other = sent.claimed_by
            if other not in (None, run.id) and transaction.rows(workflow_runs, id=other, state="due"):
                return Outcome("waiting", f"run {other} is delivering there", LOOK_AGAIN_SECONDS)
            silenced = finding.silenced_until is not None and transaction.now < finding.silenced_until
            if silenced and not self._passes_silence(sent):
                hold(transaction, run, self._step, finding.silenced_until)
                return Outcome("skipped", "held until the silence ends")
            if transaction.rows(disabled_destinations, **disabled):
                return Outcome("failed", _DISABLED)
            labels = sent.labels if awaits_end(sent) else labels_of(finding, self._destination)
            self._sent = transaction.change(deliveries, self._key, claimed_by=run.id, labels=labels)
        try:
            return self._deliver()
        except Gone:
            with self._database.changing() as transaction:
                transaction.connection.execute(sa.delete(disabled_destinations).filter_by(destination=name))
                transaction.add(disabled_destinations, **disabled)
            return Outcome("failed", _DISABLED)
        except Refused as refusal:
            return Outcome("failed", str(refusal))
        except TryLater as failure:
            return Outcome("retry", str(failure), failure.seconds)

    def _passes_silence(self, sent: Row) -> bool:
        if self._destination.PAGES:
            return bool(self._finding.state == "resolved" or self._run.event == "acknowledged")
        # Following a job that has started tells nobody anything, and the run's later steps must wait for its end.
        return self._destination.STARTS_JOBS and sent.episode >= self._run.episode

    def _deliver(self) -> Outcome:
        destination, found = self._destination, None
        if destination.SETTLE_SECONDS and (since := self._sent.unanswered_since) is not None:
            found = destination.find(self._notice("opened"), since)
            patience = timedelta(seconds=destination.timeout_seconds + destination.SETTLE_SECONDS)
            if found:
                # It was made from an earlier state of the finding, which the update below brings up to date.
                self._save(**_receipt_columns(found), episode=self._run.episode, revision=0, ended=False)
            elif self._database.clock() < since + patience:
                return Outcome("waiting", "an earlier try had no answer, and may yet show", LOOK_AGAIN_SECONDS)
            else:
                self._save(if_unchanged=True, unanswered_since=None)
        if destination.STARTS_JOBS:
            return self._follow_job()
        event = self._unsent_event()
        if event is None:
            if found:
                return Outcome("done", f"found {found.reference}, which an unanswered try had made")
            heard = self._sent.episode or self._sent.unanswered_since
            return Outcome("skipped", "nothing new to tell" if heard else "never announced there")
        if self._sent.episode:
            notice = self._notice(event)
            try:
                with self._in_doubt(ended=False):
                    detail = destination.update(Receipt(self._sent.reference, self._sent.url), notice)
            except Missing:
                # The issue was deleted. A relapse deserves a new one; nothing else does.
                if event != "reopened":
                    raise
            else:
                self._save(**_version_columns(self._finding))
                return Outcome("done", detail)
        reference = self._create(event)
        return Outcome("done", f"created {reference}" if reference else "sent")

    def _unsent_event(self) -> Event | None:
        run, finding, sent = self._run, self._finding, self._sent
        if finding.state == "resolved":
            return "resolved" if awaits_end(sent) else None
        if run.event == "acknowledged":
            told = awaits_end(sent) and sent.episode == finding.episode
            return "acknowledged" if told and finding.state == "acknowledged" else None
        if sent.episode != finding.episode:
            # Only the run that began this episode has passed the workflow's approvals.
            if run.event in BEGINNINGS and run.episode == finding.episode:
                return "reopened" if sent.episode else "opened"
            return None
        return "updated" if sent.revision < finding.revision and finding.state == "open" else None

    def _follow_job(self) -> Outcome:
        run, sent = self._run, self._sent
        if run.event not in BEGINNINGS:
            return Outcome("skipped", "a job starts only when a finding opens")
        if sent.episode < run.episode:
            if is_outdated(run, self._finding):
                return Outcome("skipped", "the finding is over")
            return Outcome("waiting", f"started run {self._create(run.event)}", JOB_POLL_SECONDS)
        if ending := self._destination.progress(Receipt(sent.reference, sent.url)):
            return Outcome("done", ending)
        return Outcome("waiting", f"run {sent.reference} is under way", JOB_POLL_SECONDS)

    def _create(self, event: Event) -> str:
        notice = self._notice(event)
        with self._in_doubt(unanswered_since=self._database.clock()):
            receipt = self._destination.create(notice)
        self._save(**_receipt_columns(receipt), **_version_columns(self._finding))
        return receipt.reference

    @contextmanager
    def _in_doubt(self, **values: Any) -> Iterator[None]:
        """Records that a notice may have arrived before sending it, and takes that back only if it surely has not.

        After a crash or a time-out, the next try then looks before it creates, and the finding's end is announced.
        """
        before = {name: getattr(self._sent, name) for name in values}
        self._save(if_unchanged=True, **values)
        try:
            yield
        except (Refused, TryLater) as failure:
            if not (isinstance(failure, TryLater) and failure.may_have_arrived):
                self._save(**before)
            raise

    def _notice(self, event: Event) -> Notice:
        return notice_of(self._finding, self._destination, self._sent, event, self._public_url, self._database.clock())

    def _save(self, if_unchanged: bool = False, **values: Any) -> None:
        """`if_unchanged` stops a process that stalled and lost the lead from creating what its successor has made."""
        with self._database.changing() as transaction:
            if if_unchanged and transaction.find(deliveries, self._key) != self._sent:
                raise TryLater("another process has taken this delivery over")
            self._sent = transaction.change(deliveries, self._key, **values)


def repeat_unresolved(database: Database, name: str, destination: Destination, public_url: str) -> None:
    """Neither a silence nor an acknowledgement stops this, since the destination would take the trouble to be over."""
    unresolved = sa.select(findings).where(findings.c.state != "resolved")
    ids = unresolved.with_only_columns(findings.c.id)
    sent_there = sa.select(deliveries).filter_by(destination=name).where(deliveries.c.finding_id.in_(ids))
    sent = {row.finding_id: row for row in database.rows(sent_there) if awaits_end(row)}
    now = database.clock()
    notices = [
        notice_of(finding, destination, sent[finding.id], "updated", public_url, now)
        for finding in database.rows(unresolved.where(findings.c.id.in_(sent)))
    ]
    if notices:
        destination.repeat(notices)


def release_claims(transaction: Transaction, run: Row) -> None:
    """Lets other runs deliver to the destinations that this run was using."""
    claimed = sa.update(deliveries).filter_by(finding_id=run.finding_id, claimed_by=run.id)
    transaction.connection.execute(claimed.values(claimed_by=None))


def _version_columns(finding: Row) -> dict[str, Any]:
    return {"episode": finding.episode, "revision": finding.revision, "ended": finding.state == "resolved"}


def _receipt_columns(receipt: Receipt) -> dict[str, Any]:
    url = receipt.url if receipt.url.startswith(("http://", "https://")) else ""
    return {"reference": receipt.reference, "url": url, "unanswered_since": None}
