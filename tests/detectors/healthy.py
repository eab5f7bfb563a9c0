"""Healthy traffic with everything that tempts a detector: daily cycles, retries, optional fields and favourites."""

import json
import math
from datetime import timedelta
from random import Random

from rca.contracts.shapes import shape_of
from tests.detectors.timeline import DAY, NOW

TOOLS, DAYS = 40, 14
START = NOW - DAYS * DAY
RULES = {"often": 0.2, "sometimes": 0.01}


def store_healthy_days(timeline, seed, busiest):
    """The tools get from 15 to `busiest` calls a day. Returns the number of calls."""
    random = Random(seed)
    total = sum(_tool(timeline, random, number, busiest) for number in range(TOOLS))
    for _ in range(DAYS * 500):
        time = START + random.random() * DAYS * DAY
        timeline.decisions(1, time, time, RULES, [rule for rule, chance in RULES.items() if random.random() < chance])
    return total


def _tool(timeline, random, number, busiest):
    tool = f"tool_{number}"
    failure_rate, median_ms = random.choice((0, 0.002, 0.01, 0.02, 0.05, 0.1)), math.exp(random.uniform(2, 8))
    spread, optional_share = random.uniform(0.2, 1.0), random.choice((0.001, 0.02, 0.1, 0.5, 0.95))
    # Some tools are rightly the favourite over a rival that is never taken.
    candidates = [tool, "spare"] if number % 4 == 0 and failure_rate < 0.1 else [tool]
    calls = 0
    for _ in range(round(2 * DAYS * 15 * (busiest / 15) ** (number / (TOOLS - 1)))):
        time = START + random.random() * DAYS * DAY
        load = math.cos(2 * math.pi * (time.hour + time.minute / 60 - 14) / 24)
        if random.random() > (1 + 0.8 * load) / 2:
            continue
        fields = {"tool": tool, "user_id": f"u{random.randrange(2000)}", "candidates": candidates}
        if random.random() < failure_rate * (1 + 0.3 * load):
            tries = random.choices((1, 2, 3, 8), (85, 10, 4, 1))[0]
            for attempt in range(tries):
                timeline.call(time + timedelta(seconds=5 * attempt), outcome="failed", **fields)
            calls += tries
            continue
        result = {"id": 1, "by_day": {f"{time:%Y-%m-%d}": random.choice((1, 1.5))}, "owner": None, "rows": []}
        if random.random() < optional_share:
            result |= {"note": "x", "owner": {"name": "y"}}
        if random.random() < 0.7:
            result["rows"] = [{"n": 1} | ({"tag": "z"} if random.random() < 0.1 else {})]
        duration = median_ms * (1 + 0.2 * load) * random.lognormvariate(0, spread)
        timeline.call(time, duration_ms=duration, result=json.dumps(result), result_shape=shape_of(result), **fields)
        calls += 1
    return calls
