"""The assembler's working records, and how two records of a call are compared."""

import re
from functools import lru_cache
from typing import Any

from msgspec import Struct, field

from rca.assembly.content.values import parse
from rca.assembly.records import Entry, Exchange, Execution, RequestedCall, Result
from rca.assembly.tree import Node
from rca.model.calls import Error, UpstreamRequest
from rca.model.sessions import Pause
from rca.model.spans import Span

_MOST_VALUES = 200


class Turn(Struct, gc=False, eq=False):
    """One request to a model, however many spans record it."""

    node: Node
    exchange: Exchange
    replies: list[Entry]
    requests: list[RequestedCall]
    first_ended: str
    """The id of whichever of its spans ended first, which is the one that arrives first."""
    number: int = 0
    query: str = ""
    opens_with_results: bool = False
    metered: Node | None = None
    """Another of its spans that has its usage, if `node` has none."""


class JoinedExecution(Execution, gc=False, eq=False):
    """One execution of a tool, with what all the spans that record it say together."""

    nodes: list[Node] = field(default_factory=list)
    """Outermost first."""
    errors: list[Error] = field(default_factory=list)
    upstream: list[UpstreamRequest] = field(default_factory=list)

    @property
    def span(self) -> Span:
        return self.nodes[0].span


class Draft(Struct, gc=False, eq=False):
    """A call being put together from the model's request, an execution, or both."""

    turn: Turn | None
    request: RequestedCall | None
    execution: JoinedExecution | None = None
    fed_back: Result | None = None
    """The result as it was given back to the model."""
    fed_back_ns: int = 0
    """When the request that carried `fed_back` began; 0 if there was none."""
    earlier_attempts: tuple[JoinedExecution, ...] = ()
    """Attempts that the framework repeated under the same call id."""
    errors: tuple[Error, ...] = ()
    upstream: tuple[UpstreamRequest, ...] = ()
    """With `errors`, evidence from the spans around a call that has none of its own."""
    resumed: Pause = ""
    """The pause that came before `execution` in this trace."""
    query: str = ""
    """For a call of an earlier trace, the user's message before it in the history."""

    @property
    def tool_nodes(self) -> list[Node]:
        return self.execution.nodes if self.execution else []


@lru_cache(maxsize=4096)
def plain_name(tool: str) -> str:
    """Frameworks rewrite a tool's name to suit the model's API: `Get Weather` is offered as `get_weather`."""
    return re.sub(r"[\W_]", "", tool).lower()


def argument_values(arguments: str | None) -> tuple[str, ...]:
    """The arguments' scalar values, which survive lost keys, reordering and coercion between text and numbers."""
    if not arguments:
        return ()
    parsed = parse(arguments)
    pending: list[Any] = [arguments if parsed is None else parsed]
    values: list[str] = []
    while pending and len(values) < _MOST_VALUES:
        value = pending.pop()
        if type(value) is dict:
            pending.extend(value[key] for key in sorted(value))
        elif type(value) is list:
            pending.extend(value)
        elif value is not None:
            values.append(str(int(value) if type(value) is float and value.is_integer() else value))
    return tuple(sorted(values))


def same_arguments(one: str | None, other: str | None) -> bool:
    if one is None or other is None:
        return False
    return one == other or ((parsed := parse(one)) is not None and parsed == parse(other))
