"""The heatmap as the API gives it, and as a grid with its margins."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from rca.analysis.heatmap.cells import Cell, heatmap
from rca.model.taxonomy import FAULT_TYPES, LAYERS, SCOPES
from rca.storage.engine import Engine
from rca.storage.filters import CallFilter


class Grid(Struct):
    counts: dict[str, dict[str, int]]
    """By layer, then fault type, within the chosen scope."""
    largest: int
    margins: dict[str, dict[str, int]]
    """Counts by `layer` and by `fault_type` within the chosen scope, and by `scope` over all."""


def heatmap_reply(engine: Engine, calls: CallFilter) -> dict[str, Any]:
    return dict(msgspec.json.decode(msgspec.json.encode(heatmap(engine, calls))))


def grid_of(cells: Iterable[Cell], scope: str | None = None) -> Grid:
    counts: dict[str, dict[str, int]] = {layer: dict.fromkeys(FAULT_TYPES, 0) for layer in LAYERS}
    scopes = Counter[str](dict.fromkeys(SCOPES, 0))
    for cell in cells:
        scopes[cell.scope] += cell.count
        if scope in (None, cell.scope):
            counts[cell.layer][cell.fault_type] += cell.count
    return Grid(
        counts=counts,
        largest=max(max(row.values()) for row in counts.values()),
        margins={
            "layer": {layer: sum(row.values()) for layer, row in counts.items()},
            "fault_type": {kind: sum(row[kind] for row in counts.values()) for kind in FAULT_TYPES},
            "scope": dict(scopes),
        },
    )
