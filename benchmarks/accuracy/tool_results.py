"""Failure detection and attribution on real tool results that carry no error flag.

python -m benchmarks.accuracy.tool_results FOLDER_OR_FILE... scores any JSON Lines with `tool`, `arguments`, `result`,
`failed`, `layer` and `fault_type`. Only totals are printed, so a set stays unseen. docs/accuracy.md says which sets
were in view during development.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from rca.contracts.book import ContractBook
from rca.model.calls import Call, Trace
from rca.model.text import text_of
from rca.storage.arrow import to_table
from rca.storage.engine import open_embedded
from rca.verdicts.facts.extraction import extract
from rca.verdicts.facts.record import Facts
from rca.verdicts.judge import Judge

Pair = tuple[dict[str, Any], dict[str, Any]]


def judged(path: Path, judge: Judge) -> list[Pair]:
    """Each unambiguous row with its verdict."""
    with path.open(encoding="utf-8") as lines:
        rows = [row for row in map(json.loads, filter(str.strip, lines)) if not row.get("ambiguous")]
    facts = []
    for number, row in enumerate(rows):
        arguments, result = text_of(row.get("arguments")) or None, text_of(row["result"])
        call = Call("call", row["tool"], 0, arguments=arguments, result=result, ended=True)
        facts += extract(Trace(str(number), [call]), ContractBook())
    return list(zip(rows, judge.judge(to_table(facts, Facts)).to_pylist(), strict=True))


def is_right(row: dict[str, Any], verdict: dict[str, Any]) -> bool:
    """The rows lack the user's text, without which a value that the user gave cannot be told from a made-up one."""
    layer = "llm" if row["layer"] == "input" else row["layer"]
    return bool(row["failed"]) and (layer, row["fault_type"]) == (verdict["layer"], verdict["fault_type"])


def _share(marks: list[bool]) -> str:
    return f"{sum(marks)}/{len(marks)} ({sum(marks) / max(len(marks), 1):.1%})"


def summary(pairs: list[Pair]) -> str:
    failures = [(row, verdict) for row, verdict in pairs if row["failed"]]
    found = sum(verdict["outcome"] == "failed" for _, verdict in failures)
    alarms = [verdict["outcome"] == "failed" for row, verdict in pairs if not row["failed"]]
    # A false alarm that names a layer is a wrong verdict too.
    named = [(verdict["basis"] == "guess", is_right(row, verdict)) for row, verdict in pairs if verdict["layer"]]
    return (
        f"{len(pairs)} rows, failure F1 {2 * found / max(found + sum(alarms) + len(failures), 1):.3f}, "
        f"false alarms {_share(alarms)}\n"
        f"  layer and type right {_share([is_right(*pair) for pair in failures])} of failures; "
        f"{len(failures) - found} missed, {sum(bool(verdict['gap']) for _, verdict in failures)} unattributed\n"
        f"  of verdicts that name a layer: not guesses {_share([right for guess, right in named if not guess])}, "
        f"guesses {_share([right for guess, right in named if guess])}"
    )


def main(*given: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        engine = open_embedded(Path(folder))
        try:
            judge = Judge(engine)
            for one in given:
                for path in sorted(one.glob("tool_results*.jsonl")) if one.is_dir() else [one]:
                    print(f"{path.name}: {summary(judged(path, judge))}")
        finally:
            engine.close()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
