"""Brings ClickHouse's tables to this release's format through the numbered migrations."""

from collections.abc import Sequence
from pathlib import Path
from string import Template

from rca.model.errors import RcaError
from rca.storage.engine import Engine

_MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))
_DURABLE = "fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 10"

SHARDING_KEYS = {
    "spans": "cityHash64(trace_id)",
    "arrivals": "trace_hash",
    "call_rows": "cityHash64(trace_id)",
    "trace_rows": "cityHash64(trace_id)",
    "decision_rows": "cityHash64(trace_id)",
    "definition_rows": "cityHash64(offer_id)",
    "loose_ends": "cityHash64(trace_id)",
    "followed": "span_hash",
    "rollup_builds": "0",
    "rollup_tools": "cityHash64(tool)",
    "rollup_users": "cityHash64(user_id)",
    "rollup_failures": "cityHash64(trace_id)",
    # One shard has them all, so that an insert is stored whole or not at all.
    "counted_calls": "0",
}

CALL_EXPRESSIONS = {
    "time_ns": "toUnixTimestamp64Nano(time) AS time_ns",
    "failed": "CAST(outcome = 'failed', 'Bool') AS failed",
}
_COLUMNS = f"* EXCEPT (version, deleted), {CALL_EXPRESSIONS['time_ns']}"
_VIEWS = {
    "calls": f"SELECT {_COLUMNS}, {CALL_EXPRESSIONS['failed']} FROM call_rows FINAL WHERE deleted = 0",
    "traces": f"SELECT {_COLUMNS} FROM trace_rows FINAL WHERE deleted = 0",
    "decisions": f"SELECT {_COLUMNS} FROM decision_rows FINAL WHERE deleted = 0",
    "definitions": "SELECT *, toUnixTimestamp64Nano(time) AS time_ns FROM definition_rows FINAL",
}


def migrate(engine: Engine, cluster: str = "", nodes: Sequence[Engine] = ()) -> None:
    """On a cluster, `nodes` are all its servers: each is migrated in turn, so that no Keeper is needed."""
    for node in nodes or [engine]:
        _migrate_node(node, cluster)


def _migrate_node(node: Engine, cluster: str) -> None:
    node.command("CREATE TABLE IF NOT EXISTS migrations (number UInt32) ENGINE = MergeTree ORDER BY number")
    ((applied,),) = node.rows("SELECT max(number) FROM migrations")
    if applied > len(_MIGRATIONS):
        raise RcaError(
            f"The traces are in format {applied}, written by a newer toolrca; this one reads up to format "
            f"{len(_MIGRATIONS)}. Upgrade toolrca."
        )
    if applied == len(_MIGRATIONS):
        return
    # Every statement can run twice, so a start that dies half-way is finished by the next.
    for path in _MIGRATIONS[applied:]:
        script = Template(path.read_text()).substitute(local="_local" if cluster else "", durable=_DURABLE)
        for statement in filter(str.strip, script.split(";\n")):
            node.command(statement)
    if cluster:
        for table, key in SHARDING_KEYS.items():
            node.command(
                f"CREATE OR REPLACE TABLE {table} AS {table}_local "
                f"ENGINE = Distributed('{cluster}', currentDatabase(), {table}_local, {key})"
            )
    for view, query in _VIEWS.items():
        node.command(f"CREATE OR REPLACE VIEW {view} AS {query}")
    node.command(f"INSERT INTO migrations VALUES ({len(_MIGRATIONS)})")
