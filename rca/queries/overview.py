"""Everything about one range of calls that the overview and the report show."""

from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct

from rca.analysis.heatmap.cells import Cell, Heatmap, heatmap
from rca.analysis.problems.gaps import InstrumentationGap, instrumentation_gaps
from rca.analysis.problems.records import Problem
from rca.model.taxonomy import FAULT_TYPES, LAYERS, SCOPES
from rca.queries.silent_failures import SilentFailures, silent_failures
from rca.queries.timeline import Timeline, timeline
from rca.queries.tools import ToolHealth, tool_health
from rca.storage.engine import Engine
from rca.storage.selection import Selection


class Overview(Struct):
    heatmap: Heatmap
    timeline: Timeline
    tools: list[ToolHealth]
    problems: list[Problem]
    gaps: list[InstrumentationGap]
    silent_failures: SilentFailures


class Grid(Struct):
    """The heatmap's cells as a table, with its totals."""

    counts: dict[str, dict[str, int]]
    """By layer, then fault type, within the chosen scope."""
    guessed: Counter[tuple[str, str]]
    """How many of each count are guesses, by layer and fault type."""
    largest: int
    margins: dict[str, dict[str, int]]
    """Counts by `layer` and by `fault_type` within the chosen scope, and by `scope` over all."""


def overview(
    engine: Engine,
    list_problems: Callable[[Selection, int], list[Problem]],
    calls: Selection,
    most_problems: int = 8,
    latency: bool = False,
    apart: bool = False,
) -> Overview:
    # The cohort search is mostly Python and the rest mostly the engine, so they overlap well.
    with ThreadPoolExecutor(2) as beside:
        errors = beside.submit(list_problems, calls, most_problems)
        over_time = beside.submit(timeline, engine, calls, latency)
        tools = beside.submit(tool_health, engine, calls, apart)
        silent = beside.submit(silent_failures, engine, calls)
        failures = heatmap(engine, calls)
        gaps = instrumentation_gaps(engine, calls) if failures.unattributed else []
        return Overview(failures, over_time.result(), tools.result(), errors.result(), gaps, silent.result())


def grid_of(cells: Iterable[Cell], scope: str | None = None) -> Grid:
    counts: dict[str, dict[str, int]] = {layer: dict.fromkeys(FAULT_TYPES, 0) for layer in LAYERS}
    scopes = Counter[str](dict.fromkeys(SCOPES, 0))
    guessed = Counter[tuple[str, str]]()
    for cell in cells:
        scopes[cell.scope] += cell.count
        if scope in (None, cell.scope):
            counts[cell.layer][cell.fault_type] += cell.count
            guessed[cell.layer, cell.fault_type] += cell.guessed
    return Grid(
        counts=counts,
        guessed=guessed,
        largest=max(max(row.values()) for row in counts.values()),
        margins={
            "layer": {layer: sum(row.values()) for layer, row in counts.items()},
            "fault_type": {kind: sum(row[kind] for row in counts.values()) for kind in FAULT_TYPES},
            "scope": dict(scopes),
        },
    )
