"""Opens a finding's built-in ticket, and keeps its text and state the same as the finding's.

A decision on a drift ticket covers the changes that it listed. Any other change of that tool gets a new ticket.
"""

from collections.abc import Sequence
from typing import Any

import msgspec
import sqlalchemy as sa

from rca.detectors.registry import read_evidence
from rca.detectors.schema_drift.evidence import FieldChange, InputDrift, OutputDrift, title_of
from rca.masking import mask_personal
from rca.remediation.database import SERVICE_ACTOR, Transaction
from rca.remediation.findings.acceptance import changes_of, is_in_force, narrowed
from rca.remediation.findings.wording import describe
from rca.remediation.tables import Row, differing, digest, findings, storable, tickets

SCHEMA_SUGGESTION = "schema_update_suggestion"

_HEAD = [tickets.c[name] for name in ("id", "finding_id", "subject", "state", "changes")]


def open_ticket(transaction: Transaction, finding: Row) -> str:
    if own := tickets_of(transaction, finding.id):
        return f"ticket {own[-1].id} is {own[-1].state}"
    return f"opened ticket {_add(transaction, finding, 1, _reported_changes(finding))}"


def tickets_of(transaction: Transaction, finding_id: str) -> Sequence[Row]:
    """Oldest first, and without their text and samples."""
    query = sa.select(*_HEAD).filter_by(finding_id=finding_id).order_by(tickets.c.number)
    return transaction.connection.execute(query).all()


def sync_ticket(transaction: Transaction, finding: Row) -> bool:
    """Refreshes, closes or reopens the undecided ticket, or else opens another, in which case it returns True."""
    own = tickets_of(transaction, finding.id)
    if not own:
        return False
    reported = _reported_changes(finding)
    decided = [old for old in own if old.state == "wont_fix" or is_in_force(transaction, old)]
    changes = _outside(reported, decided)
    is_decided = bool(decided) and not changes
    ticket = next((old for old in own if old.state == "open"), None)
    if finding.state == "resolved" or is_decided:
        if ticket is not None:
            content = {} if is_decided else _content(transaction, finding, changes)
            transaction.change(tickets, ticket.id, **content | {"state": "closed", "updated_at": transaction.now})
            transaction.audit(finding.id, "ticket closed", actor=SERVICE_ACTOR)
            if finding.state == "open":
                transaction.change(findings, finding.id, state="acknowledged")
        return False
    if ticket is None and own[-1].state == "closed" and (not changes or _outside(changes, own[-1:]) != changes):
        ticket = own[-1]
        transaction.audit(finding.id, "ticket reopened", actor=SERVICE_ACTOR)
    if ticket is None:
        key = _add(transaction, finding, len(own) + 1, changes)
        transaction.audit(finding.id, "ticket opened", key, SERVICE_ACTOR)
        return True
    content = _content(transaction, finding, changes) | {"state": "open"}
    if any(change.breaking for change in _outside(changes, [ticket])):
        content["gained_breaking_change"] = True
    if changed := differing(transaction.require(tickets, ticket.id), content):
        transaction.change(tickets, ticket.id, **changed)
    return False


def has_rejected_changes(transaction: Transaction, finding: Row) -> bool:
    reported = _reported_changes(finding)
    return (
        _outside(reported, [old for old in tickets_of(transaction, finding.id) if old.state == "wont_fix"]) != reported
    )


def _add(transaction: Transaction, finding: Row, number: int, changes: list[Any]) -> str:
    key = digest("ticket", finding.id) if number == 1 else digest("ticket", finding.id, number)
    state = "closed" if finding.state == "resolved" else "open"
    identity = {"id": key, "finding_id": finding.id, "number": number, "opened_at": transaction.now}
    transaction.add(tickets, state=state, **identity | _content(transaction, finding, changes))
    return key


def _reported_changes(finding: Row) -> list[FieldChange]:
    evidence = read_evidence(finding.detector, finding.evidence)
    return list(evidence.changes) if isinstance(evidence, InputDrift | OutputDrift) else []


def _outside(changes: list[FieldChange], others: Sequence[Row]) -> list[FieldChange]:
    """The changes that none of these tickets lists."""
    listed = {change.identity() for ticket in others for change in changes_of(ticket)}
    return [change for change in changes if change.identity() not in listed]


def _content(transaction: Transaction, finding: Row, changes: list[Any]) -> dict[str, Any]:
    evidence = read_evidence(finding.detector, finding.evidence)
    title, suggestion = finding.title, finding.suggestion
    breaking, first_seen, note = evidence.is_breaking(), finding.first_seen, ""
    if left_out := [change for change in _reported_changes(finding) if change not in changes]:
        breaking, first_seen = any(it.breaking for it in changes), min(it.first_seen for it in changes)
        note = f"Left out, since an earlier ticket decided them: {', '.join(it.path for it in left_out)}"
        if isinstance(evidence, OutputDrift) and suggestion:
            title, suggestion = title_of(finding.subject, changes), narrowed(suggestion, changes, evidence.baseline)
    return {
        "kind": SCHEMA_SUGGESTION if suggestion and isinstance(evidence, OutputDrift) else evidence.ticket_kind,
        "subject": finding.subject,
        "title": storable(mask_personal(title)),
        "body": describe(finding, suggestion, note),
        "suggestion": suggestion,
        "changes": msgspec.json.decode(msgspec.json.encode(changes)),
        "breaking": breaking,
        "first_seen": first_seen,
        "updated_at": transaction.now,
    }
