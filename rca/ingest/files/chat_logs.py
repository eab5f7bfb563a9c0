"""Turns an OpenAI-style chat log, which has no ids and often no times, into the spans of one trace."""

import hashlib
import time
from collections import Counter, defaultdict, deque
from datetime import UTC, datetime
from typing import Any, ClassVar

import msgspec

from rca.model.spans import Span
from rca.model.text import text_of

_STEP_NS = 1000
_RESOURCE = {"service.name": "chat-log"}
_ALIASES = {"user.id": ("user_id", "user"), "session.id": ("session_id", "conversation_id", "thread_id")}


def _is_message(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("role"), str)


def _find_messages(record: object) -> list[dict[str, Any]]:
    """A conversation is a list of messages, or an object with such a list under any name."""
    lists = record.values() if isinstance(record, dict) else [record]
    found = [items for items in lists if isinstance(items, list) and any(map(_is_message, items))]
    return [message for message in max(found, key=len) if _is_message(message)] if found else []


class ChatLog:
    """Converts one file's records. Ids come from the content, so importing a file again adds nothing."""

    DESCRIPTION: ClassVar[str] = "chat logs with OpenAI-style messages"

    def __init__(self) -> None:
        self._now_ns = time.time_ns()
        self._seen: Counter[bytes] = Counter()
        self._loose_messages: list[dict[str, Any]] = []

    def recognises(self, record: Any) -> bool:
        return _is_message(record) or bool(_find_messages(record))

    def read(self, record: Any) -> list[Span]:
        if _is_message(record):
            self._loose_messages.append(record)
            return []
        return self._spans(record, _find_messages(record))

    def finish(self) -> list[Span]:
        """A file with a message on each line is one conversation."""
        return self._spans(self._loose_messages, self._loose_messages) if self._loose_messages else []

    def _spans(self, record: Any, messages: list[dict[str, Any]]) -> list[Span]:
        digest = hashlib.sha256(msgspec.json.encode(record, order="sorted")).digest()
        self._seen[digest] += 1
        trace_id = hashlib.sha256(b"%b%d" % (digest, self._seen[digest])).hexdigest()[:32]
        fields = record if isinstance(record, dict) else {}
        start = _recorded_time(fields) or self._now_ns - (len(messages) + 1) * _STEP_NS
        spans = [Span(trace_id, f"{1:016x}", "", "invoke_agent", 1, start, start + (len(messages) + 1) * _STEP_NS)]
        spans[0].attributes, spans[0].resource = _about_run(fields), _RESOURCE

        def add(step: int, name: str, attributes: dict[str, Any]) -> None:
            time_ns = start + step * _STEP_NS
            span = Span(trace_id, f"{step + 1:016x}", spans[0].span_id, name, 1, time_ns, time_ns)
            span.attributes = {key: value for key, value in attributes.items() if value is not None}
            span.resource = _RESOURCE
            spans.append(span)

        tools = fields.get("tools") or fields.get("functions")
        about_request = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": text_of(fields.get("model")),
            "gen_ai.tool.definitions": text_of(tools) if tools else None,
        }
        unread: list[dict[str, Any]] = []
        unanswered: dict[str | None, deque[dict[str, Any]]] = defaultdict(deque)
        for step, message in enumerate(messages, 1):
            if message["role"] == "assistant":
                calls = _calls(message)
                unanswered.clear()
                for call in calls:
                    unanswered[call["id"]].append(call)
                reply = {"role": "assistant", "parts": _text_parts(message) + calls}
                exchange = {"gen_ai.input.messages": text_of(unread), "gen_ai.output.messages": text_of([reply])}
                add(step, "chat", about_request | exchange)
                unread = []
            elif message["role"] in ("tool", "function"):
                call_id, result = text_of(message.get("tool_call_id")), _content(message)
                call = unanswered[call_id].popleft() if unanswered[call_id] else {"name": text_of(message.get("name"))}
                unread.append(
                    {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": result}]}
                )
                if call["name"]:
                    add(step, f"execute_tool {call['name']}", _execution(call, call_id, result, message))
            else:
                unread.append({"role": message["role"], "parts": _text_parts(message)})
        return spans


def _about_run(fields: dict[str, Any]) -> dict[str, Any]:
    attributes: dict[str, Any] = {"gen_ai.operation.name": "invoke_agent"}
    for attribute, names in _ALIASES.items():
        for name in names:
            if isinstance(fields.get(name), str | int):
                attributes.setdefault(attribute, str(fields[name]))
    outcome = fields.get("task_success", fields.get("reward"))
    if outcome in (0, 1):
        attributes["rca.task.success"] = bool(outcome)
    return attributes


def _recorded_time(fields: dict[str, Any]) -> int | None:
    for name in ("timestamp", "created_at", "created"):
        try:
            moment = msgspec.convert(fields.get(name), datetime, strict=False)
        except msgspec.ValidationError:
            continue
        if 2000 < moment.year < 2100:
            return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6) * 1000
    return None


def _calls(message: dict[str, Any]) -> list[dict[str, Any]]:
    requested = message.get("tool_calls") or [message.get("function_call")]
    calls = []
    for call in requested if isinstance(requested, list) else ():
        function = call.get("function", call) if isinstance(call, dict) else None
        if isinstance(function, dict):
            arguments = function.get("arguments", function.get("args"))
            name = text_of(function.get("name"))
            calls.append({"type": "tool_call", "id": text_of(call.get("id")), "name": name, "arguments": arguments})
    return calls


def _execution(call: dict[str, Any], call_id: str | None, result: str, message: dict[str, Any]) -> dict[str, Any]:
    flagged = message.get("is_error") is True or message.get("status") == "error"
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call["name"],
        "gen_ai.tool.call.id": call_id,
        "gen_ai.tool.call.arguments": text_of(call.get("arguments")),
        "gen_ai.tool.call.result": result,
        "error.type": "tool_error" if flagged else None,
    }


def _content(message: dict[str, Any]) -> str:
    content = message.get("content")
    if isinstance(content, list) and content and all(isinstance(p, dict) and p.get("type") == "text" for p in content):
        return "\n".join(text_of(part.get("text")) or "" for part in content)
    return text_of(content) or ""


def _text_parts(message: dict[str, Any]) -> list[dict[str, Any]]:
    text = _content(message)
    return [{"type": "text", "content": text}] if text else []
