"""Sessions with approvals, one trace a turn, sent to the service shuffled and twice."""

import json
import random
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rca.ingest.files.reading import read_spans
from rca.ingest.otlp.encoding import encode
from rca.ingest.otlp.payload import Encoding, Payload
from rca.model.rows import CallRow
from rca.model.spans import Span
from rca.runtime.service import Service
from rca.settings import local_settings
from rca.storage.selection import Selection

_REQUESTS_A_ROUND = 12


def shuffled_traces(folders: Sequence[Path], seed: int) -> list[list[Span]]:
    """Each trace twice, and its log records apart from its spans."""
    traces: dict[tuple[Path, str], list[Span]] = {}
    for path in sorted(path for folder in folders for path in folder.glob("*.pb*")):
        for batch in read_spans(path):
            for span in batch:
                traces.setdefault((path, span.trace_id), []).append(span)
    twice = [*traces.values()] * 2
    random.Random(seed).shuffle(twice)
    return twice


def scorable_sessions(folder: Path) -> Iterator[dict[str, Any]]:
    for session in json.loads((folder / "expected.json").read_text())["sessions"]:
        if all(call["evidence_in_trace"] for call in session["calls"]):
            yield session


def calls_of(session: dict[str, Any], calls: Sequence[CallRow]) -> list[CallRow]:
    own = [call for call in calls if call.trace_id in session["trace_ids"]]
    return sorted(own, key=lambda call: (session["trace_ids"].index(call.trace_id), call.position))


def wanted(session: dict[str, Any]) -> list[tuple[Any, ...]]:
    return [
        (
            call["tool"],
            call["arguments"],
            call["outcome"].replace("pending", "interrupted"),
            call["outcome"] == "pending",
            call["layer"] or "",
            call["fault_type"] or "",
        )
        for call in session["calls"]
    ]


def found(session: dict[str, Any], calls: Sequence[CallRow]) -> list[tuple[Any, ...]]:
    return [
        (
            call.tool,
            json.loads(call.arguments or "null"),
            call.outcome,
            call.approval == "pending",
            call.layer,
            call.fault_type,
        )
        for call in calls_of(session, calls)
    ]


def judged(requests: Sequence[list[Span]]) -> list[CallRow]:
    """The calls that a new service finds in these requests, which it takes a few at a time."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        Service(local_settings(Path(scratch), schedule=False, min_free_disk_mb=0)) as service,
    ):
        service.start()
        for number, spans in enumerate(requests, 1):
            service.accept(Payload(Encoding.PROTOBUF, encode(spans))).result()
            while (number % _REQUESTS_A_ROUND == 0 or number == len(requests)) and service.backlog():
                time.sleep(0.02)
        return service.engine.records(*Selection().select(*CallRow.__struct_fields__), CallRow)


def main(data: Path) -> None:
    folders = sorted(path.parent for path in (data / "conversations").glob("*/expected.json"))
    calls = judged(shuffled_traces(folders, 0))
    sessions = [(folder.name, session) for folder in folders for session in scorable_sessions(folder)]
    wrong = [(name, session) for name, session in sessions if found(session, calls) != wanted(session)]
    print(f"{len(folders)} set-ups: {len(sessions) - len(wrong)} of {len(sessions)} scorable sessions are right")
    for name, session in wrong:
        verdicts = [f"{c.tool} {c.outcome} {c.approval} {c.layer} {c.rule}" for c in calls_of(session, calls)]
        print(f"  wrong: {name}/{session['scenario']}: {'; '.join(verdicts) or 'no calls'}")
