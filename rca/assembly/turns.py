"""Turns model spans into turns: one for each request to a model, with the calls in its reply."""

from rca.assembly.content.messages import read_entry
from rca.assembly.dialects.genai import agent_offer
from rca.assembly.dialects.layout import read_exchange, read_tokens
from rca.assembly.drafts import Turn
from rca.assembly.tree import Node
from rca.model.calls import Offer

_MOST_CONCURRENT = 8


def read_turns(models: list[Node]) -> tuple[list[Turn], set[Node]]:
    """One turn for each request to a model, in order, and the duplicate spans, whose tokens must not count."""
    turns = [_read_turn(node) for node in models]
    repeats: set[Node] = set()
    if any(node.holder is not None and node.holder.role == "model" for node in models):
        turns = _without_nested(turns)
    if len({node.span.scope for node in models}) > 1:
        turns = _without_duplicates(turns, repeats)
    for number, turn in enumerate(turns):
        turn.number = number
        if turn.requests and turn.exchange.offer is None:
            agent = next((node for node in turn.node.ancestors() if node.role in ("agent", "tool")), None)
            turn.exchange.offer = agent_offer(agent.span) if agent else None
        offer = turn.exchange.offer
        if offer and any(call.by_provider and call.tool not in offer.tools for call in turn.requests):
            turn.exchange.offer = Offer(offer.tools, False)
    return turns, repeats


def _read_turn(node: Node) -> Turn:
    exchange = read_exchange(node.span, node.layout, node.parent.span if node.parent else None)
    turn = Turn(node, exchange, [], [], node.span.span_id)
    for item in exchange.outputs:
        reply = read_entry(item, "assistant")
        turn.replies.append(reply)
        turn.requests += reply.calls
    for call in exchange.unparsed:
        if not call.tool and exchange.offer and exchange.offer.complete and len(exchange.offer.tools) == 1:
            call.tool = next(iter(exchange.offer.tools))
        if not (call.call_id and any(known.call_id == call.call_id for known in turn.requests)):
            turn.requests.append(call)
    return turn


def _absorb(kept: Turn, other: Turn) -> None:
    mine, theirs = kept.exchange, other.exchange
    kept.first_ended = other.first_ended
    if not (kept.metered or any(read_tokens(kept.node.span, kept.node.layout))):
        kept.metered = other.metered or other.node
    if len(other.requests) > len(kept.requests) or not (kept.replies or kept.requests):
        kept.replies, kept.requests = other.replies, other.requests
    # LlamaIndex's outer span has each message only as its repr.
    if theirs.inputs and (not mine.inputs or type(mine.inputs[0]) is str):
        mine.inputs, mine.inputs_cut = theirs.inputs, theirs.inputs_cut
    mine.offer, mine.instructions = mine.offer or theirs.offer, mine.instructions or theirs.instructions


def _without_nested(turns: list[Turn]) -> list[Turn]:
    """Merges a model span with the one inside it. A span around several only loops over them, and is dropped."""
    inner: dict[Node | None, list[Turn]] = {}
    for turn in reversed(turns):
        within = inner.pop(turn.node, [])
        answered = [other for other in within if other.replies or other.requests]
        if len(answered) > 1 or (within and not turn.replies):
            for other in within:
                other.exchange.offer = other.exchange.offer or turn.exchange.offer
            if len(within) == 1 and not within[0].requests:
                within[0].requests = turn.requests
        else:
            for other in within:
                _absorb(turn, other)
            within = [turn]
        holder = turn.node.holder
        inner.setdefault(holder if holder and holder.role == "model" else None, []).extend(within)
    kept = set(inner[None])
    return [turn for turn in turns if turn in kept]


def _without_duplicates(turns: list[Turn], repeats: set[Node]) -> list[Turn]:
    """Merges the spans of a request that a framework and its client both recorded, neither under the other."""
    kept: list[Turn] = []
    for turn in turns:
        original = next((other for other in kept[-_MOST_CONCURRENT:] if _are_duplicates(other, turn)), None)
        if original is None:
            kept.append(turn)
            continue
        _absorb(original, turn)
        if original.node.layout.has_tokens:
            repeats.add(turn.node)
    return kept


def _are_duplicates(earlier: Turn, later: Turn) -> bool:
    one, other = earlier.node, later.node
    if one.span.scope == other.span.scope or other.span.start_ns >= one.span.end_ns or other.tool is not one.tool:
        return False
    ids = {call.call_id for call in earlier.requests}, {call.call_id for call in later.requests}
    if any(ids[0]) and any(ids[1]):
        return not ids[0].isdisjoint(ids[1])
    tokens = read_tokens(one.span, one.layout)
    return any(tokens) and tokens == read_tokens(other.span, other.layout)
