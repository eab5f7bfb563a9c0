"""Notices an import that brings no call, and says why."""

from rca.assembly.assembler import assemble
from rca.assembly.signals.absence import why_no_calls
from rca.ingest.otlp.payload import Payload, decode
from rca.model.spans import Span
from rca.storage.span_rows import by_trace

_MOST_SPANS_KEPT = 5000


class CallWatch:
    """It reads what is sent only until it has seen one call."""

    def __init__(self) -> None:
        self._found = False
        self._first: list[Span] = []

    def see(self, payload: Payload) -> None:
        if not self._found:
            spans = decode([payload])
            self._first += spans[: _MOST_SPANS_KEPT - len(self._first)]
            self._found = _has_call(spans)

    def problem(self) -> str:
        # A trace's spans and its log records may have come in different requests.
        if self._found or _has_call(self._first) or not (cause := why_no_calls(by_trace(self._first).values())):
            return ""
        return f"No tool call was found. {cause.text}"


def _has_call(spans: list[Span]) -> bool:
    return any(assemble(trace).calls for trace in by_trace(spans).values())
