import json

import pytest

from rca.assembly.assembler import assemble
from rca.assembly.signals.evaluations import read_evaluations
from rca.ingest.files.reading import read_spans
from rca.ingest.otlp.encoding import encode
from rca.ingest.otlp.payload import Encoding, admit_either, admit_logs, decode
from rca.model.errors import BadInput
from rca.model.spans import EVALUATION_EVENT, STATUS_ERROR, STATUS_OK, Event
from rca.storage.span_rows import by_trace
from rca.verdicts.facts.choices import feedback_of
from tests.ingest.otlp.log_exports import CHAT, TOOL, chat_span, conversation, export, record, tool_span

TRACE = "a" * 32


def kept(*records):
    return decode([admit_logs(Encoding.PROTOBUF, export(*records)).payload])


def joined(spans, *records):
    return by_trace(kept(*records) + spans)[TRACE]


@pytest.mark.parametrize("admit", [admit_logs, admit_either])
def test_both_encodings_give_the_same_records_and_no_spans(admit):
    records = [*conversation(TRACE), record(TRACE, TOOL, "", "Hm.", {"exception.type": "E"}, severity_number=14)]
    binary, text = admit(Encoding.PROTOBUF, export(*records)), admit(Encoding.JSON, export(*records, as_json=True))
    assert binary == text
    assert (binary.accepted, binary.rejected, binary.log_records) == (0, 0, 4)


def test_other_records_are_dropped():
    assert not kept(
        record(TRACE, CHAT, "", "GET /health 200"),
        record("", "", "gen_ai.choice", {"index": 0}),
        record("0" * 32, CHAT, "", "", {"exception.type": "KeyError"}),
        record(TRACE, CHAT, "gen_ai.user.message", {"content": "<elided>"}),
        record(TRACE, CHAT, "gen_ai.tool.message", {"id": "call_1"}),
    )


@pytest.mark.parametrize(
    "logged",
    [
        record(TRACE, CHAT, "gen_ai.user.message", "Hello"),
        record(TRACE, CHAT, "", '{"content": "Hello"}', {"event.name": "gen_ai.user.message"}),
        record(TRACE, CHAT, "", None, {"gen_ai.input.messages": [{"role": "user", "content": "Hello"}]}),
        record(TRACE, "", "gen_ai.user.message", "Hello", {"gen_ai.response.id": "reply-1"}),
    ],
)
def test_each_way_to_log_a_question(logged):
    spans = joined([chat_span(TRACE, **{"gen_ai.response.id": "reply-1"})], logged, conversation(TRACE)[1])
    assert [call.query for call in assemble(spans).calls] == ["Hello"]


def test_a_history_with_one_time_keeps_its_order_and_its_repeats_when_sent_twice():
    words = ["yes", "no", "yes", "maybe"]
    records = kept(*(record(TRACE, CHAT, "gen_ai.user.message", word, after=0) for word in words))
    (span,) = by_trace([*records, chat_span(TRACE), *records])[TRACE]
    assert [event.attributes["content"] for event in span.events] == words


def test_messages_on_both_the_span_and_its_records_are_read_once_and_the_records_name_the_user():
    span = chat_span(TRACE)
    span.events = (Event("gen_ai.user.message", 1, {"content": "Hello"}),)
    (whole,) = joined([span], record(TRACE, CHAT, "gen_ai.user.message", "Hello", {"user.id": "ada"}))
    assert (whole.events, whole.attributes["user.id"]) == (span.events, "ada")


@pytest.mark.parametrize(
    ("span", "severity", "fails"),
    [
        (tool_span(TRACE), 17, True),
        (tool_span(TRACE), 13, False),
        (tool_span(TRACE, status=STATUS_ERROR), 13, True),
        (tool_span(TRACE, status=STATUS_OK), 17, False),
        (tool_span(TRACE, {"gen_ai.tool.call.result": "12"}), 17, False),
    ],
)
def test_an_exception_that_the_tool_got_over_fails_no_call(span, severity, fails):
    logged = record(TRACE, TOOL, "", "Trying again.", {"exception.type": "KeyError"}, severity_number=severity)
    (call,) = assemble(joined([span], logged)).calls
    assert ("KeyError" in repr(call)) == fails


def evaluation(name, label, value, span_id=CHAT, after=1, **more):
    fields = {"name": name, "score.label": label, "score.value": value}
    attributes = {f"gen_ai.evaluation.{key}": one for key, one in fields.items()}
    return record(TRACE, span_id, EVALUATION_EVENT, None, attributes | more, after)


@pytest.mark.parametrize(
    ("evaluations", "success", "score"),
    [
        ([evaluation("right", "Pass", 1, span_id="")], True, 1),
        ([evaluation("right", "fail", 0.1), evaluation("polite", "pass", None, after=2)], False, 0.1),
        ([evaluation("right", "pass", 0.9, after=2), evaluation("right", "fail", 0.1)], True, 0.9),
        ([evaluation("toxic", "true", float("nan"))], None, None),
        ([evaluation("right", "fail", 0, **{"error.type": "timeout"})], None, None),
        ([evaluation("right", "fail", 0, span_id=TOOL)], None, None),
    ],
)
def test_evaluations_are_feedback(evaluations, success, score):
    spans = joined([chat_span(TRACE), tool_span(TRACE)], *evaluations)
    task = feedback_of(trace := assemble(spans), read_evaluations(spans, trace))
    assert (task.task_success, task.score) == (success, score)


@pytest.mark.parametrize("as_json", [False, True])
def test_one_file_can_hold_both_signals(tmp_path, as_json):
    logs, traces = export(*conversation(TRACE), as_json=as_json), encode([chat_span(TRACE)])
    if as_json:
        spans = [{"traceId": TRACE, "spanId": CHAT}]
        traces = b"\n" + json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()
    (tmp_path / "both").write_bytes(logs + traces)
    (span,) = by_trace([span for spans in read_spans(tmp_path / "both") for span in spans])[TRACE]
    assert [event.name for event in span.events] == ["gen_ai.user.message", "gen_ai.choice"]


def test_a_number_too_large_and_a_body_too_deep_cost_nothing_else():
    body = {"intValue": str(2**70)}
    for depth in (1, 80):
        for _ in range(depth):
            body = {"kvlistValue": {"values": [{"key": "content", "value": body}]}}
        records = [{"traceId": TRACE, "eventName": "gen_ai.choice", "body": body, "timeUnixNano": -1}]
        request = json.dumps({"resource_logs": [{"scope_logs": [{"log_records": records}]}]}).encode()
        assert len(decode([admit_either(Encoding.JSON, request).payload])) == 1


@pytest.mark.parametrize(
    ("admit", "encoding", "body", "cause"),
    [
        (admit_logs, Encoding.PROTOBUF, encode([chat_span(TRACE)]), "not an OTLP logs export"),
        (admit_logs, Encoding.PROTOBUF, export(*conversation(TRACE))[:-9], "cut short"),
        (admit_logs, Encoding.JSON, b'{"resourceSpans": []}', "this is a trace export"),
        (admit_either, Encoding.PROTOBUF, encode([chat_span("0" * 32)]), "no valid ids"),
        (admit_either, Encoding.JSON, b'{"resourceLogs": 3}', "not an OTLP logs export"),
    ],
)
def test_what_is_not_logs_is_refused(admit, encoding, body, cause):
    with pytest.raises(BadInput, match=cause):
        admit(encoding, body)
