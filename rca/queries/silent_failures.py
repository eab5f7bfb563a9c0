"""What went wrong though no call failed: loops of repeats, and turns that the model's provider ended."""

from datetime import datetime

from msgspec import Struct

from rca.model.taxonomy import ModelErrorKind
from rca.model.time import time_of
from rca.storage.engine import Engine
from rca.storage.measures import REPEATED, Measure
from rca.storage.selection import BY_DEPLOYMENT, Selection

_MOST_TOOLS = 100


class Repeats(Struct):
    service: str
    environment: str
    tool: str
    calls: int
    """Without the first call of each loop."""
    traces: int
    users: int
    trace_id: str
    """The latest."""


class ModelErrors(Struct):
    kind: ModelErrorKind
    turns: int
    users: int
    message: str
    """With `trace_id`, of the latest."""
    trace_id: str


class SilentFailures(Struct):
    repeats: list[Repeats]
    model_errors: list[ModelErrors]


class EndedTurn(Struct):
    time: datetime
    trace_id: str
    service: str
    environment: str
    kind: ModelErrorKind
    message: str
    user_id: str


class EndedTurns(Struct):
    total: int
    offset: int
    items: list[EndedTurn]


def silent_failures(engine: Engine, calls: Selection) -> SilentFailures:
    repeats = calls.only(REPEATED).select(
        Measure.CALLS,
        "uniqExact(trace_id)",
        Measure.USERS,
        "argMax(trace_id, time)",
        by=[*BY_DEPLOYMENT, "tool"],
        then=f"ORDER BY calls DESC, tool, service, environment LIMIT {_MOST_TOOLS}",
    )
    errors = calls.of_model_errors().select(
        "count() AS turns",
        Measure.USERS,
        "argMax(model_error_message, (time, trace_id))",
        "argMax(trace_id, (time, trace_id))",
        by=["model_error"],
        then="ORDER BY turns DESC, model_error",
        view="traces",
    )
    return SilentFailures(
        [Repeats(*row) for row in engine.rows(*repeats)], [ModelErrors(*row) for row in engine.rows(*errors)]
    )


def ended_turns(engine: Engine, calls: Selection, kind: ModelErrorKind | None, offset: int, limit: int) -> EndedTurns:
    """The turns that ended in a model error, latest first."""
    turns = calls.of_model_errors().only("$kind = '' OR model_error = $kind", kind=kind or "")
    [(total,)] = engine.rows(*turns.select("count()", view="traces"))
    page = turns.select(
        "time_ns, trace_id, service, environment, model_error, model_error_message, user_id",
        then=f"ORDER BY time DESC, trace_id LIMIT {limit:d} OFFSET {offset:d}",
        view="traces",
    )
    return EndedTurns(total, offset, [EndedTurn(time_of(time_ns), *row) for time_ns, *row in engine.rows(*page)])
