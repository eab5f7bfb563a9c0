"""The shipped phrases, and the SDK's agreement with them."""

import json
import re

import re2
from rca_sdk import Check
from rca_sdk.results import NONE_FOUND, reported_error

from rca.contracts.book import Check as ServiceCheck
from rca.shipped import RULES
from rca.verdicts.facts.record import FACT_NAMES
from rca.verdicts.results.phrases import PHRASES, WRITTEN, spelled_out
from tests.verdicts.judging import call, verdicts
from text_model.examples import read_examples


def test_every_pattern_matches_its_example():
    pairs = [pair for patterns in WRITTEN.values() for pair in patterns.items()]
    assert [example for example, pattern in pairs if not re2.search(f"(?i){spelled_out(pattern)}", example)] == []


def test_every_phrase_is_used_and_hides_no_fact():
    files = [*RULES.rglob("*.yaml"), *(RULES.parent / "rca" / "verdicts").rglob("*.py")]
    used = set(
        re.findall(r'(?:"|match\(\w+, |\(\?&)(\w+)', "".join(path.read_text(encoding="utf-8") for path in files))
    )
    assert PHRASES.keys() <= used - set(FACT_NAMES)


def test_the_sdk_and_the_service_have_the_same_defaults():
    assert NONE_FOUND.pattern == PHRASES["none_found"]
    assert Check("a", {}).severity == ServiceCheck("a", "{}").severity
    assert reported_error({"error": "No results found"}) == ""


def test_what_the_sdk_fails_the_service_would_fail_too(judge):
    refused = []
    for example in read_examples():
        try:
            if reported_error(json.loads(example.text, strict=False)):
                refused.append(call(example.tool, result=json.loads(example.text, strict=False)))
        except ValueError:
            continue
    assert len(refused) > 50
    assert [(v["tool"], v["result"]) for v in verdicts(judge, *refused) if v["outcome"] != "failed"] == []
