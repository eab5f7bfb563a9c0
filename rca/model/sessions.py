"""What a trace leaves for the other traces of its session, and what it is given by them."""

from hashlib import blake2b
from typing import Literal

from msgspec import Struct, json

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


class LooseEndRow(Struct, gc=False):
    """A row of `loose_ends`. One with only its ids takes the place of a row that no longer holds."""

    session_id: str
    trace_id: str
    time_ns: int = 0
    environment: str = ""
    awaits: bool = False
    answers: bool = False
    linked: str = ""
    """A digest of the links that the trace's calls were computed with; empty if there were none."""
    failures: str = ""
    """As JSON, the failures that a later trace could make up for."""
    version: int = 0
    ends: str = ""
    """The trace's `LooseEnds` as JSON. It can be large, so only `load_ends` reads it."""


def digest_of(links: Links | None) -> str:
    if links is None or links == Links():
        return ""
    return blake2b(json.encode(links), digest_size=8).hexdigest()
