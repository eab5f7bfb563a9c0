"""The stages of a call as the trace page shows them: routing, the model's choice, execution and the answer."""

from typing import Literal

import msgspec
from msgspec import Struct

from rca.contracts.book import NO_CONTRACT, ContractBook
from rca.model.calls import Call, Decision
from rca.queries.answers import answers_by_call
from rca.queries.calls import JudgedCall
from rca.queries.lookups.traces import LaterTurn, TraceReading

Stage = Literal["query", "routing", "choice", "execution"]
_STAGE_OF_LAYER: dict[str | None, Stage] = {"routing": "routing", "llm": "choice", "input": "query"}


class RuleResult(Struct):
    rule: str
    result: str = ""
    reason: str = ""


class RoutedTool(Struct):
    name: str
    similarity: float | None = None
    weight: float | None = None
    score: float | None = None
    status: str = ""
    notes: list[str] = []
    rules: list[RuleResult] = []


class RuleInForce(Struct):
    name: str
    fired: bool = False
    reason: str = ""


class RoutingReport(Struct):
    """`rca.routing.report`, as the SDK's router writes it."""

    tools: list[RoutedTool] = []
    rules: list[RuleInForce] = []
    problems: list[str] = []
    risk: float | None = None


class Routing(Struct):
    decision: Decision
    report: RoutingReport


class StagedCall(Struct):
    call: JudgedCall
    recorded: Call | None
    """None while a late span is still being attributed."""
    at_fault: Stage | None
    routing: Routing | None
    input_schema: str
    output_schema: str
    answer: str
    """What the assistant next said to the user."""


def staged_calls(reading: TraceReading, calls: list[JudgedCall], contracts: ContractBook) -> list[StagedCall]:
    recorded = {call.call_key: call for call in reading.assembled.calls}
    answers = answers_by_call(reading.trace.calls, reading.messages)
    staged = [_staged(call, recorded.get(call.call_key), contracts, answers[call.call_key]) for call in calls]
    for one in staged:
        if later := reading.later_turns.get(one.call.answered_in or ""):
            _add_later_turn(one, later)
    return staged


def _add_later_turn(staged: StagedCall, later: LaterTurn) -> None:
    ran = next((call for call in later.calls if call.span_id and call.span_id == staged.call.span_id), None)
    if staged.recorded is not None:
        errors, upstream = (ran.errors, ran.upstream) if ran else ((), staged.recorded.upstream)
        staged.recorded = msgspec.structs.replace(staged.recorded, errors=errors, upstream=upstream)
    # The later trace's history repeats earlier turns, and what the model newly said comes last.
    last = later.messages[-1] if later.messages else None
    staged.answer = last.text if last and last.role == "assistant" and not last.tool_calls else ""


def unused_routings(reading: TraceReading, most: int) -> list[Routing]:
    """The first decisions after which the model called nothing."""
    used = {call.decision.span_id for call in reading.assembled.calls if call.decision}
    unused = [decision for decision in reading.assembled.decisions if decision.span_id not in used]
    return [_routing(decision) for decision in unused[:most]]


def _staged(call: JudgedCall, recorded: Call | None, contracts: ContractBook, answer: str) -> StagedCall:
    contract = contracts.at(call.tool, recorded.time_ns, recorded.deployment) if recorded else NO_CONTRACT
    definition = recorded.definition if recorded else None
    return StagedCall(
        call=call,
        recorded=recorded,
        at_fault=_STAGE_OF_LAYER.get(call.layer, "execution") if call.failed else None,
        routing=_routing(recorded.decision) if recorded and recorded.decision else None,
        input_schema=(definition and definition.input_schema) or contract.input_schema,
        output_schema=(definition and definition.output_schema) or contract.output_schema,
        answer=answer,
    )


def _routing(decision: Decision) -> Routing:
    try:
        return Routing(decision, msgspec.json.decode(decision.report, type=RoutingReport))
    except (msgspec.DecodeError, RecursionError):
        # Any router may write the attribute; the page shows another shape as plain text.
        return Routing(decision, RoutingReport())
