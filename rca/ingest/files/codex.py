"""Reads Codex's transcripts, which log the Responses API's items among other events, as a trace for each turn."""

import re
import time
from typing import Any, ClassVar

from rca.assembly.content.values import as_count, as_name, as_object
from rca.ingest.files.chat_logs import is_message
from rca.ingest.files.conversations import STEP_NS, Conversation, LoggedMessage, digest_of, is_unique
from rca.model.errors import BadInput
from rca.model.spans import Span
from rca.model.time import SECOND_NS, recorded_ns

_KINDS = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_EARLY_HEADER = frozenset({"id", "timestamp", "instructions"})
"""Early versions open the file with these fields, and then log bare items without times."""
_DURATION = re.compile(
    r'"duration_seconds": ?(\d{1,6}(?:\.\d+)?)\}\}$|\A(?:.*\n)?Wall time: (\d{1,6}(?:\.\d+)?) seconds'
)
"""Some versions log a call only when it has ended, so only its output says how long it took."""
_NOT_TYPED_BY_USER = ("<environment_context>", "<user_instructions>", "<turn_aborted>", "# AGENTS.md instructions")


class CodexTranscript:
    DESCRIPTION: ClassVar[str] = "Codex transcripts"

    def __init__(self) -> None:
        self.is_appended_to = False
        self._session = self._version = self._model = ""
        self._latest_ns = time.time_ns()
        self._turn: Conversation | None = None
        self._opening: Any = None
        self._turns = 0
        self._totals: Any = None

    def recognises(self, record: Any) -> bool:
        if not isinstance(record, dict):
            return False
        if self.is_appended_to and ("payload" in record or "record_type" in record or is_message(record)):
            return True
        return (record.get("type") in _KINDS and "payload" in record) or record.keys() - {"git"} == _EARLY_HEADER

    def read(self, record: Any) -> list[Span]:
        self.is_appended_to = True
        kind, payload = record.get("type"), as_object(record.get("payload"))
        time_ns = recorded_ns(record.get("timestamp"), "timestamp")
        self._latest_ns = time_ns or self._latest_ns
        if kind == "response_item" and not payload:
            raise BadInput("This item of a Codex transcript has no `payload`.")
        if kind == "response_item" or is_message(record):
            item = payload or record
            return self._add(item, time_ns) if is_message(item) else []
        if kind == "session_meta" or record.keys() >= _EARLY_HEADER:
            # A fork repeats its parent's header after its own.
            if self._turn is not None or not self._session:
                self._session, self._version = (
                    as_name((payload or record).get("id")),
                    as_name(payload.get("cli_version")),
                )
            return self.finish()
        if kind == "turn_context":
            self._model = as_name(payload.get("model"))
        elif payload.get("type") == "error" and self._turn is not None:
            error = LoggedMessage.of({"role": "assistant", "content": as_name(payload.get("message"))}, time_ns)
            failed = error.as_model_error(payload.get("codex_error_info"))
            self._turn.add(error, {"gen_ai.request.model": self._model} | failed)
        elif payload.get("type") == "token_count":
            self._count_tokens(as_object(payload.get("info")))
        return []

    def finish(self) -> list[Span]:
        turn, self._turn = self._turn, None
        if turn is None or not turn.has_reply:
            return []
        self._turns += 1
        # A fork copies earlier turns with a new session id and new times, but with the same call ids.
        place = turn.first_call_id if is_unique(turn.first_call_id) else [self._session, self._turns]
        return turn.spans(digest_of([place, self._opening]).hex()[:32])

    def _add(self, item: dict[str, Any], time_ns: int | None) -> list[Span]:
        if item.get("type") == "local_shell_call":
            call_id = item.get("call_id") or item.get("id")
            item = {"type": "function_call", "name": "local_shell", "call_id": call_id, "arguments": item.get("action")}
        message = LoggedMessage.of(item, time_ns)
        if message.entry.results and (took := _DURATION.search(as_name(item.get("output")))):
            message.took_ns = int(float(took[1] or took[2]) * SECOND_NS)
        if message.entry.role == "user" and message.entry.text.startswith(_NOT_TYPED_BY_USER):
            message = message.as_context()
        ended = self.finish() if self._turn and self._turn.is_ended_by(message) else []
        if self._turn is None:
            about_run = {"session.id": self._session or None, "service.version": self._version or None}
            self._turn, self._opening = Conversation("codex", self._latest_ns, about_run), message.entry.text
        self._turn.add(message, {"gen_ai.request.model": self._model})
        if time_ns is None:
            self._latest_ns += STEP_NS
        return ended

    def _count_tokens(self, info: dict[str, Any]) -> None:
        """A count may be logged twice, which shows as an unchanged running total."""
        totals, latest = info.get("total_token_usage"), as_object(info.get("last_token_usage"))
        if self._turn is not None and latest and totals != self._totals:
            self._turn.add_tokens(as_count(latest.get("input_tokens")), as_count(latest.get("output_tokens")))
            self._totals = totals
