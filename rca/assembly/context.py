"""Finds the user, the session and the dimensions of a call. Where spans disagree, the nearest wins."""

from bisect import bisect_right
from typing import Any

from msgspec import Struct

from rca.assembly.dialects.identity import CONVERSATION, SESSION
from rca.assembly.dialects.layout import layout_of, read_context
from rca.assembly.tree import Node, distance
from rca.model.taxonomy import USER

TOOL_VERSION = "rca.tool.version"

_MOST_RESOURCES = 256
_NEIGHBOURS = 4
_resources: dict[tuple[int, tuple[str, ...]], tuple[dict[str, Any], dict[str, str]]] = {}


class CallContext(Struct, gc=False):
    user_id: str
    session_id: str
    dimensions: dict[str, str]


def _call_context(values: dict[str, str]) -> CallContext:
    conversation = values.pop(CONVERSATION, "")
    return CallContext(values.pop(USER, ""), values.pop(SESSION, conversation), values)


def _resource_values(resource: dict[str, Any], extra: tuple[str, ...]) -> dict[str, str]:
    # The spans of a batch share one resource object. The entry keeps it alive, so that its id is not used again.
    key = id(resource), extra
    known = _resources.get(key)
    if known is None:
        if len(_resources) >= _MOST_RESOURCES:
            _resources.clear()
        known = _resources[key] = resource, read_context(resource, layout_of(resource, extra), extra)
    return known[1]


class TraceContext:
    def __init__(self, nodes: list[Node], extra: tuple[str, ...]) -> None:
        self._extra = extra
        self._own: dict[Node, dict[str, str]] = {}
        self.tool_versions: dict[Node, str] = {}
        sources = []
        resource = None
        for node in nodes:
            span, layout = node.span, node.layout
            if layout.context or layout.metadata:
                self._own[node] = values = read_context(span.attributes, layout, extra)
                if TOOL_VERSION in values and node.role == "tool":
                    self.tool_versions[node] = values.pop(TOOL_VERSION)
                sources.append(values)
            if span.resource is not resource:
                resource = span.resource
                sources.append(_resource_values(resource, extra))
        self._first: dict[str, str] = {}
        for values in reversed(sources):
            self._first |= values
        agreed = self._first.items()
        self._disputed: dict[str, list[Node]] = {}
        for values in sources:
            if not values.items() <= agreed:
                self._disputed |= {name: [] for name, _ in values.items() - agreed}
        self.undisputed = None if self._disputed else _call_context(self._first)
        """The context of every call, if no two spans disagree."""
        if self._disputed:
            self._index(nodes)

    def _index(self, nodes: list[Node]) -> None:
        self._inherited: dict[Node | None, dict[str, str]] = {None: {}}
        for node in nodes:
            own = {name: value for name, value in self._own.get(node, {}).items() if name in self._disputed}
            above = self._inherited[node.parent]
            self._inherited[node] = above | own if own else above
            for name in own:
                self._disputed[name].append(node)
        for holders in self._disputed.values():
            holders.sort(key=_start)

    def around(self, anchor: Node, related: list[Node]) -> CallContext:
        """Looks at the anchor, the related spans, the anchor's ancestors, its resource, then the other spans."""
        if self.undisputed is not None:
            return self.undisputed
        sources = [self._own.get(node, {}) for node in (anchor, *related)]
        sources += self._inherited[anchor], _resource_values(anchor.span.resource, self._extra)
        values = dict(self._first)
        for name, holders in self._disputed.items():
            value = next((source[name] for source in sources if name in source), None)
            if value is None and holders:
                at = bisect_right(holders, anchor.span.start_ns, key=_start)
                near = holders[max(at - _NEIGHBOURS, 0) : at][::-1] + holders[at : at + _NEIGHBOURS]
                value = self._own[min(near, key=lambda node: distance(anchor, node))][name]
            if value is not None:
                values[name] = value
        return _call_context(values)


def _start(node: Node) -> int:
    return node.span.start_ns
