"""Searches a roll-up for cohorts. A tool that fails more for everyone is not one: each tool has its own level."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rca.analysis.cohorts.baseline import find_causes
from rca.analysis.cohorts.chronic import with_chronic
from rca.analysis.cohorts.localize import distinct_columns
from rca.analysis.cohorts.model import NO_CALLS, Counts, Floats, Indices, bounded, likelihood_ratio, totals
from rca.analysis.cohorts.scan import ABSENT, Conjunction, Space
from rca.analysis.cohorts.search import Cause
from rca.analysis.cohorts.ties import LEAST_OVERLAP, tied
from rca.analysis.heatmap.counts import Rollup
from rca.model.deployment import ENVIRONMENT, SERVICE, is_production
from rca.model.taxonomy import USER

TOOL_ROW, USER_ROW, FIRST_DIMENSION_ROW = 0, 1, 2
MOST_TOOLS = 12
MOST_USERS = 12
# Below this many rows the search is cheap, and a tool needs no promise to be searched by itself.
FEW_ROWS = 3000
LEAST_PROMISE = 7.0


@dataclass(frozen=True)
class Found:
    """A cohort, with the counts of the calls that no earlier cohort matched."""

    tool: str | None
    where: dict[str, str]
    alike: dict[str, str]
    new: bool | None
    calls: int
    unknown: int
    interrupted: int
    baseline_calls: int
    baseline_failures: int
    expected: float
    confidence: float
    failing_tools: Indices
    others_rate: float | None = None


def find_cohorts(rollup: Rollup) -> list[Found]:
    if not rollup.failures.any():
        return []
    calls, failures, baseline_calls, baseline_failures = rollup.by_tool
    rates, baseline_rates = _smoothed(failures, calls), _smoothed(baseline_failures, baseline_calls)
    expected = rollup.calls * rates[rollup.tool]
    # The unpromising tools are searched as one, each leaf expecting what its mix of tools would give.
    tools, tool_ranks = _only(rollup.tool, _promising_tools(rollup, expected))
    users, user_ranks = _only(rollup.user, _promising_users(rollup, expected))
    leaf, examples = distinct_columns(np.array([tool_ranks, user_ranks, rollup.combination]))
    combinations = rollup.combinations[:, rollup.combination[examples]]
    codes = np.vstack([tools[tool_ranks[examples]], users[user_ranks[examples]], combinations])
    sizes = {TOOL_ROW: max(1, int(np.count_nonzero(failures))), USER_ROW: max(1, rollup.failing_users)}
    space = Space(codes, tool=TOOL_ROW, user=USER_ROW, sizes=sizes)
    unclaimed, places = np.ones(len(rollup.calls), dtype=np.bool_), _deployment_rows(rollup)

    def counts(calls: Floats, failures: Floats, tool_rates: Floats, strata: Indices) -> Counts:
        mix = calls + NO_CALLS
        usual = bounded(totals(leaf, mix * tool_rates[rollup.tool]) / totals(leaf, mix))
        return Counts(totals(leaf, calls * unclaimed), totals(leaf, failures * unclaimed), usual, strata)

    def search(strata: Indices) -> list[Found]:
        now = counts(rollup.calls, rollup.failures, rates, strata)
        if not now.failures.any():
            return []
        before = counts(rollup.baseline_calls, rollup.baseline_failures, baseline_rates, strata)
        claims = (
            _claim(rollup, cause, tied(space, now, cause.conjunction, places), new, unclaimed)
            for cause, new in with_chronic(space, now, before, find_causes(space, now, before))
        )
        return [each for each in claims if each]

    by_tool, *finer = _levels(rollup, codes)
    found = search(by_tool)
    # Where a tool is in trouble in several deployments, each trouble makes the others look like noise. A level for
    # each uncovers the cohorts within them, and without those the deployments can be compared again.
    if within := [cohort for strata in finer for cohort in search(strata)]:
        found += within + search(by_tool)
    return _with_others(rollup, found, unclaimed) if found else []


def _levels(rollup: Rollup, codes: Indices) -> list[Indices]:
    """The distinct ways to give the leaves a level: by tool, also by deployment, and also by being in production."""
    keys = [codes[[TOOL_ROW]], codes[[TOOL_ROW, *sorted(_deployment_rows(rollup))]]]
    if ENVIRONMENT in rollup.dimension_names:
        index = rollup.dimension_names.index(ENVIRONMENT)
        is_live = np.array([is_production(name) for name in ("", *rollup.dimension_values[index])])
        keys.append(np.vstack([codes[TOOL_ROW], is_live[codes[FIRST_DIMENSION_ROW + index]]]))
    # They are nested, so two with as many levels are the same.
    return list({strata.max(): strata for strata, _ in map(distinct_columns, keys)}.values())


def _with_others(rollup: Rollup, found: list[Found], unclaimed: NDArray[np.bool_]) -> list[Found]:
    calls, failures = (totals(rollup.tool, column * unclaimed) for column in (rollup.calls, rollup.failures))
    return [
        replace(each, others_rate=float(failures[each.failing_tools].sum() / others))
        if (others := calls[each.failing_tools].sum())
        else each
        for each in found
    ]


def _deployment_rows(rollup: Rollup) -> set[int]:
    named = enumerate(rollup.dimension_names, FIRST_DIMENSION_ROW)
    return {row for row, name in named if name in (SERVICE, ENVIRONMENT)}


def _smoothed(failures: Floats, calls: Floats) -> Floats:
    return bounded((failures + (failures.sum() + 0.5) / (calls.sum() + 1)) / (calls + 1))


def _only(codes: Indices, kept: Indices) -> tuple[Indices, Indices]:
    """Merge all codes but the kept ones into ABSENT. Returns the remaining codes and each row's index into them."""
    kept = np.union1d(kept, [ABSENT])
    positions = np.zeros(codes.max() + 1, dtype=np.intp)
    positions[kept] = np.arange(len(kept))
    return kept, positions[codes]


def _surprise(seen: Floats, due: Floats, calls: Floats) -> Floats:
    return np.where(seen > due, likelihood_ratio(seen, np.minimum(due, calls), calls), 0.0)


def _best(scores: Floats, most: int, least: float) -> Indices:
    ranked = np.argsort(-scores, kind="stable")[:most]
    return ranked[scores[ranked] > least]


def _promising_users(rollup: Rollup, expected: Floats) -> Indices:
    named = np.flatnonzero(rollup.user)
    if not len(named):
        return named
    columns = [column[named] for column in (rollup.failures, expected, rollup.calls)]
    users = rollup.user[named]
    scores = _surprise(*(totals(users, column) for column in columns))
    pair, examples = distinct_columns(np.array([users, rollup.tool[named]]))
    in_one_tool = _surprise(*(totals(pair, column) for column in columns))
    np.maximum.at(scores, users[examples], in_one_tool - math.log(len(rollup.tool_names)))
    return _best(scores, MOST_USERS, math.log(max(1, rollup.failing_users)))


def _promising_tools(rollup: Rollup, expected: Floats) -> Indices:
    """The tools that fail for some value more than other tools do for it, and those that got worse."""
    calls, failures, baseline_calls, baseline_failures = rollup.by_tool
    uneven = np.zeros(len(calls))
    # The rows of the baseline period add nothing here.
    now = np.flatnonzero(rollup.calls)
    tools, combinations = rollup.tool[now], rollup.combination[now]
    failed, expected = rollup.failures[now], expected[now]
    columns = [(rollup.user[now], rollup.user.max())]
    columns += [(row[combinations], row.max()) for row in rollup.combinations if row.max() > row.min()]
    for values, most in columns:
        # Only the pairs that occur are counted, since tools times values can be a thousand times the calls.
        pair, examples = distinct_columns(np.array([tools, values]))
        tool, value = tools[examples], values[examples]
        seen, due = totals(pair, failed), totals(pair, expected)
        due = due * (totals(value, seen)[value] - seen + 1) / (totals(value, due)[value] - due + 1)
        np.maximum.at(uneven, tool, _surprise(seen, due, calls[tool]) - math.log(int(most) + 1))
    usual = calls * (baseline_failures + 1) / (baseline_calls + 1)
    worse = _best(_surprise(failures, usual, calls), MOST_TOOLS // 3, LEAST_PROMISE)
    least = -math.inf if len(rollup.calls) <= FEW_ROWS else LEAST_PROMISE
    return np.union1d(worse, _best(np.where(failures > 0, uneven, -math.inf), MOST_TOOLS - len(worse), least))


def _claim(
    rollup: Rollup, cause: Cause, ties: list[Conjunction], new: bool | None, unclaimed: NDArray[np.bool_]
) -> Found | None:
    """Turn a cause into a cohort named by the first of its `ties`, and take its rows out of `unclaimed`."""
    wanted, alike = dict(ties[0]), {row: code for each in ties[1:] for row, code in each}
    rows = unclaimed & _matches(rollup, wanted)
    failing = np.unique(rollup.user[rows & (rollup.failures > 0)])
    if not len(failing):
        return None
    if len(failing) == 1 and failing[0] != ABSENT and USER_ROW not in wanted:
        # One person's failures say nothing about the segment that the person is in, but a whole service or
        # environment may run under one account.
        share = rollup.calls[rows & (rollup.user == failing[0])].sum() / rollup.calls[rows].sum()
        if share < LEAST_OVERLAP or _deployment_rows(rollup).isdisjoint(wanted):
            wanted = {row: code for row, code in wanted.items() if row == TOOL_ROW} | {USER_ROW: int(failing[0])}
            rows, alike = unclaimed & _matches(rollup, wanted), {}
    unclaimed &= ~rows
    tools = np.unique(rollup.tool[rows & (rollup.failures > 0)])
    _, _, baseline_calls, _ = rollup.by_tool
    return Found(
        tool=rollup.tool_names[wanted[TOOL_ROW] - 1] if TOOL_ROW in wanted else None,
        where=_attributes(rollup, wanted),
        alike=_attributes(rollup, alike),
        new=new if baseline_calls[tools].any() else None,
        calls=int(rollup.calls[rows].sum()),
        unknown=int(rollup.unknown[rows].sum()),
        interrupted=int(rollup.interrupted[rows].sum()),
        baseline_calls=int(rollup.baseline_calls[rows].sum()),
        baseline_failures=int(rollup.baseline_failures[rows].sum()),
        failing_tools=tools,
        expected=cause.expected,
        confidence=cause.confidence,
    )


def _attributes(rollup: Rollup, codes: dict[int, int]) -> dict[str, str]:
    names = ["", USER, *rollup.dimension_names]
    values = [rollup.tool_names, rollup.user_names, *rollup.dimension_values]
    return {names[row]: values[row][code - 1] for row, code in codes.items() if row != TOOL_ROW}


def _matches(rollup: Rollup, wanted: dict[int, int]) -> NDArray[np.bool_]:
    rows = np.ones(len(rollup.calls), dtype=np.bool_)
    for row, code in wanted.items():
        if row >= FIRST_DIMENSION_ROW:
            rows &= (rollup.combinations[row - FIRST_DIMENSION_ROW] == code)[rollup.combination]
        else:
            rows &= (rollup.tool if row == TOOL_ROW else rollup.user) == code
    return rows
