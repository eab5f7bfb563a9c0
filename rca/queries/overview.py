"""Everything about one range of calls that the overview and the report show."""

from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct

from rca.analysis.heatmap.cells import Heatmap, heatmap
from rca.analysis.problems import InstrumentationGap, Problem, instrumentation_gaps, problems
from rca.queries.timeline import Timeline, timeline
from rca.queries.tools import ToolHealth, tool_health
from rca.storage.engine import Engine
from rca.storage.filters import CallFilter


class Overview(Struct):
    heatmap: Heatmap
    timeline: Timeline
    tools: list[ToolHealth]
    problems: list[Problem]
    gaps: list[InstrumentationGap]


def overview(engine: Engine, calls: CallFilter, most_problems: int = 8, latency: bool = False) -> Overview:
    # The cohort search is mostly Python and the rest mostly the engine, so they overlap well.
    with ThreadPoolExecutor(1) as beside:
        over_time = beside.submit(timeline, engine, calls, latency)
        tools = beside.submit(tool_health, engine, calls)
        errors = beside.submit(problems, engine, calls, most_problems)
        failures = heatmap(engine, calls)
        gaps = instrumentation_gaps(engine, calls) if failures.unattributed else []
        return Overview(failures, over_time.result(), tools.result(), errors.result(), gaps)
