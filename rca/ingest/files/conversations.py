"""Writes the messages of a conversation, in any provider's form, as the spans of one trace."""

import hashlib
from collections import deque
from typing import Any

import msgspec
from msgspec import Struct

from rca.assembly.content.messages import read_entry
from rca.assembly.records import Entry, RequestedCall, Result
from rca.model.spans import Span
from rca.model.text import to_json

STEP_NS = 1000
"""The least time between two messages, which keeps them in order where their clock is coarse or missing."""

_SHORTEST_UNIQUE_ID = 20


def digest_of(value: Any) -> bytes:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).digest()


def is_unique(call_id: str) -> bool:
    """Providers draw long ids at random, whereas scripts and local models count `call_1`, `call_2`."""
    return len(call_id) >= _SHORTEST_UNIQUE_ID


class LoggedMessage(Struct):
    body: dict[str, Any]
    entry: Entry
    time_ns: int | None = None
    reply_id: str = ""
    """Shared by the pieces of one reply, where each is logged alone."""
    took_ns: int = 0
    """How long the tool ran, where its result says so."""

    @classmethod
    def of(cls, body: dict[str, Any], time_ns: int | None, reply_id: str = "") -> "LoggedMessage":
        return cls(body, read_entry(body), time_ns, reply_id)

    def as_context(self) -> "LoggedMessage":
        """The same text as a system message, for what a program wrote in the user's name."""
        return self.of({"role": "system", "content": self.entry.text}, self.time_ns)

    def as_model_error(self, kind: object) -> dict[str, Any]:
        """The attributes of a request that failed, where a program logs the error in the reply's place."""
        return {"error.type": kind if isinstance(kind, str) and kind else "api_error", "error.message": self.entry.text}


class Conversation:
    """Each model span holds only the messages since the reply before it, so the spans are as long as the log.

    A span's id is the position of its first message. If the log grows, a span therefore keeps its id, and one that
    gains content also ends later, which makes it replace the stored copy.
    """

    def __init__(self, service: str, start_ns: int, about_run: dict[str, Any]) -> None:
        self.first_call_id = ""
        self._resource = {"service.name": service}
        self._step, self._clock_ns = 0, start_ns
        self._spans: list[Span] = []
        self._root = self._add_span("invoke_agent", start_ns, {"gen_ai.operation.name": "invoke_agent", **about_run})
        self._unread: list[dict[str, Any]] = []
        self._replies: list[tuple[Span, list[dict[str, Any]]]] = []
        self._usages: list[dict[str, int]] = []
        self._reply_id = ""
        self._unanswered: dict[str, deque[tuple[RequestedCall, int | None]]] = {}
        self._awaited: set[str] = set()
        """The ids in the latest reply that have no result yet."""

    @property
    def has_reply(self) -> bool:
        return bool(self._replies)

    def is_ended_by(self, message: LoggedMessage) -> bool:
        """Whether this is the user's next request. What they type while a tool runs belongs to the running turn."""
        entry = message.entry
        return entry.role == "user" and not entry.results and self.has_reply and not self._awaited

    def add(self, message: LoggedMessage, about_request: dict[str, Any]) -> None:
        before_ns = self._clock_ns
        self._step += 1
        self._clock_ns = max(before_ns + STEP_NS, message.time_ns or 0)
        if message.entry.role == "assistant":
            self._add_reply(message, self._clock_ns if message.time_ns is None else before_ns + 1)
            self._replies[-1][0].attributes |= {name: value for name, value in about_request.items() if value}
        else:
            self._unread.append(message.body)
        for number, result in enumerate(message.entry.results):
            self._add_result(result, number, message.took_ns)

    def add_tokens(self, input_tokens: int, output_tokens: int) -> None:
        """Adds counts that are logged apart from their reply to those of the whole trace."""
        self._usages.append({"gen_ai.usage.input_tokens": input_tokens, "gen_ai.usage.output_tokens": output_tokens})
        for name, count in self._usages[-1].items():
            self._root.attributes[name] = self._root.attributes.get(name, 0) + count

    def go_on_at(self, time_ns: int) -> None:
        self._clock_ns = max(self._clock_ns, time_ns)

    def spans(self, trace_id: str) -> list[Span]:
        """Those that are new since it was last asked, with the root and the latest reply, which may have grown."""
        self._root.end_ns = self._clock_ns + STEP_NS
        for span, bodies in self._replies:
            span.attributes["gen_ai.output.messages"] = to_json(bodies)
        # Some versions log a count before its reply and some after, so only their order pairs them.
        if len(self._usages) == len(self._replies):
            for (span, _), usage in zip(self._replies, self._usages, strict=True):
                span.attributes |= usage
        for span in self._spans:
            span.trace_id = trace_id
        spans, self._replies = self._spans, self._replies[-1:]
        self._spans = [self._root, *(span for span, _ in self._replies)]
        self._unanswered = {call_id: calls for call_id, calls in self._unanswered.items() if calls}
        return spans

    def _add_reply(self, message: LoggedMessage, start_ns: int) -> None:
        if message.reply_id:
            continues = message.reply_id == self._reply_id
        else:
            # The Responses API lists a reply's calls after its text, as items without a role.
            continues = self.has_reply and not self._unread and "role" not in message.body
        if not continues:
            attributes = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": to_json(self._unread)}
            self._replies.append((self._add_span("chat", start_ns, attributes), []))
            self._unread, self._awaited, self._reply_id = [], set(), message.reply_id
        span, bodies = self._replies[-1]
        span.end_ns = self._clock_ns
        if message.body.get("type") != "reasoning":
            bodies.append(message.body)
        for call in message.entry.calls:
            if call.call_id not in self._awaited:
                self._awaited.add(call.call_id)
                self._unanswered[call.call_id] = deque()
            self._unanswered[call.call_id].append((call, message.time_ns and self._clock_ns))
            self.first_call_id = self.first_call_id or call.call_id

    def _add_result(self, result: Result, number: int, took_ns: int) -> None:
        waiting = self._unanswered.get(result.call_id)
        if waiting and (result.call_id or result.tool in ("", waiting[0][0].tool)):
            call, asked_ns = waiting.popleft()
        elif result.tool:
            call, asked_ns = RequestedCall(result.call_id, result.tool), None
        else:
            return
        if not waiting:
            self._awaited.discard(result.call_id)
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": call.tool,
            "gen_ai.tool.call.id": call.call_id or None,
            "gen_ai.tool.call.arguments": call.arguments if call.exact else None,
            "gen_ai.tool.call.result": result.text or "",
            "error.type": (result.error.type or "tool_error") if result.error else None,
        }
        start_ns = self._clock_ns - took_ns if took_ns else asked_ns or self._clock_ns
        self._add_span(f"execute_tool {call.tool}", start_ns, attributes, number + 1)

    def _add_span(self, name: str, start_ns: int, attributes: dict[str, Any], number: int = 0) -> Span:
        # One message may hold several results, and a reply may hold results beside its own span.
        shares_step = bool(self._spans) and self._spans[-1].span_id.endswith(f"{self._step + 1:08x}")
        span_id = f"{number if shares_step else 0:08x}{self._step + 1:08x}"
        span = Span("", span_id, self._spans[0].span_id if self._spans else "", name, 1, start_ns, self._clock_ns)
        span.attributes = {key: value for key, value in attributes.items() if value is not None}
        span.resource = self._resource
        self._spans.append(span)
        return span
