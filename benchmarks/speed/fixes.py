"""Times the fixes of 20 problems, over one day of generated calls."""

import tempfile
import time
from pathlib import Path

from rca.analysis.fixes.proposing import Fixes
from rca.analysis.problems.ranking import ranked_problems
from rca.contracts.registry import ContractRegistry
from rca.storage.engine import open_embedded
from rca.storage.schema import migrate
from rca.storage.selection import Selection
from rca.storage.state.database import open_state

# Of 20 tools, five each fail on an enum, on the form of an id that is new in every call, on a 429, and on a crash.
_CALLS = """
INSERT INTO call_rows (trace_id, call_key, time, tool, dimensions, arguments, outcome, layer, fault_type,
    error_message, error_template, version)
WITH number % 4 + 1 AS kind, cityHash64(number) % 50 = 0 AS fails,
    ['priority must be one of low, high', 'Bad order', '429 Too Many Requests', 'KeyError'][kind] AS error
SELECT lower(hex(sipHash128(number))), '0', toDateTime(1780000000 + intDiv(number * 86400, {calls:UInt64})),
    concat('tool_', toString(number % 20)), '{}',
    toJSONString(map(
        'order', concat(if(fails AND kind = 2, '', 'ORD-'), toString(10000000 + number)),
        'priority', if(fails AND kind = 1, 'top', ['low', 'high'][cityHash64(number, 1) % 2 + 1])
    )),
    if(fails, 'failed', 'ok'), if(fails, ['llm', 'llm', 'external', 'tool'][kind], ''),
    if(fails, ['parameter_error', 'parameter_error', 'unavailable', 'business_logic'][kind], ''),
    if(fails, error, ''), if(fails, error, ''), 1
FROM numbers({calls:UInt64}) SETTINGS optimize_on_insert = 1
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        engine, state = open_embedded(Path(folder) / "engine"), open_state(f"sqlite:///{folder}/state.db")
        migrate(engine)
        for calls in (10_000, 2_000_000):
            engine.command("TRUNCATE TABLE call_rows")
            engine.command(_CALLS, {"calls": calls})
            problems, fixes = ranked_problems(engine, Selection(), 20), Fixes(engine, ContractRegistry(state))
            for reading in ("first", "again"):
                start, used = time.perf_counter(), time.process_time()
                fixes.add_to(problems, Selection())
                took = f"{time.perf_counter() - start:.2f} s ({time.process_time() - used:.2f} s of processor)"
                print(f"{calls:,} calls, {reading}: {sum(bool(it.fix) for it in problems)} fixes in {took}")
        engine.close()


if __name__ == "__main__":
    main()
