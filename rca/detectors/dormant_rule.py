"""A routing rule has stopped firing, although it is in force and decisions are being made."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from rca.detectors.days import DAY, IN_RANGE, midnight_before, rows_of
from rca.detectors.protocol import Window, from_rfc3339, to_rfc3339
from rca.detectors.thresholds import DormancyLimits
from rca.model.findings import Detection, OpenFinding, Report
from rca.model.time import DAY_NS, nanoseconds, time_of

HISTORY_DAYS = 90
"""How far before the quiet days a rule's last firing is looked for."""
TRAFFIC_WITHIN_NS = 2 * DAY_NS

_HISTORY = f"""
    SELECT toString(service), CAST(rules_evaluated, 'Array(String)'), CAST(fired, 'Array(String)'), first, last FROM (
        SELECT service, rules_evaluated, min(time_ns) AS first, max(time_ns) AS last, rules_fired AS fired
        FROM decisions WHERE {IN_RANGE} GROUP BY service, rules_evaluated, rules_fired)
"""
_QUIET_DAYS = f"""
    SELECT service, rules_evaluated, intDiv({{now:Int64}} - time_ns, {DAY_NS}) AS period, count()
    FROM decisions WHERE {IN_RANGE} GROUP BY service, rules_evaluated, period
"""


class _Sightings(Struct):
    first_ns: int
    last_ns: int


class _Rule(Struct):
    known_since_ns: int
    last_fired_ns: int | None = None
    last_evaluated_ns: int | None = None
    services: set[str] = set()


RuleSets = dict[tuple[str, frozenset[str]], _Sightings]
"""When each service made decisions with each set of rules in force."""


def detect(window: Window, open_findings: Sequence[OpenFinding]) -> Detection:
    thresholds = window.thresholds
    longest = max(limits.dormant_rule.quiet_days for limits in (thresholds.default, *thresholds.routing_rules.values()))
    rules, rule_sets = _read_history(window, longest + HISTORY_DAYS)
    held = {finding.subject: finding for finding in open_findings}
    quiet_periods: dict[int, list[tuple[Any, ...]]] = {}
    detection = Detection()
    for name, rule in sorted(rules.items()):
        limits = thresholds.of_rule(name)
        quiet_from_ns = window.now_ns - limits.quiet_days * DAY_NS
        fired = rule.last_fired_ns is not None and rule.last_fired_ns > quiet_from_ns
        if fired or not limits.enabled or _was_removed(name, rule, rule_sets):
            if name in held:
                detection.recovered.append(held[name].fingerprint)
        elif rule.known_since_ns <= quiet_from_ns:
            if limits.quiet_days not in quiet_periods:
                params = {"start": window.end - limits.quiet_days * DAY, "end": window.end, "now": window.now_ns}
                quiet_periods[limits.quiet_days] = window.engine.rows(_QUIET_DAYS, params)
            if rule.last_fired_ns is None and name in held and held[name].evidence.get("last_fired"):
                rule.last_fired_ns = from_rfc3339(held[name].evidence["last_fired"])
            if report := _report(window, name, rule, rule_sets, quiet_periods[limits.quiet_days], limits):
                detection.reports.append(report)
    return detection


def _read_history(window: Window, days: int) -> tuple[dict[str, _Rule], RuleSets]:
    rules = {name: _Rule(nanoseconds(time)) for name, time in window.registered_rules.items()}
    rule_sets: RuleSets = {}
    tables = window.days.tables("decisions", _HISTORY, {}, midnight_before(window.now, days), window.end)
    for service, evaluated, fired, first, last in (row for table in tables.values() for row in rows_of(table)):
        seen = rule_sets.setdefault((service, frozenset(evaluated)), _Sightings(first, last))
        seen.first_ns, seen.last_ns = min(seen.first_ns, first), max(seen.last_ns, last)
        for name in fired:
            rule = _note(rules, name, service, first)
            rule.last_fired_ns = max(rule.last_fired_ns or last, last)
    for (service, evaluated), seen in rule_sets.items():
        for name in evaluated:
            rule = _note(rules, name, service, seen.first_ns)
            rule.last_evaluated_ns = max(rule.last_evaluated_ns or seen.last_ns, seen.last_ns)
    return rules, rule_sets


def _note(rules: dict[str, _Rule], name: str, service: str, time_ns: int) -> _Rule:
    rule = rules.get(name) or rules.setdefault(name, _Rule(time_ns))
    rule.known_since_ns = min(rule.known_since_ns, time_ns)
    rule.services.add(service)
    return rule


def _was_removed(name: str, rule: _Rule, rule_sets: RuleSets) -> bool:
    """Its services went on deciding without it.

    One service may run several routers, each with its own rules. So a set of rules that was in use beside this rule
    shows its removal only once it has been the only one for a day; a set that is new shows it at once.
    """
    last_ns = rule.last_evaluated_ns
    return last_ns is not None and any(
        seen.last_ns > last_ns and (seen.first_ns > last_ns - DAY_NS or seen.last_ns > last_ns + DAY_NS)
        for (service, evaluated), seen in rule_sets.items()
        if service in rule.services and name not in evaluated
    )


def _report(
    window: Window, name: str, rule: _Rule, rule_sets: RuleSets, periods: list[tuple[Any, ...]], limits: DormancyLimits
) -> Report | None:
    def concerns(service: str, evaluated: Sequence[str] | frozenset[str]) -> bool:
        """Where no decision lists the rule as evaluated, any decision of its services might have fired it."""
        if rule.last_evaluated_ns is not None:
            return name in evaluated
        return not rule.services or service in rule.services

    own = [row for row in periods if concerns(row[0], row[1])]
    last_ns = max((seen.last_ns for key, seen in rule_sets.items() if concerns(*key)), default=0)
    active_days = len({row[2] for row in own})
    if active_days < min(limits.min_active_days, limits.quiet_days) or last_ns < window.now_ns - TRAFFIC_WITHIN_NS:
        return None
    decisions = sum(row[3] for row in periods if not rule.services or row[0] in rule.services)
    evaluations = sum(row[3] for row in own if name in row[1])
    fired_ns = rule.last_fired_ns
    last = (
        "it is not known to have fired before" if fired_ns is None else f"it last fired on {time_of(fired_ns):%Y-%m-%d}"
    )
    return Report(
        detector="dormant_rule",
        fingerprint=f"dormant_rule:{name}",
        subject=name,
        title=f"Routing rule {name} is suspected dormant",
        summary=(
            f"Routing rule {name} has not fired for {limits.quiet_days} days, in which it was evaluated "
            f"{evaluations:,} times in {decisions:,} decisions; {last}."
        ),
        first_seen=time_of(rule.known_since_ns if fired_ns is None else fired_ns) + limits.quiet_days * DAY,
        last_seen=time_of(last_ns),
        evidence={
            "status": "suspected_dormant",
            "last_fired": None if fired_ns is None else to_rfc3339(fired_ns),
            "evaluations": evaluations,
            "decisions": decisions,
            "quiet_days": limits.quiet_days,
            "known_since": to_rfc3339(rule.known_since_ns),
            "services": sorted(rule.services - {""}),
        },
    )
