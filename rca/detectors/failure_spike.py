"""A tool fails far more often than it used to."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from msgspec.structs import asdict

from rca.detectors.days import Counts
from rca.detectors.incidents.change_points import RiseThresholds, find_rise
from rca.detectors.incidents.evidence import Baseline, IncidentEvidence
from rca.detectors.incidents.series import Series, load_series
from rca.detectors.incidents.tracking import AffectedTool, IncidentTracker, headline
from rca.detectors.protocol import Count, Detector
from rca.model.findings import Severity, labelled
from rca.model.time import time_of
from rca.storage.measures import RATED
from rca.storage.sql import sql

USERS_SINCE = timedelta(days=1)
_HOST_IN_MESSAGE = r"(?:https?://(?:[^/@\s]*@)?|host=['\"])([A-Za-z0-9][A-Za-z0-9.-]*)"


class SpikeThresholds(RiseThresholds, frozen=True):
    min_repeated_requests: Count = 20


class SpikeEvidence(IncidentEvidence, frozen=True):
    failures: int
    rate: float
    baseline_rate: float

    def severity(self) -> Severity:
        return "critical"

    def facts(self) -> dict[str, str]:
        rate = f"{self.rate:.1%}, against a baseline of {self.baseline_rate:.1%}"
        counts = labelled(calls=self.calls, failures=self.failures, users=self.users)
        return labelled(failure_rate=rate, onset=self.onset, upstream=self.upstream, tools=self.tools) | counts


class _Failures(IncidentTracker[SpikeThresholds]):
    name = "failure_spike"

    def all_series(self) -> Iterable[Series]:
        return load_series(self.window, RATED, "failed")

    def bad_calls(self, series: Series, baseline: Baseline | None = None) -> Counts:
        return series.counts @ series.classes

    def find_onset(self, series: Series) -> tuple[datetime, Baseline] | None:
        calls, limits = series.counts.sum(axis=1), self.window.thresholds.of(series.tool)
        rise = find_rise(series.times, calls, self.bad_calls(series)[:, None], limits, self.window.now_ns)
        if rise is None:
            return None
        onset, baseline = (
            time_of(series.times[rise.start]),
            Baseline(rise.baseline_rate, int(calls[rise.baseline].sum())),
        )
        return (onset, baseline) if self._is_more_than_retries(series, onset, rise.strength) else None

    def _is_more_than_retries(self, series: Series, onset: datetime, strength: float) -> bool:
        """Whether the rise stands when the failures of an agent in a loop, or of a user who retries, count as few."""
        by_user = self.calls_since(onset - USERS_SINCE, series).select(
            "uniqExactIf(trace_id, $counts) AS requests",
            "countIf($counts) AS failures",
            by=["user_id"],
            counts=sql("failed AND time >= $onset", onset=onset),
        )
        query = "SELECT user_id != '' AS named, requests, count(), sum(failures) FROM ($users) GROUP BY named, requests"
        rows = self.window.engine.rows(*sql(query, users=by_user))
        users, failures = sum(row[2] for row in rows), sum(row[3] for row in rows)
        # Each user counts for only so many requests. The cap is higher where few users share many failures.
        cap = max(2, 3 * failures / max(users, 1))
        independent = sum(count * (min(requests, cap) if named else requests) for named, requests, count, _ in rows)
        repeated = sum(count * requests for named, requests, count, _ in rows if named and requests > max(cap, 4))
        limits = self.window.thresholds.of(series.tool)
        if repeated >= limits.min_repeated_requests:
            return True
        return bool(independent >= limits.min_bad_calls and strength * independent >= failures)

    def upstream(self, tool: AffectedTool) -> str | None:
        host = "if(upstream_host != '', upstream_host, lower(extract(error_message, $pattern)))"
        excess = tool.figures.bad_calls - tool.figures.calls * tool.figures.baseline.rate
        return self.main_host(tool, sql(host, pattern=_HOST_IN_MESSAGE), "failed AND layer = 'external'", excess)

    def describe(self, tools: list[AffectedTool], shared: IncidentEvidence) -> tuple[str, SpikeEvidence]:
        figures, during = [tool.figures for tool in tools], shared.heatmap
        baseline = sum(own.calls * own.baseline.rate for own in figures) / sum(own.calls for own in figures)
        evidence = SpikeEvidence(**asdict(shared), failures=during.failures, rate=during.rate, baseline_rate=baseline)
        return f"{headline(shared, 'is failing')}: {during.rate:.0%} of calls", evidence


DETECTOR = Detector(
    name=_Failures.name,
    every=timedelta(seconds=10),
    thresholds=SpikeThresholds,
    evidence=SpikeEvidence,
    detect=_Failures.detect,
)
