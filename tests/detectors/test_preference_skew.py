import pytest

from tests.detectors.timeline import DAY, HOUR, NOW, spread

BOTH = ["favourite", "rival"]


def choose(timeline, days=((98, 2),) * 3, failing=0.3, rival_failing=0.0, candidates=BOTH, end=NOW, **fields):
    """Each day, oldest first, is how often the favourite and its rival were taken."""
    for ago, (own, other) in enumerate(reversed(days)):
        period = (end - (ago + 1) * DAY, end - ago * DAY)
        timeline.calls(own, *period, failing=failing, tool="favourite", candidates=candidates, **fields)
        timeline.calls(other, *period, failing=rival_failing, tool="rival", candidates=BOTH)


def skewed(timeline, now=NOW):
    reports = timeline.run(now, ["preference_skew"])
    return {report.subject: [reason.kind for reason in report.evidence.reasons] for report in reports}


@pytest.mark.parametrize(
    ("middle_day", "fires"), [((96, 4), True), ((95, 5), False), ((49, 1), True), ((49, 0), False), ((0, 0), False)]
)
def test_each_of_three_days_needs_fifty_decisions_and_over_95_percent(timeline, middle_day, fires):
    choose(timeline, ((200, 1), middle_day, (200, 1)))
    assert skewed(timeline) == ({"favourite": ["failures"]} if fires else {})


def test_the_users_in_an_experiment_neither_end_nor_hide_the_skew(timeline):
    choose(timeline)
    timeline.calls(30, NOW - DAY, tool="rival", candidates=BOTH, experiment="e", variant="candidate")
    assert skewed(timeline) == {"favourite": ["failures"]}


def test_two_days_are_not_enough(timeline):
    choose(timeline, ((200, 1),) * 2)
    assert skewed(timeline) == {}


@pytest.mark.parametrize(("failing", "fires"), [(0.0, False), (0.14, False), (0.15, True)])
def test_a_tool_that_dominates_because_it_is_right_is_left_alone(timeline, failing, fires):
    choose(timeline, ((100, 0),) * 3, failing)
    assert bool(skewed(timeline)) == fires


def test_failures_are_no_evidence_if_the_rival_fails_as_much(timeline):
    choose(timeline, ((200, 6),) * 3, rival_failing=0.5)
    assert skewed(timeline) == {}


def test_a_modest_failure_rate_is_evidence_against_a_well_tried_rival(timeline):
    choose(timeline, ((1000, 30),) * 3, failing=0.1)
    assert skewed(timeline) == {"favourite": ["failures"]}


def test_a_tool_without_rivals_is_not_preferred(timeline):
    choose(timeline, ((200, 0),) * 3, candidates=["favourite"])
    assert skewed(timeline) == {}


@pytest.mark.parametrize(
    ("sign", "count", "reasons"),
    [
        ({"task_success": False}, 60, ["task_success"]),
        ({"task_success": False}, 20, None),
        ({"feedback_score": 0.1}, 60, ["feedback"]),
        ({"expected_tool": "rival"}, 30, ["feedback"]),
        ({"expected_tool": "rival"}, 5, None),
    ],
)
def test_tasks_and_feedback_are_evidence(timeline, sign, count, reasons):
    choose(timeline, ((40, 0),) * 3, failing=0, task_success=True, feedback_score=0.9)
    choose(timeline, ((20, 1),) * 3, failing=0)
    timeline.calls(count, NOW - 3 * DAY, tool="favourite", candidates=BOTH, **sign)
    assert skewed(timeline).get("favourite") == reasons


def test_recovery_through_a_rival_is_evidence_and_no_choice_of_it(timeline):
    three = ["favourite", "other", "rival"]
    choose(timeline, ((90, 0),) * 3, failing=0, candidates=three)
    for time in spread(30, NOW - 3 * DAY):
        trace = {"trace_id": timeline.trace_id(), "candidates": three}
        timeline.call(time, "favourite", outcome="failed", recovered_by="c1", **trace)
        timeline.call(time + HOUR / 3600, "rival", call_key="c1", position=1, turn=1, **trace)
    (report,) = timeline.run(only=["preference_skew"])
    assert [reason.kind for reason in report.evidence.reasons] == ["recovery"]
    assert (report.evidence.share, report.evidence.rivals) == (1, ["rival", "other"])


def test_many_calls_under_one_decision_are_one_choice(timeline):
    for time in spread(60, NOW - 3 * DAY):
        trace = {"trace_id": timeline.trace_id(), "candidates": BOTH, "decision_span_id": "d", "outcome": "failed"}
        for number in range(4):
            timeline.call(time, "favourite", call_key=f"c{number}", position=number, turn=number, **trace)
    assert skewed(timeline) == {}


def test_skew_ends_when_choices_even_out_but_not_when_traffic_stops(timeline):
    choose(timeline)
    assert skewed(timeline)
    assert skewed(timeline, NOW + 2 * DAY) == {}
    assert timeline.open
    choose(timeline, ((40, 40),), end=NOW + 3 * DAY)
    assert skewed(timeline, NOW + 3 * DAY) == {}
    assert not timeline.open
