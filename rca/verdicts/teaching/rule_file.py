"""Writes the corrections that cover all calls like theirs as a rule file that gives the same verdicts."""

import hashlib
from collections.abc import Sequence
from typing import Any

import msgspec
import yaml

from rca.masking import mask_personal
from rca.model.calls import Correction, Likeness
from rca.verdicts.teaching.likeness import literal

_SERVICE = "JSONExtractString(dimensions, 'service.name')"


def rule_file(corrections: Sequence[Correction]) -> str:
    """`corrections` come newest first, which is the order in which they apply."""
    rules: dict[Likeness, dict[str, Any]] = {}
    for correction in corrections:
        if correction.like is not None:
            rules.setdefault(correction.like, _rule(correction, correction.like))
    return yaml.safe_dump(
        {"basis": "person", "rules": list(rules.values())}, sort_keys=False, allow_unicode=True, width=120
    )


def _rule(correction: Correction, like: Likeness) -> dict[str, Any]:
    patterns = {"taught_result": like.pattern} if like.pattern else {}

    def equals(fact: str, name: str, text: str) -> str:
        if "\\" not in text:
            return f"{fact} = '" + text.replace("'", "''") + "'"
        patterns[name] = f"(?-i:^{literal(text)}$)"
        return f"match({fact}, {name})"

    terms = [
        equals("tool", "taught_tool", like.tool),
        equals(_SERVICE, "taught_service", like.service)
        if like.service
        else f"({_SERVICE} = '' OR startsWith({_SERVICE}, 'unknown_service'))",
        "has_result AND match(ifNull(result, ''), taught_result)"
        if like.pattern
        else equals("error_template", "taught_error", mask_personal(like.template)),
        "expected_state = ''",
    ]
    rule = {
        "name": "taught_" + hashlib.blake2b(msgspec.json.encode(like), digest_size=4).hexdigest(),
        "description": mask_personal(correction.note) or "A person corrected a call like this one.",
        "when": " AND ".join(terms),
        "outcome": correction.outcome,
        "layer": correction.layer,
        "fault_type": correction.fault_type,
        "gap": "rule" if correction.outcome == "failed" and not correction.layer else None,
        "patterns": patterns,
    }
    return {key: value for key, value in rule.items() if value}
