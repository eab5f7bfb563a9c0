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
from rca.analysis.heatmap.question import Condition, Question
from rca.model.errors import BadInput
from rca.model.taxonomy import SCOPES, USER, FaultType, Layer, Scope
from rca.storage.engine import Engine
from rca.storage.filters import CallFilter, matching

# A rate is above its baseline when it is this many times as high, with this log likelihood ratio.
LEAST_RISE = 1.3
LEAST_RISE_EVIDENCE = 5.0
NO_COHORT = 0


class Cell(Struct, frozen=True):
    layer: Layer
    fault_type: FaultType
    scope: Scope
    count: int


class ScopedCohort(Struct, frozen=True):
    """Its counts leave out the calls that an earlier cohort matches."""

    scope: Scope
    where: dict[str, str]
    tool: str | None
    """Set when the cohort fails more in this tool only."""
    calls: int
    interrupted: int
    failures: int
    rate: float
    baseline: float | None
    expected: float
    """The rate it would have now if it had moved like the rest."""
    users: int
    confidence: float


class ToolFailures(Struct, frozen=True):
    tool: str
    calls: int
    interrupted: int
    failures: int
    rate: float
    baseline: float | None
    above_baseline: bool
    remaining: int
    """Its failures that are in no cohort."""
    remaining_scope: Scope


class Heatmap(Struct, frozen=True):
    """Here and in its parts, `calls` counts every outcome; rates and `baseline_calls` leave out the interrupted."""

    start: datetime = field(name="from")
    end: datetime = field(name="to")
    tool: str | None
    calls: int
    interrupted: int
    failures: int
    unattributed: int
    rate: float
    baseline: float | None
    baseline_calls: int
    baseline_failures: int
    above_baseline: bool
    users: int
    """Distinct users with a failure."""
    cells: list[Cell]
    cohorts: list[ScopedCohort]
    tools: list[ToolFailures]


class _Group(Struct):
    """Failures by cohort, tool and verdict; or, with `level` set, by cohort alone or in all."""

    level: int
    cohort: int
    tool: str
    layer: Any
    fault_type: Any
    failures: int
    users: int
    first_user: str
    last_user: str


_BY_VERDICT, _BY_COHORT, _IN_ALL = 0, 1, 3


def heatmap(
    engine: Engine,
    calls: CallFilter,
    *,
    baseline: CallFilter | None = None,
    tools: Sequence[str] = (),
    slow_ms: float | None = None,
) -> Heatmap:
    """`baseline` replaces the preceding period, `tools` keeps several tools, and `slow_ms` counts slow calls."""
    return answer(engine, Question.of(calls, baseline, tuple(tools), slow_ms))


def answer(engine: Engine, question: Question) -> Heatmap:
    rollup = roll_up(engine, question)
    found = find_cohorts(rollup)
    # Every count of failures comes from this one query, so they add up even while calls are arriving.
    groups = _failure_groups(engine, question, found) if rollup.failures.any() else []
    by_cohort = {group.cohort: group for group in groups if group.level == _BY_COHORT}
    cohorts = {number: _scoped(each, by_cohort[number]) for number, each in enumerate(found, 1) if number in by_cohort}
    verdicts = [group for group in groups if group.level == _BY_VERDICT]
    tools = _tool_failures(rollup, verdicts)
    remaining_scopes = {each.tool: each.remaining_scope for each in tools}
    cells: Counter[tuple[Layer, FaultType, Scope]] = Counter()
    for group in verdicts:
        if group.layer and group.fault_type:
            scope = remaining_scopes[group.tool] if group.cohort == NO_COHORT else cohorts[group.cohort].scope
            cells[group.layer, group.fault_type, scope] += group.failures

    failures = sum(group.failures for group in verdicts)
    calls, interrupted = max(int(rollup.calls.sum()), failures), int(rollup.interrupted.sum())
    baseline_calls, baseline_failures = int(rollup.baseline_calls.sum()), int(rollup.baseline_failures.sum())
    return Heatmap(
        start=question.calls.start,
        end=question.calls.end,
        tool=question.calls.tool,
        calls=calls + interrupted,
        interrupted=interrupted,
        failures=failures,
        unattributed=failures - cells.total(),
        rate=rate_of(failures, calls) or 0.0,
        baseline=rate_of(baseline_failures, baseline_calls),
        baseline_calls=baseline_calls,
        baseline_failures=baseline_failures,
        above_baseline=is_raised(failures, calls, baseline_failures, baseline_calls),
        users=sum(group.users for group in groups if group.level == _IN_ALL),
        cells=[Cell(*key, count) for key, count in sorted(cells.items(), key=lambda item: (-item[1], item[0]))],
        cohorts=list(cohorts.values()),
        tools=tools,
    )


def rate_of(failures: float, calls: float) -> float | None:
    return float(failures / calls) if calls else None


def rated_calls(counts: Heatmap | ScopedCohort | ToolFailures) -> int:
    return counts.calls - counts.interrupted


def is_raised(failures: float, calls: float, usual_failures: float, usual_calls: float, tested: int = 1) -> bool:
    """`tested` is the number of rates that are put to this test together."""
    if not failures or not usual_calls or failures * usual_calls < LEAST_RISE * usual_failures * calls:
        return False
    return bool(contrast(failures, calls, usual_failures, usual_calls) >= LEAST_RISE_EVIDENCE + math.log(tested))


def scope_condition(heatmap: Heatmap, scope: str) -> Condition:
    """SQL that is true of the heatmap's failures with this scope."""
    if scope not in SCOPES:
        raise BadInput(f"{scope!r} is not a scope; use one of {', '.join(SCOPES)}.")
    number, params = _cohort_number(heatmap.cohorts)
    lonely = [each.tool for each in heatmap.tools if each.remaining_scope == "single_user"]
    params |= {"scope_lonely": lonely, "scope_of": [each.scope for each in heatmap.cohorts], "scope_wanted": scope}
    remaining = "if(has({scope_lonely:Array(String)}, tool), 'single_user', 'global')"
    of_call = f"if({number} = {NO_COHORT}, {remaining}, {{scope_of:Array(String)}}[greatest({number}, 1)])"
    return f"({of_call} = {{scope_wanted:String}})", params


def _cohort_number(cohorts: Sequence[ScopedCohort | Found]) -> Condition:
    """SQL for the first cohort that a call matches, counted from 1."""
    branches = []
    params: dict[str, Any] = {}
    for number, cohort in enumerate(cohorts, 1):
        terms, own = matching(cohort.tool, cohort.where, f"scope_{number}")
        branches.append(f"({' AND '.join(terms)}), {number}")
        params |= own
    return f"multiIf({', '.join(branches)}, {NO_COHORT})" if branches else f"toUInt8({NO_COHORT})", params


def _failure_groups(engine: Engine, question: Question, found: list[Found]) -> list[_Group]:
    source, params = question.source()
    number, cohort_params = _cohort_number(found)
    table = engine.arrow(
        f"""
        SELECT grouping(cohort, tool) AS level, cohort, tool, layer, fault_type, count() AS failures,
            uniqExactIf(user_id, user_id != '') AS users, min(user_id) AS first_user, max(user_id) AS last_user
        FROM (SELECT materialize({number}) AS cohort, tool, layer, fault_type, user_id {source} AND {question.bad})
        GROUP BY GROUPING SETS ((cohort, tool, layer, fault_type), (cohort), ())
        """,
        params | cohort_params,
    )
    return [_Group(*row) for row in zip(*(column.to_pylist() for column in table.columns), strict=True)]


def _scoped(found: Found, group: _Group) -> ScopedCohort:
    calls = max(found.calls, group.failures)
    return ScopedCohort(
        scope="single_user" if USER in found.where else "segment",
        where=found.where,
        tool=found.tool,
        calls=calls + found.interrupted,
        interrupted=found.interrupted,
        failures=group.failures,
        rate=group.failures / calls,
        baseline=rate_of(found.baseline_failures, found.baseline_calls),
        expected=found.expected,
        users=group.users,
        confidence=found.confidence,
    )


def _tool_failures(rollup: Rollup, verdicts: list[_Group]) -> list[ToolFailures]:
    by_tool: defaultdict[str, list[_Group]] = defaultdict(list)
    for group in verdicts:
        by_tool[group.tool].append(group)
    columns = (*rollup.by_tool, totals(rollup.tool, rollup.interrupted, len(rollup.tool_names) + 1))
    counts = dict(zip(rollup.tool_names, np.transpose(columns)[1:].astype(int).tolist(), strict=True))
    tools = []
    for tool, groups in by_tool.items():
        counted, _, baseline_calls, baseline_failures, interrupted = counts.get(tool, (0, 0, 0, 0, 0))
        failures = sum(group.failures for group in groups)
        calls = max(counted, failures)
        remaining = [group for group in groups if group.cohort == NO_COHORT]
        users = {user for group in remaining for user in (group.first_user, group.last_user)}
        tools.append(
            ToolFailures(
                tool=tool,
                calls=calls + interrupted,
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
