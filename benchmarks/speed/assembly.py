"""Processor time to assemble a typical trace, and how it grows with a trace's length."""

import json
import time
from collections.abc import Sequence

from rca.assembly.assembler import assemble
from rca.model.spans import KIND_CLIENT, Span

_RESOURCE = {"service.name": "shop", "service.version": "1.4.0", "cloud.region": "eu"}
_TOOLS = json.dumps(
    [
        {
            "type": "function",
            "name": name,
            "description": f"Looks up {name} for one product.",
            "parameters": {"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]},
        }
        for name in ("stock", "price", "reviews", "delivery")
    ]
)


def agent_run(number: int, turns: int, history: bool = True) -> list[Span]:
    """An agent span, then a model, a tool and an HTTP span for each turn, then the model's answer."""
    spans: list[Span] = []

    def add(name: str, parent: str, attributes: dict[str, object], kind: int = 0) -> str:
        start = len(spans) * 1000
        span = Span(f"{number:032x}", f"{len(spans) + 1:016x}", parent, name, kind, start, start + 900)
        span.attributes, span.resource = attributes, _RESOURCE
        spans.append(span)
        return span.span_id

    def chat(reply: dict[str, object]) -> None:
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": "small-1",
            "gen_ai.tool.definitions": _TOOLS,
            "gen_ai.input.messages": json.dumps(messages if history else messages[-1:]),
            "gen_ai.output.messages": json.dumps([reply]),
            "gen_ai.usage.input_tokens": 300,
            "gen_ai.usage.output_tokens": 20,
        }
        add("chat small-1", root, attributes, KIND_CLIENT)
        messages.append(reply)

    identity = {"gen_ai.agent.name": "clerk", "user.id": f"user-{number}", "session.id": f"session-{number}"}
    root = add("invoke_agent clerk", "", {"gen_ai.operation.name": "invoke_agent", **identity})
    messages: list[dict[str, object]] = [
        {"role": "user", "parts": [{"type": "text", "content": f"Any {number} left?"}]}
    ]
    for turn in range(turns):
        call_id, arguments, result = f"call_{number}_{turn}", {"sku": f"A-{number}"}, {"count": number, "shelf": "B7"}
        part = {"type": "tool_call", "id": call_id, "name": "stock", "arguments": arguments}
        chat({"role": "assistant", "parts": [part]})
        execution = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "stock",
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.call.arguments": json.dumps(arguments),
            "gen_ai.tool.call.result": json.dumps(result),
        }
        request = {"http.request.method": "GET", "url.full": f"https://stock.example/{number}"}
        tool = add("execute_tool stock", root, execution)
        add("GET", tool, {**request, "server.address": "stock.example", "http.response.status_code": 200}, KIND_CLIENT)
        messages.append({"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": result}]})
    chat({"role": "assistant", "parts": [{"type": "text", "content": "Yes, there are some in stock."}]})
    return spans


def microseconds(traces: Sequence[list[Span]]) -> float:
    """The best of five passes, for one trace."""
    passes = []
    for _ in range(5):
        start = time.process_time()
        for spans in traces:
            assemble(spans)
        passes.append(time.process_time() - start)
    return min(passes) / len(traces) * 1e6


def main() -> None:
    print(f"5 spans, one call: {microseconds([agent_run(number, 1) for number in range(3000)]):.0f} µs a trace")
    for turns, history in ((166, False), (1666, False), (200, True)):
        spans = agent_run(0, turns, history)
        sent = "whole history" if history else "new messages only"
        print(f"{len(spans)} spans, {sent}: {microseconds([spans]) / 1000:.1f} ms")


if __name__ == "__main__":
    main()
