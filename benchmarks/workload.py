"""The standard workload: five spans a trace (agent, model, tool, HTTP, model), about 950 bytes a span."""

import json
import random
import time
from functools import cache
from itertools import accumulate

from rca.model.spans import Event, Span

MS = 1_000_000
CITIES = ["Oslo", "Lisbon", "Nairobi", "Chengdu", "Lima", "Toronto", "Pune", "Hanoi", "Graz", "Perth", "Accra", "Kyoto"]
WORDS = "will need today tomorrow coat umbrella trip meeting outside morning evening weekend walk please should".split()  # noqa: SIM905


@cache
def _vocabulary():
    choose = random.Random(0)
    words = ["".join(choose.choices("eeettaaooiinnsshrdlcumwfgypb", k=choose.randint(2, 9))) for _ in range(5000)]
    return words, list(accumulate(1 / rank for rank in range(1, len(words) + 1)))


def prose(choose, count):
    """Made-up words, each after a space, with the frequencies of real ones, so that they compress like real text."""
    words, weights = _vocabulary()
    return "".join(f" {word}" for word in choose.choices(words, cum_weights=weights, k=count))


def _definition(name):
    city = {"type": "string", "description": "The city's name"}
    parameters = {"type": "object", "properties": {"city": city}, "required": ["city"]}
    return {"type": "function", "name": name, "description": f"Look up {name} for a city", "parameters": parameters}


class Workload:
    def __init__(
        self, seed=0, tools=40, users=100_000, failure_rate=0.03, varied_offers=False, result_words=0, offered=5
    ):
        """With `varied_offers`, each trace offers its own three tools. `result_words` adds prose to each result."""
        self.random = random.Random(seed)
        self.varied_offers, self.result_words = varied_offers, result_words
        self.users, self.failure_rate = users, failure_rate
        self.tools = [f"lookup_{number}" for number in range(tools)]
        groups = [self.tools[start : start + offered] for start in range(0, tools, offered)]
        self.offers = {tool: json.dumps([_definition(name) for name in group]) for group in groups for tool in group}
        self.resources = [
            {"service.name": "assistant", "service.version": version, "cloud.region": region}
            for version in ("2.4.0", "2.4.1")
            for region in ("eu-west", "us-east", "ap-south")
        ]

    def identifier(self, digits):
        return f"{self.random.getrandbits(digits * 4) | 1 << (digits * 4 - 1):0{digits}x}"

    def offer(self, tool):
        if not self.varied_offers:
            return self.offers[tool]
        names = [tool, *self.random.sample([other for other in self.tools if other != tool], 2)]
        return json.dumps([_definition(name) for name in self.random.sample(names, 3)])

    def spans(self, traces, start_ns=None):
        """Traces of one process, as one exporter would send them."""
        start_ns = start_ns or time.time_ns() - 600_000 * MS
        resource = self.random.choice(self.resources)
        return [span for number in range(traces) for span in self.trace(start_ns + number * MS, resource)]

    def trace(self, start_ns, resource=None, turns=1, whole_history=True):
        choose, resource = self.random, resource or self.resources[0]
        trace_id, root, user = self.identifier(32), self.identifier(16), choose.randrange(self.users)
        spans, clock = [], start_ns

        def add(parent, name, kind, duration_ms, attributes, **fields):
            span_id, end_ns = self.identifier(16), clock + int(duration_ms * MS)
            spans.append(
                Span(
                    trace_id,
                    span_id,
                    parent,
                    name,
                    kind,
                    clock,
                    end_ns,
                    attributes=attributes,
                    resource=resource,
                    **fields,
                )
            )
            return spans[-1]

        def chat(reply):
            attributes = {
                "gen_ai.operation.name": "chat",
                "gen_ai.provider.name": "openai",
                "gen_ai.request.model": "gpt-4o-mini",
                "gen_ai.usage.input_tokens": choose.randrange(200, 900),
                "gen_ai.usage.output_tokens": choose.randrange(10, 90),
                "gen_ai.tool.definitions": offer,
                "gen_ai.input.messages": json.dumps(history if whole_history else history[-1:]),
                "gen_ai.output.messages": json.dumps([reply]),
            }
            history.append(reply)
            return add(root, "chat gpt-4o-mini", 3, choose.uniform(300, 900), attributes).end_ns

        tool, city = choose.choice(self.tools), choose.choice(CITIES)
        offer = self.offer(tool)
        question = f"{' '.join(choose.choices(WORDS, k=9))} in {city}?"
        history = [
            {"role": "system", "parts": [{"type": "text", "content": "You are a travel assistant. Use the tools."}]},
            {"role": "user", "parts": [{"type": "text", "content": question}]},
        ]
        for _ in range(turns):
            call_id, failed = f"call_{self.identifier(20)}", choose.random() < self.failure_rate
            request = {"type": "tool_call", "id": call_id, "name": tool, "arguments": {"city": city}}
            clock = chat({"role": "assistant", "parts": [request]})
            reading = {
                "city": city,
                "value": round(choose.uniform(-10, 35), 1),
                "summary": " ".join(choose.choices(WORDS, k=5)) + prose(choose, self.result_words),
            }
            result = "Error: 503 Service Unavailable" if failed else json.dumps(reading)
            attributes = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": tool,
                "gen_ai.tool.call.id": call_id,
                "gen_ai.tool.call.arguments": json.dumps({"city": city}),
                "gen_ai.tool.call.result": result,
            }
            raised = Event("exception", clock, {"exception.type": "HTTPStatusError", "exception.message": result})
            fields = {"status": 2, "events": (raised,)} if failed else {}
            duration = choose.uniform(40, 200)
            execution = add(root, f"execute_tool {tool}", 1, duration, attributes, **fields)
            attributes = {
                "http.request.method": "GET",
                "url.full": f"https://api.example.com/v1/{tool}?city={city}",
                "server.address": "api.example.com",
                "http.response.status_code": 503 if failed else 200,
            }
            add(execution.span_id, "GET", 3, duration - 1, attributes, status=2 if failed else 0)
            clock = execution.end_ns
            history.append(
                {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": result}]}
            )
        answer = f"In {city}: {' '.join(choose.choices(WORDS, k=12))}."
        end_ns = chat({"role": "assistant", "parts": [{"type": "text", "content": answer}]})
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": "travel",
            "user.id": f"user-{user}",
            "session.id": self.identifier(16),
            "user.segment": ("free", "free", "pro", "vip")[user % 4],
        }
        return [
            *spans,
            Span(trace_id, root, "", "invoke_agent travel", 1, start_ns, end_ns, 0, "", attributes, resource),
        ]
