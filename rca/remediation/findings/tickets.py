"""Built-in tickets, as people read and settle them."""

from collections.abc import Callable
from datetime import datetime

import sqlalchemy as sa

from rca.contracts.registry import ContractRegistry
from rca.model.errors import Conflict
from rca.remediation import audit
from rca.remediation.findings import ticketing
from rca.remediation.findings.life_cycle import Findings
from rca.remediation.records import Clock, ExternalLink, Ticket, TicketSummary
from rca.remediation.tables import Row, as_record, change, changing, deliveries, findings, matching, require, tickets

Recompute = Callable[[str, datetime | None], object]


class Tickets:
    def __init__(
        self, state: sa.Engine, clock: Clock, findings: Findings, contracts: ContractRegistry, recompute: Recompute
    ) -> None:
        self._state = state
        self._clock = clock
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
        with self._state.connect() as connection:
            return [as_record(row, TicketSummary) for row in connection.execute(query.limit(limit).offset(offset))]

    def get(self, ticket_id: str) -> Ticket:
        with self._state.connect() as connection:
            ticket = require(connection, tickets, ticket_id)
            linked = sa.select(deliveries).where(deliveries.c.finding_id == ticket.finding_id, deliveries.c.url != "")
            links = [as_record(row, ExternalLink) for row in connection.execute(linked)]
        return as_record(ticket, Ticket, links=links, **ticket.suggestion or {})

    def accept(self, ticket_id: str, actor: str = "api") -> Ticket:
        """Make the proposed schema the tool's contract, and resolve the finding."""
        with self._state.connect() as connection:
            ticket = require(connection, tickets, ticket_id)
        if not ticket.suggestion:
            raise Conflict(f"Ticket {ticket_id} proposes no schema, so there is nothing to accept. Close it instead.")
        if ticket.state != "accepted":
            _require_open(ticket)
            # The contract comes first: after a crash here the ticket is still open, and can be accepted again.
            self._update_contract(ticket)
            with changing(self._state) as connection:
                self._settle(connection, ticket, "accepted", actor)
                self._findings.resolve_in(connection, ticket.finding_id, actor, "the proposed schema was accepted")
        return self.get(ticket_id)

    def close(self, ticket_id: str, wont_fix: bool = False, actor: str = "api") -> Ticket:
        """Closing resolves the finding. Won't-fix acknowledges it, since the trouble goes on."""
        with changing(self._state) as connection:
            ticket = require(connection, tickets, ticket_id)
            state = "wont_fix" if wont_fix else "closed"
            if ticket.state != state:
                if not (wont_fix and ticket.state == "closed"):
                    _require_open(ticket)
                self._settle(connection, ticket, state, actor)
                if wont_fix:
                    self._findings.acknowledge_in(connection, ticket.finding_id, actor)
                else:
                    self._findings.resolve_in(connection, ticket.finding_id, actor, "its ticket was closed")
        return self.get(ticket_id)

    def reopen(self, ticket_id: str, actor: str = "api") -> Ticket:
        with changing(self._state) as connection:
            ticket = require(connection, tickets, ticket_id)
            if ticket.state != "open":
                self._settle(connection, ticket, "open", actor)
                self._findings.reopen_in(connection, ticket.finding_id, actor)
                ticketing.follow(connection, require(connection, findings, ticket.finding_id), self._clock())
        return self.get(ticket_id)

    def _update_contract(self, ticket: Row) -> None:
        # From when the change began, so that the calls since are judged by it; but a later version would override that.
        earlier = [
            version.effective_from
            for version in self._contracts.history(ticket.subject)
            if "output_schema" in version.fields
        ]
        fields = {"output_schema": ticket.suggestion["proposed_schema"]}
        start = max([ticket.first_seen, *(time for time in earlier if time <= self._clock())])
        source = f"ticket {ticket.id}"
        if not earlier:
            # A field's first value covers all earlier calls, and old ones that differ would turn into failures.
            self._contracts.put(ticket.subject, {"output_schema": None}, start, source)
        registration = self._contracts.put(ticket.subject, fields, start, source)
        self._recompute(ticket.subject, registration.since if registration.changed else start)

    def _settle(self, connection: sa.Connection, ticket: Row, state: str, actor: str) -> None:
        now = self._clock()
        change(connection, tickets, ticket.id, state=state, updated_at=now)
        verb = {"open": "reopened", "wont_fix": "closed as won't-fix"}.get(state, state)
        audit.record(connection, now, ticket.finding_id, actor, f"ticket {verb}")


def _require_open(ticket: Row) -> None:
    if ticket.state != "open":
        raise Conflict(f"Ticket {ticket.id} is {ticket.state}. Reopen it first.")
