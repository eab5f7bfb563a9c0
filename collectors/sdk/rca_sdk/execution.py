"""The `execute_tool` span of one call."""

from types import TracebackType
from typing import Any, Self

from opentelemetry import context, trace

from rca_sdk.results import CallFailed, ToolError, ToolResult, exception_error
from rca_sdk.tracing import recordable, task_attributes, tracer

_RESULT = "gen_ai.tool.call.result"


def tool_attributes(name: str) -> dict[str, Any]:
    return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.type": "function"}


class Execution:
    """Records the block as a call, and turns any `Exception` in it into a failed `result`."""

    __slots__ = ("_record_content", "_span", "_token", "result")
    result: ToolResult

    def __init__(self, fixed: dict[str, Any], arguments: str, call_id: str | None, record_content: bool) -> None:
        attributes = {**task_attributes.get(), **fixed}
        if call_id:
            attributes["gen_ai.tool.call.id"] = call_id
        if record_content:
            attributes["gen_ai.tool.call.arguments"] = recordable(arguments)
        self._record_content = record_content
        self._span = tracer().start_span(f"execute_tool {fixed['gen_ai.tool.name']}", attributes=attributes)

    def __enter__(self) -> Self:
        self._token = context.attach(trace.set_span_in_context(self._span))
        return self

    def __exit__(
        self, kind: type[BaseException] | None, exception: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        try:
            if exception is None:
                self._succeeded()
            elif isinstance(exception, CallFailed):
                self._failed(exception.error, exception.returned)
            else:
                self._failed(exception_error(exception), None)
                if self._record_content:
                    self._span.record_exception(exception)
        finally:
            context.detach(self._token)
            self._span.end()
        # Cancellation and Ctrl-C are recorded, and then raised to the caller.
        return isinstance(exception, Exception)

    def _succeeded(self) -> None:
        if self._record_content:
            self._span.set_attribute(_RESULT, recordable(self.result.content))
        if self.result.warnings:
            self._span.set_attribute("rca.check.warnings", self.result.warnings)
        self._span.set_status(trace.StatusCode.OK)

    def _failed(self, error: ToolError, returned: str | None) -> None:
        self.result = ToolResult.failure(error)
        details: dict[str, str | int] = {
            "error.type": error.type,
            "rca.error.field": error.field,
            "rca.check.name": error.check,
            "http.response.status_code": error.status_code,
        }
        if self._record_content:
            details[_RESULT] = recordable(self.result.content if returned is None else returned)
        self._span.set_attributes({key: value for key, value in details.items() if value})
        # A message may quote arguments and results, so it is recorded only if they are.
        self._span.set_status(trace.StatusCode.ERROR, error.message if self._record_content else error.type)
