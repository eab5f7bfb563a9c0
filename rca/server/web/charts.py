"""What dashboards/static/charts.js draws, and the small charts that need no script."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import pairwise

import msgspec

from rca.model.time import rfc3339
from rca.queries.timeline import Timeline
from rca.server.web.links import Links
from rca.server.web.wording import Wording

# Plotly knows no time zones, so it is given the reader's wall-clock times.
_WALL_CLOCK = "%Y-%m-%d %H:%M:%S"
_SPARK_HEIGHT = 20


def chart_json(
    wording: Wording,
    timeline: Timeline,
    series: Mapping[str, Sequence[float | None]],
    links: Links,
    calls_href: str,
    markers: Sequence[tuple[datetime, str]] = (),
    lines: bool = False,
    unit: str = "",
) -> str:
    edges, calls = timeline.edges, links.selected
    chart = {
        "x": [wording.moment(start + (end - start) / 2, _WALL_CLOCK) for start, end in pairwise(edges)],
        "range": [wording.moment(edge, _WALL_CLOCK) for edge in (edges[0], edges[-1])],
        "edges": [rfc3339(edge) for edge in (calls.start, *edges[1:-1], calls.end)],
        "series": [{"name": wording.label(name), "y": values} for name, values in series.items()],
        "markers": [{"x": wording.moment(time, _WALL_CLOCK), "name": str(name)} for time, name in markers],
        "calls": calls_href,
        "zoom": links.here(last=None),
        "lines": lines,
        "unit": unit,
    }
    return msgspec.json.encode(chart).decode()


def spark_path(values: Sequence[int]) -> str:
    """An SVG path of bars, each 4 wide, that stand on y = 20."""
    tallest = max(values, default=0)
    return "".join(
        f"M{4 * index} {_SPARK_HEIGHT}v-{max(1.5, _SPARK_HEIGHT * value / tallest):.1f}h3V{_SPARK_HEIGHT}z"
        for index, value in enumerate(values)
        if value
    )
