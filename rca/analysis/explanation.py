"""The most notable problem among some calls: what fails, for whom, since when, and what changed then."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from rca.analysis.changes import Change, coinciding
from rca.analysis.heatmap.cells import Heatmap, ScopedCohort, heatmap, is_raised
from rca.analysis.onset import Onset
from rca.analysis.onset_series import lasting, onset_of, value_changes
from rca.model.taxonomy import FaultType, Layer
from rca.storage.engine import Engine
from rca.storage.measures import Measure
from rca.storage.selection import Selection
from rca.storage.sql import sql

MOST_TEMPLATES = 5
# Fewer calls than this do not show what is usual.
FEWEST_BASELINE_CALLS = 20
# The others are unaffected if they have less than this share of the extra failures.
STRAY_SHARE = 0.1
# With no baseline, a tool stands out when it fails this many times as often as the other tools.
OUTLYING_TOOL_LIFT = 3.0


class ErrorTemplate(Struct, frozen=True):
    template: str
    count: int
    example: str
    trace_id: str


class Explanation(Struct, frozen=True, kw_only=True):
    """Counts are of `tool`'s calls (all calls, if None) while the problem lasted, within the range.

    Only the calls that count in a rate, those ok or failed, are counted.
    """

    heatmap: Heatmap
    """The heatmap of the whole selection, where the other fields cover only the problem."""
    tool: str | None
    calls: int
    failures: int
    rate: float
    baseline: float | None
    """The rate before the onset, or else in the baseline period."""
    above_baseline: bool
    onset: Onset | None = None
    cohort: ScopedCohort | None = None
    where: dict[str, str] = {}
    """The cohort's attribute values; empty when everyone is affected alike."""
    exclusive: bool = False
    """Whether those outside the cohort are unaffected."""
    layer: Layer | None = None
    """`layer` and `fault_type` are the verdict of most of the failures, if most share one."""
    fault_type: FaultType | None = None
    fault_failures: int = 0
    fault_baseline: float | None = None
    """How often calls failed with that verdict before."""
    users: int = 0
    recovered: int = 0
    """Failures that the agent made up for later in the trace."""
    users_recovered: int = 0
    """Users for whom it made up for every failure."""
    changes: list[Change] = []
    templates: list[ErrorTemplate] = []
    tools: tuple[str, ...] = ()
    slow_ms: float | None = None


def explain(engine: Engine, selection: Selection, changes: Sequence[Change] = ()) -> Explanation:
    """Explain the selection's most notable problem. `changes` are the contract and policy changes to consider."""
    whole = heatmap(engine, selection)
    tool, where = _subject(whole)
    # Several tools asked about together are one problem, such as an upstream that they share.
    subject = selection.narrowed(tool if len(selection.tools) < 2 else None)
    onset = onset_of(engine, subject, where) if whole.failures else None
    episode = _during(subject, onset)
    # The calls from before the onset blur the cohort, and make whatever was deployed since look like part of it.
    focused = whole if episode == selection else heatmap(engine, episode)
    cohort = _main_cohort(focused)
    if cohort and lasting(cohort.where) != lasting(where):
        sharper = onset_of(engine, subject, cohort.where)
        if sharper and (onset is None or sharper.time != onset.time):
            onset, episode = sharper, _during(subject, sharper)
            focused = heatmap(engine, episode)
            cohort = _main_cohort(focused)
    if onset and cohort is None and not focused.above_baseline:
        # The rise was in a cohort that does not stand out once the rise is looked at by itself.
        onset, episode, focused = None, subject, heatmap(engine, subject)
        cohort = _main_cohort(focused)

    explanation = Explanation(
        heatmap=whole,
        tool=subject.tool,
        calls=focused.rated_calls,
        failures=focused.failures,
        rate=focused.rate,
        baseline=focused.baseline if focused.baseline_calls >= FEWEST_BASELINE_CALLS else None,
        above_baseline=focused.above_baseline,
        onset=onset,
        cohort=cohort,
        where=cohort.where if cohort else {},
        exclusive=cohort is not None and _is_exclusive(focused, cohort),
        users=focused.users,
        tools=selection.tools,
        slow_ms=selection.slow_ms,
    )
    if not focused.failures:
        return explanation
    if onset:
        failing = [each.tool for each in focused.tools if each.above_baseline or each.tool == explanation.tool]
        seen = value_changes(engine, subject.narrowed(None, lasting(explanation.where)), onset)
        explanation = replace(explanation, changes=seen + coinciding(changes, onset, failing))
    return replace(
        explanation,
        templates=_templates(engine, episode),
        **_recoveries(engine, episode),
        **_main_fault(engine, episode, focused),
    )


def _excess(cohort: ScopedCohort) -> float:
    return cohort.failures - cohort.expected * cohort.rated_calls


def _subject(heatmap: Heatmap) -> tuple[str | None, dict[str, str]]:
    """The tool and cohort with the most failures beyond the usual; for ordinary failures, the tool with most."""
    only = heatmap.tools[0].tool if heatmap.tools and heatmap.tools[0].calls == heatmap.calls else None
    options = [(_excess(cohort), cohort.tool or only, cohort.where) for cohort in heatmap.cohorts]
    raised = {}
    for each in heatmap.tools:
        others = heatmap.failures - each.failures, heatmap.rated_calls - each.rated_calls
        if each.above_baseline:
            raised[each.tool] = each.failures - (each.baseline or 0) * each.rated_calls
        elif each.baseline is None and is_raised(each.failures / OUTLYING_TOOL_LIFT, each.rated_calls, *others):
            raised[each.tool] = each.failures - others[0] / others[1] * each.rated_calls
    for tool, excess in raised.items():
        options.append((excess - sum(_excess(each) for each in heatmap.cohorts if each.tool in (None, tool)), tool, {}))
    if heatmap.above_baseline:
        excess = heatmap.failures - (heatmap.baseline or 0) * heatmap.rated_calls
        if 2 * max(raised.values(), default=0) < excess:
            options.append((excess - sum(map(_excess, heatmap.cohorts)), only, {}))
    if not options:
        return only, {}
    return max(options, key=lambda option: option[0])[1:]


def _main_cohort(heatmap: Heatmap) -> ScopedCohort | None:
    """The largest cohort, unless it is a small part of what is wrong."""
    cohort = max(heatmap.cohorts, key=_excess, default=None)
    wrong = heatmap.failures - (heatmap.baseline or 0) * heatmap.rated_calls if heatmap.above_baseline else 0
    return cohort if cohort and _excess(cohort) >= STRAY_SHARE * wrong else None


def _is_exclusive(heatmap: Heatmap, cohort: ScopedCohort) -> bool:
    usual = (heatmap.baseline or 0) * (heatmap.rated_calls - cohort.rated_calls)
    return len(heatmap.cohorts) == 1 and heatmap.failures - cohort.failures - usual <= STRAY_SHARE * _excess(cohort)


def _during(selection: Selection, onset: Onset | None) -> Selection:
    """The calls made while the problem lasted, with the time before its onset as their baseline."""
    if onset is None:
        return selection
    during = selection.between(max(selection.start, onset.time), min(selection.end, onset.ended or selection.end))
    return replace(during, baseline_range=(selection.baseline().start, onset.time))


def _templates(engine: Engine, selection: Selection) -> list[ErrorTemplate]:
    latest = "(time, trace_id, call_key)"
    query = selection.only("$bad AND error_template != ''", bad=selection.bad).select(
        Measure.CALLS,
        f"argMax(leftUTF8(error_message, 500), {latest}), argMax(trace_id, {latest})",
        by=["error_template"],
        then=f"ORDER BY calls DESC, error_template LIMIT {MOST_TEMPLATES}",
    )
    return [ErrorTemplate(*row) for row in engine.rows(*query)]


def _recoveries(engine: Engine, selection: Selection) -> dict[str, int]:
    by_user = selection.only(selection.bad).select(Measure.CALLS, Measure.RECOVERIES, by=["user_id"])
    query = sql("SELECT sum(recoveries), countIf(user_id != '' AND recoveries = calls) FROM ($users)", users=by_user)
    ((recovered, users),) = engine.rows(*query)
    return {"recovered": recovered, "users_recovered": users}


def _main_fault(engine: Engine, selection: Selection, heatmap: Heatmap) -> dict[str, Any]:
    verdicts: Counter[tuple[Layer, FaultType]] = Counter()
    for cell in heatmap.cells:
        verdicts[cell.layer, cell.fault_type] += cell.count
    if 2 * max(verdicts.values(), default=0) <= heatmap.failures:
        return {}
    (layer, fault_type), count = verdicts.most_common(1)[0]
    alike = replace(selection.baseline(), layer=layer, fault_type=fault_type).only(selection.bad)
    ((earlier,),) = engine.rows(*alike.select(Measure.CALLS))
    usual = earlier / heatmap.baseline_calls if heatmap.baseline_calls >= FEWEST_BASELINE_CALLS else None
    return {"layer": layer, "fault_type": fault_type, "fault_failures": count, "fault_baseline": usual}
