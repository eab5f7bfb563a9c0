"""The workload's GenAI spans as OpenInference and the Vercel AI SDK would record them."""

import json

import msgspec


def as_openinference(span):
    return _translated(span, "openinference.instrumentation.langchain", _openinference_attributes)


def as_vercel(span):
    return _translated(span, "ai", _vercel_attributes)


def _translated(span, scope, translate):
    operation = span.attributes.get("gen_ai.operation.name")
    if operation is None:
        return span
    return msgspec.structs.replace(span, scope=scope, attributes=translate(operation, span.attributes))


def _openinference_attributes(operation, given):
    if operation == "invoke_agent":
        return {"openinference.span.kind": "AGENT", **{k: v for k, v in given.items() if not k.startswith("gen_ai.")}}
    if operation == "execute_tool":
        return {
            "openinference.span.kind": "TOOL",
            "tool.name": given["gen_ai.tool.name"],
            "tool.id": given["gen_ai.tool.call.id"],
            "input.value": given["gen_ai.tool.call.arguments"],
            "output.value": given["gen_ai.tool.call.result"],
        }
    attributes = {
        "openinference.span.kind": "LLM",
        "llm.provider": given["gen_ai.provider.name"],
        "llm.model_name": given["gen_ai.request.model"],
        "llm.token_count.prompt": given["gen_ai.usage.input_tokens"],
        "llm.token_count.completion": given["gen_ai.usage.output_tokens"],
    }
    for number, tool in enumerate(json.loads(given["gen_ai.tool.definitions"])):
        attributes[f"llm.tools.{number}.tool.json_schema"] = json.dumps({"type": tool.pop("type"), "function": tool})
    for side in ("input", "output"):
        for number, message in enumerate(json.loads(given[f"gen_ai.{side}.messages"])):
            fields = {"role": message["role"], **_flattened(*message["parts"])}
            attributes |= {f"llm.{side}_messages.{number}.message.{name}": value for name, value in fields.items()}
    return attributes


def _flattened(part):
    if part["type"] == "tool_call":
        call = {"id": part["id"], "function.name": part["name"], "function.arguments": json.dumps(part["arguments"])}
        return {f"tool_calls.0.tool_call.{name}": value for name, value in call.items()}
    return (
        {"content": part["content"]} if "content" in part else {"content": part["response"], "tool_call_id": part["id"]}
    )


def _vercel_attributes(operation, given):
    if operation == "invoke_agent":
        return {
            "ai.operationId": "ai.generateText",
            "ai.telemetry.metadata.userId": given["user.id"],
            "ai.telemetry.metadata.sessionId": given["session.id"],
        }
    if operation == "execute_tool":
        return {
            "ai.operationId": "ai.toolCall",
            "ai.toolCall.name": given["gen_ai.tool.name"],
            "ai.toolCall.id": given["gen_ai.tool.call.id"],
            "ai.toolCall.args": given["gen_ai.tool.call.arguments"],
            "ai.toolCall.result": given["gen_ai.tool.call.result"],
        }
    tools = json.loads(given["gen_ai.tool.definitions"])
    history = json.loads(given["gen_ai.input.messages"])
    reply = _vercel_part(*json.loads(given["gen_ai.output.messages"])[0]["parts"])
    return {
        "ai.operationId": "ai.generateText.doGenerate",
        "ai.model.provider": given["gen_ai.provider.name"],
        "ai.model.id": given["gen_ai.request.model"],
        "gen_ai.request.model": given["gen_ai.request.model"],
        "gen_ai.usage.input_tokens": given["gen_ai.usage.input_tokens"],
        "gen_ai.usage.output_tokens": given["gen_ai.usage.output_tokens"],
        "ai.prompt.tools": [json.dumps({"inputSchema": tool.pop("parameters"), **tool}) for tool in tools],
        "ai.prompt.messages": json.dumps(
            [{"role": message["role"], "content": [_vercel_part(*message["parts"])]} for message in history]
        ),
        **({"ai.response.text": reply["text"]} if "text" in reply else {"ai.response.toolCalls": json.dumps([reply])}),
    }


def _vercel_part(part):
    if part["type"] == "tool_call":
        return {"type": "tool-call", "toolCallId": part["id"], "toolName": part["name"], "input": part["arguments"]}
    if part["type"] == "tool_call_response":
        return {"type": "tool-result", "toolCallId": part["id"], "output": {"type": "text", "value": part["response"]}}
    return {"type": "text", "text": part["content"]}
