"""One small trace for each kind of input that is easy to misread, through the whole service."""

import json
from pathlib import Path

from rca.ingest.files.reading import read_spans

FOLDER = Path(__file__).parents[1] / "data" / "trace_cases"


def test_every_case_gives_its_calls(service):
    cases = json.loads((FOLDER / "cases.json").read_text())
    for path in sorted(FOLDER.glob("*.gz")):
        for batch in read_spans(path):
            service.send(batch)
    status = service.settle()

    wrong = {}
    for case in cases:
        calls = service.http.get(f"/api/v1/traces/{case['trace_id']}").json()["calls"]
        found = [{name: call[name] for name in wanted} for call, wanted in zip(calls, case["expected"], strict=False)]
        if found != case["expected"] or len(calls) != len(found):
            wrong[case["name"]] = found
    assert not wrong, json.dumps(wrong)
    assert status["calls"] == sum(len(case["expected"]) for case in cases)
