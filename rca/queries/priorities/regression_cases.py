"""A problem's failing calls as cases to replay against a changed agent, with personal data masked."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from rca.assembly.conversation import conversation
from rca.masking import mask_personal
from rca.model.calls import Message
from rca.queries.calls import JudgedCall, first_calls
from rca.storage.engine import Engine
from rca.storage.selection import Selection
from rca.storage.traces import load_spans


class CaseCall(Struct):
    tool: str
    arguments: Any


class RegressionCase(Struct):
    id: str
    query: str | None
    messages: list[dict[str, Any]]
    """What the model had been sent in this trace when it made the call."""
    call: CaseCall
    error: str | None
    layer: str | None
    fault_type: str | None
    expected: CaseCall | None
    """The call that made up for it, or the tool that feedback named."""


def regression_cases(engine: Engine, failures: Selection, limit: int) -> Iterator[RegressionCase]:
    """The newest first. Calls with the same query and arguments make one case."""
    newest = failures.select(
        "trace_id, call_key", then=f"ORDER BY time DESC LIMIT 1 BY query, arguments LIMIT {limit:d}"
    )
    keys = ["".join(row) for row in engine.rows(*newest)]
    calls = first_calls(engine, failures.only("concat(trace_id, call_key) IN $keys", keys=keys), limit)
    recoveries = _recoveries(engine, calls)
    for call in calls:
        expected = recoveries.get((call.recovered_in or call.trace_id, call.recovered_by))
        yield RegressionCase(
            id=f"{call.trace_id}-{call.call_key}",
            query=mask_personal(call.query),
            messages=[_masked(message) for message in _before(call, conversation(load_spans(engine, call.trace_id)))],
            call=_case_call(call.tool, call.arguments),
            error=mask_personal(call.error_message or call.evidence),
            layer=call.layer,
            fault_type=call.fault_type,
            expected=expected or (CaseCall(call.expected_tool, None) if call.expected_tool else None),
        )


def _recoveries(engine: Engine, calls: list[JudgedCall]) -> dict[tuple[str, str | None], CaseCall]:
    if not (recovered := [call for call in calls if call.recovered_by]):
        return {}
    later = Selection(min(call.time for call in recovered)).only(
        "trace_id IN $traces AND call_key IN $keys",
        traces=[call.recovered_in or call.trace_id for call in recovered],
        keys=[call.recovered_by for call in recovered],
    )
    rows = engine.rows(*later.select("trace_id, call_key, tool, arguments"))
    return {(trace_id, key): _case_call(tool, arguments) for trace_id, key, tool, arguments in rows}


def _before(call: JudgedCall, messages: list[Message]) -> list[Message]:
    own = [index for index, message in enumerate(messages) if message.span_id == call.model_span_id]
    # A model span's reply follows its inputs.
    while own and messages[own[-1]].role == "assistant":
        reply = own.pop()
        if not own:
            return messages[:reply]
    return messages[: own[-1] + 1] if own else []


def _masked(message: Message) -> dict[str, Any]:
    calls = [{"id": each.call_id} | asdict(_case_call(each.tool, each.arguments)) for each in message.tool_calls]
    parts = {"tool_calls": calls, "tool_call_id": message.call_id}
    return {"role": message.role, "content": mask_personal(message.text)} | {
        name: value for name, value in parts.items() if value
    }


def _case_call(tool: str, arguments: str | None) -> CaseCall:
    masked = mask_personal(arguments)
    with suppress(msgspec.DecodeError, RecursionError):
        return CaseCall(tool, msgspec.json.decode(masked or ""))
    return CaseCall(tool, masked)
