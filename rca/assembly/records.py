"""The neutral records that dialects write and the assembler joins."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol

from msgspec import Struct

from rca.model.calls import Error, Offer, ToolDefinition
from rca.model.spans import Span

Role = Literal["agent", "model", "tool", "http", "other"]


class RequestedCall(Struct, gc=False):
    call_id: str
    tool: str
    arguments: str | None = None
    exact: bool = True
    rejected: bool = False
    """The framework could not parse the arguments."""
    by_provider: bool = False
    """The model's provider runs or defines the tool, so the request need not have listed it by name."""


class Result(Struct, gc=False):
    """What a tool returned, or what was fed back to the model."""

    text: str | None
    error: Error | None = None
    call_id: str = ""
    tool: str = ""
    cut: bool = False
    whole_turn: bool = False
    """The text reports on every call of a turn at once."""


class Entry(Struct, gc=False):
    """One message, whichever provider's form it came in."""

    role: str
    text: str = ""
    calls: list[RequestedCall] = []
    results: list[Result] = []


class Exchange(Struct, gc=False):
    """One request to a model and its reply.

    Messages are kept as recorded, for `messages.read_entry`: every request repeats the history, and only its end is
    ever read.
    """

    inputs: Sequence[Any] = ()
    outputs: Sequence[Any] = ()
    instructions: Any = None
    offer: Offer | None = None
    unparsed: tuple[RequestedCall, ...] = ()
    """Calls that the framework left out of the reply because it could not parse them."""
    inputs_cut: bool = False
    tools_carry_ids: bool = True
    """False where this instrumentation's tool spans lack the model's call id."""


class Execution(Struct, gc=False):
    """One span's record of a tool's execution."""

    tool: str = ""
    call_id: str = ""
    arguments: str | None = None
    exact: bool = True
    rejected: bool = False
    result: Result | None = None
    error: Error | None = None
    """An error flagged by the convention's own attributes, beside the span's status and events."""
    definition: ToolDefinition | None = None
    over_mcp: bool = False
    tools_carry_ids: bool = True
    is_phase: bool = False
    """The span records one phase of the tool span above it, and does not name the tool."""


class Dialect(Protocol):
    """A span may speak several dialects. Each, in turn, fills in what those before it left empty."""

    MARKERS: tuple[str, ...]
    """A span speaks the dialect if one of its attribute names starts with one of these."""

    def role(self, span: Span) -> Role | None:
        """What the span records, or None if this convention does not say."""

    def read_model(self, span: Span, parent: Span | None, exchange: Exchange) -> None: ...

    def read_tool(self, span: Span, execution: Execution) -> None: ...
