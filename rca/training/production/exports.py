"""Streams rewards, triplets and argument pairs out of the stored calls."""

import itertools
from collections.abc import Iterator, Sequence
from datetime import timedelta

import msgspec

from rca.contracts.book import ContractBook
from rca.model.deployment import Deployment
from rca.model.rows import CallRow
from rca.model.taxonomy import USER
from rca.model.text import json_object
from rca.model.time import clamped, time_of
from rca.storage.engine import Engine
from rca.storage.measures import GUESSED
from rca.storage.rollups.builds import rolled_up
from rca.storage.selection import BY_DEPLOYMENT, Selection, attribute
from rca.storage.sql import sql
from rca.training.production.mining import argument_pairs, wrong_choices
from rca.training.production.reviews import ReviewQueue, apply_reviews
from rca.training.production.rewards import Reward, ScoredCall, reward
from rca.training.production.settings import TrainingSettings, Weights
from rca.training.production.task_tree import TaskTree
from rca.training.quality import for_review, note_contradictions, screen
from rca.training.records import ArgumentPair, Tool, Triplet

# How far outside the range the other calls of a trace are looked for.
_TRACE_MARGIN = timedelta(days=1)
FAILURES_A_REVIEW = 10_000
_TRACES_A_QUERY = 1000

# An outage or a bad value from the user says nothing about what the model should have chosen or written.
_MAY_TEACH = (
    f"failed AND NOT {GUESSED} AND layer NOT IN ('external', 'input') AND fault_type NOT IN ('timeout', 'unavailable')"
)


def rewards(engine: Engine, period: Selection, weights: Weights, trees: Sequence[TaskTree] = ()) -> Iterator[Reward]:
    columns = """trace_id, call_key, tool, outcome, layer, basis, schema_score, task_success, check_warning, time,
        repeat_of, position,
        toBool(if(notEmpty(candidates) AND tool != '', has(candidates, tool), NULL)) AS among_candidates"""
    source = period.select(columns)
    if trees:
        # A task tree is scored on the whole trace, whichever call finished each sub-task.
        tools = [subtask.tool for tree in trees for subtask in tree.subtasks if subtask.tool]
        finishing = _around(period).only("notEmpty(subtasks) OR has($tools, tool)", tools=tools)
        source = sql(
            "SELECT * FROM ($calls) AS scored LEFT JOIN ($progress) AS progress USING trace_id",
            calls=period.select(columns, "$intent AS intent", intent=attribute("rca.intent")),
            progress=finishing.select(
                "groupUniqArrayArray(subtasks) AS finished_subtasks",
                f"groupUniqArrayIf(toString(tool), outcome = 'ok' AND NOT {GUESSED}) AS succeeded_tools",
                by=["trace_id"],
            ),
        )
    query = sql("SELECT * EXCEPT (time, position) FROM ($source) ORDER BY time, trace_id, position", source=source)
    for row in engine.stream(*query):
        yield reward(msgspec.convert(row, ScoredCall, strict=False), weights, trees)


def triplets(engine: Engine, period: Selection, contracts: ContractBook) -> Iterator[Triplet]:
    definitions = _Definitions(engine, period, contracts)
    found = (one for calls in _traces(engine, period) for one in wrong_choices(calls, definitions.find))
    yield from screen(triplet for call, triplet in found if _holds(period, call))


def reviewed_triplets(engine: Engine, period: Selection, contracts: ContractBook, queue: ReviewQueue) -> list[Triplet]:
    return note_contradictions(list(apply_reviews(triplets(engine, period, contracts), queue.find())))


def withdraw_unfounded(engine: Engine, contracts: ContractBook, queue: ReviewQueue, only_id: str = "") -> None:
    """Take out of the queue the triplets that their traces no longer give, as when a correction was taken back.

    A triplet from a file, whose trace is not stored here, stays.
    """
    waiting = [
        one.triplet for one in queue.find("pending") if one.triplet.metadata.trace_id and only_id in ("", one.id)
    ]
    for first in range(0, len(waiting), _TRACES_A_QUERY):
        batch = waiting[first : first + _TRACES_A_QUERY]
        calls = Selection().only("trace_id IN $ids", ids=[one.metadata.trace_id for one in batch])
        stored = {trace_id for (trace_id,) in engine.rows(*calls.select(by=["trace_id"]))}
        founded = {one.id for one in triplets(engine, calls, contracts)}
        queue.withdraw(one.id for one in batch if one.metadata.trace_id in stored and one.id not in founded)


def queue_for_review(
    engine: Engine, period: Selection, contracts: ContractBook, queue: ReviewQueue, settings: TrainingSettings
) -> int:
    """Add the period's disagreements and its sample to the queue. Doing it again changes nothing."""
    withdraw_unfounded(engine, contracts, queue)
    return queue.add(for_review(latest_triplets(engine, period, contracts), settings.seed, settings.review_share))


def latest_triplets(engine: Engine, period: Selection, contracts: ContractBook) -> Iterator[Triplet]:
    """Someone is waiting and the triplets are compared in memory, so only the period's latest failures are mined."""
    period, oldest = rolled_up(engine, period), f"ORDER BY time DESC LIMIT 1 OFFSET {FAILURES_A_REVIEW - 1}"
    for (time_ns,) in engine.rows(*period.only(_MAY_TEACH).select("time_ns", then=oldest)):
        period = period.between(time_of(time_ns), period.end)
    return triplets(engine, period, contracts)


def pairs(engine: Engine, period: Selection, contracts: ContractBook) -> Iterator[ArgumentPair]:
    definitions = _Definitions(engine, period, contracts)
    seen: set[str] = set()
    for calls in _traces(engine, period):
        for call, pair in argument_pairs(calls, definitions.find):
            if _holds(period, call) and pair.id not in seen:
                seen.add(pair.id)
                yield pair


def _holds(period: Selection, call: CallRow) -> bool:
    """A trace is read whole, so some of its calls may be from another time or another service."""
    return period.start <= time_of(call.time_ns) < period.end and period.allows(_attributes(call))


def _attributes(call: CallRow) -> dict[str, str]:
    return msgspec.json.decode(call.dimensions, type=dict[str, str]) | {USER: call.user_id}


def _around(period: Selection) -> Selection:
    return Selection(clamped(period.start) - _TRACE_MARGIN, clamped(period.end) + _TRACE_MARGIN)


def _teaching(period: Selection) -> Selection:
    """Every call of the traces that have, in the period, a failure that a model could learn from."""
    return _around(period).only("trace_id GLOBAL IN ($traces)", traces=period.only(_MAY_TEACH).select("trace_id"))


def _traces(engine: Engine, period: Selection) -> Iterator[list[CallRow]]:
    query = _teaching(period).select(*CallRow.__struct_fields__, then="ORDER BY trace_id, position")
    rows = (msgspec.convert(row, CallRow, strict=False) for row in engine.stream(*query))
    for _, calls in itertools.groupby(rows, key=lambda call: call.trace_id):
        yield list(calls)


class _Definitions:
    """Finds a tool's definition: the one offered with the call, else the registered one, else its service's last."""

    def __init__(self, engine: Engine, period: Selection, contracts: ContractBook) -> None:
        self._contracts = contracts
        self._offered: dict[tuple[str, str], tuple[str, str]] = {}
        self._latest: dict[tuple[Deployment, str], tuple[str, str]] = {}
        self._latest_in_service: dict[tuple[str, str], tuple[str, str]] = {}
        described = Selection().only("description != '' OR input_schema != ''")
        query = described.select(
            "groupUniqArrayIf(offer_id, offer_id GLOBAL IN ($offers))",
            by=[*BY_DEPLOYMENT, "tool", "description", "input_schema"],
            then="ORDER BY max(time), description, input_schema",
            view="definitions",
            offers=_teaching(period).select("offer_id"),
        )
        for service, environment, tool, description, schema, offers in engine.rows(*query):
            self._latest[Deployment(service, environment), tool] = description, schema
            self._latest_in_service[service, tool] = description, schema
            self._offered |= {(offer, tool): (description, schema) for offer in offers}

    def find(self, call: CallRow, name: str) -> Tool:
        deployment = Deployment.of(_attributes(call))
        contract = self._contracts.at(name, call.time_ns, deployment)
        sources = [
            self._offered.get((call.offer_id, name), ("", "")),
            (contract.description, contract.input_schema),
            self._latest.get((deployment, name), ("", "")),
            self._latest_in_service.get((deployment.service, name), ("", "")),
        ]
        description, schema = (next(filter(None, field), "") for field in zip(*sources, strict=True))
        return Tool(name, description, json_object(schema) or {})
