"""Records a simulated request as an instrumented agent would, in OpenTelemetry's GenAI conventions."""

from random import Random
from typing import Any

import msgspec

from rca.demo.scenario import Request, SimulatedCall
from rca.demo.shop import TRIAL_RULE
from rca.model.spans import KIND_CLIENT, STATUS_ERROR, Event, Span
from rca.model.text import to_json


def spans_of(request: Request, random: Random) -> list[Span]:
    return _Recorder(request, random).record()


class _Recorder:
    def __init__(self, request: Request, random: Random) -> None:
        self._request, self._random = request, random
        self._trace_id = f"{random.getrandbits(128):032x}"
        self._clock_ns = int(request.time * 1e9)
        self._spans: list[Span] = []
        self._resource, self._definitions = _resource(request), _definitions(request)
        self._messages = [_message("user", {"type": "text", "content": request.question})]

    def record(self) -> list[Span]:
        request = self._request
        root = self._span(f"invoke_agent {request.agent.name}", "", 1, self._agent_attributes())
        if request.agent.rules:
            self._span("route", root.span_id, self._random.uniform(4, 12), self._routing_attributes())
        for attempt in request.attempts:
            self._call(root, attempt)
        served = request.attempts[-1].result is not None
        answer = "That is done. Anything else?" if served else "Sorry, I could not do that just now."
        last = self._chat(root, {"type": "text", "content": answer}, "stop")
        if request.model_error:
            del last.attributes["gen_ai.output.messages"], last.attributes["gen_ai.usage.output_tokens"]
            _fail(last, *request.model_error)
        root.end_ns = self._clock_ns
        return self._spans

    def _call(self, root: Span, attempt: SimulatedCall) -> None:
        call_id = f"call_{self._random.getrandbits(48):012x}"
        arguments = msgspec.Raw(attempt.arguments.encode())
        self._chat(
            root, {"type": "tool_call", "id": call_id, "name": attempt.tool, "arguments": arguments}, "tool_call"
        )
        if attempt.executed:
            self._execute(root, attempt, call_id)
        fed_back = attempt.result or (f"Error: {attempt.error}" if attempt.executed else attempt.error)
        self._messages.append(_message("tool", {"type": "tool_call_response", "id": call_id, "response": fed_back}))

    def _execute(self, root: Span, attempt: SimulatedCall, call_id: str) -> None:
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": attempt.tool,
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.call.arguments": attempt.arguments,
        }
        span = self._span(f"execute_tool {attempt.tool}", root.span_id, attempt.duration_ms, attributes)
        if attempt.result is not None:
            attributes["gen_ai.tool.call.result"] = to_json(attempt.result)
        else:
            _fail(span, attempt.error_type, attempt.error)
        if attempt.upstream_status:
            host = self._request.agent.tools[attempt.tool].host
            http = {
                "http.request.method": "POST",
                "server.address": host,
                "url.full": f"https://{host}/v1/{attempt.tool}",
                "http.response.status_code": attempt.upstream_status,
            }
            upstream = self._span("POST", span.span_id, 0, http, KIND_CLIENT)
            upstream.start_ns, upstream.end_ns = span.start_ns + 500_000, span.end_ns - 500_000
            upstream.status = span.status

    def _chat(self, root: Span, part: dict[str, Any], finish_reason: str) -> Span:
        reply, model = _message("assistant", part), self._request.model
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": model,
            "gen_ai.tool.definitions": self._definitions,
            "gen_ai.input.messages": to_json(self._messages),
            "gen_ai.output.messages": to_json([reply | {"finish_reason": finish_reason}]),
            "gen_ai.usage.input_tokens": 260 + 90 * len(self._messages) + self._random.randrange(40),
            "gen_ai.usage.output_tokens": self._random.randint(14, 60),
        }
        self._messages.append(reply)
        return self._span(f"chat {model}", root.span_id, self._random.uniform(350, 1100), attributes, KIND_CLIENT)

    def _agent_attributes(self) -> dict[str, Any]:
        request = self._request
        attributes: dict[str, Any] = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": request.agent.name,
            "user.id": request.user.id,
            "user.segment": request.user.segment,
            "session.id": request.session,
            "rca.intent": request.intent,
        }
        if request.task_success is not None:
            attributes["rca.task.success"] = request.task_success
        if request.expected_tool:
            attributes["rca.expected_tool"] = request.expected_tool
        return attributes

    def _routing_attributes(self) -> dict[str, Any]:
        request = self._request
        tools, weights = [], request.trial.weights if request.trial and request.variant == "candidate" else {}
        for rank, name in enumerate(request.blocked + request.candidates, start=1):
            similarity, blocked = round(0.86 - 0.11 * rank + self._random.uniform(0, 0.08), 3), name in request.blocked
            reason = "Trial accounts have nothing to refund"
            tools.append(
                {
                    "name": name,
                    "rank": rank,
                    "similarity": similarity,
                    "weight": weights.get(name, 1.0),
                    "score": similarity * weights.get(name, 1.0),
                    "status": "blocked" if blocked else "candidate",
                    "blocked_by": TRIAL_RULE if blocked else "",
                    "rules": [{"rule": TRIAL_RULE, "result": "blocked", "reason": reason}] if blocked else [],
                }
            )
        rules = [{"name": name, "fired": name in request.rules_fired} for name in request.agent.rules]
        report = {"query": request.question, "candidates": request.candidates, "tools": tools, "rules": rules}
        return {
            "rca.routing.query": request.question,
            "rca.routing.candidates": request.candidates,
            "rca.routing.rules_evaluated": list(request.agent.rules),
            "rca.routing.rules_fired": request.rules_fired,
            "rca.routing.blocked": request.blocked,
            "rca.routing.report": to_json(report),
            **({"rca.experiment": request.trial.id, "rca.variant": request.variant} if request.trial else {}),
        }

    def _span(self, name: str, parent: str, duration_ms: float, attributes: dict[str, Any], kind: int = 1) -> Span:
        start_ns = self._clock_ns + 200_000
        self._clock_ns = start_ns + int(duration_ms * 1e6)
        span = Span(
            self._trace_id,
            f"{self._random.getrandbits(64):016x}",
            parent,
            name,
            kind,
            start_ns,
            self._clock_ns,
            attributes=attributes,
            resource=self._resource,
            scope="rca.demo",
        )
        self._spans.append(span)
        return span


def _fail(span: Span, error_type: str, message: str) -> None:
    span.attributes["error.type"] = error_type
    span.status, span.status_message = STATUS_ERROR, message
    span.events = (Event("exception", span.end_ns, {"exception.type": error_type, "exception.message": message}),)


def _resource(request: Request) -> dict[str, Any]:
    return {
        "service.name": request.agent.name,
        "service.version": request.version,
        "cloud.region": request.user.region,
        "deployment.environment.name": request.agent.environment,
        "rca.dim.simulated": "true",
    }


def _definitions(request: Request) -> str:
    return to_json(
        [
            {"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.input_schema}
            for tool in (request.agent.tools[name] for name in request.candidates)
        ]
    )


def _message(role: str, part: dict[str, Any]) -> dict[str, Any]:
    return {"role": role, "parts": [part]}
