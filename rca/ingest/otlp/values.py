"""What both OTLP encodings do to a value so that it can be stored and returned as strict JSON."""

import math
import re

from rca.model.spans import CUT
from rca.model.time import END_OF_TIME_NS

MAX_NESTING = 64
MAX_SCOPE_BYTES = 1024
TOO_DEEP = f"(nested over {MAX_NESTING} levels){CUT}"

_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


def finite(number: float) -> float | str:
    return number if math.isfinite(number) else _NOT_FINITE[repr(number)]


def whole_characters(text: str) -> str:
    """Replaces each half of a surrogate pair, which UTF-8 cannot hold."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)


def scope_name(encoded: bytes) -> str:
    """A scope's name is sent once but stored with every span, so a long one is cut."""
    if len(encoded) > MAX_SCOPE_BYTES:
        return encoded[:MAX_SCOPE_BYTES].decode(errors="ignore") + CUT
    return encoded.decode(errors="replace")


def storable_times(start_ns: int, end_ns: int) -> tuple[int, int]:
    """A time that is missing or impossible takes the value of the other; a span never ends before it starts."""
    if 0 < start_ns <= end_ns < END_OF_TIME_NS:
        return start_ns, end_ns
    start_ns, end_ns = (time_ns if 0 < time_ns < END_OF_TIME_NS else 0 for time_ns in (start_ns, end_ns))
    return start_ns or end_ns, max(start_ns, end_ns)
