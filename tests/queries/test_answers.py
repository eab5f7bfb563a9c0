from pathlib import Path

import pytest

from rca.assembly.assembler import assemble
from rca.assembly.conversation import conversation
from rca.ingest.files.reading import read_spans
from rca.model.rows import CallRow
from rca.queries.answers import answers_by_call
from rca.queries.calls import judged
from rca.queries.lookups.traces import read_trace
from rca.storage.arrow import TableFile
from rca.storage.span_rows import by_trace, span_table
from rca.storage.traces import store_spans
from tests.server.web.story import request

DATA = Path(__file__).parents[1] / "data"


@pytest.mark.parametrize(
    ("folder", "answer"),
    [
        ("captures/smolagents_openinference", "That is all I have for you at the moment."),
        ("captures/pydantic_ai", "That is all I have for you at the moment."),
        ("recordings/semantic_kernel", "Done."),
    ],
)
def test_the_answer_after_each_call(folder, answer):
    traces = by_trace([span for batch in read_spans(DATA / folder / "traces.pb.gz") for span in batch])
    for spans in list(traces.values())[:3]:
        rows = [
            CallRow("t", it.call_key, 0, it.tool, model_span_id=it.model_span_id, arguments=it.arguments)
            for it in assemble(spans).calls
        ]
        assert list(answers_by_call(list(map(judged, rows)), conversation(spans)).values()) == [answer] * len(rows)


def test_a_trace_is_pending_until_its_calls_are_stored(engine, store_rows):
    spans = request(1_700_000_000, "pay")
    store_spans(engine, [TableFile(span_table(spans))], 1)
    reading = read_trace(engine, spans[0].trace_id)
    assert reading.is_pending
    [call] = reading.assembled.calls
    store_rows([CallRow(spans[0].trace_id, call.call_key, call.time_ns, "pay")])
    assert not read_trace(engine, spans[0].trace_id).is_pending
