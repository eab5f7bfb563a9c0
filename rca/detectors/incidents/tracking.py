"""Opens an incident for a rise in bad calls, follows it to its end, and joins the tools that share an upstream."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from msgspec import Struct

from rca.analysis.explanation import Explanation, explain
from rca.analysis.heatmap.cells import Heatmap, heatmap
from rca.analysis.sentence import sentence
from rca.detectors.days import Counts
from rca.detectors.incidents.change_points import RiseThresholds, find_end, is_calm
from rca.detectors.incidents.evidence import Baseline, IncidentEvidence, IncidentPart, ToolFigures
from rca.detectors.incidents.series import Series
from rca.detectors.protocol import Window
from rca.model.deployment import Deployment
from rca.model.findings import Detection, OpenFinding, Report
from rca.model.time import HOUR_NS, nanoseconds, time_of
from rca.storage.selection import Selection
from rca.storage.sql import Sql, joined, sql

MIN_LEAD_IN = timedelta(hours=1)
"""An explanation also reads at least this much of the time before the rise."""
MIN_BASELINE = timedelta(days=1)
STALE_NS = 6 * HOUR_NS
"""A tool that has not been called for this long is neither reported nor declared recovered."""

RiseThresholdsT = TypeVar("RiseThresholdsT", bound=RiseThresholds)


class AffectedTool(Struct, frozen=True):
    """One tool's part in an incident."""

    name: str
    series: Series
    figures: ToolFigures
    last_seen: datetime


class _Incident(Struct, frozen=True):
    """What makes the rises of several tools, or in several deployments, one finding."""

    fingerprint: str
    upstream: str | None
    place: str

    @classmethod
    def of(cls, fingerprint: str, upstream: str | None, deployments: Sequence[Deployment]) -> "_Incident":
        """An upstream's outage is one incident for all services, but trials are kept out of production's."""
        if upstream:
            return cls(fingerprint, upstream, "production" if any(at.is_production for at in deployments) else "trial")
        return cls(fingerprint, None, repr(min(deployments)))


def _incident_in(finding: OpenFinding[IncidentEvidence]) -> _Incident:
    return _Incident.of(finding.fingerprint, finding.evidence.upstream, finding.deployments)


class IncidentTracker(ABC, Generic[RiseThresholdsT]):
    """One run of a detector of incidents. A subclass says which calls are bad, and words the finding."""

    name: ClassVar[str]

    def __init__(self, window: Window[RiseThresholdsT]) -> None:
        self.window = window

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

    @classmethod
    def detect(
        cls, window: Window[RiseThresholdsT], open_findings: Sequence[OpenFinding[IncidentEvidence]]
    ) -> Detection:
        tracker = cls(window)
        followed = {
            (part.deployment, part.tool): (finding, part.figures)
            for finding in open_findings
            for part in finding.evidence.parts_in(finding.deployments)
        }
        all_series = list(tracker.all_series())
        deployment_counts = Counter(series.tool for series in all_series)
        incidents: dict[_Incident, list[AffectedTool]] = {}
        over = set()
        for series in all_series:
            finding, known = followed.get((series.deployment, series.tool), (None, None))
            if finding and known and tracker._is_cured(series, known):
                over.add(finding.key)
                continue
            if not series.tool or series.times[-1] < window.now_ns - STALE_NS:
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
                tool = tracker._measure(series, *rise)
                incidents.setdefault(tracker._incident_of(tool, finding), []).append(tool)
        finding_of = {_incident_in(finding): finding for finding in open_findings}
        reports = []
        for incident in sorted(incidents, key=lambda incident: (incident.fingerprint, incident.place)):
            finding = finding_of.get(incident)
            reports.append(tracker._report(incident, finding.subject if finding else None, incidents[incident]))
            over -= {finding.key} if finding else set()
        return Detection(reports, sorted(over))

    def calls_since(self, start: datetime, series: Series) -> Selection:
        return self.window.since(start, series.tool).within(series.deployment)

    def _incident_of(self, tool: AffectedTool, finding: OpenFinding[IncidentEvidence] | None) -> _Incident:
        if finding:
            return _incident_in(finding)
        upstream = self.upstream(tool)
        fingerprint = f"{self.name}:upstream:{upstream}" if upstream else f"{self.name}:tool:{tool.name}"
        return _Incident.of(fingerprint, upstream, [tool.series.deployment])

    def main_host(self, tool: AffectedTool, host: str | Sql, bad: str | Sql, of_calls: float) -> str | None:
        """The commonest `host` among the tool's `bad` calls since its onset, if it has more than half of `of_calls`."""
        calls = self.calls_since(tool.figures.onset, tool.series).only(bad).only("$host != ''", host=sql(host))
        hosts = self.window.engine.rows(*calls.select("count() AS bad", by=[host], then="ORDER BY bad DESC, 1 LIMIT 1"))
        return str(hosts[0][0]) if hosts and 2 * hosts[0][1] > of_calls else None

    def _is_cured(self, series: Series, known: ToolFigures) -> bool:
        """Whether its calls were judged again and are no longer bad. That needs no wait, and no further call."""
        part, limits = since(series, known.onset), self.window.thresholds.of(series.tool)
        calls, bad = int(series.counts[part].sum()), int(self.bad_calls(series, known.baseline)[part].sum())
        if not calls or calls < known.calls or bad >= max(known.bad_calls, 1):
            return False
        return bad < limits.min_bad_calls or bool(is_calm(np.asarray(bad / calls), known.baseline.rate, limits))

    def _has_ended(self, series: Series, known: ToolFigures) -> bool:
        part, limits = since(series, known.onset), self.window.thresholds.of(series.tool)
        calls, bad = series.counts[part].sum(axis=1), self.bad_calls(series, known.baseline)[part]
        return find_end(series.times[part], calls, bad, known.baseline.rate, limits, self.window.now_ns) is not None

    def _measure(self, series: Series, onset: datetime, baseline: Baseline) -> AffectedTool:
        part = since(series, onset)
        bad = self.bad_calls(series, baseline)[part]
        figures = ToolFigures(onset, int(series.counts[part].sum()), int(bad.sum()), baseline)
        last_seen_ns = series.times[part][bad > 0].max(initial=nanoseconds(onset))
        return AffectedTool(series.tool, series, figures, time_of(last_seen_ns))

    def _report(self, incident: _Incident, subject: str | None, tools: list[AffectedTool]) -> Report:
        tools.sort(key=lambda tool: (-tool.figures.bad_calls, tool.name, tool.series.deployment))
        explanation, during = _explain(self.window, tools)
        shared = IncidentEvidence(
            verdict=sentence(explanation),
            verdict_zh=sentence(explanation, "zh"),
            tools=list(dict.fromkeys(tool.name for tool in tools)),
            upstream=incident.upstream,
            onset=during.start,
            start=during.start,
            end=self.window.now,
            calls=during.calls,
            users=during.users,
            layer=explanation.layer,
            fault_type=explanation.fault_type,
            changes=explanation.changes,
            errors=explanation.templates,
            heatmap=during,
            cohorts=during.cohorts,
            by_tool={tool.name: tool.figures for tool in reversed(tools)},
            parts=[IncidentPart(tool.name, tool.series.deployment, tool.figures) for tool in tools],
        )
        title, evidence = self.describe(tools, shared)
        return Report(
            detector=self.name,
            fingerprint=incident.fingerprint,
            subject=subject or tools[0].name,
            title=title,
            summary=shared.verdict,
            first_seen=during.start,
            last_seen=max(during.start, *(tool.last_seen for tool in tools)),
            evidence=evidence,
            deployments=tuple(sorted({tool.series.deployment for tool in tools})),
            common_cause=incident.upstream is not None,
        )


def since(series: Series, onset: datetime) -> slice:
    """The buckets from the onset on."""
    # Buckets grow with age, so the one that holds the onset may start before it. No bucket is longer than an hour.
    first = int(np.searchsorted(series.times, nanoseconds(onset), side="right")) - 1
    holds_onset = first >= 0 and nanoseconds(onset) - series.times[first] < HOUR_NS
    return slice(first if holds_onset else first + 1, None)


def _explain(window: Window[Any], affected: list[AffectedTool]) -> tuple[Explanation, Heatmap]:
    """The explanation of the incident's tools together, and their heatmap from the onset that it names."""
    rise = min(tool.figures.onset for tool in affected)
    tools = list(dict.fromkeys(tool.name for tool in affected))
    tools_in: dict[Deployment, list[str]] = {}
    for part in affected:
        tools_in.setdefault(part.series.deployment, []).append(part.name)
    own = joined(" OR ", (Selection(where=at.where, tools=tuple(names)).condition() for at, names in tools_in.items()))
    tool, several = (tools[0], ()) if len(tools) == 1 else (None, tuple(tools))
    slow_ms = affected[0].figures.baseline.slow_ms

    def calls_from(start: datetime) -> Selection:
        before = start - max(window.end - start, MIN_BASELINE), start
        return Selection(start, window.end, tool, tools=several, baseline_range=before, slow_ms=slow_ms).only(own)

    # Starting before the rise lets the explanation date the onset from the affected cohort, and see what changed then.
    explanation = explain(window.engine, calls_from(rise - max(window.end - rise, MIN_LEAD_IN)))
    onset = explanation.onset
    if onset is None or onset.time < rise - MIN_LEAD_IN / 2 or (onset.ended and onset.ended <= rise):
        # It found no onset, or that of an earlier incident.
        explanation = explain(window.engine, calls_from(rise))
    start = explanation.onset.time if explanation.onset else rise
    return explanation, heatmap(window.engine, calls_from(start))


def headline(evidence: IncidentEvidence, trouble: str) -> str:
    """For example "pay is failing", or "api.bank.example is failing under pay and refund"."""
    names = evidence.tools
    if len(names) == 1:
        return f"{names[0]} {trouble}"
    if len(names) > 3:
        names = [*names[:2], f"{len(names) - 2} other tools"]
    return f"{evidence.upstream} {trouble} under {', '.join(names[:-1])} and {names[-1]}"
