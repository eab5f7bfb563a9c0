"""What the detectors of failures cost while 150 tools fail with one error. Usage: python -m benchmarks.speed.outage"""

import time
from datetime import timedelta

from benchmarks.accuracy.detectors import empty_timeline
from rca.detectors.registry import DETECTORS
from tests.detectors.timeline import DAY, MINUTE, NOW, error

TOOLS = [f"tool_{number}" for number in range(150)]
STEP, STEPS = timedelta(seconds=10), 60
FAILURE = error("PoolTimeout: no free connection", fault_type="unavailable")


def main() -> None:
    with empty_timeline() as timeline:
        for tool in TOOLS:
            timeline.calls(500, NOW - 2 * DAY, NOW - 10 * MINUTE, failing=0.01, tool=tool)
            timeline.calls(60, NOW - 10 * MINUTE, failing=1, failure=FAILURE, tool=tool)
        costs = []
        for step in range(STEPS):
            now = NOW + step * STEP
            for tool in TOOLS:
                timeline.calls(1, now - STEP, now, failing=1, failure=FAILURE, tool=tool)
            timeline.run(now, only=[])
            due = [name for name in ("failure_spike", "new_problem") if not step * STEP % DETECTORS[name].every]
            started = time.process_time()
            timeline.run(now, due)
            costs.append(time.process_time() - started)
        cores = sum(costs[1:]) / ((STEPS - 1) * STEP.total_seconds())
        print(
            f"{len(timeline.open)} findings. The first pass takes {costs[0]:.1f} s of CPU, the rest {cores:.3f} cores"
        )


if __name__ == "__main__":
    main()
