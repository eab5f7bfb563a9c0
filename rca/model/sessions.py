"""What a trace leaves for the other traces of its session, and what it is given by them."""

from typing import Literal

from msgspec import Struct

from rca.model.calls import Call

Pause = Literal["", "deferred", "paused", "asked"]
"""Why a call waits: the client runs it, the run stopped for a reason that is not recorded, or a person was asked."""
Choice = Literal["", "approved", "denied", "responded"]
"""What the person did. One who responds gives the call's result in the tool's place."""


class OpenCall(Struct, omit_defaults=True):
    """A call whose result had not reached the model when its trace ended."""

    call_key: str
    call_id: str
    tool: str
    arguments: str | None = None
    query: str = ""
    pause: Pause = ""
    ran: bool = False
    """The trace recorded how the call ended."""


class Answer(Struct, omit_defaults=True):
    """What a trace records of a call that no model asked for in it."""

    call: Call
    """Its key is empty if only the history has it, and its trace therefore does not list it."""
    trace_id: str = ""
    fed_back: bool = False
    pause: Pause = ""
    """Set if the call only paused again."""
    choice: Choice = ""


class LooseEnds(Struct, omit_defaults=True):
    open_calls: list[OpenCall] = []
    answers: list[Answer] = []
    choices: list[Choice] = []
    """Those that name no call. They are in the order in which the person was asked."""


class Links(Struct, omit_defaults=True):
    """All that a trace's calls take from the other traces of its session."""

    answers: dict[str, list[Answer]] = {}
    """By the key of the open call, oldest first."""
    listed_earlier: list[str] = []
    """The keys of calls that belong to the trace where the model asked for them."""
    query: str = ""
    """That of the turn which this trace resumes."""
