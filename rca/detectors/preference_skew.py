"""The model nearly always takes one tool over its rivals, although the evidence says that it is not the best."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from rca.detectors.days import DAY, IN_RANGE
from rca.detectors.protocol import Window, to_rfc3339
from rca.detectors.thresholds import SkewLimits
from rca.model.findings import Detection, OpenFinding, Report
from rca.model.time import DAY_NS, time_of

MIN_CASES = 5
MIN_GAP = 0.05
MAX_CHANCE = 0.01
MAX_RIVALS = 10
AS_BAD = 0.7
LOW_SCORE = 0.5
"""A feedback score under this, on a scale of 0 to 1, counts as a bad rating."""

_OBJECTION_WORDS = {
    "feedback": "feedback named another tool {count:,} times, most often {rival}",
    "recovery": "another tool had to make up for it {count:,} times, most often {rival}",
}
_CONTESTED = f"{IN_RANGE} AND length(candidates) > 1 AND has(candidates, tool)"
_PERIOD = f"intDiv({{now:Int64}} - time_ns, {DAY_NS})"
_CALL_SHARES = f"""
    SELECT candidate, sumIf(calls, tool = candidate), sum(calls)
    FROM (SELECT tool, candidates, count() AS calls FROM calls WHERE {_CONTESTED} GROUP BY tool, candidates)
    ARRAY JOIN candidates AS candidate GROUP BY candidate
"""
# A decision's choice is its first call. A call that makes up for a failed one is a repair, not a preference.
_CHOICES = f"""
    SELECT suspect, tool, period, count() AS decisions, countIf(outcome IN ('ok', 'failed')) AS ended,
        countIf(outcome = 'failed') AS failures, count(task_success) AS tasks,
        countIf(task_success = false) AS failed_tasks, count(feedback_score) AS ratings,
        countIf(feedback_score < {LOW_SCORE}) AS bad_ratings, max(time_ns) AS newest_ns
    FROM (
        SELECT tool, {_PERIOD} AS period, time_ns, outcome, task_success, feedback_score,
            arrayIntersect(CAST(candidates, 'Array(String)'), {{suspects:Array(String)}}) AS suspects
        FROM calls
        WHERE {_CONTESTED} AND hasAny(candidates, {{suspects:Array(String)}}) AND (trace_id, call_key) NOT IN (
            SELECT trace_id, recovered_by FROM calls WHERE {IN_RANGE} AND recovered_by != '')
        ORDER BY position
        LIMIT 1 BY cityHash64(trace_id, decision_span_id, if(decision_span_id = '', turn, 0)))
    ARRAY JOIN suspects AS suspect GROUP BY suspect, tool, period
"""
_OWN = f"{_CONTESTED} AND tool IN {{tools:Array(String)}}"
_OBJECTIONS = f"""
    SELECT 'feedback' AS kind, tool, expected_tool AS rival, count() FROM calls
    WHERE {_OWN} AND expected_tool NOT IN ('', tool) GROUP BY tool, rival
    UNION ALL
    SELECT 'recovery' AS kind, broken.tool, repair.tool AS rival, count()
    FROM (SELECT trace_id, call_key, tool FROM calls WHERE {IN_RANGE} AND position > 0) AS repair
    JOIN (SELECT trace_id, recovered_by, tool FROM calls WHERE {_OWN} AND recovered_by != '') AS broken
        ON repair.trace_id = broken.trace_id AND repair.call_key = broken.recovered_by
    WHERE repair.tool != broken.tool GROUP BY broken.tool, rival
    UNION ALL
    SELECT 'candidate' AS kind, tool, rival, count() FROM calls ARRAY JOIN candidates AS rival
    WHERE {_OWN} AND rival != tool GROUP BY tool, rival
"""


class _Choices(Struct):
    """The decisions of one period in which `tool` was chosen while the suspect was a candidate."""

    suspect: str
    tool: str
    period: int
    decisions: int
    ended: int
    failures: int
    tasks: int
    failed_tasks: int
    ratings: int
    bad_ratings: int
    newest_ns: int


def detect(window: Window, open_findings: Sequence[OpenFinding]) -> Detection:
    detection = Detection()
    spans = {
        limits.preference_skew.periods for limits in (window.thresholds.default, *window.thresholds.tools.values())
    }
    for periods in spans:
        _detect_over(window, periods, {finding.subject for finding in open_findings}, detection)
    return detection


def _detect_over(window: Window, periods: int, watched: set[str], detection: Detection) -> None:
    params = {"start": window.end - periods * DAY, "end": window.end, "now": window.now_ns}
    limits_of = {}
    # Grouping calls into decisions is costly, so it is done only for tools with a large share of the plain calls.
    for tool, own, calls in window.engine.rows(_CALL_SHARES, params):
        limits = window.thresholds.of_tool(tool).preference_skew
        large = own >= max(calls * limits.share / 3, periods * limits.min_decisions * limits.share)
        if limits.periods == periods and (tool in watched or (limits.enabled and large)):
            limits_of[tool] = limits
    if not limits_of:
        return
    choices: dict[str, list[_Choices]] = {}
    for row in window.engine.records(_CHOICES, params | {"suspects": sorted(limits_of)}, _Choices):
        choices.setdefault(row.suspect, []).append(row)
    shares = {tool: _shares(window, tool, rows, periods) for tool, rows in choices.items()}
    dominant = [tool for tool in sorted(choices) if _dominates(shares[tool], limits_of[tool])]
    objections: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    if dominant:
        for kind, tool, rival, count in window.engine.rows(_OBJECTIONS, params | {"tools": dominant}):
            objections[tool, kind][rival] = count
    for tool, rows in sorted(choices.items()):
        limits, own_objections = limits_of[tool], {kind: objections[tool, kind] for kind in _OBJECTION_WORDS}
        if tool in dominant and (reasons := _reasons(tool, rows, own_objections, limits)):
            rivals = _rivals(tool, rows, sum(own_objections.values(), Counter[str]()), objections[tool, "candidate"])
            detection.reports.append(_report(window, tool, rows, shares[tool], reasons, rivals))
        elif tool in watched and _is_over(shares[tool], limits):
            detection.recovered.append(f"preference_skew:{tool}")


def _shares(window: Window, tool: str, rows: list[_Choices], periods: int) -> list[dict[str, Any]]:
    """Oldest period first."""
    shares = []
    for period in reversed(range(periods)):
        decisions = sum(row.decisions for row in rows if row.period == period)
        chosen = sum(row.decisions for row in rows if row.period == period and row.tool == tool)
        end_ns = window.now_ns - period * DAY_NS
        bounds = {"from": to_rfc3339(end_ns - DAY_NS), "to": to_rfc3339(end_ns)}
        shares.append(bounds | {"decisions": decisions, "chosen": chosen, "share": chosen / max(decisions, 1)})
    return shares


def _dominates(shares: list[dict[str, Any]], limits: SkewLimits) -> bool:
    return limits.enabled and all(
        period["decisions"] >= limits.min_decisions and period["share"] > limits.share for period in shares
    )


def _is_over(shares: list[dict[str, Any]], limits: SkewLimits) -> bool:
    """A period with too few decisions shows nothing, either way."""
    busy = [period for period in shares if period["decisions"] >= limits.min_decisions]
    return len(busy) == len(shares) or not _dominates(busy, limits)


def _reasons(
    tool: str, rows: list[_Choices], objections: dict[str, Counter[str]], limits: SkewLimits
) -> list[dict[str, Any]]:
    reasons = []
    own, others = [row for row in rows if row.tool == tool], [row for row in rows if row.tool != tool]
    for kind, bad, total, too_high, words in (
        ("failures", "failures", "ended", limits.failure_rate, "calls failed"),
        ("task_success", "failed_tasks", "tasks", limits.task_failure_rate, "tasks failed"),
        ("feedback", "bad_ratings", "ratings", limits.task_failure_rate, "ratings were bad"),
    ):
        mine, theirs = (
            (sum(getattr(row, bad) for row in side), sum(getattr(row, total) for row in side)) for side in (own, others)
        )
        if _is_worse(mine, theirs, too_high):
            against = f", against {theirs[0]:,} of {theirs[1]:,} for its rivals" if theirs[1] else ""
            detail = f"{mine[0]:,} of {mine[1]:,} {words}{against}"
            reasons.append({"kind": kind, "detail": detail, "count": mine[0], "of": mine[1]})
    chosen = sum(row.decisions for row in own)
    for kind, rivals in objections.items():
        if rivals.total() >= max(MIN_CASES, limits.objection_rate * chosen):
            detail = _OBJECTION_WORDS[kind].format(
                count=rivals.total(), rival=max(sorted(rivals), key=rivals.__getitem__)
            )
            reasons.append({"kind": kind, "detail": detail, "count": rivals.total(), "of": chosen})
    return reasons


def _is_worse(own: tuple[int, int], rivals: tuple[int, int], too_high: float) -> bool:
    """Each is (bad, total). Rivals are seldom chosen, so a high rate is enough unless they do about as badly."""
    if own[0] < MIN_CASES:
        return False
    rate, rival_rate = own[0] / own[1], rivals[0] / max(rivals[1], 1)
    if rate >= too_high:
        return rivals[0] < 2 or rival_rate < rate * AS_BAD
    if not rivals[1] or rate - rival_rate < MIN_GAP:
        return False
    from scipy.special import bdtr

    return bool(bdtr(rivals[0], rivals[1], rate) < MAX_CHANCE)


def _rivals(tool: str, rows: list[_Choices], preferred: Counter[str], candidates: Counter[str]) -> list[str]:
    """Those that feedback or recoveries point to, then those that worked when chosen, then the most often offered."""
    worked = Counter[str]()
    for row in rows:
        worked[row.tool] += row.ended - row.failures
    names = (candidates.keys() | preferred.keys()) - {tool}
    return sorted(names, key=lambda name: (-preferred[name], -worked[name], -candidates[name], name))[:MAX_RIVALS]


def _report(
    window: Window,
    tool: str,
    rows: list[_Choices],
    shares: list[dict[str, Any]],
    reasons: list[dict[str, Any]],
    rivals: list[str],
) -> Report:
    decisions = sum(period["decisions"] for period in shares)
    share = sum(period["chosen"] for period in shares) / decisions
    return Report(
        detector="preference_skew",
        fingerprint=f"preference_skew:{tool}",
        subject=tool,
        title=f"The model takes {tool} {share:.0%} of the time, and it is not the best choice",
        summary=(
            f"In the last {len(shares) * 24} hours the model took {tool} in {share:.1%} of the {decisions:,} decisions "
            f"that also offered another tool, although {'; '.join(reason['detail'] for reason in reasons)}."
        ),
        first_seen=window.now - len(shares) * DAY,
        last_seen=time_of(max(row.newest_ns for row in rows if row.tool == tool)),
        evidence={"share": share, "decisions": decisions, "periods": shares, "rivals": rivals, "reasons": reasons},
    )
