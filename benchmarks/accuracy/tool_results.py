"""Failure detection and attribution on real tool results that carry no error flag.

The rules were written with all of these rows in view, so this guards against regressions. Only the figures that
docs/accuracy.md marks as blind say how the rules carry over to new data.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from rca.contracts.book import ContractBook
from rca.model.calls import Call, Trace
from rca.storage.arrow import to_table
from rca.storage.engine import open_embedded
from rca.verdicts.facts.extraction import extract
from rca.verdicts.facts.record import Facts
from rca.verdicts.judge import Judge

Pair = tuple[dict[str, Any], dict[str, Any]]


def judged(data: Path) -> list[Pair]:
    """Each unambiguous row with its verdict."""
    with (data / "tool_results.jsonl").open(encoding="utf-8") as lines:
        rows = [row for row in map(json.loads, lines) if not row["ambiguous"]]
    facts = []
    for number, row in enumerate(rows):
        call = Call("call", row["tool"], 0, arguments=row["arguments"], result=row["result"], ended=True)
        facts += extract(Trace(str(number), [call]), ContractBook())
    with tempfile.TemporaryDirectory() as folder:
        engine = open_embedded(Path(folder))
        try:
            return list(zip(rows, Judge(engine).judge(to_table(facts, Facts)).to_pylist(), strict=True))
        finally:
            engine.close()


def summary(pairs: list[Pair]) -> str:
    failures = [(row, verdict) for row, verdict in pairs if row["failed"]]
    found = sum(verdict["outcome"] == "failed" for _, verdict in failures)
    false_alarms = sum(verdict["outcome"] == "failed" for row, verdict in pairs if not row["failed"])
    right = sum((row["layer"], row["fault_type"]) == (got["layer"], got["fault_type"]) for row, got in failures)
    unattributed = sum(bool(verdict["gap"]) for _, verdict in failures)
    successes = len(pairs) - len(failures)
    return (
        f"{len(pairs)} rows, failure F1 {2 * found / (found + false_alarms + len(failures)):.3f}, "
        f"false alarms {false_alarms}/{successes} ({false_alarms / successes:.1%}), "
        f"layer and type right {right}/{len(failures)} ({right / len(failures):.1%}), {unattributed} unattributed"
    )


def main(data: Path) -> None:
    print("Tool results, used in development:", summary(judged(data)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
