"""Reads the tools that a model's provider runs or defines, whose calls and results are parts of the reply."""

from typing import Any

from rca.assembly.content.payloads import flag, read_result
from rca.assembly.content.values import as_name, as_object, as_text, first
from rca.assembly.records import Entry, RequestedCall, Result
from rca.model.calls import Error

_OPENAI_RUNS = frozenset({"web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call"})
_OPENAI_DEFINES = frozenset({"computer_call", "local_shell_call", "shell_call", "apply_patch_call"})
"""The client runs these, and sends the result in an item whose type ends in `_output`."""
_CALLS = frozenset({"server_tool_use", "mcp_tool_use", "server_tool_call", "mcp_call"}) | _OPENAI_RUNS | _OPENAI_DEFINES
PROVIDER_ITEMS = _CALLS | {f"{kind}_output" for kind in _OPENAI_DEFINES}
_ARGUMENTS = ("arguments", "input", "action", "operation", "queries", "code", "revised_prompt")
_UNFINISHED = ("in_progress", "searching", "interpreting", "generating", "calling", "incomplete")
_GEMINI_CODE = "code_execution"
_CODE_MEANINGS = {
    "unavailable": "Service unavailable",
    "too_many_requests": "Too many requests",
    "invalid_input": "Invalid arguments",
    "invalid_tool_input": "Invalid arguments",
    "query_too_long": "Invalid arguments: the query is too long",
    "url_too_long": "Invalid arguments: the URL is too long",
    "execution_time_exceeded": "The execution timed out",
    "OUTCOME_DEADLINE_EXCEEDED": "The execution timed out",
}
"""These errors come with a code and no message."""


def read_provider_part(part: dict[str, Any], kind: str, entry: Entry) -> None:
    """Adds the call or the result that a typed part holds, if it is a provider's."""
    call_id = as_name(first(part, "tool_use_id", "call_id", "id"))
    if kind in _CALLS:
        details = as_object(part.get("server_tool_call"))
        tool = as_name(part.get("name") or details.get("type")) or kind.removesuffix("_call")
        arguments = first(details or part, *_ARGUMENTS[: 2 if details else None])
        if arguments is None and details:
            arguments = {name: value for name, value in details.items() if name != "type"}
        exact = "name" in part and not details
        entry.calls.append(RequestedCall(call_id, tool, as_text(arguments), exact, by_provider=True))
        if (kind in _OPENAI_RUNS or kind == "mcp_call") and part.get("status") not in _UNFINISHED:
            entry.results.append(_result(part, call_id))
    elif kind == "server_tool_call_response":
        details = as_object(part.get(kind))
        entry.results.append(_result(details or part, call_id, whole=True))
    elif kind.endswith("_tool_result") or kind in PROVIDER_ITEMS:
        entry.results.append(_result(part, call_id))


def read_gemini_code(part: dict[str, Any], entry: Entry) -> None:
    if type(code := first(part, "executable_code", "executableCode")) is dict:
        entry.calls.append(RequestedCall("", _GEMINI_CODE, as_text(code), exact=False, by_provider=True))
    elif type(ending := first(part, "code_execution_result", "codeExecutionResult")) is dict:
        entry.results.append(_result(ending, ""))
        entry.results[-1].tool = _GEMINI_CODE


def _result(part: dict[str, Any], call_id: str, whole: bool = False) -> Result:
    value = part.get("error") or first(part, "content", "output", "outputs", "results", "response")
    result = read_result(part if value is None and whole else value)
    result.call_id = call_id
    inner = value if type(value) is dict else part
    code = as_name(inner.get("error_code")) if as_name(inner.get("type")).endswith("_error") or whole else ""
    if as_name(part.get("outcome")).endswith(("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED")):
        code = part["outcome"].rpartition(".")[2]
    if code:
        said = as_name(inner.get("error_message")) or (value if type(value) is str else "")
        result.error = Error(code, said or _CODE_MEANINGS.get(code, code.replace("_", " ")))
    elif part.get("error") or part.get("is_error") is True or part.get("status") == "failed":
        flag(result)
    return result
