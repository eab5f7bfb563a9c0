"""What an owner has decided about a routing rule. The governance board and the rule's finding both change it."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from rca.model.deployment import Deployment
from rca.remediation.database import Transaction
from rca.remediation.tables import Row, routing_rules, storable

Ruling = Literal["kept", "snoozed", "retired"]


class RuleRows:
    """The stored rules. As with contracts, a row's empty service or environment stands for any."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self.by_key = {(row.name, Deployment(row.service, row.environment)): row for row in rows}

    def registration(self, name: str, deployment: Deployment) -> Row | None:
        return next((row for row in self._covering(name, deployment) if row.registered_at), None)

    def ruling(self, name: str, deployment: Deployment) -> Row | None:
        """The most specific decision. One that was withdrawn hides the wider ones too."""
        row = next((row for row in self._covering(name, deployment) if row.ruled_at), None)
        return row if row is not None and row.ruling else None

    def _covering(self, name: str, deployment: Deployment) -> list[Row]:
        keys = ((storable(name), place) for place in deployment.widening)
        return [self.by_key[key] for key in keys if key in self.by_key]


def rule_row(transaction: Transaction, name: str, deployment: Deployment) -> Row:
    key = {"name": name, "service": deployment.service, "environment": deployment.environment}
    stored = {column: storable(value) for column, value in key.items()}
    return transaction.find(routing_rules, tuple(stored.values())) or transaction.add(routing_rules, **stored)


def change_rule(transaction: Transaction, name: str, deployment: Deployment, **values: object) -> None:
    row = rule_row(transaction, name, deployment)
    transaction.change(routing_rules, (row.name, row.service, row.environment), **values)


def record_ruling(
    transaction: Transaction,
    name: str,
    deployments: Iterable[Deployment],
    finding_id: str,
    ruling: Ruling,
    note: str,
    until: datetime | None = None,
) -> None:
    decision = {"ruling": ruling, "ruled_at": transaction.now, "snoozed_until": until, "note": storable(note)}
    for deployment in deployments:
        change_rule(transaction, name, deployment, **decision)
    transaction.audit(finding_id, f"rule {ruling}", f"{name}: {note}" if note else name)


def withdraw_ruling(transaction: Transaction, name: str, deployments: Iterable[Deployment], finding_id: str) -> None:
    rules = RuleRows(transaction.rows(routing_rules, name=storable(name)))
    for deployment in deployments:
        if rule := rules.ruling(name, deployment):
            change_rule(transaction, name, deployment, ruling="", ruled_at=transaction.now, snoozed_until=None, note="")
            transaction.audit(finding_id, f"rule no longer {rule.ruling}", name)
