"""Whole evidence for tests that care about only a few of its fields."""

from rca.detectors.registry import read_evidence

_TIME = "2026-03-02T11:55:00Z"
_RANGE = {"from": _TIME, "to": _TIME}
_COUNTS = {"tool": None, "calls": 1000, "interrupted": 0, "failures": 0, "rate": 0.5, "baseline": None, "users": 1}
_COHORT = _COUNTS | {"scope": "segment", "expected": 0.1, "confidence": 1}
_HEATMAP = _RANGE | _COUNTS | {"unattributed": 0, "baseline_calls": 0, "baseline_failures": 0, "above_baseline": True}


def sample_evidence(detector, subject, **fields):
    if detector == "preference_skew":
        stored = {"share": 1, "decisions": 150, "periods": [], "rivals": [], "reasons": []}
    elif detector == "schema_drift":
        stored = {"side": "output", "baseline": "learned", "first_seen": _TIME, "breaking": False}
        stored |= {"fields": [], "changes": []}
    else:
        fields["cohorts"] = [_COHORT | cohort for cohort in fields.get("cohorts", ())]
        stored = _incident(subject, fields.get("failures", 0), fields["cohorts"])
        stored["heatmap"]["guessed"] = fields.pop("guessed", 0)
    return read_evidence(detector, stored | fields)


def _incident(subject, failures, cohorts):
    heatmap = _HEATMAP | {"failures": failures, "cells": [], "cohorts": cohorts, "tools": []}
    return (
        _RANGE
        | _COUNTS
        | {"verdict": "", "verdict_zh": "", "tools": [subject], "onset": _TIME, "heatmap": heatmap, "by_tool": {}}
        | {"upstream": None, "layer": None, "fault_type": None, "changes": [], "errors": [], "baseline_rate": 0.01}
        | dict.fromkeys(("p50_ms", "p95_ms", "baseline_p50_ms", "baseline_p95_ms", "slow_ms", "slow_calls"), 1)
    )
