"""Shares each model turn's tokens and cost equally among the calls that it asked for."""

from collections import Counter
from typing import Any

from rca.assembly.content.values import as_object, first
from rca.assembly.dialects.layout import read_tokens
from rca.assembly.drafts import Draft
from rca.model.calls import Call

_HIGHEST_COST = 1e6


def share_usage(calls: list[Call], drafts: list[Draft]) -> None:
    asked = Counter(draft.turn for draft in drafts) if len(drafts) > 1 else None
    for call, draft in zip(calls, drafts, strict=True):
        if (turn := draft.turn) is not None:
            node, count = turn.metered or turn.node, asked[turn] if asked else 1
            read, written = read_tokens(node.span, node.layout)
            call.input_token_share, call.output_token_share = read / count, written / count
            if node.layout.cost and (cost := _amount(node.span.attributes[node.layout.cost])) is not None:
                call.cost_share = cost / count


def _amount(value: Any) -> float | None:
    try:
        amount = float(first(as_object(value), "total") or value)
    except (TypeError, ValueError, OverflowError):
        return None
    # Gateways write 0 for a model whose price they do not know.
    return amount if 0 < amount < _HIGHEST_COST else None
