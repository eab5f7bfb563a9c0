"""The thresholds and the evidence of schema drift, and how the evidence reads."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, ClassVar

from msgspec import Meta, Struct

from rca.detectors.protocol import Count, Share, Thresholds
from rca.model.findings import Evidence, Translate, labelled

NAME = "schema_drift"


class DriftThresholds(Thresholds, frozen=True):
    consecutive: Count = 10
    partial_responses: Count = 30
    partial_share: Share = 0.05
    partial_minutes: Annotated[int, Meta(ge=1, le=1440)] = 60
    min_history: Count = 20
    recovery_responses: Count = 20
    samples: Annotated[int, Meta(ge=1, le=1000)] = 100
    ignore: tuple[Annotated[str, Meta(pattern="^/")], ...] = ()


class FieldChange(Struct, frozen=True):
    kind: str
    path: str
    field: str
    breaking: bool
    first_seen: datetime

    def description(self) -> str:
        raise NotImplementedError

    def identity(self) -> tuple[str, str]:
        """Equal for two reports of one change, whatever their counts and times."""
        return self.path, self.description()


class InputFieldChange(FieldChange, frozen=True):
    detail: str

    def description(self) -> str:
        return self.detail


class OutputFieldChange(FieldChange, frozen=True):
    expected: tuple[str, ...]
    observed: tuple[str, ...]
    trigger: str
    responses: int
    share: float
    last_seen: datetime

    def description(self) -> str:
        if self.kind == "type_changed":
            return f"type changed from {' or '.join(self.expected)} to {' or '.join(self.observed)}"
        return self.kind

    def identity(self) -> tuple[str, str]:
        return self.path, self.observed[-1].replace("integer", "number") if self.kind == "type_changed" else self.kind


class _Drift(Evidence, frozen=True, tag_field="side"):
    ticket_kind: ClassVar[str] = "definition_change"
    next_step: ClassVar[str] = "Check the callers that use these fields."
    short_summary: ClassVar[str]

    first_seen: datetime
    breaking: bool
    fields: list[str]
    changes: Sequence[FieldChange]

    def is_breaking(self) -> bool:
        return self.breaking

    def extent(self) -> tuple[list[str], list[str], bool]:
        return sorted(self.fields), [], self.breaking

    def facts(self) -> dict[str, str]:
        return labelled(breaking=self.breaking)

    def sections(self) -> dict[str, list[str]]:
        return {"Changes": [f"{it.path}: {it.description()}{' (breaking)' * it.breaking}" for it in self.changes]}

    def summary_in(self, language: str, translate: Translate, subject: str) -> str:
        return translate(self.short_summary, tool=subject, fields=", ".join(self.fields[:5]))


class InputDrift(_Drift, frozen=True, tag="input"):
    short_summary: ClassVar[str] = "The input schema of {tool} changed: {fields}."

    changes: list[InputFieldChange]
    compatibility: str
    before: Any
    after: Any
    patch: list[dict[str, Any]]


class OutputDrift(_Drift, frozen=True, tag="output"):
    short_summary: ClassVar[str] = "The results of {tool} changed shape: {fields}."

    changes: list[OutputFieldChange]
    baseline: str
    """`declared` if the responses were compared with a schema, and `learned` if with earlier responses."""


def list_some(phrases: list[str]) -> str:
    return ", ".join(phrases[:3]) + (f" and {len(phrases) - 3} more" if len(phrases) > 3 else "")


def title_of(tool: str, changes: Sequence[OutputFieldChange]) -> str:
    return f"The responses of {tool} changed: {phrases(changes)}"


def phrases(changes: Sequence[OutputFieldChange]) -> str:
    return list_some([_phrase(change) for change in changes])


def _phrase(change: OutputFieldChange) -> str:
    if change.kind == "type_changed":
        return f"{change.field} went from {' or '.join(change.expected)} to {change.observed[-1]}"
    return f"{change.field} {'is new' if change.kind == 'added' else 'is gone'}"
