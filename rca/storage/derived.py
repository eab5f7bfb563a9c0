"""Writes the rows derived from traces, replacing earlier ones."""

import time
from collections.abc import Iterator
from datetime import datetime, timedelta

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from rca.model.rows import CallRow, DecisionRow, DefinitionRow, TraceRow
from rca.model.time import MINUTE_NS, time_of
from rca.storage.arrow import schema_of
from rca.storage.engine import Engine

AT_GIVEN_MINUTES = """
    toStartOfMinute(time) BETWEEN toDateTime({first:UInt32}, 'UTC') AND toDateTime({last:UInt32}, 'UTC')
    AND (toStartOfMinute(time), trace_id) IN (SELECT toDateTime(minute * 60, 'UTC'), trace_id FROM given)
"""
_LONGEST_ROUND_NS = 10 * MINUTE_NS


class DerivedTable(msgspec.Struct, frozen=True):
    name: str
    record_type: type[msgspec.Struct]
    key: tuple[str, ...]


CALLS = DerivedTable("call_rows", CallRow, ("trace_id", "call_key"))
TRACES = DerivedTable("trace_rows", TraceRow, ("trace_id",))
DECISIONS = DerivedTable("decision_rows", DecisionRow, ("trace_id", "span_id"))


def replace_rows(
    engine: Engine, table: DerivedTable, rows: pa.Table, version: int, earlier_minutes: pa.Table | None = None
) -> None:
    """Make `rows` the only rows of their traces. `earlier_minutes` covers the traces that may have rows already."""
    rows = rows.select(schema_of(table.record_type).names)
    deleted = pa.repeat(pa.scalar(0, pa.uint8()), rows.num_rows)
    earlier = _earlier(engine, table, earlier_minutes) if earlier_minutes else None
    rows = rows.append_column("first_version", _first_versions(table, earlier, rows, version))
    if earlier is not None:
        # Another owner's clock may have been ahead of ours.
        version = max(version, (pc.max(earlier["version"]).as_py() or 0) + 1)
        tombstones = _tombstones(table, earlier, rows)
        if tombstones.num_rows:
            # One insert for both, so that no reader sees a moved row twice or not at all.
            # A tombstone has only its key; the engine gives its other columns their defaults.
            rows = rows.cast(pa.schema(field.with_nullable(True) for field in rows.schema))
            rows = pa.concat_tables([rows, tombstones], promote_options="permissive")
            deleted = pa.concat_arrays([deleted, pa.repeat(pa.scalar(1, pa.uint8()), tombstones.num_rows)])
    rows = _with_time(rows).append_column("deleted", deleted)
    engine.insert(table.name, rows.append_column("version", pa.repeat(version, rows.num_rows)))


def stored_until(engine: Engine) -> datetime:
    """The `as_of` that selects the calls that are stored now, and none that are still being written."""
    since = time.time_ns() - _LONGEST_ROUND_NS
    [(latest,)] = engine.rows("SELECT max(version) FROM trace_rows WHERE version > {since:Int64}", {"since": since})
    return time_of(max(latest, since)) + timedelta(microseconds=1)


def add_definitions(engine: Engine, rows: pa.Table) -> None:
    engine.insert("definition_rows", _with_time(rows.select(schema_of(DefinitionRow).names)))


def _earlier(engine: Engine, table: DerivedTable, earlier_minutes: pa.Table) -> pa.Table:
    bounds = pc.min_max(earlier_minutes["minute"]).as_py()
    return engine.arrow(
        f"SELECT {', '.join(table.key)}, toUnixTimestamp64Nano(time) AS time_ns, version, first_version, deleted "
        f"FROM {table.name} WHERE {AT_GIVEN_MINUTES}",
        {"first": bounds["min"] * 60, "last": bounds["max"] * 60},
        given=earlier_minutes,
    )


def _first_versions(table: DerivedTable, earlier: pa.Table | None, rows: pa.Table, version: int) -> pa.Array:
    if not earlier:
        return pa.repeat(version, rows.num_rows)

    def keys(source: pa.Table) -> Iterator[tuple[str, ...]]:
        return zip(*(source[name].to_pylist() for name in table.key), strict=True)

    stored = earlier.filter(pc.field("deleted") == 0)
    first = dict(zip(keys(stored), stored["first_version"].to_pylist(), strict=True))
    return pa.array([first.get(key, version) for key in keys(rows)], pa.int64())


def _tombstones(table: DerivedTable, earlier: pa.Table, rows: pa.Table) -> pa.Table:
    def keys(source: pa.Table) -> set[tuple[object, ...]]:
        minutes = pc.divide(source["time_ns"], MINUTE_NS)
        return set(zip(minutes.to_pylist(), *(source[name].to_pylist() for name in table.key), strict=True))

    gone = keys(earlier) - keys(rows) if earlier.num_rows else set()
    columns = dict(zip(("time_ns", *table.key), map(list, zip(*gone, strict=True)), strict=False))
    if gone:
        columns["time_ns"] = pc.multiply(pa.array(columns["time_ns"]), MINUTE_NS)
    return pa.table(columns)


def _with_time(rows: pa.Table) -> pa.Table:
    time = rows["time_ns"].cast(pa.timestamp("ns", "UTC"))
    return rows.drop_columns("time_ns").append_column("time", time)
