"""Keeps a finding's one built-in ticket in step with it."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from rca.masking import mask_personal
from rca.remediation import audit
from rca.remediation.findings.wording import describe
from rca.remediation.tables import Row, add, change, differing, digest, find, tickets

SCHEMA_SUGGESTION = "schema_update_suggestion"

_KINDS = {"schema_drift": "definition_change", "preference_skew": "preference_review", "dormant_rule": "rule_review"}


def ticket_id(finding_id: str) -> str:
    return digest("ticket", finding_id)


def open_ticket(connection: sa.Connection, finding: Row, now: datetime) -> str:
    key = ticket_id(finding.id)
    if existing := find(connection, tickets, key):
        return f"ticket {key} is {existing.state}"
    state = "closed" if finding.state == "resolved" else "open"
    add(connection, tickets, id=key, finding_id=finding.id, state=state, opened_at=now, **_content(finding, now))
    return f"opened ticket {key}"


def follow(connection: sa.Connection, finding: Row, now: datetime) -> None:
    """Refresh, close or reopen the ticket. One closed as won't-fix is left alone."""
    ticket = find(connection, tickets, ticket_id(finding.id))
    resolved = finding.state == "resolved"
    if ticket is None or ticket.state == "wont_fix" or (resolved and ticket.state != "open"):
        return
    state = "closed" if resolved else "open"
    change(connection, tickets, ticket.id, **differing(ticket, _content(finding, now)) | {"state": state})
    if state != ticket.state:
        audit.record(connection, now, finding.id, "toolrca", "ticket closed" if resolved else "ticket reopened")


def _content(finding: Row, now: datetime) -> dict[str, Any]:
    return {
        "kind": SCHEMA_SUGGESTION if finding.suggestion else _KINDS.get(finding.detector, "incident"),
        "subject": finding.subject,
        "title": mask_personal(finding.title),
        "body": describe(finding),
        "suggestion": finding.suggestion,
        "breaking": finding.evidence.get("breaking"),
        "first_seen": finding.first_seen,
        "updated_at": now,
    }
