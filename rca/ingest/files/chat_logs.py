"""Reads logs of messages as a model's API takes them, which have no trace ids and often no times."""

import hashlib
import re
import sys
import time
from collections import Counter
from typing import Any, ClassVar

from rca.assembly.content.values import as_list, as_object, first, parse
from rca.ingest.files.conversations import STEP_NS, Conversation, LoggedMessage, digest_of, is_unique
from rca.ingest.files.request_logs import RequestLog, UnderWay, marks_of
from rca.model.errors import BadInput
from rca.model.spans import Span
from rca.model.text import text_of
from rca.model.time import recorded_ns

_ALIASES = {"user.id": ("user_id", "user"), "session.id": ("session_id", "conversation_id", "thread_id")}
_TIMES = ("timestamp", "created_at", "created", "createdAt")
_PERHAPS_TIMES = (
    "@timestamp",
    "time",
    "ts",
    "datetime",
    "date",
    "start_time",
    "startTime",
    "started_at",
    "create_time",
)
"""Logs also use these names for durations and for other data, so a value that is no time is passed over."""
_TOOLS = "gen_ai.tool.definitions"
_CONTENTS = frozenset({"content", "parts", "tool_calls", "function_call"})
_LANGCHAIN_KIND = re.compile("(human|ai|tool|system|function)(?:Message(?:Chunk)?)?", re.IGNORECASE)
_LANGCHAIN_FIELDS = frozenset({"additional_kwargs", "tool_calls", "invalid_tool_calls", "tool_call_id"})
_CHANGES_WITH_LENGTH = re.compile("updated|modified|last|usage|tokens|count|reward|success", re.IGNORECASE)


def is_message(value: object) -> bool:
    """A message with a role, or one without: an item of the Responses API, or LangChain's or pydantic-ai's message."""
    if not isinstance(value, dict):
        return False
    match value:
        case {"role": str()} | {"lc": _, "kwargs": {"content": _}} | {"kind": "request" | "response", "parts": list()}:
            return True
    kind = value.get("type")
    if not isinstance(kind, str):
        return False
    if _LANGCHAIN_KIND.fullmatch(kind):
        return "content" in as_object(value.get("data")) or not _LANGCHAIN_FIELDS.isdisjoint(value)
    return kind == "reasoning" or kind.endswith(("_call", "_call_output"))


def _has_content(value: Any) -> bool:
    """Tells a message from a record of a person, which may have a role too."""
    return is_message(value) and ("role" not in value or not _CONTENTS.isdisjoint(value))


def is_conversation(value: object) -> bool:
    return isinstance(value, list) and any(map(_has_content, value))


def _fields(record: Any) -> dict[str, Any]:
    """A logged exchange keeps the messages, the tools and the model in its request."""
    if not isinstance(record, dict):
        return {"messages": record}
    return record["request"] | record if isinstance(record.get("request"), dict) else record


def _find_messages(fields: dict[str, Any]) -> list[dict[str, Any]]:
    """The longest list of messages under any name, and then the reply if that is logged beside it."""
    response = fields["response"] if isinstance(fields.get("response"), dict) else fields
    match response:
        case {"output": list() as reply} if is_conversation(reply):
            pass
        case {"choices": [{"message": dict() as message}, *_]}:
            reply = [message]
        case _:
            reply = [response] if response is not fields and _has_content(response) else []
    history: list[Any] = max(
        (value for value in fields.values() if value is not reply and is_conversation(value)), key=len, default=[]
    )
    if reply and not history and isinstance(fields.get("input"), str):
        history = [{"role": "user", "content": fields["input"]}]
    if history and reply[: len(history)] == history:
        history = []
    elif reply and history[-len(reply) :] == reply:
        reply = []
    return [message for message in history + reply if is_message(message)]


class ChatLog:
    """Converts one file's records. Ids come from the content, so importing a file again adds nothing."""

    DESCRIPTION: ClassVar[str] = "chat logs with a provider's or a framework's messages"

    def __init__(self) -> None:
        self.is_appended_to = False
        self._now_ns = time.time_ns()
        self._seen: Counter[bytes] = Counter()
        self._requests = RequestLog()
        self._loose_messages: list[LoggedMessage] = []

    def recognises(self, record: Any) -> bool:
        if _has_content(record) or (self._loose_messages and is_message(record)):
            return True
        return bool(_find_messages(_fields(record)))

    def read(self, record: Any) -> list[Span]:
        if is_message(record):
            self._loose_messages.append(_logged(record))
            return []
        fields = _fields(record)
        messages = [_logged(message) for message in _find_messages(fields)]
        # Stored imports of Chat Completions records have ids made from the whole record, and must not be doubled.
        is_whole = any(message.body.get("tool_calls") for message in messages)
        opening = None if is_whole else _opening(messages, fields)
        return self._spans(opening or record, messages, fields)

    def finish(self) -> list[Span]:
        """A file with a message on each line is one conversation."""
        messages = self._loose_messages
        identity = _opening(messages, {}) or [message.body for message in messages]
        return self._spans(identity, messages, {}) if messages else []

    def _spans(self, identity: Any, messages: list[LoggedMessage], fields: dict[str, Any]) -> list[Span]:
        about_run = _about_run(fields)
        has_unique_ids = is_unique(next((call.call_id for one in messages for call in one.entry.calls), ""))
        # A record that says how its task ended is a whole run, even if another began in the same way.
        marks = {} if "rca.task.success" in about_run else marks_of(messages, (*about_run.values(),), has_unique_ids)
        if self._requests.has_read(marks, has_unique_ids):
            return []
        under_way, known = self._requests.take_continued(marks)
        messages = messages[known:]
        start_ns = next((message.time_ns for message in messages if message.time_ns), None) or _time_in(fields)
        start_ns = start_ns or _time_in(as_object(fields.get("response")))
        tools = _tools_in(fields)
        if under_way is None:
            start_ns = start_ns or self._now_ns - (len(messages) + 1) * STEP_NS
            conversation = Conversation("chat-log", start_ns, about_run | {_TOOLS: tools})
            under_way = UnderWay(self._new_trace_id(identity), conversation, tools)
        elif start_ns and not messages[0].time_ns:
            under_way.conversation.go_on_at(start_ns)
        about_request = {
            "gen_ai.request.model": text_of(fields.get("model")),
            # The root's list stands for every request's, which would otherwise repeat it thousands of times.
            _TOOLS: None if tools == under_way.tools else tools,
        }
        for message in messages:
            under_way.conversation.add(message, about_request)
        self._requests.note(marks, under_way)
        return under_way.conversation.spans(under_way.trace_id)

    def _new_trace_id(self, identity: Any) -> str:
        digest = digest_of(identity)
        self._seen[digest] += 1
        return hashlib.sha256(b"%b%d" % (digest, self._seen[digest])).hexdigest()[:32]


def _logged(message: dict[str, Any]) -> LoggedMessage:
    if "role" not in message and (fields := as_object(first(message, "kwargs", "data"))):
        # LangChain may give a message's kind only on its envelope, or as the end of its class's path.
        path = as_list(message.get("id")) or [message.get("type")]
        if kind := _LANGCHAIN_KIND.fullmatch(str(path[-1])):
            fields.setdefault("type", kind[1].lower())
    return LoggedMessage.of(message, _time_in(message))


def _tools_in(fields: dict[str, Any]) -> str | None:
    """The conversations that are kept under way share one copy of each list."""
    text = text_of(fields.get("tools") or fields.get("functions") or None)
    return text and sys.intern(text)


def _opening(messages: list[LoggedMessage], fields: dict[str, Any]) -> list[Any] | None:
    """What stays the same as a conversation grows, if a unique call id or a time tells it from every other."""
    for count, message in enumerate(messages, 1):
        if message.entry.calls:
            if not (message.time_ns or is_unique(message.entry.calls[0].call_id)):
                return None
            lasting = {
                name: value
                for name, value in fields.items()
                if isinstance(value, str | int) and not _CHANGES_WITH_LENGTH.search(name)
            }
            return [lasting, *(earlier.body for earlier in messages[:count])]
    return None


def _about_run(fields: dict[str, Any]) -> dict[str, Any]:
    attributes: dict[str, Any] = {}
    named = as_object(fields.get("metadata")) | fields
    for attribute, names in _ALIASES.items():
        for name in names:
            value = named.get(name)
            if isinstance(value, str | int | float):
                # Data frames write whole numbers with a point in a column that has gaps.
                attributes.setdefault(
                    attribute, str(int(value) if type(value) is float and value.is_integer() else value)
                )
    outcome = parse(str(fields.get("task_success", fields.get("reward"))).lower())
    if outcome in (0, 1):
        attributes["rca.task.success"] = bool(outcome)
    return attributes


def _time_in(fields: dict[str, Any]) -> int | None:
    for name in (*_TIMES, *_PERHAPS_TIMES):
        try:
            if name in fields and (time_ns := recorded_ns(fields[name], name)):
                return time_ns
        except BadInput:
            if name in _TIMES:
                raise
    return None
