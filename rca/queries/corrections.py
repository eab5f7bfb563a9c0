"""Corrections as readers see them, and what correcting a call would do."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa
from msgspec import Struct

from rca.contracts.registry import ContractRegistry
from rca.model.calls import Correction, Likeness, Trace, Verdict
from rca.model.deployment import SERVICE, Deployment
from rca.model.errors import NotFound
from rca.queries.calls import JudgedCall
from rca.queries.lookups.traces import TraceReading, read_trace
from rca.storage.engine import Engine
from rca.storage.measures import Measure
from rca.storage.selection import Selection
from rca.storage.state.corrections import SavedCorrection, calls_like, saved_corrections
from rca.training.production.exports import triplets
from rca.verdicts.teaching.likeness import likeness_of

_NEARBY = timedelta(days=7)
_MOST_TOOLS = 2000


class ListedCorrection(Struct):
    trace_id: str
    call_key: str
    saved_at: datetime
    service: str
    environment: str
    tool: str
    outcome: str
    layer: str | None
    fault_type: str | None
    expected_tool: str | None
    note: str
    original: Verdict | None
    """Null for a correction that version 0.1.0 saved, which has no tool, service or environment either."""
    all_like_it: bool
    template: str | None


class Reach(Struct):
    """The other stored calls that `all_like_it` covers."""

    template: str
    calls: int
    failures: int


class ToolChoices(Struct):
    """The tools that a correction may name as the right one."""

    of_trace: list[str]
    others: list[str]


class CorrectionForm(Struct):
    saved: ListedCorrection | None
    like: Likeness | None
    gives_triplet: bool


def list_corrections(state: sa.Engine, where: Selection) -> list[ListedCorrection]:
    return [_listed(saved) for saved in corrections_within(state, where)]


def corrections_within(state: sa.Engine, where: Selection) -> list[SavedCorrection]:
    """One that covers all calls like its own is in every environment of its service."""
    return [saved for saved in saved_corrections(state) if _is_within(saved.correction, where)]


def _is_within(correction: Correction, where: Selection) -> bool:
    place = correction.deployment
    if correction.like is not None and place.service:
        return where.narrowing(Deployment(place.service)) is not None
    return where.allows(place.where)


def _listed(saved: SavedCorrection) -> ListedCorrection:
    own = saved.correction
    return ListedCorrection(
        own.trace_id,
        own.call_key,
        saved.saved_at,
        own.deployment.service,
        own.deployment.environment,
        own.tool,
        own.outcome,
        own.layer,
        own.fault_type,
        own.expected_tool or None,
        own.note,
        own.original,
        all_like_it=own.like is not None,
        template=own.like.template if own.like else None,
    )


def call_in(reading: TraceReading, call_key: str) -> JudgedCall:
    renamed = (call.call_key for call in reading.assembled.calls if call_key in call.former_keys)
    by_key = {call.call_key: call for call in reading.trace.calls}
    if found := by_key.get(call_key) or by_key.get(next(renamed, "")):
        return found
    raise NotFound(f"Trace {reading.trace.trace_id} has no call {call_key[:80]!r}. Use a `call_key` of its calls.")


def keys_of(trace: Trace, call_key: str) -> tuple[str, ...]:
    """The call's key, and those that it had before late spans arrived and that no other call has now."""
    former = next((call.former_keys for call in trace.calls if call.call_key == call_key), ())
    return call_key, *(key for key in former if all(call.call_key != key for call in trace.calls))


def saved_for(saved: Sequence[SavedCorrection], keys: Sequence[str]) -> SavedCorrection | None:
    return next((each for each in saved if each.correction.call_key in keys), None)


def likeness(call: JudgedCall) -> Likeness | None:
    # A failure with no error text is stored with a template that was made up from its rule.
    template = call.error_template if call.error_message or call.error_type else None
    return likeness_of(Deployment.of(call.dimensions).service, call.tool, template or "", call.arguments, call.result)


def find_reach(engine: Engine, trace_id: str, call_key: str) -> Reach:
    call = call_in(read_trace(engine, trace_id), call_key)
    if (like := likeness(call)) is None:
        return Reach("", 0, 0)
    others = calls_like(like).only("trace_id != $trace OR call_key != $key", trace=call.trace_id, key=call.call_key)
    [(calls, failures)] = engine.rows(*others.select(Measure.CALLS, Measure.FAILURES))
    return Reach(like.template, calls, failures)


def tool_choices(engine: Engine, contracts: ContractRegistry, reading: TraceReading) -> ToolChoices:
    """A tool that the router left out is not in the trace, so the service's other tools are listed too."""
    calls, began = reading.trace.calls, reading.trace.start_time
    own = {name for call in calls for name in (call.expected_tool, *call.candidates)}
    # The model may have made up the name of a tool that it called.
    own |= {call.tool for call in calls if not call.candidates or not call.failed}
    own |= {name for call in reading.assembled.calls if call.offer for name in call.offer.tools}
    own |= {name for decision in reading.assembled.decisions for name in (*decision.candidates, *decision.blocked)}
    others = set(contracts.histories())
    for service in {Deployment.of(call.dimensions).service for call in calls}:
        nearby = Selection(began - _NEARBY, began + _NEARBY, where={SERVICE: service})
        for query in (
            nearby.select(by=["tool"], then=f"LIMIT {_MOST_TOOLS}", view="definition_rows"),
            nearby.only("outcome = 'ok'").select(by=["tool"], then=f"LIMIT {_MOST_TOOLS}", view="call_rows"),
        ):
            others.update(name for (name,) in engine.rows(*query))
    return ToolChoices(sorted(filter(None, own)), sorted(filter(None, others - own)))


def correction_forms(
    engine: Engine, state: sa.Engine, contracts: ContractRegistry, reading: TraceReading, calls: list[JudgedCall]
) -> dict[str, CorrectionForm]:
    """By call key."""
    saved = saved_corrections(state, reading.trace.trace_id)
    taught: set[str] = set()
    if calls and any(each.correction.expected_tool for each in saved):
        times = [call.time for call in reading.trace.calls]
        period = Selection(min(times), max(times) + timedelta(seconds=1))
        period = period.only("trace_id = $trace", trace=reading.trace.trace_id)
        taught = {triplet.metadata.origin for triplet in triplets(engine, period, contracts.book())}
    forms = {}
    for call in calls:
        own = saved_for(saved, keys_of(reading.assembled, call.call_key)) if saved else None
        forms[call.call_key] = CorrectionForm(_listed(own) if own else None, likeness(call), call.call_key in taught)
    return forms
