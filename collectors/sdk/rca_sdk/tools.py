"""Defines tools whose calls are validated and traced."""

import asyncio
import copy
import functools
import inspect
import json
import math
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, TypedDict, Unpack, overload

from pydantic import ValidationError

from rca_sdk import connection, hints
from rca_sdk.contract import Arguments, Check, Contract, arguments_text, invalid_arguments, pointer
from rca_sdk.deadlines import DeadlinePassed, run_within
from rca_sdk.errors import SetupError
from rca_sdk.execution import Execution, tool_attributes
from rca_sdk.hints import Schema
from rca_sdk.results import CallFailed, ToolError, ToolResult

Form = Literal["openai", "openai_responses", "anthropic", "mcp"]


class Tool:
    """A tool's definition and, if `function` is given, its validated and traced execution."""

    def __init__(
        self,
        name: str,
        description: str = "",
        *,
        function: Callable[..., Any] | None = None,
        input_schema: Schema | None = None,
        output_schema: Schema | None = None,
        timeout_ms: float | None = None,
        checks: Sequence[Check] = (),
        examples: Sequence[str] = (),
        metadata: Mapping[str, Any] | None = None,
        version: str = "",
        detect_errors: bool = True,
        record_content: bool = True,
        register: bool = True,
    ) -> None:
        if not isinstance(name, str) or not name:
            raise SetupError(f"A tool's name must be a non-empty string, not {name!r}.")
        if timeout_ms is not None and not 0 < timeout_ms < math.inf:
            raise SetupError(f"The timeout_ms of {name} must be above 0. Leave it out for no deadline.")
        if isinstance(examples, str):
            raise SetupError(f"The examples of {name} must be a list of queries, not one string.")
        self.name = name
        self.description = description or (hints.description_of(function) if function else "")
        self.function = function
        self.timeout_ms = timeout_ms
        self.checks = tuple(checks)
        self.examples = tuple(examples)
        self.metadata = dict(metadata or {})
        self.version = version
        self.last_success: datetime | None = None
        """Read by routing rules. Set it yourself for a tool that runs outside the SDK."""
        self.is_async = inspect.iscoroutinefunction(function)

        self._positions = _positional_names(name, function) if function else []
        self._parameters = hints.Parameters(function) if function and input_schema is None else None
        if self._parameters:
            input_schema = self._parameters.schema
        self._knows_input = input_schema is not None
        self.input_schema: Schema = input_schema or {"type": "object", "properties": {}}
        self.output_schema = hints.output_schema_of(function) if function and output_schema is None else output_schema
        # A hint such as `dict` names no fields: published, it would make every field of a result look undeclared.
        self._publishes_output = bool(output_schema) or '"properties"' in json.dumps(self.output_schema)
        self._detect_errors = detect_errors
        self._record_content = record_content
        self._attributes = tool_attributes(name)
        optional = {"gen_ai.tool.description": self.description, "rca.tool.version": version}
        self._attributes |= {k: v for k, v in {**optional, "rca.tool.timeout_ms": timeout_ms}.items() if v}
        if function:
            self._contract = Contract(name, self.input_schema, self.output_schema, self.checks, detect_errors)
            if register:
                self.register()

    def __repr__(self) -> str:
        return f"Tool({self.name!r})"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Call it like the function. Gives the result or the structured error; await it if the function is async."""
        named = dict(zip(self._positions, args, strict=False))
        if len(args) > len(named) or not named.keys().isdisjoint(kwargs):
            raise TypeError(f"{self.name} got too many positional arguments; it takes {self._positions}.")
        return self._value_later(named | kwargs) if self.is_async else self.call(named | kwargs).value

    def call(self, arguments: Arguments = None, call_id: str | None = None) -> ToolResult:
        """Run a call as the model made it, from JSON text or a mapping. A failure is returned, never raised."""
        function = self._function()
        if self.is_async:
            raise TypeError(f"{self.name} is async: use `await acall(...)`.")
        text = arguments_text(arguments)
        with Execution(self._attributes, text, call_id, self._record_content) as execution:
            keywords = self._admit(text)
            if self.timeout_ms is None:
                value = function(**keywords)
            else:
                try:
                    value = run_within(self.timeout_ms / 1000, function, keywords)
                except DeadlinePassed:
                    raise self._late() from None
            execution.result = self._accept(value)
        return execution.result

    async def acall(self, arguments: Arguments = None, call_id: str | None = None) -> ToolResult:
        """`call` for an event loop. A sync function runs in a thread."""
        function = self._function()
        if not self.is_async:
            return await asyncio.to_thread(self.call, arguments, call_id)
        text = arguments_text(arguments)
        with Execution(self._attributes, text, call_id, self._record_content) as execution:
            keywords = self._admit(text)
            deadline = asyncio.timeout(self.timeout_ms and self.timeout_ms / 1000)
            try:
                async with deadline:
                    value = await function(**keywords)
            except TimeoutError:
                if deadline.expired():
                    raise self._late() from None
                raise
            execution.result = self._accept(value)
        return execution.result

    def as_function(self) -> Callable[..., Any]:
        """A plain `def` or `async def` with the original signature, for frameworks that inspect their tools."""

        def run(*args: Any, **kwargs: Any) -> Any:
            return self(*args, **kwargs)

        async def run_async(*args: Any, **kwargs: Any) -> Any:
            return await self(*args, **kwargs)

        wrapper = functools.update_wrapper(run_async if self.is_async else run, self._function())
        wrapper.__name__ = self.name
        return wrapper

    def definition(self, form: Form = "openai") -> dict[str, Any]:
        """The tool as a model API or an MCP `tools/list` reply wants it."""
        head = {"name": self.name, "description": self.description}
        schema = copy.deepcopy(self.input_schema)
        match form:
            case "openai":
                return {"type": "function", "function": {**head, "parameters": schema}}
            case "openai_responses":
                return {"type": "function", **head, "parameters": schema, "strict": False}
            case "anthropic":
                return {**head, "input_schema": schema}
            case "mcp":
                # Clients of protocol versions before 2026-07-28 refuse an output schema that is not an object's.
                if self._publishes_output and self.output_schema and self.output_schema.get("type") == "object":
                    return {**head, "inputSchema": schema, "outputSchema": copy.deepcopy(self.output_schema)}
                return {**head, "inputSchema": schema}
        raise ValueError(f"Unknown form {form!r}. Use 'openai', 'openai_responses', 'anthropic' or 'mcp'.")

    def register(self) -> None:
        """Send the contract to the service in the background, now or once connected."""
        checks = [{"name": c.name, "schema": c.schema, "severity": c.severity} for c in self.checks if c.schema]
        fields = {
            "description": self.description,
            "input_schema": self._knows_input and self.input_schema,
            "output_schema": self._publishes_output and self.output_schema,
            "timeout_ms": self.timeout_ms and math.ceil(self.timeout_ms),
            "checks": checks,
        }
        # Fields left out keep whatever an operator has set on the service.
        given = {key: value for key, value in fields.items() if value}
        connection.register(self.name, given if self._detect_errors else {**given, "detect_errors": False})

    def _function(self) -> Callable[..., Any]:
        if self.function is None:
            raise TypeError(f"{self.name} is only a definition. Give it a function to call it.")
        return self.function

    async def _value_later(self, arguments: Arguments) -> Any:
        return (await self.acall(arguments)).value

    def _admit(self, text: str) -> dict[str, Any]:
        arguments = self._contract.admit(text)
        try:
            return self._parameters.convert(text) if self._parameters else arguments
        except ValidationError as error:
            first = error.errors()[0]
            field = pointer(first["loc"])
            raise invalid_arguments(f"{field}: {first['msg']}", field) from None

    def _accept(self, value: Any) -> ToolResult:
        result = self._contract.inspect(value)
        self.last_success = datetime.now(UTC)
        return result

    def _late(self) -> CallFailed:
        message = f"The tool did not answer within its deadline of {self.timeout_ms:g} ms. It may still take effect."
        return CallFailed(ToolError("rca.deadline_exceeded", message, retryable=True))


class ToolOptions(TypedDict, total=False):
    description: str
    input_schema: Schema | None
    output_schema: Schema | None
    timeout_ms: float | None
    checks: Sequence[Check]
    examples: Sequence[str]
    metadata: Mapping[str, Any] | None
    version: str
    detect_errors: bool
    record_content: bool
    register: bool


@overload
def tool(function: Callable[..., Any], /, *, name: str = "", **options: Unpack[ToolOptions]) -> Tool: ...
@overload
def tool(*, name: str = "", **options: Unpack[ToolOptions]) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None, /, *, name: str = "", **options: Unpack[ToolOptions]
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Make a `Tool` of a sync or async function: `@tool`, or `@tool(timeout_ms=2000, ...)`."""

    def decorate(function: Callable[..., Any]) -> Tool:
        if not callable(function):
            raise SetupError(f"@tool takes its options by keyword, as in @tool(name={function!r}).")
        return Tool(name or getattr(function, "__name__", ""), function=function, **options)

    return decorate if function is None else decorate(function)


def _positional_names(name: str, function: Callable[..., Any]) -> list[str]:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise SetupError(f"{name} is a generator. A tool must return its whole result.")
    parameters = inspect.signature(function).parameters.values()
    if any(p.kind in (p.POSITIONAL_ONLY, p.VAR_POSITIONAL) for p in parameters):
        raise SetupError(f"{name} has positional-only parameters or *args, but a model names every argument.")
    names = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
    if names[:1] == ["self"]:
        raise SetupError(f"{name} is a method. Make the tool from an instance: tool(instance.{name}).")
    return names
