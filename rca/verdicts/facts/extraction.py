"""From an assembled trace to the facts that rules judge."""

import hashlib
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import msgspec
import re2

from rca.contracts.book import NO_CONTRACT, Contract, ContractBook
from rca.contracts.shapes import shape_of
from rca.model.calls import Call, Correction, Feedback, Message, Offer, Trace
from rca.model.spans import CUT
from rca.verdicts.facts.choices import note_feedback, note_routing
from rca.verdicts.facts.contracts import NO_MATCH, note_arguments, note_result, note_unfinished_arguments
from rca.verdicts.facts.corrections import apply_corrections
from rca.verdicts.facts.errors import note_error, note_upstream
from rca.verdicts.facts.interruptions import note_interruption
from rca.verdicts.facts.origins import note_origins
from rca.verdicts.facts.record import Facts
from rca.verdicts.results.programs import command_in, found_nothing
from rca.verdicts.results.purpose import purpose_of
from rca.verdicts.results.silent_failures import error_in_result
from rca.verdicts.results.text import Asked, ResultError
from rca.verdicts.results.values import read

_MAX_OFFERS = 1024
# The SDK flags these itself. The result is still the tool's own, and its shape is what drift is found in.
_RESULT_REJECTIONS = ("rca.invalid_output", "rca.check_failed")

_encode_sorted = msgspec.json.Encoder(order="sorted").encode
# Keyed by identity, since equal offers are one object. Holding the offer keeps its id from being reused.
_offers: dict[int, tuple[Offer, str, list[str]]] = {}


def extract(
    trace: Trace,
    contracts: ContractBook,
    feedback: Sequence[Feedback] = (),
    corrections: Sequence[Correction] = (),
    read_messages: Callable[[], list[Message]] = list,
) -> list[Facts]:
    """One record a call, in order. Feedback and corrections come oldest first. Few traces need their messages."""
    rows = [
        _facts_of(trace.trace_id, position, call, contracts.at(call.tool, call.time_ns, call.deployment))
        for position, call in enumerate(trace.calls)
    ]
    note_origins(rows, read_messages)
    if rows and (feedback or trace.expected_tool or trace.task_success is not None):
        note_feedback(rows, trace, feedback)
    if corrections:
        apply_corrections(rows, trace, corrections)
    return rows


def offer_id(offer: Offer | None) -> str:
    return "" if offer is None else _described(offer)[1]


def _described(offer: Offer) -> tuple[Offer, str, list[str]]:
    known = _offers.get(id(offer))
    if known is None:
        if len(_offers) >= _MAX_OFFERS:
            _offers.clear()
        digest = hashlib.blake2b(_encode_sorted(offer.tools), digest_size=8).hexdigest()
        known = _offers[id(offer)] = offer, digest, list(offer.tools) if offer.complete else []
    return known


def _facts_of(trace_id: str, position: int, call: Call, contract: Contract) -> Facts:
    facts = Facts(
        trace_id,
        call.call_key,
        call.time_ns,
        call.tool,
        position,
        call.turn,
        call.call_id,
        call.span_id,
        call.model_span_id,
        call.duration_ms,
        call.user_id,
        call.session_id,
        _encode_sorted(call.dimensions).decode(),
        call.query,
        call.arguments,
        call.result,
        call.result_cut,
        outcome="ok" if call.ended else "unknown",
        input_token_share=call.input_token_share,
        output_token_share=call.output_token_share,
        cost_share=call.cost_share,
        ended=call.ended,
        has_arguments=call.arguments is not None,
        has_result=call.result is not None,
    )
    if (offer := call.offer) is not None:
        _, facts.offer_id, facts.candidates = _described(offer)
        if call.tool in offer.tools:
            facts.offered = "yes"
        elif facts.candidates and call.tool:
            facts.offered = "no"
    if call.decision is not None:
        note_routing(facts, call, call.decision)
    if call.upstream:
        note_upstream(facts, call.upstream)

    definition = call.definition
    arguments = note_arguments(facts, call, (definition and definition.input_schema) or contract.input_schema)
    _note_ending(facts, call, contract, arguments, (definition and definition.output_schema) or contract.output_schema)
    if facts.errored or not call.ended:
        note_unfinished_arguments(facts, call)
    if contract is not NO_CONTRACT and contract.timeout_ms and (call.duration_ms or 0) > contract.timeout_ms:
        facts.past_deadline = True
        if not facts.errored:
            facts.warnings.append(
                f"slower than its deadline: {call.duration_ms:g} ms against {contract.timeout_ms:g} ms"
            )
    if call.attributes:
        _note_reported(facts, call.attributes)
    if call.ended and not facts.errored:
        _warn_of_near_misses(facts)
    if facts.upstream_state == "failed":
        facts.upstream_failed = facts.errored or not facts.has_result or bool(facts.result_problem)
    elif facts.upstream_state == "bypassed":
        facts.upstream_failed = facts.errored
    facts.suspect = bool(
        facts.errored
        or facts.result_problem
        or facts.failed_check
        or facts.arguments_state == "malformed"
        or facts.upstream_failed
        or facts.offered == "no"
        or facts.routed in ("blocked", "outside")
    )
    note_interruption(facts, call)
    return facts


def _note_ending(facts: Facts, call: Call, contract: Contract, arguments: Any, output_schema: str) -> None:
    asked = Asked(purpose_of(call.tool, arguments), arguments, call.arguments or "", facts.upstream_state == "failed")
    facts.runs_code = asked.purpose.runs_code
    text = call.result
    returned, value, form = None, None, "partial"
    if text is not None:
        value, form = read(text)
        returned = _returned_error(text, value, asked, contract)
    # Runners flag every exit code but 0, so this outranks the flag.
    if returned and facts.runs_code and found_nothing(command_in(arguments), returned.exit_code, returned.message):
        return
    if call.errors or returned is not None:
        note_error(facts, call, returned, arguments)
        if output_schema:
            facts.schema_score = NO_MATCH
        if returned is not None or any(error.type not in _RESULT_REJECTIONS for error in call.errors):
            return
    if text is not None and form != "partial":
        if form != "text" and isinstance(value, dict | list) and not call.result_cut:
            facts.result_shape = shape_of(value)
        if (output_schema or contract.checks) and not call.result_cut and not text.endswith(CUT):
            note_result(facts, text, value, output_schema, contract)


def _returned_error(text: str, value: Any, asked: Asked, contract: Contract) -> ResultError | None:
    if contract.success_pattern and _pattern(contract.success_pattern).search(text):
        return None
    if contract.failure_pattern and _pattern(contract.failure_pattern).search(text):
        return ResultError("contract", text)
    return error_in_result(value, asked) if contract.detect_errors else None


@lru_cache(maxsize=1024)
def _pattern(pattern: str) -> Any:
    return re2.compile(pattern)


def _note_reported(facts: Facts, attributes: dict[str, Any]) -> None:
    """What a tool's own span says beyond its error, as the SDK records it."""
    if isinstance(warned := attributes.get("rca.check.warnings"), list | tuple):
        for name in warned:
            facts.check_warning = True
            if not any(warning.startswith(f"check {name}:") for warning in facts.warnings):
                facts.warnings.append(f"check {name}: not met")
    if facts.errored:
        facts.offending_field = facts.offending_field or str(attributes.get("rca.error.field", ""))
        status = attributes.get("http.response.status_code")
        if isinstance(status, int) and 400 <= status < 600:
            facts.error_status = status


def _warn_of_near_misses(facts: Facts) -> None:
    if facts.arguments_state in ("invalid", "loose"):
        facts.warnings.append(f"ran although its arguments break the input schema: {facts.arguments_problem}")
    if facts.has_result and facts.upstream_state in ("failed", "bypassed"):
        answer = facts.upstream_status or facts.upstream_error or "no answer"
        facts.warnings.append(f"returned a result although an upstream request failed: {answer}")
