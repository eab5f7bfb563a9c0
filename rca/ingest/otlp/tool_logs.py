"""Gives a tool span to each call that Codex, Gemini CLI or Claude Code reports in one log record as it ends."""

from hashlib import blake2b
from typing import Any

import msgspec

from rca.assembly.content.values import as_name, as_object
from rca.ingest.otlp.log_records import LogRecord
from rca.ingest.otlp.values import storable_times
from rca.model.spans import FROM_LOG, STATUS_ERROR, STATUS_OK, Span

_SENDERS = ("codex", "gemini", "claude")
_EVENTS = ("codex.tool_result", "gemini_cli.tool_call", "claude_code.tool_result")
_ATTRIBUTES = {
    "gen_ai.tool.name": ("tool_name", "function_name"),
    "gen_ai.tool.call.id": ("call_id", "tool_use_id"),
    "gen_ai.tool.call.arguments": ("arguments", "function_args", "tool_input"),
    "gen_ai.tool.call.result": ("output",),
    "gen_ai.request.model": ("model",),
    "error.type": ("error_type",),
    "session.id": ("session.id", "conversation.id"),
    "user.id": ("user.id", "user.account_id", "installation.id"),
    "prompt.id": ("prompt.id", "prompt_id"),
}
"""Each of our names, with the senders' names for it. Nothing else is kept, so the user's email address is not."""
_HOUR_NS = 3600 * 10**9


def logs_tool_calls(resource: dict[str, Any], scope: str) -> bool:
    """Whether records from this source are worth reading even if they name no trace."""
    source = f"{resource.get('service.name')} {scope}".lower()
    return any(sender in source for sender in _SENDERS)


def tool_span(record: LogRecord) -> Span | None:
    found = record.attributes
    event = next((name for name in (found.get("event.name"), record.event_name, record.body) if name in _EVENTS), None)
    # Claude Code names a trace only when it also sends spans, which say more.
    if event is None or (record.trace_id and event.startswith("claude_code")):
        return None
    attributes: dict[str, Any] = {"gen_ai.operation.name": "execute_tool", FROM_LOG: event}
    for ours, names in _ATTRIBUTES.items():
        if value := next(filter(None, map(found.get, names)), None):
            attributes[ours] = value
    duration = str(found.get("duration_ms")).partition(".")[0]
    took_ns = int(duration) * 10**6 if duration.isdecimal() and len(duration) < 10 else 0
    start_ns, end_ns = storable_times(max(record.time_ns - took_ns, 0), record.time_ns)
    # Codex does not say which prompt a call belongs to, so each hour of a conversation is a trace.
    turn = attributes.get("session.id"), attributes.get("prompt.id") or record.time_ns // _HOUR_NS
    failed = found.get("success") in (False, "false")
    return Span(
        record.trace_id or _digest(turn, 16),
        _digest([record.time_ns, found], 8),
        record.span_id if record.trace_id else "",
        f"execute_tool {attributes.get('gen_ai.tool.name', '')}",
        start_ns=start_ns,
        end_ns=end_ns,
        status=STATUS_ERROR if failed else STATUS_OK,
        status_message=_reason(found) if failed else "",
        attributes=attributes,
        resource=record.resource,
        scope=event,
    )


def join_to_its_record(span: Span) -> None:
    """Gemini CLI's record of a call names no trace if the call's span has no parent, so both go in the prompt's."""
    found = span.attributes
    is_alone = found.get("gen_ai.agent.name") == "gemini-cli" and not span.parent_span_id
    if is_alone and (prompt := as_name(as_object(found.get("gen_ai.input.messages")).get("prompt_id"))):
        span.trace_id = _digest((found.get("gen_ai.conversation.id") or span.resource.get("session.id"), prompt), 16)


def _reason(found: dict[str, Any]) -> str:
    if found.get("decision") == "reject":
        return "The tool call was rejected."
    if "function_name" in found and not found.get("error"):
        # Gemini CLI gives every failure an error, so a call without one was cancelled.
        return "Tool call was interrupted by the user."
    return str(found.get("error") or "")


def _digest(value: Any, size: int) -> str:
    return blake2b(msgspec.json.encode(value, order="sorted"), digest_size=size).hexdigest()
