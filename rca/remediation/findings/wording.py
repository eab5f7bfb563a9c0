"""A finding as plain text, masked, for tickets and notices."""

import json
from collections.abc import Iterator
from typing import Any

from rca.masking import mask_personal
from rca.remediation.tables import Row, storable

LISTED = 30
JSON_LIMIT = 20_000

_NEXT_STEP = {
    "schema_drift": "Check the callers that use these fields.",
    "preference_skew": "Compare the tool's description with its rivals', and see the experiment's reading.",
    "dormant_rule": "Keep, snooze or retire the rule on the governance board.",
}


def describe(finding: Row) -> str:
    evidence = finding.evidence
    lines = [finding.summary, ""]
    if finding.state == "resolved":
        lines.append(f"Resolved at {finding.resolved_at:%Y-%m-%d %H:%M:%S} UTC: {finding.resolution}")
    lines += [f"Subject: {finding.subject}", f"First seen: {finding.first_seen:%Y-%m-%d %H:%M:%S} UTC"]
    if finding.episode > 1:
        lines.append(f"Relapses: {finding.episode - 1}")
    lines += _facts(evidence)
    changes = evidence.get("changes", [])
    if finding.detector == "schema_drift":
        lines += _section("Changes", [_field_change(change) for change in changes])
    else:
        lines += _section("What changed near the onset", [_recent_change(change) for change in changes])
    lines += _section("Cohorts", [_cohort(cohort) for cohort in evidence.get("cohorts", [])])
    lines += _section("Faults", [_cell(cell) for cell in (evidence.get("heatmap") or {}).get("cells", [])])
    lines += _section("Periods", [_period(period) for period in evidence.get("periods", [])])
    lines += _section("Signs that it is not the best", [reason["detail"] for reason in evidence.get("reasons", [])])
    if suggestion := finding.suggestion:
        lines += ["", "Accept the built-in ticket, which holds the samples, to make this the tool's output schema."]
        lines += ["", "JSON Patch:", _json(suggestion["patch"])]
        lines += ["", "Proposed schema:", _json(suggestion["proposed_schema"])]
    elif finding.detector in _NEXT_STEP:
        lines += ["", _NEXT_STEP[finding.detector]]
    return storable(mask_personal("\n".join(lines)))


def _facts(evidence: dict[str, Any]) -> Iterator[str]:
    if "breaking" in evidence:
        yield f"Breaking: {'yes' if evidence['breaking'] else 'no'}"
    if "last_fired" in evidence:
        yield f"Last fired: {evidence['last_fired'] or 'never'}"
    if "rate" in evidence and "baseline_rate" in evidence:
        yield f"Failure rate: {evidence['rate']:.1%}, against a baseline of {evidence['baseline_rate']:.1%}"
    if "p95_ms" in evidence and "baseline_p95_ms" in evidence:
        yield f"95th percentile: {evidence['p95_ms']:,.0f} ms, against a baseline of {evidence['baseline_p95_ms']:,.0f}"
    for key in ("onset", "upstream", "tools", "calls", "failures", "users", "rivals", "decisions", "evaluations"):
        value = evidence.get(key)
        if value is not None:
            yield f"{key.capitalize()}: {', '.join(value[:LISTED]) if isinstance(value, list) else value}"


def _section(heading: str, items: list[str]) -> list[str]:
    if not items:
        return []
    rest = [f"and {len(items) - LISTED} more"] if len(items) > LISTED else []
    return ["", f"{heading}:", *(f"- {item}" for item in items[:LISTED] + rest)]


def _recent_change(change: dict[str, Any]) -> str:
    before = f" (was {change['previous']})" if change["previous"] else ""
    return f"{change['time']}: {change['kind']} {change['value']}{before}"


def _field_change(change: dict[str, Any]) -> str:
    detail = change.get("detail") or change["kind"].replace("_", " ")
    if change["kind"] == "type_changed" and "expected" in change:
        detail += f" from {' or '.join(change['expected'])} to {' or '.join(change['observed'])}"
    return f"{change['path']}: {detail}{' (breaking)' if change.get('breaking') else ''}"


def _cohort(cohort: dict[str, Any]) -> str:
    where = ", ".join(f"{name}={value}" for name, value in mask_personal(cohort["where"]).items())
    return f"{where or 'everyone'}: {cohort['failures']} of {cohort['calls']} calls"


def _cell(cell: dict[str, Any]) -> str:
    return f"{cell['layer']} / {cell['fault_type']} / {cell['scope']}: {cell['count']}"


def _period(period: dict[str, Any]) -> str:
    return f"from {period['from']}: chosen in {period['chosen']} of {period['decisions']} decisions"


def _json(value: Any) -> str:
    text = json.dumps(value, indent=1, ensure_ascii=False)
    return text if len(text) <= JSON_LIMIT else "(too long to show here)"
