"""Reads Claude Code's transcripts, which have a line for each piece of a message, as a trace for each turn."""

import time
from typing import Any, ClassVar

from rca.assembly.content.values import as_count, as_name, as_object, first
from rca.ingest.files.chat_logs import is_conversation
from rca.ingest.files.conversations import Conversation, LoggedMessage, digest_of
from rca.model.errors import BadInput
from rca.model.spans import Span
from rca.model.time import recorded_ns

_BOOKKEEPING = ("summary", "file-history-snapshot")
"""Kinds of line that name no session and may open a file."""
_NOT_TYPED_BY_USER = ("[Request interrupted by user", "<local-command-", "<system-reminder>", "<bash-std")
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_NO_MODEL = "<synthetic>"
"""Stands for the model in a message that Claude Code wrote itself."""


class ClaudeCodeTranscript:
    DESCRIPTION: ClassVar[str] = "Claude Code transcripts"

    def __init__(self) -> None:
        self.is_appended_to = False
        self._thread_of: dict[str, str] = {}
        """By each line's id: the subagent that the line belongs to, or nothing for the main conversation."""
        self._turns: dict[str, tuple[str, Conversation]] = {}
        self._turns_begun, self._session = 0, ""

    def recognises(self, record: Any) -> bool:
        if not isinstance(record, dict) or not isinstance(kind := record.get("type"), str):
            return False
        if self.is_appended_to:
            return True
        if "role" in record or any(map(is_conversation, record.values())):
            return False
        if kind in ("user", "assistant") and isinstance(record.get("message"), dict):
            return True
        return kind in _BOOKKEEPING or "sessionId" in record or record.keys() >= {"session_id", "subtype"}

    def read(self, record: Any) -> list[Span]:
        self.is_appended_to = True
        line_id = as_name(record.get("uuid"))
        if line_id in self._thread_of:
            return []
        thread = self._thread(record, line_id)
        if line_id:
            self._thread_of[line_id] = thread
        body = {"role": record["type"]} | as_object(record.get("message"))
        if body["role"] not in ("user", "assistant"):
            return []
        if "content" not in body:
            raise BadInput(f"This {body['role']} line of a Claude Code transcript has no `message.content`.")
        message = _logged(record, body)
        ended, session = [], as_name(first(record, "sessionId", "session_id"))
        # Transcripts may have been joined in one file, where a session can end in a call with no result.
        if session != self._session and not message.entry.results and message.entry.role != "assistant":
            ended, self._session = self.finish(), session
        elif thread in self._turns and self._turns[thread][1].is_ended_by(message):
            ended = self._end_turn(thread)
        if thread not in self._turns:
            # A resumed session copies earlier lines under a new session id, so that is no part of the trace's id.
            identity = [line_id, message.time_ns, message.entry.text] if line_id else [record, self._turns_begun]
            about_run = {"session.id": session or None, "service.version": as_name(record.get("version")) or None}
            turn = Conversation("claude-code", message.time_ns or time.time_ns(), about_run)
            self._turns[thread] = digest_of(identity).hex()[:32], turn
            self._turns_begun += 1
        error = message.as_model_error(record.get("error")) if record.get("isApiErrorMessage") else {}
        self._turns[thread][1].add(message, _about_request(body) | error)
        return ended

    def finish(self) -> list[Span]:
        return [span for thread in list(self._turns) for span in self._end_turn(thread)]

    def _thread(self, record: dict[str, Any], line_id: str) -> str:
        if record.get("isSidechain") is not True:
            return as_name(record.get("parent_tool_use_id"))
        return as_name(record.get("agentId")) or self._thread_of.get(as_name(record.get("parentUuid"))) or line_id

    def _end_turn(self, thread: str) -> list[Span]:
        trace_id, turn = self._turns.pop(thread)
        return turn.spans(trace_id) if turn.has_reply else []


def _logged(record: dict[str, Any], body: dict[str, Any]) -> LoggedMessage:
    time_ns = recorded_ns(record.get("timestamp"), "timestamp")
    message = LoggedMessage.of({"role": body["role"], "content": body["content"]}, time_ns, as_name(body.get("id")))
    entry = message.entry
    is_inserted = record.get("isMeta") or record.get("isCompactSummary") or entry.text.startswith(_NOT_TYPED_BY_USER)
    return message.as_context() if is_inserted and entry.role == "user" and not entry.results else message


def _about_request(body: dict[str, Any]) -> dict[str, Any]:
    usage, model = as_object(body.get("usage")), as_name(body.get("model"))
    return {
        "gen_ai.request.model": None if model == _NO_MODEL else model,
        "gen_ai.usage.input_tokens": sum(as_count(usage.get(name)) for name in _INPUT_TOKENS),
        "gen_ai.usage.output_tokens": as_count(usage.get("output_tokens")),
    }
