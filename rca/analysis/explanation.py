"""The most notable problem among some calls: what fails, for whom, since when, and what changed then."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from rca.analysis.changes import Change, coinciding
from rca.analysis.heatmap.cells import Heatmap, ScopedCohort, heatmap, is_raised
from rca.analysis.onset import Onset
from rca.analysis.onset_series import lasting, onset_of, value_changes
from rca.model.deployment import ENVIRONMENT, SERVICE, Deployment, is_production
from rca.model.taxonomy import FaultType, Layer
from rca.storage.engine import Engine
from rca.storage.measures import ATTRIBUTED, Measure
from rca.storage.selection import BY_DEPLOYMENT, Selection
from rca.storage.sql import sql

MOST_TEMPLATES = 5
# So many production environments, those with the most failures, are looked at before a staging may be the subject.
MOST_ENVIRONMENTS = 3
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


class _Fault(Struct, frozen=True):
    layer: Layer | None = None
    fault_type: FaultType | None = None
    failures: int = 0
    baseline: float | None = None
    users: int = 0


class Explanation(Struct, frozen=True, kw_only=True):
    """Counts are of `tool`'s calls (all calls, if None) that match `within`, while the problem lasted in the range.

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
    within: dict[str, str] = {}
    """The part of `where` that the counts are confined to.

    That is its service and environment, or all of it if the other calls mostly fail in another way.
    """
    exclusive: bool = False
    """Whether those outside the cohort are unaffected."""
    layer: Layer | None = None
    """`layer` and `fault_type` are the verdict of most of the failures or, in a rise, most of the extra ones."""
    fault_type: FaultType | None = None
    fault_failures: int = 0
    fault_baseline: float | None = None
    """How often calls failed with that verdict before."""
    fault_users: int = 0
    users: int = 0
    recovered: int = 0
    """Failures that the agent made up for later in the trace, also outside `within`."""
    users_recovered: int = 0
    """Users for whom it made up for every failure."""
    changes: list[Change] = []
    templates: list[ErrorTemplate] = []
    tools: tuple[str, ...] = ()
    slow_ms: float | None = None


def explain(engine: Engine, selection: Selection, changes: Sequence[Change] = ()) -> Explanation:
    """Explain the selection's most notable problem. `changes` are the contract and policy changes to consider.

    A problem in production comes before any outside it.
    """
    whole = heatmap(engine, selection)
    query = selection.select("countIf($bad) AS bad", by=["environment"], then="ORDER BY bad DESC, 1", bad=selection.bad)
    environments = engine.rows(*query) if whole.failures else []
    if not all(is_production(name) for name, _ in environments):
        for name in [name for name, bad in environments if bad and is_production(name)][:MOST_ENVIRONMENTS]:
            calls = selection.narrowed(where={ENVIRONMENT: name})
            own = _explain(engine, calls, heatmap(engine, calls), changes)
            if own.onset or own.above_baseline or own.cohort or own.rate >= whole.rate:
                place = {ENVIRONMENT: name} if name else {}
                return replace(own, heatmap=whole, where=own.where | place, within=own.within | place)
    return _explain(engine, selection, whole, changes)


def _explain(engine: Engine, selection: Selection, whole: Heatmap, changes: Sequence[Change]) -> Explanation:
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

    within = {name: value for name, value in cohort.where.items() if name in (SERVICE, ENVIRONMENT)} if cohort else {}
    problem = episode.narrowed(where=within)
    if within:
        focused = heatmap(engine, problem)
    fault = _main_fault(engine, problem, focused)
    is_whole = cohort is None or cohort.where == within or selection.slow_ms is not None
    if cohort and not is_whole and (cohort.layer, cohort.fault_type) != (fault.layer, fault.fault_type):
        # The cohort has a problem of its own, and the others' fault must not be told as if it were the cohort's.
        within, problem = cohort.where, episode.narrowed(cohort.tool, cohort.where)
        focused = heatmap(engine, problem)
        fault = _main_fault(engine, problem, focused)

    explanation = Explanation(
        heatmap=whole,
        tool=problem.tool,
        calls=focused.rated_calls,
        failures=focused.failures,
        rate=focused.rate,
        baseline=focused.baseline if focused.baseline_calls >= FEWEST_BASELINE_CALLS else None,
        above_baseline=focused.above_baseline,
        onset=onset,
        cohort=cohort,
        where=cohort.where if cohort else {},
        within=within,
        exclusive=cohort is not None and _is_exclusive(focused, cohort),
        layer=fault.layer,
        fault_type=fault.fault_type,
        fault_failures=fault.failures,
        fault_baseline=fault.baseline,
        fault_users=fault.users,
        users=focused.users,
        tools=selection.tools,
        slow_ms=selection.slow_ms,
    )
    if not focused.failures:
        return explanation
    if onset:
        failing = [each.tool for each in focused.tools if each.above_baseline or each.tool == explanation.tool]
        # Services differ in their models and versions, so more calls from one of them would look like a switch.
        there = lasting(explanation.where) | _main_deployment(engine, problem, focused.failures)
        seen = value_changes(engine, subject.narrowed(None, there), onset)
        explanation = replace(explanation, changes=seen + coinciding(changes, onset, failing))
    return replace(explanation, templates=_templates(engine, problem), **recoveries(engine, episode))


def _main_deployment(engine: Engine, selection: Selection, failures: int) -> dict[str, str]:
    """The service and environment that have nearly all of the failures, if any do."""
    query = selection.only(selection.bad).select(Measure.CALLS, by=BY_DEPLOYMENT, then="ORDER BY calls DESC LIMIT 1")
    for service, environment, own in engine.rows(*query):
        if own >= (1 - STRAY_SHARE) * failures:
            return Deployment(service, environment).where
    return {}


def _excess(cohort: ScopedCohort) -> float:
    return cohort.failures - cohort.expected * cohort.rated_calls


def _subject(heatmap: Heatmap) -> tuple[str | None, dict[str, str]]:
    """The tool and cohort with the most extra failures. A cohort that is not new gives way to anything that is."""
    only = heatmap.tools[0].tool if heatmap.tools and heatmap.tools[0].calls == heatmap.calls else None
    has_news = heatmap.above_baseline or any(each.above_baseline for each in heatmap.tools)
    has_news = has_news or any(cohort.new for cohort in heatmap.cohorts)
    cohorts = [cohort for cohort in heatmap.cohorts if cohort.new is not False or not has_news]
    options = [(_excess(cohort), cohort.tool or only, cohort.where) for cohort in cohorts]
    raised = {}
    for each in heatmap.tools:
        others = heatmap.failures - each.failures, heatmap.rated_calls - each.rated_calls
        if each.above_baseline:
            raised[each.tool] = each.failures - (each.baseline or 0) * each.rated_calls
        elif each.baseline is None and is_raised(each.failures / OUTLYING_TOOL_LIFT, each.rated_calls, *others):
            raised[each.tool] = each.failures - others[0] / others[1] * each.rated_calls
    for tool, excess in raised.items():
        options.append((excess - sum(_excess(each) for each in cohorts if each.tool in (None, tool)), tool, {}))
    if heatmap.above_baseline:
        excess = heatmap.failures - (heatmap.baseline or 0) * heatmap.rated_calls
        if 2 * max(raised.values(), default=0) < excess:
            options.append((excess - sum(map(_excess, cohorts)), only, {}))
    if not options:
        return only, {}
    return max(options, key=lambda option: option[0])[1:]


def _main_cohort(heatmap: Heatmap) -> ScopedCohort | None:
    """The largest cohort, a new one if possible, unless it is a small part of what is wrong."""
    wrong = heatmap.failures - (heatmap.baseline or 0) * heatmap.rated_calls if heatmap.above_baseline else 0
    cohorts = [cohort for cohort in heatmap.cohorts if _excess(cohort) >= STRAY_SHARE * wrong]
    if wrong:
        # A group that always failed more has nothing to do with a rise that is mostly among the others.
        cohorts = [each for each in cohorts if each.new is not False or 2 * _rise_outside(heatmap, each) < wrong]
    if any(cohort.new for cohort in cohorts):
        cohorts = [cohort for cohort in cohorts if cohort.new is not False]
    return max(cohorts, key=_excess, default=None)


def _rise_outside(heatmap: Heatmap, cohort: ScopedCohort) -> float:
    """How many more failures those outside the cohort have than their own baseline would give."""
    earlier_failures = heatmap.baseline_failures - (cohort.baseline or 0) * cohort.baseline_calls
    usual = earlier_failures / max(1, heatmap.baseline_calls - cohort.baseline_calls)
    return heatmap.failures - cohort.failures - usual * (heatmap.rated_calls - cohort.rated_calls)


def _is_exclusive(heatmap: Heatmap, cohort: ScopedCohort) -> bool:
    if cohort.new is False:
        return heatmap.failures - cohort.failures <= STRAY_SHARE * _excess(cohort)
    alone = sum(each.new is not False for each in heatmap.cohorts) <= 1
    return alone and _rise_outside(heatmap, cohort) <= STRAY_SHARE * _excess(cohort)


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


def recoveries(engine: Engine, selection: Selection) -> dict[str, int]:
    by_user = selection.only(selection.bad).select(Measure.CALLS, Measure.RECOVERIES, by=["user_id"])
    query = sql("SELECT sum(recoveries), countIf(user_id != '' AND recoveries = calls) FROM ($users)", users=by_user)
    ((recovered, users),) = engine.rows(*query)
    return {"recovered": recovered, "users_recovered": users}


def _main_fault(engine: Engine, selection: Selection, heatmap: Heatmap) -> _Fault:
    verdicts: Counter[tuple[Layer, FaultType]] = Counter()
    for cell in heatmap.cells:
        verdicts[cell.layer, cell.fault_type] += cell.count
    if not verdicts:
        return _Fault()
    before = selection.baseline().only(selection.bad).only(ATTRIBUTED).select(Measure.CALLS, by=["layer", "fault_type"])
    usual = {(layer, kind): count / max(1, heatmap.baseline_calls) for layer, kind, count in engine.rows(*before)}
    # The commonest fault may always have been there, and then it is not the one that rose.
    calls = heatmap.rated_calls if heatmap.above_baseline else 0
    extra = {verdict: count - usual.get(verdict, 0) * calls for verdict, count in verdicts.items()}
    layer, fault_type = verdict = max(extra, key=extra.__getitem__)
    if 2 * extra[verdict] <= heatmap.failures - (heatmap.baseline or 0) * calls:
        return _Fault()
    alike = replace(selection, layer=layer, fault_type=fault_type).only(selection.bad)
    is_sole = verdicts[verdict] == heatmap.failures
    users = heatmap.users if is_sole else engine.rows(*alike.select(Measure.USERS))[0][0]
    baseline = usual.get(verdict, 0.0) if heatmap.baseline_calls >= FEWEST_BASELINE_CALLS else None
    return _Fault(layer, fault_type, verdicts[verdict], baseline, users)
