"""A tool's responses, or the input schema that it is offered with, changed shape."""

from collections.abc import Sequence
from datetime import timedelta

from msgspec.structs import replace

from rca.detectors.protocol import Detector, Window
from rca.detectors.schema_drift.evidence import NAME, DriftThresholds, InputDrift, OutputDrift
from rca.detectors.schema_drift.inputs import OfferedSchemas, input_drift, load_offered
from rca.detectors.schema_drift.outputs import OutputCheck
from rca.detectors.schema_drift.responses import ResponseHistory, load_histories, load_recent
from rca.model.deployment import Deployment
from rca.model.findings import Detection, OpenFinding, Report, open_in


def detect(
    window: Window[DriftThresholds], open_findings: Sequence[OpenFinding[InputDrift | OutputDrift]]
) -> Detection:
    # A run for a time before a finding began neither continues that finding nor resolves it.
    begun = open_in(found for found in open_findings if found.evidence.first_seen <= window.now)
    offered, histories = load_offered(window), load_histories(window)
    detection = Detection()
    for deployment in sorted(offered.keys() | histories.keys()):
        reported = {fingerprint: found.evidence for (at, fingerprint), found in begun.items() if at == deployment}
        judged = _judge(window, deployment, offered.get(deployment, {}), histories.get(deployment, []), reported)
        for fingerprint, report in sorted(judged.items()):
            if report:
                detection.reports.append(replace(report, deployments=(deployment,)))
            elif fingerprint in reported:
                detection.recovered.append(begun[deployment, fingerprint].key)
    return detection


def _judge(
    window: Window[DriftThresholds],
    deployment: Deployment,
    offered: dict[str, OfferedSchemas],
    histories: list[ResponseHistory],
    reported: dict[str, InputDrift | OutputDrift],
) -> dict[str, Report | None]:
    """A report for each fingerprint that has drifted in the deployment, and None for each that has not."""
    window = window.within(deployment)
    judged: dict[str, Report | None] = {
        f"{NAME}:input:{tool}": input_drift(window, tool, own) for tool, own in offered.items()
    }
    checks = {}
    for history in histories:
        if tool := history.tool:
            fingerprint = f"{NAME}:output:{tool}"
            changes = known.changes if isinstance(known := reported.get(fingerprint), OutputDrift) else []
            output_schema = offered[tool].output_schema if tool in offered else ""
            checks[fingerprint] = OutputCheck(window, history, output_schema, changes)
    suspected = [check for check in checks.values() if check.lines]
    lines = {line for check in suspected for line in check.lines}
    recent = load_recent(window, deployment, [check.history for check in suspected], lines)
    for fingerprint, check in checks.items():
        if not check.lines:
            judged[fingerprint] = None
        elif check.history.tool in recent:
            judged[fingerprint] = check.report(recent[check.history.tool])
    return judged


DETECTOR = Detector(
    name=NAME, every=timedelta(seconds=10), thresholds=DriftThresholds, evidence=InputDrift | OutputDrift, detect=detect
)
