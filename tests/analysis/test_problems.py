from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from rca.analysis.problems.ranking import ranked_problems
from rca.model.errors import NotFound
from rca.model.time import nanoseconds
from rca.queries.calls import first_calls
from rca.settings import Price
from rca.storage.selection import Selection
from rca.verdicts.facts.templates import template_of
from tests.analysis.traffic import HOUR, ONSET, RANGE, START, call, traffic


def test_a_problem_belongs_to_a_service_keeps_its_id_and_selects_its_own_calls(engine, store_rows):
    store_rows([call(1), call(2), call(3, dimensions={"service.name": "billing"}), call(4, outcome="ok")])
    found = ranked_problems(engine, RANGE)
    assert [(each.service, each.failures) for each in found] == [("", 2), ("billing", 1)]
    assert [len(first_calls(engine, each.calls(RANGE), 5)) for each in found] == [2, 1]
    assert found[0].id == "e9f72eac2affa1bd"


def test_unrecovered_failures_rank_first_and_a_span_outranks_the_listed_price(engine, store_rows):
    used = {"input_token_share": 1000.5, "output_token_share": 100, "duration_ms": 1500}
    priced = {"gen_ai.request.model": "m"}
    rows = [replace(call(number, dimensions=priced), recovered_by="1", **used) for number in range(2)]
    rows[0].cost_share = 0.5
    store_rows([*rows, replace(call(9, tool="book"), task_success=False, **used)])
    book, search = ranked_problems(engine, RANGE, prices={"m": Price(input=2, output=10)})
    assert (book.tool, book.unrecovered, book.failed_tasks, book.wasted_usd) == ("book", 1, 1, None)
    assert (search.unrecovered, search.wasted_tokens, search.wasted_seconds) == (0, 2201, 3)
    assert (search.wasted_usd, sum(search.series)) == (0.503001, 2)


@pytest.mark.parametrize(
    ("released", "release"),
    [(ONSET, "2"), (ONSET - HOUR, None), (START - 9 * HOUR, None)],
    ids=["with", "later", "one"],
)
def test_a_problem_came_with_a_release_only_if_it_began_with_it(problems, store_rows, released, release):
    def version(call):
        return {"service.version": "2" if call.time >= released else "1"}

    store_rows(traffic(lambda call: 0.1 * (call.time >= ONSET), start=START - HOUR, hours=2, extra=version))
    [problem] = problems.listed(RANGE, 5)
    assert (problem.release, problem.trend) == (release, "new")


@pytest.mark.parametrize(("now", "trend"), [(0.15, "rising"), (0.05, "steady"), (0.01, "falling")])
def test_the_trend_follows_the_rate_and_first_seen_looks_before_the_range(problems, store_rows, now, trend):
    store_rows(traffic(lambda _: 0.05, 1500, start=START - HOUR) + traffic(lambda _: now, 4500))
    [problem] = problems.listed(RANGE, 5)
    assert (problem.trend, problem.first_seen < START) == (trend, True)


def test_marks_hide_a_problem_until_it_returns_and_can_be_taken_back(problems, store_rows):
    def states(shown):
        return [each.state for each in problems.listed(Selection(), 5, shown)]

    store_rows([call(1)])
    [problem] = problems.listed(RANGE, 5)
    problems.mark(problem.id, "fixed")
    assert (states("open"), states("fixed")) == ([], ["fixed"])
    store_rows([replace(call(2), time_ns=nanoseconds(datetime.now(UTC) + timedelta(seconds=1)))])
    assert (states("open"), states("fixed")) == (["returned"], [])
    problems.mark(problem.id, "ignored")
    assert (states("open"), states("all")) == ([], ["ignored"])
    problems.mark(problem.id, "open")
    assert states("open") == ["open"]
    assert problems.one(problem.id, RANGE.baseline()).failures == 1
    with pytest.raises(NotFound):
        problems.mark("nothing", "fixed")


def test_one_error_on_different_relative_paths_has_one_template():
    paths = ("src/a.py", "apps/web/(admin)/[id]/page.tsx", "/etc/hosts")
    assert {template_of("", f"sed: {path}: No read/write access") for path in paths} == {
        "sed: <value>: No read/write access"
    }
