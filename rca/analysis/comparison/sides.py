"""One side of a comparison, read from the store. It can outlive the store, so that two files can be read in turn."""

from msgspec import Struct

from rca.analysis.comparison.statistics import Sums
from rca.model.deployment import Deployment
from rca.model.taxonomy import LAYERS
from rca.storage.engine import Engine
from rca.storage.measures import BY_PROBLEM, PROBLEM_ID, RATED, Measure
from rca.storage.selection import BY_DEPLOYMENT, Selection
from rca.storage.sql import Sql, sql

_MADE_UP = "(failed AND rule = 'unknown_tool')"
_MOST_PROBLEMS = 10_000
# Leaving out one success makes a failure and its retries count as one failed attempt, however many they were.
_ATTEMPTS = "greatest(countIf(failed) + greatest(countIf(outcome = 'ok') - 1, 0), 1)"
_FAILURES = ", ".join(["countIf(failed)", *(f"countIf(failed AND layer = '{layer}')" for layer in LAYERS)])
_TIMED = "outcome = 'ok' AND duration_ms > 0"


class ToolUse(Struct):
    deployment: Deployment
    tool: str
    failures: int
    rate: Sums
    """For each turn that used the tool, the share of its attempts that failed."""
    layers: dict[str, Sums]
    log_duration: Sums


class ProblemUse(Struct):
    deployment: Deployment
    tool: str
    layer: str
    fault_type: str
    template: str
    id: str
    turns: int


class Side(Struct):
    tools: list[ToolUse]
    problems: list[ProblemUse]
    calls: Sums
    """One observation for each turn that has a call."""
    tokens: Sums
    made_up: Sums
    """For each turn, whether it called a tool that it was not offered. Such calls are not among `tools`."""
    overlap: float
    """The factor by which the variance of all failures grows because tools fail in the same turns."""


def read_side(engine: Engine, calls: Selection) -> Side:
    by_tool_and_turn = calls.only(f"{RATED} AND NOT {_MADE_UP}").select(
        Measure.FAILURES,
        f"arrayMap(n -> n / {_ATTEMPTS}, [{_FAILURES}]) AS shares",
        f"avgIfOrNull(log(duration_ms), {_TIMED}) AS log_ms",
        by=[*BY_DEPLOYMENT, "tool", "trace_id"],
    )
    by_tool = sql(
        """SELECT service, environment, tool, sum(failures), count(), sumForEach(shares),
        sumForEach(arrayMap(share -> share * share, shares)), count(log_ms), sum(log_ms), sum(log_ms * log_ms)
        FROM ($rows) GROUP BY service, environment, tool""",
        rows=by_tool_and_turn,
    )
    tools = []
    for service, environment, tool, failures, turns, totals, squares, timed, logs, log_squares in engine.rows(*by_tool):
        rate, *layers = (Sums(turns, *sums) for sums in zip(totals, squares, strict=True))
        durations = Sums(timed, logs or 0.0, log_squares or 0.0)
        by_layer: dict[str, Sums] = dict(zip(LAYERS, layers, strict=True))
        tools.append(ToolUse(Deployment(service, environment), tool, failures, rate, by_layer, durations))

    by_turn = calls.select(Measure.CALLS, f"max({_MADE_UP}) AS made_up", by=["trace_id"])
    sums = sql("SELECT count(), sum(calls), sum(calls * calls), sum(made_up) FROM ($rows)", rows=by_turn)
    [(turns, total, squares, made_up)] = engine.rows(*sums)
    overlap = _overlap(engine, by_tool_and_turn)
    counts, made_up = Sums(turns, total, squares), Sums(turns, made_up, made_up)
    return Side(tools, _problems(engine, calls), counts, _tokens(engine, calls), made_up, overlap)


def _overlap(engine: Engine, by_tool_and_turn: Sql) -> float:
    query = sql(
        """SELECT sum(together * together), sum(apart) FROM (
            SELECT sum(excess) AS together, sum(excess * excess) AS apart FROM (
                SELECT trace_id, shares[1] - avg(shares[1]) OVER (PARTITION BY tool) AS excess FROM ($rows)
            ) GROUP BY trace_id)""",
        rows=by_tool_and_turn,
    )
    [(together, apart)] = engine.rows(*query)
    return max(float(together / apart), 1.0) if apart else 1.0


def _tokens(engine: Engine, calls: Selection) -> Sums:
    turns = Selection(calls.start, calls.end).only(
        "input_tokens + output_tokens > 0 AND trace_id IN ($ids)", ids=calls.select("trace_id")
    )
    columns = "count(), sum(toFloat64(input_tokens + output_tokens) AS tokens), sum(tokens * tokens)"
    return Sums(*engine.rows(*turns.select(columns, view="traces"))[0])


def _problems(engine: Engine, calls: Selection) -> list[ProblemUse]:
    query = calls.only("failed").select(
        PROBLEM_ID,
        "uniqExact(trace_id) AS turns",
        by=BY_PROBLEM,
        then=f"ORDER BY turns DESC LIMIT {_MOST_PROBLEMS}",
    )
    return [ProblemUse(Deployment(service, environment), *rest) for service, environment, *rest in engine.rows(*query)]
