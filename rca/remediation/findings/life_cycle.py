"""A finding's life cycle: opened, acknowledged, silenced, resolved, reopened."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from typing import Any

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from rca.detectors import dormant_rule
from rca.detectors.registry import read_evidence
from rca.model.deployment import Deployment
from rca.model.errors import BadInput, Conflict
from rca.model.findings import Evidence, OpenFinding, Report
from rca.remediation.database import Database, Transaction
from rca.remediation.findings.scope import (
    EVERYWHERE,
    KnownFindings,
    deployments_of,
    extent_of,
    findings_within,
    page_of,
    scope_columns,
    stored_key,
)
from rca.remediation.findings.ticket_sync import sync_ticket
from rca.remediation.policy.changes import lift_freezes
from rca.remediation.policy.rulings import record_ruling, withdraw_ruling
from rca.remediation.records import AuditEvent, Finding
from rca.remediation.tables import Row, as_record, audit_events, differing, findings, matching, storable
from rca.remediation.workflows.runs import Runs, reschedule_held
from rca.storage.selection import Selection

UPDATE_INTERVAL = timedelta(minutes=15)

_SHOWN = [findings.c[name] for name in Finding.__struct_fields__]


class Findings:
    def __init__(self, database: Database, runs: Runs) -> None:
        self._database = database
        self._runs = runs

    def items(
        self,
        state: str | None = None,
        detector: str | None = None,
        subject: str | None = None,
        limit: int = 500,
        offset: int = 0,
        where: Selection = EVERYWHERE,
    ) -> list[Finding]:
        """Unresolved first, and among those the ones in production; then newest first."""
        heads = (
            sa.select(findings.c.id, findings.c.deployments, (findings.c.state == "resolved").label("done"))
            .where(*matching(findings, state=state, detector=detector, subject=subject))
            .order_by(findings.c.opened_at.desc(), findings.c.id)
        )
        return [self._shown(row) for row in page_of(self._database, heads, sa.select(*_SHOWN), where, limit, offset)]

    def get(self, finding_id: str) -> Finding:
        return self._shown(self._database.require(findings, finding_id))

    def history(
        self, finding_id: str | None = None, limit: int = 1000, where: Selection = EVERYWHERE
    ) -> list[AuditEvent]:
        """The latest events in the audit trail, oldest first: those of one finding, or all."""
        query = sa.select(audit_events).order_by(audit_events.c.id.desc())
        query = query.where(*findings_within(self._database, where, audit_events.c.finding_id))
        if finding_id is not None:
            query = query.filter_by(finding_id=self.get(finding_id).id)
        return self._database.records(query.limit(limit), AuditEvent)[::-1]

    def unresolved(self, detector: str, now: datetime) -> list[OpenFinding[Evidence]]:
        """The findings that a detector run as of `now` must judge again. Those judged at a later time are left out."""
        query = sa.select(*findings.c["fingerprint", "subject", "evidence", "deployments"]).filter_by(detector=detector)
        rows = self._database.rows(query.where(findings.c.state != "resolved", findings.c.as_of <= now))
        return [
            OpenFinding(
                detector, row.fingerprint, row.subject, read_evidence(detector, row.evidence), deployments_of(row)
            )
            for row in rows
        ]

    def observe(
        self,
        now: datetime,
        reports: Iterable[Report],
        recovered: Iterable[str],
        was_unresolved: Collection[str] = (),
        actor: str = "detectors",
    ) -> list[Finding]:
        """Apply what the detectors saw as of `now`, and return the findings that they reported or saw recover.

        `recovered` and `was_unresolved` hold the keys of open findings.
        """
        touched = []
        with self._database.changing(actor) as transaction:
            known = KnownFindings(transaction.connection)
            reported = known.by_id(reports)
            for finding_id, report in reported.items():
                finding = transaction.find(findings, finding_id)
                if finding is None:
                    finding = self._open(transaction, finding_id, report, now)
                elif now < finding.as_of:
                    pass
                elif finding.state != "resolved":
                    finding = self._refresh(transaction, finding, report, now)
                # If a person resolved it while the detectors ran, their report is out of date and is no relapse.
                elif stored_key(finding) not in was_unresolved and _is_relapse(finding, report, now):
                    transaction.change(findings, finding.id, **_reported(report, now))
                    finding = self.reopen_in(transaction, finding.id, now)
                touched.append(finding)
            for key in recovered:
                # A finding that spans several deployments goes on for as long as any of them is reported.
                if key in known.unresolved and known.unresolved[key] not in reported:
                    finding = transaction.require(findings, known.unresolved[key])
                    if finding.state != "resolved" and now >= finding.as_of:
                        transaction.change(findings, finding.id, as_of=now)
                        touched.append(self.resolve_in(transaction, finding.id, "it recovered", now))
        return [self._shown(finding) for finding in touched]

    def preview(self, now: datetime, reports: Iterable[Report]) -> list[Finding]:
        """The findings that these reports would open."""
        with self._database.state.connect() as connection:
            reported = KnownFindings(connection).by_id(reports)
        return [
            replace(msgspec.convert(_new(finding_id, report, now), Finding), evidence=report.evidence)
            for finding_id, report in reported.items()
        ]

    def acknowledge(self, finding_id: str, actor: str = "api") -> Finding:
        """Somebody is on it: no more updates are sent, only its end."""
        with self._database.changing(actor) as transaction:
            finding = self.acknowledge_in(transaction, finding_id)
        if finding.state == "resolved":
            raise Conflict(f"Finding {finding_id} is resolved, so there is nothing to acknowledge. Reopen it first.")
        return self._shown(finding)

    def silence(self, finding_id: str, until: datetime | None, actor: str = "api") -> Finding:
        """Hold deliveries back until then; None lifts the silence. The built-in ticket and the policy are not held."""
        now = self._database.clock()
        if until is not None and until <= now:
            raise BadInput("A silence must end in the future. Give a later time.")
        with self._database.changing(actor) as transaction:
            transaction.require(findings, finding_id)
            reschedule_held(transaction, finding_id, until or now)
            action, detail = ("silenced", f"until {until.isoformat()}") if until else ("silence lifted", "")
            transaction.audit(finding_id, action, detail)
            return self._shown(transaction.change(findings, finding_id, silenced_until=until))

    def resolve(self, finding_id: str, note: str = "", actor: str = "api") -> Finding:
        with self._database.changing(actor) as transaction:
            return self._shown(self.close_in(transaction, finding_id, note or "resolved by hand"))

    def reopen(self, finding_id: str, actor: str = "api") -> Finding:
        with self._database.changing(actor) as transaction:
            return self._shown(self.reopen_in(transaction, finding_id))

    def acknowledge_in(self, transaction: Transaction, finding_id: str) -> Row:
        """The methods that end in `_in` are for a caller whose own change must be in the same transaction."""
        finding = transaction.require(findings, finding_id)
        if finding.state != "open":
            return finding
        transaction.audit(finding_id, "acknowledged")
        finding = transaction.change(findings, finding_id, state="acknowledged")
        self._runs.begin(transaction, finding, "acknowledged")
        return finding

    def close_in(self, transaction: Transaction, finding_id: str, resolution: str, wont_fix: bool = False) -> Row:
        """A person is done with the finding. Won't-fix only acknowledges it, since the trouble goes on.

        To be done with a dormant rule, in either way, is to keep it.
        """
        finding = transaction.require(findings, finding_id)
        if finding.detector == dormant_rule.NAME and finding.state != "resolved":
            record_ruling(transaction, finding.subject, deployments_of(finding), finding_id, "kept", resolution)
        elif wont_fix:
            return self.acknowledge_in(transaction, finding_id)
        return self.resolve_in(transaction, finding_id, resolution)

    def resolve_in(self, transaction: Transaction, finding_id: str, resolution: str, at: datetime | None = None) -> Row:
        finding = transaction.require(findings, finding_id)
        if finding.state == "resolved":
            return finding
        ending = {"state": "resolved", "resolved_at": at or transaction.now, "resolution": storable(resolution)}
        finding = transaction.change(findings, finding_id, **ending)
        transaction.audit(finding_id, "resolved", resolution)
        sync_ticket(transaction, finding)
        lift_freezes(transaction, finding_id)
        self._runs.begin(transaction, finding, "resolved")
        return finding

    def reopen_in(self, transaction: Transaction, finding_id: str, at: datetime | None = None) -> Row:
        """Begins a new episode of a resolved finding, or withdraws the acknowledgement of an unresolved one."""
        finding = transaction.require(findings, finding_id)
        if finding.state != "resolved":
            if finding.state == "acknowledged":
                transaction.audit(finding_id, "acknowledgement withdrawn")
            return transaction.change(findings, finding_id, state="open")
        finding = self._begin_episode(transaction, finding, at or transaction.now)
        if finding.detector == dormant_rule.NAME:
            withdraw_ruling(transaction, finding.subject, deployments_of(finding), finding_id)
        sync_ticket(transaction, finding)
        self._runs.begin(transaction, finding, "reopened")
        return finding

    def _begin_episode(self, transaction: Transaction, finding: Row, now: datetime) -> Row:
        beginning = _beginning(read_evidence(finding.detector, finding.evidence), deployments_of(finding), now)
        transaction.audit(finding.id, "reopened")
        # Whoever silenced the last episode has not heard of this one.
        reschedule_held(transaction, finding.id, transaction.now)
        return transaction.change(findings, finding.id, **beginning, episode=finding.episode + 1, silenced_until=None)

    def _open(self, transaction: Transaction, finding_id: str, report: Report, now: datetime) -> Row:
        finding = transaction.add(findings, **_new(finding_id, report, now))
        transaction.audit(finding.id, "opened")
        self._runs.begin(transaction, finding, "opened")
        return finding

    def _refresh(self, transaction: Transaction, finding: Row, report: Report, now: datetime) -> Row:
        answered = deployments_of(finding)
        report = replace(report, deployments=(*answered, *report.deployments))
        values = _reported(report, now) | {"first_seen": min(finding.first_seen, report.first_seen)}
        extent = extent_of(report.evidence, report.deployments)
        is_news = extent != finding.extent and now >= finding.revised_at + UPDATE_INTERVAL
        if is_news:
            values |= {"extent": extent, "revision": finding.revision + 1, "revised_at": now}
        # This runs every few seconds, and the samples can be a megabyte, so only what differs is written.
        changed = differing(finding, values)
        finding = transaction.change(findings, finding.id, **changed | {"as_of": now})
        if changed.keys() - {"as_of"} and sync_ticket(transaction, finding):
            # A change that no earlier ticket decided is new trouble, whatever was acknowledged or sent before.
            finding = self._begin_episode(transaction, finding, now)
            self._runs.begin(transaction, finding, "reopened")
            return finding
        if not set(answered).issuperset(deployments_of(finding)):
            # For the team that it has just reached this is a beginning, which does not wait for the next update.
            self._runs.begin(transaction, finding, "opened", answered=answered)
        if is_news:
            transaction.audit(finding.id, "updated")
            self._runs.begin(transaction, finding, "updated")
        return finding

    def _shown(self, row: Row) -> Finding:
        silenced = row.silenced_until is not None and row.silenced_until > self._database.clock()
        finding = as_record(row, Finding, silenced_until=row.silenced_until if silenced else None)
        return replace(finding, evidence=read_evidence(row.detector, row.evidence))


def _new(finding_id: str, report: Report, now: datetime) -> dict[str, Any]:
    identity = {"id": finding_id, "fingerprint": report.fingerprint, "detector": report.detector}
    return identity | _reported(report, now) | _beginning(report.evidence, report.deployments, now) | {"episode": 1}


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
        **scope_columns(report.deployments, report.evidence),
    }


def _beginning(evidence: Evidence, deployments: Iterable[Deployment], now: datetime) -> dict[str, Any]:
    return {
        "state": "open",
        "opened_at": now,
        "revision": 0,
        "revised_at": now,
        "extent": extent_of(evidence, deployments),
        "resolved_at": None,
        "resolution": "",
        "no_relapse_until": None,
    }


def _is_relapse(finding: Row, report: Report, now: datetime) -> bool:
    if finding.no_relapse_until is not None:
        return bool(now >= finding.no_relapse_until)
    return bool(report.last_seen > finding.last_seen)
