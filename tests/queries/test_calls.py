import csv
import io
import json
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from rca.analysis.heatmap.cells import heatmap, scope_condition
from rca.model.rows import CallRow, TraceRow
from rca.queries.calls import find_calls
from rca.queries.exports import calls_csv
from rca.queries.facets import extent, facets
from rca.queries.lookups.search import search
from rca.queries.lookups.sessions import find_session
from rca.queries.overview import overview
from rca.queries.tools import selection, tool_health
from rca.storage.selection import Selection

START = datetime(2026, 3, 1, tzinfo=UTC)
DAY = Selection(START, START + timedelta(days=1))
TIMEOUT = {"outcome": "failed", "layer": "external", "fault_type": "timeout", "rule": "late", "error_template": "late"}


def call(number, minute=None, tool="pay", segment="free", **fields):
    time_ns = int(START.timestamp() + 60 * (number if minute is None else minute)) * 10**9
    fields = {"outcome": "ok", "user_id": f"u{number}", "duration_ms": float(number), **fields}
    return CallRow(f"{number + 1:032x}", "c", time_ns, tool, dimensions=json.dumps({"user.segment": segment}), **fields)


def test_pages_hold_every_call_once_when_times_are_equal(engine, store_rows):
    store_rows([call(number, minute=5) for number in range(25)])
    pages = [find_calls(engine, DAY, offset, 10) for offset in (0, 10, 20, 30)]
    assert [len(page.items) for page in pages] == [10, 10, 5, 0]
    assert len({item.trace_id for page in pages for item in page.items}) == 25


def test_calls_with_no_duration_sort_last(engine, store_rows):
    store_rows([call(1), call(2, duration_ms=None), call(3)])
    for order, expected in (("desc", [3, 1, None]), ("asc", [1, 3, None])):
        found = find_calls(engine, DAY, sort="duration", order=order)
        assert [item.duration_ms for item in found.items] == expected


def test_an_empty_result_is_told_from_none_recorded(engine, store_rows):
    store_rows([call(1, result=""), call(2)])
    unrecorded, empty = find_calls(engine, DAY).items
    assert (unrecorded.result, empty.result) == (None, "")
    assert (empty.layer, empty.call_id, empty.rule, empty.upstream_status, empty.failed) == (*[None] * 4, False)


@pytest.mark.parametrize("text", ["100%", "it's", "a\\b", "{tool:String}", "ÉCHEC", "超时", "a\tb", "\\N"])
def test_searched_text_is_literal(engine, store_rows, text):
    store_rows([call(1, error_message=f"before {text.swapcase()} after"), call(2, error_message="100 a b")])
    assert [item.user_id for item in find_calls(engine, replace(DAY, text=text)).items] == ["u1"]


def test_each_cell_leads_to_as_many_calls_as_it_counts(engine, store_rows):
    rows = [call(n, segment="vip", **TIMEOUT) if n % 5 == 0 else call(n) for n in range(600)]
    rows += [call(600 + n, **TIMEOUT) for n in range(3)]
    rows += [call(700, tool="mail", **TIMEOUT), call(701, outcome="failed")]
    store_rows(rows)
    found = heatmap(engine, DAY)
    assert {cell.scope for cell in found.cells} == {"single_user", "segment", "global"}
    for cell in found.cells:
        wanted = replace(DAY, layer=cell.layer, fault_type=cell.fault_type).only(scope_condition(found, cell.scope))
        assert find_calls(engine, wanted).total == cell.count
    assert find_calls(engine, replace(DAY, layer="unattributed")).total == 1


def test_the_overview_adds_up(engine, problems, store_rows):
    unexplained = call(1439, outcome="failed", gap="arguments")
    store_rows([*(call(n, **TIMEOUT) for n in range(0, 300, 100)), call(7), unexplained, call(1440, **TIMEOUT)])
    found = overview(engine, problems.listed, DAY)
    by_layer = {layer: sum(counts) for layer, counts in found.timeline.failures.items()}
    assert by_layer == {"llm": 0, "routing": 0, "tool": 0, "external": 3, "input": 0, "unattributed": 1}
    assert sum(found.timeline.calls) == found.heatmap.calls == 5
    assert [hour for hour, count in enumerate(found.tools[0].trend) if count] == [0, 1, 3, 23]
    assert [(problem.template, problem.failures, problem.users) for problem in found.problems] == [
        ("late", 3, 3),
        ("", 1, 1),
    ]
    assert [(gap.gap, gap.failures) for gap in found.gaps] == [("arguments", 1)]


def test_a_tools_rate_leaves_out_interrupted_calls_and_has_a_baseline(engine, store_rows):
    before = [call(10 + n, minute=-5, **(TIMEOUT if n == 0 else {})) for n in range(10)]
    store_rows([call(1, **TIMEOUT), call(2), call(3, outcome="interrupted"), call(4, tool="new", duration_ms=None)])
    store_rows(before)
    pay, new = tool_health(engine, DAY)
    assert (pay.calls, pay.rate, pay.baseline, pay.p50_ms) == (3, 0.5, 0.1, 2)
    assert (new.baseline, new.p95_ms) == (None, None)


def test_selection_counts_only_contested_choices(engine, store_rows):
    both = ["pay", "refund"]
    store_rows([call(n, candidates=both) for n in range(3)])
    store_rows([call(3, tool="refund", candidates=both), call(4, candidates=["pay"]), call(5, candidates=["a", "b"])])
    assert [(each.tool, each.share) for each in selection(engine, DAY, "pay")] == [("pay", 0.75), ("refund", 0.25)]


def test_facets_and_extent(engine, store_rows):
    assert extent(engine, Selection()) is None
    store_rows([call(1), call(9, tool="mail", segment="vip")])
    found = facets(engine, DAY)
    assert (found.tools, found.dimensions) == (["mail", "pay"], {"user.segment": ["free", "vip"]})
    assert extent(engine, Selection()) == Selection(START + timedelta(minutes=1), START + timedelta(minutes=10))


def test_search_looks_beyond_the_range_and_tells_kinds_apart(engine, store_rows):
    old = call(1, minute=-90_000, user_id="42", session_id="42", error_message="Card declined", **TIMEOUT)
    store_rows([old, TraceRow(old.trace_id, old.time_ns, session_id="42", call_count=1), call(2)])

    def kinds(text):
        return [hit.kind for hit in search(engine, text, DAY)]

    assert [kinds(text) for text in ("42", " pay ", "card DECL", "nothing")] == [
        ["session", "user"],
        ["tool"],
        ["text"],
        [],
    ]
    hit = search(engine, "42", DAY)[0]
    assert [trace.failures for trace in find_session(engine, "42", Selection(hit.start, hit.end)).traces] == [1]


def test_csv_has_no_formulas_and_no_personal_data(engine, store_rows):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1"]
    store_rows([call(n, tool=text, user_id=text, error_message=text, arguments=text) for n, text in enumerate(texts)])
    store_rows([call(99, error_message='写给 ann@example.com,\n"=1"')])
    text = "".join(calls_csv(engine, DAY, order="asc"))
    *formulas, personal = csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline=""))
    for row, sent in zip(formulas, texts, strict=True):
        assert {row[name] for name in ("tool", "user_id", "error_message", "arguments")} == {f"'{sent}"}
    assert personal["error_message"] == '写给 [masked],\n"=1"'
