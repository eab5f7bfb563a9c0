from datetime import UTC, datetime, timedelta
from random import Random

from rca.detectors.days import HOUR, DailyCache, rows_of
from rca.model.rows import CallRow
from rca.model.time import nanoseconds

START = datetime(2026, 3, 1, tzinfo=UTC)


def counted(calls):
    return calls.select("count()")


def test_the_pieces_of_any_range_hold_each_of_its_calls_once_as_calls_arrive(engine, store_rows):
    random, days, times = Random(1), DailyCache(engine), []

    def moment():
        return START + timedelta(minutes=20 * random.randrange(150))

    for _ in range(12):
        new = [moment() for _ in range(3)]
        store_rows([CallRow(f"{len(times):032x}", str(key), nanoseconds(time), "pay") for key, time in enumerate(new)])
        times += new
        days.begin_run()
        for start, end in (sorted([moment(), moment()]), (START + HOUR / 3, START + 49 * HOUR)):
            found = sum(count for table in days.pieces("calls", counted, start, end) for (count,) in rows_of(table))
            assert found == sum(start <= time < end for time in times)


def test_a_new_call_has_only_its_hour_read_again(engine, store_rows):
    days, runs = DailyCache(engine), []
    store_rows([CallRow("a" * 32, str(hour), nanoseconds(START + hour * HOUR), "pay") for hour in range(10)])
    for trace in "bc":
        store_rows([CallRow(trace * 32, "0", nanoseconds(START + 9.5 * HOUR), "pay")])
        days.begin_run()
        runs.append(days.pieces("calls", counted, START, START + 9.75 * HOUR))
    assert runs[0][0] is runs[1][0]
    assert [rows_of(table) for table in runs[1]] == [[(9,)], [(3,)]]
