"""Gives each destination that asks for it one digest a week."""

import logging
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta

import sqlalchemy as sa

from rca.remediation.database import Database
from rca.remediation.destinations.base import WEEKDAYS, Destination, Notice, Refused, TryLater
from rca.remediation.tables import Row, digest, digests

RETRY_AFTER = timedelta(minutes=15)
_USUAL_TIME = "09:00"

log = logging.getLogger(__name__)

Writer = Callable[[Destination, datetime], tuple[str, str, str] | None]
"""The title, the body and the link for the week that ends at a time, or None if it had no calls."""


def week_end(schedule: str, now: datetime) -> datetime:
    """The latest time, up to `now`, that a schedule such as "monday 09:00" names."""
    day, _, time = schedule.lower().partition(" ")
    hour, minute = map(int, (time or _USUAL_TIME).split(":"))
    today = now.replace(hour=hour, minute=minute, second=0, microsecond=0)
    latest = today - timedelta(days=(now.weekday() - WEEKDAYS.index(day)) % 7)
    return latest if latest <= now else latest - timedelta(days=7)


class Digests:
    """A row says that a digest is being sent before it is, so no restart or second process sends it again."""

    def __init__(self, database: Database, destinations: Mapping[str, Destination], write: Writer) -> None:
        self._database, self._write = database, write
        self._destinations = {name: each for name, each in destinations.items() if each.digest}

    @property
    def problems(self) -> list[str]:
        failed = self._database.rows(sa.select(digests).where(digests.c.error != "")) if self._destinations else []
        return [f"Digest to {row.destination}: {row.error}" for row in failed if row.destination in self._destinations]

    def send_due(self) -> None:
        for name, destination in self._destinations.items():
            now = self._database.clock()
            end = week_end(destination.digest, now)
            last = next(iter(self._database.rows(sa.select(digests).filter_by(destination=name))), None)
            # A changed schedule must not repeat the days that were just told.
            is_told = last is not None and end - last.week_end < timedelta(days=1)
            if last is None or not is_told or (_may_repeat(last, destination) and now - last.tried_at >= RETRY_AFTER):
                self._send(name, destination, last.week_end if last and is_told else end, last)

    def _send(self, name: str, destination: Destination, end: datetime, last: Row | None) -> None:
        written = self._write(destination, end)
        with self._database.changing() as transaction:
            if transaction.find(digests, name) != last:
                return
            transaction.connection.execute(sa.delete(digests).filter_by(destination=name))
            state = "in_doubt" if written else "unsent"
            transaction.add(digests, destination=name, week_end=end, state=state, tried_at=transaction.now, error="")
        if written is None:
            return
        notice, state, error = _notice(name, end, *written), "sent", ""
        was_in_doubt = last is not None and last.week_end == end and last.state == "in_doubt"
        try:
            if not (was_in_doubt and destination.find(notice, end)):
                destination.create(notice)
        except (Refused, TryLater) as failure:
            in_doubt = was_in_doubt or (isinstance(failure, TryLater) and failure.may_have_arrived)
            state, error = "in_doubt" if in_doubt else "unsent", str(failure)
            log.warning("Digest to %s: %s", name, error)
        with self._database.changing() as transaction:
            transaction.change(digests, name, state=state, error=error)


def _may_repeat(last: Row, destination: Destination) -> bool:
    """One that may have arrived is tried again only where it can be looked for first."""
    return bool(last.state == "unsent" or (last.state == "in_doubt" and destination.SETTLE_SECONDS))


def _notice(name: str, end: datetime, title: str, body: str, link: str) -> Notice:
    identity = f"digest-{digest(name, end)}"
    return Notice(
        id=f"msg_{identity}",
        event="digest",
        finding_id=identity,
        episode=1,
        detector="digest",
        subject="digest",
        service=None,
        environment=None,
        severity="info",
        state="open",
        title=title,
        summary=body.partition("\n")[0],
        body=body,
        link=link,
        labels={"detector": "digest", "severity": "info"},
        opened_at=end,
        silenced_until=None,
    )
