"""A small travel agent on toolrca-sdk. Start `rca serve`, run this, and open the links that it prints.

With no options a scripted model answers, and nothing is downloaded. For a real one:

    python agent.py --base-url http://localhost:11434/v1 --model qwen3 "Will it rain in Bern?"
"""

import argparse
import json
import os
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import rca_sdk
from opentelemetry import trace
from pydantic import BaseModel, Field
from rca_sdk import Check, Refusal, Router, tool

Message = dict[str, Any]
Model = Callable[[list[Message], list[dict[str, Any]]], Message]
MOST_TURNS = 6


class Weather(BaseModel):
    city: str
    celsius: float
    rain: bool


@tool(
    timeout_ms=2000,
    checks=[Check("plausible", {"properties": {"celsius": {"minimum": -90, "maximum": 60}}}, "fail")],
    examples=["Will it rain tomorrow?", "Do I need a coat?"],
)
def get_weather(city: str, days_ahead: Annotated[int, Field(ge=0, le=7)] = 0) -> Weather:
    """The weather forecast for a city.

    Args:
        city: Its English name.
        days_ahead: 0 for today.
    """
    return Weather(city=city, celsius=11.5 - days_ahead, rain=True)


@tool(examples=["Is there fresh snow?"])
def ski_report(resort: str) -> str:
    """Snow depth and open lifts at a ski resort."""
    return f"{resort}: 120 cm of snow, all lifts open"


@tool(metadata={"writes": True})
def cancel_booking(reference: str) -> str:
    """Cancel a hotel booking."""
    raise Refusal(f"Booking {reference} is not refundable.")


@tool
def convert_currency(euros: float) -> float:
    """Convert euros to Swiss francs."""
    return round(euros * 0.94, 2)


SCRIPT = {
    "Will it rain in Bern tomorrow?": [
        ("get_weather", {"city": "Bern", "days_ahead": "tomorrow"}),
        ("get_weather", {"city": "Bern", "days_ahead": 1}),
    ],
    "How deep is the snow in Zermatt?": [("ski_report", {"resort": "Zermatt"})],
    "Cancel my hotel booking H-204.": [("cancel_booking", {"reference": "H-204"})],
}


def scripted_model(messages: list[Message], tools: list[dict[str, Any]]) -> Message:
    """Makes the calls in SCRIPT, one of them wrong on purpose, then repeats the last result."""
    turn = sum(message["role"] == "assistant" for message in messages)
    offered = {entry["function"]["name"] for entry in tools}
    calls = SCRIPT.get(messages[0]["content"], [])[turn:]
    if not calls or calls[0][0] not in offered:
        return {"role": "assistant", "content": messages[-1]["content"] if turn else "I cannot help with that."}
    function = {"name": calls[0][0], "arguments": json.dumps(calls[0][1])}
    return {"role": "assistant", "tool_calls": [{"id": f"call_{turn}", "type": "function", "function": function}]}


def endpoint_model(base_url: str, name: str) -> Model:
    def complete(messages: list[Message], tools: list[dict[str, Any]]) -> Message:
        body = {"model": name, "messages": messages, **({"tools": tools} if tools else {})}
        request = urllib.request.Request(
            f"{base_url.rstrip('/')}/chat/completions", json.dumps(body).encode(), {"Content-Type": "application/json"}
        )
        if key := os.environ.get("OPENAI_API_KEY"):
            request.add_unredirected_header("Authorization", f"Bearer {key}")
        with urllib.request.urlopen(request, timeout=120) as reply:
            message: Message = json.load(reply)["choices"][0]["message"]
        return message

    return complete


def as_recorded(message: Message) -> dict[str, Any]:
    """A chat message in the form of OpenTelemetry's GenAI conventions."""
    if message["role"] == "tool":
        parts = [{"type": "tool_call_response", "id": message["tool_call_id"], "response": message["content"]}]
    else:
        parts = [{"type": "text", "content": message["content"]}] if message.get("content") else []
        parts += [{"type": "tool_call", "id": c["id"], **c["function"]} for c in message.get("tool_calls") or []]
    return {"role": message["role"], "parts": parts}


def ask(model: Model, name: str, messages: list[Message], tools: list[dict[str, Any]]) -> Message:
    """One traced model request. With an instrumented model client, this span is made for you."""
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": name,
        "gen_ai.tool.definitions": json.dumps([{"type": "function", **entry["function"]} for entry in tools]),
        "gen_ai.input.messages": json.dumps([as_recorded(message) for message in messages]),
    }
    with trace.get_tracer("travel-agent").start_as_current_span(f"chat {name}", attributes=attributes) as span:
        reply = model(messages, tools)
        span.set_attribute("gen_ai.output.messages", json.dumps([as_recorded(reply)]))
    return reply


def answer(question: str, router: Router, model: Model, name: str) -> str:
    decision = router.route(question, {"signed_in": True})
    print(decision)
    messages: list[Message] = [{"role": "user", "content": question}]
    for _ in range(MOST_TURNS):
        reply = ask(model, name, messages, decision.definitions("openai"))
        messages.append(reply)
        if not reply.get("tool_calls"):
            return reply.get("content") or ""
        for call in reply["tool_calls"]:
            function = call["function"]
            result = decision.toolbox.call(function["name"], function["arguments"], call["id"])
            print(f"{function['name']}({function['arguments']}) -> {result.content}")
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result.content})
    rca_sdk.feedback(task_success=False)
    return f"No answer after {MOST_TURNS} turns."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("questions", nargs="*", default=list(SCRIPT))
    parser.add_argument("--base-url", help="an OpenAI-compatible endpoint; its key is read from OPENAI_API_KEY")
    parser.add_argument("--model", help="the model's name at that endpoint")
    parser.add_argument("--embed", action="store_true", help="download and use the router's embedding model")
    options = parser.parse_args()
    if bool(options.base_url) != bool(options.model):
        parser.error("give --base-url and --model together")
    model = endpoint_model(options.base_url, options.model) if options.base_url else scripted_model

    os.environ.setdefault("OTEL_SERVICE_NAME", "travel-agent")
    service = rca_sdk.connect()
    router = Router(
        [get_weather, ski_report, cancel_booking, convert_currency],
        top_k=2,
        rules=Path(__file__).with_name("rules.yaml"),
        # With zero vectors, recall rests on character n-grams alone.
        embed=None if options.embed else lambda texts: [[0.0]] * len(texts),
    )
    for question in options.questions:
        with rca_sdk.context(user="example-user", session="example-session", intent="travel") as task:
            print("Answer:", answer(question, router, model, options.model or "scripted"))
        print(f"{service.url}/traces/{task.trace_id}\n")


if __name__ == "__main__":
    main()
