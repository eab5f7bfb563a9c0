"""The governance board: every routing rule, how it is doing, and what its owner has decided."""

from collections.abc import Iterable
from datetime import datetime, timedelta

import msgspec
import sqlalchemy as sa

from rca.detectors import dormant_rule
from rca.detectors.dormant_rule import DormancyEvidence
from rca.model.errors import BadInput, NotFound
from rca.model.findings import Report
from rca.model.time import time_of
from rca.remediation.database import Database
from rca.remediation.findings.life_cycle import Findings
from rca.remediation.policy.rulings import Ruling, record_ruling, rule_row
from rca.remediation.records import RoutingRule, RuleStatus
from rca.remediation.tables import Row, findings, routing_rules, storable
from rca.storage.engine import Engine
from rca.storage.measures import Measure
from rca.storage.selection import Selection
from rca.storage.sql import sql

BOARD_PERIOD = timedelta(days=30)

_ORDER: list[RuleStatus] = ["suspected_dormant", "snoozed", "active", "unseen", "kept", "retired"]
_ACTIVITY = """
SELECT name, sum(decided), sumIf(decided, has(rules_fired, name)), max(last_ns), maxIf(last_ns, has(rules_fired, name))
FROM ($decisions) ARRAY JOIN arrayDistinct(arrayConcat(rules_evaluated, rules_fired)) AS name
GROUP BY name
"""


class Governance:
    def __init__(self, engine: Engine, database: Database, findings: Findings) -> None:
        self._engine = engine
        self._database = database
        self._findings = findings

    def board(self) -> list[RoutingRule]:
        """The rules that need a decision come first. Counts are those of the last 30 days."""
        now = self._database.clock()
        decisions = Selection(now - BOARD_PERIOD, now + timedelta(microseconds=1)).select(
            "count() AS decided", Measure.LAST_NS, by=["rules_evaluated", "rules_fired"], view="decisions"
        )
        seen = self._engine.rows(*sql(_ACTIVITY, decisions=decisions))
        rules = {
            name: RoutingRule(
                name=name,
                status="active",
                evaluations=evaluations,
                firings=firings,
                last_evaluated=time_of(evaluated_ns),
                last_fired=time_of(fired_ns) if firings else None,
            )
            for name, evaluations, firings, evaluated_ns, fired_ns in seen
        }
        for finding in self._database.rows(sa.select(findings).where(findings.c.detector == dormant_rule.NAME)):
            rule = rules.setdefault(finding.subject, RoutingRule(name=finding.subject, status="unseen"))
            rule.finding_id = finding.id
            rule.last_fired = rule.last_fired or msgspec.convert(finding.evidence, DormancyEvidence).last_fired
            if finding.state != "resolved":
                rule.status = "suspected_dormant"
        for row in self._database.rows(sa.select(routing_rules)):
            rule = rules.setdefault(row.name, RoutingRule(name=row.name, status="unseen"))
            rule.owner, rule.description, rule.registered_at = row.owner, row.description, row.registered_at
            if _ruling_holds(row, rule.last_fired, now) and rule.status != "suspected_dormant":
                rule.status, rule.note, rule.snoozed_until = row.ruling, row.note, row.snoozed_until
        return sorted(rules.values(), key=lambda rule: (_ORDER.index(rule.status), rule.name))

    def get(self, name: str) -> RoutingRule:
        for rule in self.board():
            if rule.name == name:
                return rule
        raise NotFound(f"No routing rule {name!r} is registered or seen in traces. Register it first.")

    def register(
        self, name: str, owner: str = "", description: str = "", registered_at: datetime | None = None
    ) -> RoutingRule:
        """Registering again updates the owner and description, and keeps the rule's age and its owner's decision."""
        if not name.strip() or len(name) > 256 or name != storable(name):
            raise BadInput("A routing rule's name must be 1 to 256 printable characters.")
        with self._database.changing("api") as transaction:
            row = rule_row(transaction, name)
            described = {"owner": storable(owner) or row.owner, "description": storable(description) or row.description}
            since = registered_at or row.registered_at or transaction.now
            transaction.change(routing_rules, name, registered_at=since, **described)
            if row.registered_at is None:
                transaction.audit("", "rule registered", name)
        return self.get(name)

    def decide(
        self, name: str, ruling: Ruling, note: str = "", until: datetime | None = None, actor: str = "api"
    ) -> RoutingRule:
        """Records the owner's decision, and resolves the rule's finding.

        A kept rule is not reported again until it has fired and gone quiet anew, a snoozed one not before `until`, and
        a retired one never. Taking a retired rule out of the agent's rule file is up to its owner.
        """
        if until is not None and until <= self._database.clock():
            raise BadInput("A snooze must end in the future. Give a later time.")
        finding_id = self.get(name).finding_id
        with self._database.changing(actor) as transaction:
            record_ruling(transaction, name, finding_id, ruling, note, until)
            if finding_id:
                self._findings.resolve_in(transaction, finding_id, f"the rule was {ruling}")
                transaction.change(findings, finding_id, no_relapse_until=until)
        return self.get(name)

    def registered(self) -> dict[str, datetime]:
        rules = self._database.rows(sa.select(routing_rules).where(routing_rules.c.ruling != "retired"))
        return {rule.name: rule.registered_at for rule in rules if rule.registered_at}

    def undecided(self, reports: Iterable[Report], now: datetime) -> list[Report]:
        """The reports, without those about rules on which an owner's decision still holds."""
        rules = {rule.name: rule for rule in self._database.rows(sa.select(routing_rules))}
        return [
            report
            for report in reports
            if not isinstance(report.evidence, DormancyEvidence)
            or (row := rules.get(storable(report.subject))) is None
            or not _ruling_holds(row, report.evidence.last_fired, now)
        ]


def _ruling_holds(row: Row, last_fired: datetime | None, now: datetime) -> bool:
    if row.ruling == "snoozed":
        return bool(now < row.snoozed_until)
    return row.ruling == "retired" or (row.ruling == "kept" and (last_fired is None or last_fired <= row.ruled_at))
