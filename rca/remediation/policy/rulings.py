"""What an owner has decided about a routing rule. The governance board and the rule's finding both change it."""

from datetime import datetime
from typing import Literal

from rca.remediation.database import Transaction
from rca.remediation.tables import Row, routing_rules, storable

Ruling = Literal["kept", "snoozed", "retired"]


def rule_row(transaction: Transaction, name: str) -> Row:
    return transaction.find(routing_rules, name) or transaction.add(routing_rules, name=name)


def record_ruling(
    transaction: Transaction, name: str, finding_id: str, ruling: Ruling, note: str, until: datetime | None = None
) -> None:
    decision = {"ruling": ruling, "ruled_at": transaction.now, "snoozed_until": until, "note": storable(note)}
    transaction.change(routing_rules, rule_row(transaction, name).name, **decision)
    transaction.audit(finding_id, f"rule {ruling}", f"{name}: {note}" if note else name)


def withdraw_ruling(transaction: Transaction, name: str, finding_id: str) -> None:
    rule = transaction.find(routing_rules, name)
    if rule is not None and rule.ruling:
        transaction.change(routing_rules, name, ruling="", ruled_at=None, snoozed_until=None, note="")
        transaction.audit(finding_id, f"rule no longer {rule.ruling}", name)
