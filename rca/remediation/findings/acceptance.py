"""Writes a ticket's proposal into its tool's contract, and takes it out again."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec

from rca.contracts.registry import read_history, register
from rca.contracts.schemas import compiled
from rca.contracts.versions import TICKET, ContractVersion, fields_in_force
from rca.detectors.schema_drift.evidence import FieldChange, InputFieldChange, OutputFieldChange
from rca.detectors.schema_drift.proposal import allowing, patch_to, with_any_number
from rca.model.deployment import Deployment
from rca.model.errors import Conflict
from rca.model.text import to_json
from rca.model.time import END_OF_TIME
from rca.remediation.database import Transaction
from rca.remediation.tables import Row, findings, tickets

_RENEWAL = {
    "output": "Read the ticket again after the detectors' next run, which `rca detect` starts.",
    "input": "Make a ticket of the problem's fix again.",
}


def changes_of(ticket: Row) -> list[FieldChange]:
    return [msgspec.convert(it, OutputFieldChange if "observed" in it else InputFieldChange) for it in ticket.changes]


def narrowed(suggestion: dict[str, Any], changes: Sequence[Any], baseline: str) -> dict[str, Any]:
    """The suggestion with a proposal that allows only these changes."""
    declared = baseline == "declared"
    current = suggestion["current_schema"] if declared else with_any_number(suggestion["current_schema"])
    proposed = allowing(current, changes, suggestion["proposed_schema"])
    patch = patch_to(proposed, current, declared)
    newly_refused = _refused(proposed, suggestion) - _refused(suggestion["proposed_schema"], suggestion)
    narrower = {"current_schema": current, "proposed_schema": proposed, "patch": patch}
    return suggestion | narrower | {"still_refused": suggestion.get("still_refused", 0) + newly_refused}


def _refused(proposed: dict[str, Any], suggestion: dict[str, Any]) -> int:
    schema = compiled(to_json(proposed))
    return sum(bool(schema and schema.violations(sample)) for sample in suggestion["samples"])


def is_in_force(transaction: Transaction, ticket: Row) -> bool:
    """Whether the ticket was accepted, and nobody has registered another schema since."""
    if ticket.state != "accepted":
        return False
    ticket = transaction.require(tickets, ticket.id)
    return any(version.source == _source(ticket) for version in _versions(transaction, ticket)[-1:])


def apply_proposal(transaction: Transaction, ticket: Row) -> None:
    """Allows the changes from when they began. Each version of the contract since then keeps its other terms."""
    history, suggestion = _versions(transaction, ticket), ticket.suggestion
    latest, proposed = _schema_at(ticket, history, END_OF_TIME), suggestion["proposed_schema"]
    if latest and latest not in (suggestion.get("registered_schema"), suggestion["current_schema"], proposed):
        raise Conflict(
            f"The {_side(ticket)} schema of {ticket.subject} has changed since ticket {ticket.id} made its proposal. "
            + _RENEWAL[_side(ticket)]
        )
    if not history:
        # A field's first value covers all earlier calls, and old ones that differ would turn into failures.
        _register(transaction, ticket, None, _start(ticket), _source(ticket))
    changes: list[Any] = changes_of(ticket)
    for time in _times_from(_start(ticket), history):
        if (schema := _schema_at(ticket, history, time)) == latest:
            _register(transaction, ticket, proposed, time, _source(ticket))
        elif schema:
            _register(transaction, ticket, allowing(schema, changes, proposed), time, _source(ticket))


def withdraw_proposal(transaction: Transaction, ticket: Row) -> None:
    """Brings back, for each time, the schema that was in force before the ticket was accepted."""
    history = _versions(transaction, ticket)
    if _schema_at(ticket, history, END_OF_TIME) != ticket.suggestion["proposed_schema"]:
        raise Conflict(
            f"The {_side(ticket)} schema of {ticket.subject} has changed again since ticket {ticket.id} was accepted. "
            "Undo the later ticket first, or register the schema that you want."
        )
    before = history.copy()
    while before and before[-1].source != _source(ticket):
        before.pop()
    if not before:
        # The proposal was already in force when it was accepted, so the ticket registered nothing.
        return
    while before and before[-1].source == _source(ticket):
        before.pop()
    for time in _times_from(_start(ticket), history):
        _register(transaction, ticket, _schema_at(ticket, before, time), time, f"{_source(ticket)} undone")


def _versions(transaction: Transaction, ticket: Row) -> list[ContractVersion]:
    history = read_history(transaction.connection, ticket.subject, _deployment(transaction, ticket))
    return [version for version in history if _field(ticket) in version.fields]


def _deployment(transaction: Transaction, ticket: Row) -> Deployment:
    finding = transaction.require(findings, ticket.finding_id)
    return Deployment(finding.service or "", finding.environment or "")


def _schema_at(ticket: Row, history: list[ContractVersion], time: datetime) -> Any:
    return fields_in_force(history, time).get(_field(ticket))


def _times_from(start: datetime, history: list[ContractVersion]) -> list[datetime]:
    """The start, and each later time at which a version would override one registered for the start."""
    return sorted({start, *(version.effective_from for version in history if version.effective_from > start)})


def _register(transaction: Transaction, ticket: Row, schema: Any, time: datetime, source: str) -> None:
    register(
        transaction.connection, ticket.subject, {_field(ticket): schema}, time, source, _deployment(transaction, ticket)
    )


def _source(ticket: Row) -> str:
    return f"{TICKET} {ticket.id}"


def _side(ticket: Row) -> str:
    return str(ticket.suggestion.get("side", "output"))


def _field(ticket: Row) -> str:
    return f"{_side(ticket)}_schema"


def _start(ticket: Row) -> datetime:
    """Results did change when a drift began. A stricter input schema was not in force before it was proposed."""
    start: datetime = ticket.first_seen if _side(ticket) == "output" else ticket.opened_at
    return start
