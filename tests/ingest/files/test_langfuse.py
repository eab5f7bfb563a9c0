import json
import re

import pytest

from rca.assembly.assembler import assemble
from rca.ingest.files.langfuse import feedback_of
from rca.model.errors import BadInput
from tests.ingest.files.samples import at, langfuse_observations, lines, observation

OBSERVATIONS = langfuse_observations("run")
TRACE = {
    "id": "run",
    "timestamp": at(0),
    "bookmarked": False,
    "release": None,
    "userId": "u7",
    "environment": "staging",
}
SNAKE_CASE = [{re.sub("([A-Z])", r"_\1", name).lower(): value for name, value in one.items()} for one in OBSERVATIONS]


@pytest.mark.parametrize(
    "export",
    [
        {"trace": TRACE, "observations": OBSERVATIONS},
        TRACE | {"observations": OBSERVATIONS},
        {"data": OBSERVATIONS, "meta": {}},
        OBSERVATIONS,
        lines(SNAKE_CASE),
    ],
    ids=["download", "trace from the API", "page", "table", "blob storage"],
)
def test_every_form_of_export_gives_the_same_call(calls, export):
    [call] = calls(export, OBSERVATIONS)
    assert (call.tool, call.arguments, call.query) == ("refund", '{"order":7}', "Refund order 7")
    assert (call.errors[0].message, call.dimensions["service.name"]) == ("503 Service Unavailable", "shop")


def test_a_trace_gives_its_user_environment_and_latest_outcome(read):
    scores = [
        {"name": "user-feedback", "value": 0, "timestamp": at(9)},
        {"name": "user-feedback", "value": 1, "timestamp": at(5)},
        {"name": "toxicity", "value": 1, "timestamp": at(20)},
    ]
    trace = assemble(read({"trace": TRACE | {"scores": scores}, "observations": OBSERVATIONS}))
    assert (trace.user_id, trace.deployment.environment, trace.task_success) == ("u7", "staging", False)


def test_opentelemetry_ids_are_kept(read):
    [span] = read(observation("AB" * 16, 1, "SPAN", "step", id="cd" * 8))
    assert (span.trace_id, span.span_id) == ("ab" * 16, "cd" * 8)


def test_a_call_of_the_ai_sdk_that_never_ran_is_found(calls):
    metadata = {"attributes": {"ai.operationId": "ai.generateText.doGenerate"}, "tools": ['{"name":"refund"}']}
    output = json.dumps([{"toolCallId": "c1", "toolName": "refnud", "input": "{}"}])
    [call] = calls(observation("run", 1, "GENERATION", "step", output=output, metadata=metadata))
    assert (call.tool, list(call.offer.tools)) == ("refnud", ["refund"])


def test_an_attribute_that_the_api_shortened_does_not_replace_the_whole_output(calls):
    metadata = {"attributes.tool.name": "search", "attributes.output.value": "x" * 200}
    [call] = calls(observation("run", 1, "TOOL", "step", output="x" * 300, metadata=metadata))
    assert (call.tool, len(call.result)) == ("search", 300)


def test_traces_without_observations_are_refused(read):
    with pytest.raises(BadInput, match="without its observations"):
        read([TRACE])


@pytest.mark.parametrize(
    ("score", "names", "said"),
    [
        ({"name": "Task Success", "value": True}, (), (True, 1.0, None)),
        ({"name": "correctness", "value": 0.4}, (), (None, 0.4, None)),
        (
            {"name": "correctness", "dataType": "CATEGORICAL", "value": 1, "stringValue": "Incorrect"},
            (),
            (False, None, None),
        ),
        ({"name": "expected_tool", "value": "refund"}, (), (None, None, "refund")),
        ({"name": "solved", "value": 0}, ("solved",), (False, 0.0, None)),
        ({"name": "correctness", "value": 0}, ("solved",), None),
        ({"name": "hallucination", "value": 1}, (), None),
        ({"name": "success", "value": 1, "subject": {"kind": "session", "id": "s"}}, (), None),
    ],
)
def test_only_a_score_that_names_an_outcome_is_feedback(score, names, said):
    given = feedback_of({"traceId": "run"} | score, names)
    assert (given and (given.task_success, given.score, given.expected_tool)) == said
