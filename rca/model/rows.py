"""The rows derived from a trace. Each field is a column of the view with the same name; '' means none."""

from msgspec import Struct


class CallRow(Struct, gc=False):
    """A row of `calls`. The view adds `time` (DateTime64 of `time_ns`) and `failed`."""

    trace_id: str
    call_key: str
    time_ns: int
    tool: str
    position: int = 0
    turn: int = 0
    call_id: str = ""
    span_id: str = ""
    model_span_id: str = ""
    duration_ms: float | None = None
    user_id: str = ""
    session_id: str = ""
    dimensions: str = "{}"
    """A JSON object with sorted keys, without `user.id`: one low-cardinality column to group by."""
    query: str = ""
    arguments: str | None = None
    result: str | None = None
    result_cut: bool = False
    result_shape: str = ""
    """The paths and types of a whole JSON result, as `rca.contracts.shapes` writes them."""
    offer_id: str = ""
    """Joins `definitions` to give the tools offered with this call."""
    candidates: list[str] = []
    """The router's candidates, else the offered tools; empty if neither is known in full."""
    decision_span_id: str = ""
    experiment: str = ""
    variant: str = ""
    upstream_host: str = ""
    upstream_status: int = 0
    error_type: str = ""
    error_message: str = ""
    error_template: str = ""
    offending_field: str = ""
    """JSON Pointer to the argument or result field that broke its schema."""
    schema_score: float | None = None
    warnings: list[str] = []
    expected_tool: str = ""
    task_success: bool | None = None
    feedback_score: float | None = None
    subtasks: list[str] = []
    outcome: str = "unknown"
    layer: str = ""
    fault_type: str = ""
    rule: str = ""
    evidence: str = ""
    gap: str = ""
    """For an unattributed failure, the name of the instrumentation that would settle it."""
    corrected: bool = False
    recovered_by: str = ""
    """The key of the later call that made up for this failed one."""
    retry_loop: bool = False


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


class DefinitionRow(Struct, gc=False):
    """A row of `definitions`: one tool of one distinct offer, for each hour in which that offer was seen."""

    offer_id: str
    tool: str
    time_ns: int
    description: str = ""
    input_schema: str = ""
    output_schema: str = ""
