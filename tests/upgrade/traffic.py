"""Made-up agent traffic that trips each detector with as few spans as its default thresholds allow."""

import base64
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from random import Random

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

# Some answers cover the 30 days before the wall clock. Traffic from long before that keeps them the same on any date.
NOW = datetime(2026, 3, 10, 12, tzinfo=UTC)

SHOP = {"service.name": "shop-assistant", "deployment.environment.name": "production"}
HELP_DESK = {"service.name": "help-desk"}
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
ORDER = {"type": "object", "properties": {"status": {"type": "string"}, "total": {"type": "number"}}}
DESCRIPTIONS = {
    "get_weather": "Gives the weather in a city now.",
    "get_forecast": "Gives the weather in a city for the coming days.",
}


@dataclass
class Call:
    tool: str
    arguments: dict = field(default_factory=dict)
    result: dict = field(default_factory=lambda: {"ok": True})
    error: tuple[str, str] | None = None
    milliseconds: int = 80


@dataclass
class Trace:
    id: str
    resource: dict
    spans: list
    calls: list


class Traffic:
    def __init__(self):
        self._random = Random(0)
        self.named = {}
        """The traces that get feedback, or whose whole answer is recorded."""
        self.stored = [*self._spikes(), *self._slowdown(), *self._drift(), *self._skew(), *self._conversations()]
        # These come after NOW, so that draining them changes no answer about the time before it.
        self.undrained = [
            self._trace(-1, [Call("get_time")], SHOP),
            self._trace(-2, [Call("get_time", error=("TimeoutError", "timed out after 5 s")), Call("get_time")], SHOP),
            self._trace(-3, [Call("get_time")], {}),
        ]

    def _spikes(self):
        down = ("ConnectionError", "503 Service Unavailable")
        for tool, resource in (("pay_card", SHOP), ("send_email", {})):
            for number in range(50):
                yield self._trace(600 - 10 * number, [Call(tool)], resource | _region(number))
            for number in range(40):
                call = Call(tool, error=down if number % 2 == 0 else None)
                trace = self._trace(41 - number, [call], resource | _region(number))
                self.named.setdefault(f"{tool} failing", trace)
                yield trace

    def _slowdown(self):
        for number in range(50):
            yield self._trace(600 - 10 * number, [Call("search_docs", milliseconds=90 + number)], HELP_DESK)
        for number in range(25):
            yield self._trace(26 - number, [Call("search_docs", milliseconds=2000 + 10 * number)], HELP_DESK)

    def _drift(self):
        for number in range(25):
            yield self._trace(900 - 10 * number, [Call("get_order", result={"status": "paid", "total": 9.5})], SHOP)
            yield self._trace(900 - 10 * number, [Call("get_stock", result={"count": number, "unit": "box"})], SHOP)
        for number in range(12):
            order = {"status": "paid", "total": 9.5, "currency": "EUR"}
            self.named["get_order drifted"] = self._trace(13 - number, [Call("get_order", result=order)], SHOP)
            yield self.named["get_order drifted"]
            yield self._trace(13 - number, [Call("get_stock", result={"count": str(number), "unit": "box"})], SHOP)

    def _skew(self):
        for number in range(3 * 60):
            call = Call("web_search", error=("ValueError", "the index is corrupt") if number % 4 == 0 else None)
            routing = {
                "rca.routing.query": "How do I return a parcel?",
                "rca.routing.candidates": ["web_search", "faq_search"],
                "rca.routing.rules_evaluated": ["prefer-fresh", "block-legacy", "year-end"],
                "rca.routing.rules_fired": ["prefer-fresh"],
            }
            self.named["routed"] = self._trace(3 * 1440 - 12 - 24 * number, [call], HELP_DESK, routing=routing)
            yield self.named["routed"]
        # A rule is dormant only once it has been known for a week.
        yield self._trace(10 * 1440, [Call("faq_search")], HELP_DESK, routing=routing)

    def _conversations(self):
        def weather(city, **changes):
            return Call("get_weather", {"city": city}, {"celsius": 21}, **changes)

        staging = SHOP | {"deployment.environment.name": "staging"}
        misspelt = Call("get_weather", {"town": "Oslo"}, error=("TypeError", "missing required argument 'city'"))
        for name, minutes, question, calls, resource in (
            ("before the new contract", 3000, "Is it warm in Rome?", [weather("Rome", milliseconds=900)], SHOP),
            ("after the new contract", 300, "Is it warm in Bern?", [weather("Bern", milliseconds=900)], SHOP),
            ("wrong tool", 280, "Will it rain in Paris on Friday?", [weather("Paris")], SHOP),
            ("another wrong tool", 270, "北京下周会下雪吗？", [weather("北京")], SHOP),
            ("a third wrong tool", 265, "Should I pack sunscreen for my trip?", [weather("Lima")], SHOP),
            ("corrected", 260, "How cold is Atlantis?", [weather("Atlantis")], staging),
            ("recovered", 240, "Is it windy in Oslo?", [misspelt, weather("Oslo")], SHOP),
        ):
            self.named[name] = self._trace(minutes, calls, resource, question=question)
            yield self.named[name]

    def _trace(self, minutes_ago, calls, resource, routing=None, question=None):
        trace = Trace(f"{self._random.getrandbits(128):032x}", resource, [], calls)
        clock = int((NOW - timedelta(minutes=minutes_ago)).timestamp()) * 10**9

        def add(name, milliseconds, attributes):
            nonlocal clock
            span = {
                "traceId": trace.id,
                "spanId": f"{len(trace.spans) + 1:016x}",
                "parentSpanId": trace.spans[0]["spanId"] if trace.spans else "",
                "name": name,
                "kind": 1,
                "startTimeUnixNano": str(clock),
                "endTimeUnixNano": str(clock := clock + milliseconds * 10**6),
                "attributes": _attributes(attributes),
            }
            trace.spans.append(span)
            return span

        user = self._random.randrange(60)
        who = {
            "user.id": f"user-{user}",
            "session.id": f"session-{user}",
            "user.segment": "free" if user % 3 else "vip",
        }
        root = add("invoke_agent assistant", 1, {"gen_ai.operation.name": "invoke_agent", **who})
        if routing:
            add("route", 5, routing)
        for number, call in enumerate(calls):
            call_id = f"call_{number}"
            if question:
                add("chat small-model", 400, _chat(question, call_id, call))
            attributes = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": call.tool,
                "gen_ai.tool.call.id": call_id,
                "gen_ai.tool.call.arguments": json.dumps(call.arguments),
            }
            ending = (
                {"error.type": call.error[0]} if call.error else {"gen_ai.tool.call.result": json.dumps(call.result)}
            )
            span = add(f"execute_tool {call.tool}", call.milliseconds, attributes | ending)
            if call.error:
                exception = _attributes({"exception.type": call.error[0], "exception.message": call.error[1]})
                span["status"] = {"code": 2, "message": call.error[1]}
                span["events"] = [{"name": "exception", "timeUnixNano": str(clock), "attributes": exception}]
        root["endTimeUnixNano"] = str(clock)
        return trace


def as_json(traces):
    return json.dumps(_request(traces, lambda span: span)).encode()


def as_protobuf(traces):
    def with_base64_ids(span):
        ids = ("traceId", "spanId", "parentSpanId")
        return span | {key: base64.b64encode(bytes.fromhex(span[key])).decode() for key in ids}

    return ParseDict(_request(traces, with_base64_ids), ExportTraceServiceRequest()).SerializeToString()


def _request(traces, written):
    return {
        "resourceSpans": [
            {
                "resource": {"attributes": _attributes(trace.resource)},
                "scopeSpans": [{"scope": {"name": "upgrade"}, "spans": [written(span) for span in trace.spans]}],
            }
            for trace in traces
        ]
    }


def _chat(question, call_id, call):
    tools = [
        {"type": "function", "name": name, "description": description, "parameters": CITY}
        for name, description in DESCRIPTIONS.items()
    ]
    asked = {"type": "tool_call", "id": call_id, "name": call.tool, "arguments": call.arguments}
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "small-model",
        "gen_ai.tool.definitions": json.dumps(tools),
        "gen_ai.input.messages": json.dumps([{"role": "user", "parts": [{"type": "text", "content": question}]}]),
        "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": [asked], "finish_reason": "tool_call"}]),
        "gen_ai.usage.input_tokens": 300,
        "gen_ai.usage.output_tokens": 20,
    }


def _region(number):
    return {"cloud.region": "us" if number % 2 else "eu"}


def _attributes(values):
    return [{"key": key, "value": _value(value)} for key, value in values.items()]


def _value(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": [_value(item) for item in value]}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}
