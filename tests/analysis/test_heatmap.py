import tracemalloc
from datetime import UTC, datetime

import msgspec
import pytest

from rca.analysis.heatmap import counts as heatmap_counts
from rca.analysis.heatmap.cells import Cell, heatmap, scope_condition
from rca.model.taxonomy import SCOPES
from rca.storage.selection import Selection
from tests.analysis.traffic import HOUR, RANGE, START, call, traffic


def scopes(result):
    return {scope: sum(cell.count for cell in result.cells if cell.scope == scope) for scope in SCOPES}


def linked(engine, result):
    queries = {scope: RANGE.only(scope_condition(result, scope)).select("count()") for scope in SCOPES}
    return {scope: engine.rows(*query)[0][0] for scope, query in queries.items()}


def found(result):
    return [(cohort.tool, cohort.where) for cohort in result.cohorts]


def test_an_empty_range_has_the_whole_reply(engine):
    reply = msgspec.to_builtins(heatmap(engine, RANGE))
    assert reply["from"] == "2026-03-10T13:30:00Z"
    assert [reply[key] for key in ("calls", "failures", "unattributed", "cells", "cohorts")] == [0, 0, 0, [], []]
    assert (reply["baseline"], reply["above_baseline"]) == (None, False)


def test_a_cell_says_how_many_of_its_verdicts_are_guesses(engine, store_rows):
    guesses = [msgspec.structs.replace(row, basis="guess") for row in (call(1), call(2, layer=""))]
    store_rows([*guesses, call(3)])
    result = heatmap(engine, RANGE)
    assert (result.cells, result.guessed) == ([Cell("tool", "timeout", "global", 2, guessed=1)], 2)


def test_cells_and_unattributed_add_up_and_calls_count_every_outcome(engine, store_rows):
    others = [call(number, outcome=outcome) for number, outcome in enumerate(("ok", "unknown", "interrupted"))]
    store_rows([*others, call(3), call(4, layer=""), call(5, fault_type="")])
    result = heatmap(engine, RANGE)
    assert (result.calls, result.failures, result.unattributed) == (6, 3, 2)
    assert result.rate == result.tools[0].rate == 3 / 4
    assert result.cells == [Cell("tool", "timeout", "global", 1)]


def test_remaining_failures_are_single_user_only_if_one_known_user_has_them_all(engine, store_rows):
    owners = [("a", "ann"), ("a", "ann"), ("b", "ann"), ("b", "bob"), ("c", ""), ("d", "ann"), ("d", "")]
    store_rows([call(number, tool, user) for number, (tool, user) in enumerate(owners)])
    result = heatmap(engine, RANGE)
    assert scopes(result) == linked(engine, result) == {"single_user": 2, "segment": 0, "global": 5}
    assert result.users == 2


@pytest.mark.parametrize("with_baseline", [False, True])
def test_a_mixture_is_split_between_a_user_a_segment_and_everyone(engine, store_rows, with_baseline):
    rows = traffic(lambda c: 0.17 if c.segment == "vip" else 0.02)
    vip = {"user.segment": "vip", "cloud.region": "eu-west"}
    rows += [call(number, "risk_score_api", "loner", dimensions=vip) for number in range(47)]
    store_rows(rows + (traffic(lambda c: 0.005, start=START - HOUR) if with_baseline else []))
    result = heatmap(engine, RANGE)
    assert found(result) == [(None, {"user.id": "loner"}), (None, {"user.segment": "vip"})]
    failed = [row for row in rows if row.outcome == "failed" and row.user_id != "loner"]
    vips = [row for row in failed if "vip" in row.dimensions]
    expected = {"single_user": 47, "segment": len(vips), "global": len(failed) - len(vips)}
    assert scopes(result) == linked(engine, result) == expected
    assert [cohort.users for cohort in result.cohorts] == [1, len({row.user_id for row in vips})]
    assert result.above_baseline == with_baseline


def test_each_tool_can_have_a_scope_of_its_own(engine, store_rows):
    def rate(c):
        return {"a": c.user == "u7", "b": 0.6 * (c.segment == "vip"), "c": 0.3, "d": 0}[c.tool]

    store_rows(traffic(rate, 20_000, tools="abcd"))
    result = heatmap(engine, RANGE)
    assert found(result) == [("b", {"user.segment": "vip"}), ("a", {"user.id": "u7"})]
    by_tool = {each.tool: each.failures for each in result.tools}
    assert scopes(result) == {"single_user": by_tool["a"], "segment": by_tool["b"], "global": by_tool["c"]}


def test_a_fault_confined_to_one_tool_among_many(engine, store_rows):
    tools = [f"t{number}" for number in range(80)]

    def usual(c):
        return 0.002 * (1 + int(c.tool[1:]) % 25)

    def rate(c):
        return 0.7 if (c.tool, c.segment, c.region) == ("t31", "free", "eu-west") else usual(c)

    store_rows(traffic(rate, 24_000, tools) + traffic(usual, 8000, tools, start=START - HOUR))
    assert found(heatmap(engine, RANGE)) == [("t31", {"cloud.region": "eu-west", "user.segment": "free"})]


def test_a_fault_across_tools_is_one_cohort(engine, store_rows):
    tools = [f"t{number}" for number in range(30)]
    store_rows(traffic(lambda c: 0.3 * (c.region == "us-east") + 0.002 * int(c.tool[1:]), 12_000, tools))
    assert found(heatmap(engine, RANGE)) == [(None, {"cloud.region": "us-east"})]


def test_a_broken_tool_is_global_even_if_one_segment_uses_it_most(engine, store_rows):
    broken = traffic(lambda c: 0.5, 3000, ["pay"], seed=1)
    kept = [row for number, row in enumerate(broken) if "vip" in row.dimensions or number % 10 == 0]
    store_rows(traffic(lambda c: 0.01) + kept)
    assert heatmap(engine, RANGE).cohorts == []


def test_a_cohort_that_always_fails_more_is_named_and_is_not_new_after_a_release(engine, store_rows):
    def extra(c):
        return {"service.version": "2" if c.time >= START else "1"}

    store_rows(traffic(lambda c: 0.2 if c.segment == "vip" else 0.02, 12_000, start=START - HOUR, hours=2, extra=extra))
    result = heatmap(engine, RANGE)
    assert (found(result), result.above_baseline) == ([(None, {"user.segment": "vip"})], False)
    assert result.cohorts[0].new is False


def test_the_only_user_of_a_segment_is_named_as_a_user(engine, store_rows):
    rows = [call(number, user="ann", dimensions={"user.segment": "trial"}) for number in range(30)]
    store_rows(rows + traffic(lambda c: 0.02, 2000, ["search"]))
    assert found(heatmap(engine, RANGE)) == [(None, {"user.id": "ann"})]


def test_two_users_who_always_fail_are_two_cohorts(engine, store_rows):
    store_rows([call(n, user=f"u{n % 10}", outcome="failed" if n % 10 < 2 else "ok") for n in range(200)])
    assert scopes(heatmap(engine, RANGE)) == {"single_user": 40, "segment": 0, "global": 0}


def test_values_from_traces_stay_text(engine, store_rows):
    odd = 'o\'brien\\ {x:String} "%s" 華\n'
    rows = traffic(lambda c: 0.4 if c.draw < 0.2 else 0.01, extra=lambda c: {odd: odd if c.draw < 0.2 else "plain"})
    store_rows(rows + [call(number, "risk_score_api", odd) for number in range(40)])
    result = heatmap(engine, RANGE)
    assert found(result) == [(None, {odd: odd}), (None, {"user.id": odd})]
    assert scopes(result) == linked(engine, result)


def test_a_dimension_that_is_an_id_does_not_hide_the_cohort(engine, store_rows, monkeypatch):
    monkeypatch.setattr(heatmap_counts, "MOST_COMBINATIONS", 500)
    store_rows(traffic(lambda c: 0.2 if c.segment == "vip" else 0.01, extra=lambda c: {"rca.dim.order": str(c.draw)}))
    result = heatmap(engine, RANGE)
    assert (result.calls, found(result)) == (6000, [(None, {"user.segment": "vip"})])


@pytest.mark.parametrize("an_id", [lambda draw: {"rca.dim.order": str(draw)}, lambda draw: {f"rca.dim.{draw}": "yes"}])
def test_an_id_among_many_tools_makes_no_table_of_every_tool_and_value(engine, store_rows, an_id):
    tools = [f"tool_{number}" for number in range(1000)]
    store_rows(traffic(lambda c: 0.3 if c.segment == "vip" else 0.01, tools=tools, extra=lambda c: an_id(c.draw)))
    tracemalloc.start()
    result = heatmap(engine, RANGE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < result.calls * len(tools) * 8
    assert found(result) == [(None, {"user.segment": "vip"})]


def test_filters_and_ranges_of_any_length(engine, store_rows):
    store_rows([call(0, "a"), call(1, "b"), call(2, "c")])
    everything = Selection(datetime.fromtimestamp(0, UTC), datetime(2200, 1, 1, tzinfo=UTC))
    assert heatmap(engine, everything).failures == 3
    assert heatmap(engine, Selection(START, START + HOUR, tool="a")).failures == 1
    assert heatmap(engine, Selection(START, START + HOUR, tools=("a", "b"))).failures == 2
    assert heatmap(engine, Selection(START - HOUR, START)).calls == 0


def test_the_first_calls_may_arrive_while_the_heatmap_is_being_counted(engine, store_rows, monkeypatch):
    count = heatmap_counts._count

    def store_first(engine, period, *rest):
        if period == RANGE:
            store_rows([call(0), call(1), call(2, outcome="ok")])
        return count(engine, period, *rest)

    monkeypatch.setattr(heatmap_counts, "_count", store_first)
    result = heatmap(engine, RANGE)
    assert (result.calls, result.failures, [tool.calls for tool in result.tools]) == (3, 2, [3])
