"""Whether each problem takes a larger or a smaller share of its tool's calls than in the period before."""

from collections import Counter

from rca.analysis.comparison.statistics import chance_of_rise
from rca.analysis.problems.records import Problem, Trend
from rca.storage.engine import Engine
from rca.storage.measures import BY_PROBLEM, PROBLEM_ID
from rca.storage.rollups.builds import rolled_up
from rca.storage.selection import BY_DEPLOYMENT, Selection

_CHANCE = 0.002
_LEAST_RATIO = 1.25


def add_trends(engine: Engine, calls: Selection, problems: list[Problem]) -> None:
    own = calls.only("tool IN $tools", tools=sorted({problem.tool for problem in problems}))
    both = rolled_up(engine, own.between(calls.baseline().start, calls.end))
    attempts: Counter[tuple[str, str, str, bool]] = Counter()
    failures: Counter[tuple[str, bool]] = Counter()
    for is_after, side in ((False, both.between(both.start, calls.start)), (True, both.between(calls.start, both.end))):
        successes = side.only("outcome = 'ok'").select("sum(weight)", by=[*BY_DEPLOYMENT, "tool"], view="counts")
        for service, environment, tool, count in engine.rows(*successes):
            attempts[service, environment, tool, is_after] += count
        # A failure and its retries count once.
        failed = side.only("failed").select(PROBLEM_ID, "uniqExact(trace_id)", by=BY_PROBLEM)
        for service, environment, tool, *_, identity, count in engine.rows(*failed):
            attempts[service, environment, tool, is_after] += count
            failures[identity, is_after] += count
    for problem in problems:
        before, after = (
            (failures[problem.id, side], attempts[problem.service, problem.environment, problem.tool, side])
            for side in (False, True)
        )
        if before[1]:
            problem.trend = _trend(before, after, is_first=problem.first_seen >= calls.start)


def _trend(before: tuple[int, int], after: tuple[int, int], is_first: bool) -> Trend:
    def is_above(one: tuple[int, int], other: tuple[int, int]) -> bool:
        return one[0] * other[1] > _LEAST_RATIO * other[0] * one[1] and chance_of_rise(*other, *one) < _CHANCE

    return (
        "new"
        if is_first
        else "rising"
        if is_above(after, before)
        else "falling"
        if is_above(before, after)
        else "steady"
    )
