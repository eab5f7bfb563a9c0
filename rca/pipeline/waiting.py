"""How long a dirty trace waits for more of its spans. Computing it for each one would cost the square of its length."""

from collections.abc import Sequence

from rca.model.spans import Span

SHORTEST_WAIT_SECONDS = 2
LONGEST_WAIT_SECONDS = 30
_BYTES_A_SECOND = 25_000


def has_root(spans: Sequence[Span]) -> bool:
    """A root ends last, so a trace that has one is finished."""
    return not spans[-1].parent_span_id or not all(span.parent_span_id for span in spans)


def awaits_parent(spans: Sequence[Span]) -> bool:
    """Whether several spans lack their parent. A single one may continue the trace of a caller that sends nothing."""
    if has_root(spans):
        return False
    present = {span.span_id for span in spans}
    return sum(span.parent_span_id not in present for span in spans) > 1


def wait_seconds(patience: int, size: int) -> int:
    """`patience` is the longest wait that the trace's new spans allow, and `size` the bytes of all its spans."""
    return min(patience, SHORTEST_WAIT_SECONDS + size // _BYTES_A_SECOND)
