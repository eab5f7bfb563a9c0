import json

import pytest

from rca.assembly.assembler import assemble
from rca.ingest.files.reading import read_spans
from rca.storage.span_rows import by_trace


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "input"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return [span for spans in read_spans(path) for span in spans]

    return read


@pytest.fixture
def calls(read):
    """The calls that are known after importing each of the contents in turn."""

    def calls(*contents):
        traces = by_trace([span for content in contents for span in read(content)])
        return [call for spans in traces.values() for call in assemble(spans).calls]

    return calls
