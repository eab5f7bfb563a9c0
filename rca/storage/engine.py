"""The one SQL path: ClickHouse in this process, or a server."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from queue import Empty, LifoQueue
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

import clickhouse_connect
import msgspec
import pyarrow as pa
from clickhouse_connect.driver import Client
from clickhouse_connect.driver.binding import format_str
from clickhouse_connect.driver.exceptions import ClickHouseError, OperationalError, StreamFailureError
from clickhouse_connect.driver.external import ExternalData

from rca.model.errors import RcaError, Unavailable
from rca.storage.arrow import TableFile, from_bytes, structure_of, to_bytes

Record = TypeVar("Record", bound=msgspec.Struct)
Params = Mapping[str, Any] | None

DATABASE = "rca"
QUERY_SECONDS = 60
QUERY_BYTES = 4 << 30

_SESSION = {
    # With statistics on, a repeated GROUP BY preallocates gigabytes.
    "collect_hash_table_stats_during_aggregation": 0,
    # A row's partition follows from its sort key, so versions of one row never sit in different partitions.
    "do_not_merge_across_partitions_select_final": 1,
    "max_partitions_per_insert_block": 0,
    # An insert is acknowledged only once every shard has it.
    "distributed_foreground_insert": 1,
    "async_insert": 0,
    # Looking for replaced rows within one insert, which has hardly any, would take a third of its time.
    "optimize_on_insert": 0,
    # Hashing each block to recognise a repeat would be wasted: repeats are harmless.
    "insert_deduplicate": 0,
    # Compiling a repeated expression, such as the rules, takes longer than it saves.
    "compile_expressions": 0,
    "max_query_size": 8 << 20,
    "output_format_json_quote_64bit_integers": 0,
    "output_format_arrow_string_as_string": 1,
    "output_format_arrow_compression_method": "none",
}
# A trace is read back just after it is written, perhaps through another replica. ClickHouse Cloud needs only the first
# of these for that, replicated tables need them all, and other tables ignore them.
_READ_OWN_WRITES = {
    "select_sequential_consistency": 1,
    "insert_quorum": "auto",
    "insert_quorum_parallel": 0,
    "insert_quorum_timeout": 30_000,
}
# An instant reaches a shard as a number in text, and one of under five digits is not read as a time.
_EARLIEST = datetime.fromtimestamp(10_000, UTC)
_OVER_LIMIT = {159: "time", 241: "memory", 396: "result size"}
# Full disk, too many parts or queries, read-only table, network, unreachable shard, refused login.
_PASSING = {32, 74, 75, 76, 194, 202, 209, 210, 236, 242, 243, 252, 279, 394, 516, 519}
# No Keeper, too few replicas, an earlier write short of its quorum, a replica that is behind, an insert in doubt.
_PASSING |= {225, 285, 286, 289, 319, 999}

_EMBEDDED_CONFIG = """<clickhouse>
  <mark_cache_size>67108864</mark_cache_size>
  <index_mark_cache_size>16777216</index_mark_cache_size>
  <background_pool_size>2</background_pool_size>
  <background_merges_mutations_concurrency_ratio>16</background_merges_mutations_concurrency_ratio>
  <merge_tree><auto_statistics_types></auto_statistics_types></merge_tree>
  <send_crash_reports><enabled>false</enabled></send_crash_reports>
</clickhouse>
"""


class QueryError(RcaError):
    """The engine refused the query itself."""


class OverLimit(Unavailable):
    """The query needed more time or memory than one query may have."""


class Engine:
    """Safe to share between threads: each query borrows a client of its own."""

    def __init__(self, connect: Callable[[], Client], embedded: bool) -> None:
        self._connect = connect
        self._idle: LifoQueue[Client] = LifoQueue()
        self.embedded = embedded

    def rows(self, sql: str, params: Params = None) -> list[tuple[Any, ...]]:
        with self._client() as client:
            return [tuple(row) for row in client.query(sql, self._bound(params), tz_mode="aware").result_rows]

    def finds(self, sql: str, params: Params = None) -> bool:
        """Whether it has any row. A server counts, since a limit hangs up on shards, which crashes some builds."""
        rows = f"({sql} LIMIT 1)" if self.embedded else f"({sql})"
        return bool(self.rows(f"SELECT count() FROM {rows}", params)[0][0])

    def records(self, sql: str, params: Params, record_type: type[Record]) -> list[Record]:
        with self._client() as client:
            rows = list(client.query(sql, self._bound(params), tz_mode="aware").named_results())
        return [msgspec.convert(row, record_type, strict=False) for row in rows]

    def stream(self, sql: str, params: Params = None) -> Iterator[dict[str, Any]]:
        """Rows by column name, a block at a time. It runs as long as its reader takes."""
        unhurried = {"max_execution_time": 0, "max_block_size": 4096}
        with (
            self._client() as client,
            client.query_row_block_stream(sql, self._bound(params), unhurried, tz_mode="aware") as blocks,
        ):
            for block in blocks:
                names = blocks.source.column_names
                for row in block:
                    yield dict(zip(names, row, strict=True))

    def arrow(
        self, sql: str, params: Params = None, given: pa.Table | None = None, most_bytes: int | None = None
    ) -> pa.Table:
        """`given` can be read in the query as the table `given`. A result over `most_bytes` raises OverLimit."""
        limit = {"max_result_bytes": most_bytes} if most_bytes else None
        with self._client() as client:
            if given is None:
                reply = client.raw_query(sql, self._bound(params), limit, fmt="Arrow")
            elif self.embedded:
                # The embedded engine takes no external data, but it can read our files.
                file = TableFile(given)
                source = f"file({{given_path:String}}, 'Arrow', '{structure_of(given.schema)}')"
                reply = client.raw_query(
                    f"WITH given AS (SELECT * FROM {source}) SELECT * FROM ({sql}) SETTINGS max_threads = 1",
                    {**(params or {}), "given_path": file.path},
                    limit,
                    fmt="Arrow",
                )
            else:
                data, structure = to_bytes(given).to_pybytes(), structure_of(given.schema)
                external = ExternalData(file_name="given", data=data, fmt="Arrow", structure=structure)
                reply = client.raw_query(sql, self._bound(params), limit, fmt="Arrow", external_data=external)
        return from_bytes(reply)

    def insert(self, table: str, rows: pa.Table) -> None:
        if not rows.num_rows:
            return
        with self._client() as client:
            if self.embedded:
                # The client would write the same file, after making one more copy in memory.
                file, columns = TableFile(rows), ", ".join(rows.column_names)
                client.raw_query(f"INSERT INTO {table} ({columns}) FROM INFILE {format_str(file.path)} FORMAT Arrow")
            else:
                client.raw_insert(table, rows.column_names, to_bytes(rows).to_pybytes(), fmt="Arrow")

    def insert_files(self, table: str, files: Sequence[TableFile], **constants: int) -> None:
        """One insert of the files' rows, with `constants` as further columns."""
        if not self.embedded:
            rows = pa.concat_tables(file.read() for file in files)
            for name, value in constants.items():
                rows = rows.append_column(name, pa.repeat(value, rows.num_rows))
            self.insert(table, rows)
            return
        schema, paths = files[0].schema, ", ".join(format_str(file.path) for file in files)
        with self._client() as client:
            client.raw_query(
                f"INSERT INTO {table} ({', '.join([*schema.names, *constants])}) "
                f"SELECT {', '.join(['*', *map(str, constants.values())])} "
                f"FROM file([{paths}], 'Arrow', '{structure_of(schema)}') "
                "SETTINGS storage_file_read_method = 'mmap', max_threads = 1"
            )

    def command(self, sql: str, params: Params = None) -> None:
        with self._client() as client:
            client.command(sql, self._bound(params))

    def allow_merges(self, allowed: bool) -> None:
        self.command(f"SYSTEM {'START' if allowed else 'STOP'} MERGES")

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()

    def _bound(self, params: Params) -> dict[str, Any] | None:
        if self.embedded or not params:
            return dict(params) if params else None
        return {name: max(value, _EARLIEST) if isinstance(value, datetime) else value for name, value in params.items()}

    @contextmanager
    def _client(self) -> Iterator[Client]:
        try:
            try:
                client = self._idle.get_nowait()
            except Empty:
                client = self._connect()
            try:
                yield client
            finally:
                self._idle.put(client)
        except (ClickHouseError, StreamFailureError, OSError) as error:
            raise _explained(error) from error


def _explained(error: Exception) -> RcaError:
    code = getattr(error, "code", None)
    if code in _OVER_LIMIT:
        return OverLimit(f"The query passed its {_OVER_LIMIT[code]} limit. Ask for a shorter range or add a filter.")
    if code in _PASSING or isinstance(error, OperationalError | OSError):
        return Unavailable(f"ClickHouse is unavailable: {error}")
    return QueryError(str(error))


def _session(query_seconds: int, query_bytes: int) -> dict[str, Any]:
    # Outside UTC, the client shifts the instants that it binds and reads back.
    os.environ["TZ"] = "UTC"
    time.tzset()
    return {**_SESSION, "max_execution_time": query_seconds, "max_memory_usage": query_bytes}


def open_embedded(folder: Path, query_seconds: int = QUERY_SECONDS, query_bytes: int = QUERY_BYTES) -> Engine:
    settings = _session(query_seconds, query_bytes)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    config = folder / "embedded.xml"
    config.write_text(_EMBEDDED_CONFIG)

    def connect() -> Client:
        client = clickhouse_connect.get_client(
            interface="chdb", path=str(folder), settings=settings, chdb_options={"config-file": str(config)}
        )
        return _in_database(client, DATABASE)

    return Engine(connect, embedded=True)


def open_server(
    url: str, ca_file: Path | None = None, query_seconds: int = QUERY_SECONDS, query_bytes: int = QUERY_BYTES
) -> Engine:
    """`url` is http(s)://user:password@host:port/database."""
    settings = _session(query_seconds, query_bytes) | _READ_OWN_WRITES
    parts = urlsplit(url)

    def connect() -> Client:
        client = clickhouse_connect.get_client(
            interface=parts.scheme,
            host=parts.hostname,
            port=parts.port or 0,
            username=unquote(parts.username or "default"),
            password=unquote(parts.password or ""),
            ca_cert=str(ca_file) if ca_file else None,
            settings=settings,
            autogenerate_session_id=False,
            connect_timeout=5,
        )
        return _in_database(client, parts.path.strip("/") or DATABASE)

    return Engine(connect, embedded=False)


def _in_database(client: Client, name: str) -> Client:
    # Looking first lets a user without the right to create databases use one made for it.
    if not client.command("SELECT count() FROM system.databases WHERE name = {name:String}", {"name": name}):
        client.command("CREATE DATABASE IF NOT EXISTS {name:Identifier}", {"name": name})
    client.database = name
    return client
