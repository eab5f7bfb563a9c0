"""One trace: its spans in tree order, and its calls with their verdicts."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from msgspec import Struct

from rca.assembly.assembler import assemble, assemble_in_session
from rca.assembly.conversation import conversation, describe
from rca.assembly.sessions.linking import REACH
from rca.model.calls import Call, Message, ModelError, Trace
from rca.model.errors import NotFound
from rca.model.spans import STATUS_ERROR, STATUS_OK, Link, Span
from rca.model.time import time_of
from rca.queries.answers import answers_by_call
from rca.queries.calls import JudgedCall, judged
from rca.storage.engine import Engine
from rca.storage.sessions import traces_resumed_by
from rca.storage.traces import load_calls, load_spans

_TRACEPARENT = re.compile(r"(?:traceparent\W*)?[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}")
# Some trace viewers drop an id's leading zeros.
_TRACE_ID = re.compile(r"(?:0x)?([0-9a-f]{16,32})")
_STATUSES = {STATUS_OK: "ok", STATUS_ERROR: "error"}


class SpanEvent(Struct):
    name: str
    time: datetime
    attributes: dict[str, Any]


class TreeSpan(Struct):
    span_id: str
    parent_span_id: str | None
    name: str
    kind: str
    """What the span records: agent, model, tool, http, routing or other."""
    start_time: datetime
    end_time: datetime
    duration_ms: float
    status: str
    status_message: str | None
    depth: int
    orphan: bool
    """It names a parent that has not arrived, or is its own ancestor."""
    failed: bool
    """It has an error status, or records a failed call."""
    failing_branch: bool
    input_tokens: int
    output_tokens: int
    attributes: dict[str, Any]
    resource: dict[str, Any]
    scope: str | None
    events: list[SpanEvent]
    links: tuple[Link, ...]
    cut: dict[str, int] | None


class Unrecovered(Struct):
    """Failures that no later call made up for, and what the assistant next said to the user."""

    call_keys: list[str]
    answer: str


class JudgedTrace(Struct):
    trace_id: str
    name: str
    start_time: datetime
    duration_ms: float
    user_id: str | None
    session_id: str | None
    input_tokens: int
    output_tokens: int
    spans: list[TreeSpan]
    """Depth first, siblings by start time."""
    calls: list[JudgedCall]
    resumes: list[str]
    """The earlier traces of the session whose calls this one answers. Those calls are listed there."""
    model_error: ModelError | None
    unrecovered: list[Unrecovered] = []
    """Only those after which an answer was recorded."""


class LaterTurn(Struct):
    """A later trace that recorded how some of this trace's calls ended."""

    calls: list[Call]
    messages: list[Message]


class TraceReading(Struct):
    """A trace with what only its page shows."""

    trace: JudgedTrace
    assembled: Trace
    messages: list[Message]
    later_turns: dict[str, LaterTurn]

    @property
    def is_pending(self) -> bool:
        """Its spans record calls that have no verdict yet."""
        return len(self.assembled.calls) > len(self.trace.calls) and not self.trace.resumes


def trace_id_in(text: str) -> str | None:
    """The trace id in pasted text: any case, with dashes, or a `traceparent` header."""
    text = text.strip().strip("\"'").lower()
    match = _TRACEPARENT.fullmatch(text) or _TRACE_ID.fullmatch(text.replace("-", ""))
    return match[1].zfill(32) if match else None


def find_trace(engine: Engine, pasted_id: str) -> JudgedTrace:
    spans = _spans(engine, pasted_id)
    return _judged_trace(engine, spans, partial(conversation, spans))[0]


def read_trace(engine: Engine, pasted_id: str) -> TraceReading:
    spans = _spans(engine, pasted_id)
    messages = conversation(spans)
    trace, assembled = _judged_trace(engine, spans, lambda: messages)
    later_ids = list(dict.fromkeys(call.answered_in for call in trace.calls if call.answered_in))[:REACH]
    later = {trace_id: load_spans(engine, trace_id) for trace_id in later_ids}
    turns = {trace_id: LaterTurn(assemble(own).calls, conversation(own)) for trace_id, own in later.items()}
    return TraceReading(trace, assembled, messages, turns)


def _spans(engine: Engine, pasted_id: str) -> list[Span]:
    trace_id = trace_id_in(pasted_id)
    if trace_id is None:
        raise NotFound(f"{pasted_id[:80]!r} is not a trace id. Give its 32 hexadecimal digits, or a traceparent.")
    spans = load_spans(engine, trace_id)
    if not spans:
        raise NotFound(f"No span of trace {trace_id} has arrived. Check the id, and that the agent exports here.")
    return spans


def _judged_trace(
    engine: Engine, spans: list[Span], messages: Callable[[], list[Message]]
) -> tuple[JudgedTrace, Trace]:
    assembled, ends = assemble_in_session(spans)
    resumes = (
        traces_resumed_by(engine, assembled.session_id, assembled.trace_id, REACH) if ends and ends.answers else []
    )
    calls = [judged(row) for row in load_calls(engine, spans)]
    tree = span_tree(spans, {call.span_id for call in calls if call.failed and call.span_id})
    start_ns = min(span.start_ns for span in spans)
    trace = JudgedTrace(
        trace_id=assembled.trace_id,
        name=next((span for span in tree if not span.parent_span_id), tree[0]).name,
        start_time=time_of(start_ns),
        duration_ms=max(0, max(span.end_ns for span in spans) - start_ns) / 1e6,
        user_id=assembled.user_id or None,
        session_id=assembled.session_id or None,
        input_tokens=assembled.input_tokens,
        output_tokens=assembled.output_tokens,
        spans=tree,
        calls=calls,
        resumes=resumes,
        model_error=assembled.model_error,
    )
    if unrecovered := [call for call in calls if call.failed and not call.recovered_by]:
        answers, keys = answers_by_call(calls, messages()), defaultdict(list)
        for call in unrecovered:
            keys[answers[call.call_key]].append(call.call_key)
        trace.unrecovered = [Unrecovered(own, answer) for answer, own in keys.items() if answer]
    return trace, assembled


def span_tree(spans: Sequence[Span], failed_span_ids: set[str]) -> list[TreeSpan]:
    tree = [_tree_span(span, depth, span.span_id in failed_span_ids) for span, depth in _depth_first(spans)]
    by_id = {span.span_id: span for span in tree}
    for span in reversed(tree):
        if span.failing_branch and span.depth and span.parent_span_id:
            by_id[span.parent_span_id].failing_branch = True
    return tree


def _depth_first(spans: Sequence[Span]) -> Iterator[tuple[Span, int]]:
    ordered = sorted(spans, key=lambda span: (span.start_ns, -span.end_ns, span.span_id))
    known = {span.span_id for span in ordered}
    children: defaultdict[str, list[Span]] = defaultdict(list)
    for span in ordered:
        children[span.parent_span_id].append(span)
    seen: set[str] = set()
    # No root leads to the spans of a cycle, so every span gets a turn as a root afterwards.
    for root in [span for span in ordered if span.parent_span_id not in known] + ordered:
        stack = [(root, 0)]
        while stack:
            span, depth = stack.pop()
            if span.span_id not in seen:
                seen.add(span.span_id)
                yield span, depth
                stack += [(child, depth + 1) for child in reversed(children[span.span_id])]


def _tree_span(span: Span, depth: int, call_failed: bool) -> TreeSpan:
    summary = describe(span)
    failed = call_failed or span.status == STATUS_ERROR
    return TreeSpan(
        span_id=span.span_id,
        parent_span_id=span.parent_span_id or None,
        name=span.name,
        kind=summary.kind,
        start_time=time_of(span.start_ns),
        end_time=time_of(span.end_ns),
        duration_ms=max(0, span.end_ns - span.start_ns) / 1e6,
        status=_STATUSES.get(span.status, "unset"),
        status_message=span.status_message or None,
        depth=depth,
        orphan=depth == 0 and bool(span.parent_span_id),
        failed=failed,
        failing_branch=failed,
        input_tokens=summary.input_tokens,
        output_tokens=summary.output_tokens,
        attributes=span.attributes,
        resource=span.resource,
        scope=span.scope or None,
        events=[SpanEvent(event.name, time_of(event.time_ns), event.attributes) for event in span.events],
        links=span.links,
        cut=span.cut,
    )
