"""The evidence that every incident has, and how it reads in a ticket."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from msgspec import Struct, field

from rca.analysis.changes import Change
from rca.analysis.explanation import ErrorTemplate
from rca.analysis.heatmap.cells import Heatmap, ScopedCohort
from rca.masking import mask_personal
from rca.model.deployment import Deployment
from rca.model.findings import Evidence, Translate, labelled
from rca.model.time import rfc3339
from rca.storage.selection import Selection
from rca.storage.sql import Sql, joined


class Baseline(Struct, frozen=True, omit_defaults=True):
    """A tool's figures from before the onset. They are stored so that a long incident never becomes the norm."""

    rate: float
    """The share of calls that were bad."""
    calls: int
    p50_ms: float | None = None
    p95_ms: float | None = None
    slow_ms: float | None = None
    """In a latency regression, a call is bad when it takes this long. Otherwise a call is bad when it fails."""


class ToolFigures(Struct, frozen=True):
    """One tool's calls since its own onset."""

    onset: datetime
    calls: int
    bad_calls: int
    baseline: Baseline


class IncidentPart(Struct, frozen=True):
    tool: str
    deployment: Deployment
    figures: ToolFigures
    bystander: bool = False
    """It has the incident's host or error but no rise of its own, so it does not keep the incident open."""


def of_parts(parts: Iterable[IncidentPart]) -> Sql:
    """The condition for the calls of these tools, each in its own deployment."""
    tools_in: dict[Deployment, list[str]] = {}
    for part in parts:
        tools_in.setdefault(part.deployment, []).append(part.tool)
    return joined(" OR ", (Selection(where=at.where, tools=tuple(names)).condition() for at, names in tools_in.items()))


class Explained(Struct, frozen=True):
    """How an incident stood when it was last explained."""

    calls: int
    bad_calls: int
    main_class: int


class IncidentEvidence(Evidence, frozen=True, kw_only=True):
    verdict: str
    verdict_zh: str
    tools: list[str]
    """The tool with the most bad calls comes first."""
    upstream: str | None
    onset: datetime
    start: datetime = field(name="from")
    end: datetime = field(name="to")
    calls: int
    users: int
    layer: str | None
    fault_type: str | None
    changes: list[Change]
    errors: list[ErrorTemplate]
    heatmap: Heatmap
    """It counts the bad calls as failures, also where they are slow calls."""
    cohorts: list[ScopedCohort]
    by_tool: dict[str, ToolFigures]
    """Each tool's figures in the deployment where it is worst."""
    parts: list[IncidentPart] = field(default_factory=list)
    """Each tool in each deployment, worst first. An incident stored by version 0.1.0 has none."""
    shared_error: str | None = None
    """The error template that joins the tools, where no host does."""
    model_faults: ToolFigures | None = None
    """Where the model's mistakes join the tools, their figures over all of the deployment's calls."""
    explained: Explained | None = None
    as_of: datetime | None = None
    """The sentence and the counts are of the calls that were stored before this time."""
    usual_rate: float | None = None
    usual_fault_rate: float | None = None
    """The sentence's baselines, of all bad calls and of its fault, unless it tells of only some of the calls."""

    def parts_in(self, deployments: Sequence[Deployment]) -> list[IncidentPart]:
        """The parts, given the finding's deployments."""
        return self.parts or [IncidentPart(tool, at, self.by_tool[tool]) for tool in self.tools for at in deployments]

    def affected_tools(self) -> list[str]:
        return self.tools

    def affected_cohorts(self) -> list[dict[str, str]]:
        # A group that always failed more is not the extent of this incident, and must not confine its remedy.
        cohorts = [cohort for cohort in self.cohorts if cohort.new is not False]
        in_cohorts = sum(cohort.failures for cohort in cohorts)
        return [cohort.where for cohort in cohorts] if 2 * in_cohorts >= self.heatmap.failures else []

    def facts(self) -> dict[str, str]:
        return labelled(onset=self.onset, upstream=self.upstream, tools=self.tools, calls=self.calls, users=self.users)

    def sections(self) -> dict[str, list[str]]:
        return {
            "What changed near the onset": [_change_line(change) for change in self.changes],
            "Cohorts": [_cohort_line(cohort) for cohort in self.cohorts],
            "Faults": [f"{cell.layer} / {cell.fault_type} / {cell.scope}: {cell.count}" for cell in self.heatmap.cells],
        }

    def summary_in(self, language: str, translate: Translate, subject: str) -> str | None:
        return self.verdict_zh if language == "zh" else None


def _change_line(change: Change) -> str:
    before = f" (was {change.previous})" if change.previous else ""
    return f"{rfc3339(change.time)}: {change.kind} {change.value}{before}"


def _cohort_line(cohort: ScopedCohort) -> str:
    where = ", ".join(f"{name}={value}" for name, value in mask_personal(cohort.where).items())
    note = " (not new)" if cohort.new is False else ""
    return f"{where or 'everyone'}: {cohort.failures} of {cohort.rated_calls} calls{note}"
