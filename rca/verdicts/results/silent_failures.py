"""Finds the failures that nothing flagged: an error that a tool returned as an ordinary result."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec

from rca.verdicts.results.purpose import word_set
from rca.verdicts.results.text import Asked, ResultError, error_in_text, failure_chance, is_empty_result
from rca.verdicts.results.values import object_before_remark, python_literal, read

_MAX_DEPTH = 8
_MAX_ITEMS = 20


# Keys are compared in lower case without `_`, `-` and spaces.
_ERRORS = word_set(
    "error errors err exception errormessage errormessages errormsg errortext errordetail errordetails errorinfo fault "
    "错误 错误信息"
)
_ERROR_CODES = word_set("errcode errorcode errno errortype retcode 错误码")
_EXIT_CODES = word_set("exitcode exitstatus returncode rc")
_CODES = ("status", "statuscode", "httpstatus", "httpcode", "code", "cod", "ret", "resultcode", "responsecode")
_STATUSES = {*_CODES, "state", "outcome", "result", "type", "状态"}
_SUCCESS_FLAGS = word_set("success ok succeeded successful successfull issuccess 成功")
_ERROR_FLAGS = word_set("iserror haserror failed timedout")
_MESSAGES = ("message", "msg", "errmsg", "detail", "reason", "description", "errordescription", "title", "info",
             "statusmsg", "statusmessage", "retmsg", "消息")  # fmt: skip
_OUTPUTS = ("stderr", "traceback", "stack", "stacktrace", "stdout", "output")
_BODIES = ("content", "text", "body", "data", "observation", "response", "result", "details")
_WRAPPERS = ("structuredcontent", "result", "results", "output", "response", "data", "body", "content", "text", "value",
             "observation", "stderr", "stdout", "message", "messages", "msg", "errmsg", "detail", "information",
             "baseresp")  # fmt: skip
_SIGNALS = _ERRORS | _ERROR_CODES | _EXIT_CODES | _STATUSES | _SUCCESS_FLAGS | _ERROR_FLAGS | {"traceback"}
_ENVELOPE = (
    _SIGNALS
    | {*_MESSAGES, *_OUTPUTS, *_WRAPPERS}
    | word_set(
        "meta metadata annotations jsonrpc requestid traceid logid correlationid toolcallid tool toolname role headers "
        "details hint suggestion retryable retryafter documentationurl extensions instance duration durationms elapsed "
        "command cmd args params invocation url method statustext apiversion kind infocode hostid recommend"
    )
)
_LOG_KEYS = word_set("level severity loglevel logger")
_TIME_KEYS = word_set("timestamp time ts @timestamp createdat startedat finishedat updatedat lastseen")
_FAILED = word_set(
    "error err fail failed failure fatal exception timeout timedout unauthorized notfound toolerror errortext "
    "失败 错误 异常"
)
_FAILING_STATUS = re.compile(r"^(?:invalid|over\w*limit|ratelimit|forbidden|unavailable)|(?:denied|error|exceeded)$")
_REFUSED = word_set("rejected declined refused blocked")
_HEALTH = word_set("degraded unhealthy")
_NO_DATA = word_set("nodata noresults zeroresults empty")
_NO_ERROR_CODES = word_set("0 00 000 0000 00000 000000 200")
_SUCCEEDED = word_set("ok success succeeded successful 成功")
_NOTHING = word_set("none null nil false no ok success n/a 0 无") | {"", "no error", "no errors"}

_PLAINLY_FINE: tuple[Any, ...] = (None, "", [], "ok", "OK", "success", 200)

# What an agent's loop puts above a result: a heading, a tag, a code fence, or a label before JSON.
_HEADING = re.compile(
    r"(?:(?:Observed output|EXECUTION RESULT) of [^\n]{1,80}|\[\w+ for '[^\n]{1,200}'\] Result):\n"
    r"|\s*<(?i:\w*(?:result|output|response|observation)|system)(?: \w+=[^<>\n]{0,200})?>\s*|```(?:json|text)?\n"
    r"|(?i:(?:[\w'`-]+ ){0,4}(?:result|output|response|observation|returned)s?):\s*(?=\{)"
    r"|(?:Command|Tool|Function|Action) [\w'`.-]+ returned: "
)
_CLOSING = re.compile(r"(?:</\w+>|```)\s*$")
_MCP_REPR = re.compile(r"\s*(?:\w+\()?(?:_?meta=\S+ )?content=\[|\s*\[?TextContent\(")
_REPR_TEXT = re.compile(r"""\btext=(?:'((?:[^'\\]|\\.)*+)|"((?:[^"\\]|\\.)*+))""")
_REPR_FLAG = re.compile(r"\bis_?[eE]rror=True\)?\s*$")
_RECORD_REPR = re.compile(
    r"(?=\w+[(=])(?:(content=(?=.*status='error'$))|\w+(?:Result|Output|Response)\((?:success=False|error=['\"]\w))"
)
_REPR_ERROR = re.compile(r"\s*\{'error': (?!None|False|''|0\b|\[\]|\{\})")


def error_in_result(value: Any, asked: Asked, depth: int = 0) -> ResultError | None:
    """`value` is the result as `values.read` gives it."""
    if depth > _MAX_DEPTH:
        return None
    if isinstance(value, dict):
        return _in_object(value, asked, depth)
    if isinstance(value, str):
        return _in_string(value, asked, depth)
    if isinstance(value, list) and 0 < len(value) <= _MAX_ITEMS and isinstance(value[0], dict):
        return _in_list(value, asked, depth)
    if isinstance(value, list | tuple) and 0 < len(value) <= 2 and not (depth or asked.purpose.runs_code):
        return _in_pair(value, asked)
    return None


def _in_string(text: str, asked: Asked, depth: int) -> ResultError | None:
    if heading := _HEADING.match(text):
        closing = _CLOSING.search(text, max(heading.end(), len(text) - 40))
        return error_in_result(text[heading.end() : closing and closing.start()], asked, depth + 1)
    if _MCP_REPR.match(text):
        inner = "\n".join(_unescaped(found) for found in islice(_REPR_TEXT.finditer(text), _MAX_ITEMS))
        found = error_in_result(inner, asked, depth + 1)
        return found or (ResultError("flag", inner) if _REPR_FLAG.search(text[-40:]) else None)
    if record := _RECORD_REPR.match(text):
        return ResultError("error_field", text[record.end() :] if record[1] else text)
    if text.startswith('"<') and text.endswith('>"'):
        # A gateway encodes the page that it was given as JSON once more.
        return error_in_text(text[1:-1], asked)
    if text.lstrip()[:1] in ("{", "["):
        value, _ = read(text)
        if not isinstance(value, str) or (value := object_before_remark(text)) is not None:
            return error_in_result(value, asked, depth + 1)
        if _REPR_ERROR.match(text):
            return ResultError("error_field", text)
    return error_in_text(text, asked)


def _unescaped(found: re.Match[str]) -> str:
    body, quote = (found[1], "'") if found[1] is not None else (found[2], '"')
    return str(python_literal(quote + body + quote) or body)


def _in_pair(items: Sequence[Any], asked: Asked) -> ResultError | None:
    """A message alone in a list, with an empty value, or after a status, as in `[1, "File not found"]`."""
    if len(items) == 2 and items[1] is None:
        items = items[:1]
    elif asked.purpose.quotes:
        return None
    *status, message = items
    if not isinstance(message, str) or not all(isinstance(code, int) and code is not True for code in status):
        return None
    if status == [0] and status[0] is not False:
        return None
    return error_in_text(message, asked) if " " in message else None


def _in_list(items: list[Any], asked: Asked, depth: int) -> ResultError | None:
    # Some clients drop the type of a text block, but a search may return its passages in the same form.
    is_block = len(items) == 1 and items[0].keys() == {"text"} and not asked.purpose.quotes
    if is_block or all(isinstance(item, dict) and item.get("type") == "text" for item in items):
        text = "\n".join(str(item.get("text", "")) for item in items)
        return error_in_result(text, asked, depth + 1)
    if asked.purpose.reads_logs:
        return None
    if all(isinstance(item, dict) and "loc" in item and "msg" in item for item in items) and depth:
        return ResultError("error_field", _wording(items), 422)
    # A batch failed only if every part of it did, and said so outright: a list of failed jobs is an answer.
    first = None
    for item in items:
        keys = _layout(tuple(item)).keys if isinstance(item, dict) else {}
        is_row = asked.purpose.runs_code and len(keys) > 1
        if is_row or _ERRORS.isdisjoint(keys) or not _TIME_KEYS.isdisjoint(keys):
            return None
        found = _in_object(item, asked, depth + 1)
        if found is None:
            return None
        first = first or found
    return first


class _Layout(msgspec.Struct, frozen=True):
    keys: dict[str, Any]
    """The object's own keys, by their plain form."""
    data: tuple[Any, ...]
    """The keys that belong to no error or wrapper convention."""
    signals: tuple[Any, ...]
    identified: bool


@lru_cache(maxsize=4096)
def _layout(names: tuple[Any, ...]) -> _Layout:
    keys = {_plain(str(name)): name for name in names}
    data = tuple(name for plain, name in keys.items() if plain not in _ENVELOPE)
    identified = any(re.search(r"(?:^|_)(?:id|name|number)$|[a-z]I[dD]$", str(name)) for name in data)
    signals = tuple(name for plain, name in keys.items() if plain in _SIGNALS)
    return _Layout(keys, data, signals, identified and "jsonrpc" not in keys)


def _plain(word: str) -> str:
    return word.lower().replace("_", "").replace("-", "").replace(" ", "")


def _in_object(value: dict[Any, Any], asked: Asked, depth: int) -> ResultError | None:
    if len(value) > 100:
        return None
    layout = _layout(tuple(value))
    if len(layout.data) > 1 and all(value[name] in _PLAINLY_FINE for name in layout.signals):
        return None
    fields = {plain: value[name] for plain, name in layout.keys.items()}
    data = sum(not _is_empty(value[name]) for name in layout.data)
    notes = fields.get("metadata")
    if isinstance(notes, dict) and "exit_code" in notes and asked.purpose.runs_code:
        fields["exitcode"] = notes["exit_code"]
    if layout.signals or "exitcode" in fields:
        if found := _signalled(fields, data, layout.identified, asked, depth):
            return found
        if any(fields.get(name) == 0 for name in _EXIT_CODES):
            return None
    if len(value) == 1 and layout.data and isinstance(inner := value[layout.data[0]], dict):
        # The error may be wrapped in one key: the thing asked for, or the framework's name for a response.
        name = str(layout.data[0])
        keyed = name in asked.text or name.lower().endswith(("response", "result"))
        return error_in_result(inner, asked, depth + 1) if keyed else None
    vouched = _says_success(fields)
    if data and "jsonrpc" not in fields:
        # A field that only repeats the request does not count as data.
        echoed = all(isinstance(value[name], str) and value[name] in asked.text for name in layout.data)
        if not echoed or asked.purpose.quotes or (layout.signals and not vouched):
            return None
    for name in _WRAPPERS:
        inner = fields.get(name)
        # A wrapper says "success" once the tool has returned, whatever it returned. Rows and warnings are still data.
        if not inner or (vouched and (name == "stderr" or (isinstance(inner, list) and name in ("data", "results")))):
            continue
        found = error_in_result(inner, asked, depth + 1)
        if found and not (vouched and found.sign == "guess"):
            return found
    return None


def _signalled(fields: dict[str, Any], data: int, identified: bool, asked: Asked, depth: int) -> ResultError | None:
    if fields.get("iserror") is True:
        inner = error_in_result(fields.get("content"), asked, depth + 1)
        return inner or ResultError("flag", _message(fields))
    if not _LOG_KEYS.isdisjoint(fields) and (asked.purpose.looks_up or not _TIME_KEYS.isdisjoint(fields)):
        return None
    words = {_plain(word) for name in _STATUSES if isinstance(word := fields.get(name), str) and len(word) < 20}
    refused = any(fields.get(name) in (False, "false") for name in _SUCCESS_FLAGS if not _is_count(fields.get(name)))
    # A job, a payment or a container that the tool was asked about may have failed while the call did not.
    state = _plain(str(fields.get("status") or fields.get("state") or "error")[:20])
    has_own_state = state not in ("error", "notfound") and not state.isdecimal() and not refused
    is_record = (identified and (data > 2 or has_own_state)) or (data > 3 and not refused) or state in _HEALTH
    if asked.purpose.looks_up and is_record:
        return None

    codes = (_integer(fields.get(name)) for name in (*_CODES, *sorted(_ERROR_CODES)))
    status = next((code for code in codes if 400 <= code < 452 or 500 <= code < 530), 0)
    for name in _EXIT_CODES:
        if code := _integer(fields.get(name)):
            return ResultError("exit_code", _message(fields) or f"exit code {code}", exit_code=code)
    if refused or any(fields.get(name) is True for name in _ERROR_FLAGS):
        return _unless_empty_result(fields, status, asked)
    # A validator that finds mistakes has done its job.
    if _says_success(fields) or "valid" in fields or "isvalid" in fields or words & _NO_DATA:
        return None
    refusal = not data and not asked.purpose.judges and (bool(_FAILING_STATUS.search(state)) or state in _REFUSED)
    failing = bool(words & _FAILED) or (refusal and state in words)
    if _holds_error(fields, data) or (failing and data <= 3) or _has_failing_code(fields, status, data, asked):
        return _unless_empty_result(fields, status, asked)
    return None


def _unless_empty_result(fields: dict[str, Any], status: int, asked: Asked) -> ResultError | None:
    message = _message(fields)
    # "No results" is a failure if the search never reached the upstream.
    is_empty = not status and not asked.upstream_failed and is_empty_result(message, asked.purpose)
    return None if is_empty else ResultError("error_field", message, status)


def _says_success(fields: dict[str, Any]) -> bool:
    return (
        any(fields.get(name) is True for name in _SUCCESS_FLAGS)
        or _plain(str(fields.get("status"))[:20]) in _SUCCEEDED
        or any(_is_count(fields.get(name)) and fields[name] == 0 for name in _EXIT_CODES | _ERROR_CODES)
    )


def _holds_error(fields: dict[str, Any], data: int) -> bool:
    answered = any(not _is_empty(fields.get(name)) for name in ("data", "results"))
    for name in _ERRORS | {"traceback"}:
        error = fields.get(name)
        if _is_empty(error) or (isinstance(error, str) and error[:20].strip().lower() in _NOTHING):
            continue
        if _is_count(error):
            # A number is a count or a measurement, unless a message explains it.
            if name == "error" and isinstance(error, int) and not data and any(key in fields for key in _MESSAGES):
                return True
        elif name == "errors":
            if not data and not answered:
                return True
        elif not (isinstance(error, dict) and error.get("code") in (0, "0", 200)):
            return True
    return False


def _has_failing_code(fields: dict[str, Any], status: int, data: int, asked: Asked) -> bool:
    message = next((text for name in _MESSAGES if isinstance(text := fields.get(name), str)), "")
    for name in _ERROR_CODES:
        if fields.get(name) and str(fields[name]).lower() not in _NOTHING | _NO_ERROR_CODES:
            return data <= 1 and message.lower() not in _SUCCEEDED
    if status:
        return data == 0 or (bool(message) and data <= 2)
    code = next((fields[name] for name in _CODES if name in fields), None)
    if code is None or code in (200, "200") or data > 1 or not _is_empty(fields.get("data")):
        return False
    return _integer(code) < 0 or (code != 0 and bool(message) and failure_chance(message, asked.purpose) >= 0.4)


def _message(fields: dict[str, Any]) -> str:
    """The parts of an error object that say what went wrong, the most specific first."""
    names = (*sorted(_ERRORS), *_MESSAGES, *sorted(_ERROR_CODES), "code", *_OUTPUTS, *_BODIES)
    parts = [text for name in names if (text := _wording(fields.get(name)))]
    if isinstance(status := fields.get("status"), str) and "_" in status:
        parts.append(status)
    if not parts:
        parts = [f"{name}: {fields[name]}" for name in fields if name in _SIGNALS and fields[name] is not None]
    return "\n".join(dict.fromkeys(parts))


def _wording(value: Any, depth: int = 0) -> str:
    if isinstance(value, str):
        return value
    if depth > _MAX_DEPTH or not value or isinstance(value, bool):
        return ""
    if isinstance(value, list):
        return "\n".join(filter(None, (_wording(item, depth + 1) for item in value[:_MAX_ITEMS])))
    if isinstance(value, dict):
        fields = {str(name).lower(): item for name, item in value.items()}
        said = [_wording(fields.get(name), depth + 1) for name in (*_MESSAGES, "text", "error")]
        if not any(said):
            return str(value)
        labels = [
            f"{name} {fields[name]}" for name in ("type", "code", "status") if fields.get(name) not in (None, "text")
        ]
        return " ".join(filter(None, said)) + (f" ({', '.join(labels)})" if labels else "")
    return f"code {value}"


def _is_empty(value: Any) -> bool:
    return not value or (isinstance(value, dict) and not any(value.values()))


def _is_count(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _integer(value: Any) -> int:
    if isinstance(value, str) and len(value) < 10 and value.removeprefix("-").isdecimal():
        return int(value)
    return value if type(value) is int and abs(value) < 2**31 else 0
