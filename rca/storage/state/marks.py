"""The problems that people have marked as fixed or chosen to ignore. Only ids are kept, and no text from traces."""

from datetime import datetime
from typing import Literal

import sqlalchemy as sa
from msgspec import Struct

from rca.storage.state.database import UtcDateTime, insert_into, metadata

problem_marks = sa.Table(
    "problem_marks",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("time", UtcDateTime, nullable=False),
)


class Mark(Struct, frozen=True):
    state: Literal["fixed", "ignored"]
    time: datetime


def load_marks(state: sa.Engine) -> dict[str, Mark]:
    with state.connect() as connection:
        return {row.id: Mark(row.state, row.time) for row in connection.execute(sa.select(problem_marks))}


def set_mark(state: sa.Engine, problem_id: str, mark: Mark | None) -> None:
    with state.begin() as connection:
        if mark is None:
            connection.execute(sa.delete(problem_marks).filter_by(id=problem_id))
        else:
            values = {"state": mark.state, "time": mark.time}
            insert = insert_into(connection, problem_marks).values(id=problem_id, **values)
            connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_=values))
