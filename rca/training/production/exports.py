"""Streams rewards, triplets, argument pairs and examples out of the stored calls."""

import itertools
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

import msgspec
from msgspec import Struct

from rca.contracts.book import ContractBook
from rca.masking import mask_personal
from rca.model.errors import BadInput
from rca.model.rows import CallRow
from rca.model.spans import CUT
from rca.model.time import END_OF_TIME, EPOCH, clamped, time_of
from rca.storage.engine import Engine
from rca.training.production.mining import argument_pairs, wrong_choices
from rca.training.production.reviews import ReviewQueue
from rca.training.production.rewards import Reward, ScoredCall, reward
from rca.training.production.settings import TrainingSettings, Weights
from rca.training.production.task_tree import TaskTree
from rca.training.quality import for_review, screen
from rca.training.records import ArgumentPair, Tool, Triplet
from rca.training.solvers import Examples

# How far outside the range the other calls of a trace are looked for.
_TRACE_MARGIN = timedelta(days=1)
_LONGEST_EXAMPLE = 1000
FAILURES_A_REVIEW = 10_000

_IN_RANGE = "time >= {start:DateTime64(9,'UTC')} AND time < {end:DateTime64(9,'UTC')}"
_NEAR_RANGE = "time >= {near_start:DateTime64(9,'UTC')} AND time < {near_end:DateTime64(9,'UTC')}"
_NO_OUTAGE = f"{_IN_RANGE} AND failed AND layer != 'external' AND fault_type NOT IN ('timeout', 'unavailable')"
_MAY_TEACH = f"{_NEAR_RANGE} AND trace_id GLOBAL IN (SELECT trace_id FROM calls WHERE {_NO_OUTAGE})"


class Period(Struct, frozen=True):
    start: datetime
    end: datetime

    @classmethod
    def between(cls, start: datetime | None, end: datetime | None) -> "Period":
        """An end that is left out is open."""
        if start and end and start > end:
            raise BadInput("`from` is after `to`. Swap them.")
        return cls(clamped(start or EPOCH), clamped(end or END_OF_TIME))

    def parameters(self) -> dict[str, Any]:
        near_start = max(self.start - _TRACE_MARGIN, EPOCH)
        return {"start": self.start, "end": self.end, "near_start": near_start, "near_end": self.end + _TRACE_MARGIN}

    def holds(self, call: CallRow) -> bool:
        return self.start <= time_of(call.time_ns) < self.end


def rewards(engine: Engine, period: Period, weights: Weights, trees: Sequence[TaskTree] = ()) -> Iterator[Reward]:
    # A task tree is scored on the whole trace, whichever call finished each sub-task.
    progress_columns = ", JSONExtractString(dimensions, 'rca.intent') AS intent, finished_subtasks, succeeded_tools"
    progress = f"""
        LEFT JOIN (
            SELECT trace_id, groupUniqArrayArray(subtasks) AS finished_subtasks,
                groupUniqArrayIf(toString(tool), outcome = 'ok') AS succeeded_tools
            FROM calls WHERE {_NEAR_RANGE} AND (notEmpty(subtasks) OR has({{tools:Array(String)}}, tool))
            GROUP BY trace_id
        ) AS progress USING trace_id"""
    sql = f"""
        SELECT trace_id, call_key, tool, outcome, layer, schema_score, task_success,
            toBool(if(notEmpty(candidates) AND tool != '', has(candidates, tool), NULL)) AS among_candidates,
            toBool(arrayExists(warning -> startsWith(warning, 'check '), warnings)) AS business_warning
            {progress_columns if trees else ""}
        FROM calls {progress if trees else ""}
        WHERE {_IN_RANGE} ORDER BY time, trace_id, position"""
    tools = [subtask.tool for tree in trees for subtask in tree.subtasks if subtask.tool]
    for row in engine.stream(sql, period.parameters() | {"tools": tools}):
        yield reward(msgspec.convert(row, ScoredCall, strict=False), weights, trees)


def triplets(engine: Engine, period: Period, contracts: ContractBook) -> Iterator[Triplet]:
    definitions = _Definitions(engine, period, contracts)
    found = (one for calls in _traces(engine, period) for one in wrong_choices(calls, definitions.find))
    yield from screen(triplet for call, triplet in found if period.holds(call))


def queue_for_review(
    engine: Engine, period: Period, contracts: ContractBook, queue: ReviewQueue, settings: TrainingSettings
) -> int:
    """Add the period's disagreements and its sample to the queue. Doing it again changes nothing.

    Someone is waiting and the triplets are compared in memory, so only the period's latest failures are mined.
    """
    sql = f"SELECT time_ns FROM calls WHERE {_NO_OUTAGE} ORDER BY time DESC LIMIT 1 OFFSET {FAILURES_A_REVIEW - 1}"
    for (time_ns,) in engine.rows(sql, period.parameters()):
        period = Period(time_of(time_ns), period.end)
    return queue.add(for_review(triplets(engine, period, contracts), settings.seed, settings.review_share))


def pairs(engine: Engine, period: Period, contracts: ContractBook) -> Iterator[ArgumentPair]:
    definitions = _Definitions(engine, period, contracts)
    seen: set[str] = set()
    for calls in _traces(engine, period):
        for call, pair in argument_pairs(calls, definitions.find):
            if period.holds(call) and pair.id not in seen:
                seen.add(pair.id)
                yield pair


def examples(engine: Engine, period: Period, limit: int) -> Examples:
    """For each tool, the most frequent queries that feedback confirms it for. A clean run alone confirms nothing."""
    sql = f"""
        SELECT if(expected_tool != '', toString(expected_tool), toString(tool)) AS confirmed, query FROM calls
        WHERE {_IN_RANGE} AND query != '' AND lengthUTF8(query) <= {_LONGEST_EXAMPLE} AND confirmed != ''
            AND (expected_tool != '' OR (outcome = 'ok' AND ifNull(task_success, false)))
        GROUP BY confirmed, query ORDER BY confirmed, count() DESC, max(time) DESC, query
        LIMIT {{limit:UInt32}} BY confirmed"""
    found: dict[str, dict[str, None]] = {}
    for tool, query in engine.rows(sql, period.parameters() | {"limit": limit}):
        if not query.endswith(CUT):
            found.setdefault(tool, {})[mask_personal(query)] = None
    return Examples({tool: list(queries) for tool, queries in found.items()})


def _traces(engine: Engine, period: Period) -> Iterator[list[CallRow]]:
    sql = f"SELECT {', '.join(CallRow.__struct_fields__)} FROM calls WHERE {_MAY_TEACH} ORDER BY trace_id, position"
    rows = (msgspec.convert(row, CallRow, strict=False) for row in engine.stream(sql, period.parameters()))
    for _, calls in itertools.groupby(rows, key=lambda call: call.trace_id):
        yield list(calls)


class _Definitions:
    """A tool as it was offered with the call, else as registered, else as last seen."""

    def __init__(self, engine: Engine, period: Period, contracts: ContractBook) -> None:
        self._contracts = contracts
        self._offered: dict[tuple[str, str], tuple[str, str]] = {}
        self._latest: dict[str, tuple[str, str]] = {}
        sql = f"""
            SELECT tool, description, input_schema,
                groupUniqArrayIf(offer_id, offer_id GLOBAL IN (SELECT offer_id FROM calls WHERE {_MAY_TEACH}))
            FROM definitions WHERE description != '' OR input_schema != ''
            GROUP BY tool, description, input_schema ORDER BY max(time), description, input_schema"""
        for tool, description, schema, offers in engine.rows(sql, period.parameters()):
            self._latest[tool] = description, schema
            self._offered |= {(offer, tool): self._latest[tool] for offer in offers}

    def find(self, call: CallRow, name: str) -> Tool:
        contract = self._contracts.at(name, call.time_ns)
        sources = [
            self._offered.get((call.offer_id, name), ("", "")),
            (contract.description, contract.input_schema),
            self._latest.get(name, ("", "")),
        ]
        description, schema = (next(filter(None, field), "") for field in zip(*sources, strict=True))
        try:
            return Tool(name, description, msgspec.json.decode(schema, type=dict[str, Any]))
        except msgspec.DecodeError:
            return Tool(name, description)
