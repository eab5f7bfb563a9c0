"""A tool's responses, or the input schema that it is offered with, changed shape."""

from collections.abc import Sequence

from rca.detectors.protocol import Window, from_rfc3339
from rca.detectors.schema_drift.inputs import input_drift, load_offered
from rca.detectors.schema_drift.outputs import OutputCheck
from rca.detectors.schema_drift.responses import load_histories, load_recent
from rca.model.findings import Detection, OpenFinding, Report


def detect(window: Window, open_findings: Sequence[OpenFinding]) -> Detection:
    # A finding says nothing about a time before it began, and such a time says nothing about it.
    held = {
        finding.fingerprint: finding
        for finding in open_findings
        if from_rfc3339(finding.evidence["first_seen"]) <= window.now_ns
    }
    offered = load_offered(window)
    judged: dict[str, Report | None] = {
        f"schema_drift:input:{tool}": input_drift(window, tool, own) for tool, own in offered.items()
    }
    checks = {}
    for tool, history in load_histories(window).items():
        if tool:
            fingerprint = f"schema_drift:output:{tool}"
            changes = held[fingerprint].evidence["changes"] if fingerprint in held else []
            output_schema = offered[tool].output_schema if tool in offered else ""
            checks[fingerprint] = OutputCheck(window, history, output_schema, changes)
    suspected = [check for check in checks.values() if check.marks]
    marks = {mark for check in suspected for mark in check.marks}
    recent = load_recent(window, [check.history for check in suspected], marks)
    for fingerprint, check in checks.items():
        if not check.marks:
            judged[fingerprint] = None
        elif check.history.tool in recent:
            judged[fingerprint] = check.report(recent[check.history.tool])
    return Detection(
        reports=[report for _, report in sorted(judged.items()) if report],
        recovered=[fingerprint for fingerprint in held if fingerprint in judged and judged[fingerprint] is None],
    )
