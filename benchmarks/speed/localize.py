"""Times `rca.localize`, then the heatmap and the explanation over a month of generated calls.

Usage: python -m benchmarks.speed.localize [CALLS]
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from rca.analysis.cohorts.localize import localize
from rca.analysis.explanation import explain
from rca.analysis.heatmap.cells import heatmap
from rca.analysis.sentence import sentence
from rca.storage.engine import Engine, open_embedded
from rca.storage.schema import migrate
from rca.storage.selection import Selection

END = datetime(2026, 3, 31, tzinfo=UTC)
DAYS = 30

# 500 tools of unequal traffic, 100,000 users and 720 combinations of dimensions. 2% of calls fail; in the last six
# hours, half of one tool's calls fail for one segment in one region.
_GENERATE = """
INSERT INTO call_rows (trace_id, call_key, time, tool, user_id, dimensions, outcome, layer, fault_type, version)
WITH
    cityHash64(number, 1) % 100000 AS person,
    toDateTime64({end:UInt32} - 1 - number * {seconds:UInt32} / {calls:UInt64}, 9, 'UTC') AS moment,
    concat('tool_', toString(toUInt32(500 * pow(cityHash64(number, 2) % 10000 / 10000, 3)))) AS name,
    name = 'tool_1' AND person % 12 = 0 AND moment > toDateTime({end:UInt32} - 21600, 'UTC') AS hit,
    cityHash64(number, 3) % 100 < if(hit, 50, 2) AS fails
SELECT lower(hex(sipHash128(number))), '0', moment, name, concat('user_', toString(person)),
    toJSONString(map(
        'cloud.region', ['eu-west', 'us-east', 'us-west', 'ap-south'][person % 4 + 1],
        'gen_ai.request.model', concat('model-', toString(cityHash64(number, 4) % 3)),
        'rca.intent', concat('intent-', toString(cityHash64(number, 5) % 10)),
        'service.name', 'assistant',
        'service.version', concat('2.4.', toString(cityHash64(number, 6) % 2)),
        'user.segment', ['vip', 'team', 'free'][person % 3 + 1]
    )),
    if(fails, 'failed', 'ok'), if(fails, 'external', ''), if(fails, 'timeout', ''), 1
FROM numbers({calls:UInt64})
"""


def report(name: str, work: Callable[[], object], runs: int = 5) -> None:
    seconds, processor_before = [], time.process_time()
    for _ in range(runs):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    processor = (time.process_time() - processor_before) / runs
    print(f"{name:52}median {statistics.median(seconds):.3f} s, best {min(seconds):.3f} s, CPU {processor:.3f} s")


def time_localize() -> None:
    random = np.random.default_rng(0)
    widths = (10, 8, 6, 5, 4, 3)
    codes = np.unravel_index(random.choice(np.prod(widths), 5000, replace=False), widths)
    names = [f"d{index}" for index in range(len(widths))]
    frame = pd.DataFrame({name: [f"v{value}" for value in row] for name, row in zip(names, codes, strict=True)})
    usual = 0.02 * random.gamma(10, 0.1, len(frame)) * np.where(codes[5] == 0, 2, 1)
    hit = ((codes[0] == 1) & (codes[3] == 2)) | ((codes[1] == 0) & (codes[2] == 3) & (codes[4] == 1))
    for prefix, rates in (("", usual * np.where(hit, 8, 1)), ("baseline_", usual)):
        frame[f"{prefix}calls"] = calls = 1 + random.lognormal(4, 1, len(frame)).astype(int)
        frame[f"{prefix}failures"] = random.binomial(calls, np.minimum(rates, 1))
    report("localize: 5,000 combinations, 2 causes, baseline", partial(localize, frame, names), runs=15)


def fill(engine: Engine, calls: int) -> None:
    migrate(engine)
    engine.command(_GENERATE, {"end": int(END.timestamp()), "seconds": DAYS * 86400, "calls": calls})


def time_heatmap(engine: Engine) -> None:
    for days in (1, DAYS):
        calls = Selection(END - timedelta(days=days), END)
        report(f"heatmap: {days} d", partial(heatmap, engine, calls))
        report(f"explain: {days} d", partial(explain, engine, calls), runs=3)
        print(f"  {sentence(explain(engine, calls))}")


def main(calls: int = 10_000_000) -> None:
    time_localize()
    with tempfile.TemporaryDirectory() as folder:
        engine = open_embedded(Path(folder), query_seconds=600)
        fill(engine, calls)
        time_heatmap(engine)
        engine.close()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
