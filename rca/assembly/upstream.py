"""Gives each outgoing request to the call that made it. One that could be either of two calls' goes to neither."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from urllib.parse import unquote_plus

from msgspec import Struct

from rca.assembly.dialects.network import HTTP_MARKERS, read_errors, read_request
from rca.assembly.drafts import Draft, Run, Turn, argument_values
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
_SAYS_LITTLE = 24


def attach_to_runs(requests: list[Node], run_of: dict[Node, Run]) -> list[Node]:
    """Gives runs the requests under their spans, and returns those under no tool, model or other request."""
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
                run_of[holder].upstream.append(request)
    return loose


def attach_last_failures(nodes: list[Node], run_of: dict[Node, Run]) -> None:
    """Explains a failed run that made no known request by the last thing it did, if that failed too."""
    last: dict[Run, Node] = {}
    for node in nodes:
        if node.tool is not None and node.holder is node.tool:
            run = run_of[node.tool]
            if node not in run.nodes and (run not in last or last[run].span.end_ns <= node.span.end_ns):
                last[run] = node
    for run, node in last.items():
        if not run.errors or run.upstream or node.role in ("tool", "http") or not (errors := read_errors(node.span)):
            continue
        if node.role != "model" and node.span.kind in (KIND_CLIENT, _KIND_PRODUCER):
            run.upstream.append(read_request(node.span))
        elif run.execution.result is None and all(not e.type and len(e.message) <= _SAYS_LITTLE for e in run.errors):
            run.errors += errors


class _Window(Struct, gc=False):
    start_ns: int
    end_ns: int | None
    draft: Draft
    node: Node
    tool: str
    values: tuple[str, ...]


def attach_by_time(loose: list[Node], drafts: list[Draft], turns: list[Turn]) -> None:
    """Places the HTTP requests of tools that have no span, or whose span is not the requests' parent."""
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
        if window := _choose([w for w in around if w.draft.run is not None] or around, request):
            window.draft.upstream += (request,)


def _is_the_agents(request: UpstreamRequest, turns: list[Turn]) -> bool:
    """The agent itself exports telemetry, and may be asking a model while a tool runs."""
    if not _MODEL_API.search(request.target):
        return request.target.endswith(_TELEMETRY)
    begun = bisect_right(turns, request.start_ns, key=lambda turn: turn.node.span.start_ns)
    return any(turn.node.span.end_ns > request.start_ns for turn in turns[max(begun - _MOST_CONCURRENT, 0) : begun])


def _windows(drafts: list[Draft], turns: list[Turn]) -> list[_Window]:
    windows = []
    for draft in drafts:
        run, turn, request = draft.run, draft.turn, draft.request
        if run is not None:
            # Where a tool's requests are under its span, those that are not are someone else's.
            if not run.upstream:
                node, values = run.nodes[0], argument_values((request or run.execution).arguments)
                windows.append(_Window(node.span.start_ns, node.span.end_ns, draft, node, run.execution.tool, values))
        elif turn is not None and request is not None and not request.rejected:
            end_ns = draft.told_ns or (turns[turn.number + 1].node.span.start_ns if turn is not turns[-1] else None)
            values = argument_values(request.arguments)
            windows.append(_Window(turn.node.span.end_ns, end_ns, draft, turn.node, request.tool, values))
    return windows


def _may_have_made(window: _Window, request: Node) -> bool:
    """A request beneath another agent's span is that agent's."""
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
    said = [draft.told.text or ""] if draft.told else []
    said += [error.message for error in draft.run.errors] if draft.run else []
    reported = request.status_code >= 400 and any(str(request.status_code) in _WORD.findall(t[:2000]) for t in said)
    url_words = set(_WORD.findall(request.target.lower()))
    name_words = set(_WORD.findall(window.tool.lower())) - _VERBS
    return mentions(request.target, window.values), len(url_words & name_words), reported


def mentions(url: str, values: Sequence[str]) -> int:
    """How many of the argument values are whole words of the URL's path or query."""
    words = " ".join(_WORD.findall(unquote_plus(url.partition("://")[2].partition("/")[2]).lower()))
    phrases = {" ".join(_WORD.findall(value[:200].lower())) for value in values}
    return sum(f" {phrase} " in f" {words} " for phrase in phrases if phrase)
