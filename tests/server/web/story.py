"""Nine days in the life of a small agent, in which every detector has something to find.

Every name, id and text in it carries markup, so each test that reads it also shows that markup stays text.
"""

import json
import time
from contextlib import contextmanager
from itertools import count
from urllib.parse import quote

from rca.model.spans import KIND_CLIENT, STATUS_ERROR, Event, Span
from tests.running import running_service

MARKUP = "<i id=planted>\"'{0}[red]"
RISK, WEATHER, STOCK = f"risk{MARKUP}", f"weather{MARKUP}", f"stock{MARKUP}"
OLD_SEARCH, NEW_SEARCH = f"old_search{MARKUP}", f"new_search{MARKUP}"
LIVE_RULE, DORMANT_RULE = f"business-hours{MARKUP}", f"winter-only{MARKUP}"
VIP, SESSION, USER = f"vip{MARKUP}", f"chat/1{MARKUP}", f"=ann{MARKUP}"
BAD_ARGUMENTS_TRACE, GOOD_TRACE = "ab" * 16, "cd" * 16
SCHEMA = {"type": "object", "properties": {"city": {"type": "string", "description": MARKUP}}, "required": ["city"]}
MINUTE, HOUR, DAY = 60, 3600, 86400

_numbers = count(1)


def request(
    at, tool, *, arguments=None, result=None, status=200, ms=40, rivals=(), user=None, segment="free", **details
):
    """The spans of one request with one call: agent, routing, model, tool, upstream and the model's answer."""
    number = next(_numbers)
    trace_id = details.get("trace_id", f"{number:032x}")
    arguments = arguments or {"city": f"Oslo{MARKUP}"}
    spans, schema = [], details.get("schema", SCHEMA)

    def span(name, parent, offset_ms, length_ms, attributes, **fields):
        start = int(at * 1e9) + offset_ms * 10**6
        resource = {"service.name": f"shop{MARKUP}", "service.version": details.get("version", "1.0")}
        span_id, end = f"{len(spans) + 1:016x}", start + length_ms * 10**6
        spans.append(Span(trace_id, span_id, parent, name, start_ns=start, end_ns=end, attributes=attributes, **fields))
        spans[-1].resource = resource
        return spans[-1]

    def chat(offset_ms, history, part):
        definitions = [{"type": "function", "name": name, "parameters": schema} for name in (tool, *rivals)]
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.tool.definitions": json.dumps(definitions),
            "gen_ai.input.messages": json.dumps(history),
            "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": [part]}]),
            "gen_ai.usage.input_tokens": 100,
        }
        span("chat", root, offset_ms, 5, attributes)

    who = {
        "user.id": user or f"user{number % 97}{MARKUP}",
        "user.segment": segment,
        "session.id": details.get("session", f"s{number}"),
        f"key{MARKUP}": MARKUP,
    }
    root = span(f"agent{MARKUP}", "", 0, ms + 30, who).span_id
    results = [{"rule": LIVE_RULE, "result": "weighted", "reason": f"It is late {MARKUP}"}]
    report = {"tools": [{"name": tool, "score": 0.8, "status": "candidate", "rules": results}], "problems": [MARKUP]}
    routing = {
        "rca.routing.candidates": [tool, *rivals],
        "rca.routing.rules_evaluated": [LIVE_RULE, DORMANT_RULE],
        "rca.routing.rules_fired": [LIVE_RULE],
        "rca.routing.report": json.dumps(report),
        **details.get("routing", {}),
    }
    span("route", root, 1, 1, routing)
    question = {"role": "user", "parts": [{"type": "text", "content": f"Is it cold? {MARKUP}"}]}
    asked = {"type": "tool_call", "id": f"call{number}", "name": tool, "arguments": arguments}
    chat(3, [question], asked)
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": tool,
        "gen_ai.tool.call.id": asked["id"],
        "gen_ai.tool.call.arguments": json.dumps(arguments),
    }
    execution = span(f"execute_tool {tool}", root, 10, ms, attributes)
    http = {"http.request.method": "GET", "server.address": f"{tool[:3]}.example", "http.response.status_code": status}
    span("GET", execution.span_id, 11, ms - 2, http, kind=KIND_CLIENT)
    if status == 200:
        told = attributes["gen_ai.tool.call.result"] = json.dumps(result or {"text": MARKUP})
    else:
        told = f"upstream answered {status} {MARKUP} for ann@example.com"
        execution.status, execution.status_message = STATUS_ERROR, told
        execution.events = (Event("exception", execution.end_ns, {"exception.message": told}),)
    reply = {"role": "tool", "parts": [{"type": "tool_call_response", "id": asked["id"], "response": told}]}
    history = [question, {"role": "assistant", "parts": [asked]}, reply]
    chat(ms + 15, history, {"type": "text", "content": f"Take a coat. {MARKUP}"})
    return spans


def requests(now):
    for step in range(9 * 24):
        yield request(now - 9 * DAY + step * HOUR, WEATHER)
    for step in range(300):
        at = now - 3 * DAY + 60 + step * 860
        yield request(at, OLD_SEARCH, rivals=[NEW_SEARCH], status=503 if step % 3 == 0 else 200)
        if step % 3 == 0:
            yield request(at + 5, NEW_SEARCH)
    for step in range(600):
        at, late, vip = now - 2 * HOUR + step * 11.9, step >= 500, step % 2 == 0
        version = f"2.0{MARKUP}" if late else "1.0"
        yield request(at, RISK, status=504 if late and vip else 200, segment=VIP if vip else "free", version=version)
        yield request(at, STOCK, ms=3000 + step % 50 if late else 100 + step % 50)
    for step in range(15):
        yield request(now - 20 * MINUTE + step * MINUTE, WEATHER, result={"text": MARKUP, f"wind{MARKUP}": 3})
    mine = {"user": USER, "session": SESSION}
    yield request(now - 40 * MINUTE, WEATHER, arguments={"city": 7}, status=400, trace_id=BAD_ARGUMENTS_TRACE, **mine)
    yield request(now - 39 * MINUTE, WEATHER, trace_id=GOOD_TRACE, **mine)


@contextmanager
def story_service(data, **options):
    with running_service(data, **options) as service:
        schema = {"type": "object", "properties": {"text": {"type": "string", "description": MARKUP}}}
        contract = {"description": MARKUP, "output_schema": schema}
        service.http.put(f"/api/v1/tools/{quote(WEATHER)}", json=contract).raise_for_status()
        service.send([span for spans in requests(time.time()) for span in spans])
        service.settle()
        service.http.post("/api/v1/detectors/run", json={}).raise_for_status()
        service.settle()
        yield service


def finding(service, detector):
    [found] = [item for item in service.http.get("/api/v1/findings").json()["items"] if item["detector"] == detector]
    return found


def long_trace(spans, now):
    """One trace of so many spans, half of them calls, of which the last fails."""
    trace_id, start = "ef" * 16, int(now * 1e9)
    made = [Span(trace_id, f"{1:016x}", "", "agent", start_ns=start, end_ns=start + spans * 10**6)]
    for number in range(2, spans + 1):
        at = start + (number - 1) * 10**6
        span = Span(trace_id, f"{number:016x}", f"{1:016x}", f"step {number}", start_ns=at, end_ns=at + 10**6)
        if number % 2 == 0:
            span.attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": f"tool_{number // 2 % 500}"}
        made.append(span)
    made[-1].status, made[-1].status_message = STATUS_ERROR, "KeyError: 'price'"
    return made
