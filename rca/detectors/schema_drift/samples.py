"""The responses that a ticket shows. They are read and stored at every pass, so their size is bounded."""

from itertools import islice
from typing import Any

import msgspec
from msgspec import Struct

from rca.contracts.declared_schema import Schema
from rca.contracts.schemas import compiled
from rca.contracts.shapes import SAMPLED_HEAD, SAMPLED_TAIL, shape_of
from rca.detectors.protocol import Window
from rca.detectors.schema_drift.evidence import DriftThresholds
from rca.detectors.schema_drift.responses import RESPONSE, RecentResponses
from rca.masking import mask_personal
from rca.model.spans import CUT
from rca.model.time import time_of
from rca.storage.sql import sql
from rca.verdicts.results.values import read

MAX_READ_BYTES = 1_000_000
MAX_SAMPLE_BYTES = 20_000
MAX_ITEMS, MAX_KEYS, MAX_TEXT = 4, 100, 200

_WITHIN_BUDGET = f"""
    SELECT trace_id, result FROM ($latest)
    QUALIFY sum(length(result)) OVER (ORDER BY time DESC, trace_id, position DESC ROWS UNBOUNDED PRECEDING)
        - length(result) < {MAX_READ_BYTES}
    ORDER BY time DESC, trace_id, position DESC
"""


class Samples(Struct, frozen=True):
    values: list[Any]
    traces: list[str]
    refused: int


def load_samples(
    window: Window[DriftThresholds], tool: str, recent: RecentResponses, count: int, proposed: Schema
) -> Samples:
    """The latest responses, newest first and masked. Those that the proposal refuses are left out, unless all are."""
    calls = window.since(time_of(recent.times[-count:][0]), tool).only(RESPONSE)
    order = f"ORDER BY time DESC, trace_id, position DESC LIMIT {count}"
    latest = calls.select("trace_id", "result", "time", "position", then=order)
    rows = window.engine.rows(*sql(_WITHIN_BUDGET, latest=latest))
    responses = [(trace, value, len(text)) for trace, text in rows for value in _parsed(text)]
    schema = compiled(msgspec.json.encode(proposed).decode())
    allowed = [
        response
        for response in responses
        if schema is None or all(found.kind == "undeclared" for found in schema.violations(response[1]))
    ]
    shown = allowed or responses
    values = [mask_personal(value) if size <= MAX_SAMPLE_BYTES else _excerpt(value) for _, value, size in shown]
    return Samples(values, [trace for trace, _, _ in shown], len(responses) - len(allowed))


def _excerpt(value: Any) -> Any:
    # Texts are masked before their last cut, since half of an address is no longer recognised as one.
    return _shortened(mask_personal(_shortened(value, 10 * MAX_TEXT)), MAX_TEXT)


def _shortened(value: Any, text_length: int) -> Any:
    """Of a long array it keeps one item of each shape, so that a change in only some items still shows."""
    if isinstance(value, str) and len(value) > text_length:
        return value[:text_length] + CUT
    if isinstance(value, dict):
        return {key: _shortened(item, text_length) for key, item in islice(value.items(), MAX_KEYS)}
    if isinstance(value, list):
        if len(value) > MAX_ITEMS:
            compared = value[:SAMPLED_HEAD] + value[SAMPLED_HEAD:][-SAMPLED_TAIL:]
            value = list({shape_of(item): item for item in compared}.values())
        return [_shortened(item, text_length) for item in value[:MAX_ITEMS]]
    return value


def _parsed(text: str | None) -> list[Any]:
    value, form = read(text or "")
    try:
        # A Python repr may hold tuples, sets and numbers as keys, which JSON has not.
        return [msgspec.json.decode(msgspec.json.encode(value))] if form in ("json", "repr") else []
    except (TypeError, ValueError, RecursionError):
        return []
