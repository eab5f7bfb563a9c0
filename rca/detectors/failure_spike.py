"""A tool fails far more often than it used to."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from rca.analysis.heatmap.cells import Heatmap
from rca.detectors.change_points import Counts, find_rise
from rca.detectors.incidents import (
    Baseline,
    Episode,
    IncidentStart,
    calls_of,
    detect_incidents,
    list_tools,
)
from rca.detectors.protocol import Window
from rca.detectors.series import Series, load_series
from rca.detectors.thresholds import SpikeLimits
from rca.model.findings import Detection, DetectorName, OpenFinding
from rca.model.time import time_of
from rca.storage.filters import CallFilter

USERS_SINCE = timedelta(days=1)
_HOST_IN_MESSAGE = r"(?:https?://(?:[^/@\s]*@)?|host=['\"])([A-Za-z0-9][A-Za-z0-9.-]*)"


def detect(window: Window, open_findings: Sequence[OpenFinding]) -> Detection:
    series = load_series(window, "outcome IN ('ok', 'failed')", "failed")
    return detect_incidents(window, open_findings, _Failures(window), series)


class _Failures:
    name: DetectorName = "failure_spike"

    def __init__(self, window: Window) -> None:
        self._window = window

    def limits(self, tool: str) -> SpikeLimits:
        return self._window.thresholds.of_tool(tool).failure_spike

    def bad_calls(self, series: Series, baseline: Baseline) -> Counts:
        return series.counts @ series.classes

    def find_onset(self, series: Series) -> IncidentStart | None:
        calls, failures = series.counts.sum(axis=1), self.bad_calls(series, {})
        rise = find_rise(series.times, calls, failures[:, None], self.limits(series.tool), self._window.now_ns)
        if rise is None:
            return None
        baseline = {"rate": rise.baseline_rate, "calls": int(calls[rise.baseline].sum())}
        onset = IncidentStart(int(series.times[rise.start]), baseline)
        return onset if self._outlasts_retries(series.tool, onset, rise.strength) else None

    def _outlasts_retries(self, tool: str, onset: IncidentStart, strength: float) -> bool:
        """An agent stuck in a loop, or a user trying again and again, is not many independent failures."""
        start = time_of(onset.time_ns)
        condition, params = CallFilter(start - USERS_SINCE, self._window.end, tool).condition()
        rows = self._window.engine.rows(
            f"""
            WITH failed AND time >= {{onset:DateTime64(9, 'UTC')}} AS counts
            SELECT named, requests, count(), sum(failures) FROM (
                SELECT user_id != '' AS named, uniqExactIf(trace_id, counts) AS requests, countIf(counts) AS failures
                FROM calls WHERE {condition} GROUP BY user_id)
            GROUP BY named, requests
            """,
            params | {"onset": start},
        )
        users, failures = sum(row[2] for row in rows), sum(row[3] for row in rows)
        # A tool with only a few users cannot help failing the same ones.
        cap = max(2, 3 * failures / max(users, 1))
        independent = sum(count * (min(requests, cap) if named else requests) for named, requests, count, _ in rows)
        repeated = sum(count * requests for named, requests, count, _ in rows if named and requests > max(cap, 4))
        limits = self.limits(tool)
        if repeated >= limits.min_repeated_requests:
            return True
        return bool(independent >= limits.min_bad_calls and strength * independent >= failures)

    def upstream(self, episode: Episode) -> str:
        condition, params = calls_of(self._window, episode).condition()
        hosts = self._window.engine.rows(
            f"""
            SELECT if(upstream_host != '', upstream_host, lower(extract(error_message, {{in_message:String}}))) AS host,
                count() AS failures
            FROM calls WHERE {condition} AND failed AND layer = 'external' AND host != ''
            GROUP BY host ORDER BY failures DESC, host LIMIT 1
            """,
            params | {"in_message": _HOST_IN_MESSAGE},
        )
        excess = episode.bad_calls - episode.calls * episode.onset.baseline["rate"]
        return str(hosts[0][0]) if hosts and 2 * hosts[0][1] > excess else ""

    def describe(self, episodes: list[Episode], upstream: str, during: Heatmap) -> tuple[str, dict[str, Any]]:
        calls = sum(episode.calls for episode in episodes)
        baseline = sum(episode.calls * episode.onset.baseline["rate"] for episode in episodes) / calls
        tools = list_tools(episodes)
        what = f"{upstream} is failing under {tools}" if len(episodes) > 1 else f"{tools} is failing"
        evidence = {"failures": during.failures, "rate": during.rate, "baseline_rate": baseline}
        return f"{what}: {during.rate:.0%} of calls", evidence
