"""Time ranges as people write them."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from rca.model.errors import BadInput
from rca.model.time import EPOCH, clamped, rfc3339

DEFAULT_LENGTH = "24h"

_LENGTH = re.compile(r"([1-9][0-9]{0,4})([mhd])")
_UNITS = {"m": timedelta(minutes=1), "h": timedelta(hours=1), "d": timedelta(days=1)}
# An unescaped "+" in a URL arrives as a space.
_LOST_PLUS = re.compile(r"(?<=:\d\d)(\.\d+)? (?=\d\d:?\d\d$)")


def parse_period(
    start: str | None, end: str | None, last: str | None = None, zone: tzinfo = UTC
) -> tuple[datetime, datetime]:
    """The range `[start, end)`. By default it ends with the current minute and is `last` long."""
    until = parse_time(end, "to", zone) if end else _end_of_minute()
    since = parse_time(start, "from", zone) if start else until - _parse_length(last or DEFAULT_LENGTH)
    if since > until:
        raise BadInput(f"`from` ({rfc3339(since)}) is after `to` ({rfc3339(until)}). Give an earlier `from`.")
    return max(since, EPOCH), until


def parse_time(text: str, name: str, zone: tzinfo = UTC) -> datetime:
    """An RFC 3339 time. One without an offset is in `zone`."""
    try:
        time = datetime.fromisoformat(_LOST_PLUS.sub(r"\1+", text.strip().upper()))
    except ValueError as error:
        raise BadInput(f"`{name}` is not a time: {text[:60]!r}. Write it like 2026-03-01T14:00:00Z.") from error
    return clamped(time if time.tzinfo else time.replace(tzinfo=zone))


def lacks_offset(text: str) -> bool:
    """Whether the instant that this time names depends on its reader's zone."""
    return parse_time(text, "time") != parse_time(text, "time", timezone(timedelta(hours=1)))


def _parse_length(text: str) -> timedelta:
    match = _LENGTH.fullmatch(text)
    if not match:
        raise BadInput(f"`last` is not a length of time: {text[:60]!r}. Write it like 15m, 24h or 7d.")
    return int(match[1]) * _UNITS[match[2]]


def _end_of_minute() -> datetime:
    # A whole minute keeps links short, and admits an agent whose clock is a little ahead.
    return (datetime.now(UTC) + timedelta(seconds=65)).replace(second=0, microsecond=0)
