"""The detectors that exist. The schedule, the thresholds file, the API and the workflows all take them from here."""

from importlib import import_module
from typing import Any

import msgspec

from rca.detectors import proposed_fix
from rca.detectors.protocol import Detector
from rca.model.findings import Evidence

_MODULES = (
    "rca.detectors.failure_spike",
    "rca.detectors.latency_regression",
    "rca.detectors.schema_drift.detector",
    "rca.detectors.preference_skew",
    "rca.detectors.dormant_rule",
    "rca.detectors.new_problem.detector",
)

DETECTORS: dict[str, Detector[Any]] = {
    detector.name: detector for detector in (import_module(module).DETECTOR for module in _MODULES)
}
EVIDENCE = {name: each.evidence for name, each in DETECTORS.items()} | {proposed_fix.NAME: proposed_fix.FixEvidence}
"""By every name that a finding's `detector` can have. A proposed fix is reported only when a person asks."""


def known_name(name: str) -> str:
    """Checks a name that a user gave. It raises ValueError, which pydantic and msgspec report with its place."""
    if name not in EVIDENCE:
        raise ValueError(f"there is no detector {name!r}; choose from {', '.join(EVIDENCE)}")
    return name


def read_evidence(detector: str, stored: object) -> Evidence:
    """Decodes a finding's stored JSON. The findings of a detector that has been removed keep only their summary."""
    evidence: Evidence = msgspec.convert(stored, EVIDENCE.get(detector, Evidence))
    return evidence
