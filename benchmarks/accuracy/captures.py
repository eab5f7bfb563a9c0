"""Calls and verdicts on real frameworks' traces, against the faults that were injected."""

import json
import tempfile
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

from msgspec import Struct

from rca.assembly.assembler import assemble
from rca.contracts.book import ContractBook
from rca.ingest.files.reading import read_spans
from rca.model.spans import Span
from rca.storage.arrow import to_table
from rca.storage.engine import open_embedded
from rca.verdicts.facts.extraction import extract
from rca.verdicts.facts.record import Facts
from rca.verdicts.judge import Judge

RECORDINGS = Path(__file__).parents[2] / "tests" / "data" / "recordings"


class Scenario(Struct):
    name: str
    spans: list[Span]
    expected: dict[str, Any]

    def calls(self, found: int) -> list[dict[str, Any]]:
        """The calls to expect. Only one whose fault left no evidence may have left no record at all."""
        made = self.expected["calls"]
        return made if found >= len(made) else [call for call in made if call["evidence_in_trace"]]


class Comparison(Struct):
    scenario: str
    expected: dict[str, Any] | None
    found: dict[str, Any] | None

    @property
    def right(self) -> bool:
        if self.expected is None or self.found is None:
            return False
        wanted = "failed" if self.expected["failed"] else "ok", self.expected["layer"], self.expected["fault_type"]
        return wanted == (self.found["outcome"], self.found["layer"] or None, self.found["fault_type"] or None)

    @property
    def scorable(self) -> bool:
        return self.expected is None or self.expected["evidence_in_trace"]


def scenarios(folder: Path) -> list[Scenario]:
    traces: dict[str, list[Span]] = {}
    for batch in read_spans(next(folder.glob("traces.*"))):
        for span in batch:
            traces.setdefault(span.trace_id, []).append(span)
    expected = json.loads((folder / "expected.json").read_text())["traces"]
    return [Scenario(f"{folder.name}/{trace['scenario']}", traces[trace["trace_id"]], trace) for trace in expected]


def compare(folder: Path, judge: Judge) -> Iterator[Comparison]:
    cases = scenarios(folder)
    facts = [fact for case in cases for fact in extract(assemble(case.spans), ContractBook())]
    rows = judge.judge(to_table(facts, Facts)).to_pylist()
    for case in cases:
        found = [row for row in rows if row["trace_id"] == case.expected["trace_id"]]
        for expected, row in zip_longest(case.calls(len(found)), found):
            yield Comparison(case.name, expected, row)


def _report(title: str, root: Path, judge: Judge) -> None:
    folders = sorted(path.parent for path in root.glob("*/expected.json"))
    results = [result for folder in folders for result in compare(folder, judge)]
    expected = [result for result in results if result.expected]
    scorable = [result for result in expected if result.scorable]
    missing, extra = sum(result.found is None for result in results), len(results) - len(expected)
    print(f"{title}: {len(folders)} set-ups, {len(expected)} calls, {missing} missing, {extra} extra")
    print(f"  right verdict: {sum(result.right for result in scorable)} of {len(scorable)} scorable calls")
    for result in scorable:
        if not result.right and result.found:
            verdict = " ".join(result.found[name] or "-" for name in ("outcome", "layer", "fault_type", "rule"))
            print(f"  wrong: {result.scenario}: {verdict}")


def main(data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        engine = open_embedded(Path(folder))
        try:
            judge = Judge(engine, None)
            _report("Captures", data / "captures", judge)
            _report("Recordings", RECORDINGS, judge)
        finally:
            engine.close()
