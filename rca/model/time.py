"""Times are aware datetimes in records and nanoseconds since 1970 in storage."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from rca.model.errors import BadInput

SECOND_NS = 10**9
MINUTE_NS = 60 * SECOND_NS
HOUR_NS = 60 * MINUTE_NS
DAY_NS = 24 * HOUR_NS

_SINCE_1970 = re.compile(r"\d{10}(\d{3}){0,3}(\.\d+)?")
_ISO = re.compile(r"[\d-]{10}T[\d:.+Z-]+")

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
END_OF_TIME = datetime(2100, 1, 1, tzinfo=UTC)
"""Every stored time is in `[EPOCH, END_OF_TIME)`, which the engine's date types can all hold."""


def nanoseconds(time: datetime) -> int:
    return (time - EPOCH) // timedelta(microseconds=1) * 1000


END_OF_TIME_NS = nanoseconds(END_OF_TIME)


def start_of_day(day: int) -> datetime:
    """Days are UTC days, counted from 1970."""
    return EPOCH + timedelta(days=day)


def time_of(time_ns: int) -> datetime:
    return EPOCH + timedelta(microseconds=int(time_ns) // 1000)


def clamped(time: datetime) -> datetime:
    """The nearest time that storage can hold, in UTC."""
    return min(max(time, EPOCH), END_OF_TIME).astimezone(UTC)


def rfc3339(time: datetime) -> str:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")


def recorded_ns(value: object, name: str) -> int | None:
    """A time as files write it, in UTC unless it names a zone. None if it is left empty, and BadInput if unreadable."""
    if value in (None, "", 0):
        return None
    with suppress(ValueError, OverflowError):
        text = str(value).strip()
        if _SINCE_1970.fullmatch(text):
            # Seconds to nanoseconds have these lengths in this century. Others are digits such as 20260501120000.
            whole, _, fraction = text.partition(".")
            places = 9 - (len(whole) - 8) // 3 * 3
            time_ns = int(whole + fraction.ljust(places, "0")[:places])
        else:
            time = _written_time(text)
            time_ns = nanoseconds(time.replace(tzinfo=time.tzinfo or UTC))
        if 0 <= time_ns < END_OF_TIME_NS:
            return time_ns or None
    raise BadInput(f"`{name}` is {str(value)[:60]!r}, which is not a clear time. Write it like 2026-05-01T12:00:00Z.")


def _written_time(text: str) -> datetime:
    if _ISO.fullmatch(text):
        return datetime.fromisoformat(text)
    if re.fullmatch(r"(\w{3}, )?\d\d? \w{3} \d{4} [\d:]+ (GMT|UTC|[+-]\d{4})", text):
        return parsedate_to_datetime(text)
    text = re.sub(r"^(\d{8})(\d{4}|\d{6})$", r"\1T\2", text)
    text = re.sub(r" ?(UTC|GMT)| (?=[+Z-])", "", text.upper())
    return datetime.fromisoformat(re.sub(r"^(\d{4})/(\d\d)/", r"\1-\2-", text))
