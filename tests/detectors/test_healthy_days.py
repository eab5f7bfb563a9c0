from tests.detectors.healthy import DAYS, START, store_healthy_days
from tests.detectors.timeline import HOUR


def test_fourteen_healthy_days_give_at_most_one_finding(timeline):
    """benchmarks/accuracy/detectors.py does the same with more traffic, looking every half hour."""
    assert store_healthy_days(timeline, seed=1, busiest=200) > 30_000
    times = [START + hours * HOUR for hours in range(17, DAYS * 24, 17)]
    assert len({report.key for time in times for report in timeline.run(time)}) <= 1
