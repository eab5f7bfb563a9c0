"""What the trace page shows of spans: their kind, and the conversation without its repeats."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from rca.assembly.content.messages import read_entry
from rca.assembly.content.values import as_list
from rca.assembly.dialects.layout import layout_of, read_role, read_tokens
from rca.assembly.drafts import Turn
from rca.assembly.records import Entry
from rca.assembly.signals.routing import CANDIDATES
from rca.assembly.tree import Node, build_tree
from rca.assembly.turns import read_turns
from rca.model.calls import Message, MessageCall, SpanSummary
from rca.model.spans import Span


def describe(span: Span) -> SpanSummary:
    layout = layout_of(span.attributes)
    role = read_role(span, layout)
    kind = "routing" if role == "other" and CANDIDATES in span.attributes else role
    return SpanSummary(kind, *read_tokens(span, layout))


def conversation(spans: Sequence[Span]) -> list[Message]:
    """Every message once, under the first model span that recorded it."""
    nodes = build_tree(spans)
    # Semantic Kernel records them only on the agent's span.
    agents = (node for node in nodes if node.role == "agent" and "gen_ai.input.messages" in node.span.attributes)
    return _recorded_on([node for node in nodes if node.role == "model"]) or _recorded_on(list(agents))


def _recorded_on(nodes: list[Node]) -> list[Message]:
    turns, _ = read_turns(nodes)
    messages: list[Message] = []
    shown: Counter[Hashable] = Counter()
    tools: dict[str, str] = {}
    previous: Turn | None = None
    for turn in turns:
        span_id = turn.node.span.span_id
        known = _known_prefix(previous, turn)
        entries = [read_entry(item) for item in turn.exchange.inputs[known:]]
        # A request with no reply in its history sends only what is new, even if the user says the same thing again.
        sends_only_new = (
            previous is not None and bool(previous.replies) and not any(e.role == "assistant" for e in entries)
        )
        just_replied = Counter(key for reply in previous.replies for key in _keys(reply)) if previous else Counter()
        seen = just_replied if known else shown.copy()
        if instructions := _instructions(turn):
            entries.insert(0, instructions)
        for entry in entries:
            for message in _messages(entry, span_id, tools):
                keys = _message_keys(message)
                if message.role == "system":
                    repeated = shown[keys[0]] > 0
                else:
                    repeated = all(seen[key] > 0 for key in keys) and not (sends_only_new and not known)
                    seen.subtract(keys)
                if not repeated:
                    message.with_history = known > 0
                    messages.append(message)
                    shown.update(keys)
        unlisted = turn.requests[sum(len(reply.calls) for reply in turn.replies) :]
        for reply in (*turn.replies, Entry("assistant", calls=unlisted)):
            for message in _messages(reply, span_id, tools):
                messages.append(message)
                shown.update(_message_keys(message))
        previous = turn
    return messages


def _known_prefix(previous: Turn | None, turn: Turn) -> int:
    """How many messages the turn repeats from the request before it, judged by the first and the last."""
    before, now = previous.exchange.inputs if previous else (), turn.exchange.inputs
    if not 0 < len(before) < len(now):
        return 0
    return len(before) if all(read_entry(before[at]) == read_entry(now[at]) for at in (0, len(before) - 1)) else 0


def _instructions(turn: Turn) -> Entry | None:
    value = turn.exchange.instructions
    return read_entry({"role": "system", "parts": as_list(value) or [value]}) if value else None


def _messages(entry: Entry, span_id: str, tools: dict[str, str]) -> Iterator[Message]:
    tools.update((call.call_id, call.tool) for call in entry.calls if call.call_id)
    results = [
        Message("tool", result.text or "", span_id, [], result.call_id, result.tool or tools.get(result.call_id, ""))
        for result in entry.results
    ]
    if entry.role != "assistant":
        yield from results
    if entry.text or entry.calls:
        yield Message(
            entry.role, entry.text, span_id, [MessageCall(c.call_id, c.tool, c.arguments) for c in entry.calls]
        )
    if entry.role == "assistant":
        yield from results


def _keys(entry: Entry) -> list[Hashable]:
    return [key for message in _messages(entry, "", {}) for key in _message_keys(message)]


def _message_keys(message: Message) -> list[Hashable]:
    """History may split a reply into one message for each call, and write its arguments differently."""
    keys: list[Hashable] = [(call.call_id, call.tool) for call in message.tool_calls]
    return [*keys, (message.role, message.call_id, message.text)] if message.text or not keys else keys
