"""The governance board: every routing rule, how it is doing, and what its owner has decided."""

from collections.abc import Iterable
from datetime import datetime, timedelta

import msgspec
import sqlalchemy as sa

from rca.contracts.versions import EVERYONE
from rca.detectors import dormant_rule
from rca.detectors.dormant_rule import DormancyEvidence
from rca.model.deployment import Deployment, is_production
from rca.model.errors import BadInput, Conflict, NotFound
from rca.model.findings import Report
from rca.model.time import time_of
from rca.remediation.database import Database
from rca.remediation.findings.life_cycle import Findings
from rca.remediation.findings.scope import deployments_of
from rca.remediation.policy.rulings import RuleRows, Ruling, change_rule, record_ruling, rule_row
from rca.remediation.records import RoutingRule, RuleStatus
from rca.remediation.tables import Row, findings, routing_rules, storable
from rca.storage.engine import Engine
from rca.storage.measures import Measure
from rca.storage.selection import BY_DEPLOYMENT, Selection
from rca.storage.sql import sql

BOARD_PERIOD = timedelta(days=30)

_ORDER: list[RuleStatus] = ["suspected_dormant", "snoozed", "active", "unseen", "kept", "retired"]
_ACTIVITY = """
SELECT name, service, environment,
    sum(decided), sumIf(decided, has(rules_fired, name)), max(last_ns), maxIf(last_ns, has(rules_fired, name))
FROM ($decisions) ARRAY JOIN arrayDistinct(arrayConcat(rules_evaluated, rules_fired)) AS name
GROUP BY name, service, environment
"""


class Governance:
    def __init__(self, engine: Engine, database: Database, findings: Findings) -> None:
        self._engine = engine
        self._database = database
        self._findings = findings

    def board(self, where: Selection | None = None) -> list[RoutingRule]:
        """Each rule in each deployment. Those that need a decision come first. Counts are those of the last 30 days."""
        now, where = self._database.clock(), where or Selection()
        rules, stored = self._seen(now), RuleRows(self._database.rows(sa.select(routing_rules)))
        unresolved_last = findings.c.state != "resolved", findings.c.opened_at
        dormant = sa.select(findings).where(findings.c.detector == dormant_rule.NAME).order_by(*unresolved_last)
        running = {(name, place) for name, deployment in rules for place in deployment.widening}
        for finding in self._database.rows(dormant):
            for key in ((finding.subject, deployment) for deployment in deployments_of(finding)):
                if finding.state == "resolved" and key in running and key not in rules:
                    continue
                rule = rules.setdefault(key, _unseen(*key))
                rule.finding_id = finding.id
                rule.last_fired = rule.last_fired or msgspec.convert(finding.evidence, DormancyEvidence).last_fired
                if finding.state != "resolved":
                    rule.status = "suspected_dormant"
        listed = {(name, place) for name, deployment in rules for place in deployment.widening}
        shown = {key: rule for key, rule in rules.items() if where.allows(key[1].where)}
        shown |= {key: _unseen(*key) for key in stored.by_key if key not in listed and where.narrowing(key[1])}
        for key, rule in shown.items():
            if row := stored.registration(*key):
                rule.owner, rule.description, rule.registered_at = row.owner, row.description, row.registered_at
            row = stored.ruling(*key)
            if row and _ruling_holds(row, rule.last_fired, now) and rule.status != "suspected_dormant":
                rule.status, rule.note, rule.snoozed_until = row.ruling, row.note, row.snoozed_until
        return sorted(shown.values(), key=_urgency)

    def get(self, name: str, where: Selection | None = None) -> RoutingRule:
        return self._named(name, where)[0]

    def register(
        self,
        name: str,
        owner: str = "",
        description: str = "",
        registered_at: datetime | None = None,
        deployment: Deployment = EVERYONE,
    ) -> RoutingRule:
        """Registering again updates the owner and description, and keeps the rule's age and its owner's decision."""
        if not name.strip() or len(name) > 256 or name != storable(name):
            raise BadInput("A routing rule's name must be 1 to 256 printable characters.")
        with self._database.changing("api") as transaction:
            row = rule_row(transaction, name, deployment)
            described = {"owner": storable(owner) or row.owner, "description": storable(description) or row.description}
            since = registered_at or row.registered_at or transaction.now
            change_rule(transaction, name, deployment, registered_at=since, **described)
            if row.registered_at is None:
                transaction.audit("", "rule registered", name)
        return self.get(name, Selection(where={key: value for key, value in deployment.where.items() if value}))

    def decide(
        self,
        name: str,
        ruling: Ruling,
        note: str = "",
        until: datetime | None = None,
        actor: str = "api",
        where: Selection | None = None,
    ) -> RoutingRule:
        """Records the owner's decision for the environments of one service, and resolves the rule's findings there.

        A kept rule is not reported again until it has fired and gone quiet anew, a snoozed one not before `until`, and
        a retired one never. Taking a retired rule out of the agent's rule file is up to its owner.
        """
        if until is not None and until <= self._database.clock():
            raise BadInput("A snooze must end in the future. Give a later time.")
        rules = self._named(name, where)
        if len(services := sorted({rule.service for rule in rules} - {""})) > 1:
            raise Conflict(f"{', '.join(services)} each have a routing rule {name!r}. Say which with `service`.")
        with self._database.changing(actor) as transaction:
            for rule in rules:
                place = Deployment(rule.service, rule.environment)
                if where is not None:
                    # A rule that is only registered may stand for more deployments than the decision is meant for.
                    place = where.narrowing(place) or place
                record_ruling(transaction, name, [place], rule.finding_id, ruling, note, until)
                if rule.finding_id:
                    self._findings.resolve_in(transaction, rule.finding_id, f"the rule was {ruling}")
                    transaction.change(findings, rule.finding_id, no_relapse_until=until)
        return self.get(name, where)

    def registered(self) -> dict[tuple[str, Deployment], datetime]:
        rules = RuleRows(self._database.rows(sa.select(routing_rules)))
        return {
            key: row.registered_at for key, row in rules.by_key.items() if row.registered_at and row.ruling != "retired"
        }

    def undecided(self, reports: Iterable[Report], now: datetime) -> list[Report]:
        """The reports, without those about rules on which an owner's decision still holds."""
        rules = RuleRows(self._database.rows(sa.select(routing_rules)))
        return [
            report
            for report in reports
            if not isinstance(report.evidence, DormancyEvidence)
            or (row := rules.ruling(report.subject, report.deployments[0])) is None
            or not _ruling_holds(row, report.evidence.last_fired, now)
        ]

    def _seen(self, now: datetime) -> dict[tuple[str, Deployment], RoutingRule]:
        decisions = Selection(now - BOARD_PERIOD, now + timedelta(microseconds=1)).select(
            "count() AS decided",
            Measure.LAST_NS,
            by=[*BY_DEPLOYMENT, "rules_evaluated", "rules_fired"],
            view="decisions",
        )
        seen = self._engine.rows(*sql(_ACTIVITY, decisions=decisions))
        return {
            (name, Deployment(service, environment)): RoutingRule(
                name=name,
                service=service,
                environment=environment,
                status="active",
                evaluations=evaluations,
                firings=firings,
                last_evaluated=time_of(evaluated_ns),
                last_fired=time_of(fired_ns) if firings else None,
            )
            for name, service, environment, evaluations, firings, evaluated_ns, fired_ns in seen
        }

    def _named(self, name: str, where: Selection | None) -> list[RoutingRule]:
        if rules := [rule for rule in self.board(where) if rule.name == name]:
            return rules
        there = " there" if where and (where.where or where.where_not) else ""
        raise NotFound(f"No routing rule {name!r} is registered or seen in traces{there}. Register it first.")


def _unseen(name: str, deployment: Deployment) -> RoutingRule:
    return RoutingRule(name=name, service=deployment.service, environment=deployment.environment, status="unseen")


def _urgency(rule: RoutingRule) -> tuple[int, bool, str, str, str]:
    return _ORDER.index(rule.status), not is_production(rule.environment), rule.name, rule.service, rule.environment


def _ruling_holds(row: Row, last_fired: datetime | None, now: datetime) -> bool:
    if row.ruling == "snoozed":
        return bool(now < row.snoozed_until)
    return row.ruling == "retired" or (row.ruling == "kept" and (last_fired is None or last_fired <= row.ruled_at))
