"""The detectors on real schema histories, on healthy traffic, and on injected incidents."""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random

import jsonschema_rs

from rca.detectors.registry import DETECTORS
from rca.model.rows import DefinitionRow
from rca.storage import derived
from rca.storage.arrow import to_table
from rca.storage.engine import open_embedded
from rca.storage.schema import migrate
from rca.storage.state.database import open_state
from tests.detectors.healthy import DAYS, START, store_healthy_days
from tests.detectors.timeline import DAY, HOUR, MINUTE, NOW, Timeline, spread

REPEATS = 20


@contextmanager
def empty_timeline() -> Iterator[Timeline]:
    with tempfile.TemporaryDirectory() as folder:
        engine, state = open_embedded(Path(folder) / "engine"), open_state(f"sqlite:///{folder}/state.db")
        migrate(engine)

        def store(rows):
            for table in (derived.CALLS, derived.DECISIONS):
                own = [row for row in rows if type(row) is table.record_type]
                derived.replace_rows(engine, table, to_table(own, table.record_type), time.time_ns())
            derived.add_definitions(
                engine, to_table([row for row in rows if type(row) is DefinitionRow], DefinitionRow)
            )

        try:
            yield Timeline(engine, state, store)
        finally:
            engine.close()
            state.dispose()


def read_lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def fields_of(value: object, prefix: str = "") -> set[str]:
    if not isinstance(value, dict):
        return set()
    return {field for key, inner in value.items() for field in (prefix + key, *fields_of(inner, f"{prefix}{key}."))}


def replay_github(data: Path) -> None:
    versions = [row["response"] for row in read_lines(data / "github_repository_responses.jsonl")]
    for direction, ordered in (("forwards", versions), ("in reverse", versions[::-1])):
        with empty_timeline() as timeline:
            changed, found, rejected = set(), set(), 0
            for number, response in enumerate(ordered):
                timeline.responses([response] * REPEATS, NOW + number * HOUR, NOW + (number + 1) * HOUR)
                changed |= fields_of(response) ^ fields_of(ordered[max(number - 1, 0)])
                for report in timeline.run(NOW + (number + 1) * HOUR, ["schema_drift"]):
                    found |= set(report.evidence.fields)
                    validator = jsonschema_rs.validator_for(report.suggestion.proposed_schema)
                    rejected += sum(not validator.is_valid(sample) for sample in report.suggestion.samples)
            timeline.open.clear()
            (at_once,) = timeline.run(NOW + len(ordered) * HOUR, ["schema_drift"])
        print(
            f"GitHub responses {direction}: {len(changed & found)} of {len(changed)} changed fields found "
            f"({len(changed & set(at_once.evidence.fields))} in a single run at the end), "
            f"{len(found - changed)} others, {rejected} samples rejected by a proposed schema"
        )


def replay_mcp(data: Path) -> None:
    pairs = read_lines(data / "mcp_schema_changes.jsonl")
    with empty_timeline() as timeline:
        for number, pair in enumerate(pairs):
            timeline.offer(NOW - 2 * HOUR, pair["before"], str(number))
            timeline.offer(NOW - HOUR, pair["after"], str(number))
        reports = {int(report.subject): report.evidence for report in timeline.run(only=["schema_drift"])}
    wording = {number for number, pair in enumerate(pairs) if pair["kinds"] == ["description_or_order_only"]}
    required = [
        (number, name)
        for number, pair in enumerate(pairs)
        for name in set(pair["after"].get("required", ())) - set(pair["before"].get("required", ()))
    ]
    breaking = sum(
        number in reports and any(change.field == name and change.breaking for change in reports[number].changes)
        for number, name in required
    )
    print(
        f"MCP input schemas: {len(wording & reports.keys())} of {len(wording)} description-only changes reported, "
        f"{breaking} of {len(required)} newly required fields called breaking, "
        f"{len(reports.keys() - wording)} of {len(pairs) - len(wording)} other changes reported"
    )


def healthy_days(seed: int) -> None:
    with empty_timeline() as timeline:
        calls, findings = store_healthy_days(timeline, seed, busiest=3000), []
        for step in range(1, DAYS * 48 + 1):
            before = set(timeline.open)
            # Latency is also judged every hour of the night, when the batches run.
            at_night = step % 2 == 0 and (START + step * 30 * MINUTE).hour < 6
            due = DETECTORS if step % 6 == 0 else ["failure_spike", *["latency_regression"] * at_night]
            reports = timeline.run(START + step * 30 * MINUTE, due)
            findings += [report.title for report in reports if report.key not in before]
    print(f"{DAYS} healthy days, {calls:,} calls, seed {seed}: {len(findings)} findings {findings or ''}")


def injected_spikes(trials: int = 20) -> None:
    random, cases = Random(1), [(0.02, 0.9, 20), (0.02, 0.5, 30), (0.02, 0.2, 100), (0.02, 0.1, 500), (0.2, 0.6, 100)]
    with empty_timeline() as timeline:
        for case, (usual, raised, calls) in enumerate(cases):
            for trial in range(trials):
                periods = ((usual, spread(2000, NOW - DAY, NOW - HOUR)), (raised, spread(calls, NOW - HOUR)))
                for rate, times in periods:
                    for moment in times:
                        timeline.call(moment, f"{case}-{trial}", outcome="failed" if random.random() < rate else "ok")
        subjects = [report.subject for report in timeline.run(only=["failure_spike"])]
    for case, (usual, raised, calls) in enumerate(cases):
        found = sum(subject.startswith(f"{case}-") for subject in subjects)
        print(f"Failures up from {usual:.0%} to {raised:.0%} for {calls} calls: {found} of {trials} found")


def main(data: Path) -> None:
    replay_github(data)
    replay_mcp(data)
    injected_spikes()
    for seed in (*range(7101, 7106), 8201, 8203):
        healthy_days(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
