"""Whether a trace ended because its model gave no reply, and why it gave none."""

import re

from rca.assembly.content.values import as_name
from rca.assembly.context import TraceContext
from rca.assembly.dialects.network import read_errors, read_request
from rca.assembly.drafts import Turn
from rca.assembly.tree import Node
from rca.model.calls import Error, ModelError
from rca.model.spans import STATUS_ERROR, Span
from rca.model.taxonomy import ModelErrorKind

_LONGEST_MESSAGE = 500
_STATUS = r"(?<![\w.,/-])(?:{})(?![\w/-]|[.,]\d| tokens)"
# A rate limit's message often counts tokens too, and a context limit's never names a rate.
_KINDS: dict[ModelErrorKind, re.Pattern[str]] = {
    "rate_limit": re.compile(
        r"rate.?limit|too.?many.?requests|throttl|resource.?exhausted|quota|"
        r"(?:usage|hour|weekly).limit|hit your .{0,20}limit|" + _STATUS.format("429"),
        re.I,
    ),
    "context_limit": re.compile(
        r"context.?(?:length|window|limit|size|overflow)|(?:prompt|input).{0,12}too.?long|maximum (?:prompt|model) len|"
        r"input token count.{0,40}exceeds|request.?too.?large",
        re.I,
    ),
    "overloaded": re.compile(
        r"overload|at capacity|high demand|unavailable|internal.?server|server.?error|bad.?gateway|"
        + _STATUS.format("50[0234]|529"),
        re.I,
    ),
}
_CALLED_OFF = re.compile(r"cancel|abort|interrupt|GeneratorExit", re.I)
_RAISED_BY_CLIENT = re.compile(
    r"\b(?:openai|anthropic|litellm|groq|mistralai|google\.genai)\.[\w.]*Error|AI_(?:APICall|Retry)Error|"
    r"Model(?:HTTPError|ThrottledException)|ContextWindow\w+|ResourceExhaustedError|Error code: \d{3} - "
)


def read_model_error(turns: list[Turn], nodes: list[Node], context: TraceContext) -> ModelError | None:
    """Only the last request counts, since a retry or a fallback that succeeded comes after the one that failed.

    A model inside a tool is left out: its error is that call's failure.
    """
    last = None
    for turn in turns:
        if turn.node.tool is None and (last is None or turn.node.span.end_ns >= last.node.span.end_ns):
            last = turn
    found = _of_request(last, nodes) if last and not last.requests else None
    if found is None and (found := _raised_around(last, nodes)) is None:
        return None
    node, errors = found
    said = " ".join(f"{error.type} {error.message[:2000]}" for error in errors)
    kind = next((kind for kind, pattern in _KINDS.items() if pattern.search(said)), None)
    if kind is None and _CALLED_OFF.search(said):
        return None
    message = next((error.message for error in errors if error.message), errors[0].type)
    dimensions = context.around(node, []).dimensions
    return ModelError(kind or "other", message[:_LONGEST_MESSAGE], node.span.span_id, dimensions)


def _of_request(turn: Turn, nodes: list[Node]) -> tuple[Node, list[Error]] | None:
    node, errors = turn.node, flagged_errors(turn.node.span)
    if not errors and (turn.replies or node.layout.has_tokens):
        return None
    # Some frameworks run a reply's tools inside the model's span, which then ends in their exception.
    if any(other.role == "tool" and other.span.start_ns > node.span.start_ns for other in nodes):
        return None
    sent = [other for other in nodes if other.role == "http" and other.holder is node]
    if sent and (status := read_request(sent[-1].span).status_code) >= 400:
        errors.append(Error(message=f"HTTP {status}"))
    return (node, errors) if errors else None


def flagged_errors(span: Span) -> list[Error]:
    """An exception event alone is not enough, since a client may note each attempt that it goes on to repeat."""
    attributes = span.attributes
    if attributes.get("langfuse.observation.level") == "ERROR":
        return [Error(message=as_name(attributes.get("langfuse.observation.status_message"))), *read_errors(span)]
    if attributes.get("success") in (False, "false"):
        return [Error(as_name(attributes.get("status_code")), as_name(attributes.get("error"))), *read_errors(span)]
    return read_errors(span) if span.status == STATUS_ERROR or attributes.get("error.type") else []


def _raised_around(last: Turn | None, nodes: list[Node]) -> tuple[Node, list[Error]] | None:
    """Some instrumentation never ends a failed request's span, so only the agent's span has the client's exception."""
    failed = [node for node in nodes if node.span.status == STATUS_ERROR]
    if not failed:
        return None
    of_tools = {
        error.message for node in failed if node.role == "tool" or node.tool for error in read_errors(node.span)
    }
    for node in reversed(failed):
        if node.role == "tool" or node.tool or (last and node.span.end_ns < last.node.span.end_ns):
            continue
        errors = read_errors(node.span)
        said = " ".join(f"{error.type} {error.message}" for error in errors)
        if _RAISED_BY_CLIENT.search(said[:4000]) and not any(message in said for message in of_tools if message):
            # Any program may use a model's client, and only an agent's failure is a turn.
            return (node, errors) if last or any(other.role == "agent" for other in nodes) else None
    return None
