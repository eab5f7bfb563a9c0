import json
import re
from random import Random

import pytest

from tests.detectors.timeline import DAY, HOUR, MINUTE, NOW, spread

ONSET = NOW - 30 * MINUTE


def spikes(timeline, now=NOW):
    return timeline.run(now, ["failure_spike"])


def regressions(timeline, now=NOW):
    return timeline.run(now, ["latency_regression"])


def outage(host):
    return {"layer": "external", "fault_type": "unavailable", "upstream_host": host, "upstream_status": 503}


def timed(timeline, count, start, end=NOW, ms=100, slow_share=0.0, **fields):
    random = Random(count)
    for time in spread(count, start, end):
        factor = 20 if random.random() < slow_share else 1
        timeline.call(time, duration_ms=ms * factor * random.lognormvariate(0, 0.3), **fields)


@pytest.mark.parametrize(
    ("usual", "calls", "failing", "fires"),
    [
        (0.0, 10, 1.0, True),
        (0.0, 9, 1.0, False),
        (0.02, 60, 0.5, True),
        (0.0, 2000, 0.05, True),
        (0.0, 2000, 0.03, False),
        (0.1, 2000, 0.27, True),
        (0.1, 400, 0.22, False),
        (0.1, 2000, 0.22, True),
        (0.1, 2000, 0.17, False),
        (0.02, 120, 0.09, False),
        (0.4, 200, 0.4, False),
        (0.4, 200, 0.95, True),
    ],
)
def test_a_spike_is_large_sure_and_against_the_tools_own_baseline(timeline, usual, calls, failing, fires):
    timeline.calls(2000, NOW - 2 * DAY, ONSET, failing=usual)
    timeline.calls(calls, ONSET, failing=failing)
    assert bool(spikes(timeline)) == fires


@pytest.mark.parametrize(("calls", "fires"), [(49, False), (50, True)])
def test_a_spike_needs_thirty_calls_before_it_and_twenty_in_it(timeline, calls, fires):
    timeline.calls(30, NOW - 9 * MINUTE, NOW - 5 * MINUTE)
    timeline.calls(calls - 30, NOW - 5 * MINUTE, failing=1)
    assert bool(spikes(timeline)) == fires


def test_a_tool_that_always_failed_has_no_spike(timeline):
    timeline.calls(300, NOW - HOUR, failing=1)
    assert spikes(timeline) == []


def test_a_quiet_tool_is_judged_over_days(timeline):
    timeline.calls(50, NOW - 7 * DAY, NOW - 2 * DAY)
    timeline.calls(20, NOW - 2 * DAY, failing=0.9)
    assert spikes(timeline)


def test_an_incident_carries_heatmap_cohort_onset_and_verdict(timeline):
    for region in ("eu", "us", "ap"):
        where = {"dimensions": json.dumps({"cloud.region": region})}
        timeline.calls(600, NOW - 6 * HOUR, ONSET, failing=0.01, **where)
        timeline.calls(80, ONSET, failing=0.8 if region == "eu" else 0, failure=outage("api.example"), **where)
    (report,) = spikes(timeline)
    evidence = report.evidence
    assert report.subject == "lookup"
    assert abs(report.first_seen - ONSET) <= MINUTE
    assert evidence.cohorts[0].where == {"cloud.region": "eu"}
    cell = evidence.heatmap.cells[0]
    assert (cell.layer, cell.fault_type, cell.scope) == ("external", "unavailable", "segment")
    assert evidence.heatmap.failures == evidence.failures >= 62
    assert 0 < evidence.users <= evidence.failures
    assert "lookup" in evidence.verdict
    assert "eu" in evidence.verdict


def test_calls_with_no_known_end_count_in_none_of_an_incidents_rates(timeline):
    timeline.calls(1000, NOW - 6 * HOUR, ONSET, failing=0.1)
    timeline.calls(1000, NOW - 6 * HOUR, ONSET, outcome="unknown")
    timeline.calls(100, ONSET, failing=1)
    timeline.calls(100, ONSET, outcome="unknown")
    (report,) = spikes(timeline)
    evidence = report.evidence
    assert (evidence.baseline_rate, evidence.heatmap.baseline) == pytest.approx((0.1, 0.1), abs=0.005)
    assert evidence.rate > 0.9
    assert float(re.search(r"usually ([\d.]+)%", report.summary)[1]) == pytest.approx(10, abs=0.5)


@pytest.mark.parametrize("recorded", ["span", "message"])
def test_one_upstream_under_several_tools_is_one_incident(timeline, recorded):
    for tool, host, calls in (("pay", "pay.example", 60), ("refund", "pay.example", 40), ("ship", "ship.example", 40)):
        failure = outage(host)
        if recorded == "message":
            failure |= {"upstream_host": "", "error_message": f"503 for url 'https://{host}/{tool}'"}
        timeline.calls(300, NOW - DAY, ONSET, tool=tool)
        timeline.calls(calls, ONSET, failing=0.9, failure=failure, tool=tool)
    together, alone = spikes(timeline)
    assert (together.subject, together.evidence.tools, alone.subject) == ("pay", ["pay", "refund"], "ship")
    assert together.evidence.heatmap.failures == 90
    assert "refund" in together.summary


def test_a_tool_that_fails_later_joins_the_open_incident(timeline):
    for tool in ("pay", "refund"):
        timeline.calls(300, NOW - DAY, ONSET, tool=tool)
    timeline.calls(30, ONSET, failing=1, failure=outage("pay.example"), tool="pay")
    (first,) = spikes(timeline)
    timeline.calls(90, NOW, NOW + HOUR, failing=1, failure=outage("pay.example"), tool="refund")
    (later,) = spikes(timeline, NOW + HOUR)
    assert (later.fingerprint, later.subject, later.evidence.tools) == (first.fingerprint, "pay", ["refund", "pay"])


def test_one_looping_request_is_no_spike(timeline):
    timeline.calls(500, NOW - DAY)
    for number, time in enumerate(spread(40, NOW - MINUTE)):
        timeline.call(time, trace_id="f" * 32, call_key=f"c{number}", user_id="", outcome="failed")
    assert spikes(timeline) == []


@pytest.mark.parametrize(("tries", "fires"), [(19, False), (20, True)])
def test_one_user_among_others_needs_twenty_failed_requests(timeline, tries, fires):
    timeline.calls(3000, NOW - DAY)
    timeline.calls(tries, NOW - 5 * MINUTE, failing=1, user_id="stubborn")
    assert bool(spikes(timeline)) == fires


@pytest.mark.parametrize(("minutes", "fires"), [(1, False), (20, True)])
def test_a_few_users_who_retry_and_stop_are_no_spike_but_those_who_stay_stuck_are(timeline, minutes, fires):
    timeline.calls(3000, NOW - 2 * DAY, failing=0.01)
    for user in range(3):
        start = ONSET + 4 * user * MINUTE
        timeline.calls(8, start, start + minutes * MINUTE, failing=1, user_id=f"retrying{user}")
    assert bool(spikes(timeline)) == fires


@pytest.mark.parametrize("users", [1, 3])
def test_a_tool_with_few_users_can_spike(timeline, users):
    for user in range(users):
        timeline.calls(300 // users, NOW - DAY, ONSET, user_id=f"u{user}")
        timeline.calls(15 // users, ONSET, failing=1, user_id=f"u{user}")
    assert spikes(timeline)


def test_an_incident_recovers_after_twenty_good_minutes_and_relapses_as_itself(timeline):
    timeline.calls(500, NOW - DAY, ONSET, failing=0.02)
    timeline.calls(100, ONSET, failing=0.6)
    (first,) = spikes(timeline)
    timeline.calls(200, NOW, NOW + HOUR, failing=0.02)
    assert spikes(timeline, NOW + 19 * MINUTE)
    assert spikes(timeline, NOW + 21 * MINUTE) == []
    assert not timeline.open
    assert spikes(timeline, NOW + HOUR) == []
    timeline.calls(30, NOW + HOUR, NOW + 70 * MINUTE, failing=0.6)
    (again,) = spikes(timeline, NOW + 70 * MINUTE)
    assert again.fingerprint == first.fingerprint
    assert again.first_seen > NOW + 50 * MINUTE


def test_silence_is_not_recovery(timeline):
    timeline.calls(500, NOW - DAY, ONSET)
    timeline.calls(100, ONSET, failing=0.6)
    assert spikes(timeline)
    for later in (HOUR, DAY, 20 * DAY):
        spikes(timeline, NOW + later)
        assert timeline.open


def test_an_earlier_time_does_not_end_an_incident(timeline):
    timeline.calls(500, NOW - DAY, ONSET)
    timeline.calls(100, ONSET, failing=0.6)
    assert spikes(timeline)
    assert spikes(timeline, NOW - HOUR) == []
    assert timeline.open


def test_a_long_incident_does_not_become_the_baseline(timeline):
    timeline.calls(500, NOW - DAY, ONSET, failing=0.01)
    timeline.calls(100, ONSET, failing=0.5)
    assert spikes(timeline)
    timeline.calls(2000, NOW, NOW + 12 * DAY, failing=0.5)
    (report,) = spikes(timeline, NOW + 12 * DAY)
    assert report.evidence.baseline_rate < 0.02


def test_one_tool_can_have_its_own_threshold(timeline):
    timeline.configure("tools: {flaky: {failure_spike: {min_increase: 0.9}}}")
    for tool in ("flaky", "steady"):
        timeline.calls(500, NOW - DAY, ONSET, tool=tool)
        timeline.calls(100, ONSET, failing=0.5, tool=tool)
    assert [report.subject for report in spikes(timeline)] == ["steady"]


@pytest.mark.parametrize(
    ("usual_ms", "calls", "ms", "slow_share", "fires"),
    [
        (100, 200, 200, 0, True),
        (100, 200, 150, 0, False),
        (100, 20, 900, 0, True),
        (100, 6, 900, 0, False),
        (100, 300, 100, 0.2, True),
        (100, 300, 100, 0.02, False),
        (5, 200, 20, 0, False),
        (5, 200, 80, 0, True),
        (4000, 200, 4000, 0, False),
        (900, 200, 100, 0, False),
    ],
)
def test_a_regression_moves_the_median_or_the_tail(timeline, usual_ms, calls, ms, slow_share, fires):
    timed(timeline, 1000, NOW - DAY, ONSET, usual_ms)
    timed(timeline, calls, ONSET, ms=ms, slow_share=slow_share)
    assert bool(regressions(timeline)) == fires


def test_calls_that_time_out_are_a_spike_and_not_a_regression_too(timeline):
    timed(timeline, 1000, NOW - DAY)
    timed(timeline, 50, ONSET, ms=30_000, outcome="failed")
    assert [report.detector for report in timeline.run()] == ["failure_spike"]


def test_a_regression_names_who_waits_and_recovers(timeline):
    for region, ms in (("eu", 1500), ("us", 100)):
        where = {"dimensions": json.dumps({"cloud.region": region})}
        timed(timeline, 900, NOW - 6 * HOUR, ONSET, **where)
        timed(timeline, 80, ONSET, ms=ms, **where)
    (report,) = regressions(timeline)
    assert report.evidence.cohorts[0].where == {"cloud.region": "eu"}
    assert report.evidence.baseline_p50_ms == pytest.approx(100, rel=0.12)
    assert report.evidence.p95_ms > 1500
    assert abs(report.first_seen - ONSET) <= MINUTE
    assert report.evidence.heatmap.calls == report.evidence.calls
    timed(timeline, 100, NOW, NOW + HOUR)
    assert regressions(timeline, NOW + HOUR) == []
    assert not timeline.open


def test_one_slow_upstream_is_one_incident(timeline):
    for tool in ("pay", "refund"):
        timed(timeline, 300, NOW - DAY, ONSET, tool=tool, upstream_host="pay.example")
        timed(timeline, 50, ONSET, ms=900, tool=tool, upstream_host="pay.example")
    (report,) = regressions(timeline)
    assert report.evidence.tools == ["pay", "refund"]
