"""Builds OTLP logs exports, and the spans that their records belong to."""

import time

from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord, LogsData

from rca.ingest.otlp.encoding import _fill, _set
from rca.model.spans import Span

NOW = time.time_ns() // 10**9 * 10**9
CHAT, TOOL = "c" * 16, "d" * 16
ASKED = {"id": "call_1", "type": "function", "function": {"name": "price", "arguments": '{"plan": "gold"}'}}


def record(trace_id, span_id, name="", body=None, attributes=None, after=1, **fields):
    ids = {"trace_id": bytes.fromhex(trace_id), "span_id": bytes.fromhex(span_id)}
    made = LogRecord(**ids, event_name=name, observed_time_unix_nano=NOW + after, **fields)
    _set(made.body, body)
    _fill(made.attributes, attributes or {})
    return made


def export(*records, as_json=False):
    request = LogsData(resource_logs=[{"scope_logs": [{"log_records": records}]}])
    return MessageToJson(request, indent=None).encode() if as_json else request.SerializeToString()


def chat_span(trace_id, **attributes):
    attributes["gen_ai.operation.name"] = "chat"
    return Span(trace_id, CHAT, name="chat", start_ns=NOW, end_ns=NOW + 100, attributes=attributes)


def tool_span(trace_id, attributes=None, **fields):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "price", **(attributes or {})}
    return Span(trace_id, TOOL, name="price", start_ns=NOW + 200, end_ns=NOW + 300, attributes=attributes, **fields)


def conversation(trace_id, question="What does gold cost?"):
    """The records of a request that asks for `price`, and of the exception that the tool then raises."""
    return [
        record(trace_id, CHAT, "gen_ai.user.message", {"content": question}),
        record(trace_id, CHAT, "gen_ai.choice", {"message": {"role": "assistant", "tool_calls": [ASKED]}}, after=2),
        record(trace_id, TOOL, "", "It broke.", {"exception.type": "KeyError", "exception.message": "'gold'"}, 250),
    ]
