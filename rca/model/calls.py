"""What the assembler makes of a trace's spans. It records what happened and judges nothing."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from rca.model.deployment import Deployment
from rca.model.taxonomy import ModelErrorKind


class ToolDefinition(Struct, frozen=True, gc=False):
    name: str
    description: str = ""
    input_schema: str = ""
    """JSON Schema as JSON text, so that it can key a cache; empty if not recorded."""
    output_schema: str = ""
    needs_approval: bool = False
    """The framework asks a person before each call."""


class Offer(Struct, gc=False):
    """The tools a model request offered. Equal offers are one shared object."""

    tools: dict[str, ToolDefinition]
    complete: bool = True
    """False if the list may have been cut short, so that absence from it proves nothing."""


class Error(Struct, gc=False):
    """An error that the instrumentation flagged: an ERROR status, an exception event or an error flag on a result."""

    type: str = ""
    message: str = ""
    stacktrace: str = ""


class UpstreamRequest(Struct, gc=False):
    """A request that the tool made to a dependency (HTTP, RPC or database)."""

    span_id: str
    host: str = ""
    status_code: int = 0
    """The HTTP status; 0 if there was no HTTP answer."""
    error: Error | None = None
    target: str = ""
    """The URL or operation, which tells a retry from another request."""
    start_ns: int = 0
    end_ns: int = 0


class Decision(Struct, gc=False):
    span_id: str
    time_ns: int
    candidates: list[str]
    query: str = ""
    report: str = ""
    rules_evaluated: list[str] = []
    rules_fired: list[str] = []
    blocked: list[str] = []
    experiment: str = ""
    variant: str = ""
    deployment: Deployment = Deployment()
    risk_features: list[float] = []


class Call(Struct, gc=False):
    call_key: str
    tool: str
    time_ns: int
    """Always the start or the end of one of the trace's spans, because recomputing looks for old rows there."""
    call_id: str = ""
    span_id: str = ""
    """The outermost span of the execution; empty if no span recorded one."""
    model_span_id: str = ""
    turn: int = 0
    """Calls that the model made in one reply share a turn."""
    duration_ms: float | None = None
    arguments: str | None = None
    """As the model sent them, out of the framework's wrappers: JSON text, or the raw text if malformed."""
    arguments_exact: bool = True
    """False if the recording lost or cut something, so that validating them proves nothing."""
    arguments_rejected: bool = False
    """The framework recorded that it could not parse the arguments."""
    result: str | None = None
    """What the tool returned or was fed back to the model, out of the framework's wrappers; None if not recorded."""
    result_cut: bool = False
    ended: bool = False
    """An execution span or a fed-back result shows that the call came to an end."""
    errors: tuple[Error, ...] = ()
    """Flagged errors of the call's spans, outermost first."""
    upstream: tuple[UpstreamRequest, ...] = ()
    offer: Offer | None = None
    definition: ToolDefinition | None = None
    decision: Decision | None = None
    query: str = ""
    """The user's latest message before the call."""
    user_id: str = ""
    session_id: str = ""
    dimensions: dict[str, str] = {}
    attributes: dict[str, Any] = {}
    """The execution span's attributes."""
    feedback: str | None = None
    """What was fed back to the model, where that was recorded and differs from `result`."""
    former_keys: tuple[str, ...] = ()
    """Other keys that this call may have had before all of its spans arrived."""
    input_token_share: float = 0.0
    output_token_share: float = 0.0
    cost_share: float | None = None
    """Its share of the model turn that asked for it, in tokens and in US dollars."""
    approval: str = ""
    """`pending`, `approved`, `edited` or `denied`, where the spans' structure shows it."""
    unanswered: bool = False
    """The run ended cleanly without the call's result, though nothing says that a person was asked."""
    answered_in: str = ""
    """The later trace of the session that recorded how the call ended. `span_id` is then one of its spans."""

    @property
    def deployment(self) -> Deployment:
        return Deployment.of(self.dimensions)


class ModelError(Struct, gc=False):
    """Why the model gave no reply to a trace's last request."""

    kind: ModelErrorKind
    message: str
    span_id: str
    dimensions: dict[str, str]


class Trace(Struct, gc=False):
    trace_id: str
    calls: list[Call]
    """In the order the model made them."""
    decisions: list[Decision] = []
    user_id: str = ""
    session_id: str = ""
    task_success: bool | None = None
    expected_tool: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    deployment: Deployment = Deployment()
    """That of its root span. Its calls and decisions may be in others."""
    earlier_results: Sequence[Call] = ()
    """What its first request's history says of calls that none of its spans record."""
    model_error: ModelError | None = None
    query: str = ""
    """The user's request, read only for a turn of a session that made no call."""


class MessageCall(Struct, gc=False):
    call_id: str
    tool: str
    arguments: str | None = None


class Message(Struct, gc=False):
    """One message of a trace's conversation."""

    role: str
    """`system`, `user`, `assistant` or `tool`."""
    text: str
    span_id: str
    tool_calls: list[MessageCall] = []
    call_id: str = ""
    """In a message of role `tool`, this and the field `tool` name the call that it answers."""
    tool: str = ""
    with_history: bool = False
    """Its request repeated the one before, so the requests hold all that the model was told."""


class SpanSummary(Struct, gc=False):
    kind: str
    """`agent`, `model`, `tool`, `http`, `routing` or `other`."""
    input_tokens: int = 0
    output_tokens: int = 0


class Feedback(Struct, gc=False):
    trace_id: str
    task_success: bool | None = None
    expected_tool: str | None = None
    call_key: str | None = None
    score: float | None = None
    subtask: str | None = None


class Verdict(Struct, gc=False):
    outcome: str
    layer: str | None
    fault_type: str | None
    rule: str | None
    basis: str | None


class Likeness(Struct, frozen=True, gc=False):
    """The calls of one tool in one service whose error or result has a template."""

    service: str
    tool: str
    template: str
    pattern: str = ""
    """For a result's template, the RE2 pattern of the results that have it."""


class Correction(Struct, gc=False):
    """A person's verdict on one call, which outranks every rule."""

    trace_id: str
    call_key: str
    outcome: str
    layer: str | None = None
    fault_type: str | None = None
    expected_tool: str | None = None
    note: str = ""
    tool: str = ""
    deployment: Deployment = Deployment()
    original: Verdict | None = None
    like: Likeness | None = None
    """The other calls that it covers, which makes it a lesson."""


Lessons = Mapping[str, Sequence[Correction]]
"""By tool, newest first."""
CORRECTED, TAUGHT = "correction", "taught"
"""The `rule` of a call that has its own correction, and of one that a lesson covers."""
