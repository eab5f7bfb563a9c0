import ast
import inspect

import pytest
from msgspec.structs import replace
from scipy.stats import hypergeom

from rca.analysis.comparison import wording
from rca.analysis.comparison.statistics import chance_of_rise
from rca.analysis.translation import catalogue
from rca.model.errors import BadInput
from rca.model.rows import TraceRow
from rca.queries.priorities.comparison import comparable, comparison, sides_of
from rca.storage.selection import Selection
from tests.analysis.runs import TOOLS, run, usual_rates

RATES = usual_rates(0)


@pytest.fixture
def compared(engine, store_rows):
    def compare(*runs):
        store_rows([row for rows in runs for row in rows])
        return comparison(engine, *sides_of(Selection(), "service.version", "1", "2"))

    return compare


def test_a_rise_in_one_tool_is_named_and_retries_do_not_inflate_it(compared):
    result = compared(run(0, "1", RATES, 2000), run(0, "2", RATES | {TOOLS[0]: 0.1}, 2000))
    assert result.verdict == "regression"
    assert [row.tool for row in result.tools if row.went("higher")] == [TOOLS[0]]
    rate = result.tools[0].rate
    assert (rate.before, rate.after) == pytest.approx((0.03, 0.1), abs=0.015)
    assert 0 < rate.low < 0.07 < rate.high < 0.11
    assert wording.headline(result).startswith("Regression. Failures rose: tool_0 from ")


def test_the_same_agent_twice_has_not_changed(compared):
    result = compared(run(0, "1", RATES), run(0, "2", RATES))
    assert (result.verdict, result.turns, result.calls_a_turn.reading in ("higher", "lower")) == (
        "no_change",
        (500, 500),
        False,
    )


def test_a_changed_mix_of_tools_is_no_regression(compared):
    rates = {"plan": 0.0, "sound": 0.01, "flaky": 0.3}
    before, after = run(0, "1", rates, 1000, weights=(9, 1)), run(0, "2", rates, 1000, weights=(1, 9))
    assert sum(row.outcome == "failed" for row in after) > 4 * sum(row.outcome == "failed" for row in before)
    assert compared(before, after).verdict == "no_change"


def test_a_small_rise_in_every_tool_shows_in_their_sum(compared):
    rates = dict.fromkeys(TOOLS, 0.03)
    result = compared(run(0, "1", rates, others=12), run(0, "2", dict.fromkeys(TOOLS, 0.055), others=12))
    assert (result.verdict, result.rate.reading) == ("regression", "higher")


def test_one_turn_that_fails_a_thousand_times_is_one_turn(compared):
    after = run(0, "2", RATES)
    stuck = [replace(after[0], call_key=f"x{n}", outcome="failed", tool=TOOLS[n % 20]) for n in range(1000)]
    assert compared(run(0, "1", RATES), after, stuck).verdict in ("no_change", "too_few")


def test_long_turns_show_a_rise_though_each_has_always_had_a_failure(compared):
    def long_turns(version, rate):
        rows = run(0, version, {"bash": rate}, 6000, others=0)
        return [replace(row, trace_id=f"{version}{row.time_ns // 10**9 % 30:031x}") for row in rows]

    assert compared(long_turns("1", 0.03), long_turns("2", 0.08)).verdict == "regression"


def test_a_few_turns_are_too_few_to_tell(compared):
    result = compared(run(0, "1", {"a": 0.1}, 8, others=0), run(0, "2", {"a": 0.3}, 8, others=0))
    assert result.verdict == "too_few"
    assert "cannot be ruled out" in wording.headline(result)


@pytest.mark.parametrize(("rate", "verdict"), [(0.2, "no_change"), (1.0, "regression")])
def test_a_new_tool_is_a_regression_only_if_it_mostly_fails(compared, rate, verdict):
    result = compared(run(0, "1", {"a": 0.0}, others=0), run(0, "2", {"a": 0.0, "new": rate}, others=1))
    assert result.verdict == verdict
    assert {(problem.tool, problem.may_be_chance) for problem in result.new_problems} == {("new", False)}
    assert result.vanished_problems == []


def test_made_up_names_count_together(compared):
    after = run(0, "2", {"a": 0.0}, others=0)
    invented = [replace(row, call_key="x", tool=row.trace_id, outcome="failed", rule="unknown_tool") for row in after]
    result = compared(run(0, "1", {"a": 0.0}, others=0), after, invented[:25])
    assert (result.verdict, result.made_up_tools.after, len(result.tools)) == ("regression", 0.05, 1)


def test_one_name_in_two_services_is_two_tools(compared):
    sides = [("1", "shop", 900), ("1", "billing", 100), ("2", "shop", 100), ("2", "billing", 900)]
    rates = {"shop": {"search": 0.0}, "billing": {"search": 0.3}}
    result = compared(*(run(0, version, rates[name], n, others=0, service=name) for version, name, n in sides))
    assert result.verdict != "regression"
    assert [row.where for row in result.tools] == [{"service.name": "billing"}, {"service.name": "shop"}]


def test_a_renamed_service_is_still_compared(compared):
    before, after = run(0, "1", {"a": 0.5}, others=0, service="main"), run(0, "2", {"a": 0.0}, others=0, service="pr")
    result = compared(before, after)
    assert (result.verdict, len(result.vanished_problems)) == ("improvement", 3)


def test_latency_and_tokens_are_compared_but_fail_nothing(compared):
    runs = run(0, "1", {"a": 0.0}, others=0), run(0, "2", {"a": 0.0}, others=0, slowness=2)
    turns = [TraceRow(row.trace_id, row.time_ns, input_tokens=900 + 600 * n) for n in (0, 1) for row in runs[n]]
    result = compared(*runs, turns)
    duration, tokens = result.tools[0].duration_ms, result.tokens_a_turn
    assert (result.verdict, duration.reading) == ("no_change", "higher")
    assert duration.after / duration.before == pytest.approx(2, rel=0.1)
    assert (tokens.before, tokens.after, tokens.reading) == (900, 1500, "higher")


def test_values_are_offered_in_order_of_first_use(engine, store_rows):
    older, newer = run(0, "9", {"a": 0}, 5, others=0), run(0, "10", {"a": 0}, 5, others=0)[1:]
    store_rows(older + [replace(row, variant=("control", "candidate")[n % 2]) for n, row in enumerate(newer)])
    assert comparable(engine, Selection()) == {"service.version": ["9", "10"], "rca.variant": ["control", "candidate"]}


@pytest.mark.parametrize(
    ("by", "before", "after", "cause"),
    [
        ("service.version", "1", "1", "two different values"),
        ("service.version", "1", None, "two different values"),
        ("time", "2026-03-01", "2026-03-02/2026-03-03", "FROM/TO"),
        ("time", "2026-03-01/2026-03-03", "2026-03-02/2026-03-04", "overlap"),
    ],
)
def test_sides_that_make_no_sense_are_refused(by, before, after, cause):
    with pytest.raises(BadInput, match=cause):
        sides_of(Selection(), by, before, after)


@pytest.mark.parametrize("counts", [(0, 5, 5, 5), (15, 500, 50, 500), (3, 9, 0, 40), (40_000, 10**6, 20_300, 500_000)])
def test_the_exact_test_agrees_with_scipy(counts):
    hits_before, before, hits_after, after = counts
    law = hypergeom(before + after, hits_before + hits_after, after)
    assert chance_of_rise(*counts) == pytest.approx(law.sf(hits_after) + law.pmf(hits_after) / 2, rel=1e-5)


def test_every_sentence_is_translated():
    calls = [node for node in ast.walk(ast.parse(inspect.getsource(wording))) if isinstance(node, ast.Call)]
    texts = {call.args[0].value for call in calls if getattr(call.func, "id", "") == "t"}
    assert len(texts) > 8
    assert texts - catalogue("zh").keys() == set()
