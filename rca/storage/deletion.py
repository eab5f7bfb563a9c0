"""Removes whole traces from ClickHouse for good: one user's, or those past retention."""

from collections.abc import Sequence

import msgspec
import pyarrow as pa

from rca.storage.engine import Engine

_TRACES_A_STATEMENT = 200_000
_DERIVED = ("call_rows", "decision_rows", "trace_rows")


class Shard(msgspec.Struct):
    """A server that holds rows, and the suffix of its own tables."""

    engine: Engine
    suffix: str = ""


def traces_of_user(engine: Engine, user_id: str) -> list[str]:
    # Replaced rows count too: they are still on disk.
    selects = (f"SELECT trace_id FROM {table} WHERE user_id = {{user:String}}" for table in _DERIVED)
    return [trace_id for (trace_id,) in engine.rows(" UNION DISTINCT ".join(selects), {"user": user_id})]


def delete_traces(nodes: Sequence[Shard], trace_ids: Sequence[str]) -> None:
    if trace_ids:
        given = pa.table({"trace_id": trace_ids})
        hashes = nodes[0].engine.arrow("SELECT cityHash64(trace_id) FROM given", given=given)
        for node in nodes:
            _delete(node, hashes.column(0), "1")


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
            **dict.fromkeys(_DERIVED, of_traces),
            "arrivals": f"{arrived} AND trace_hash IN ({listed})",
        }
        for table, condition in conditions.items():
            # A mutation rewrites the parts; DELETE FROM would only hide the rows.
            node.engine.command(
                f"ALTER TABLE {table}{node.suffix} DELETE WHERE {condition} "
                "SETTINGS mutations_sync = 2, max_execution_time = 0"
            )
