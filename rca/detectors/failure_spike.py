"""A tool fails far more often than it used to."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from functools import cached_property

from msgspec.structs import asdict, replace

from rca.detectors.days import Counts
from rca.detectors.incidents.change_points import RiseThresholds, find_rise, is_raised
from rca.detectors.incidents.evidence import Baseline, IncidentEvidence, ToolFigures
from rca.detectors.incidents.failures import SUCCEEDED, baseline_of, failures_of, is_the_models, load_failures
from rca.detectors.incidents.model_faults import ModelFaults
from rca.detectors.incidents.series import Series
from rca.detectors.incidents.shared_errors import ErrorSpread, without_tool
from rca.detectors.incidents.tracking import AffectedTool, Cause, IncidentTracker, Outbreak, headline, listed
from rca.detectors.protocol import Count, Detector
from rca.model.deployment import Deployment
from rca.model.findings import OpenFinding, Severity, labelled
from rca.model.time import nanoseconds, time_of
from rca.storage.selection import BY_DEPLOYMENT
from rca.storage.sql import sql

USERS_SINCE = timedelta(days=1)
LONGEST_RETRYING = timedelta(minutes=5)
"""A user whose failures all fall within this time tried one thing again and again, and then stopped."""
_HOST_IN_MESSAGE = r"(?:https?://(?:[^/@\s]*@)?|host=['\"])([A-Za-z0-9][A-Za-z0-9.-]*)"
_HOST = sql("if(upstream_host != '', upstream_host, lower(extract(error_message, $pattern)))", pattern=_HOST_IN_MESSAGE)


class SpikeThresholds(RiseThresholds, frozen=True):
    min_repeated_requests: Count = 20


class SpikeEvidence(IncidentEvidence, frozen=True):
    failures: int
    rate: float
    baseline_rate: float

    def severity(self) -> Severity:
        return "critical"

    def facts(self) -> dict[str, str]:
        usual = self.baseline_rate if self.usual_rate is None else self.usual_rate
        rate = f"{self.rate:.1%}, against a baseline of {usual:.1%}"
        counts = labelled(calls=self.calls, failures=self.failures, users=self.users, error=self.shared_error)
        return labelled(failure_rate=rate, onset=self.onset, upstream=self.upstream, tools=self.tools) | counts


class _Failures(IncidentTracker[SpikeThresholds]):
    name = "failure_spike"

    @cached_property
    def _spread(self) -> ErrorSpread:
        return ErrorSpread(self.window)

    def all_series(self) -> Iterable[Series]:
        return load_failures(self.window)

    def bad_calls(self, series: Series, baseline: Baseline | None = None) -> Counts:
        return failures_of(series)

    def find_onset(self, series: Series) -> tuple[datetime, Baseline] | None:
        series, limits = series.recent(self.window.now_ns), self.window.thresholds.of(series.tool)
        rise = find_rise(series.times, series.calls, failures_of(series)[:, None], limits, self.window.now_ns)
        if rise is None:
            return None
        onset, calls = time_of(series.times[rise.start]), int(series.calls[rise.baseline].sum())
        if not self._is_more_than_retries(series, onset, rise.strength):
            return None
        return onset, Baseline(rise.baseline_rate, calls)

    def _is_more_than_retries(self, series: Series, onset: datetime, strength: float, kind: str = "1") -> bool:
        """Whether the rise stands when the failures of an agent in a loop, or of a user who retries, count as few."""
        by_user = self.calls_since(onset - USERS_SINCE, series).select(
            "uniqExactIf(trace_id, $counts) AS requests",
            "countIf($counts) AS failures",
            "maxIf(time, $counts) > minIf(time, $counts) + toIntervalSecond($retrying) AS lasting",
            by=["user_id"],
            retrying=LONGEST_RETRYING.seconds,
            counts=sql(f"failed AND {kind} AND time >= $onset", onset=onset),
        )
        query = "SELECT user_id != '', requests, count(), sum(failures), countIf(lasting) FROM ($users) GROUP BY 1, 2"
        rows = self.window.engine.rows(*sql(query, users=by_user))
        users, failures = sum(row[2] for row in rows), sum(row[3] for row in rows)
        # Each user counts for only so many requests. The cap is higher where few users share many failures.
        cap = max(2, 3 * failures / max(users, 1))
        independent = sum(count * (min(requests, cap) if named else requests) for named, requests, count, *_ in rows)
        limits = self.window.thresholds.of(series.tool)
        # The short runs of retries of several users do not add up to one user who is stuck.
        repeated = sum(
            requests * (count if requests >= limits.min_repeated_requests else lasting)
            for named, requests, count, _, lasting in rows
            if named and requests > max(cap, 4)
        )
        if repeated >= limits.min_repeated_requests:
            return True
        return bool(independent >= limits.min_bad_calls and strength * independent >= failures)

    def upstream(self, tool: AffectedTool) -> str | None:
        return self.commonest(tool, _HOST, "failed AND layer = 'external'", tool.excess)

    def shared_error(self, tool: AffectedTool) -> str | None:
        # The model's mistakes are joined by `regroup`, whatever their wording.
        template = self.commonest(tool, "error_template", "failed AND layer != 'llm'", tool.excess)
        if template is None:
            return None
        error, deployment = without_tool(template, tool.name), tool.series.deployment
        is_open = self.error_cause(error, deployment) in self.open
        return error if is_open or self._spread.is_shared(error, deployment, tool.figures.onset) else None

    def main_class(self, tools: list[AffectedTool]) -> int:
        counts: Counter[int] = Counter()
        for tool in tools:
            during = tool.series.counts[tool.series.since(tool.figures.onset)].sum(axis=0)
            counts.update(dict(zip(tool.series.classes.tolist(), during.tolist(), strict=True)))
        return max(sorted(counts.keys() - {SUCCEEDED}), key=counts.__getitem__, default=SUCCEEDED)

    def regroup(self, all_series: list[Series], incidents: dict[Cause, Outbreak], over: set[str]) -> None:
        self._join_model_faults(all_series, incidents, over)
        free = {(series.deployment, series.tool): series for series in all_series if series.tool}
        for incident in incidents.values():
            for tool in incident.tools if incident.model_faults is None else ():
                free.pop((tool.series.deployment, tool.name), None)
        for cause, incident in incidents.items():
            if cause.upstream or incident.shared_error:
                incident.tools += self._bystanders(cause, incident, free)

    def _bystanders(
        self, cause: Cause, incident: Outbreak, free: dict[tuple[Deployment, str], Series]
    ) -> list[AffectedTool]:
        """Takes from `free` the tools that the incident has reached, though they have too few calls to be one alone."""
        # A quiet tool's own onset is dated early to have enough calls, so that of the worst tool is used.
        worst = max(incident.tools, key=lambda tool: tool.figures.bad_calls)
        onset, found = worst.figures.onset, []
        failed = self.window.since(onset).only("failed AND layer = 'external'" if cause.upstream else "failed")
        query = failed.select(
            "uniqExact(trace_id)", by=[*BY_DEPLOYMENT, "tool", _HOST if cause.upstream else "error_template"]
        )
        for service, environment, tool, sign, traces in self.window.engine.rows(*query):
            at, limits = Deployment(service, environment), self.window.thresholds.of(tool)
            is_same = sign == cause.upstream if cause.upstream else without_tool(sign, tool) == incident.shared_error
            is_near = at.is_production == worst.series.deployment.is_production and (at, tool) in free
            if is_same and is_near and limits.enabled:
                own = self.measure(free[at, tool], onset, baseline_of(free[at, tool], onset))
                if _is_beyond_chance(traces, own.figures, limits):
                    del free[at, tool]
                    found.append(replace(own, bystander=True))
        return found

    def _join_model_faults(self, all_series: list[Series], incidents: dict[Cause, Outbreak], over: set[str]) -> None:
        """Judges the model's mistakes over all of a deployment's tools, since a change of model or prompt hits all."""
        taken = {
            (tool.series.deployment, tool.name)
            for cause, incident in incidents.items()
            if cause in self.open or cause.upstream or incident.shared_error
            for tool in incident.tools
        }
        by_deployment: dict[Deployment, list[Series]] = {}
        for series in all_series:
            is_free = series.tool and (series.deployment, series.tool) not in taken
            if is_free and self.window.thresholds.of(series.tool).enabled:
                by_deployment.setdefault(series.deployment, []).append(series)
        for deployment, tools in by_deployment.items():
            cause = Cause.of(f"{self.name}:model", [deployment])
            own = {each.tool: Cause.of(f"{self.name}:tool:{each.tool}", [deployment]) for each in tools}
            rising = {name: incidents[alone].tools[0] for name, alone in own.items() if alone in incidents}
            pool = ModelFaults(tools, self.window.thresholds.general, self.window.now_ns)
            figures = self._model_faults(pool, self.open.get(cause), rising.keys(), over)
            if figures is None or not (affected := pool.affected(figures.onset)):
                continue
            measured = [self.measure(each, figures.onset, baseline_of(each, figures.onset)) for each in affected]
            incidents[cause] = Outbreak(measured, model_faults=figures)
            for each in affected:
                if each.tool in rising and is_the_models(self.main_class([rising[each.tool]])):
                    del incidents[own[each.tool]]

    def _model_faults(
        self, pool: ModelFaults, finding: OpenFinding[IncidentEvidence] | None, rising: Collection[str], over: set[str]
    ) -> ToolFigures | None:
        if finding and (known := finding.evidence.model_faults):
            if pool.series.is_silent(self.window.now_ns) or nanoseconds(known.onset) > pool.series.times[-1]:
                return None
            if self.window.thresholds.general.enabled and not pool.has_ended(known):
                return pool.figures(known.onset, known.baseline)
            over.add(finding.key)
        found = pool.find_onset(rising) if self.window.thresholds.general.enabled else None
        if found is None or not self._is_more_than_retries(pool.series, found[0].onset, found[1], "layer = 'llm'"):
            return None
        return found[0]

    def describe(self, tools: list[AffectedTool], shared: IncidentEvidence) -> tuple[str, SpikeEvidence]:
        figures, during = [tool.figures for tool in tools], shared.heatmap
        baseline = sum(own.calls * own.baseline.rate for own in figures) / sum(own.calls for own in figures)
        evidence = SpikeEvidence(**asdict(shared), failures=during.failures, rate=during.rate, baseline_rate=baseline)
        if faults := shared.model_faults:
            change = f"{faults.bad_calls / faults.calls:.1%} of all calls, up from {faults.baseline.rate:.1%}"
            return f"The model makes more mistakes with {listed(shared.tools)}: {change}", evidence
        if shared.shared_error and len(shared.tools) > 1:
            return f"{listed(shared.tools)} are failing with one error: {during.rate:.0%} of calls", evidence
        return f"{headline(shared, 'is failing')}: {during.rate:.0%} of calls", evidence


def _is_beyond_chance(failures: int, figures: ToolFigures, limits: RiseThresholds) -> bool:
    """Whether so many failures are a rise. The onset is given, so no allowance is made for the search for one."""
    calls, before = max(figures.calls, failures), figures.baseline
    expected = calls * (before.rate * before.calls + 0.5) / (before.calls + 1)
    evidence = failures * math.log(failures / expected) - failures + expected
    return bool(evidence >= limits.min_evidence and is_raised(failures / calls, before.rate, limits))


DETECTOR = Detector(
    name=_Failures.name,
    every=timedelta(seconds=10),
    thresholds=SpikeThresholds,
    evidence=SpikeEvidence,
    detect=_Failures.detect,
)
