"""Reads one message in any provider's form: GenAI parts, OpenAI, Anthropic, Gemini, Bedrock, or a framework's."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Raw

from rca.assembly.content.payloads import flag, read_blocks, read_result
from rca.assembly.content.provider_tools import PROVIDER_ITEMS, read_gemini_code, read_provider_part
from rca.assembly.content.streams import has_fragments, join_chunks, join_fragments
from rca.assembly.content.values import Flattened, as_list, as_name, as_object, as_text, first, mend, parse
from rca.assembly.records import Entry, Exchange, RequestedCall, Result
from rca.model.redaction import is_redacted
from rca.model.spans import CUT

_split = msgspec.json.Decoder(list[Raw]).decode
_decode = msgspec.json.Decoder().decode
_ROLES = {
    "human": "user",
    "ai": "assistant",
    "model": "assistant",
    "chatbot": "assistant",
    "tool-call": "assistant",
    "aimessagechunk": "assistant",
    "developer": "system",
    "function": "tool",
    "tool-response": "tool",
    "ipython": "tool",
    "response": "assistant",
    **{role: role for role in ("system", "user", "assistant", "tool")},
}
_TEXT_PARTS = frozenset({"text", "input_text", "output_text", "user-prompt"})
_CALL_PARTS = frozenset({"tool_call", "tool-call", "tool_use", "function_call", "custom_tool_call"})
_RESULT_PARTS = frozenset(
    {"tool_call_response", "tool-result", "tool-error", "tool_result", "function_result", "function_call_output"}
    | {"custom_tool_call_output", "tool-return"}
)
_ITEMS = _CALL_PARTS | _RESULT_PARTS | PROVIDER_ITEMS
_TYPED_OUTPUTS = ("text", "json", "content", "error-text", "error-json")
_LIST_FIELDS = ("messages", "contents", "choices", "generations", "candidates", "output", "input")
_NO_NAME = "(no name)"
_DEEPEST_ENVELOPE = 4
_WORTH_SPLITTING = 1500


def set_inputs(exchange: Exchange, value: Any) -> None:
    if not exchange.inputs and value is not None:
        exchange.inputs, exchange.inputs_cut = _message_list(value, "user")


def set_outputs(exchange: Exchange, value: Any) -> None:
    if exchange.outputs or value is None:
        return
    if type(value) is list or (type(value) is str and '"delta"' in value):
        value = join_chunks(value) or value
    exchange.outputs, cut = _message_list(value, "assistant")
    if cut:
        exchange.outputs = entries = [read_entry(item, "assistant") for item in exchange.outputs]
        for entry in entries:
            entry.calls = [one for one in entry.calls if CUT not in one.tool + one.call_id and one.tool != _NO_NAME]
        if entries and entries[-1].calls:
            entries[-1].calls[-1].exact = False


def _message_list(value: Any, role: str) -> tuple[Sequence[Any], bool]:
    """The messages in a list, a request or a response, and whether their JSON text stopped short."""
    if type(value) is not str:
        return _unpack(value, 0), False
    if len(value) > _WORTH_SPLITTING and value.startswith("[{"):
        try:
            return _split(value), False
        except (ValueError, RecursionError):
            pass
    parsed = parse(value)
    if type(parsed) is list and parsed and type(parsed[0]) is dict:
        return parsed, False
    if isinstance(parsed, list | dict):
        return _unpack(parsed, 0), False
    if value.startswith(("[", "{")):
        return _unpack(mend(value), 0), True
    return ([Entry(role, value)] if value and not is_redacted(value) else []), False


def _unpack(value: Any, depth: int) -> Sequence[Any]:
    if depth > _DEEPEST_ENVELOPE:
        return ()
    if isinstance(value, list | tuple):
        is_batch = len(value) == 1 and type(value[0]) is list and value[0] and type(value[0][0]) is dict
        return value[0] if is_batch else value
    if type(value) is not dict:
        return ()
    if "role" not in value:
        for name in _LIST_FIELDS:
            if isinstance(inner := value.get(name), list | dict):
                return _unpack(inner, depth + 1)
            if name == "input" and type(inner) is str:
                return [Entry("user", inner)]
    return [value] if value else ()


def read_entry(item: Any, default_role: str = "user") -> Entry:
    if type(item) is not dict:
        if type(item) is Entry:
            return item
        item = _as_message(item)
        if type(item.get("function")) is list:
            # AutoGen's results are flattened beside the message, not inside it.
            return Entry("tool", results=[_read_result_part(as_object(part), "") for part in item["function"]])
    if "role" not in item:
        item = _out_of_envelope(item)
    stated = as_name(item.get("role") or item.get("type") or item.get("kind"))
    entry = Entry(_ROLES.get(stated) or _ROLES.get(stated.lower().rpartition(".")[2], default_role))
    if stated in _ITEMS and "role" not in item:
        _read_part(item, entry)
        entry.role = "assistant" if entry.calls else "tool"
        return entry
    if stated == "reasoning":
        return Entry("assistant")

    parts = item.get("parts")
    if type(parts) is list:
        for part in _with_whole_calls(parts) if len(parts) > 1 and entry.role == "assistant" else parts:
            _read_part(part, entry)
        if entry.role == "tool" and not entry.results:
            entry.results.append(read_result(entry.text))
            entry.text = ""
        return entry
    _read_content(item, entry, whole_turn=stated == "tool-response")
    if entry.role == "assistant":
        _read_listed_calls(item, entry)
    return entry


def _with_whole_calls(parts: list[Any]) -> list[Any]:
    calls = [part for part in parts if type(part) is dict and part.get("type") == "tool_call"]
    if len(calls) < 2 or not has_fragments(calls):
        return parts
    others = [part for part in parts if type(part) is not dict or part.get("type") != "tool_call"]
    return others + [{"type": "tool_call", **call} for call in join_fragments(calls)]


def _as_message(item: Any) -> dict[str, Any]:
    if type(item) is Raw:
        try:
            item = _decode(item)
        except (ValueError, RecursionError):
            item = parse(bytes(item).decode())
    if type(item) is Flattened:
        return item.nested()
    if type(item) is list and len(item) == 2:
        return {"role": item[0], "content": item[1]}
    return as_object(item)


def _out_of_envelope(item: dict[str, Any]) -> dict[str, Any]:
    for _ in range(_DEEPEST_ENVELOPE):
        inner = first(item, "message", "kwargs", "data")
        if inner is None and "type" not in item:
            inner = item.get("content")
        if type(inner) is not dict:
            break
        item = inner
        if "role" in item:
            break
    return item


def _read_content(item: dict[str, Any], entry: Entry, whole_turn: bool) -> None:
    content = first(item, "contents", "content", "blocks", "items")
    if type(content) is str and content.startswith("[{") and ('"tool' in content or entry.role == "user"):
        # Flattening instrumentors write Anthropic's and Bedrock's blocks as JSON text.
        blocks = Entry(entry.role)
        for part in as_list(content):
            _read_part(part, blocks)
        if blocks.calls or blocks.results or (blocks.text and entry.role == "user"):
            entry.text, entry.calls, entry.results = blocks.text, blocks.calls, blocks.results
            return
    if type(content) is list:
        for part in content:
            _read_part(part, entry)
    call_id = as_name(item.get("tool_call_id"))
    if (entry.role == "tool" or call_id) and entry.role != "assistant" and not entry.results:
        result = read_result(entry.text) if entry.text and "contents" in item else read_blocks(content)
        result.call_id = call_id or as_name(
            item.get("id") or as_object(item.get("additional_kwargs")).get("tool_call_id")
        )
        result.tool, result.whole_turn = as_name(item.get("name")), whole_turn
        entry.results.append(flag(result) if _is_flagged(item) else result)
        entry.text = ""
    elif not entry.text and type(text := item.get("content", item.get("text"))) is str and text not in ('""', "null"):
        entry.text = text


def _read_listed_calls(item: dict[str, Any], entry: Entry) -> None:
    listed = as_list(item.get("tool_calls") or item.get("toolCalls"))
    invalid = as_list(item.get("invalid_tool_calls"))
    if not listed and not invalid:
        extra = as_object(item.get("additional_kwargs"))
        listed = as_list(extra.get("tool_calls")) or [item.get("function_call") or extra.get("function_call")]
        if "function_call_name" in item:
            listed = [{"name": item["function_call_name"], "arguments": item.get("function_call_arguments_json")}]
    if len(listed) > 1 and has_fragments(listed):
        listed = join_fragments(listed)
    # Some forms give each call twice: as a content block and in the list, which has more detail.
    if calls := [call for value in listed if (call := read_call(value))]:
        if entry.calls:
            ids = {call.call_id for call in calls}
            calls = [call for call in entry.calls if call.by_provider and call.call_id not in ids] + calls
        entry.calls = calls
    for value in invalid:
        if call := read_call(value):
            call.rejected = True
            entry.calls = [known for known in entry.calls if not call.call_id or known.call_id != call.call_id]
            entry.calls.append(call)


def read_call(value: Any) -> RequestedCall | None:
    if type(value) is not dict:
        return None
    body = value
    if "name" not in value:
        if type(inner := value.get("tool_call")) is dict:
            value = body = inner
        if type(inner := value.get("function") or value.get("custom")) is dict:
            body = inner
    tool = body.get("name") or first(body, "toolName", "tool_name")
    arguments = body.get("arguments")
    if arguments is None:
        arguments = first(body, "args", "input", "tool_kwargs")
    if type(arguments) is not str:
        arguments = as_text(arguments)
    elif not arguments.startswith("{") and is_redacted(arguments):
        arguments = None
    call_id = value.get("call_id") or value.get("id") or first(value, "toolCallId", "toolUseId", "tool_call_id")
    if type(tool) is not str or not tool:
        # A piece of a streamed call has no name either, but it has neither an id nor whole arguments.
        if arguments is None or not (call_id or as_object(arguments)):
            return None
        tool = _NO_NAME
    free_form = "custom" in value or value.get("type") == "custom_tool_call"
    return RequestedCall(as_name(call_id), tool, arguments, not free_form and CUT not in (arguments or ""))


def _read_part(part: Any, entry: Entry) -> None:
    if type(part) is not dict:
        _add_text(entry, part)
        return
    kind = part.get("type") or part.get("block_type") or part.get("part_kind")
    if type(kind) is not str:
        _read_untyped_part(part, entry)
    elif kind in _TEXT_PARTS:
        _add_text(entry, part.get("content") or part.get("text"))
    elif kind in _CALL_PARTS:
        if call := read_call(part):
            entry.calls.append(call)
            call.by_provider = "builtin" in part or part.get("providerExecuted") is True
    elif kind in _RESULT_PARTS:
        entry.results.append(_read_result_part(part, kind))
    elif kind == "retry-prompt" and part.get("tool_name"):
        entry.results.append(flag(_read_result_part(part, kind)))
    elif "toolCallId" in part and "state" in part:
        _read_ui_part(part, kind, entry)
    else:
        read_provider_part(part, kind, entry)


def _read_ui_part(part: dict[str, Any], kind: str, entry: Entry) -> None:
    """Vercel's UI messages keep a call and its result in one part, whose type names the tool."""
    if call := read_call({"toolName": kind.removeprefix("tool-"), "args": part.get("rawInput"), **part}):
        entry.calls.append(call)
        outputs = {
            "output-available": part.get("output"),
            "output-error": part.get("errorText"),
            "output-denied": {"denied": True},
        }
        if (state := as_name(part["state"])) in outputs:
            ending = {"id": call.call_id, "result": outputs[state], "is_error": state == "output-error"}
            entry.results.append(_read_result_part(ending, kind))


def _read_untyped_part(part: dict[str, Any], entry: Entry) -> None:
    if type(inner := part.get("message_content")) is dict:
        _add_text(entry, inner.get("text"))
    elif call := read_call(first(part, "function_call", "functionCall", "toolUse", "tool_call")):
        entry.calls.append(call)
    elif type(inner := first(part, "function_response", "functionResponse", "toolResult")) is dict:
        entry.results.append(_read_result_part(inner, ""))
    elif not part.get("thought"):
        _add_text(entry, part.get("text"))
        read_gemini_code(part, entry)


def _read_result_part(part: dict[str, Any], kind: str) -> Result:
    value = first(part, "response", "result", "output", "content", "error")
    failed = kind == "tool-error" or _is_flagged(part)
    if type(value) is dict and "value" in value and value.get("type") in _TYPED_OUTPUTS:
        failed, value = failed or value["type"].startswith("error"), value["value"]
    result = read_blocks(value) if type(value) is list else read_result(value)
    call_id = first(part, "call_id", "id", "toolCallId", "tool_use_id", "toolUseId", "tool_call_id")
    result.call_id, result.tool = as_name(call_id), as_name(part.get("name") or first(part, "toolName", "tool_name"))
    return flag(result) if failed else result


def _is_flagged(item: dict[str, Any]) -> bool:
    return item.get("is_error") is True or item.get("isError") is True or item.get("status") == "error"


def _add_text(entry: Entry, text: Any) -> None:
    if type(text) is str and text:
        entry.text = f"{entry.text}\n{text}" if entry.text else text
