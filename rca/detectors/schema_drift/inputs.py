"""Changes to the input schemas in the definitions that were offered to the model."""

from itertools import pairwise

import jsonpatch
import msgspec
from msgspec import Struct

from rca.detectors.days import IN_RANGE, rows_of
from rca.detectors.protocol import Window, to_rfc3339
from rca.detectors.schema_drift.input_changes import input_changes, meaning_of
from rca.detectors.schema_drift.outputs import field_name, list_some
from rca.detectors.schema_drift.responses import history_start
from rca.detectors.schema_drift.triggers import NEW_FOR_NS
from rca.model.findings import Report
from rca.model.time import HOUR_NS, time_of

MAX_VERSIONS = 20
"""Of one tool on one day. A schema built anew for each request has far more."""
MAX_CHANGES = 200

_DEFINITIONS = f"""
    SELECT toString(tool) AS name, input_schema, output_schema, min(time_ns) AS first, max(time_ns) FROM definitions
    WHERE {IN_RANGE} GROUP BY name, input_schema, output_schema ORDER BY first LIMIT {MAX_VERSIONS} BY name
"""


class Version(Struct):
    """Sightings are known to the hour: `last_ns` is the first one in the last hour that had any."""

    schema: str
    meaning: str
    first_ns: int
    last_ns: int


class Offered(Struct):
    versions: dict[str, Version] = {}
    """The input schemas, one for each meaning."""
    output_schema: str = ""
    output_seen_ns: int = 0


def load_offered(window: Window) -> dict[str, Offered]:
    offered: dict[str, Offered] = {}
    for table in window.days.tables("definitions", _DEFINITIONS, {}, history_start(window), window.end).values():
        for tool, input_schema, output_schema, first, last in rows_of(table):
            own = offered.setdefault(tool, Offered())
            if output_schema and last >= own.output_seen_ns:
                own.output_schema, own.output_seen_ns = output_schema, last
            meaning = meaning_of(input_schema)
            if meaning not in (None, "{}"):
                version = own.versions.setdefault(meaning, Version(input_schema, meaning, first, last))
                version.last_ns = max(version.last_ns, last)
    return offered


def input_drift(window: Window, tool: str, offered: Offered) -> Report | None:
    if len(offered.versions) < 2 or not window.thresholds.of_tool(tool).schema_drift.enabled:
        return None
    versions = sorted(offered.versions.values(), key=lambda version: version.first_ns)
    newest_ns = max(version.last_ns for version in versions)
    steps = [
        (old, new)
        for old, new in pairwise(versions)
        if new.first_ns > window.now_ns - NEW_FOR_NS and _replaces(old, new)
    ]
    rolled_back = newest_ns - versions[-1].last_ns >= 2 * HOUR_NS
    changes = [(change, new) for old, new in steps for change in input_changes(old.meaning, new.meaning)]
    if rolled_back or not changes:
        return None
    changes.sort(key=lambda pair: not pair[0].breaking)
    breaking = changes[0][0].breaking
    compatibility = "breaking" if breaking else "compatible"
    what = list_some([f"{field_name(change.path)} {change.detail}" for change, _ in changes])
    first_ns = steps[0][1].first_ns
    before, after = msgspec.json.decode(steps[0][0].schema), msgspec.json.decode(steps[-1][1].schema)
    return Report(
        detector="schema_drift",
        fingerprint=f"schema_drift:input:{tool}",
        subject=tool,
        title=f"The input schema of {tool} changed ({compatibility})",
        summary=(
            f"Since {time_of(first_ns):%Y-%m-%d %H:%M} UTC, {tool} has been offered with another input schema: "
            f"{what}, which is a {compatibility} change."
        ),
        first_seen=time_of(first_ns),
        last_seen=time_of(steps[-1][1].first_ns),
        evidence={
            "side": "input",
            "first_seen": to_rfc3339(first_ns),
            "breaking": breaking,
            "compatibility": compatibility,
            "fields": list(dict.fromkeys(field_name(change.path) for change, _ in changes[:MAX_CHANGES])),
            "changes": [
                msgspec.structs.asdict(change)
                | {"field": field_name(change.path), "first_seen": to_rfc3339(new.first_ns)}
                for change, new in changes[:MAX_CHANGES]
            ],
            "before": before,
            "after": after,
            "patch": list(jsonpatch.make_patch(before, after)),
        },
    )


def _replaces(old: Version, new: Version) -> bool:
    """Two schemas that turned up together and are both still offered belong to two agents; neither is a change."""
    return new.first_ns - old.first_ns > HOUR_NS or old.last_ns < new.first_ns
