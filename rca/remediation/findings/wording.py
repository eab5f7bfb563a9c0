"""A finding as plain text, masked, for tickets and notices."""

import json
from collections.abc import Sequence
from typing import Any

from rca.detectors.registry import read_evidence
from rca.masking import mask_personal
from rca.model.findings import MAX_LISTED
from rca.remediation.tables import Row, storable

JSON_LIMIT = 20_000

_ACCEPTING = {
    "output": "Accept the built-in ticket, which holds the samples, to make this the tool's output schema.",
    "input": "Change the tool's definition, which is what the model reads. Accept the built-in ticket to register this "
    "as its input schema.",
}


def describe(finding: Row, suggestion: dict[str, Any] | None = None, note: str = "", lead: Sequence[str] = ()) -> str:
    """A ticket that covers only some of the finding gives its own `suggestion`, and a `note` that says so.

    The lines in `lead` follow the summary, where no destination's limit cuts them off.
    """
    evidence = read_evidence(finding.detector, finding.evidence)
    lines = [finding.summary, "", *lead]
    if finding.state == "resolved":
        lines.append(f"Resolved at {finding.resolved_at:%Y-%m-%d %H:%M:%S} UTC: {finding.resolution}")
    lines += [f"Subject: {finding.subject}", f"First seen: {finding.first_seen:%Y-%m-%d %H:%M:%S} UTC"]
    if finding.episode > 1:
        lines.append(f"Relapses: {finding.episode - 1}")
    lines += [f"{label}: {value}" for label, value in evidence.facts().items()]
    for heading, items in evidence.sections().items():
        if items:
            rest = [f"and {len(items) - MAX_LISTED} more"] if len(items) > MAX_LISTED else []
            lines += ["", f"{heading}:", *(f"- {item}" for item in items[:MAX_LISTED] + rest)]
    if note:
        lines += ["", note]
    if suggestion := suggestion or finding.suggestion:
        lines += ["", _ACCEPTING[suggestion.get("side", "output")]]
        lines += ["", "JSON Patch:", _json(suggestion["patch"])]
        lines += ["", "Proposed schema:", _json(suggestion["proposed_schema"])]
    elif evidence.next_step:
        lines += ["", evidence.next_step]
    return storable(mask_personal("\n".join(lines)))


def _json(value: Any) -> str:
    text = json.dumps(value, indent=1, ensure_ascii=False)
    return text if len(text) <= JSON_LIMIT else "(too long to show here)"
