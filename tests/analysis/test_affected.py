"""Who is affected, told apart from what is new, from attributes that only go along, and from other problems."""

import re

import pytest
from msgspec.structs import replace

from rca.analysis.explanation import explain
from rca.analysis.heatmap.cells import heatmap
from rca.analysis.sentence import sentence
from rca.model.deployment import ENVIRONMENT, SERVICE
from tests.analysis.test_heatmap import linked, scopes
from tests.analysis.traffic import HOUR, ONSET, RANGE, START, call, traffic
from tests.detectors.samples import sample_evidence

MODEL = "gen_ai.request.model"
VIP, EU = {"user.segment": "vip"}, {"cloud.region": "eu-west"}
BAD_ARGUMENTS = {"layer": "llm", "fault_type": "parameter_error"}


def two_hours(rate, count=8000, **options):
    return traffic(rate, count, start=START - HOUR, hours=2, **options)


def an_hour_earlier(rows):
    return [replace(row, trace_id=f"e{row.trace_id[1:]}", time_ns=row.time_ns - 3600 * 10**9) for row in rows]


def named(result):
    return [(cohort.where, cohort.new) for cohort in result.cohorts]


def test_a_region_that_failed_in_the_baseline_too_is_named_from_few_calls(engine, store_rows):
    def pay(number, region, failed):
        return call(number, "pay", f"u{number}", "failed" if failed else "ok", dimensions={"cloud.region": region})

    rows = [pay(number, "eu-west", number < 20) for number in range(22)]
    rows += [pay(100 + number, ("us-east", "ap-south")[number % 2], number < 2) for number in range(26)]
    store_rows(rows + an_hour_earlier(rows))
    explanation = explain(engine, RANGE)
    result = explanation.heatmap
    assert named(result) == [(EU, False)]
    assert result.cohorts[0].others_rate == 2 / 26
    assert scopes(result) == linked(engine, result) == {"single_user": 0, "segment": 20, "global": 2}
    assert sentence(explanation).endswith(
        "; mostly users in eu-west (91% of their calls), 20 people; this is not new (91% in the period before)."
    )
    assert sentence(explanation, "zh").endswith("共 20 人；这不是新情况（上一时段为 91%）。")


def test_a_long_outage_in_two_tools_is_not_lost_among_the_others(engine, store_rows):
    def rate(c):
        return 0.9 * (c.region == "eu-west") if c.tool in "ab" else {"c": 1, "d": 0.2}.get(c.tool, 0.02)

    store_rows(two_hours(rate, 700, tools="abcdefgh"))
    result = heatmap(engine, RANGE)
    assert {(cohort.tool, cohort.new) for cohort in result.cohorts if cohort.where == EU} == {
        ("a", False),
        ("b", False),
    }


@pytest.mark.parametrize("segment_fails", [False, True])
def test_a_user_who_always_crashes_is_named_even_inside_a_new_cohort(engine, store_rows, segment_fails):
    crashes = [call(number, "risk_score_api", "ann", dimensions=VIP | EU) for number in range(25)]
    others = two_hours(lambda c: 0.2 if segment_fails and c.segment == "vip" and c.time >= START else 0.01)
    store_rows(crashes + an_hour_earlier(crashes) + others)
    result = heatmap(engine, RANGE)
    assert named(result) == [({"user.id": "ann"}, False)] + [(VIP, True)] * segment_fails
    assert scopes(result)["single_user"] == linked(engine, result)["single_user"] == 25


def test_without_a_baseline_nothing_is_said_about_what_is_new(engine, store_rows):
    store_rows(traffic(lambda c: 0.2 if c.segment == "vip" else 0.01))
    explanation = explain(engine, RANGE)
    assert named(explanation.heatmap) == [(VIP, None)]
    assert "new" not in sentence(explanation)


def test_a_small_new_cohort_is_told_before_a_large_old_one(engine, store_rows):
    def rate(c):
        return 0.4 if c.segment == "free" else 0.5 if c.segment == "vip" and c.time >= ONSET else 0.01

    store_rows(two_hours(rate))
    explanation = explain(engine, RANGE)
    assert named(explanation.heatmap) == [({"user.segment": "free"}, False), (VIP, True)]
    assert re.match(r"Since 14:0\d UTC, .* VIP users", sentence(explanation))


def test_a_rise_for_everyone_is_not_pinned_on_a_group_that_always_failed_more(engine, store_rows):
    store_rows(two_hours(lambda c: 0.4 * (c.segment == "vip") + (0.15 if c.time >= ONSET else 0.01)))
    explanation = explain(engine, RANGE)
    assert (VIP, False) in named(explanation.heatmap)
    assert explanation.onset and explanation.cohort is None


@pytest.mark.parametrize("since", [START - HOUR, ONSET])
@pytest.mark.parametrize("place", [{SERVICE: "billing"}, {ENVIRONMENT: "staging"}])
def test_a_service_or_environment_is_preferred_to_its_model_and_both_are_named(engine, store_rows, place, since):
    ((name, value),) = place.items()

    def extra(c):
        return {name: value, MODEL: "claude"} if c.draw < 0.03 else {name: f"main{int(c.draw * 3)}", MODEL: "gpt"}

    store_rows(two_hours(lambda c: c.draw < 0.03 and c.time >= since, tools=["search"], extra=extra))
    explanation = explain(engine, RANGE)
    assert [(cohort.where, cohort.alike) for cohort in explanation.heatmap.cohorts] == [(place, {MODEL: "claude"})]
    assert (explanation.within, explanation.rate) == (place, 1)
    assert re.search(rf"(100% of )?search calls in {value} (\(100%\) )?time out upstream", sentence(explanation))
    assert "; this equally fits users on model claude" in sentence(explanation)
    assert value in sentence(explanation, "zh") and "同样符合的还有使用模型 claude 的用户" in sentence(
        explanation, "zh"
    )


def test_a_service_is_preferred_in_the_one_tool_where_it_fits(engine, store_rows):
    def extra(c):
        model = "claude" if c.draw < 0.1 and c.tool == "search" else "gpt"
        return {SERVICE: "billing" if c.draw < 0.1 else "support", MODEL: model}

    store_rows(traffic(lambda c: c.dimensions[MODEL] == "claude", tools=["search", "pay"], extra=extra))
    (cohort,) = heatmap(engine, RANGE).cohorts
    assert (cohort.tool, cohort.where, cohort.alike) == ("search", {SERVICE: "billing"}, {MODEL: "claude"})


def test_a_model_that_fails_in_two_services_is_not_blamed_on_the_busier(engine, store_rows):
    def extra(c):
        return {SERVICE: "billing" if c.draw < 0.09 else "support", MODEL: "claude" if c.draw < 0.1 else "gpt"}

    store_rows(traffic(lambda c: 0.9 if c.draw < 0.1 else 0.01, extra=extra))
    assert [(each.where, each.alike) for each in heatmap(engine, RANGE).cohorts] == [({MODEL: "claude"}, {})]


def test_a_service_that_runs_under_one_account_is_named_as_the_service(engine, store_rows):
    rows = [call(number, user="robot", dimensions={SERVICE: "billing"}) for number in range(30)]
    store_rows(rows + traffic(lambda c: 0.02, 2000, ["search"], extra=lambda c: {SERVICE: "support"}))
    (cohort,) = heatmap(engine, RANGE).cohorts
    assert (cohort.where, cohort.alike) == ({SERVICE: "billing"}, {"user.id": "robot"})


@pytest.mark.parametrize(
    ("name", "calls"), [(ENVIRONMENT, "search calls in staging"), ("cloud.region", "search calls by users in staging")]
)
def test_a_cohort_is_not_given_the_fault_of_the_others(engine, store_rows, name, calls):
    rows = traffic(lambda c: 0.05, tools=["search"], extra=lambda c: {name: "production"}, **BAD_ARGUMENTS)
    store_rows(rows + traffic(lambda c: 0.5, 200, ["search"], extra=lambda c: {name: "staging"}, seed=1))
    text = sentence(explain(engine, RANGE))
    assert re.fullmatch(rf"\d\d% of {calls} time out upstream; \d+ people affected\.", text)


def test_an_onset_is_not_given_the_fault_that_was_always_there(engine, store_rows):
    timeouts = two_hours(lambda c: 0.16 * (c.time >= ONSET), seed=1)
    store_rows(two_hours(lambda c: 0.2, **BAD_ARGUMENTS) + timeouts)
    explanation = explain(engine, RANGE)
    hit = {
        row.user_id
        for row in timeouts
        if row.outcome == "failed" and row.time_ns >= explanation.onset.time.timestamp() * 1e9
    }
    assert sentence(explanation).endswith(f" calls time out upstream (usually 0%); {len(hit)} people affected.")


@pytest.mark.parametrize(("stored", "affected"), [({}, [VIP]), ({"new": True}, [VIP]), ({"new": False}, [])])
def test_a_cohort_that_is_not_new_does_not_confine_an_incident(stored, affected):
    evidence = sample_evidence("failure_spike", "pay", failures=50, cohorts=[{"where": VIP, "failures": 45} | stored])
    assert evidence.affected_cohorts() == affected


def test_quiet_traffic_with_a_baseline_has_no_cohorts(engine, store_rows):
    tools = [f"t{number}" for number in range(12)]
    store_rows(two_hours(lambda c: 0.01 * (1 + int(c.tool[1:])), 12_000, tools=tools))
    assert [heatmap(engine, replace(RANGE, tool=tool)).cohorts for tool in (None, *tools)] == [[]] * 13


def in_place(service, environment):
    return lambda c: {SERVICE: service, ENVIRONMENT: environment}


@pytest.mark.parametrize("third", [("support", "production"), ("shop", "staging")])
def test_faults_in_other_deployments_do_not_hide_a_cohort(engine, store_rows, third):
    def calls(count, failing, service, environment, segment="free", version="1"):
        where = {SERVICE: service, ENVIRONMENT: environment, "user.segment": segment, "service.version": version}
        return [("failed" if number < failing else "ok", where) for number in range(count)]

    made = calls(200, 30, "billing", "production") + calls(200, 30, *third)
    for segment in ("free", "vip"):
        made += calls(250, 0, "shop", "production", segment)
        made += calls(50, 50 * (segment == "vip"), "shop", "production", segment, "2")
    store_rows([call(n, user=f"u{n}", outcome=outcome, dimensions=where) for n, (outcome, where) in enumerate(made)])
    assert heatmap(engine, RANGE).cohorts[0].where == VIP | {"service.version": "2"}


@pytest.mark.parametrize(("production_rate", "subject"), [(0.3, "production"), (0.01, "staging")])
def test_a_problem_in_production_comes_before_a_larger_one_in_staging(engine, store_rows, production_rate, subject):
    def since_onset(rate):
        return lambda c: rate if c.time >= ONSET else 0.01

    live = two_hours(since_onset(production_rate), 1500, extra=in_place("shop", "production"))
    store_rows(live + two_hours(since_onset(0.9), 4000, extra=in_place("shop", "staging"), seed=1, **BAD_ARGUMENTS))
    fault = "time out upstream" if subject == "production" else "get bad arguments"
    assert f"calls in {subject} {fault}" in sentence(explain(engine, RANGE))


def test_an_outage_is_laid_to_its_service_and_not_to_the_model_that_the_service_uses(engine, store_rows):
    def of(service, environment, model, rate, count, **options):
        names = {SERVICE: service, ENVIRONMENT: environment, MODEL: model}
        return traffic(lambda _: rate, count, extra=lambda _: names, seed=service + environment, **options)

    store_rows(
        of("support", "production", "small", 0, 30, start=START - HOUR, hours=2)
        + of("billing", "production", "large", 0, 4, start=START - HOUR, hours=1.5)
        + of("billing", "production", "large", 1, 120, start=ONSET, hours=0.45)
        + of("billing", "staging", "large", 0, 900)
    )
    explanation = explain(engine, RANGE)
    assert named(explanation.heatmap)[0][0] == {SERVICE: "billing", ENVIRONMENT: "production"}
    assert explanation.onset
    assert explanation.changes == []
