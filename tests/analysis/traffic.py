"""Seeded calls for the heatmap and explanation tests."""

import json
import random
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from rca.model.rows import CallRow
from rca.storage.selection import Selection

START = datetime(2026, 3, 10, 13, 30, tzinfo=UTC)
ONSET = datetime(2026, 3, 10, 14, 2, tzinfo=UTC)
HOUR = timedelta(hours=1)
RANGE = Selection(START, START + HOUR)


def traffic(rate, count=6000, tools=("risk_score_api",), start=START, hours=1, extra=None, seed=0, **failure):
    """`rate` gives a call's chance of failing, and `extra` its further dimensions."""
    chance = random.Random(f"{seed} {start}")
    verdict = {"outcome": "failed", "layer": "external", "fault_type": "timeout", **failure}
    rows = []
    for _ in range(count):
        user = chance.randrange(600)
        call = SimpleNamespace(
            time=start + chance.random() * hours * HOUR,
            tool=chance.choice(tools),
            user=f"u{user}",
            segment=("vip", "free", "free", "team")[user % 4],
            region=("eu-west", "us-east", "ap-south")[user % 3],
            draw=chance.random(),
        )
        dimensions = {"user.segment": call.segment, "cloud.region": call.region, **(extra(call) if extra else {})}
        call.dimensions = dimensions
        rows.append(
            CallRow(
                f"{chance.getrandbits(128):032x}",
                "0",
                int(call.time.timestamp() * 1e9),
                call.tool,
                user_id=call.user,
                duration_ms=3000.0 if call.region == "ap-south" and call.time >= ONSET else 100.0,
                dimensions=json.dumps(dimensions, sort_keys=True),
                **(verdict if chance.random() < rate(call) else {"outcome": "ok"}),
            )
        )
    return rows


def call(number, tool="search", user="", outcome="failed", layer="tool", fault_type="timeout", dimensions=None):
    verdict = {"layer": layer, "fault_type": fault_type} if outcome == "failed" else {}
    time_ns = int(START.timestamp() * 1e9) + number
    text = json.dumps(dimensions or {})
    return CallRow(f"{number:032x}", "0", time_ns, tool, user_id=user, outcome=outcome, dimensions=text, **verdict)
