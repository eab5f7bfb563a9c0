"""A routing rule has stopped firing, although it is in force and decisions are being made."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Annotated, Any, ClassVar

from msgspec import Meta, Struct

from rca.detectors.days import DAY, midnight_before, rows_of
from rca.detectors.protocol import Count, Detector, Thresholds, Window
from rca.model.findings import Detection, Evidence, OpenFinding, Report, Translate, labelled
from rca.model.time import DAY_NS, nanoseconds, time_of
from rca.storage.measures import Measure
from rca.storage.selection import Selection
from rca.storage.sql import Sql, sql

NAME = "dormant_rule"
HISTORY_DAYS = 90
"""How far before the quiet days a rule's last firing is looked for."""
TRAFFIC_WITHIN_NS = 2 * DAY_NS


class DormancyThresholds(Thresholds, frozen=True):
    quiet_days: Annotated[int, Meta(ge=1, le=730)] = 7
    min_active_days: Count = 3


class DormancyEvidence(Evidence, frozen=True):
    ticket_kind: ClassVar[str] = "rule_review"
    next_step: ClassVar[str] = "Keep, snooze or retire the rule on the governance board."

    status: str
    last_fired: datetime | None
    evaluations: int
    decisions: int
    quiet_days: int
    known_since: datetime
    services: list[str]

    def facts(self) -> dict[str, str]:
        return labelled(last_fired=self.last_fired or "never", decisions=self.decisions, evaluations=self.evaluations)

    def summary_in(self, language: str, translate: Translate, subject: str) -> str:
        return translate("The routing rule {rule} has not fired for {days} days.", rule=subject, days=self.quiet_days)


class _TimeInUse(Struct):
    first_ns: int
    last_ns: int


class _RuleHistory(Struct):
    known_since_ns: int
    last_fired_ns: int | None = None
    last_evaluated_ns: int | None = None
    services: set[str] = set()


RuleSets = dict[tuple[str, frozenset[str]], _TimeInUse]
"""When each service made decisions with each set of rules in force."""


def detect(window: Window[DormancyThresholds], open_findings: Sequence[OpenFinding[DormancyEvidence]]) -> Detection:
    longest = max(limits.quiet_days for limits in window.thresholds.all())
    rules, rule_sets = _read_history(window, longest + HISTORY_DAYS)
    reported = {finding.subject: finding for finding in open_findings}
    quiet_periods: dict[int, list[tuple[Any, ...]]] = {}
    detection = Detection()
    for name, rule in sorted(rules.items()):
        limits = window.thresholds.of(name)
        quiet_from_ns = window.now_ns - limits.quiet_days * DAY_NS
        fired = rule.last_fired_ns is not None and rule.last_fired_ns > quiet_from_ns
        if fired or not limits.enabled or _was_removed(name, rule, rule_sets):
            if name in reported:
                detection.recovered.append(reported[name].fingerprint)
        elif rule.known_since_ns <= quiet_from_ns:
            if limits.quiet_days not in quiet_periods:
                quiet_periods[limits.quiet_days] = _decisions_by_day(window, limits.quiet_days)
            if rule.last_fired_ns is None and name in reported and (fired_at := reported[name].evidence.last_fired):
                rule.last_fired_ns = nanoseconds(fired_at)
            if report := _report(window, name, rule, rule_sets, quiet_periods[limits.quiet_days]):
                detection.reports.append(report)
    return detection


def _decisions_by_day(window: Window[DormancyThresholds], days: int) -> list[tuple[Any, ...]]:
    """Rows of service, rules evaluated, days before now and number of decisions."""
    keys = ["service", "rules_evaluated", f"intDiv({window.now_ns} - time_ns, {DAY_NS})"]
    return window.engine.rows(*window.since(window.end - days * DAY).select("count()", by=keys, view="decisions"))


def _history_query(day: Selection) -> Sql:
    seen = day.select(
        Measure.FIRST_NS, Measure.LAST_NS, by=["service", "rules_evaluated", "rules_fired"], view="decisions"
    )
    names = "toString(service), CAST(rules_evaluated, 'Array(String)'), CAST(rules_fired, 'Array(String)')"
    return sql(f"SELECT {names}, first_ns, last_ns FROM ($seen)", seen=seen)


def _read_history(window: Window[DormancyThresholds], days: int) -> tuple[dict[str, _RuleHistory], RuleSets]:
    rules = {name: _RuleHistory(nanoseconds(time)) for name, time in window.registered_rules.items()}
    rule_sets: RuleSets = {}
    tables = window.days.tables("decisions", _history_query, midnight_before(window.now, days), window.end)
    for service, evaluated, fired, first, last in (row for table in tables.values() for row in rows_of(table)):
        seen = rule_sets.setdefault((service, frozenset(evaluated)), _TimeInUse(first, last))
        seen.first_ns, seen.last_ns = min(seen.first_ns, first), max(seen.last_ns, last)
        for name in fired:
            rule = _note(rules, name, service, first)
            rule.last_fired_ns = max(rule.last_fired_ns or last, last)
    for (service, evaluated), seen in rule_sets.items():
        for name in evaluated:
            rule = _note(rules, name, service, seen.first_ns)
            rule.last_evaluated_ns = max(rule.last_evaluated_ns or seen.last_ns, seen.last_ns)
    return rules, rule_sets


def _note(rules: dict[str, _RuleHistory], name: str, service: str, time_ns: int) -> _RuleHistory:
    rule = rules.get(name) or rules.setdefault(name, _RuleHistory(time_ns))
    rule.known_since_ns = min(rule.known_since_ns, time_ns)
    rule.services.add(service)
    return rule


def _was_removed(name: str, rule: _RuleHistory, rule_sets: RuleSets) -> bool:
    """Whether the rule's services have gone on deciding without evaluating it.

    One service may run several routers, each with its own rules. A set of rules that was already in use while this
    rule was may therefore be another router's, and counts only after a further day. A new set counts at once.
    """
    last_ns = rule.last_evaluated_ns
    return last_ns is not None and any(
        seen.last_ns > last_ns and (seen.first_ns > last_ns - DAY_NS or seen.last_ns > last_ns + DAY_NS)
        for (service, evaluated), seen in rule_sets.items()
        if service in rule.services and name not in evaluated
    )


def _report(
    window: Window[DormancyThresholds],
    name: str,
    rule: _RuleHistory,
    rule_sets: RuleSets,
    periods: list[tuple[Any, ...]],
) -> Report | None:
    def concerns(service: str, evaluated: Sequence[str] | frozenset[str]) -> bool:
        """Whether such a decision could fire the rule. If none lists it as evaluated, any of its services' could."""
        if rule.last_evaluated_ns is not None:
            return name in evaluated
        return not rule.services or service in rule.services

    limits = window.thresholds.of(name)
    own = [row for row in periods if concerns(row[0], row[1])]
    last_ns = max((seen.last_ns for key, seen in rule_sets.items() if concerns(*key)), default=0)
    active_days = len({row[2] for row in own})
    if active_days < min(limits.min_active_days, limits.quiet_days) or last_ns < window.now_ns - TRAFFIC_WITHIN_NS:
        return None
    decisions = sum(row[3] for row in periods if not rule.services or row[0] in rule.services)
    evaluations = sum(row[3] for row in own if name in row[1])
    last_fired = None if rule.last_fired_ns is None else time_of(rule.last_fired_ns)
    known_since = time_of(rule.known_since_ns)
    last = f"it last fired on {last_fired:%Y-%m-%d}" if last_fired else "it is not known to have fired before"
    return Report(
        detector=NAME,
        fingerprint=f"{NAME}:{name}",
        subject=name,
        title=f"Routing rule {name} is suspected dormant",
        summary=(
            f"Routing rule {name} has not fired for {limits.quiet_days} days, in which it was evaluated "
            f"{evaluations:,} times in {decisions:,} decisions; {last}."
        ),
        first_seen=(last_fired or known_since) + limits.quiet_days * DAY,
        last_seen=time_of(last_ns),
        evidence=DormancyEvidence(
            "suspected_dormant",
            last_fired,
            evaluations,
            decisions,
            limits.quiet_days,
            known_since,
            sorted(rule.services - {""}),
        ),
    )


DETECTOR = Detector(
    name=NAME,
    every=timedelta(minutes=1),
    about="routing_rules",
    thresholds=DormancyThresholds,
    evidence=DormancyEvidence,
    detect=detect,
)
