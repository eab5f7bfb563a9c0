"""A change that the calls imply for a problem."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct


class Sentence(Struct, frozen=True):
    """English with `{placeholders}`, and their values, so that a page can translate it."""

    text: str
    values: dict[str, str] = {}


class DescribedTool(Struct, frozen=True):
    name: str
    description: str


class PatchTest(Struct, frozen=True):
    """What a patch would have done to the recorded calls. It rejects none of the good ones."""

    stopped: int
    failed: int
    good: int
    unreadable: int
    """The further calls that succeeded, whose arguments were not recorded whole."""


class Fix(Struct, frozen=True, kw_only=True):
    kind: str
    summary: str
    patch: list[dict[str, Any]] | None = None
    """An RFC 6902 patch of `input_schema`, where that is the fix."""
    input_schema: dict[str, Any] | None = None
    proposed_schema: dict[str, Any] | None = None
    schema_source: Literal["registered", "offered", "none"] | None = None
    test: PatchTest | None = None
    tools: Sequence[DescribedTool] = ()
    """The tools to read side by side."""
    sentences: Sequence[Sentence] = ()
    """The parts of `summary`."""
