"""Seeded runs of an agent with retries, for the comparison's tests and its accuracy figure."""

import json
import random

from rca.model.rows import CallRow
from tests.analysis.traffic import START

TOOLS = [f"tool_{number}" for number in range(20)]
_LAYERS = (("llm", "parameter_error"), ("tool", "business_logic"), ("external", "timeout"))


def usual_rates(seed):
    chance = random.Random(f"rates {seed}")
    return {tool: chance.choice((0, 0.01, 0.02, 0.05, 0.1, 0.3)) for tool in TOOLS} | {TOOLS[0]: 0.03}


def run(seed, version, rates, turns=500, others=3, weights=None, outages=0.0, slowness=1.0, service="agent"):
    """Every turn uses the first tool and up to `others` more. A retry fails again half of the time.

    In the share `outages` of the turns, every tool is down at once.
    """
    chance, rows = random.Random(f"{seed} {version} {service}"), []
    dimensions = json.dumps({"service.name": service, "service.version": version})
    first, *rest = rates
    for turn in range(turns):
        trace_id, is_down = f"{chance.getrandbits(128):032x}", chance.random() < outages
        for tool in [first, *chance.choices(rest, weights, k=chance.randint(0, others))]:
            layer, fault_type = chance.choice(_LAYERS)
            failure = {"outcome": "failed", "layer": layer, "fault_type": fault_type, "error_template": fault_type}
            for attempt in range(4):
                failed = is_down or chance.random() < (0.5 if attempt else rates[tool])
                rows.append(
                    CallRow(
                        trace_id,
                        str(len(rows)),
                        int(START.timestamp() + turn) * 10**9,
                        tool,
                        dimensions=dimensions,
                        duration_ms=slowness * chance.lognormvariate(5, 0.5),
                        **(failure if failed else {"outcome": "ok"}),
                    )
                )
                if not failed:
                    break
    return rows
