"""A routing rule has stopped firing, although it is in force and decisions are being made."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Annotated, Any, ClassVar

from msgspec import Meta, Struct

from rca.detectors.days import DAY, DEPLOYMENT_NAMES, midnight_before, rows_of
from rca.detectors.protocol import Count, Detector, Thresholds, Window
from rca.model.deployment import Deployment
from rca.model.findings import Detection, Evidence, OpenFinding, Report, Severity, Translate, labelled, open_in
from rca.model.time import DAY_NS, nanoseconds, time_of
from rca.storage.measures import Measure
from rca.storage.selection import BY_DEPLOYMENT, Selection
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

    def severity(self) -> Severity:
        return "info"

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
    deployment: Deployment | None = None
    """None for a rule that is registered and that no trace names."""


RuleSets = dict[tuple[Deployment, frozenset[str]], _TimeInUse]
"""When each deployment made decisions with each set of rules in force."""


def detect(window: Window[DormancyThresholds], open_findings: Sequence[OpenFinding[DormancyEvidence]]) -> Detection:
    longest = max(limits.quiet_days for limits in window.thresholds.all())
    rules, rule_sets = _read_history(window, longest + HISTORY_DAYS)
    reported = open_in(open_findings)
    quiet_periods: dict[int, list[tuple[Any, ...]]] = {}
    detection = Detection()
    for (deployment, name), rule in sorted(rules.items()):
        limits, finding = window.thresholds.of(name), reported.get((deployment, f"{NAME}:{name}"))
        quiet_from_ns = window.now_ns - limits.quiet_days * DAY_NS
        fired = rule.last_fired_ns is not None and rule.last_fired_ns > quiet_from_ns
        if fired or not limits.enabled or _was_removed(name, rule, rule_sets):
            if finding:
                detection.recovered.append(finding.key)
        elif rule.known_since_ns <= quiet_from_ns:
            if limits.quiet_days not in quiet_periods:
                quiet_periods[limits.quiet_days] = _decisions_by_day(window, limits.quiet_days)
            if rule.last_fired_ns is None and finding and (fired_at := finding.evidence.last_fired):
                rule.last_fired_ns = nanoseconds(fired_at)
            if report := _report(window, name, rule, rule_sets, quiet_periods[limits.quiet_days]):
                detection.reports.append(report)
    # Once traces name a rule that was only registered, it is judged where it runs.
    named = {name for _, name in rules}
    detection.recovered += [
        finding.key
        for finding in open_findings
        if finding.deployments == (Deployment(),)
        and finding.subject in named
        and (Deployment(), finding.subject) not in rules
    ]
    return detection


def _decisions_by_day(window: Window[DormancyThresholds], days: int) -> list[tuple[Any, ...]]:
    """Rows of deployment, rules evaluated, days before now and number of decisions."""
    keys = [*BY_DEPLOYMENT, "rules_evaluated", f"intDiv({window.now_ns} - time_ns, {DAY_NS})"]
    rows = window.engine.rows(*window.since(window.end - days * DAY).select("count()", by=keys, view="decisions"))
    return [(Deployment(service, environment), *rest) for service, environment, *rest in rows]


def _history_query(day: Selection) -> Sql:
    keys = [*BY_DEPLOYMENT, "rules_evaluated", "rules_fired"]
    seen = day.select(Measure.FIRST_NS, Measure.LAST_NS, by=keys, view="decisions")
    names = f"{', '.join(DEPLOYMENT_NAMES)}, CAST(rules_evaluated, 'Array(String)'), CAST(rules_fired, 'Array(String)')"
    return sql(f"SELECT {names}, first_ns, last_ns FROM ($seen)", seen=seen)


def _read_history(
    window: Window[DormancyThresholds], days: int
) -> tuple[dict[tuple[Deployment, str], _RuleHistory], RuleSets]:
    rules: dict[tuple[Deployment, str], _RuleHistory] = {}
    rule_sets: RuleSets = {}

    def note(deployment: Deployment, name: str, time_ns: int) -> _RuleHistory:
        rule = rules.setdefault((deployment, name), _RuleHistory(time_ns, deployment=deployment))
        rule.known_since_ns = min(rule.known_since_ns, time_ns)
        return rule

    tables = window.days.pieces("decisions", _history_query, midnight_before(window.now, days), window.end)
    for *names, evaluated, fired, first, last in (row for table in tables for row in rows_of(table)):
        deployment = Deployment(*names)
        seen = rule_sets.setdefault((deployment, frozenset(evaluated)), _TimeInUse(first, last))
        seen.first_ns, seen.last_ns = min(seen.first_ns, first), max(seen.last_ns, last)
        for name in fired:
            rule = note(deployment, name, first)
            rule.last_fired_ns = max(rule.last_fired_ns or last, last)
    for (deployment, evaluated), seen in rule_sets.items():
        for name in evaluated:
            rule = note(deployment, name, seen.first_ns)
            rule.last_evaluated_ns = max(rule.last_evaluated_ns or seen.last_ns, seen.last_ns)
    traced = list(rules)
    for (name, place), time in window.registered_rules.items():
        running = [deployment for deployment, known in traced if known == name and place in deployment.widening]
        if not running and place == Deployment():
            rules[place, name] = _RuleHistory(nanoseconds(time))
        for deployment in running or {at for at, _ in rule_sets if place in at.widening and place != Deployment()}:
            note(deployment, name, nanoseconds(time))
    return rules, rule_sets


def _was_removed(name: str, rule: _RuleHistory, rule_sets: RuleSets) -> bool:
    """Whether the rule's deployment has gone on deciding without evaluating it.

    One service may run several routers, each with its own rules. A set of rules that was already in use while this
    rule was may therefore be another router's, and counts only after a further day. A new set counts at once.
    """
    last_ns = rule.last_evaluated_ns
    return last_ns is not None and any(
        seen.last_ns > last_ns and (seen.first_ns > last_ns - DAY_NS or seen.last_ns > last_ns + DAY_NS)
        for (deployment, evaluated), seen in rule_sets.items()
        if deployment == rule.deployment and name not in evaluated
    )


def _report(
    window: Window[DormancyThresholds],
    name: str,
    rule: _RuleHistory,
    rule_sets: RuleSets,
    periods: list[tuple[Any, ...]],
) -> Report | None:
    def concerns(deployment: Deployment, evaluated: Sequence[str] | frozenset[str]) -> bool:
        """Whether such a decision could fire the rule. If none lists it as evaluated, any in its deployment could."""
        return rule.deployment in (None, deployment) and (rule.last_evaluated_ns is None or name in evaluated)

    limits = window.thresholds.of(name)
    own = [row for row in periods if concerns(row[0], row[1])]
    last_ns = max((seen.last_ns for key, seen in rule_sets.items() if concerns(*key)), default=0)
    active_days = len({row[2] for row in own})
    if active_days < min(limits.min_active_days, limits.quiet_days) or last_ns < window.now_ns - TRAFFIC_WITHIN_NS:
        return None
    decisions = sum(row[3] for row in periods if rule.deployment in (None, row[0]))
    evaluations = sum(row[3] for row in own if name in row[1])
    last_fired = None if rule.last_fired_ns is None else time_of(rule.last_fired_ns)
    known_since, deployment = time_of(rule.known_since_ns), rule.deployment or Deployment()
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
            [deployment.service] if deployment.service else [],
        ),
        deployments=(deployment,),
    )


DETECTOR = Detector(
    name=NAME,
    every=timedelta(minutes=1),
    about="routing_rules",
    thresholds=DormancyThresholds,
    evidence=DormancyEvidence,
    detect=detect,
)
