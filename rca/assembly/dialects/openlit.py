"""OpenLIT's additions to the GenAI conventions."""

import re
from itertools import zip_longest

from rca.assembly.content.messages import read_entry
from rca.assembly.content.payloads import read_result, set_arguments, set_result
from rca.assembly.content.values import as_list, as_name, as_object, as_text, first, parse
from rca.assembly.records import Entry, Exchange, Execution, RequestedCall, Role
from rca.model.spans import Span

MARKERS: tuple[str, ...] = ("gen_ai.tool.args", "gen_ai.tool.input", "gen_ai.tool.output", "gen_ai.client.token.usage")

_SPEAKER = re.compile(r"(?:^|\n)(system|developer|user|assistant|tool): ")


def role(span: Span) -> Role | None:
    return None


def read_model(span: Span, parent: Span | None, exchange: Exchange) -> None:
    prompt = span.attributes.get("gen_ai.prompt")
    if type(prompt) is str and _SPEAKER.match(prompt):
        _, *pieces = _SPEAKER.split(prompt)
        exchange.inputs = list(map(_transcript_entry, pieces[::2], pieces[1::2]))
    exchange.outputs = entries = [read_entry(item, "assistant") for item in exchange.outputs]
    calls = [call for entry in entries for call in entry.calls]
    for call in calls:
        wrapper = as_object(call.arguments)
        if wrapper.keys() == {"raw"} and as_name(wrapper["raw"]).startswith("{") and parse(wrapper["raw"]) is None:
            call.arguments = wrapper["raw"]
    if not calls and (joined := _joined_calls(span)):
        entries.append(Entry("assistant", calls=joined))


def _transcript_entry(speaker: str, text: str) -> Entry:
    """Older versions write the history as lines of `role: text`."""
    if speaker == "tool":
        return Entry("tool", results=[read_result(text)])
    # In place of a reply that has only calls, they print the whole list of messages.
    return Entry("assistant") if text.startswith("[{'role': ") else read_entry({"role": speaker, "content": text})


def _joined_calls(span: Span) -> list[RequestedCall]:
    """The calls of a reply, from attributes of the model span whose values are joined by commas."""
    names = as_name(span.attributes.get("gen_ai.tool.name")).split(", ")
    ids = as_name(span.attributes.get("gen_ai.tool.call.id")).split(", ")
    joined = as_text(span.attributes.get("gen_ai.tool.args"))
    arguments = [joined] if len(names) == 1 else [as_text(item) for item in as_list(f"[{joined}]")]
    return [
        # Anthropic's arguments are recorded as a Python repr.
        RequestedCall(call_id or "", tool, text, exact=not (text or "").startswith("{'"))
        for tool, call_id, text in zip_longest(names, ids, arguments)
        if tool
    ]


def read_tool(span: Span, execution: Execution) -> None:
    set_arguments(execution, span, first(span.attributes, "gen_ai.tool.args", "gen_ai.tool.input"))
    set_result(execution, span, first(span.attributes, "gen_ai.tool.output", "gen_ai.output"))
