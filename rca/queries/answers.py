"""What the assistant next said to the user, after each call."""

from rca.model.calls import Message
from rca.model.text import json_object, to_json
from rca.queries.calls import JudgedCall

# smolagents answers by calling this tool.
_ANSWERING_TOOL = "final_answer"


def answers_by_call(calls: list[JudgedCall], messages: list[Message]) -> dict[str, str]:
    """By call key. An answer that was not recorded is empty."""
    by_span, final, answers = _by_model_span(messages), "", {}
    # Where only a request and its reply were recorded, every call lies between them.
    roles = [message.role for message in messages if message.role != "system"]
    only = messages[-1].text if roles == ["user", "assistant"] and not messages[-1].tool_calls else ""
    for call in reversed(calls):
        if call.tool == _ANSWERING_TOOL and not call.failed:
            final = _given_answer(call)
        is_between = only and call.model_span_id != messages[-1].span_id
        answers[call.call_key] = final or by_span.get(call.model_span_id or "", only if is_between else "")
    return answers


def _by_model_span(messages: list[Message]) -> dict[str, str]:
    answers: dict[str, str] = {}
    answer, later_role = "", ""
    for message in reversed(messages):
        if message.role == "user":
            answer = ""
        elif message.tool_calls:
            answers.setdefault(message.span_id, answer)
        # A text that a tool's result follows only restates the call.
        elif message.role == "assistant" and later_role != "tool":
            answer = message.text
        later_role = message.role
    return answers


def _given_answer(call: JudgedCall) -> str:
    answer = (json_object(call.arguments or "") or {}).get("answer", call.result or "")
    return answer if isinstance(answer, str) else to_json(answer)
