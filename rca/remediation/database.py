"""How remediation reads its tables, and the one way to change them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from rca.masking import mask_credentials
from rca.model.errors import NotFound
from rca.remediation.records import Clock
from rca.remediation.tables import Record, Row, as_record, audit_events, remediation_lock, storable

SERVICE_ACTOR = "toolrca"

Key = str | int | tuple[str, ...]


@dataclass
class Transaction:
    """Everything in one transaction happens at the same `now`, and is put down to `actor` in the audit trail."""

    connection: sa.Connection
    now: datetime
    actor: str

    def rows(self, table: sa.Table, **equal_to: Any) -> Sequence[Row]:
        return self.connection.execute(sa.select(table).filter_by(**equal_to)).all()

    def find(self, table: sa.Table, key: Key) -> Row | None:
        return self.connection.execute(sa.select(table).where(*_has_key(table, key))).first()

    def require(self, table: sa.Table, key: Key) -> Row:
        row = self.find(table, key)
        if row is None:
            noun = table.name.replace("_", " ")
            raise NotFound(f"There is no {noun.removesuffix('s')} {key!r}. List the {noun} to see their ids.")
        return row

    def add(self, table: sa.Table, **values: Any) -> Row:
        return self.connection.execute(sa.insert(table).values(values).returning(table)).one()

    def change(self, table: sa.Table, key: Key, **values: Any) -> Row:
        update = sa.update(table).where(*_has_key(table, key)).values(values)
        return self.connection.execute(update.returning(table)).one()

    def audit(self, finding_id: str, action: str, detail: str = "", actor: str | None = None) -> None:
        actor, detail = actor or self.actor, storable(mask_credentials(detail))
        self.add(audit_events, time=self.now, finding_id=finding_id, actor=actor, action=action, detail=detail)


@dataclass
class Database:
    state: sa.Engine
    clock: Clock

    @contextmanager
    def changing(self, actor: str = SERVICE_ACTOR) -> Iterator[Transaction]:
        """These transactions take turns across all processes, so keep them short and send nothing inside one."""
        with self.state.begin() as connection:
            connection.execute(sa.update(remediation_lock).values(id=1))
            yield Transaction(connection, self.clock(), actor)

    def rows(self, query: sa.Executable) -> Sequence[Row]:
        with self.state.connect() as connection:
            return connection.execute(query).all()

    def records(self, query: sa.Executable, record_type: type[Record]) -> list[Record]:
        return [as_record(row, record_type) for row in self.rows(query)]

    def require(self, table: sa.Table, key: Key) -> Row:
        with self.state.connect() as connection:
            return Transaction(connection, self.clock(), SERVICE_ACTOR).require(table, key)


def _has_key(table: sa.Table, key: Key) -> list[sa.ColumnElement[bool]]:
    parts = zip(table.primary_key, key if isinstance(key, tuple) else (key,), strict=True)
    return [column == (storable(part) if isinstance(part, str) else part) for column, part in parts]
