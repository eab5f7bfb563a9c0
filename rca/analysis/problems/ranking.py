"""The problems of a range, with what each cost."""

from collections.abc import Mapping
from types import MappingProxyType

from rca.analysis.problems.records import Problem
from rca.model.time import nanoseconds, time_of
from rca.settings import Price
from rca.storage.engine import Engine
from rca.storage.measures import BY_PROBLEM, GUESSED, PROBLEM_ID, RECOVERED, Measure
from rca.storage.selection import Selection, attribute
from rca.storage.sql import Sql, sql

_PARTS = 24
_EXAMPLE = "leftUTF8(if(error_message != '', error_message, evidence), 300)"
_LATEST = ("rule", "example", "trace_id", "call_key")
_FIGURES = {
    "id": PROBLEM_ID,
    "failures": Measure.CALLS,
    "users": Measure.USERS,
    "unrecovered": f"countIf(NOT {RECOVERED})",
    "failed_tasks": "uniqExactIf(trace_id, NOT ifNull(task_success, true))",
    "guessed": f"countIf({GUESSED})",
    "wasted_tokens": "toInt64(round(sum(input_token_share + output_token_share)))",
    "wasted_seconds": "round(sum(ifNull(duration_ms, 0)) / 1000, 3)",
    "wasted_usd": "round(sumOrNull($cost), 6)",
    "first_seen": Measure.FIRST_NS,
    "last_seen": Measure.LAST_NS,
    "series": f"sumResample(0, {_PARTS}, 1)(1, toUInt8(least(intDiv(time_ns - $start, $part), {_PARTS - 1})))",
    "latest": f"argMax([rule, {_EXAMPLE}, trace_id, call_key], time)",
}


def ranked_problems(
    engine: Engine, calls: Selection, limit: int = 8, prices: Mapping[str, Price] = MappingProxyType({})
) -> list[Problem]:
    """Those with the most unrecovered failures come first."""
    start, end = nanoseconds(calls.start), nanoseconds(calls.end)
    query = calls.only("failed").select(
        *(f"{figure} AS {name}" for name, figure in _FIGURES.items()),
        by=BY_PROBLEM,
        then="ORDER BY unrecovered DESC, failures DESC, tool, error_template, id LIMIT $limit",
        limit=limit,
        cost=_cost(prices),
        start=start,
        part=max((end - start) // _PARTS, 1),
    )
    found = []
    for service, environment, tool, layer, fault_type, template, *values in engine.rows(*query):
        figures = dict(zip(_FIGURES, values, strict=True))
        figures |= zip(_LATEST, figures.pop("latest"), strict=True)
        figures |= {name: time_of(figures[name]) for name in ("first_seen", "last_seen")}
        kind = {"layer": layer or None, "fault_type": fault_type or None, "template": template}
        found.append(Problem(service=service, environment=environment, tool=tool, **kind, **figures))
    return found


def _cost(prices: Mapping[str, Price]) -> Sql:
    """What a call's share of its turn cost: as the span says, or else at the model's price in the settings."""
    if not prices:
        return sql("cost_share")
    return sql(
        """coalesce(cost_share, nullIf(input_token_share * $inputs[indexOf($models, $model)]
        + output_token_share * $outputs[indexOf($models, $model)], 0) / 1e6)""",
        models=list(prices),
        inputs=[price.input for price in prices.values()],
        outputs=[price.output for price in prices.values()],
        model=attribute("gen_ai.request.model"),
    )
