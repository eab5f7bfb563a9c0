"""How often a comparison calls a regression, with and without one, on runs of 500 turns with retries and 20 tools."""

import tempfile
import time
from pathlib import Path
from typing import Any

from rca.model.rows import CallRow
from rca.queries.priorities.comparison import comparison, sides_of
from rca.storage import derived
from rca.storage.arrow import to_table
from rca.storage.engine import Engine, open_embedded
from rca.storage.schema import migrate
from rca.storage.selection import Selection
from tests.analysis.runs import TOOLS, run, usual_rates

SEEDS = range(1000, 1200)
SHAPES: dict[str, dict[str, Any]] = {
    "up to 4 tools a turn": {},
    "up to 13 tools a turn, all down at once in 1% of turns": {"others": 12, "outages": 0.01},
}


def regressions(engine: Engine, seed: int, shape: dict[str, Any]) -> list[bool]:
    """Whether one is called for the same agent, and for a rise from 3% to 10% in the tool of every turn."""
    rates = usual_rates(seed)
    versions = {"base": rates, "same": rates, "worse": rates | {TOOLS[0]: 0.1}}
    rows = [row for version, own in versions.items() for row in run(seed, version, own, **shape)]
    engine.command("TRUNCATE TABLE call_rows")
    derived.replace_rows(engine, derived.CALLS, to_table(rows, CallRow), time.time_ns())
    pairs = (sides_of(Selection(), "service.version", "base", after) for after in ("same", "worse"))
    return [comparison(engine, *sides).verdict == "regression" for sides in pairs]


def main(_: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        engine = open_embedded(Path(folder))
        migrate(engine)
        for name, shape in SHAPES.items():
            alarms, caught = map(sum, zip(*(regressions(engine, seed, shape) for seed in SEEDS), strict=True))
            print(f"{name}: {alarms} of {len(SEEDS)} false alarms, {caught} of {len(SEEDS)} rises caught")
        engine.close()
