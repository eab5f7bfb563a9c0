"""The model nearly always takes one tool over its rivals, although the evidence says that it is not the best."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Annotated, Any, ClassVar

import pyarrow as pa
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from rca.analysis.sentence import percentage
from rca.detectors.days import DAY, DEPLOYMENT_NAMES, rows_of
from rca.detectors.protocol import Count, Detector, Share, Thresholds, Window
from rca.model.deployment import Deployment
from rca.model.findings import Detection, Evidence, OpenFinding, Report, Translate, labelled, open_in
from rca.model.time import DAY_NS, rfc3339, time_of
from rca.storage.measures import CONTESTED, GUESSED, RATED, RECOVERED, Measure
from rca.storage.selection import BY_DEPLOYMENT, Selection
from rca.storage.sql import Sql, sql

NAME = "preference_skew"
MIN_CASES = 5
MIN_GAP = 0.05
MAX_CHANCE = 0.01
MAX_RIVALS = 10
AS_BAD = 0.7
"""Rivals do about as badly as a tool when their rate is at least this share of its rate."""
LOW_SCORE = 0.5
"""A feedback score under this, on a scale of 0 to 1, counts as a bad rating."""

_OBJECTION_WORDS = {
    "feedback": "feedback named another tool {count:,} times, most often {rival}",
    "recovery": "another tool had to make up for it {count:,} times, most often {rival}",
}
_RECOVERY_TRACE = "if(recovered_in = '', trace_id, recovered_in) AS later_trace"
_CHOSEN = f"{CONTESTED} AND has(candidates, tool)"


class SkewThresholds(Thresholds, frozen=True):
    periods: Annotated[int, Meta(ge=1, le=30)] = 3
    min_decisions: Count = 50
    share: Share = 0.95
    failure_rate: Share = 0.15
    task_failure_rate: Share = 0.3
    objection_rate: Share = 0.05


class DailyShare(Struct, frozen=True):
    """The decisions of 24 hours that offered the tool and another, and how many of them took the tool."""

    start: datetime = field(name="from")
    end: datetime = field(name="to")
    decisions: int
    chosen: int
    share: float


class SkewReason(Struct, frozen=True):
    """A sign that the tool is not the best choice, seen in `count` cases out of `of`."""

    kind: str
    detail: str
    count: int
    of: int


class SkewEvidence(Evidence, frozen=True):
    ticket_kind: ClassVar[str] = "preference_review"
    next_step: ClassVar[str] = "Compare the tool's description with its rivals', and see the experiment's reading."

    share: float
    decisions: int
    periods: list[DailyShare]
    rivals: list[str]
    reasons: list[SkewReason]

    def rival_tools(self) -> list[str]:
        return self.rivals

    def facts(self) -> dict[str, str]:
        return labelled(rivals=self.rivals, decisions=self.decisions)

    def sections(self) -> dict[str, list[str]]:
        days = [
            f"from {rfc3339(day.start)}: chosen in {day.chosen} of {day.decisions} decisions" for day in self.periods
        ]
        return {"Periods": days, "Signs that it is not the best": [reason.detail for reason in self.reasons]}

    def summary_in(self, language: str, translate: Translate, subject: str) -> str:
        text = "The model takes {tool} in {share} of contested decisions, though it may not be the best."
        return translate(text, tool=subject, share=percentage(self.share))


class _Choices(Struct):
    """The decisions of one period in which `tool` was chosen while `suspect`, the tool under review, was offered."""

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


def detect(window: Window[SkewThresholds], open_findings: Sequence[OpenFinding[SkewEvidence]]) -> Detection:
    detection, reported = Detection(), open_in(open_findings)
    for periods in {limits.periods for limits in window.thresholds.all()}:
        suspects: dict[Deployment, dict[str, SkewThresholds]] = defaultdict(dict)
        # Grouping calls into decisions is costly, so it is done only for tools with a large share of the plain calls.
        objected: dict[Deployment, Counter[str]] = defaultdict(Counter)
        for service, environment, tool, own, offers, objections in _call_shares(window, periods):
            limits, deployment = window.thresholds.of(tool), Deployment(service, environment)
            large = own >= max(offers * limits.share / 3, periods * limits.min_decisions * limits.share)
            if limits.periods == periods and ((deployment, f"{NAME}:{tool}") in reported or (limits.enabled and large)):
                suspects[deployment][tool], objected[deployment][tool] = limits, objections
        for deployment, limits_of in sorted(suspects.items()):
            for tool, report in _judge(window.within(deployment), periods, limits_of, objected[deployment]):
                if report:
                    detection.reports.append(replace(report, deployments=(deployment,)))
                elif finding := reported.get((deployment, f"{NAME}:{tool}")):
                    detection.recovered.append(finding.key)
    return detection


def _judge(
    window: Window[SkewThresholds], periods: int, limits_of: dict[str, SkewThresholds], objected: Counter[str]
) -> Iterator[tuple[str, Report | None]]:
    """Each suspect with its report, or with None if it is clear. One with too few decisions to judge is left out."""
    # An experiment steers its candidate users away from the tool, which would pass for the end of the skew.
    calls = window.since(window.end - periods * DAY).only("variant != 'candidate'")
    choices: dict[str, list[_Choices]] = {}
    for row in window.engine.records(*_choices_query(calls, sorted(limits_of), window.now_ns), _Choices):
        choices.setdefault(row.suspect, []).append(row)
    shares = {tool: _shares(window, tool, rows, periods) for tool, rows in choices.items()}
    dominant = [tool for tool in sorted(choices) if _dominates(shares[tool], limits_of[tool])]
    objections: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    # Finding the rivals takes three more passes, which a favourite with nothing against it does not need.
    if doubted := [
        tool
        for tool in dominant
        if _reasons(tool, choices[tool], {"feedback": Counter({"": objected[tool]})}, limits_of[tool])
    ]:
        for kind, tool, rival, count in window.engine.rows(*_objections_query(calls, doubted)):
            objections[tool, kind][rival] = count
    for tool, rows in sorted(choices.items()):
        limits, own_objections = limits_of[tool], {kind: objections[tool, kind] for kind in _OBJECTION_WORDS}
        if tool in doubted and (reasons := _reasons(tool, rows, own_objections, limits)):
            rivals = _rivals(tool, rows, sum(own_objections.values(), Counter[str]()), objections[tool, "candidate"])
            yield tool, _report(window, tool, rows, shares[tool], reasons, rivals)
        elif _is_over(shares[tool], limits):
            yield tool, None


def _call_shares(window: Window[SkewThresholds], periods: int) -> list[tuple[Any, ...]]:
    """For each deployment and candidate: the calls that took it, those that could have, and those objected to."""
    if not (tables := window.days.pieces("calls", _call_shares_query, window.end - periods * DAY, window.end)):
        return []
    names = pa.concat_tables(tables).group_by(tables[0].column_names[:3], use_threads=False)
    return rows_of(names.aggregate([(count, "sum") for count in tables[0].column_names[3:]]))


def _call_shares_query(calls: Selection) -> Sql:
    objected = f"countIf(expected_tool NOT IN ('', tool) OR {RECOVERED}) AS objected"
    return sql(
        f"""SELECT {", ".join(DEPLOYMENT_NAMES)}, toString(candidate) AS name, sumIf(calls, tool = candidate),
            sum(calls), sumIf(objected, tool = candidate)
        FROM ($counts) ARRAY JOIN candidates AS candidate GROUP BY service_name, environment_name, name""",
        counts=calls.only(_CHOSEN).select(Measure.CALLS, objected, by=[*BY_DEPLOYMENT, "tool", "candidates"]),
    )


def _choices_query(calls: Selection, suspects: list[str], now_ns: int) -> Sql:
    """A decision's choice is its first call. A call that makes up for a failed one is left out, being a repair."""
    repairs = calls.only(RECOVERED).select(f"{_RECOVERY_TRACE}, recovered_by")
    choices = calls.only(f"{_CHOSEN} AND arrayExists(each -> each IN $suspects, candidates)", suspects=suspects)
    firsts = choices.only("(trace_id, call_key) NOT IN ($repairs)", repairs=repairs).select(
        f"tool, candidates, intDiv({now_ns} - time_ns, {DAY_NS}) AS period, time_ns, task_success, feedback_score",
        # A finding changes the policy, so a guessed failure counts neither way.
        f"{RATED} AND NOT {GUESSED} AS has_ended, failed AND NOT {GUESSED} AS has_failed",
        "cityHash64(trace_id, decision_span_id, if(decision_span_id = '', turn, 0)) AS decision, position",
    )
    query = f"""
        SELECT suspect, taken AS tool, period, sum(made) AS decisions, sum(ends) AS ended, sum(fails) AS failures,
            sum(judged) AS tasks, sum(lost) AS failed_tasks, sum(rated) AS ratings, sum(low) AS bad_ratings,
            max(last_ns) AS newest_ns
        FROM (
            SELECT any(tool) AS taken, any(candidates) AS offered, period, count() AS made, countIf(has_ended) AS ends,
                countIf(has_failed) AS fails, count(task_success) AS judged, countIf(task_success = false) AS lost,
                count(feedback_score) AS rated, countIf(feedback_score < {LOW_SCORE}) AS low, max(time_ns) AS last_ns
            FROM (SELECT * FROM ($firsts) ORDER BY position LIMIT 1 BY decision)
            GROUP BY cityHash64(tool, candidates), period)
        ARRAY JOIN arrayDistinct(arrayFilter(each -> each IN $suspects, offered)) AS suspect
        GROUP BY suspect, taken, period
    """
    return sql(query, firsts=firsts, suspects=suspects)


def _objections_query(calls: Selection, tools: list[str]) -> Sql:
    """How often each rival was named by feedback, made up for the tool, or was offered beside it."""
    own = calls.only(f"{_CHOSEN} AND NOT {GUESSED} AND tool IN $tools", tools=tools)
    return sql(
        """
        SELECT 'feedback' AS kind, tool, expected_tool AS rival, count() FROM ($named) GROUP BY tool, rival
        UNION ALL
        SELECT 'recovery' AS kind, broken.tool, repair.tool AS rival, count() FROM ($later) AS repair
        JOIN ($broken) AS broken ON repair.trace_id = broken.later_trace AND repair.call_key = broken.recovered_by
        WHERE repair.tool != broken.tool GROUP BY broken.tool, rival
        UNION ALL
        SELECT 'candidate' AS kind, tool, rival, count() FROM ($offered) ARRAY JOIN candidates AS rival
        WHERE rival != tool GROUP BY tool, rival
        """,
        named=own.only("expected_tool NOT IN ('', tool)").select("tool, expected_tool"),
        later=calls.only("position > 0 OR session_id != ''").select("trace_id, call_key, tool"),
        broken=own.only(RECOVERED).select(f"{_RECOVERY_TRACE}, recovered_by, tool"),
        offered=own.select("tool, candidates"),
    )


def _shares(window: Window[SkewThresholds], tool: str, rows: list[_Choices], periods: int) -> list[DailyShare]:
    """The tool's share of the decisions in each period, oldest first."""
    shares = []
    for period in reversed(range(periods)):
        decisions = sum(row.decisions for row in rows if row.period == period)
        chosen = sum(row.decisions for row in rows if row.period == period and row.tool == tool)
        end = window.now - period * DAY
        shares.append(DailyShare(end - DAY, end, decisions, chosen, chosen / max(decisions, 1)))
    return shares


def _dominates(shares: list[DailyShare], limits: SkewThresholds) -> bool:
    return limits.enabled and all(
        period.decisions >= limits.min_decisions and period.share > limits.share for period in shares
    )


def _is_over(shares: list[DailyShare], limits: SkewThresholds) -> bool:
    """Whether a tool that is no longer reported has recovered, as against having had too few decisions to judge."""
    busy = [period for period in shares if period.decisions >= limits.min_decisions]
    return len(busy) == len(shares) or not _dominates(busy, limits)


def _reasons(
    tool: str, rows: list[_Choices], objections: dict[str, Counter[str]], limits: SkewThresholds
) -> list[SkewReason]:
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
            reasons.append(SkewReason(kind, detail, mine[0], mine[1]))
    chosen = sum(row.decisions for row in own)
    for kind, rivals in objections.items():
        if rivals.total() >= max(MIN_CASES, limits.objection_rate * chosen):
            detail = _OBJECTION_WORDS[kind].format(
                count=rivals.total(), rival=max(sorted(rivals), key=rivals.__getitem__)
            )
            reasons.append(SkewReason(kind, detail, rivals.total(), chosen))
    return reasons


def _is_worse(own: tuple[int, int], rivals: tuple[int, int], too_high: float) -> bool:
    """Compares two (bad, total) counts. Rivals have few calls, so a high rate is enough unless theirs is similar."""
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
    """The other candidates: first those that feedback or recoveries favour, then by successes, then by offers."""
    worked = Counter[str]()
    for row in rows:
        worked[row.tool] += row.ended - row.failures
    names = (candidates.keys() | preferred.keys()) - {tool}
    return sorted(names, key=lambda name: (-preferred[name], -worked[name], -candidates[name], name))[:MAX_RIVALS]


def _report(
    window: Window[SkewThresholds],
    tool: str,
    rows: list[_Choices],
    shares: list[DailyShare],
    reasons: list[SkewReason],
    rivals: list[str],
) -> Report:
    decisions = sum(period.decisions for period in shares)
    share = sum(period.chosen for period in shares) / decisions
    return Report(
        detector=NAME,
        fingerprint=f"{NAME}:{tool}",
        subject=tool,
        title=f"The model takes {tool} {share:.0%} of the time, and it is not the best choice",
        summary=(
            f"In the last {len(shares) * 24} hours the model took {tool} in {share:.1%} of the {decisions:,} decisions "
            f"that also offered another tool, although {'; '.join(reason.detail for reason in reasons)}."
        ),
        first_seen=window.now - len(shares) * DAY,
        last_seen=time_of(max(row.newest_ns for row in rows if row.tool == tool)),
        evidence=SkewEvidence(share, decisions, shares, rivals, reasons),
    )


DETECTOR = Detector(
    name=NAME, every=timedelta(minutes=1), thresholds=SkewThresholds, evidence=SkewEvidence, detect=detect
)
