"""A trace's spans as a forest, the same whatever order they came in."""

from collections.abc import Container, Iterator, Sequence
from operator import attrgetter

from msgspec import Struct

from rca.assembly.dialects.layout import Layout, layout_of, read_role, read_tokens
from rca.assembly.records import Role
from rca.model.spans import Span

_IN_TIME = attrgetter("start_ns", "end_ns", "span_id")
_FARTHEST_ANCESTOR = 64


class Node(Struct, gc=False, eq=False):
    span: Span
    layout: Layout
    role: Role
    parent: "Node | None" = None
    holder: "Node | None" = None
    """The nearest model, tool or request span above."""
    tool: "Node | None" = None
    """The nearest tool span above."""
    depth: int = 0

    def ancestors(self) -> Iterator["Node"]:
        """The nearest ancestors, so few that a chain of thousands of spans costs linear time."""
        node = self.parent
        while node is not None and self.depth - node.depth <= _FARTHEST_ANCESTOR:
            yield node
            node = node.parent


def build_tree(spans: Sequence[Span], extra_dimensions: tuple[str, ...] = ()) -> list[Node]:
    """Nodes in start order, except that a parent always precedes its children. Orphans are roots; a cycle is cut."""
    ordered = sorted(spans, key=_IN_TIME)
    placed: dict[str, Node] = {}
    by_id: dict[str, Span] | None = None
    for span in ordered:
        if span.span_id in placed:
            continue
        parent = placed.get(span.parent_span_id)
        if parent is not None or not span.parent_span_id:
            placed[span.span_id] = _node(span, parent, extra_dimensions)
            continue
        by_id = by_id or {other.span_id: other for other in ordered}
        chain: dict[str, Span] = {}
        above: Span | None = span
        while above is not None and above.span_id not in chain and above.span_id not in placed:
            chain[above.span_id] = above
            above = by_id.get(above.parent_span_id)
        for link in reversed(chain.values()):
            placed[link.span_id] = _node(link, placed.get(link.parent_span_id), extra_dimensions)
    return list(placed.values())


def _node(span: Span, parent: Node | None, extra_dimensions: tuple[str, ...]) -> Node:
    layout = layout_of(span.attributes, extra_dimensions)
    role = read_role(span, layout)
    if parent is None:
        return Node(span, layout, role)
    if parent.role == "tool":
        return Node(span, layout, role, parent, parent, parent, parent.depth + 1)
    holder = parent if parent.role in ("model", "http") else parent.holder
    return Node(span, layout, role, parent, holder, parent.tool, parent.depth + 1)


def distance(one: Node, other: Node) -> int:
    """The number of edges between two nodes; a large number if they are far apart or in different trees."""
    steps = {node: one.depth - node.depth for node in (one, *one.ancestors())}
    for node in (other, *other.ancestors()):
        if node in steps:
            return steps[node] + other.depth - node.depth
    return 3 * _FARTHEST_ANCESTOR


def count_tokens(nodes: list[Node], repeats: Container[Node]) -> tuple[int, int]:
    """Input and output tokens, each counted once though parents repeat their children's totals."""
    below: dict[Node | None, tuple[int, int]] = {}
    for node in reversed(nodes):
        tokens = below.get(node)
        if node.layout.has_tokens and node not in repeats:
            own = read_tokens(node.span, node.layout)
            tokens = own if tokens is None else (max(own[0], tokens[0]), max(own[1], tokens[1]))
        if tokens is not None:
            parent = node.parent
            if node.role == "tool" and parent is not None and parent.role == "model":
                # What a tool spent is no part of the usage of the request that it hangs under.
                parent = parent.parent
            so_far = below.get(parent)
            below[parent] = tokens if so_far is None else (so_far[0] + tokens[0], so_far[1] + tokens[1])
    return below.get(None, (0, 0))
