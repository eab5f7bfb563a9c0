"""Times are aware datetimes in records and nanoseconds since 1970 in storage."""

from datetime import UTC, datetime, timedelta

SECOND_NS = 10**9
MINUTE_NS = 60 * SECOND_NS
HOUR_NS = 60 * MINUTE_NS
DAY_NS = 24 * HOUR_NS

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
END_OF_TIME = datetime(2100, 1, 1, tzinfo=UTC)
"""Every stored time is in `[EPOCH, END_OF_TIME)`, which the engine's date types can all hold."""


def nanoseconds(time: datetime) -> int:
    return (time - EPOCH) // timedelta(microseconds=1) * 1000


END_OF_TIME_NS = nanoseconds(END_OF_TIME)


def time_of(time_ns: int) -> datetime:
    return EPOCH + timedelta(microseconds=int(time_ns) // 1000)


def clamped(time: datetime) -> datetime:
    """The nearest time that storage can hold, in UTC."""
    return min(max(time, EPOCH), END_OF_TIME).astimezone(UTC)


def rfc3339(time: datetime) -> str:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")
