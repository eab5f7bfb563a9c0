"""Takes a tool's arguments and result out of the wrappers that frameworks put around them."""

import ast
import re
from typing import Any

from rca.assembly.content.values import as_name, as_object, as_text, mend, parse, was_cut
from rca.assembly.records import Execution, Result
from rca.model.calls import Error
from rca.model.redaction import is_redacted
from rca.model.spans import CUT, Span

_WRAPPER_HINT = re.compile(r'"(?:content|text|isError|is_error)"')
_ARGUMENT_WRAPPER_HINT = re.compile(r'"(?:kwargs|input_str|INVALID_JSON|tool_call|calling)"')
_TOOL_MESSAGE_REPR = re.compile(
    r"""content=('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+") (?:name='[^']*+' )?(?:id='[^']*+' )?tool_call_id='([^']*+)'"""
)
_CLOSING_FLAG = re.compile(r"""\bis_?[eE]rror['"]?[=:] ?[tT]rue\b""")
_MCP_RESULT_FIELDS = frozenset(
    {"content", "isError", "is_error", "structuredContent", "structured_content", "_meta", "meta", "resultType"}
)
_TEXT_BLOCK_FIELDS = frozenset(
    {"type", "block_type", "text", "annotations", "_meta", "meta", "id", "cache_control", "citations"}
)
_CALL_WRAPPER_FIELDS = frozenset({"args", "kwargs", "sanitize_inputs_outputs"})
_INJECTED = re.compile(r"<[\w.]+ object at 0x\w+>")
"""An object that the framework passes beside the model's arguments, such as the run's context."""
_DEEPEST_WRAPPER = 6


def read_result(value: Any, depth: int = 0) -> Result:
    """Only exact wrapper shapes are opened: a tool's own result may well have a field named `content`."""
    if type(value) is str:
        opening = value[:1]
        if depth < _DEEPEST_WRAPPER:
            if opening in "{[" and _WRAPPER_HINT.search(value):
                stops_short = value.endswith(CUT)
                if opened := _open(mend(value) if stops_short else parse(value), depth + 1):
                    opened.cut |= stops_short
                    return opened
            elif opening == '"' and type(inner := parse(value)) is str:
                return read_result(inner, depth + 1)
            elif opening == "c" and (opened := _open_repr(value, depth + 1)):
                return opened
        if value.endswith(CUT) and _CLOSING_FLAG.search(ending := value.partition(CUT + "\n")[2][-300:]):
            # What was cut as plain text keeps its end, which is where an MCP result has its flag.
            return Result(value, Error("tool_error", ending.removesuffix(CUT)), cut=True)
        return Result(value, cut=CUT in value or (opening != "{" and is_redacted(value)))
    if depth < _DEEPEST_WRAPPER and (opened := _open(value, depth + 1)):
        return opened
    text = as_text(value)
    return Result(text, cut=text is not None and CUT in text)


def read_blocks(value: Any) -> Result:
    """Reads a value known to be content blocks, where Bedrock's carry no `type`."""
    blocks = parse(value)
    if type(blocks) is list and blocks and all(type(b) is dict and b.keys() <= {"text", "json"} for b in blocks):
        return read_result("\n".join(as_text(b.get("text", b.get("json"))) or "" for b in blocks))
    return read_result(value)


def flag(result: Result, error_type: str = "") -> Result:
    result.error = result.error or Error(error_type, result.text or "")
    return result


def _open(value: Any, depth: int) -> Result | None:
    if isinstance(value, list | tuple):
        if value and all(map(_is_text_block, value)):
            return read_result("\n".join(block["text"] for block in value), depth)
        return None
    if type(value) is not dict or depth > _DEEPEST_WRAPPER:
        return None
    if type(value.get("content")) is list and value.keys() <= _MCP_RESULT_FIELDS:
        return _open_mcp(value, depth)
    if "lc" in value or (value.get("type") == "tool" and "data" in value):
        return _open(value.get("kwargs", value.get("data")), depth + 1)
    if "content" in value and ("tool_call_id" in value or ("call_id" in value and "is_error" in value)):
        result = read_result(value["content"], depth)
        result.call_id = as_name(value.get("tool_call_id", value.get("call_id")))
        return flag(result) if value.get("status") == "error" or value.get("is_error") is True else result
    if "raw_output" in value and "tool_name" in value:
        output = value["raw_output"]
        result = read_result(value.get("blocks", value.get("content")) if output is None else output, depth)
        return flag(result) if value.get("is_error") is True else result
    if len(value) <= 3:
        for name in ("result", "output", "response", "data"):
            if (inner := _open(value.get(name), depth + 1)) and inner.error:
                return inner
    return None


def _is_text_block(block: Any) -> bool:
    return (
        type(block) is dict
        and block.get("type", block.get("block_type")) in ("text", "input_text", "output_text")
        and type(block.get("text")) is str
        and block.keys() <= _TEXT_BLOCK_FIELDS
    )


def _open_mcp(value: dict[str, Any], depth: int) -> Result | None:
    blocks = value["content"]
    failed = value.get("isError") is True or value.get("is_error") is True
    text = _open([block for block in blocks if _is_text_block(block)], depth)
    if failed:
        return flag(text or Result(as_text(value)), "tool_error")
    structured = value.get("structuredContent", value.get("structured_content"))
    if structured is not None and not (text and as_object(structured).keys() == {"result"}):
        return read_result(structured, depth)
    return text


def _open_repr(text: str, depth: int) -> Result | None:
    """Older instrumentors record `str(ToolMessage)`."""
    if not (match := _TOOL_MESSAGE_REPR.match(text)):
        return None
    try:
        result = read_result(ast.literal_eval(match[1]), depth)
    except (SyntaxError, ValueError):
        return None
    result.call_id = match[2]
    return flag(result) if text.endswith(" status='error'") else result


def set_result(execution: Execution, span: Span, value: Any) -> None:
    if execution.result is None and value is not None:
        execution.result = result = read_result(value)
        if type(value) is str and not result.cut:
            result.cut = was_cut(value, span)
        execution.call_id = execution.call_id or result.call_id


def set_arguments(execution: Execution, span: Span, value: Any) -> None:
    if execution.arguments is not None or (text := as_text(value)) is None:
        return
    if not text.startswith("{") and is_redacted(text):
        return
    execution.arguments = text
    if _ARGUMENT_WRAPPER_HINT.search(text):
        _unwrap_arguments(execution, as_object(value))
    if was_cut(text, span):
        execution.exact = False


def _unwrap_arguments(execution: Execution, wrapper: dict[str, Any]) -> None:
    if wrapper.keys() == {"INVALID_JSON"}:
        execution.arguments, execution.rejected = as_text(wrapper["INVALID_JSON"]), True
    elif "input_str" in wrapper:
        inputs = wrapper.get("inputs")
        execution.arguments, execution.exact = as_text(wrapper["input_str"] if inputs is None else inputs), bool(inputs)
        execution.call_id = execution.call_id or as_name(as_object(wrapper.get("kwargs")).get("tool_call_id"))
    elif wrapper.get("type") == "tool_call" and "args" in wrapper:
        execution.arguments = as_text(wrapper["args"])
        execution.call_id = execution.call_id or as_name(wrapper.get("id"))
    elif "calling" in wrapper and "tool" in wrapper:
        arguments = as_object(wrapper["calling"]).get("arguments")
        execution.arguments, execution.exact = as_text(arguments), arguments is not None
    elif type(wrapper.get("kwargs")) is dict and wrapper.keys() <= _CALL_WRAPPER_FIELDS:
        positional = wrapper.get("args")
        named = {name: value for name, value in wrapper["kwargs"].items() if not _INJECTED.fullmatch(as_name(value))}
        if type(positional) is list and positional:
            values = [*positional, *named.values()]
            execution.arguments, execution.exact = as_text(values[0] if len(values) == 1 else values), False
        else:
            execution.arguments = as_text(named)
