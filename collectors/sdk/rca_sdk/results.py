"""How a call ended, in the form that the model is given."""

import html
import json
import re
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from rca_sdk.errors import Refusal
from rca_sdk.tracing import encodable

MESSAGE_CHARACTERS = 500
_SEARCHED_CHARACTERS = 8_000
_PAGE = re.compile(r"<!doctype\s+html|<html[\s>]", re.IGNORECASE)
_PAGE_START = re.compile(rf"[\s\ufeff]*(?:<\?xml[^>]*>\s*)?(?:{_PAGE.pattern})", re.IGNORECASE)
_TITLE = re.compile(r"<(?:title|h1)[^<>]*>([^<]*)", re.IGNORECASE)
_STATUS_TITLE = re.compile(r"(?:^|\|)\s*(?:(?:http|error|status)\s+)*([45]\d\d)\W+([a-z][a-z -]*)", re.IGNORECASE)
_STATUS_PHRASES = {status.value: status.phrase.lower().split()[0] for status in HTTPStatus}
_URL_PASSWORD = re.compile(r"(?<=://)[^\s/@]+@")
_URL_QUERY = re.compile(r"(://[^\s?'\"]{1,500}|\s/[^\s?'\"]{0,500})\?[^\s'\"]+")
_TRACEBACK = "Traceback (most recent call last)"
# The service's phrase `none_found`, which the SDK cannot import. A test keeps the two equal.
NONE_FOUND = re.compile(
    r"(?i)(?:(?:error: )?(?:no (?:\w+ ){0,2}?([a-z]+[^su\W]s|data) (?:were |was )?(?:found|returned|matched)|no results"
    r"|no se encontraron [^.,;]+|\w+ (?:has|did) ?n[o']t return(?:ed)? any results)"
    r"(?: (?:for|matching) [^.,;\n]{1,200})?\.?$)"
)
_NO_ERROR = ("none", "null", "nil", "false", "no", "ok", "success", "n/a", "0", "无", "", "no error", "no errors")
_ENVELOPE = frozenset(("error", "message", "status", "ok", "success", "isError", "code", "detail", "details", "hint"))
_MARKS_OF_AN_ANSWER = frozenset(("valid", "is_valid", "isValid", "level", "severity", "state"))


@dataclass(frozen=True, slots=True)
class ToolError:
    type: str
    """An `rca.*` name, or the class of the exception that the tool raised."""
    message: str
    field: str = ""
    """JSON Pointer to the argument or result field at fault."""
    retryable: bool = False
    """Whether the same call might succeed later."""
    status_code: int = 0
    check: str = ""

    def for_model(self) -> dict[str, Any]:
        place = {"field": self.field} if self.field else {}
        kind = self.type.rpartition(".")[2]
        return {"error": {"type": kind, "message": self.message, **place, "retryable": self.retryable}}


@dataclass(slots=True)
class ToolResult:
    value: Any
    """What the tool returned or, after a failure, the structured error."""
    content: str
    """`value` as the text of a tool message."""
    error: ToolError | None = None
    warnings: tuple[str, ...] = ()
    """The names of the unmet checks of severity `warn`."""

    @property
    def ok(self) -> bool:
        return self.error is None

    @classmethod
    def failure(cls, error: ToolError) -> "ToolResult":
        value = error.for_model()
        return cls(value, json.dumps(value, ensure_ascii=False), error)


class CallFailed(Exception):
    """Ends a call early. `returned` is what the tool gave, if it got that far."""

    def __init__(self, error: ToolError, returned: str | None = None) -> None:
        self.error = error
        self.returned = returned


def readable(message: str) -> str:
    """One short line for the model: no page, no traceback, and none of the URL parts that hold credentials."""
    if _TRACEBACK in message:
        message = message.strip().rpartition("\n")[2]
    message = message[:_SEARCHED_CHARACTERS]
    if page := _PAGE.search(message):
        message = f"{message[: page.start()]} an HTML page: {page_title(message) or 'untitled'}"
    message = " ".join(_URL_QUERY.sub(r"\1", _URL_PASSWORD.sub("", message)).split())
    if len(message) > MESSAGE_CHARACTERS:
        message = message[:MESSAGE_CHARACTERS] + "…"
    return encodable(message)


def is_page(text: str) -> bool:
    return _PAGE_START.match(text) is not None


def page_title(page: str) -> str:
    title = _TITLE.search(page, 0, _SEARCHED_CHARACTERS)
    return html.unescape(title[1]).strip() if title else ""


def page_status(page: str) -> int:
    """The status that a title such as "502 Bad Gateway" announces; 0 for "500 great recipes"."""
    found = _STATUS_TITLE.search(page_title(page))
    if found and _STATUS_PHRASES.get(int(found[1])) == found[2].lower().split()[0]:
        return int(found[1])
    return 0


def reported_error(data: Any) -> str:
    """The message of an object that is plainly an error. The service reads the doubtful ones, with more to go on."""
    if not isinstance(data, dict):
        return ""
    error, status = data.get("error"), data.get("status", "error")
    if not (data.get("ok") is False or data.get("success") is False or data.get("isError") is True):
        # A number under `error` may be a measurement, such as a margin.
        holds_error = error and isinstance(error, str | dict | bool) and str(error).strip().lower() not in _NO_ERROR
        vouched = data.get("ok") is True or data.get("success") is True
        is_record = (status != "error" and not str(status).isdecimal()) or len(data.keys() - _ENVELOPE) > 2
        if vouched or is_record or not _MARKS_OF_AN_ANSWER.isdisjoint(data):
            return ""
        if not holds_error and data.get("status") != "error":
            return ""
    for message in (error.get("message") if isinstance(error, dict) else error, data.get("message")):
        if message and isinstance(message, str):
            return "" if NONE_FOUND.match(message) else message
    return json.dumps(data, ensure_ascii=False)


def upstream_error(status: int, body: str) -> ToolError:
    message = readable(f"The tool's upstream answered HTTP {status}. {body}")
    return ToolError("rca.upstream_status", message, retryable=_is_transient(status), status_code=status)


def exception_error(exception: BaseException) -> ToolError:
    if isinstance(exception, Refusal):
        return ToolError("rca.refused", readable(str(exception)) or "The tool declined this request.")
    kind = type(exception)
    name = kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__qualname__}"
    status = _status_of(exception)
    # HTTP clients have no common base class for these errors, so the class names are matched.
    unreachable = any("Timeout" in base.__name__ or "Connect" in base.__name__ for base in kind.__mro__)
    message = readable(str(exception)) or kind.__name__
    return ToolError(name, message, retryable=unreachable or _is_transient(status), status_code=status)


def _status_of(exception: BaseException) -> int:
    # httpx and requests keep it on the response; model clients, aiohttp and urllib on the exception.
    for holder in (getattr(exception, "response", None), exception):
        for name in ("status_code", "status"):
            status = getattr(holder, name, None)
            if isinstance(status, int) and 400 <= status < 600:
                return int(status)
    return 0


def _is_transient(status: int) -> bool:
    return status in (408, 429) or (status >= 500 and status != 501)
