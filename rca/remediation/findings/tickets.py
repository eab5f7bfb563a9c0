"""What people do with built-in tickets: list, read, accept, close and reopen them."""

import sqlalchemy as sa

from rca.detectors import failure_spike
from rca.model.errors import Conflict
from rca.model.findings import Report
from rca.remediation.database import Database, Transaction
from rca.remediation.findings.acceptance import apply_proposal, changes_of, narrowed, withdraw_proposal
from rca.remediation.findings.life_cycle import Findings
from rca.remediation.findings.scope import EVERYWHERE, deployments_of, in_production, page_of
from rca.remediation.findings.ticket_sync import has_rejected_changes, open_ticket, sync_ticket, tickets_of
from rca.remediation.records import ExternalLink, Ticket, TicketSummary
from rca.remediation.tables import Row, as_record, deliveries, digest, findings, matching, tickets
from rca.storage.selection import Selection

_OF_FINDING = tickets.c.finding_id == findings.c.id
_SCOPE = findings.c["service", "environment", "severity", "deployments"]
_OWN = [column for column in tickets.c if column.name in (*TicketSummary.__struct_fields__, "breaking")]
_SHOWN = sa.select(*_OWN, *_SCOPE).where(_OF_FINDING)


class Tickets:
    def __init__(self, database: Database, findings: Findings) -> None:
        self._database = database
        self._findings = findings

    def items(
        self,
        state: str | None = None,
        kind: str | None = None,
        finding_id: str | None = None,
        limit: int = 500,
        offset: int = 0,
        where: Selection = EVERYWHERE,
    ) -> list[TicketSummary]:
        """Open first, and among those the ones in production; then newest first."""
        heads = (
            sa.select(tickets.c.id, findings.c.deployments, (tickets.c.state != "open").label("done"))
            .where(_OF_FINDING, *matching(tickets, state=state, kind=kind, finding_id=finding_id))
            .order_by(tickets.c.opened_at.desc(), tickets.c.number.desc(), tickets.c.id)
        )
        rows = page_of(self._database, heads, _SHOWN, where, limit, offset)
        return [as_record(row, TicketSummary, severity=_severity(row)) for row in rows]

    def get(self, ticket_id: str) -> Ticket:
        ticket = self._database.require(tickets, ticket_id)
        linked = sa.select(deliveries).where(deliveries.c.finding_id == ticket.finding_id, deliveries.c.url != "")
        links = self._database.records(linked, ExternalLink)
        suggestion = ticket.suggestion or {}
        # A ticket from an earlier release does not record which schema was registered.
        suggestion = suggestion and {"registered_schema": suggestion["current_schema"], "side": "output"} | suggestion
        (row,) = self._database.rows(_SHOWN.where(tickets.c.id == ticket.id))
        scope = {"service": row.service, "environment": row.environment, "severity": _severity(row)}
        scope["deployments"] = row.deployments
        return as_record(ticket, Ticket, **scope, links=links, version=_version(ticket), **suggestion)

    def request(self, report: Report, actor: str = "api") -> Ticket:
        """Opens a finding that a person asked for, with its ticket. Asking again only brings them up to date."""
        (finding,) = self._findings.observe(self._database.clock(), [report], [], actor=actor)
        with self._database.changing(actor) as transaction:
            open_ticket(transaction, transaction.require(findings, finding.id))
            ticket_id = tickets_of(transaction, finding.id)[-1].id
        return self.get(ticket_id)

    def accept(self, ticket_id: str, version: str | None = None, actor: str = "api") -> Ticket:
        """Make the proposed schema the tool's contract, and resolve the finding."""
        with self._database.changing(actor) as transaction:
            ticket = transaction.require(tickets, ticket_id)
            if not ticket.suggestion:
                raise Conflict(
                    f"Ticket {ticket_id} proposes no schema, so there is nothing to accept. Close it instead."
                )
            if is_new := ticket.state != "accepted":
                _require_open(ticket)
            _require_version(ticket, version)
            if is_new:
                self._accept(transaction, ticket, is_named=version is not None)
        return self.get(ticket_id)

    def close(self, ticket_id: str, wont_fix: bool = False, version: str | None = None, actor: str = "api") -> Ticket:
        """Closing resolves the finding. Won't-fix acknowledges it, since the trouble goes on."""
        with self._database.changing(actor) as transaction:
            ticket = transaction.require(tickets, ticket_id)
            _require_version(ticket, version)
            state = "wont_fix" if wont_fix else "closed"
            if ticket.state != state:
                if not (wont_fix and ticket.state == "closed"):
                    _require_open(ticket)
                _set_state(transaction, ticket, state)
                self._findings.close_in(transaction, ticket.finding_id, "its ticket was closed", wont_fix)
        return self.get(ticket_id)

    def reopen(self, ticket_id: str, actor: str = "api") -> Ticket:
        """Reopening an accepted ticket undoes it: the tool has its earlier schema again."""
        with self._database.changing(actor) as transaction:
            ticket = transaction.require(tickets, ticket_id)
            if ticket.state == "accepted":
                withdraw_proposal(transaction, ticket)
                _allow_relapse_of_cured(transaction, ticket)
            if ticket.state != "open":
                # A finding has one open ticket, so this one takes over the changes of any other.
                for other in tickets_of(transaction, ticket.finding_id):
                    if other.state == "open":
                        _set_state(transaction, transaction.require(tickets, other.id), "closed")
                _set_state(transaction, ticket, "open")
                self._findings.reopen_in(transaction, ticket.finding_id)
                sync_ticket(transaction, transaction.require(findings, ticket.finding_id))
        return self.get(ticket_id)

    def _accept(self, transaction: Transaction, ticket: Row, is_named: bool) -> None:
        if ticket.gained_breaking_change and not is_named:
            raise Conflict(
                f"A breaking change has joined ticket {ticket.id} since it was opened. Read it again, and give its "
                "`version` when you accept it (`--version` on the command line)."
            )
        finding = transaction.require(findings, ticket.finding_id)
        if "registered_schema" not in ticket.suggestion:
            # An earlier release widened its proposals to fit every sample, also a masked or corrupt one.
            suggestion = narrowed(ticket.suggestion, changes_of(ticket), finding.evidence["baseline"])
            ticket = transaction.change(tickets, ticket.id, suggestion=suggestion)
        apply_proposal(transaction, ticket)
        _set_state(transaction, ticket, "accepted")
        if has_rejected_changes(transaction, finding):
            self._findings.acknowledge_in(transaction, finding.id)
        else:
            self._findings.resolve_in(transaction, finding.id, "the proposed schema was accepted")


def _severity(ticket: Row) -> str:
    """The finding's, except that a ticket about changes is as urgent as its own, whatever came after them."""
    if ticket.breaking is None:
        return str(ticket.severity)
    return "warning" if ticket.breaking and in_production(deployments_of(ticket)) else "info"


def _version(ticket: Row) -> str:
    proposed = (ticket.suggestion or {}).get("proposed_schema")
    return digest(sorted(change.identity() for change in changes_of(ticket)), proposed)


def _require_version(ticket: Row, version: str | None) -> None:
    if version not in (None, _version(ticket)):
        raise Conflict(f"Ticket {ticket.id} has changed since you read it, so nothing was done. Read it again.")


def _allow_relapse_of_cured(transaction: Transaction, ticket: Row) -> None:
    """The failures that come back are old ones, which would not reopen an incident by themselves."""
    deployments = set(deployments_of(transaction.require(findings, ticket.finding_id)))
    for incident in transaction.rows(findings, detector=failure_spike.DETECTOR.name, subject=ticket.subject):
        is_there = not deployments.isdisjoint(deployments_of(incident))
        if is_there and incident.state == "resolved" and incident.last_seen >= ticket.first_seen:
            transaction.change(findings, incident.id, no_relapse_until=incident.as_of)


def _set_state(transaction: Transaction, ticket: Row, state: str) -> None:
    transaction.change(tickets, ticket.id, state=state, updated_at=transaction.now)
    verb = {"open": "reopened", "wont_fix": "closed as won't-fix"}.get(state, state)
    transaction.audit(ticket.finding_id, f"ticket {verb}")


def _require_open(ticket: Row) -> None:
    if ticket.state != "open":
        raise Conflict(f"Ticket {ticket.id} is {ticket.state}. Reopen it first.")
