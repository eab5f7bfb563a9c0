"""Opens an incident for a rise in bad calls, follows it to its end, and joins the tools that share a cause."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, ClassVar, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from rca.analysis.explanation import Explanation, explain
from rca.analysis.heatmap.cells import Heatmap, heatmap
from rca.analysis.sentence import sentence
from rca.detectors.days import Counts
from rca.detectors.incidents.change_points import RiseThresholds, find_end, is_calm
from rca.detectors.incidents.evidence import Baseline, Explained, IncidentEvidence, IncidentPart, ToolFigures, of_parts
from rca.detectors.incidents.series import Series
from rca.detectors.incidents.shared_errors import error_key
from rca.detectors.protocol import Window
from rca.model.deployment import Deployment
from rca.model.findings import Detection, OpenFinding, Report
from rca.model.time import nanoseconds, time_of
from rca.storage.selection import Selection
from rca.storage.sql import Sql, sql

MIN_LEAD_IN = timedelta(hours=1)
"""An explanation also reads at least this much of the time before the rise."""
MIN_BASELINE = timedelta(days=1)
GROWTH_TO_EXPLAIN = 1.1
"""An incident is explained again when its counts have grown by this factor, or at all after `EXPLAIN_WITHIN`."""
EXPLAIN_WITHIN = timedelta(minutes=10)

RiseThresholdsT = TypeVar("RiseThresholdsT", bound=RiseThresholds)


class AffectedTool(Struct, frozen=True):
    """One tool's part in an incident."""

    name: str
    series: Series
    figures: ToolFigures
    last_seen: datetime
    bystander: bool = False

    @property
    def excess(self) -> float:
        """Its bad calls beyond the usual."""
        return self.figures.bad_calls - self.figures.calls * self.figures.baseline.rate


class Cause(Struct, frozen=True):
    """What makes the rises of several tools, or in several deployments, one finding."""

    fingerprint: str
    place: str
    upstream: str | None = None

    @classmethod
    def of(
        cls, fingerprint: str, deployments: Sequence[Deployment], common: bool = False, upstream: str | None = None
    ) -> "Cause":
        """A common cause is one incident for all services, but trials are kept out of production's."""
        if common or upstream:
            return cls(fingerprint, "production" if any(at.is_production for at in deployments) else "trial", upstream)
        return cls(fingerprint, repr(min(deployments)))

    @classmethod
    def behind(cls, finding: OpenFinding[IncidentEvidence]) -> "Cause":
        evidence = finding.evidence
        return cls.of(finding.fingerprint, finding.deployments, evidence.shared_error is not None, evidence.upstream)


class Outbreak(Struct):
    """An incident as one run sees it."""

    tools: list[AffectedTool] = []
    shared_error: str | None = None
    model_faults: ToolFigures | None = None


class IncidentTracker(ABC, Generic[RiseThresholdsT]):
    """One run of a detector of incidents. A subclass says which calls are bad, and words the finding."""

    name: ClassVar[str]

    def __init__(self, window: Window[RiseThresholdsT], open_findings: Sequence[OpenFinding[IncidentEvidence]]) -> None:
        self.window = window
        self.open = {Cause.behind(finding): finding for finding in open_findings}

    @abstractmethod
    def all_series(self) -> Iterable[Series]: ...

    @abstractmethod
    def find_onset(self, series: Series) -> tuple[datetime, Baseline] | None: ...

    @abstractmethod
    def bad_calls(self, series: Series, baseline: Baseline) -> Counts: ...

    @abstractmethod
    def upstream(self, tool: AffectedTool) -> str | None:
        """The host behind most of the tool's bad calls, if there is one."""

    @abstractmethod
    def describe(self, tools: list[AffectedTool], shared: IncidentEvidence) -> tuple[str, IncidentEvidence]:
        """The title, and the evidence with this detector's own fields added. The worst tool comes first."""

    def shared_error(self, tool: AffectedTool) -> str | None:
        """The error behind most of the tool's bad calls, if other tools have it too."""
        return None

    def main_class(self, tools: list[AffectedTool]) -> int:
        """A number for what kind of bad calls the tools mostly have. When it changes, they are explained again."""
        return 0

    def regroup(self, all_series: list[Series], incidents: dict[Cause, Outbreak], over: set[str]) -> None:
        """Adds what shows only in several tools together. `over` holds the keys of the findings that have ended."""

    @classmethod
    def detect(
        cls, window: Window[RiseThresholdsT], open_findings: Sequence[OpenFinding[IncidentEvidence]]
    ) -> Detection:
        tracker = cls(window, open_findings)
        followed = {
            (part.deployment, part.tool): (finding, part.figures)
            for finding in open_findings
            if finding.evidence.model_faults is None
            for part in finding.evidence.parts_in(finding.deployments)
            if not part.bystander
        }
        all_series = list(tracker.all_series())
        deployment_counts = Counter(series.tool for series in all_series)
        incidents: dict[Cause, Outbreak] = {}
        over: set[str] = set()
        for series in all_series:
            finding, known = followed.get((series.deployment, series.tool), (None, None))
            if finding and known and tracker._is_cured(series, known):
                over.add(finding.key)
                continue
            if not series.tool or series.is_silent(window.now_ns):
                continue
            rise, enabled = None, window.thresholds.of(series.tool).enabled
            if finding and known:
                if nanoseconds(known.onset) > series.times[-1]:
                    continue
                if not enabled or tracker._has_ended(series, known):
                    over.add(finding.key)
                elif finding.evidence.parts or deployment_counts[series.tool] == 1:
                    rise = known.onset, known.baseline
                else:
                    # The stored baseline mixes several deployments, so this one's own is better if it can be found.
                    rise = tracker.find_onset(series) or (known.onset, known.baseline)
            if enabled and (rise := rise or tracker.find_onset(series)):
                tool = tracker.measure(series, *rise)
                cause, error = tracker._cause_of(tool, finding)
                incidents.setdefault(cause, Outbreak(shared_error=error)).tools.append(tool)
        tracker.regroup(all_series, incidents, over)
        reports = []
        for cause in sorted(incidents, key=lambda cause: (cause.fingerprint, cause.place)):
            finding = tracker.open.get(cause)
            reports.append(tracker._report(cause, incidents[cause], finding))
            over -= {finding.key} if finding else set()
        return Detection(reports, sorted(over))

    def calls_since(self, start: datetime, series: Series) -> Selection:
        return self.window.since(start, series.tool or None).within(series.deployment)

    def _cause_of(self, tool: AffectedTool, finding: OpenFinding[IncidentEvidence] | None) -> tuple[Cause, str | None]:
        """The incident that the tool belongs to, and its shared error."""
        if finding:
            return Cause.behind(finding), finding.evidence.shared_error
        here = [tool.series.deployment]
        if upstream := self.upstream(tool):
            return Cause.of(f"{self.name}:upstream:{upstream}", here, upstream=upstream), None
        if error := self.shared_error(tool):
            return self.error_cause(error, tool.series.deployment), error
        return Cause.of(f"{self.name}:tool:{tool.name}", here), None

    def error_cause(self, error: str, deployment: Deployment) -> Cause:
        return Cause.of(f"{self.name}:error:{error_key(error)}", [deployment], common=True)

    def commonest(self, tool: AffectedTool, value: str | Sql, bad: str | Sql, of_calls: float) -> str | None:
        """The commonest `value` among the tool's `bad` calls since its onset, if it has over half of `of_calls`."""
        calls = self.calls_since(tool.figures.onset, tool.series).only(bad).only("$value != ''", value=sql(value))
        rows = self.window.engine.rows(*calls.select("count() AS bad", by=[value], then="ORDER BY bad DESC, 1 LIMIT 1"))
        return str(rows[0][0]) if rows and 2 * rows[0][1] > of_calls else None

    def _is_cured(self, series: Series, known: ToolFigures) -> bool:
        """Whether its calls were judged again and are no longer bad. That needs no wait, and no further call."""
        part, limits = series.since(known.onset), self.window.thresholds.of(series.tool)
        calls, bad = int(series.counts[part].sum()), int(self.bad_calls(series, known.baseline)[part].sum())
        if not calls or calls < known.calls or bad >= max(known.bad_calls, 1):
            return False
        return bad < limits.min_bad_calls or bool(is_calm(bad / calls, known.baseline.rate, limits))

    def _has_ended(self, series: Series, known: ToolFigures) -> bool:
        part, limits = series.since(known.onset), self.window.thresholds.of(series.tool)
        calls, bad = series.counts[part].sum(axis=1), self.bad_calls(series, known.baseline)[part]
        return find_end(series.times[part], calls, bad, known.baseline.rate, limits, self.window.now_ns) is not None

    def measure(self, series: Series, onset: datetime, baseline: Baseline) -> AffectedTool:
        part = series.since(onset)
        bad = self.bad_calls(series, baseline)[part]
        figures = ToolFigures(onset, int(series.counts[part].sum()), int(bad.sum()), baseline)
        last_seen_ns = series.times[part][bad > 0].max(initial=nanoseconds(onset))
        return AffectedTool(series.tool, series, figures, time_of(last_seen_ns))

    def _report(self, cause: Cause, incident: Outbreak, finding: OpenFinding[IncidentEvidence] | None) -> Report:
        tools = sorted(incident.tools, key=lambda tool: (-tool.figures.bad_calls, tool.name, tool.series.deployment))
        parts = [IncidentPart(tool.name, tool.series.deployment, tool.figures, tool.bystander) for tool in tools]
        calls, bad_calls = sum(part.figures.calls for part in parts), sum(part.figures.bad_calls for part in parts)
        state = Explained(calls, bad_calls, self.main_class(tools))
        if finding and _still_holds(finding.evidence, parts, state, self.window.now):
            told = {name: getattr(finding.evidence, name) for name in IncidentEvidence.__struct_fields__}
        else:
            told = _explanation_fields(self.window, parts) | {"explained": state}
        current: dict[str, Any] = {
            "tools": list(dict.fromkeys(tool.name for tool in tools)),
            "upstream": cause.upstream,
            "end": self.window.now,
            "by_tool": {tool.name: tool.figures for tool in reversed(tools)},
            "parts": parts,
            "shared_error": incident.shared_error,
            "model_faults": incident.model_faults,
        }
        title, evidence = self.describe(tools, IncidentEvidence(**told | current))
        return Report(
            detector=self.name,
            fingerprint=cause.fingerprint,
            subject=finding.subject if finding else tools[0].name,
            title=title,
            summary=evidence.verdict,
            first_seen=evidence.start,
            last_seen=max(evidence.start, *(tool.last_seen for tool in tools)),
            evidence=evidence,
            deployments=tuple(sorted({tool.series.deployment for tool in tools})),
            common_cause=cause.upstream is not None or incident.shared_error is not None,
        )


def _still_holds(told: IncidentEvidence, parts: list[IncidentPart], state: Explained, now: datetime) -> bool:
    """Whether the stored explanation can stand. Explaining is by far the costliest part of a run."""

    def members(of: list[IncidentPart]) -> set[tuple[str, Deployment, datetime]]:
        return {(part.tool, part.deployment, part.figures.onset) for part in of}

    then = told.explained
    if then is None or then.main_class != state.main_class or members(told.parts) != members(parts):
        return False
    growth = GROWTH_TO_EXPLAIN if now - told.heatmap.end < EXPLAIN_WITHIN else 1
    return then.calls <= state.calls <= growth * then.calls and (
        then.bad_calls <= state.bad_calls <= growth * then.bad_calls
    )


def _explanation_fields(window: Window[Any], parts: list[IncidentPart]) -> dict[str, Any]:
    explanation, during, as_of = _explain(window, parts)
    is_whole = explanation.calls == during.rated_calls
    return {
        "as_of": as_of,
        "usual_rate": explanation.baseline if is_whole else None,
        "usual_fault_rate": explanation.fault_baseline if is_whole else None,
        "verdict": sentence(explanation, all_users=during.users),
        "verdict_zh": sentence(explanation, "zh", all_users=during.users),
        "onset": during.start,
        "start": during.start,
        "calls": during.calls,
        "users": during.users,
        "layer": explanation.layer,
        "fault_type": explanation.fault_type,
        "changes": explanation.changes,
        "errors": explanation.templates,
        "heatmap": during,
        "cohorts": during.cohorts,
    }


def _explain(window: Window[Any], affected: list[IncidentPart]) -> tuple[Explanation, Heatmap, datetime]:
    """The explanation of the tools together, their heatmap from the onset that it names, and the `as_of` of both."""
    rise = min(part.figures.onset for part in affected)
    tools = list(dict.fromkeys(part.tool for part in affected))
    own = of_parts(affected)
    tool, several = (tools[0], ()) if len(tools) == 1 else (None, tuple(tools))
    slow_ms = affected[0].figures.baseline.slow_ms

    def calls_from(start: datetime) -> Selection:
        before = start - max(window.end - start, MIN_BASELINE), start
        return Selection(start, window.end, tool, tools=several, baseline_range=before, slow_ms=slow_ms).only(own)

    # Starting before the rise lets the explanation date the onset from the affected cohort, and see what changed then.
    widest = calls_from(rise - max(window.end - rise, MIN_LEAD_IN))
    [(stored,)] = window.engine.rows(*widest.between(widest.baseline().start, window.end).select("max(first_version)"))
    as_of = time_of(stored) + timedelta(microseconds=1)
    explanation = explain(window.engine, replace(widest, as_of=as_of))
    onset = explanation.onset
    if onset is None or onset.time < rise - MIN_LEAD_IN / 2 or (onset.ended and onset.ended <= rise):
        # It found no onset, or that of an earlier incident.
        explanation = explain(window.engine, replace(calls_from(rise), as_of=as_of))
    start = explanation.onset.time if explanation.onset else rise
    return explanation, heatmap(window.engine, replace(calls_from(start), as_of=as_of)), as_of


def headline(evidence: IncidentEvidence, trouble: str) -> str:
    """For example "pay is failing", or "api.bank.example is failing under pay and refund"."""
    if len(evidence.tools) == 1:
        return f"{evidence.tools[0]} {trouble}"
    return f"{evidence.upstream} {trouble} under {listed(evidence.tools)}"


def listed(names: Sequence[str]) -> str:
    """For example "pay and refund", or "pay, refund and 5 other tools"."""
    if len(names) > 3:
        names = [*names[:2], f"{len(names) - 2} other tools"]
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
