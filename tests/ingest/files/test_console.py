import io
import json

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

from rca.model.errors import BadInput
from tests.ingest.files.samples import lines, printed_span

TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund"}


def test_the_sdks_own_output_is_read_among_other_lines(read, calls):
    console, provider = io.StringIO(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=console)))
    tracer = provider.get_tracer("test")
    console.write("Starting up\n{'a': 1}\n")
    with tracer.start_as_current_span("agent"):
        with pytest.raises(TimeoutError), tracer.start_as_current_span("tool", attributes=TOOL):
            raise TimeoutError("too slow")
        console.write('[INFO] done\n{\n    "body": "a log record"\n}\n')
    [call] = calls(console.getvalue().encode())
    assert (call.tool, call.errors[0].type, call.errors[0].message) == ("refund", "TimeoutError", "too slow")
    tool, agent = read(console.getvalue().encode())
    assert tool.parent_span_id == agent.span_id


def test_spans_may_be_on_one_line_each_or_in_an_array(read):
    spans = [printed_span(1, "one", TOOL), printed_span(2, "two", TOOL)]
    assert read(lines(spans)) == read(json.dumps(spans, indent=0).encode()) == read(spans) != []


def test_a_bad_id_is_named(read):
    with pytest.raises(BadInput, match="`parent_id` is '0x12'"):
        read(printed_span(1, "one", TOOL) | {"parent_id": "0x12"})
