"""The relational database for mutable state: SQLite by default, PostgreSQL in a cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from rca.model.errors import RcaError, Unavailable

metadata = sa.MetaData()

_MIGRATION_LOCK = 0x726361


class UtcDateTime(sa.TypeDecorator[datetime]):
    """Takes and returns aware times. SQLite keeps no zone, so the stored value is always UTC."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def open_state(url: str) -> sa.Engine:
    address = sa.make_url(url)
    if address.get_backend_name() == "sqlite":
        state = sa.create_engine(address, connect_args={"timeout": 30}, max_overflow=-1, hide_parameters=True)
        sa.event.listen(state, "connect", _configure_sqlite)
    else:
        state = sa.create_engine(address.set(drivername="postgresql+psycopg"), pool_pre_ping=True, hide_parameters=True)
    with migration_turn(state) as connection:
        _migrate(connection)
    return state


@contextmanager
def migration_turn(state: sa.Engine) -> Iterator[sa.Connection]:
    """One exclusive transaction: processes that start together take turns, and a kill leaves nothing half-made."""
    with state.begin() as connection:
        if connection.dialect.name == "postgresql":
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        else:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        yield connection


def insert_into(connection: sa.Connection, table: sa.Table) -> Any:
    """An insert that offers `on_conflict_do_update`, which both databases have but SQLAlchemy keeps per dialect."""
    return import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert(table)


def drop_old_pages(state: sa.Engine) -> None:
    """SQLite's write-ahead log keeps earlier versions of each page, with what has since been erased."""
    if state.dialect.name == "sqlite":
        with state.connect() as connection:
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise Unavailable("The state database is too busy to empty its log. Try again.")


def rewrite_tables(state: sa.Engine) -> None:
    """PostgreSQL leaves deleted rows readable in a table's files, and samples of them in its statistics."""
    if state.dialect.name == "postgresql":
        with state.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            # All other use of a table waits behind this, so it must not itself wait long, as it would for a dump.
            connection.exec_driver_sql("SET lock_timeout = '5s'")
            try:
                connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {', '.join(metadata.tables)}")
            finally:
                connection.exec_driver_sql("RESET lock_timeout")


def _configure_sqlite(connection: Any, _record: object) -> None:
    # secure_delete overwrites erased rows, which would otherwise stay readable in free pages.
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON"):
        connection.execute(f"PRAGMA {pragma}")


def _migrate(connection: sa.Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parents[1] / "state_migrations").replace("%", "%%"))
    known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
    current = MigrationContext.configure(connection).get_current_revision()
    if current is not None and current not in known:
        raise RcaError(
            f"The state database is in format {current}, written by a newer toolrca; this one reads up to format "
            f"{known[0]}. Upgrade toolrca."
        )
    if current != known[0]:
        command.upgrade(config, "head")
