"""One side of a comparison, read from the store. It can outlive the store, so that two files can be read in turn."""

from collections import defaultdict

from msgspec import Struct

from rca.analysis.comparison.statistics import Sums
from rca.model.deployment import Deployment
from rca.model.taxonomy import LAYERS
from rca.storage.arrow import to_table
from rca.storage.engine import Engine
from rca.storage.measures import BY_PROBLEM, PROBLEM_ID, RATED, Measure
from rca.storage.selection import Selection
from rca.storage.sql import sql

_MADE_UP = "(failed AND rule = 'unknown_tool')"
_FAILED = f"(failed AND NOT {_MADE_UP})"
_MOST_PROBLEMS = 10_000
# Leaving out one success makes a failure and its retries count as one failed attempt, however many they were.
_ATTEMPTS = f"greatest(countIf({_FAILED}) + greatest(countIf(outcome = 'ok') - 1, 0), 1)"
_TIMED = "outcome = 'ok' AND duration_ms > 0"
# The engine groups by hashes several times faster than by texts.
_TURN = "cityHash64(trace_id)"
_USE = "cityHash64(cityHash64(service), cityHash64(environment), cityHash64(tool))"
_USUAL = "transform(tool, (SELECT groupArray(name) FROM given), (SELECT groupArray(rate) FROM given), 0.0)"


class _UsualRate(Struct):
    name: str
    rate: float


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
    tools = _tools(engine, calls.only(f"{RATED} AND NOT {_MADE_UP}"))
    rates: defaultdict[str, Sums] = defaultdict(Sums)
    for use in tools:
        rates[use.tool] += use.rate
    usual = to_table([_UsualRate(tool, rate.mean) for tool, rate in rates.items()], _UsualRate)
    by_tool_and_turn = calls.select(
        f"count() AS own, max({_MADE_UP}) AS unknown_tool",
        f"if(countIf({RATED} AND NOT {_MADE_UP}) > 0, countIf({_FAILED}) / {_ATTEMPTS} - any({_USUAL}), 0) AS excess",
        by=[f"{_TURN} AS turn", _USE],
    )
    query = sql(
        """SELECT count(), sum(calls), sum(calls * calls), sum(made_up), sum(together * together), sum(apart) FROM (
            SELECT sum(own) AS calls, max(unknown_tool) AS made_up, sum(excess) AS together,
                sum(excess * excess) AS apart
            FROM ($rows) GROUP BY turn)""",
        rows=by_tool_and_turn,
    )
    turns, total, squares, made_up, together, apart = (each[0].as_py() for each in engine.arrow(*query, usual).columns)
    overlap = max(float(together / apart), 1.0) if apart else 1.0
    counts, made_up = Sums(turns, total, squares), Sums(turns, made_up, made_up)
    return Side(tools, _problems(engine, calls), counts, _tokens(engine, calls), made_up, overlap)


def _tools(engine: Engine, calls: Selection) -> list[ToolUse]:
    by_tool_and_turn = calls.select(
        f"{Measure.FAILURES} AS in_all, {_ATTEMPTS} AS attempts",
        *(f"countIf(failed AND layer = '{layer}') AS in_{layer}" for layer in LAYERS),
        f"avgIfOrNull(log(duration_ms), {_TIMED}) AS log_ms",
        by=[f"{_USE} AS use", _TURN],
    )
    shares = ", ".join(
        f"[sum(in_{at} / attempts), sum(in_{at} * in_{at} / (attempts * attempts))]" for at in ("all", *LAYERS)
    )
    by_tool = sql(
        f"""SELECT use, sum(in_all), count(), [{shares}], count(log_ms), sum(log_ms), sum(log_ms * log_ms)
        FROM ($rows) GROUP BY use""",
        rows=by_tool_and_turn,
    )
    sums = {use: rest for use, *rest in engine.rows(*by_tool)}
    tools = []
    names = calls.select("any(service), any(environment), any(tool)", by=[_USE])
    for use, service, environment, tool in engine.rows(*names):
        if use in sums:
            failures, turns, totals, timed, logs, log_squares = sums[use]
            rate, *layers = (Sums(turns, *each) for each in totals)
            durations = Sums(timed, logs or 0.0, log_squares or 0.0)
            by_layer: dict[str, Sums] = dict(zip(LAYERS, layers, strict=True))
            tools.append(ToolUse(Deployment(service, environment), tool, failures, rate, by_layer, durations))
    return tools


def _tokens(engine: Engine, calls: Selection) -> Sums:
    turns = Selection(calls.start, calls.end).only(
        f"input_tokens + output_tokens > 0 AND {_TURN} IN ($turns)", turns=calls.select(_TURN)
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
