"""The governance board: every routing rule, how it is doing, and what its owner has decided."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

import msgspec
import sqlalchemy as sa

from rca.model.errors import BadInput, NotFound
from rca.model.findings import Report
from rca.model.time import time_of
from rca.remediation import audit
from rca.remediation.findings.life_cycle import Findings
from rca.remediation.records import Clock, RoutingRule, RuleStatus
from rca.remediation.tables import Row, add, change, changing, find, findings, routing_rules, storable
from rca.storage.engine import Engine

BOARD_PERIOD = timedelta(days=30)

_ORDER: list[RuleStatus] = ["suspected_dormant", "snoozed", "active", "unseen", "kept", "retired"]
_ACTIVITY = """
SELECT name, sum(decided), sumIf(decided, has(rules_fired, name)), max(latest), maxIf(latest, has(rules_fired, name))
FROM (
    SELECT rules_evaluated, rules_fired, count() AS decided, max(time_ns) AS latest FROM decisions
    WHERE time >= {start:DateTime64(9, 'UTC')} AND time <= {end:DateTime64(9, 'UTC')}
    GROUP BY rules_evaluated, rules_fired
)
ARRAY JOIN arrayDistinct(arrayConcat(rules_evaluated, rules_fired)) AS name
GROUP BY name
"""


class Governance:
    def __init__(self, engine: Engine, state: sa.Engine, clock: Clock, findings: Findings) -> None:
        self._engine = engine
        self._state = state
        self._clock = clock
        self._findings = findings

    def board(self, now: datetime | None = None) -> list[RoutingRule]:
        """The rules that need a decision come first. Counts are those of the last 30 days."""
        now = now or self._clock()
        seen = self._engine.rows(_ACTIVITY, {"start": now - BOARD_PERIOD, "end": now})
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
        with self._state.connect() as connection:
            for finding in connection.execute(sa.select(findings).where(findings.c.detector == "dormant_rule")):
                rule = rules.setdefault(finding.subject, RoutingRule(name=finding.subject, status="unseen"))
                rule.finding_id = finding.id
                rule.last_fired = rule.last_fired or _last_fired(finding.evidence)
                if finding.state != "resolved":
                    rule.status = "suspected_dormant"
            for row in connection.execute(sa.select(routing_rules)):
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
        self,
        name: str,
        owner: str = "",
        description: str = "",
        actor: str = "api",
        registered_at: datetime | None = None,
    ) -> RoutingRule:
        """Registering again updates the owner and description, and keeps the rule's age and its owner's decision."""
        if not name.strip() or len(name) > 256 or name != storable(name):
            raise BadInput("A routing rule's name must be 1 to 256 printable characters.")
        now = self._clock()
        with changing(self._state) as connection:
            row = _row(connection, name)
            described = {"owner": storable(owner) or row.owner, "description": storable(description) or row.description}
            change(
                connection, routing_rules, name, registered_at=registered_at or row.registered_at or now, **described
            )
            if row.registered_at is None:
                audit.record(connection, now, "", actor, "rule registered", name)
        return self.get(name)

    def keep(self, name: str, note: str = "", actor: str = "api") -> RoutingRule:
        """Its silence is expected: it is not reported again until it has fired and gone quiet anew."""
        return self._rule(name, "kept", note, actor)

    def snooze(self, name: str, until: datetime, note: str = "", actor: str = "api") -> RoutingRule:
        if until <= self._clock():
            raise BadInput("A snooze must end in the future. Give a later time.")
        return self._rule(name, "snoozed", note, actor, until)

    def retire(self, name: str, note: str = "", actor: str = "api") -> RoutingRule:
        """Records that the rule is to go. Taking it out of the agent's rule file is up to its owner."""
        return self._rule(name, "retired", note, actor)

    def registered(self) -> dict[str, datetime]:
        query = sa.select(routing_rules).where(
            routing_rules.c.registered_at.is_not(None), routing_rules.c.ruling != "retired"
        )
        with self._state.connect() as connection:
            return {row.name: row.registered_at for row in connection.execute(query)}

    def undecided(self, reports: Iterable[Report], now: datetime) -> list[Report]:
        """The reports, without those about rules on which an owner's decision still holds."""
        with self._state.connect() as connection:
            return [
                report
                for report in reports
                if report.detector != "dormant_rule"
                or (row := find(connection, routing_rules, report.subject)) is None
                or not _ruling_holds(row, _last_fired(report.evidence), now)
            ]

    def _rule(self, name: str, ruling: str, note: str, actor: str, until: datetime | None = None) -> RoutingRule:
        finding_id = self.get(name).finding_id
        now = self._clock()
        with changing(self._state) as connection:
            _row(connection, name)
            change(
                connection, routing_rules, name, ruling=ruling, ruled_at=now, snoozed_until=until, note=storable(note)
            )
            audit.record(connection, now, finding_id, actor, f"rule {ruling}", f"{name}: {note}" if note else name)
            if finding_id:
                self._findings.resolve_in(connection, finding_id, actor, f"the rule was {ruling}")
                change(connection, findings, finding_id, no_relapse_until=until)
        return self.get(name)


def _row(connection: sa.Connection, name: str) -> Row:
    blank = {"owner": "", "description": "", "ruling": "", "note": ""}
    return find(connection, routing_rules, name) or add(connection, routing_rules, name=name, **blank)


def _ruling_holds(row: Row, last_fired: datetime | None, now: datetime) -> bool:
    if row.ruling == "snoozed":
        return bool(now < row.snoozed_until)
    return row.ruling == "retired" or (row.ruling == "kept" and (last_fired is None or last_fired <= row.ruled_at))


def _last_fired(evidence: dict[str, Any]) -> datetime | None:
    return msgspec.convert(evidence["last_fired"], datetime) if evidence.get("last_fired") else None
