"""What detectors report, and what they are told of the findings that are still open."""

import json
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any, ClassVar, Generic, Literal, TypeVar

from msgspec import Struct
from msgspec.structs import asdict

from rca.model.deployment import Deployment
from rca.model.time import rfc3339

MAX_LISTED = 30
"""A ticket shows this many items of any list."""

Severity = Literal["critical", "warning", "info"]

Translate = Callable[..., str]
"""Takes English text with `{placeholders}` and their values, and returns it in the reader's language."""


class Evidence(Struct, frozen=True):
    """What a detector found. Each detector has a subclass, which adds the fields and overrides what it needs to.

    The fields are stored with the finding and served by the API, so a field that is added later needs a default.
    """

    ticket_kind: ClassVar[str] = "incident"
    next_step: ClassVar[str] = ""
    """The advice that ends a ticket."""

    def affected_tools(self) -> list[str]:
        """The tools involved, for a finding that can be about more than its subject."""
        return []

    def subjects(self, subject: str) -> list[str]:
        """The finding's own subject, and then the other affected tools."""
        return list(dict.fromkeys([subject, *self.affected_tools()]))

    def affected_cohorts(self) -> list[dict[str, str]]:
        """The attribute values of the groups that have most of the trouble. An empty list means everyone."""
        return []

    def rival_tools(self) -> list[str]:
        """The tools that an experiment should compare the subject with."""
        return []

    def is_breaking(self) -> bool | None:
        """Whether the change can break callers, or None for a finding that is not about a change."""
        return None

    def severity(self) -> Severity:
        """How urgent the finding is in production."""
        return "info" if self.is_breaking() is False else "warning"

    def extent(self) -> tuple[list[str], list[str], bool | None]:
        """The affected fields and tools, and `is_breaking`. People are told again only when this changes."""
        return [], sorted(self.affected_tools()), self.is_breaking()

    def facts(self) -> dict[str, str]:
        """The labelled values that a ticket lists. By default these are all the fields that hold a single value."""
        single = str | int | float | datetime
        return labelled(**{name: value for name, value in asdict(self).items() if isinstance(value, single)})

    def sections(self) -> dict[str, list[str]]:
        """The lists that a ticket shows under the facts, by heading."""
        return {}

    def summary_in(self, language: str, translate: Translate, subject: str) -> str | None:
        """The summary for a page that is not in English. With None, the page shows the English one."""
        return None


EvidenceT = TypeVar("EvidenceT", bound=Evidence)


def labelled(**values: object) -> dict[str, str]:
    """Turns `last_fired=time` into `{"Last fired": "2026-03-01T14:00:00Z"}`, and leaves out values that are None."""
    return {name.replace("_", " ").capitalize(): _text(value) for name, value in values.items() if value is not None}


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(value[:MAX_LISTED])
    return rfc3339(value) if isinstance(value, datetime) else str(value)


class SchemaSuggestion(Struct, frozen=True):
    """An output schema that accepts what a tool now returns, or an input schema that stops its bad calls."""

    samples: list[Any]
    """The latest responses, newest first, with personal data masked."""
    proposed_schema: dict[str, Any]
    patch: list[dict[str, Any]]
    """RFC 6902, from `current_schema` to `proposed_schema`."""
    current_schema: dict[str, Any]
    """The declared schema, or else the one learned from the responses before the change."""
    sample_traces: list[str] = []
    """The id of the trace that each of `samples` came from, so that one user's samples can be erased."""
    still_refused: int = 0
    """How many of the latest responses break the proposed schema in some way that is not a reported change."""
    registered_schema: dict[str, Any] | None = None
    """The contract's schema when this was proposed. Accepting must not overwrite a newer one."""
    side: str = "output"
    """Which of the contract's schemas it is for: `input` or `output`."""


def key_of(fingerprint: str, deployments: Sequence[Deployment]) -> str:
    first = min(deployments)
    return fingerprint if first == Deployment() else json.dumps([fingerprint, first.service, first.environment])


class Report(Struct, frozen=True):
    """A detector's statement that something is wrong as of the time it was run for."""

    detector: str
    fingerprint: str
    """In one deployment, reports with the same fingerprint are one finding. It holds names, never counts or times."""
    subject: str
    """The tool's or the rule's name."""
    title: str
    summary: str
    first_seen: datetime
    last_seen: datetime
    """The time of the newest evidence. A resolved finding reopens only when this moves forward."""
    evidence: Evidence
    suggestion: SchemaSuggestion | None = None
    deployments: tuple[Deployment, ...] = (Deployment(),)
    common_cause: bool = False
    """True for trouble such as an upstream's, which is one finding for all services: one in production, one outside."""

    @property
    def key(self) -> str:
        return key_of(self.fingerprint, self.deployments)


class OpenFinding(Struct, Generic[EvidenceT], frozen=True):
    """A finding that is not resolved, with the evidence of its latest report."""

    detector: str
    fingerprint: str
    subject: str
    evidence: EvidenceT
    deployments: tuple[Deployment, ...] = (Deployment(),)

    @property
    def key(self) -> str:
        """What tells it from the other open findings."""
        return key_of(self.fingerprint, self.deployments)


def open_in(findings: Iterable[OpenFinding[EvidenceT]]) -> dict[tuple[Deployment, str], OpenFinding[EvidenceT]]:
    """The findings by deployment and fingerprint."""
    return {(deployment, found.fingerprint): found for found in findings for deployment in found.deployments}


class Detection(Struct):
    """The result of one detector's run. An open finding that is in neither list stays as it is."""

    reports: list[Report] = []
    recovered: list[str] = []
    """The keys of the open findings that the data shows to be over."""
