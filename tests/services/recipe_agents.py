"""An untraced agent in each framework, whose one tool fails, and a stand-in for the model that they ask."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

QUESTION, ARGUMENTS = "What is the weather in Oslo?", {"city": "Oslo"}
_FAILURE = "The weather service answered 503 Service Unavailable"

_TOOL = f'''
QUESTION = "{QUESTION}"

def get_weather(city: str) -> dict:
    """The weather in a city."""
    return {{"error": "{_FAILURE}"}}
'''
_OPENAI = """
def run_agent():
    import json
    from openai import OpenAI

    schema = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    tools = [{"type": "function", "function": {"name": "get_weather", "parameters": schema}}]
    client, messages = OpenAI(), [{"role": "user", "content": QUESTION}]
    for _ in range(2):
        reply = client.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=tools).choices[0].message
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls or ():
            result = get_weather(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})

USAGE
"""
_LANGCHAIN = """
USAGE
from langchain.agents import create_agent

create_agent("openai:gpt-4o-mini", [get_weather]).invoke({"messages": [("user", QUESTION)]})
"""
_AGENTS_SDK = """
USAGE
from agents import Agent, Runner, function_tool

Runner.run_sync(Agent("weather", model="gpt-4o-mini", tools=[function_tool(get_weather)]), QUESTION)
"""
_PYDANTIC_AI = """
USAGE
from pydantic_ai import Agent

Agent("openai:gpt-4o-mini", tools=[get_weather]).run_sync(QUESTION)
"""
_ADK = """
USAGE
import asyncio
from google.adk.agents import Agent
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import InMemoryRunner

agent = Agent(name="weather", model=LiteLlm("openai/gpt-4o-mini"), tools=[get_weather])
asyncio.run(InMemoryRunner(agent).run_debug(QUESTION))
"""
_VERCEL = f"""
USAGE
import {{ openai }} from "@ai-sdk/openai";
import {{ generateText, stepCountIs }} from "ai";
import {{ z }} from "zod";

const get_weather = {{ inputSchema: z.object({{ city: z.string() }}), execute: () => ({{ error: "{_FAILURE}" }}) }};
const model = openai("gpt-4o-mini");
await generateText({{ model, prompt: "{QUESTION}", tools: {{ get_weather }}, stopWhen: stepCountIs(2) }});
"""

AGENTS = {
    "OpenAI client": (_TOOL + _OPENAI, []),
    "LangGraph and LangChain": (_TOOL + _LANGCHAIN, ["langchain-openai"]),
    "OpenAI Agents SDK": (_TOOL + _AGENTS_SDK, []),
    "pydantic-ai": (_TOOL + _PYDANTIC_AI, ["openai", "tiktoken"]),
    "Google ADK": (_TOOL + _ADK, ["litellm"]),
    "Vercel AI SDK": (_VERCEL, ["@ai-sdk/openai@4", "zod"]),
}
"""Each agent's source, with USAGE where a recipe's lines go, and the packages that it needs to reach its model."""


def _chat_completion(request):
    call = {"name": "get_weather", "arguments": json.dumps(ARGUMENTS)}
    if any(message["role"] == "tool" for message in request["messages"]):
        message, reason = {"content": "I cannot tell."}, "stop"
    else:
        message, reason = {"tool_calls": [{"id": "call_1", "type": "function", "function": call}]}, "tool_calls"
    choice = {"index": 0, "finish_reason": reason, "message": {"role": "assistant", "content": None, **message}}
    usage = {"prompt_tokens": 9, "completion_tokens": 3, "total_tokens": 12}
    return {"object": "chat.completion", "created": 1, "choices": [choice], "usage": usage}


def _response(request):
    if "function_call_output" in json.dumps(request["input"]):
        content = [{"type": "output_text", "text": "I cannot tell.", "annotations": []}]
        item = {"type": "message", "id": "msg_1", "role": "assistant", "content": content}
    else:
        item = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "get_weather"}
        item["arguments"] = json.dumps(ARGUMENTS)
    usage = {"input_tokens": 9, "output_tokens": 3, "total_tokens": 12}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    reply = {"object": "response", "created_at": 1, "status": "completed", "tools": request.get("tools", [])}
    return reply | {"output": [item | {"status": "completed"}], "usage": usage}


class _Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        reply = _response(request) if self.path.endswith("/responses") else _chat_completion(request)
        body = json.dumps(reply | {"id": f"reply_{len(str(request))}", "model": request["model"]}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def running_model():
    """Speaks OpenAI's Chat Completions and Responses. It asks for the weather once, and then answers."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()
