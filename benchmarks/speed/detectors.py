"""How long a pass of the detectors takes over 30 days. Usage: python -m benchmarks.speed.detectors [CALLS]"""

import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from rca.contracts.registry import ContractRegistry
from rca.contracts.shapes import shape_of
from rca.detectors.registry import DETECTORS
from rca.detectors.run import Detectors
from rca.storage.engine import Engine, open_embedded
from rca.storage.schema import migrate
from rca.storage.state.database import open_state

NOW = datetime(2026, 3, 31, 23, tzinfo=UTC)
DAYS, TOOLS = 30, 40
RESULT = {f"field_{letter}": 1 for letter in "abcdefghijkl"}
SHAPES = [shape_of(RESULT | dict.fromkeys(optional, "")) for optional in ("", "x", "y", "xy")]

_TIME = "fromUnixTimestamp64Nano(toInt64({first_ns:Int64} + number * {step_ns:Int64}), 'UTC')"
_NUMBERS = "numbers({skip:UInt64}, {count:UInt64})"
# One tool starts to fail in the last ten minutes and another gains a field, so that the pass has something to report.
_CALLS = f"""
    INSERT INTO call_rows (trace_id, call_key, time, tool, duration_ms, user_id, dimensions, result, result_shape,
        candidates, decision_span_id, outcome, version)
    WITH cityHash64(number, 1) % {TOOLS} AS t, {_TIME} AS at, at > {{late:DateTime64(9, 'UTC')}} AS late
    SELECT lower(hex(sipHash128(number))), 'c0', at, concat('tool_', toString(t)), exp(randNormal(5, 0.6)),
        concat('u', toString(cityHash64(number, 2) % 100000)),
        concat('{{"cloud.region":"r', toString(cityHash64(number, 3) % 5), '"}}'), '{{"field_a":1}}',
        concat(if(t = 1 AND late, '/extra:string\\n', ''), {{shapes:Array(String)}}[1 + cityHash64(number, 4) % 4]),
        arrayMap(n -> concat('tool_', toString(intDiv(t, 4) * 4 + n)), range(4)), 'd',
        if(cityHash64(number, 5) % 100 < if(t = 0 AND late, 60, 2), 'failed', 'ok'), 1
    FROM {_NUMBERS}
"""
_DECISIONS = f"""
    INSERT INTO decision_rows (trace_id, span_id, time, service, rules_evaluated, rules_fired, version)
    SELECT lower(hex(sipHash128(number))), 'd', {_TIME}, 'agent', ['a', 'b', 'c', 'd', 'never'],
        arrayFilter(rule -> cityHash64(number, rule) % 10 = 0, ['a', 'b', 'c', 'd']), 1
    FROM {_NUMBERS}
"""


def fill(engine: Engine, calls: int, skip: int, count: int) -> None:
    params = {
        "first_ns": int((NOW - timedelta(days=DAYS)).timestamp()) * 10**9,
        "step_ns": DAYS * 86_400 * 10**9 // calls,
        "late": NOW - timedelta(minutes=10),
        "shapes": SHAPES,
        "skip": skip,
        "count": count,
    }
    engine.command(_CALLS, params)
    engine.command(_DECISIONS, params)


def main(calls: int = 10_000_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        engine = open_embedded(Path(folder) / "engine")
        migrate(engine)
        for skip in range(0, calls, 1_000_000):
            fill(engine, calls, skip, min(1_000_000, calls - skip))
        while engine.rows("SELECT 1 FROM system.merges"):
            time.sleep(1)
        detectors = Detectors(engine, ContractRegistry(open_state(f"sqlite:///{folder}/state.db")))
        print(f"{calls:,} calls and as many decisions, {TOOLS} tools, {DAYS} days")
        passes = [("first pass, all", list(DETECTORS)), ("later pass, all", list(DETECTORS))]
        passes += [("later pass, drift and spike", ["schema_drift", "failure_spike"])]
        passes += [(name, [name]) for name in DETECTORS]
        for number, (label, only) in enumerate(passes):
            # New calls between passes, as on a live service.
            fill(engine, calls, calls + 40 * number, 40)
            started, cpu = time.perf_counter(), time.process_time()
            now = NOW + timedelta(seconds=11 * (number + 1))
            reports = sum(len(detectors.detect(name, now, [], {}).reports) for name in only)
            seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
            print(f"{label}: {seconds:.2f} s ({cpu:.2f} s of CPU), {reports} reports")
        engine.close()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
