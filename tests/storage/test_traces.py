import json
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from benchmarks.workload import Workload
from rca.model.errors import RcaError
from rca.model.rows import CallRow, DecisionRow, DefinitionRow, TraceRow
from rca.model.spans import Event, Link, Span
from rca.storage import derived, traces
from rca.storage.arrow import TableFile, to_table
from rca.storage.engine import QueryError
from rca.storage.schema import migrate
from rca.storage.span_rows import span_table, spans_of, trace_minutes

NOON = datetime(2026, 5, 31, 12, tzinfo=UTC)
NOON_NS = int(NOON.timestamp()) * 10**9
DAY_NS = 86_400 * 10**9
TRACE, OTHER = "a" * 32, "b" * 32


def test_a_span_comes_back_as_stored_and_once(engine):
    span = Span(
        TRACE, "1" * 16, "2" * 16, "天气", 3, NOON_NS, NOON_NS + 5, 2, "boom", {"n": 1, "nested": {"a": [1.5, None]}},
        {"service.name": "s"}, "scope", 4, (Event("exception", 7, {"k": "v"}),), (Link(OTHER, "3" * 16),), {"big": 9},
    )  # fmt: skip
    for arrival in (1, 2):
        traces.store_spans(engine, [TableFile(span_table([span, Span(OTHER, "4" * 16)]))], arrival)
    assert traces.load_spans(engine, TRACE) == [span]
    assert traces.load_spans(engine, "c" * 32) == []
    earlier = traces.find_arrivals(engine, [TRACE, "c" * 32], other_than=2)
    assert earlier.drop_columns("size").to_pylist() == [{"arrival": 1, "trace_id": TRACE}]
    assert spans_of(traces.read_spans(engine, earlier)) == [span]


def test_replacing_removes_calls_that_vanished_or_moved_to_another_month(engine):
    first = [CallRow(TRACE, "moves", NOON_NS, "t"), CallRow(TRACE, "vanishes", NOON_NS, "t")]
    derived.replace_rows(engine, derived.CALLS, to_table([*first, CallRow(OTHER, "k", NOON_NS, "t")], CallRow), 100)
    moved = CallRow(TRACE, "moves", NOON_NS + DAY_NS, "t", candidates=["t"], task_success=True, outcome="failed")
    earlier = trace_minutes([(TRACE, NOON_NS), (TRACE, moved.time_ns)])
    derived.replace_rows(engine, derived.CALLS, to_table([moved], CallRow), 50, earlier)
    assert traces.load_calls(engine, [Span(TRACE, "1" * 16, start_ns=NOON_NS, end_ns=moved.time_ns)]) == [moved]
    assert engine.rows("SELECT count(), countIf(failed) FROM calls") == [(2, 1)]


@pytest.mark.parametrize(
    ("view", "row"),
    [
        ("calls", CallRow(TRACE, "k", NOON_NS, "t", result="r", corrected=True)),
        ("traces", TraceRow(TRACE, NOON_NS, span_count=3)),
        ("decisions", DecisionRow(TRACE, "1" * 16, NOON_NS, blocked=["t"])),
        ("definitions", DefinitionRow("offer", "t", NOON_NS, "does things")),
    ],
)
def test_each_view_holds_its_record(engine, store_rows, view, row):
    store_rows([row])
    assert engine.records(f"SELECT * FROM {view}", None, type(row)) == [row]


def test_a_bad_query_is_told_apart_from_an_outage(engine):
    with pytest.raises(QueryError, match="no_such_column"):
        engine.rows("SELECT no_such_column FROM calls")


def test_data_from_a_newer_release_is_refused(engine):
    engine.command("INSERT INTO migrations VALUES (999)")
    try:
        with pytest.raises(RcaError, match="newer toolrca"):
            migrate(engine)
    finally:
        engine.command("DELETE FROM migrations WHERE number = 999")


def test_batches_with_different_shared_values_go_in_one_insert(engine):
    spans = [
        Span(TRACE, digit * 16, attributes={"gen_ai.tool.definitions": digit, "own": digit}, resource={"r": digit})
        for digit in "12"
    ]
    spans.append(Span(TRACE, "3" * 16, resource={"r": "2"}))
    traces.store_spans(engine, [TableFile(span_table(own)) for own in (spans[:1], [], spans[1:])], 1)
    assert traces.load_spans(engine, TRACE) == spans


def test_a_trace_has_the_same_size_whether_or_not_its_arrivals_noted_it(engine):
    for arrival, spans in enumerate([Workload().spans(2), Workload().spans(1)], 1):
        traces.store_spans(engine, [TableFile(span_table(spans))], arrival)
    arrivals = traces.find_arrivals(engine, {span.trace_id for span in Workload().spans(2)})
    unmeasured = arrivals.set_column(2, arrivals.field("size"), pa.repeat(0, 3))
    assert traces.noted_bytes(arrivals) == traces.stored_bytes(engine, unmeasured)
    assert min(traces.stored_bytes(engine, arrivals).values()) > 5000


@pytest.mark.parametrize(
    "tools",
    [
        {"ai.prompt.tools": ['{"name": "a"}', '{"name": "b"}']},
        {"llm.tools.0.tool.json_schema": '{"name": "a"}', "llm.tools.1.tool.json_schema": '{"name": "b"}'},
    ],
)
def test_listed_and_flattened_tools_are_encoded_once_and_come_back(tools):
    others = {"llm.tools.3.tool.json_schema": "after a gap", "gen_ai.system_instructions": [{"type": "text"}]}
    spans = [Span(TRACE, digit * 16, attributes={**tools, **others, "own": digit}) for digit in "12"]
    table = span_table(spans)
    assert [json.loads(text) for text in table["prompt_attributes"].chunk(0).dictionary.to_pylist()] == [tools]
    assert spans_of(table) == spans


def test_merges_can_be_held_back(engine):
    engine.allow_merges(False)
    try:
        for arrival in (1, 2):
            traces.store_spans(engine, [TableFile(span_table([Span(TRACE, "1" * 16)]))], arrival)
        with pytest.raises(RcaError, match="merging"):
            engine.command("OPTIMIZE TABLE spans FINAL")
    finally:
        engine.allow_merges(True)
    engine.command("OPTIMIZE TABLE spans FINAL")
    assert engine.rows("SELECT uniqExact(_part) FROM spans") == [(1,)]
