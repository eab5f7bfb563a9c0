"""The JSON formats other than OTLP that a file may hold. A new one is a module here and an entry in `FORMATS`."""

from collections.abc import Iterable
from typing import Any, ClassVar, Protocol

from rca.ingest.files import chat_logs, claude_code, codex, console, langfuse
from rca.model.spans import Span


class FileFormat(Protocol):
    """Turns records into spans. One is made for each file, so it may collect the records of a trace over many lines.

    A record is a JSON document or, if no format recognises an array as a whole, one of the array's items.
    """

    DESCRIPTION: ClassVar[str]
    """Names the format in the error for a file that nothing can read."""
    is_appended_to: bool
    """True once the file is known to be a running program's log, where a half-written line is only warned of."""

    def recognises(self, record: Any) -> bool: ...

    def read(self, record: Any) -> Iterable[Span]:
        """The spans that this record completes. Raises BadInput, to which the file and the line are added."""

    def finish(self) -> Iterable[Span]:
        """The spans that were held back until the end of the file."""


FORMATS: tuple[type[FileFormat], ...] = (
    console.ConsoleOutput,
    langfuse.LangfuseExport,
    codex.CodexTranscript,
    claude_code.ClaudeCodeTranscript,
    chat_logs.ChatLog,
)
"""A record goes to the first format that recognises it, so a more specific one comes earlier."""
