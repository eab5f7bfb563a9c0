"""Quiet tools, slow growth, nightly batches, changes of model, and outages that hit everything at once."""

import json
from random import Random

import pytest

from rca.detectors.incidents import tracking
from tests.detectors.timeline import DAY, HOUR, MINUTE, NOW, error, spread

FAILURES = ["failure_spike", "new_problem"]
LATENCY = ["latency_regression"]
MIDNIGHT = NOW - 12 * HOUR
POOL = error("PoolTimeout: no free connection", fault_type="unavailable")


def opened(timeline, times, only):
    return list({report.key: report for time in times for report in timeline.run(time, only)}.values())


@pytest.mark.parametrize(("a_day", "failures", "looks_after"), [(5, 22, HOUR), (5, 22, 14 * HOUR), (2, 12, HOUR)])
def test_a_tool_called_a_few_times_in_office_hours_that_keeps_failing(timeline, a_day, failures, looks_after):
    days = [MIDNIGHT - ago * DAY for ago in range(25, 0, -1)]
    times = [time for day in days for time in spread(a_day, day + 9 * HOUR, day + 17 * HOUR)]
    for number, time in enumerate(times):
        timeline.call(time, **{"outcome": "failed"} | POOL if number >= len(times) - failures else {})
    (report,) = timeline.run(times[-1] + looks_after, FAILURES)
    assert report.detector == "failure_spike"
    assert report.evidence.parts[0].figures.bad_calls == failures
    timeline.open.clear()
    assert len(opened(timeline, [time + MINUTE for time in times[1 - failures :: 2]], FAILURES)) == 1


def timed(timeline, count, start, end, ms, seed=0, **fields):
    """`ms` takes the share of the period that has passed."""
    random = Random(seed)
    for time in spread(count, start, end):
        duration = ms((time - start) / (end - start)) * random.lognormvariate(0, 0.35)
        timeline.call(time, duration_ms=duration, **fields)


@pytest.mark.parametrize(
    ("flat_days", "days", "a_day", "ms", "fires"),
    [
        (0, 14, 200, lambda part: 300 + 1200 * part, True),
        (10, 14, 200, lambda part: 300 + 1200 * part, True),
        (0, 14, 10, lambda part: 300 * 5**part, True),
        (0, 27, 100, lambda part: 2000 * 3**part, True),
        (10, 14, 200, lambda part: 300 + 120 * part, False),
        (10, 14, 200, lambda part: 1500, False),
        (0, 14, 200, lambda part: 300 + 1200 * part if part < 0.95 else 300, False),
    ],
    ids=["linear", "after flat days", "quiet", "over a month", "slight", "an old jump", "mended"],
)
def test_latency_that_creeps(timeline, flat_days, days, a_day, ms, fires):
    start = NOW - days * DAY
    timed(timeline, flat_days * a_day, start - flat_days * DAY, start, lambda _: 300)
    timed(timeline, days * a_day, start, NOW, ms)
    reports = timeline.run(NOW, LATENCY)
    assert len(reports) == fires
    for report in reports:
        assert report.evidence.p50_ms == pytest.approx(ms(0.95), rel=0.25)
        assert report.evidence.baseline_p50_ms < 2 * ms(0)


def test_a_creep_is_one_finding_that_ends_when_it_is_mended(timeline):
    timed(timeline, 2800, NOW - 14 * DAY, NOW, lambda part: 300 + 1200 * part)
    timed(timeline, 600, NOW, NOW + 3 * DAY, lambda _: 300)
    assert len(opened(timeline, [NOW - ago * DAY for ago in (4, 2, 0)], LATENCY)) == 1
    assert opened(timeline, [NOW + hours * HOUR for hours in (6, 24, 72)], LATENCY) == []
    assert not timeline.open


def nights(timeline, days, last_ms=4000, every=1, **fields):
    """Ordinary calls all day, and a batch at about two o'clock. Returns times during and after each batch."""
    timed(timeline, days * 500, MIDNIGHT - (days - 1) * DAY - 12 * HOUR, NOW, lambda _: 200)
    looks = []
    for ago in range(days - 1, -1, -every):
        start = MIDNIGHT - ago * DAY + 2 * HOUR + ago % 3 * 20 * MINUTE
        timed(
            timeline,
            90 + ago % 4 * 20,
            start,
            start + 40 * MINUTE,
            lambda _, ago=ago: 4000 if ago else last_ms,
            ago,
            **fields,
        )
        looks.append([start + minutes * MINUTE for minutes in (8, 40, 70, 300)])
    return looks


def test_the_same_slow_batch_every_night_is_no_finding(timeline):
    later_nights = nights(timeline, 6)[1:]
    assert opened(timeline, [time for night in later_nights for time in night], LATENCY) == []


def test_nor_is_one_that_starts_earlier_than_on_the_first_night_of_history(timeline):
    timed(timeline, 100, NOW - DAY + HOUR, NOW - DAY + 2 * HOUR, lambda _: 4000)
    timed(timeline, 1000, NOW - DAY + 2 * HOUR, NOW - HOUR, lambda _: 200)
    timed(timeline, 100, NOW - 30 * MINUTE, NOW, lambda _: 4000)
    assert timeline.run(NOW, LATENCY) == []


def test_nor_is_a_weekly_one(timeline):
    assert opened(timeline, nights(timeline, 15, every=7)[-1], LATENCY) == []


def test_a_batch_under_its_own_user_is_no_finding_even_on_its_first_night(timeline):
    assert opened(timeline, [time for night in nights(timeline, 2, user_id="cron") for time in night], LATENCY) == []


@pytest.mark.parametrize("caller", [{}, {"user_id": "cron"}])
def test_a_batch_that_is_far_slower_than_on_other_nights_is_found(timeline, caller):
    assert len(opened(timeline, nights(timeline, 6, last_ms=16_000, **caller)[-1], LATENCY)) == 1


def test_a_nightly_batch_does_not_excuse_the_same_slowness_by_day(timeline):
    nights(timeline, 6)
    timed(timeline, 100, NOW, NOW + HOUR, lambda _: 4000)
    assert timeline.run(NOW + HOUR, LATENCY)


def with_model(timeline, model, tools, count, start, end, mistakes, other_failures=0.0):
    random = Random(model)
    for time in spread(count, start, end):
        tool, chance, fields = f"t{random.randrange(tools)}", random.random(), {}
        if chance < mistakes:
            fields = error(f"{tool}: bad date", layer="llm", fault_type="parameter_error", outcome="failed")
        elif chance < mistakes + other_failures:
            fields = POOL | {"outcome": "failed"}
        timeline.call(time, tool, dimensions=json.dumps({"gen_ai.request.model": model}), **fields)


@pytest.mark.parametrize(
    ("tools", "other_failures", "before", "after"),
    [
        (1, 0, 0.026, 0.072),
        (1, 0.1, 0.026, 0.072),
        (4, 0.01, 0.026, 0.072),
        (60, 0.03, 0.026, 0.072),
        (20, 0, 0.01, 0.045),
    ],
)
def test_a_change_of_model_that_raises_bad_arguments_is_one_incident(timeline, tools, other_failures, before, after):
    with_model(timeline, "old", tools, 6000, NOW - 2 * DAY, NOW - 12 * HOUR, before, other_failures)
    with_model(timeline, "new", tools, 3000, NOW - 12 * HOUR, NOW, after, other_failures)
    with_model(timeline, "mended", tools, 2000, NOW, NOW + 8 * HOUR, before, other_failures)
    (report,) = opened(timeline, [NOW - hours * HOUR for hours in (9, 6, 3, 0)], FAILURES)
    assert report.detector == "failure_spike"
    assert len(report.evidence.tools) > tools / 2
    assert other_failures > 0.05 or "model new" in report.summary
    assert timeline.run(NOW + 8 * HOUR, FAILURES) == []
    assert not timeline.open


def test_a_change_of_model_is_found_though_it_took_days_to_show(timeline):
    with_model(timeline, "old", 4, 3000, NOW - 9 * DAY, NOW - 3 * DAY, 0.026)
    with_model(timeline, "new", 4, 2000, NOW - 3 * DAY, NOW, 0.072)
    (report,) = timeline.run(NOW, FAILURES)
    assert "model new" in report.summary


def test_more_calls_to_a_tool_that_the_model_always_found_hard_are_no_incident(timeline):
    mistake = {"layer": "llm", "fault_type": "parameter_error"}
    timeline.calls(5000, NOW - 2 * DAY, failing=0.01, failure=mistake, tool="easy")
    for tool in ("sql", "regex"):
        timeline.calls(200, NOW - 2 * DAY, NOW - 2 * HOUR, failing=0.2, failure=mistake, tool=tool)
        timeline.calls(700, NOW - 2 * HOUR, failing=0.2, failure=mistake, tool=tool)
    assert timeline.run(NOW, FAILURES) == []


def outage_of(timeline, tools):
    """The tools differ in traffic, so they become incidents at different times. Each error names its tool."""
    for number in range(tools):
        tool, calls = f"t{number}", 80 if number == 0 else 15 + number % 20
        timeline.calls(40, NOW - DAY, NOW - HOUR, tool=tool)
        failure = POOL | error(f"Error executing tool {tool}: no free connection")
        timeline.calls(calls, NOW - HOUR, failing=1, failure=failure, tool=tool)


def test_150_tools_failing_with_one_error_and_no_host_are_one_incident(timeline):
    outage_of(timeline, 150)
    timeline.calls(40, NOW - DAY, NOW - HOUR, tool="apart")
    timeline.calls(20, NOW - HOUR, failing=1, failure=error("KeyError: 'x'"), tool="apart")
    together, apart = opened(timeline, [NOW - 50 * MINUTE, NOW - 35 * MINUTE, NOW], FAILURES)
    assert (len(together.evidence.tools), together.subject, apart.subject) == (150, "t0", "apart")
    assert together.title.endswith("and 148 other tools are failing with one error: 100% of calls")


@pytest.mark.parametrize("host", ["", "db.example"])
def test_an_outage_names_the_quiet_tools_that_it_reached_and_does_not_wait_for_them(timeline, host):
    down = POOL | {"layer": "external", "upstream_host": host}
    for tool, calls in {"busy": 60, "quiet": 4, "quieter": 3, "rare": 2}.items():
        timeline.calls(200, NOW - DAY, NOW - HOUR, tool=tool)
        timeline.calls(calls, NOW - HOUR, failing=1, failure=down, tool=tool)
    timeline.calls(240, NOW - DAY, failing=0.3, failure=down, tool="always_flaky")
    timeline.calls(400, NOW - DAY, NOW - HOUR, failing=0.02, failure=down, tool="unlucky")
    timeline.calls(20, NOW - HOUR, failing=0.1, failure=down, tool="unlucky")
    timeline.calls(3, NOW - HOUR, failing=1, failure=error("KeyError: 'x'"), tool="apart")
    (report,) = timeline.run(NOW, FAILURES)
    assert (report.evidence.tools, report.evidence.failures) == (["busy", "quiet", "quieter", "rare"], 69)
    assert "calls to 4 tools" in report.summary
    timeline.calls(60, NOW, NOW + HOUR, tool="busy")
    assert timeline.run(NOW + HOUR, FAILURES) == []
    assert not timeline.open


def test_an_incident_is_explained_again_only_when_it_changes(timeline, monkeypatch):
    explained, explain = [], tracking._explain
    monkeypatch.setattr(
        tracking, "_explain", lambda window, tools: explained.append(window.now) or explain(window, tools)
    )
    timeline.calls(300, NOW - DAY, NOW - HOUR)
    calls = {timeline.trace_id(): time for time in spread(100, NOW - HOUR)}
    for trace_id, time in calls.items():
        timeline.call(time, trace_id=trace_id, outcome="failed")

    def look(minutes):
        (report,) = timeline.run(NOW + minutes * MINUTE, ["failure_spike"])
        return len(explained), report.evidence.failures, report.evidence.layer

    assert [look(0), look(1), look(30)] == [(1, 100, "tool")] * 3
    for trace_id, time in calls.items():
        timeline.call(time, trace_id=trace_id, outcome="failed", layer="external", fault_type="timeout")
    assert look(31) == (2, 100, "external")
    timeline.calls(3, NOW + 31 * MINUTE, NOW + 32 * MINUTE, failing=1)
    assert [look(32), look(42)] == [(2, 100, "external"), (3, 103, "external")]
    timeline.calls(20, NOW + 42 * MINUTE, NOW + 43 * MINUTE, failing=1)
    assert look(43) == (4, 123, "external")
