"""Gives each outgoing request to the call that made it. A request that fits two calls goes to neither."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from urllib.parse import unquote_plus

from msgspec import Struct

from rca.assembly.dialects.network import HTTP_MARKERS, read_errors, read_request
from rca.assembly.drafts import Draft, JoinedExecution, Turn, argument_values
from rca.assembly.tree import Node
from rca.model.calls import UpstreamRequest
from rca.model.spans import KIND_CLIENT, KIND_SERVER

_MODEL_API = re.compile(r"(?:/completions|/responses|/messages|enerateContent|/converse|/chat|/invoke)[\w-]*(?:\?|$)")
_TELEMETRY = ("/v1/traces", "/v1/traces/ingest", "/runs/multipart", "/api/public/ingestion")
_WORD = re.compile(r"[^\W_]+")
_VERBS = frozenset({"get", "set", "api", "tool", "the", "list", "fetch"})
_MOST_CONCURRENT = 64
_CLOCK_SLACK_NS = 1_000_000
_KIND_PRODUCER = 4
_UNINFORMATIVE_LENGTH = 24


def attach_to_executions(requests: list[Node], execution_of: dict[Node, JoinedExecution]) -> list[Node]:
    """Gives executions the requests under their spans, and returns those under no tool, model or other request."""
    loose = []
    for node in requests:
        holder = node.holder
        if holder is None:
            loose.append(node)
        elif holder.role == "tool":
            request = read_request(node.span)
            is_transport = "mcp.method.name" in holder.span.attributes and holder.span.kind != KIND_SERVER
            # That the MCP server was reached says nothing about the tool's dependencies.
            if not is_transport or request.error is not None or request.status_code >= 400:
                execution_of[holder].upstream.append(request)
    return loose


def attach_last_failures(nodes: list[Node], execution_of: dict[Node, JoinedExecution]) -> None:
    """A failed execution with no known request takes its cause from its last child span, if that failed too."""
    last: dict[JoinedExecution, Node] = {}
    for node in sorted(nodes, key=lambda node: node.span.end_ns):
        if node.tool is not None and node.holder is node.tool and node not in execution_of[node.tool].nodes:
            last[execution_of[node.tool]] = node
    for execution, node in last.items():
        errors = read_errors(node.span)
        if not errors or not execution.errors or execution.upstream or node.role in ("tool", "http"):
            continue
        says_little = all(not error.type and len(error.message) <= _UNINFORMATIVE_LENGTH for error in execution.errors)
        if node.role != "model" and node.span.kind in (KIND_CLIENT, _KIND_PRODUCER):
            execution.upstream.append(read_request(node.span))
        elif execution.result is None and says_little:
            execution.errors += errors


class _Window(Struct, gc=False):
    start_ns: int
    end_ns: int | None
    draft: Draft
    node: Node
    tool: str
    values: tuple[str, ...]


def attach_by_time(loose: list[Node], drafts: list[Draft], turns: list[Turn]) -> None:
    """Assigns the HTTP requests of tools that have no span, or whose span is not the requests' parent."""
    upcoming = sorted(_windows(drafts, turns), key=lambda window: -window.start_ns)
    active: list[_Window] = []
    for node in loose:
        span = node.span
        if HTTP_MARKERS.isdisjoint(span.attributes):
            continue
        request = read_request(span)
        while upcoming and upcoming[-1].start_ns <= span.start_ns:
            active.append(upcoming.pop())
        active = [w for w in active[-_MOST_CONCURRENT:] if w.end_ns is None or w.end_ns > span.start_ns]
        if not active or _is_the_agents(request, turns):
            continue
        around = [w for w in active if w.end_ns is None or span.end_ns <= w.end_ns + _CLOCK_SLACK_NS]
        around = [window for window in around if _may_have_made(window, node)]
        if window := _choose([w for w in around if w.draft.execution is not None] or around, request):
            window.draft.upstream += (request,)


def _is_the_agents(request: UpstreamRequest, turns: list[Turn]) -> bool:
    """Whether the agent made the request and no tool did, either to export telemetry or to ask a model."""
    if not _MODEL_API.search(request.target):
        return request.target.endswith(_TELEMETRY)
    begun = bisect_right(turns, request.start_ns, key=lambda turn: turn.node.span.start_ns)
    return any(turn.node.span.end_ns > request.start_ns for turn in turns[max(begun - _MOST_CONCURRENT, 0) : begun])


def _windows(drafts: list[Draft], turns: list[Turn]) -> list[_Window]:
    windows = []
    for draft in drafts:
        execution, turn, request = draft.execution, draft.turn, draft.request
        if execution is not None:
            # A tool that has requests under its span is taken to have made no others.
            if not execution.upstream:
                node, values = execution.nodes[0], argument_values((request or execution).arguments)
                windows.append(_Window(node.span.start_ns, node.span.end_ns, draft, node, execution.tool, values))
        elif turn is not None and request is not None and not request.rejected:
            end_ns = draft.fed_back_ns or (turns[turn.number + 1].node.span.start_ns if turn is not turns[-1] else None)
            values = argument_values(request.arguments)
            windows.append(_Window(turn.node.span.end_ns, end_ns, draft, turn.node, request.tool, values))
        elif turn is None and request is not None:
            # It was asked for in an earlier trace, so it ran between the start of this one and the first request.
            values = argument_values(request.arguments)
            windows.append(_Window(0, draft.fed_back_ns, draft, turns[0].node, request.tool, values))
    return windows


def _may_have_made(window: _Window, request: Node) -> bool:
    """Whether the call may have made the request, which it did not if that lies under another agent's span."""
    agent = next((node for node in request.ancestors() if node.role == "agent"), None)
    return agent is None or agent in window.node.ancestors()


def _choose(windows: list[_Window], request: UpstreamRequest) -> _Window | None:
    if len(windows) == 1 and windows[0].end_ns is not None:
        return windows[0]
    scores = [_affinity(window, request) for window in windows]
    best = max(scores, default=(0, 0, 0))
    return windows[scores.index(best)] if any(best) and scores.count(best) == 1 else None


def _affinity(window: _Window, request: UpstreamRequest) -> tuple[int, int, int]:
    draft = window.draft
    said = [draft.fed_back.text or ""] if draft.fed_back else []
    said += [error.message for error in draft.execution.errors] if draft.execution else []
    reported = request.status_code >= 400 and any(str(request.status_code) in _WORD.findall(t[:2000]) for t in said)
    url_words = set(_WORD.findall(request.target.lower()))
    name_words = set(_WORD.findall(window.tool.lower())) - _VERBS
    return mentions(request.target, window.values), len(url_words & name_words), reported


def mentions(url: str, values: Sequence[str]) -> int:
    """How many of the argument values are whole words of the URL's path or query."""
    words = " ".join(_WORD.findall(unquote_plus(url.partition("://")[2].partition("/")[2]).lower()))
    phrases = {" ".join(_WORD.findall(value[:200].lower())) for value in values}
    return sum(f" {phrase} " in f" {words} " for phrase in phrases if phrase)
