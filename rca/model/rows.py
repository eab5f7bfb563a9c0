"""The rows derived from a trace. Each field is a column of the view with the same name; '' means none."""

from typing import Annotated, TypeVar

from msgspec import Struct
from msgspec.structs import fields

Value = TypeVar("Value")
_PLAIN = "plain"

Masked = Annotated[Value, "masked"]
"""A column that may hold personal data, which is masked when calls are exported."""
Plain = Annotated[Value, _PLAIN]
"""A column that is exported as it is stored."""


class CallRow(Struct, gc=False):
    """A row of `calls`. The view adds `time` (DateTime64 of `time_ns`), `failed`, `service` and `environment`."""

    trace_id: Plain[str]
    call_key: Plain[str]
    time_ns: Plain[int]
    tool: Plain[str]
    position: Plain[int] = 0
    turn: Plain[int] = 0
    call_id: Plain[str] = ""
    span_id: Plain[str] = ""
    model_span_id: Plain[str] = ""
    duration_ms: Plain[float | None] = None
    user_id: Masked[str] = ""
    session_id: Masked[str] = ""
    dimensions: Masked[str] = "{}"
    """A JSON object with sorted keys, without `user.id`: one low-cardinality column to group by."""
    query: Masked[str] = ""
    arguments: Masked[str | None] = None
    result: Masked[str | None] = None
    result_cut: Plain[bool] = False
    result_shape: Masked[str] = ""
    """The paths and types of a whole JSON result, as `rca.contracts.shapes` writes them."""
    offer_id: Plain[str] = ""
    """Joins `definitions` to give the tools offered with this call."""
    candidates: Plain[list[str]] = []
    """The router's candidates, else the offered tools; empty if neither is known in full."""
    decision_span_id: Plain[str] = ""
    experiment: Plain[str] = ""
    variant: Plain[str] = ""
    upstream_host: Plain[str] = ""
    upstream_status: Plain[int] = 0
    error_type: Masked[str] = ""
    error_message: Masked[str] = ""
    error_template: Masked[str] = ""
    offending_field: Masked[str] = ""
    """JSON Pointer to the argument or result field that broke its schema."""
    schema_score: Plain[float | None] = None
    warnings: Masked[list[str]] = []
    check_warning: Plain[bool] = False
    """One of the warnings is that the result did not meet a business check."""
    expected_tool: Plain[str] = ""
    task_success: Plain[bool | None] = None
    feedback_score: Plain[float | None] = None
    subtasks: Plain[list[str]] = []
    outcome: Plain[str] = "unknown"
    layer: Plain[str] = ""
    fault_type: Plain[str] = ""
    rule: Plain[str] = ""
    evidence: Masked[str] = ""
    gap: Plain[str] = ""
    """For an unattributed failure, the name of the instrumentation that would settle it."""
    corrected: Plain[bool] = False
    recovered_by: Plain[str] = ""
    """The key of the later call that made up for this failed one."""
    retry_loop: Plain[bool] = False
    recovered_in: Plain[str] = ""
    """The trace of `recovered_by`, if that is a later one of the session."""
    input_token_share: Plain[float] = 0.0
    output_token_share: Plain[float] = 0.0
    cost_share: Plain[float | None] = None
    """Its share of the model turn that asked for it, in tokens and, where the span says, in US dollars."""
    approval: Plain[str] = ""
    answered_in: Plain[str] = ""
    """The later trace of the session that recorded how the call ended. `span_id` is then one of its spans."""
    basis: Plain[str] = "structure"
    """What the verdict rests on; empty if no rule or correction applied."""
    repeat_of: Plain[str] = ""
    """The key of the earlier call that this one repeated, gaining nothing."""


MASKED_COLUMNS = frozenset(
    column.name for column in fields(CallRow) if _PLAIN not in getattr(column.type, "__metadata__", ())
)
"""Every column that is not declared `Plain`, so that one left undeclared cannot leak."""


class TraceRow(Struct, gc=False):
    """A row of `traces`."""

    trace_id: str
    time_ns: int
    name: str = ""
    duration_ms: float = 0.0
    user_id: str = ""
    session_id: str = ""
    span_count: int = 0
    call_count: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    task_success: bool | None = None
    service: str = ""
    environment: str = ""
    model_error: str = ""
    model_error_message: str = ""
    dimensions: str = ""
    """As a call's, of the request that failed. It is empty without a `model_error`."""
    query: str = ""
    """The start of the user's request, kept only for a turn of a session that made no call."""


class DecisionRow(Struct, gc=False):
    """A row of `decisions`."""

    trace_id: str
    span_id: str
    time_ns: int
    user_id: str = ""
    service: str = ""
    candidates: list[str] = []
    rules_evaluated: list[str] = []
    rules_fired: list[str] = []
    blocked: list[str] = []
    experiment: str = ""
    variant: str = ""
    environment: str = ""
    risk_features: list[float] = []


class DefinitionRow(Struct, gc=False):
    """A row of `definitions`: one tool of one distinct offer, for each hour and deployment that saw it."""

    offer_id: str
    tool: str
    time_ns: int
    description: str = ""
    input_schema: str = ""
    output_schema: str = ""
    service: str = ""
    environment: str = ""
