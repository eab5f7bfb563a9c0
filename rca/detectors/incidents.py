"""What failure spikes and latency regressions share: following an open incident, and one incident for one upstream."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, Protocol

import msgspec
import numpy as np
from msgspec import Struct

from rca.analysis.explanation import Explanation, explain
from rca.analysis.heatmap.cells import Heatmap, heatmap
from rca.analysis.sentence import sentence
from rca.detectors.change_points import Counts, find_end
from rca.detectors.protocol import Window, from_rfc3339, to_rfc3339
from rca.detectors.series import Series
from rca.detectors.thresholds import RiseLimits
from rca.model.findings import Detection, DetectorName, OpenFinding, Report
from rca.model.time import HOUR_NS, time_of
from rca.storage.filters import CallFilter

MIN_LEAD_IN = timedelta(hours=1)
MIN_BASELINE = timedelta(days=1)
STALE_NS = 6 * HOUR_NS
"""A tool that has not been called for this long is neither reported nor declared recovered."""

Baseline = dict[str, Any]
"""The figures from before an onset. They travel in the evidence, so that a long incident never becomes the norm."""


class IncidentStart(Struct, frozen=True):
    time_ns: int
    baseline: Baseline


class Episode(Struct, frozen=True):
    """One tool's part in an incident."""

    series: Series
    onset: IncidentStart
    calls: int
    bad_calls: int
    last_seen_ns: int

    @property
    def tool(self) -> str:
        return self.series.tool


class Symptom(Protocol):
    """What differs between the two kinds of incident."""

    name: DetectorName

    def limits(self, tool: str) -> RiseLimits: ...

    def find_onset(self, series: Series) -> IncidentStart | None: ...

    def bad_calls(self, series: Series, baseline: Baseline) -> Counts: ...

    def upstream(self, episode: Episode) -> str:
        """The host behind most of the episode's bad calls, or ''."""

    def describe(self, episodes: list[Episode], upstream: str, during: Heatmap) -> tuple[str, dict[str, Any]]:
        """The title, and the evidence peculiar to the symptom. The episodes come worst first."""


def detect_incidents(
    window: Window, open_findings: Sequence[OpenFinding], symptom: Symptom, all_series: Iterable[Series]
) -> Detection:
    finding_of = {tool: finding for finding in open_findings for tool in finding.evidence.get("by_tool", ())}
    incidents: dict[str, list[Episode]] = {}
    upstreams: dict[str, str] = {}
    over = set()
    for series in all_series:
        finding = finding_of.get(series.tool)
        if not series.tool or series.times[-1] < window.now_ns - STALE_NS:
            continue
        enabled = symptom.limits(series.tool).enabled
        onset = _held_onset(finding, series.tool) if finding else None
        if onset and onset.time_ns > series.times[-1]:
            continue
        if finding and onset and (not enabled or _has_ended(window, symptom, series, onset)):
            over.add(finding.fingerprint)
            onset = None
        if not enabled or not (onset := onset or symptom.find_onset(series)):
            continue
        episode = _episode(symptom, series, onset)
        upstream = (finding.evidence.get("upstream") or "") if finding else symptom.upstream(episode)
        fingerprint = f"{symptom.name}:upstream:{upstream}" if upstream else f"{symptom.name}:tool:{series.tool}"
        incidents.setdefault(fingerprint, []).append(episode)
        upstreams[fingerprint] = upstream
    subjects = {finding.fingerprint: finding.subject for finding in open_findings}
    reports = [
        _report(window, symptom, fingerprint, episodes, upstreams[fingerprint], subjects.get(fingerprint))
        for fingerprint, episodes in sorted(incidents.items())
    ]
    return Detection(reports, sorted(over - incidents.keys()))


def calls_of(window: Window, episode: Episode) -> CallFilter:
    return CallFilter(time_of(episode.onset.time_ns), window.end, episode.tool)


def since(series: Series, onset: IncidentStart) -> slice:
    # Buckets grow with age, so the one that holds the onset may start before it. No bucket is longer than an hour.
    first = int(np.searchsorted(series.times, onset.time_ns, side="right")) - 1
    holds_onset = first >= 0 and onset.time_ns - series.times[first] < HOUR_NS
    return slice(first if holds_onset else first + 1, None)


def _held_onset(finding: OpenFinding, tool: str) -> IncidentStart:
    held = finding.evidence["by_tool"][tool]
    return IncidentStart(from_rfc3339(held["onset"]), held["baseline"])


def _has_ended(window: Window, symptom: Symptom, series: Series, onset: IncidentStart) -> bool:
    part = since(series, onset)
    calls, bad = series.counts[part].sum(axis=1), symptom.bad_calls(series, onset.baseline)[part]
    limits = symptom.limits(series.tool)
    return find_end(series.times[part], calls, bad, onset.baseline["rate"], limits, window.now_ns) is not None


def _episode(symptom: Symptom, series: Series, onset: IncidentStart) -> Episode:
    part = since(series, onset)
    bad = symptom.bad_calls(series, onset.baseline)[part]
    last_seen = series.times[part][bad > 0].max(initial=onset.time_ns)
    return Episode(series, onset, int(series.counts[part].sum()), int(bad.sum()), int(last_seen))


def _report(
    window: Window, symptom: Symptom, fingerprint: str, episodes: list[Episode], upstream: str, subject: str | None
) -> Report:
    episodes.sort(key=lambda episode: (-episode.bad_calls, episode.tool))
    explanation, during = _explain(window, episodes)
    title, own_evidence = symptom.describe(episodes, upstream, during)
    counts = _plain(during)
    evidence = {
        "verdict": sentence(explanation),
        "verdict_zh": sentence(explanation, "zh"),
        "tools": [episode.tool for episode in episodes],
        "upstream": upstream or None,
        "onset": counts["from"],
        "from": counts["from"],
        "to": to_rfc3339(window.now_ns),
        "calls": during.calls,
        "users": during.users,
        "layer": explanation.layer,
        "fault_type": explanation.fault_type,
        "changes": _plain(explanation.changes),
        "errors": _plain(explanation.templates),
        "heatmap": counts,
        "cohorts": counts["cohorts"],
        "by_tool": {
            episode.tool: {
                "onset": to_rfc3339(episode.onset.time_ns),
                "calls": episode.calls,
                "bad_calls": episode.bad_calls,
                "baseline": episode.onset.baseline,
            }
            for episode in episodes
        },
    }
    return Report(
        detector=symptom.name,
        fingerprint=fingerprint,
        subject=subject or episodes[0].tool,
        title=title,
        summary=sentence(explanation),
        first_seen=during.start,
        last_seen=max(during.start, time_of(max(episode.last_seen_ns for episode in episodes))),
        evidence=evidence | own_evidence,
    )


def _explain(window: Window, episodes: list[Episode]) -> tuple[Explanation, Heatmap]:
    """The explanation of the incident's tools together, and their heatmap from the onset that it names."""
    rise = time_of(min(episode.onset.time_ns for episode in episodes))
    tools = [episode.tool for episode in episodes]
    tool, several = (tools[0], ()) if len(tools) == 1 else (None, tuple(tools))
    slow_ms = episodes[0].onset.baseline.get("slow_ms")

    def calls_from(start: datetime) -> CallFilter:
        before = start - max(window.end - start, MIN_BASELINE), start
        return CallFilter(start, window.end, tool, tools=several, baseline_range=before, slow_ms=slow_ms)

    # The calls before the rise let the explanation place it by cohort, and see which version came with it.
    explanation = explain(window.engine, calls_from(rise - max(window.end - rise, MIN_LEAD_IN)))
    onset = explanation.onset
    if onset is None or onset.time < rise - MIN_LEAD_IN / 2 or (onset.ended and onset.ended <= rise):
        # It found no onset, or that of an earlier incident.
        explanation = explain(window.engine, calls_from(rise))
    start = explanation.onset.time if explanation.onset else rise
    return explanation, heatmap(window.engine, calls_from(start))


def _plain(record: object) -> Any:
    return msgspec.json.decode(msgspec.json.encode(record))


def list_tools(episodes: list[Episode]) -> str:
    names = [episode.tool for episode in episodes]
    if len(names) > 3:
        names[2:] = [f"{len(names) - 2} other tools"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
