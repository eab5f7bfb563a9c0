"""Builds spans in the GenAI conventions. Times are in milliseconds."""

import itertools
import json

from rca.model.spans import KIND_CLIENT, STATUS_ERROR, Event, Span

_ids = itertools.count(1)


def span(name, start, end, attributes=None, parent=None, error=None, **fields):
    if error is not None:
        fields |= {"status": STATUS_ERROR, "status_message": error}
    kept = {key: value for key, value in (attributes or {}).items() if value is not None}
    times = {"start_ns": int(start * 1e6), "end_ns": int(end * 1e6)}
    return Span(
        "a" * 32, f"{next(_ids):016x}", parent.span_id if parent else "", name, attributes=kept, **times, **fields
    )


def user(text):
    return {"role": "user", "parts": [{"type": "text", "content": text}]}


def says(text):
    return {"role": "assistant", "parts": [{"type": "text", "content": text}]}


def asks(*calls):
    parts = [{"type": "tool_call", "id": id, "name": name, "arguments": arguments} for id, name, arguments in calls]
    return {"role": "assistant", "parts": parts}


def fed_back(call_id, response):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": response}]}


def chat(start, inputs=None, reply=None, extra=None, **fields):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": inputs and json.dumps(inputs),
        "gen_ai.output.messages": reply and json.dumps([reply]),
    }
    return span("chat", start, fields.pop("end", start + 5), attributes | (extra or {}), **fields)


def tool(name, start, end, call_id=None, arguments=None, result=None, extra=None, **fields):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.id": call_id,
        "gen_ai.tool.call.arguments": arguments if arguments is None else json.dumps(arguments),
        "gen_ai.tool.call.result": result,
    }
    return span(f"execute_tool {name}", start, end, attributes | (extra or {}), **fields)


def mcp(name, start, end, kind, **fields):
    return span(f"tools/call {name}", start, end, {"mcp.method.name": "tools/call"}, kind=kind, **fields)


def http(url, start, end, status=200, **fields):
    attributes = {"http.request.method": "GET", "url.full": url, "http.response.status_code": status}
    return span("GET", start, end, attributes, kind=KIND_CLIENT, **fields)


def raised(error_type, message):
    return (Event("exception", 0, {"exception.type": error_type, "exception.message": message}),)
