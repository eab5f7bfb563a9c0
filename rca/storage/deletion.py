"""Removes whole traces from ClickHouse for good: one user's, or those past retention."""

import re
import time
from collections.abc import Collection, Sequence

import msgspec
import pyarrow as pa
import sqlalchemy as sa

from rca.model.errors import Unavailable
from rca.model.spans import KIND_LOG_RECORD
from rca.storage.engine import Engine
from rca.storage.rollups.tables import ROLLUPS
from rca.storage.state.dirty import dirty_traces

_TRACES_A_STATEMENT = 200_000
_IDS_A_STATEMENT = 50_000
_DERIVED = ("call_rows", "decision_rows", "trace_rows")
_TABLES = ("spans", "arrivals", "loose_ends", *_DERIVED, "definition_rows", *(each.table for each in ROLLUPS))
_OF_OUR_TABLES = "database = currentDatabase() AND has({tables:Array(String)}, table)"
_NO_PARTITION = "999999"
_READERS_SECONDS = 60


class Shard(msgspec.Struct):
    """A server that holds rows, and the suffix of its own tables."""

    engine: Engine
    suffix: str = ""


def traces_of_user(engine: Engine, user_ids: Collection[str]) -> list[str]:
    # Replaced rows count too: they are still on disk.
    selects = (f"SELECT trace_id FROM {table} WHERE has({{ids:Array(String)}}, user_id)" for table in _DERIVED)
    return [trace_id for (trace_id,) in engine.rows(" UNION DISTINCT ".join(selects), {"ids": list(user_ids)})]


def log_records_naming(engine: Engine, values: Collection[str]) -> list[tuple[str, str]]:
    """The trace id and the attribute's name, wherever a log record or its resource has one of these values."""
    return engine.rows(
        f"""SELECT DISTINCT trace_id, pair.1 FROM (
            SELECT trace_id, attributes, resource FROM spans WHERE kind = {KIND_LOG_RECORD}
        ) ARRAY JOIN arrayConcat(
            JSONExtractKeysAndValues(attributes, 'String'), JSONExtractKeysAndValues(toString(resource), 'String')
        ) AS pair WHERE has({{values:Array(String)}}, pair.2)""",
        {"values": list(values)},
    )


def waiting_traces(state: sa.Engine) -> set[str]:
    """The traces with new input, whose rows may not yet name the user of their latest spans."""
    # A trace that only a sweep made dirty has all its spans in its rows already.
    waiting = sa.select(dirty_traces.c.trace_ids).where(dirty_traces.c.background.is_not(True))
    with state.connect() as connection:
        return set(re.findall(".{32}", "".join(connection.scalars(waiting))))


def defined_offers(engine: Engine) -> pa.Table:
    return engine.arrow("SELECT DISTINCT cityHash64(offer_id) AS hash FROM definition_rows")


def delete_unused_definitions(engine: Engine, nodes: Sequence[Shard], offers: pa.Table) -> None:
    """Tool definitions can be written for one person, so those of these offers go once no stored call has them."""
    used = engine.arrow("SELECT cityHash64(toString(offer_id)) AS hash FROM call_rows GROUP BY offer_id")
    unused = list({*offers["hash"].to_pylist()} - {*used["hash"].to_pylist()})
    for node in nodes:
        for start in range(0, len(unused), _TRACES_A_STATEMENT):
            listed = ",".join(map(str, unused[start : start + _TRACES_A_STATEMENT]))
            _mutate(node, "definition_rows", f"cityHash64(offer_id) IN ({listed})")


def delete_traces(nodes: Sequence[Shard], trace_ids: Sequence[str]) -> None:
    if trace_ids:
        given = pa.table({"trace_id": trace_ids})
        hashes = nodes[0].engine.arrow("SELECT cityHash64(trace_id) FROM given", given=given)
        for node in nodes:
            _delete(node, hashes.column(0), "1")


def delete_calls(nodes: Sequence[Shard], trace_ids: Sequence[str]) -> None:
    """Removes every version of the traces' calls. Their spans stay, so they can be computed again."""
    for node in nodes:
        for start in range(0, len(trace_ids), _IDS_A_STATEMENT):
            listed = ",".join(f"'{int(one, 16):032x}'" for one in trace_ids[start : start + _IDS_A_STATEMENT])
            _mutate(node, "call_rows", f"trace_id IN ({listed})")


def delete_expired(nodes: Sequence[Shard], cutoff_ns: int) -> None:
    """A trace expires whole, once its last span arrived before the cutoff."""
    before = f"arrival < {cutoff_ns:d}"
    for node in nodes:
        arrivals = f"arrivals{node.suffix}"
        expired = (
            f"SELECT trace_hash FROM {arrivals} WHERE trace_hash IN ("
            f"SELECT trace_hash FROM {arrivals} WHERE {before} LIMIT {10 * _TRACES_A_STATEMENT}"
            f") GROUP BY trace_hash HAVING max(arrival) < {cutoff_ns:d}"
        )
        while hashes := node.engine.arrow(expired).column(0):
            _delete(node, hashes, before)


def _delete(node: Shard, hashes: pa.ChunkedArray, arrived: str) -> None:
    for start in range(0, len(hashes), _TRACES_A_STATEMENT):
        # Written out, because the embedded engine cannot run a subquery in a mutation.
        listed = ",".join(map(str, hashes.slice(start, _TRACES_A_STATEMENT).to_pylist()))
        of_traces = f"cityHash64(trace_id) IN ({listed})"
        # Spans go first, so that nothing is computed from them again; arrivals go last, as they say what has expired.
        conditions = {
            "spans": f"{arrived} AND {of_traces}",
            **dict.fromkeys(("loose_ends", *_DERIVED), of_traces),
            "arrivals": f"{arrived} AND trace_hash IN ({listed})",
        }
        for table, condition in conditions.items():
            _mutate(node, table, condition)


def _mutate(node: Shard, table: str, condition: str) -> None:
    # A mutation rewrites the parts; DELETE FROM would only hide the rows.
    node.engine.command(
        f"ALTER TABLE {table}{node.suffix} DELETE WHERE {condition} SETTINGS mutations_sync = 2, max_execution_time = 0"
    )


def remove_remains(nodes: Sequence[Shard]) -> None:
    """Removes what deleting leaves on disk: the parts that held the rows, and the statements that name their traces."""
    for node in nodes:
        tables = {"tables": [table + node.suffix for table in _TABLES]}
        finished = f"{_OF_OUR_TABLES} AND is_done"
        # The engine refuses the statement when it matches nothing.
        if node.engine.rows(f"SELECT 1 FROM system.mutations WHERE {finished} LIMIT 1", tables):
            node.engine.command(f"KILL MUTATION WHERE {finished}", tables)
        remaining, pause, deadline = _replaced_parts(node, tables), 0.02, time.monotonic() + _READERS_SECONDS
        while remaining:
            if time.monotonic() > deadline:
                raise Unavailable(
                    "A query or an export is still reading the deleted rows. Try again when it has ended."
                )
            for table in {table for table, _ in remaining}:
                # No statement only removes replaced parts, but dropping a partition ends by doing so.
                node.engine.command(f"ALTER TABLE {table} DROP PARTITION ID '{_NO_PARTITION}'")
            time.sleep(pause)
            remaining, pause = remaining & _replaced_parts(node, tables), min(2 * pause, 5)


def _replaced_parts(node: Shard, tables: dict[str, list[str]]) -> set[tuple[str, str]]:
    # Asking for `_state` also lists the parts whose files are being removed.
    query = f"SELECT table, name, _state FROM system.parts WHERE {_OF_OUR_TABLES}"
    return {(table, name) for table, name, state in node.engine.rows(query, tables) if state != "Active"}
