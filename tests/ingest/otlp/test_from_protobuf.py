import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from benchmarks.workload import Workload
from rca.ingest.otlp.attributes import AttributeCache
from rca.ingest.otlp.encoding import encode
from rca.ingest.otlp.from_protobuf import count, decode, split
from rca.model.errors import BadInput
from rca.model.spans import Event, Link, Span


def decoded(body):
    return decode(body, AttributeCache())


def test_events_and_links_stay_with_their_spans_across_scopes_and_spans_without_ids():
    spans = [
        Span("a" * 32, f"{number:016x}", resource={"r": number // 4}, scope=f"s{number // 2}", kind=number)
        for number in range(1, 12)
    ]
    spans[3].events = (Event("first", 1, {"k": "v"}), Event(""))
    spans[7].links = (Link("b" * 32, "c" * 16),)
    spans[8].status, spans[8].status_message = 2, "boom"
    request = TracesData.FromString(b"".join(encode(spans[start : start + 4]) for start in (0, 4, 8)))
    request.resource_spans[-1].scope_spans[0].spans[0].span_id = b"short"
    read = decoded(request.SerializeToString())
    assert len(read) == 10
    assert [span for span in spans if span in read] == read
    assert {spans[3].span_id, spans[7].span_id, spans[8].span_id} <= {span.span_id for span in read}


@pytest.mark.parametrize("size", [1000, 12_000, 30_000, 10**6])
def test_requests_in_a_row_are_cut_without_loss(size):
    groups = [Workload(seed).spans(traces) for seed, traces in enumerate((1, 1, 9, 2, 1, 5))]
    pieces = list(split(b"".join(map(encode, groups)), size))
    assert max(map(len, pieces)) < size + 3000
    assert [span for piece in pieces for span in decoded(piece)] == [span for group in groups for span in group]


def test_a_long_file_that_is_cut_short_is_refused_before_any_of_it_is_sent():
    body = b"".join(encode(Workload(seed).spans(2)) for seed in range(9))
    assert count(body) == (90, 0, 0)
    with pytest.raises(BadInput, match="cut short"):
        next(split(body[:-5], 12_000))
