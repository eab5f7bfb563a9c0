"""What people do with built-in tickets: list, read, accept, close and reopen them."""

from collections.abc import Callable
from datetime import datetime

import sqlalchemy as sa

from rca.contracts.registry import ContractRegistry
from rca.model.errors import Conflict
from rca.remediation.database import Database, Transaction
from rca.remediation.findings.life_cycle import Findings
from rca.remediation.findings.ticket_sync import sync_ticket
from rca.remediation.records import ExternalLink, Ticket, TicketSummary
from rca.remediation.tables import Row, as_record, deliveries, findings, matching, tickets

Recompute = Callable[[str, datetime | None], object]


class Tickets:
    def __init__(
        self, database: Database, findings: Findings, contracts: ContractRegistry, recompute: Recompute
    ) -> None:
        self._database = database
        self._findings = findings
        self._contracts = contracts
        self._recompute = recompute

    def items(
        self,
        state: str | None = None,
        kind: str | None = None,
        finding_id: str | None = None,
        limit: int = 500,
        offset: int = 0,
    ) -> list[TicketSummary]:
        query = (
            sa.select(*(tickets.c[name] for name in TicketSummary.__struct_fields__))
            .where(*matching(tickets, state=state, kind=kind, finding_id=finding_id))
            .order_by(tickets.c.state != "open", tickets.c.opened_at.desc(), tickets.c.id)
        )
        return self._database.records(query.limit(limit).offset(offset), TicketSummary)

    def get(self, ticket_id: str) -> Ticket:
        ticket = self._database.require(tickets, ticket_id)
        linked = sa.select(deliveries).where(deliveries.c.finding_id == ticket.finding_id, deliveries.c.url != "")
        links = self._database.records(linked, ExternalLink)
        return as_record(ticket, Ticket, links=links, **ticket.suggestion or {})

    def accept(self, ticket_id: str, actor: str = "api") -> Ticket:
        """Make the proposed schema the tool's contract, and resolve the finding."""
        ticket = self._database.require(tickets, ticket_id)
        if not ticket.suggestion:
            raise Conflict(f"Ticket {ticket_id} proposes no schema, so there is nothing to accept. Close it instead.")
        if ticket.state != "accepted":
            _require_open(ticket)
            # The contract comes first: after a crash here the ticket is still open, and can be accepted again.
            self._update_contract(ticket)
            with self._database.changing(actor) as transaction:
                _set_state(transaction, ticket, "accepted")
                self._findings.resolve_in(transaction, ticket.finding_id, "the proposed schema was accepted")
        return self.get(ticket_id)

    def close(self, ticket_id: str, wont_fix: bool = False, actor: str = "api") -> Ticket:
        """Closing resolves the finding. Won't-fix acknowledges it, since the trouble goes on."""
        with self._database.changing(actor) as transaction:
            ticket = transaction.require(tickets, ticket_id)
            state = "wont_fix" if wont_fix else "closed"
            if ticket.state != state:
                if not (wont_fix and ticket.state == "closed"):
                    _require_open(ticket)
                _set_state(transaction, ticket, state)
                self._findings.close_in(transaction, ticket.finding_id, "its ticket was closed", wont_fix)
        return self.get(ticket_id)

    def reopen(self, ticket_id: str, actor: str = "api") -> Ticket:
        with self._database.changing(actor) as transaction:
            ticket = transaction.require(tickets, ticket_id)
            if ticket.state != "open":
                _set_state(transaction, ticket, "open")
                self._findings.reopen_in(transaction, ticket.finding_id)
                sync_ticket(transaction, transaction.require(findings, ticket.finding_id))
        return self.get(ticket_id)

    def _update_contract(self, ticket: Row) -> None:
        # The schema applies from when the drift began, so that it judges the calls since. If a version was registered
        # after that, the schema starts there instead, or that version would override it.
        earlier = [
            version.effective_from
            for version in self._contracts.history(ticket.subject)
            if "output_schema" in version.fields
        ]
        fields = {"output_schema": ticket.suggestion["proposed_schema"]}
        start = max([ticket.first_seen, *(time for time in earlier if time <= self._database.clock())])
        source = f"ticket {ticket.id}"
        if not earlier:
            # A field's first value covers all earlier calls, and old ones that differ would turn into failures.
            self._contracts.put(ticket.subject, {"output_schema": None}, start, source)
        registration = self._contracts.put(ticket.subject, fields, start, source)
        self._recompute(ticket.subject, registration.since if registration.changed else start)


def _set_state(transaction: Transaction, ticket: Row, state: str) -> None:
    transaction.change(tickets, ticket.id, state=state, updated_at=transaction.now)
    verb = {"open": "reopened", "wont_fix": "closed as won't-fix"}.get(state, state)
    transaction.audit(ticket.finding_id, f"ticket {verb}")


def _require_open(ticket: Row) -> None:
    if ticket.state != "open":
        raise Conflict(f"Ticket {ticket.id} is {ticket.state}. Reopen it first.")
