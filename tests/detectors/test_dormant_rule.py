import pytest

from tests.detectors.timeline import DAY, HOUR, MINUTE, NOW

RULES = ["old", "busy"]


def dormant(timeline, now=NOW):
    return [report.subject for report in timeline.run(now, ["dormant_rule"])]


def traffic(timeline, start=NOW - 12 * DAY, end=NOW, evaluated=RULES, **fields):
    timeline.decisions(round((end - start) / HOUR), start, end, evaluated, ["busy"], **fields)


def fire(timeline, time):
    timeline.decisions(1, time, time, RULES, RULES)


@pytest.mark.parametrize(("quiet", "expected"), [(7 * DAY - MINUTE, []), (7 * DAY, ["old"])])
def test_a_rule_is_dormant_after_seven_days(timeline, quiet, expected):
    traffic(timeline)
    fire(timeline, NOW - quiet)
    assert dormant(timeline) == expected


def test_the_report_has_the_last_firing_and_the_evaluations(timeline):
    traffic(timeline)
    fire(timeline, NOW - 40 * DAY)
    (report,) = timeline.run(only=["dormant_rule"])
    assert (report.evidence.last_fired, report.evidence.evaluations) == (NOW - 40 * DAY, 7 * 24)


@pytest.mark.parametrize(("age", "expected"), [(7 * DAY - HOUR, []), (7 * DAY + HOUR, ["old"])])
def test_a_young_rule_is_not_dormant(timeline, age, expected):
    traffic(timeline, end=NOW - age, evaluated=["busy"])
    traffic(timeline, NOW - age)
    assert dormant(timeline) == expected


@pytest.mark.parametrize(("stopped", "expected"), [(DAY, ["old"]), (3 * DAY, []), (9 * DAY, [])])
def test_not_when_traffic_stopped(timeline, stopped, expected):
    traffic(timeline, end=NOW - stopped)
    assert dormant(timeline) == expected


@pytest.mark.parametrize(("days", "expected"), [(2, []), (3, ["old"])])
def test_not_when_traffic_has_only_just_come_back(timeline, days, expected):
    traffic(timeline, end=NOW - 8 * DAY)
    traffic(timeline, NOW - days * DAY)
    assert dormant(timeline) == expected


def test_another_services_traffic_does_not_count(timeline):
    traffic(timeline, end=NOW - 8 * DAY)
    traffic(timeline, evaluated=["busy"], service="other")
    assert dormant(timeline) == []


@pytest.mark.parametrize("ago", [HOUR, 3 * DAY, 9 * DAY])
def test_not_a_rule_since_removed(timeline, ago):
    timeline.registered["old"] = NOW - 30 * DAY
    traffic(timeline, end=NOW - ago)
    traffic(timeline, NOW - ago, evaluated=["busy"])
    assert dormant(timeline) == []


def test_a_second_router_without_the_rule_is_no_removal(timeline):
    traffic(timeline, end=NOW - HOUR)
    traffic(timeline, evaluated=["busy"])
    assert dormant(timeline) == ["old"]


def test_a_registered_rule_that_no_trace_names(timeline):
    timeline.registered = {"old": NOW - 8 * DAY, "young": NOW - 6 * DAY}
    traffic(timeline, evaluated=["busy"])
    assert dormant(timeline) == ["old"]


def test_a_rule_known_only_from_its_firings(timeline):
    traffic(timeline, evaluated=[])
    timeline.decisions(1, NOW - 9 * DAY, NOW - 9 * DAY, fired=["old"])
    assert dormant(timeline) == ["old"]


def test_firing_again_ends_it_but_silence_does_not(timeline):
    traffic(timeline)
    assert dormant(timeline) == ["old"]
    assert dormant(timeline, NOW + 5 * DAY) == []
    assert timeline.open
    fire(timeline, NOW + 6 * DAY)
    assert dormant(timeline, NOW + 6 * DAY) == []
    assert not timeline.open


def test_a_seasonal_rule_can_have_longer(timeline):
    timeline.configure("routing_rules: {old: {dormant_rule: {quiet_days: 30}}}")
    traffic(timeline)
    assert dormant(timeline) == []
