"""Failures by layer, fault type and scope."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
from msgspec import Struct, field

from rca.analysis.cohorts.model import contrast, totals
from rca.analysis.heatmap.cohorts import Found, find_cohorts
from rca.analysis.heatmap.counts import Rollup, roll_up
from rca.model.taxonomy import USER, FaultType, Layer, Scope
from rca.storage.engine import Engine
from rca.storage.measures import ATTRIBUTED, GUESSED, Measure
from rca.storage.rollups.builds import rolled_up
from rca.storage.selection import Selection
from rca.storage.sql import Sql, joined, sql

# A rate is above its baseline when it is this many times as high, with this log likelihood ratio.
LEAST_RISE = 1.3
LEAST_RISE_EVIDENCE = 5.0
NO_COHORT = 0


class Cell(Struct, frozen=True):
    layer: Layer
    fault_type: FaultType
    scope: Scope
    count: int
    guessed: int = 0
    """How many of them have a verdict that is a guess."""


class CallCounts(Struct, frozen=True, kw_only=True):
    calls: int
    """Calls of every outcome."""
    interrupted: int
    unknown: int = 0

    @property
    def rated_calls(self) -> int:
        """The calls that count in a rate, which are those that were ok or failed."""
        return self.calls - self.interrupted - self.unknown


class ScopedCohort(CallCounts, frozen=True):
    """A cohort in a heatmap. Its counts leave out the calls that an earlier cohort matches."""

    scope: Scope
    where: dict[str, str]
    tool: str | None
    """Set when the cohort fails more in this tool only."""
    failures: int
    rate: float
    baseline: float | None
    expected: float
    """The rate it would have now if it had moved like the rest."""
    users: int
    confidence: float
    new: bool | None = None
    """False if it failed more than the others in the baseline period too, and None if that period cannot tell."""
    baseline_calls: int = 0
    others_rate: float | None = None
    """The rate of the calls that are in no cohort, in the tools where it has failures."""
    alike: dict[str, str] = {}
    """Other attribute values that pick out about the same calls, and so fit the failures as well as `where`."""
    layer: Layer | None = None
    """`layer` and `fault_type` are the verdict of most of its failures, if most share one."""
    fault_type: FaultType | None = None


class ToolFailures(CallCounts, frozen=True):
    tool: str
    failures: int
    rate: float
    baseline: float | None
    above_baseline: bool
    remaining: int
    """Its failures that are in no cohort."""
    remaining_scope: Scope


class Heatmap(CallCounts, frozen=True):
    start: datetime = field(name="from")
    end: datetime = field(name="to")
    tool: str | None
    failures: int
    unattributed: int
    rate: float
    baseline: float | None
    baseline_calls: int
    """The rated calls of the baseline period."""
    baseline_failures: int
    above_baseline: bool
    users: int
    """Distinct users with a failure."""
    cells: list[Cell]
    cohorts: list[ScopedCohort]
    tools: list[ToolFailures]
    guessed: int = 0
    """The failures whose verdict is a guess."""


class _Group(Struct):
    """The failures of one cohort, tool and verdict. `level` says if it is instead a cohort's total or the grand one."""

    level: int
    cohort: int
    tool: str
    layer: Any
    fault_type: Any
    failures: int
    guessed: int
    users: int
    first_user: str
    last_user: str


_BY_VERDICT, _BY_COHORT, _IN_ALL = 0, 1, 3


def heatmap(engine: Engine, selection: Selection) -> Heatmap:
    selection = rolled_up(engine, selection)
    rollup = roll_up(engine, selection)
    found = find_cohorts(rollup)
    # Every count of failures comes from this one query, so they add up even while calls are arriving.
    groups = _failure_groups(engine, selection, found) if rollup.failures.any() else []
    by_cohort = {group.cohort: group for group in groups if group.level == _BY_COHORT}
    verdicts = [group for group in groups if group.level == _BY_VERDICT]
    cohorts = {
        number: _scoped(each, by_cohort[number], verdicts)
        for number, each in enumerate(found, 1)
        if number in by_cohort
    }
    tools = _tool_failures(rollup, verdicts)
    remaining_scopes = {each.tool: each.remaining_scope for each in tools}
    cells: Counter[tuple[Layer, FaultType, Scope]] = Counter()
    guessed = cells.copy()
    for group in verdicts:
        if group.layer and group.fault_type:
            scope = remaining_scopes[group.tool] if group.cohort == NO_COHORT else cohorts[group.cohort].scope
            cells[group.layer, group.fault_type, scope] += group.failures
            guessed[group.layer, group.fault_type, scope] += group.guessed

    failures = sum(group.failures for group in verdicts)
    calls = max(int(rollup.calls.sum()), failures)
    interrupted, unknown = int(rollup.interrupted.sum()), int(rollup.unknown.sum())
    baseline_calls, baseline_failures = int(rollup.baseline_calls.sum()), int(rollup.baseline_failures.sum())
    return Heatmap(
        start=selection.start,
        end=selection.end,
        tool=selection.tool,
        calls=calls + interrupted + unknown,
        interrupted=interrupted,
        unknown=unknown,
        failures=failures,
        unattributed=failures - cells.total(),
        rate=rate_of(failures, calls) or 0.0,
        baseline=rate_of(baseline_failures, baseline_calls),
        baseline_calls=baseline_calls,
        baseline_failures=baseline_failures,
        above_baseline=is_raised(failures, calls, baseline_failures, baseline_calls),
        users=sum(group.users for group in groups if group.level == _IN_ALL),
        cells=[Cell(*key, cells[key], guessed[key]) for key in sorted(cells, key=lambda key: (-cells[key], key))],
        cohorts=list(cohorts.values()),
        tools=tools,
        guessed=sum(group.guessed for group in verdicts),
    )


def rate_of(failures: float, calls: float) -> float | None:
    return float(failures / calls) if calls else None


def is_raised(failures: float, calls: float, usual_failures: float, usual_calls: float, tested: int = 1) -> bool:
    """Whether a rate is clearly above the usual one. Testing many rates at once (`tested`) needs more evidence."""
    if not failures or not usual_calls or failures * usual_calls < LEAST_RISE * usual_failures * calls:
        return False
    return bool(contrast(failures, calls, usual_failures, usual_calls) >= LEAST_RISE_EVIDENCE + math.log(tested))


def scope_condition(heatmap: Heatmap, scope: Scope) -> Sql:
    """The condition for the failures that the heatmap's cells count under this scope."""
    return sql(
        f"{ATTRIBUTED} AND $scope = if($cohort = {NO_COHORT}, "
        "if(has($tools_of_one_user, tool), 'single_user', 'global'), $scopes[greatest($cohort, 1)])",
        scope=scope,
        cohort=_cohort_number(heatmap.cohorts),
        tools_of_one_user=[each.tool for each in heatmap.tools if each.remaining_scope == "single_user"],
        scopes=[each.scope for each in heatmap.cohorts],
    )


def _cohort_number(cohorts: Sequence[ScopedCohort | Found]) -> Sql:
    """SQL for the first cohort that a call matches, counted from 1."""
    branches = [
        sql(f"$matches, {number}", matches=Selection(tool=cohort.tool, where=cohort.where).condition())
        for number, cohort in enumerate(cohorts, 1)
    ]
    return sql(f"multiIf($all, {NO_COHORT})" if branches else f"toUInt8({NO_COHORT})", all=joined(", ", branches))


def _failure_groups(engine: Engine, selection: Selection, found: list[Found]) -> list[_Group]:
    query = sql(
        f"""SELECT grouping(cohort, tool), cohort, tool, layer, fault_type, count(), countIf({GUESSED}),
            {Measure.USERS}, min(user_id), max(user_id)
        FROM ($failures) GROUP BY GROUPING SETS ((cohort, tool, layer, fault_type), (cohort), ())""",
        failures=selection.only(selection.bad).select(
            "materialize($number) AS cohort, tool, layer, fault_type, basis, user_id", number=_cohort_number(found)
        ),
    )
    return [_Group(*row) for row in zip(*(column.to_pylist() for column in engine.arrow(*query).columns), strict=True)]


def _scoped(found: Found, group: _Group, verdicts: list[_Group]) -> ScopedCohort:
    calls = max(found.calls, group.failures)
    counts: Counter[tuple[Layer, FaultType]] = Counter()
    for each in verdicts:
        if each.cohort == group.cohort and each.layer and each.fault_type:
            counts[each.layer, each.fault_type] += each.failures
    layer, fault_type = next((verdict for verdict in counts if 2 * counts[verdict] > group.failures), (None, None))
    return ScopedCohort(
        scope="single_user" if USER in found.where else "segment",
        where=found.where,
        tool=found.tool,
        calls=calls + found.interrupted + found.unknown,
        unknown=found.unknown,
        interrupted=found.interrupted,
        failures=group.failures,
        rate=group.failures / calls,
        baseline=rate_of(found.baseline_failures, found.baseline_calls),
        expected=found.expected,
        users=group.users,
        confidence=found.confidence,
        new=found.new,
        baseline_calls=found.baseline_calls,
        others_rate=found.others_rate,
        alike=found.alike,
        layer=layer,
        fault_type=fault_type,
    )


def _tool_failures(rollup: Rollup, verdicts: list[_Group]) -> list[ToolFailures]:
    by_tool: defaultdict[str, list[_Group]] = defaultdict(list)
    for group in verdicts:
        by_tool[group.tool].append(group)
    size = len(rollup.tool_names) + 1
    columns = (*rollup.by_tool, *(totals(rollup.tool, each, size) for each in (rollup.unknown, rollup.interrupted)))
    counts = dict(zip(rollup.tool_names, np.transpose(columns)[1:].astype(int).tolist(), strict=True))
    tools = []
    for tool, groups in by_tool.items():
        counted, _, baseline_calls, baseline_failures, unknown, interrupted = counts.get(tool, [0] * len(columns))
        failures = sum(group.failures for group in groups)
        calls = max(counted, failures)
        remaining = [group for group in groups if group.cohort == NO_COHORT]
        users = {user for group in remaining for user in (group.first_user, group.last_user)}
        tools.append(
            ToolFailures(
                tool=tool,
                calls=calls + interrupted + unknown,
                unknown=unknown,
                interrupted=interrupted,
                failures=failures,
                rate=failures / calls,
                baseline=rate_of(baseline_failures, baseline_calls),
                above_baseline=is_raised(failures, calls, baseline_failures, baseline_calls, len(by_tool)),
                remaining=sum(group.failures for group in remaining),
                remaining_scope="single_user" if len(users) == 1 and "" not in users else "global",
            )
        )
    return sorted(tools, key=lambda each: (-each.failures, each.tool))
