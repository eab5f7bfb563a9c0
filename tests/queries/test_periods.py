from datetime import UTC, datetime, timedelta, timezone

import pytest

from rca.model.errors import BadInput
from rca.model.time import END_OF_TIME, EPOCH
from rca.queries.periods import parse_period, parse_time

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-01T12:00:00Z",
        "2026-03-01t12:00:00z",
        "2026-03-01T20:00:00+08:00",
        "2026-03-01T20:00:00 08:00",
        "2026-03-01T20:00:00.000 08:00",
        "2026-03-01 12:00:00",
        "2026-03-01 12:00",
        "2026-03-01T12:00:00.000000000Z",
    ],
)
def test_ways_to_write_one_instant(text):
    assert parse_time(text, "from") == NOON


def test_a_time_without_offset_is_in_the_readers_zone():
    assert parse_time("2026-03-01T20:00", "from", timezone(timedelta(hours=8))) == NOON


def test_defaults():
    start, end = parse_period(None, None)
    assert end - start == timedelta(hours=24)
    assert start < datetime.now(UTC) < end
    assert parse_period(None, "2026-03-01T12:00:00Z", "7d") == (NOON - timedelta(days=7), NOON)


def test_any_year_is_accepted():
    assert parse_period("0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-12:00") == (EPOCH, END_OF_TIME)


@pytest.mark.parametrize(
    ("period", "named"),
    [(("soon", None), "`from`"), (("2026-03-02", "2026-03-01"), "after"), ((None, None, "0h"), "`last`")],
)
def test_bad_periods_are_named(period, named):
    with pytest.raises(BadInput, match=named):
        parse_period(*period)
