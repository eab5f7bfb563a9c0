from datetime import UTC, datetime

import pytest

from rca.assembly.assembler import assemble
from rca.ingest.files.langfuse_api import LangfuseApi, Position
from rca.model.errors import BadInput, Unavailable
from rca.model.time import EPOCH
from rca.storage.span_rows import by_trace
from tests.ingest.files.langfuse_server import KEYS, Langfuse, serving
from tests.ingest.files.samples import at, langfuse_observations

NOW = datetime(2026, 6, 1, tzinfo=UTC)
TRACES = [f"{number:032x}" for number in range(1, 6)]
OBSERVATIONS = [observation for trace in TRACES for observation in langfuse_observations(trace)]
SCORES = [
    {"traceId": TRACES[0], "name": "user-feedback", "dataType": "BOOLEAN", "value": value, "timestamp": at(second)}
    for second, value in enumerate((1, 1, 1, 0))
] + [{"traceId": TRACES[1], "name": "toxicity", "dataType": "NUMERIC", "value": 1, "timestamp": at(9)}]


@pytest.mark.parametrize("old", [False, True], ids=["by cursor", "by page number"])
def test_every_page_is_read_across_a_failure(old):
    server, position, spans, waits = Langfuse(OBSERVATIONS, SCORES, old), Position(EPOCH, NOW), [], []
    with serving(server) as url:
        langfuse = LangfuseApi(url, *KEYS, sleep=waits.append)
        spans += next(langfuse.spans(position))
        server.failures = {len(server.requests) + number: 503 if number > 1 else 429 for number in range(1, 7)}
        with pytest.raises(Unavailable, match="answered 503"):
            list(langfuse.spans(position))
        spans += [span for page in langfuse.spans(position) for span in page]
        feedback = langfuse.feedback(position, ())
    assert waits == [7, 1, 2, 4, 8]
    assert len(spans) == len(OBSERVATIONS)
    assert [call.tool for trace in by_trace(spans).values() for call in assemble(trace).calls] == ["refund"] * 5
    assert [(given.trace_id, given.task_success) for given in feedback] == [(TRACES[0], n < 3) for n in range(4)]
    assert langfuse.unused_scores == {"toxicity"}


def test_wrong_keys_and_a_wrong_url_are_named():
    with serving(Langfuse([], [])) as url, pytest.raises(BadInput, match="refused the keys"):
        next(LangfuseApi(url, "pk", "sk").spans(Position(EPOCH, NOW)))
    with pytest.raises(BadInput, match="is not Langfuse's URL"):
        LangfuseApi("localhost", *KEYS)
