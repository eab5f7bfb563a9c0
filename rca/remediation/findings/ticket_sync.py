"""Opens a finding's one built-in ticket, and keeps its text and state the same as the finding's."""

from datetime import datetime
from typing import Any

from rca.detectors.registry import read_evidence
from rca.masking import mask_personal
from rca.remediation.database import SERVICE_ACTOR, Transaction
from rca.remediation.findings.wording import describe
from rca.remediation.tables import Row, differing, digest, tickets

SCHEMA_SUGGESTION = "schema_update_suggestion"


def open_ticket(transaction: Transaction, finding: Row) -> str:
    key = digest("ticket", finding.id)
    if existing := transaction.find(tickets, key):
        return f"ticket {key} is {existing.state}"
    state, now = "closed" if finding.state == "resolved" else "open", transaction.now
    transaction.add(tickets, id=key, finding_id=finding.id, state=state, opened_at=now, **_content(finding, now))
    return f"opened ticket {key}"


def sync_ticket(transaction: Transaction, finding: Row) -> None:
    """Refresh, close or reopen the ticket. One closed as won't-fix is left alone."""
    ticket = transaction.find(tickets, digest("ticket", finding.id))
    resolved = finding.state == "resolved"
    if ticket is None or ticket.state == "wont_fix" or (resolved and ticket.state != "open"):
        return
    state = "closed" if resolved else "open"
    transaction.change(tickets, ticket.id, **differing(ticket, _content(finding, transaction.now)) | {"state": state})
    if state != ticket.state:
        transaction.audit(finding.id, "ticket closed" if resolved else "ticket reopened", actor=SERVICE_ACTOR)


def _content(finding: Row, now: datetime) -> dict[str, Any]:
    evidence = read_evidence(finding.detector, finding.evidence)
    return {
        "kind": SCHEMA_SUGGESTION if finding.suggestion else evidence.ticket_kind,
        "subject": finding.subject,
        "title": mask_personal(finding.title),
        "body": describe(finding),
        "suggestion": finding.suggestion,
        "breaking": evidence.is_breaking(),
        "first_seen": finding.first_seen,
        "updated_at": now,
    }
