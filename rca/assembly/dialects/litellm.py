"""LiteLLM describes only the first of a request's tools, and says how many there were."""

from rca.assembly.content.offers import read_offer
from rca.assembly.content.values import as_count, flattened
from rca.assembly.records import Exchange, Execution, Role
from rca.model.calls import Offer
from rca.model.spans import Span

_DECLARED = "litellm.request.tools.declared"
MARKERS: tuple[str, ...] = (_DECLARED,)


def role(span: Span) -> Role | None:
    return None


def read_model(span: Span, parent: Span | None, exchange: Exchange) -> None:
    offer = exchange.offer or read_offer([tool.nested() for tool in flattened(span, "gen_ai.tool.")], span)
    if offer is not None and len(offer.tools) < as_count(span.attributes.get(_DECLARED)):
        offer = Offer(offer.tools, False)
    exchange.offer = offer


def read_tool(span: Span, execution: Execution) -> None:
    """The attribute is only on model spans."""
