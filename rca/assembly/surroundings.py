"""For a call with no model span, finds the user's request and the offered tools on the spans above it."""

from rca.assembly.content.messages import read_entry, set_inputs
from rca.assembly.dialects.genai import agent_offer
from rca.assembly.records import Exchange
from rca.assembly.tree import Node
from rca.model.calls import Call, Offer


class Surroundings:
    def __init__(self) -> None:
        self._known: dict[Node, tuple[str, Offer | None]] = {}

    def fill(self, call: Call, node: Node) -> None:
        question, offer = self._above(node)
        call.query = call.query or question
        # A tool's span that lists one tool is describing itself.
        if (own := agent_offer(node.span)) is not None and len(own.tools) > 1:
            offer = own
        # Code may run a tool that is not on the agent's list, so the list is used only for the tools on it.
        if call.offer is None and offer is not None and (definition := offer.tools.get(call.tool)):
            call.offer = offer
            if definition.input_schema or call.definition is None:
                call.definition = definition

    def _above(self, node: Node) -> tuple[str, Offer | None]:
        question, offer = "", None
        for above in node.ancestors():
            if above.role == "tool":
                break
            if above not in self._known:
                self._known[above] = question_of(above), agent_offer(above.span)
            question, offer = question or self._known[above][0], offer or self._known[above][1]
        return question, offer


def question_of(node: Node) -> str:
    attributes = node.span.attributes
    if messages := attributes.get("gen_ai.input.messages"):
        exchange = Exchange()
        set_inputs(exchange, messages)
        entries = map(read_entry, reversed(exchange.inputs))
        return next((entry.text for entry in entries if entry.role == "user" and entry.text), "")
    # A step's input is the framework's state; only an agent's or the root's is the request itself.
    text = attributes.get("input.value") if node.role == "agent" or not node.span.parent_span_id else None
    return text if type(text) is str and not text.startswith(("{", "[")) else ""
