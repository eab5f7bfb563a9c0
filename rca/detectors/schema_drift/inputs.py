"""Changes to the input schemas in the definitions that were offered to the model."""

from itertools import pairwise

import jsonpatch
import msgspec
from msgspec import Struct

from rca.contracts.shapes import field_name
from rca.detectors.days import DEPLOYMENT_NAMES, rows_of
from rca.detectors.protocol import Window
from rca.detectors.schema_drift.evidence import (
    NAME,
    DriftThresholds,
    InputDrift,
    InputFieldChange,
    list_some,
)
from rca.detectors.schema_drift.input_changes import input_changes, meaning_of
from rca.detectors.schema_drift.responses import history_start
from rca.detectors.schema_drift.triggers import NEW_FOR_NS
from rca.model.deployment import Deployment
from rca.model.findings import Report
from rca.model.time import HOUR_NS, time_of
from rca.storage.measures import Measure
from rca.storage.selection import Selection
from rca.storage.sql import Sql

MAX_VERSIONS = 20
"""The most schemas read for one tool on one day. It bounds the work where each request builds its own schema."""
MAX_CHANGES = 200


class SchemaVersion(Struct):
    """Definitions are stored once an hour, so the schema may have been offered up to an hour after `last_ns`."""

    schema: str
    meaning: str
    first_ns: int
    last_ns: int


class OfferedSchemas(Struct):
    versions: dict[str, SchemaVersion] = {}
    """The input schemas, by their `meaning_of`."""
    output_schema: str = ""
    output_seen_ns: int = 0


def _definitions_query(day: Selection) -> Sql:
    keys, earliest = (
        [*DEPLOYMENT_NAMES, "toString(tool) AS name", "input_schema", "output_schema"],
        f"ORDER BY first_ns LIMIT {MAX_VERSIONS} BY service_name, environment_name, name",
    )
    return day.select(Measure.FIRST_NS, Measure.LAST_NS, by=keys, then=earliest, view="definitions")


def load_offered(window: Window[DriftThresholds]) -> dict[Deployment, dict[str, OfferedSchemas]]:
    offered: dict[Deployment, dict[str, OfferedSchemas]] = {}
    for table in window.days.tables("definitions", _definitions_query, history_start(window), window.end).values():
        for service, environment, tool, input_schema, output_schema, first, last in rows_of(table):
            own = offered.setdefault(Deployment(service, environment), {}).setdefault(tool, OfferedSchemas())
            if output_schema and last >= own.output_seen_ns:
                own.output_schema, own.output_seen_ns = output_schema, last
            meaning = meaning_of(input_schema)
            if meaning not in (None, "{}"):
                version = own.versions.setdefault(meaning, SchemaVersion(input_schema, meaning, first, last))
                version.last_ns = max(version.last_ns, last)
    return offered


def input_drift(window: Window[DriftThresholds], tool: str, offered: OfferedSchemas) -> Report | None:
    if len(offered.versions) < 2 or not window.thresholds.of(tool).enabled:
        return None
    versions = sorted(offered.versions.values(), key=lambda version: version.first_ns)
    newest_ns = max(version.last_ns for version in versions)
    steps = [
        (old, new)
        for old, new in pairwise(versions)
        if new.first_ns > window.now_ns - NEW_FOR_NS and _replaces(old, new)
    ]
    rolled_back = newest_ns - versions[-1].last_ns >= 2 * HOUR_NS
    changes = [
        InputFieldChange(it.kind, it.path, field_name(it.path), it.breaking, time_of(new.first_ns), it.detail)
        for old, new in steps
        for it in input_changes(old.meaning, new.meaning)
    ]
    if rolled_back or not changes:
        return None
    changes.sort(key=lambda change: not change.breaking)
    breaking = changes[0].breaking
    compatibility = "breaking" if breaking else "compatible"
    what = list_some([f"{change.field} {change.detail}" for change in changes])
    first_seen = time_of(steps[0][1].first_ns)
    before, after = msgspec.json.decode(steps[0][0].schema), msgspec.json.decode(steps[-1][1].schema)
    return Report(
        detector=NAME,
        fingerprint=f"{NAME}:input:{tool}",
        subject=tool,
        title=f"The input schema of {tool} changed ({compatibility})",
        summary=(
            f"Since {first_seen:%Y-%m-%d %H:%M} UTC, {tool} has been offered with another input schema: "
            f"{what}, which is a {compatibility} change."
        ),
        first_seen=first_seen,
        last_seen=time_of(steps[-1][1].first_ns),
        evidence=InputDrift(
            first_seen=first_seen,
            breaking=breaking,
            fields=list(dict.fromkeys(change.field for change in changes[:MAX_CHANGES])),
            changes=changes[:MAX_CHANGES],
            compatibility=compatibility,
            before=before,
            after=after,
            patch=list(jsonpatch.make_patch(before, after)),
        ),
    )


def _replaces(old: SchemaVersion, new: SchemaVersion) -> bool:
    """Two schemas that turned up together and are both still offered belong to two agents; neither is a change."""
    return new.first_ns - old.first_ns > HOUR_NS or old.last_ns < new.first_ns
