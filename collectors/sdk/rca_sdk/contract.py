"""What a tool's arguments and result must meet."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import jsonschema_rs
from pydantic_core import from_json, to_json

from rca_sdk.errors import SetupError
from rca_sdk.hints import Schema
from rca_sdk.results import (
    CallFailed,
    ToolError,
    ToolResult,
    is_page,
    page_status,
    readable,
    reported_error,
    upstream_error,
)
from rca_sdk.tracing import encodable

Arguments = str | Mapping[str, Any] | None


@dataclass(frozen=True)
class Check:
    """A business check on a result: a JSON Schema that it must meet, or a function that must hold for it."""

    name: str
    schema: Schema | None = None
    severity: Literal["warn", "fail"] = "warn"
    test: Callable[[Any], bool] | None = None

    def __post_init__(self) -> None:
        if (self.schema is None) == (self.test is None):
            raise SetupError(f"The check {self.name!r} needs either a schema or a test.")
        if self.severity not in ("warn", "fail"):
            raise SetupError(f"The check {self.name!r} has severity {self.severity!r}. Use 'warn' or 'fail'.")


class Contract:
    """A tool's compiled schemas and checks. Its methods raise `CallFailed`."""

    def __init__(
        self,
        tool: str,
        input_schema: Schema,
        output_schema: Schema | None,
        checks: Sequence[Check],
        detect_errors: bool,
    ) -> None:
        self._input = _compile(input_schema, f"input schema of {tool}")
        self._output = _compile(output_schema or {}, f"output schema of {tool}")
        self._checks = [(check, _compile(check.schema or {}, f"check {check.name!r} of {tool}")) for check in checks]
        self._reads_result = bool(output_schema or checks or detect_errors)
        self._detect_errors = detect_errors

    def admit(self, arguments_json: str) -> dict[str, Any]:
        try:
            arguments = from_json(arguments_json, allow_inf_nan=False)
        except (ValueError, TypeError) as error:
            raise invalid_arguments(f"they are not valid JSON ({error})") from None
        if not isinstance(arguments, dict):
            raise invalid_arguments("they must be a JSON object")
        if not self._input.is_valid(arguments):
            raise invalid_arguments(*_violations(self._input, arguments))
        return arguments

    def inspect(self, value: Any) -> ToolResult:
        if hasattr(value, "raise_for_status") and hasattr(value, "status_code"):
            value = _body_of(value)
        content, data = self._read_text(encodable(value)) if isinstance(value, str) else self._read_value(value)
        self._refuse_error_body(data, content)
        if not self._output.is_valid(data):
            problem, field = _violations(self._output, data)
            message = readable(f"The tool's result breaks its output schema: {problem}")
            raise CallFailed(ToolError("rca.invalid_output", message, field), content)
        warnings = []
        for check, validator in self._checks:
            if unmet := _unmet(check, validator, value, data):
                if check.severity == "fail":
                    message = readable(f"The tool's result failed the check {check.name}: {unmet[0]}")
                    raise CallFailed(ToolError("rca.check_failed", message, unmet[1], check=check.name), content)
                warnings.append(check.name)
        return ToolResult(value, content, None, tuple(warnings))

    def _read_text(self, text: str) -> tuple[str, Any]:
        wants_structure = not self._output.is_valid(text)
        if is_page(text):
            if self._detect_errors and (status := page_status(text)):
                raise CallFailed(upstream_error(status, text), text)
            if wants_structure:
                message = readable(f"The tool expected data from its upstream and got {text}")
                raise CallFailed(ToolError("rca.upstream_body", message, retryable=True), text)
        elif wants_structure or (text.startswith(("{", "[")) and self._reads_result):
            # Many tools return their data already serialised.
            try:
                data = from_json(text)
            except (ValueError, TypeError):
                return text, text
            if wants_structure or self._output.is_valid(data):
                return text, data
            self._refuse_error_body(data, text)
        return text, text

    def _refuse_error_body(self, data: Any, content: str) -> None:
        if self._detect_errors and (message := reported_error(data)):
            raise CallFailed(ToolError("rca.error_result", readable(message)), content)

    def _read_value(self, value: Any) -> tuple[str, Any]:
        try:
            content = to_json(value, inf_nan_mode="null").decode()
            return content, from_json(content) if self._reads_result else None
        except ValueError as error:
            message = readable(f"The tool's result cannot be written as JSON: {error}")
            raise CallFailed(ToolError("rca.invalid_output", message)) from None


def arguments_text(arguments: Arguments) -> str:
    """The arguments as JSON text. Models send nothing or an empty string for no arguments, which becomes `{}`."""
    if isinstance(arguments, str):
        return arguments if arguments.strip() else "{}"
    try:
        return to_json({} if arguments is None else dict(arguments)).decode()
    except (ValueError, TypeError):
        # The repr fails later as malformed arguments, and the span still shows what was given.
        return repr(arguments)


def invalid_arguments(problem: str, field: str = "") -> CallFailed:
    message = readable(f"The tool did not run, because its arguments are invalid: {problem}")
    return CallFailed(ToolError("rca.invalid_arguments", message, field))


def pointer(path: Sequence[str | int]) -> str:
    return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in path)


def _compile(schema: Schema, subject: str) -> jsonschema_rs.Validator:
    try:
        return jsonschema_rs.validator_for(schema, offline=True)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        cause = str(error).partition("\n")[0]
        raise SetupError(f"The {subject} is not a usable JSON Schema: {cause}") from error


def _violations(validator: jsonschema_rs.Validator, value: Any) -> tuple[str, str]:
    """The first few problems, so that the model can mend them in one turn, and the first one's field."""
    problems, fields = [], []
    for error, _ in zip(validator.iter_errors(value), range(3), strict=False):
        path = list(error.instance_path)
        # A message starts with the offending value and ends with what is wrong with it.
        message = error.message if len(error.message) < 150 else f"{error.message[:40]}…{error.message[-100:]}"
        problems.append(f"{pointer(path)}: {message}" if path else message)
        if missing := getattr(error.kind, "property", None):
            path.append(missing)
        elif unexpected := getattr(error.kind, "unexpected", None):
            path.append(unexpected[0])
        fields.append(pointer(path))
    return "; ".join(problems), fields[0]


def _unmet(check: Check, validator: jsonschema_rs.Validator, value: Any, data: Any) -> tuple[str, str] | None:
    if check.test is None:
        return None if validator.is_valid(data) else _violations(validator, data)
    try:
        return None if check.test(value) else ("it does not hold", "")
    except Exception as error:
        return f"it raised {error!r}", ""


def _body_of(response: Any) -> Any:
    if response.status_code >= 400:
        raise CallFailed(upstream_error(response.status_code, response.text), response.text)
    try:
        return response.json()
    except ValueError:
        return response.text
