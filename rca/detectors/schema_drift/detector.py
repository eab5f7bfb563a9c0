"""A tool's responses, or the input schema that it is offered with, changed shape."""

from collections.abc import Sequence
from datetime import timedelta

from rca.detectors.protocol import Detector, Window
from rca.detectors.schema_drift.evidence import NAME, DriftThresholds, InputDrift, OutputDrift
from rca.detectors.schema_drift.inputs import input_drift, load_offered
from rca.detectors.schema_drift.outputs import OutputCheck
from rca.detectors.schema_drift.responses import load_histories, load_recent
from rca.model.findings import Detection, OpenFinding, Report


def detect(
    window: Window[DriftThresholds], open_findings: Sequence[OpenFinding[InputDrift | OutputDrift]]
) -> Detection:
    # A run for a time before a finding began neither continues that finding nor resolves it.
    reported = {found.fingerprint: found.evidence for found in open_findings if found.evidence.first_seen <= window.now}
    offered = load_offered(window)
    judged: dict[str, Report | None] = {
        f"{NAME}:input:{tool}": input_drift(window, tool, own) for tool, own in offered.items()
    }
    checks = {}
    for tool, history in load_histories(window).items():
        if tool:
            fingerprint = f"{NAME}:output:{tool}"
            changes = known.changes if isinstance(known := reported.get(fingerprint), OutputDrift) else []
            output_schema = offered[tool].output_schema if tool in offered else ""
            checks[fingerprint] = OutputCheck(window, history, output_schema, changes)
    suspected = [check for check in checks.values() if check.lines]
    lines = {line for check in suspected for line in check.lines}
    recent = load_recent(window, [check.history for check in suspected], lines)
    for fingerprint, check in checks.items():
        if not check.lines:
            judged[fingerprint] = None
        elif check.history.tool in recent:
            judged[fingerprint] = check.report(recent[check.history.tool])
    return Detection(
        reports=[report for _, report in sorted(judged.items()) if report],
        recovered=[fingerprint for fingerprint in reported if fingerprint in judged and judged[fingerprint] is None],
    )


DETECTOR = Detector(
    name=NAME, every=timedelta(seconds=10), thresholds=DriftThresholds, evidence=InputDrift | OutputDrift, detect=detect
)
