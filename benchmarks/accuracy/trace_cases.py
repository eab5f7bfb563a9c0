"""One small trace for each kind of input that is easy to misread, against the calls that it should give."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.accuracy.conversations import judged
from rca.ingest.files.reading import read_spans
from rca.model.rows import CallRow
from rca.model.spans import Span


def cases_in(folder: Path) -> list[dict[str, Any]]:
    cases: list[dict[str, Any]] = json.loads((folder / "cases.json").read_text())
    return cases


def requests_in(folder: Path) -> list[list[Span]]:
    return [batch for path in sorted(folder.iterdir()) if path.name != "cases.json" for batch in read_spans(path)]


def verdicts_of(case: dict[str, Any], calls: Sequence[CallRow]) -> list[dict[str, Any]]:
    """In the form of the case's `expected`, which leaves out a field that could be judged either way."""
    own = sorted((call for call in calls if call.trace_id == case["trace_id"]), key=lambda call: call.position)
    fields = [*case["expected"], *[["tool"]] * len(own)]
    return [{name: getattr(call, name) or None for name in names} for call, names in zip(own, fields, strict=False)]


def main(data: Path) -> None:
    cases, calls = cases_in(data / "trace_cases"), judged(requests_in(data / "trace_cases"))
    wrong = [case for case in cases if verdicts_of(case, calls) != case["expected"]]
    expected = sum(len(case["expected"]) for case in cases)
    print(f"{len(cases) - len(wrong)} of {len(cases)} cases hold; {len(calls)} calls found, {expected} expected")
    for case in wrong:
        print(f"  wrong: {case['name']}: {verdicts_of(case, calls)}")
