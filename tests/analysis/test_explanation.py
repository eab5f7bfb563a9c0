import re
from datetime import timedelta

import pytest
from msgspec.structs import replace

from rca.analysis.changes import Change
from rca.analysis.explanation import explain
from rca.analysis.sentence import sentence
from tests.analysis.traffic import HOUR, ONSET, RANGE, START, call, traffic

MINUTE = timedelta(minutes=1)


def two_hours(rate, count=16_000, **options):
    return traffic(rate, count, start=START - HOUR, hours=2, **options)


def released_at(moment, share=1.0):
    return lambda c: {"service.version": "2.4.1" if c.time >= moment and c.draw < share else "2.4.0"}


def outage(c):
    return 0.3 if c.time >= ONSET else 0.004


def test_the_whole_answer(engine, store_rows):
    def rate(c):
        hit = (c.tool, c.segment, c.region) == ("risk_score_api", "vip", "eu-west") and c.time >= ONSET
        return 0.9 if hit else 0.004

    message = {"error_template": "timed out after <n> s", "error_message": "timed out after 30 s"}
    store_rows(two_hours(rate, 30_000, tools=("risk_score_api", "search"), extra=released_at(ONSET), **message))
    explanation = explain(engine, RANGE)
    assert re.fullmatch(
        r"Since 14:02 UTC, [\d.]+% of risk_score_api calls time out upstream \(usually 0\.\d%\); "
        r"only VIP users in eu-west \(\d\d% of their calls\), \d\d people; it coincides with version 2\.4\.1\.",
        sentence(explanation),
    )
    assert re.fullmatch(
        r"自 14:02 UTC 起，[\d.]+% 的 risk_score_api 调用因上游超时而失败（平时为 0\.\d%）；"
        r"仅影响 eu-west 的 VIP 用户（占其调用的 \d\d%），共 \d\d 人；与版本 2\.4\.1 在时间上吻合。",
        sentence(explanation, "zh"),
    )
    assert explanation.changes[0].previous == "2.4.0"
    assert [(each.example, each.count) for each in explanation.templates] == [
        ("timed out after 30 s", explanation.failures)
    ]


@pytest.mark.parametrize("offset", [-25, 12])
def test_a_release_at_another_time_is_neither_change_nor_cohort(engine, store_rows, offset):
    store_rows(two_hours(outage, extra=released_at(ONSET + offset * MINUTE)))
    explanation = explain(engine, RANGE)
    assert abs(explanation.onset.time - ONSET) < MINUTE
    assert (explanation.changes, explanation.where) == ([], {})


def test_a_release_is_cleared_when_the_old_version_fails_too(engine, store_rows):
    store_rows(two_hours(outage, extra=released_at(ONSET, share=0.6)))
    assert explain(engine, RANGE).changes == []


def test_a_canary_is_both_cohort_and_change(engine, store_rows):
    def rate(c):
        return 0.5 if c.dimensions["service.version"] == "2.4.1" else 0.01

    store_rows(two_hours(rate, extra=released_at(ONSET, share=0.1)))
    explanation = explain(engine, RANGE)
    assert explanation.where == {"service.version": "2.4.1"}
    assert [change.value for change in explanation.changes] == ["2.4.1"]


def test_only_events_near_the_onset_and_about_the_tool_coincide(engine, store_rows):
    store_rows(two_hours(outage))
    near = [Change("contract", "3", ONSET - MINUTE, tool="risk_score_api"), Change("policy", "9", ONSET)]
    far = [Change("contract", "4", ONSET, tool="search"), Change("policy", "10", ONSET + 9 * MINUTE)]
    explanation = explain(engine, RANGE, near + far)
    assert sentence(explanation).endswith("it coincides with contract version 3 and policy version 9.")


def test_a_fault_that_ended(engine, store_rows):
    store_rows(two_hours(lambda c: 0.6 if ONSET <= c.time < ONSET + 10 * MINUTE else 0.01))
    explanation = explain(engine, RANGE)
    assert sentence(explanation).startswith("From 14:02 to 14:12 UTC, ")
    assert explanation.rate == pytest.approx(0.6, abs=0.05)


def test_a_fault_that_began_before_the_range(engine, store_rows):
    store_rows(two_hours(lambda c: 0.3 if c.time >= START - 20 * MINUTE else 0.01))
    explanation = explain(engine, RANGE)
    assert abs(explanation.onset.time - (START - 20 * MINUTE)) < MINUTE
    assert explanation.baseline < 0.02


def test_steady_failures_have_no_onset_cohort_or_change(engine, store_rows):
    store_rows(two_hours(lambda c: 0.03, tools="abc", extra=released_at(ONSET)))
    explanation = explain(engine, RANGE, [Change("policy", "2", ONSET)])
    assert (explanation.onset, explanation.tool, explanation.where, explanation.changes) == (None, None, {}, [])
    assert not explanation.above_baseline


def test_one_run_of_retries_is_no_onset(engine, store_rows):
    rows = two_hours(lambda c: 0.01, 2000)
    first = next(row for row in rows if row.outcome == "failed" and row.time_ns > ONSET.timestamp() * 1e9)
    retries = [replace(first, call_key=str(turn), time_ns=first.time_ns + turn * 10**9) for turn in range(1, 12)]
    store_rows(rows + retries)
    assert explain(engine, RANGE).onset is None


def test_others_who_suffer_too_turn_only_into_mostly(engine, store_rows):
    store_rows(two_hours(lambda c: 0.01 if c.time < ONSET else 0.6 if c.segment == "vip" else 0.1))
    assert "; mostly VIP users (" in sentence(explain(engine, RANGE))


def test_an_outage_of_many_tools_is_not_pinned_on_one(engine, store_rows):
    store_rows(two_hours(outage, tools="abcde"))
    assert " of tool calls " in sentence(explain(engine, RANGE))
    assert " of a and b calls " in sentence(explain(engine, replace(RANGE, tools=("a", "b"))))


def test_slow_calls_can_be_explained_like_failures(engine, store_rows):
    store_rows(two_hours(lambda c: 0))
    text = sentence(explain(engine, replace(RANGE, slow_ms=1000)))
    assert "take over 1,000 ms (usually 0%); only users in ap-south (100% of their calls), 200 people." in text


def test_recoveries_and_few_calls(engine, store_rows):
    rows = [call(0, user="ann"), call(1, user="bob"), call(2, user="bob", layer=""), call(3, outcome="ok")]
    rows[0].recovered_by = rows[1].recovered_by = "1"
    store_rows(rows + traffic(lambda c: 0.5, 3, ["search"], start=START - HOUR))
    explanation = explain(engine, RANGE)
    assert (explanation.users, explanation.recovered, explanation.users_recovered) == (2, 2, 1)
    assert sentence(explanation) == "3 of 4 search calls (75%) fail, mostly from timeouts; 2 people affected."


def test_no_calls_and_no_failures(engine, store_rows):
    assert sentence(explain(engine, RANGE)) == "There are no tool calls in this range."
    store_rows([call(number, outcome="ok") for number in range(2)])
    assert sentence(explain(engine, RANGE)) == "No failures in 2 tool calls."
    assert sentence(explain(engine, RANGE), "zh-CN") == "2 次工具调用均未失败。"
