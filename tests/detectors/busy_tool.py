"""A tool is called more often than it should be. The registry's test adds this detector to a copy of the package."""

from collections.abc import Sequence
from datetime import timedelta

from rca.detectors.protocol import Count, Detector, Thresholds, Window
from rca.model.deployment import Deployment
from rca.model.findings import Detection, Evidence, OpenFinding, Report
from rca.model.time import time_of
from rca.storage.measures import Measure
from rca.storage.selection import BY_DEPLOYMENT

NAME = "busy_tool"


class BusyThresholds(Thresholds, frozen=True):
    max_calls: Count = 3


class BusyEvidence(Evidence, frozen=True):
    hourly_calls: int


def detect(window: Window[BusyThresholds], open_findings: Sequence[OpenFinding[BusyEvidence]]) -> Detection:
    hour = window.since(window.now - timedelta(hours=1))
    query = hour.select(Measure.CALLS, Measure.FIRST_NS, Measure.LAST_NS, by=[*BY_DEPLOYMENT, "tool"])
    reports = [
        Report(
            detector=NAME,
            fingerprint=f"{NAME}:{tool}",
            subject=tool,
            title=f"{tool} is busy",
            summary=f"{tool} was called {calls} times in an hour.",
            first_seen=time_of(first_ns),
            last_seen=time_of(last_ns),
            evidence=BusyEvidence(calls),
            deployments=(Deployment(service, environment),),
        )
        for service, environment, tool, calls, first_ns, last_ns in window.engine.rows(*query)
        if calls > window.thresholds.of(tool).max_calls
    ]
    busy = {report.key for report in reports}
    return Detection(reports, [finding.key for finding in open_findings if finding.key not in busy])


DETECTOR = Detector(
    name=NAME, every=timedelta(seconds=1), thresholds=BusyThresholds, evidence=BusyEvidence, detect=detect
)
