"""A finding's life cycle: opened, acknowledged, silenced, resolved, reopened."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from typing import Any

import msgspec
import sqlalchemy as sa

from rca.model.errors import BadInput, Conflict
from rca.model.findings import OpenFinding, Report
from rca.remediation import audit
from rca.remediation.findings import ticketing
from rca.remediation.policy import changes as policy
from rca.remediation.records import AuditEvent, Clock, Finding
from rca.remediation.tables import (
    Row,
    add,
    as_record,
    change,
    changing,
    differing,
    digest,
    find,
    findings,
    matching,
    require,
    storable,
)
from rca.remediation.workflows.runs import Runs

UPDATE_INTERVAL = timedelta(minutes=15)
DETECTORS_ACTOR = "detectors"

_SHOWN = [findings.c[name] for name in Finding.__struct_fields__]
_UNRESOLVED = findings.c.state != "resolved"


class Findings:
    def __init__(self, state: sa.Engine, clock: Clock, runs: Runs) -> None:
        self._state = state
        self._clock = clock
        self._runs = runs

    def items(
        self,
        state: str | None = None,
        detector: str | None = None,
        subject: str | None = None,
        limit: int = 500,
        offset: int = 0,
    ) -> list[Finding]:
        query = (
            sa.select(*_SHOWN)
            .where(*matching(findings, state=state, detector=detector, subject=subject))
            .order_by(findings.c.state == "resolved", findings.c.opened_at.desc(), findings.c.id)
        )
        with self._state.connect() as connection:
            return [self._shown(row) for row in connection.execute(query.limit(limit).offset(offset))]

    def get(self, finding_id: str) -> Finding:
        with self._state.connect() as connection:
            return self._shown(require(connection, findings, finding_id))

    def history(self, finding_id: str) -> list[AuditEvent]:
        return audit.trail(self._state, self.get(finding_id).id)

    def unresolved(self, now: datetime) -> list[OpenFinding]:
        """As the detectors need them. A run for an older time is not told of newer findings."""
        query = sa.select(*(findings.c[name] for name in OpenFinding.__struct_fields__))
        with self._state.connect() as connection:
            rows = connection.execute(query.where(_UNRESOLVED, findings.c.as_of <= now))
            return [as_record(row, OpenFinding) for row in rows]

    def observe(
        self, now: datetime, reports: Iterable[Report], recovered: Iterable[str], was_unresolved: Collection[str] = ()
    ) -> list[Finding]:
        """Apply what the detectors saw as of `now`, and return the findings that they spoke of."""
        touched = []
        with changing(self._state) as connection:
            for report in reports:
                finding = find(connection, findings, digest(report.fingerprint))
                if finding is None:
                    finding = self._open(connection, report, now)
                elif now < finding.as_of:
                    pass
                elif finding.state != "resolved":
                    finding = self._refresh(connection, finding, report, now)
                # One that a person resolved while the detectors ran was judged on what held before.
                elif report.fingerprint not in was_unresolved and _is_relapse(finding, report, now):
                    change(connection, findings, finding.id, **_reported(report, now))
                    finding = self.reopen_in(connection, finding.id, DETECTORS_ACTOR, now)
                touched.append(finding)
            for fingerprint in recovered:
                finding = find(connection, findings, digest(fingerprint))
                if finding is not None and finding.state != "resolved" and now >= finding.as_of:
                    change(connection, findings, finding.id, as_of=now)
                    touched.append(self.resolve_in(connection, finding.id, DETECTORS_ACTOR, "it recovered", now))
        return [self._shown(finding) for finding in touched]

    def acknowledge(self, finding_id: str, actor: str = "api") -> Finding:
        """Somebody is on it: no more updates are sent, only its end."""
        with changing(self._state) as connection:
            finding = self.acknowledge_in(connection, finding_id, actor)
        if finding.state == "resolved":
            raise Conflict(f"Finding {finding_id} is resolved, so there is nothing to acknowledge. Reopen it first.")
        return self._shown(finding)

    def silence(self, finding_id: str, until: datetime | None, actor: str = "api") -> Finding:
        """Mute deliveries until then, or with None from now on no longer. Tickets and policy go on."""
        now = self._clock()
        if until is not None and until <= now:
            raise BadInput("A silence must end in the future. Give a later time.")
        with changing(self._state) as connection:
            require(connection, findings, finding_id)
            self._runs.hold_until(connection, finding_id, until or now)
            action, detail = ("silenced", f"until {until.isoformat()}") if until else ("silence lifted", "")
            audit.record(connection, now, finding_id, actor, action, detail)
            return self._shown(change(connection, findings, finding_id, silenced_until=until))

    def resolve(self, finding_id: str, note: str = "", actor: str = "api") -> Finding:
        with changing(self._state) as connection:
            return self._shown(self.resolve_in(connection, finding_id, actor, note or "resolved by hand"))

    def reopen(self, finding_id: str, actor: str = "api") -> Finding:
        with changing(self._state) as connection:
            return self._shown(self.reopen_in(connection, finding_id, actor))

    def acknowledge_in(self, connection: sa.Connection, finding_id: str, actor: str) -> Row:
        finding = require(connection, findings, finding_id)
        if finding.state != "open":
            return finding
        audit.record(connection, self._clock(), finding_id, actor, "acknowledged")
        return change(connection, findings, finding_id, state="acknowledged")

    def resolve_in(
        self, connection: sa.Connection, finding_id: str, actor: str, resolution: str, at: datetime | None = None
    ) -> Row:
        finding = require(connection, findings, finding_id)
        if finding.state == "resolved":
            return finding
        now = self._clock()
        ending = {"state": "resolved", "resolved_at": at or now, "resolution": storable(resolution)}
        finding = change(connection, findings, finding_id, **ending)
        audit.record(connection, now, finding_id, actor, "resolved", resolution)
        ticketing.follow(connection, finding, now)
        policy.release(connection, finding_id, now)
        self._runs.begin(connection, finding, "resolved")
        return finding

    def reopen_in(self, connection: sa.Connection, finding_id: str, actor: str, at: datetime | None = None) -> Row:
        """Also takes an acknowledgement back."""
        finding = require(connection, findings, finding_id)
        now = self._clock()
        if finding.state != "resolved":
            if finding.state == "acknowledged":
                audit.record(connection, now, finding_id, actor, "acknowledgement withdrawn")
            return change(connection, findings, finding_id, state="open")
        beginning = _beginning(finding.evidence, at or now) | {"episode": finding.episode + 1}
        finding = change(connection, findings, finding_id, **beginning)
        audit.record(connection, now, finding_id, actor, "reopened")
        ticketing.follow(connection, finding, now)
        self._runs.begin(connection, finding, "reopened")
        return finding

    def _open(self, connection: sa.Connection, report: Report, now: datetime) -> Row:
        finding = add(connection, findings, **_new(report, now))
        audit.record(connection, self._clock(), finding.id, DETECTORS_ACTOR, "opened")
        self._runs.begin(connection, finding, "opened")
        return finding

    def _refresh(self, connection: sa.Connection, finding: Row, report: Report, now: datetime) -> Row:
        values = _reported(report, now) | {"first_seen": min(finding.first_seen, report.first_seen)}
        extent = _extent(report.evidence)
        is_news = extent != finding.extent and now >= finding.revised_at + UPDATE_INTERVAL
        if is_news:
            values |= {"extent": extent, "revision": finding.revision + 1, "revised_at": now}
        # This runs every few seconds, and the samples can be megabytes, so only what differs is written.
        changed = differing(finding, values)
        finding = change(connection, findings, finding.id, **changed | {"as_of": now})
        if changed.keys() - {"as_of"}:
            ticketing.follow(connection, finding, self._clock())
        if is_news:
            audit.record(connection, self._clock(), finding.id, DETECTORS_ACTOR, "updated")
            self._runs.begin(connection, finding, "updated")
        return finding

    def _shown(self, row: Row) -> Finding:
        silenced = row.silenced_until is not None and row.silenced_until > self._clock()
        return as_record(row, Finding, silenced_until=row.silenced_until if silenced else None)


def preview(report: Report, now: datetime) -> Finding:
    """The finding that a report would open."""
    return msgspec.convert(_new(report, now), Finding)


def _new(report: Report, now: datetime) -> dict[str, Any]:
    identity = {"id": digest(report.fingerprint), "fingerprint": report.fingerprint, "detector": report.detector}
    return identity | _reported(report, now) | _beginning(report.evidence, now) | {"episode": 1}


def _reported(report: Report, now: datetime) -> dict[str, Any]:
    return {
        "subject": storable(report.subject),
        "title": storable(report.title),
        "summary": storable(report.summary),
        # A round trip makes it strict JSON, which PostgreSQL insists on.
        "evidence": msgspec.json.decode(msgspec.json.encode(report.evidence)),
        "suggestion": msgspec.json.decode(msgspec.json.encode(report.suggestion)),
        "first_seen": report.first_seen,
        "last_seen": report.last_seen,
        "as_of": now,
    }


def _beginning(evidence: dict[str, Any], now: datetime) -> dict[str, Any]:
    return {
        "state": "open",
        "opened_at": now,
        "revision": 0,
        "revised_at": now,
        "extent": _extent(evidence),
        "resolved_at": None,
        "resolution": "",
        "no_relapse_until": None,
    }


def _extent(evidence: dict[str, Any]) -> str:
    """What is affected. A change in this is worth a notice; a change in the counts is not."""
    return digest(sorted(evidence.get("fields", [])), sorted(evidence.get("tools", [])), evidence.get("breaking"))


def _is_relapse(finding: Row, report: Report, now: datetime) -> bool:
    if finding.no_relapse_until is not None:
        return bool(now >= finding.no_relapse_until)
    return bool(report.last_seen > finding.last_seen)
