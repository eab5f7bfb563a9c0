"""Tells a tool that changed from a general one, such as a SQL runner, that was only asked for something else."""

from functools import cached_property

from msgspec import Struct

from rca.detectors.days import start_of
from rca.detectors.protocol import Window
from rca.detectors.schema_drift.evidence import DriftThresholds
from rca.detectors.schema_drift.responses import RESPONSE, ResponseHistory
from rca.detectors.schema_drift.suspects import Suspect, parent_of

MIN_TRACES = 3
MAX_SHAPES = 1000
MAX_REQUESTS = 5000
USUAL_SHARE = 0.9

# Arguments that differ only in their numbers, such as /orders/17 and /orders/18, ask for the same kind of thing.
_REQUESTS = f"groupUniqArray({MAX_REQUESTS})(cityHash64(replaceRegexpAll(left(arguments, 2000), '[0-9]+', '0')))"


class _Shape(Struct, frozen=True):
    lines: frozenset[str]
    requests: list[int]
    traces: list[str]


class ArgumentCheck:
    """It reads the tool's arguments only when a change against history is about to be reported."""

    def __init__(self, window: Window[DriftThresholds], history: ResponseHistory) -> None:
        self._window, self._history = window, history

    def explains(self, suspect: Suspect, first_seen_ns: int, responses: int) -> bool:
        """Whether the arguments may be all that changed in the `responses` that show the change."""
        changed: list[_Shape] = []
        unchanged: set[int] = set()
        for shape in self._shapes:
            if suspect.scope not in shape.lines:
                continue
            if shape.lines.isdisjoint(suspect.lines) == (suspect.kind == "removed"):
                changed.append(shape)
            else:
                unchanged.update(shape.requests)
        requests = {request for shape in changed for request in shape.requests}
        if requests & unchanged:
            return False
        if self._had_no_usual_field(suspect.path, first_seen_ns, responses):
            return True
        return bool(requests) and len({trace for shape in changed for trace in shape.traces}) < MIN_TRACES

    def _had_no_usual_field(self, path: str, first_seen_ns: int, responses: int) -> bool:
        """Whether an object around the path had no shape of its own even before the change."""
        while path:
            path = parent_of(path)
            earlier = self._history.total(f"{path}:object") - responses
            counts = [
                tally.total
                for line, tally in self._history.tallies.items()
                if line.endswith(":") and line != ":" and parent_of(line) == path and tally.first_ns < first_seen_ns
            ]
            if len(counts) > 1 and max(counts) < USUAL_SHARE * earlier:
                return True
        return False

    @cached_property
    def _shapes(self) -> list[_Shape]:
        calls = self._window.since(start_of(self._history.recent_day), self._history.tool).only(RESPONSE)
        traces, latest = f"groupUniqArray({MIN_TRACES})(trace_id)", f"ORDER BY max(time) DESC LIMIT {MAX_SHAPES}"
        rows = self._window.engine.rows(*calls.select(_REQUESTS, traces, by=["result_shape"], then=latest))
        return [_Shape(_lines_of(shape), requests, traces) for shape, requests, traces in rows]


def _lines_of(shape: str) -> frozenset[str]:
    typed = shape.split("\n")
    return frozenset([*typed, *(line.rpartition(":")[0] + ":" for line in typed)])
