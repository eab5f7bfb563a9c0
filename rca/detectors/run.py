"""Runs a detector as of a given time."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from rca.contracts.registry import ContractRegistry
from rca.detectors.days import DEPLOYMENT_NAMES, DailyCache, midnight_before, rows_of
from rca.detectors.protocol import OtherDetectors, Window
from rca.detectors.registry import DETECTORS
from rca.detectors.thresholds import FILE_NAME, load_thresholds
from rca.model.deployment import Deployment
from rca.model.errors import BadInput
from rca.model.findings import Detection, OpenFinding, Report
from rca.model.time import END_OF_TIME, EPOCH
from rca.storage.engine import Engine
from rca.storage.state.marks import Mark
from rca.watching import WatchedFile

FIRST_YEAR, LAST_YEAR = EPOCH.year + 1, END_OF_TIME.year - 1
"""The first year is left out because detectors look back from `now`."""
DEPLOYMENT_DAYS = 7
"""A deployment that has made no call for this long no longer makes titles say where a finding is."""
MAX_NAMED = 3


def check_time(now: datetime) -> None:
    if now.tzinfo is None or not FIRST_YEAR <= now.year <= LAST_YEAR:
        raise BadInput(f"Give a time with a zone, in the years {FIRST_YEAR} to {LAST_YEAR}, not {now.isoformat()}.")


class Detectors:
    """Keep one for the life of the process, because it caches each detector's results for past days.

    Different detectors share no cache and can run at the same time. One detector must not run twice at once.
    """

    def __init__(
        self,
        engine: Engine,
        contracts: ContractRegistry,
        rules_folder: Path | None = None,
        marks: Callable[[], Mapping[str, Mark]] = dict,
    ) -> None:
        self._engine, self._contracts, self._marks = engine, contracts, marks
        self.forget()
        self.thresholds = WatchedFile(rules_folder and rules_folder / FILE_NAME, load_thresholds)

    def forget(self) -> None:
        """Drops the cached results."""
        self._days = {name: DailyCache(self._engine) for name in DETECTORS}

    def detect(
        self,
        name: str,
        now: datetime,
        open_findings: Sequence[OpenFinding[Any]],
        rules: Mapping[tuple[str, Deployment], datetime],
    ) -> Detection:
        """Judges the data up to and including `now`. `rules` says when each routing rule was registered."""
        all_thresholds, days, defers_to = self.thresholds.current(), self._days[name], DETECTORS[name].defers_to
        thresholds = all_thresholds[name]
        others = OtherDetectors(all_thresholds, [each for each in open_findings if each.detector in defers_to])
        days.begin_run()
        marks = {identity: mark for identity, mark in self._marks().items() if mark.time <= now}
        window = Window(
            now.astimezone(UTC), self._engine, days, thresholds, self._contracts.book(), rules, others, marks
        )
        own = {finding.key: finding for finding in open_findings if finding.detector == name}
        found = DETECTORS[name].detect(window, list(own.values()))
        # `enabled` is applied here so that it works for every detector, whether or not that looks at it.
        detection = Detection(recovered=found.recovered)
        for report in found.reports:
            if any(thresholds.of(subject).enabled for subject in report.evidence.affected_tools() or [report.subject]):
                detection.reports.append(report)
            elif report.key in own:
                detection.recovered.append(report.key)
        if detection.reports:
            seen = _deployments_seen(window).union(*(report.deployments for report in detection.reports))
            detection.reports = [_with_place(report, seen) for report in detection.reports]
        return detection


def _deployments_seen(window: Window[Any]) -> set[Deployment]:
    start = midnight_before(window.now, DEPLOYMENT_DAYS)
    tables = window.days.pieces("calls", lambda day: day.select(by=DEPLOYMENT_NAMES), start, window.end)
    return {Deployment(*row) for table in tables for row in rows_of(table)}


def _with_place(report: Report, seen: set[Deployment]) -> Report:
    """Ends the title with the service and the environment, each only if there is another to tell it from."""
    names: list[str] = []
    for part in attrgetter("service"), attrgetter("environment"):
        own = set(map(part, report.deployments))
        if len(set(map(part, seen))) > 1:
            names += sorted(own - {""}) if len(own) <= MAX_NAMED else []
    return replace(report, title=f"{report.title} ({', '.join(names)})") if names else report
