"""Small named values that processes leave for each other and for their next start."""

import sqlalchemy as sa

from rca.storage.state.database import insert_into, metadata

LAST_DELETION = "deletion"
"""Changes whenever traces are erased or expire, so that every process drops what it has kept of them."""

# The table keeps the name that its migration gave it.
checkpoints = sa.Table("marks", metadata, sa.Column("name", sa.Text, primary_key=True), sa.Column("value", sa.Text))


def get_checkpoint(state: sa.Engine, name: str) -> str | None:
    with state.connect() as connection:
        value: str | None = connection.scalar(sa.select(checkpoints.c.value).where(checkpoints.c.name == name))
    return value


def set_checkpoint(connection: sa.Connection, name: str, value: str | None) -> None:
    if value is None:
        connection.execute(checkpoints.delete().where(checkpoints.c.name == name))
    else:
        insert = insert_into(connection, checkpoints).values(name=name, value=value)
        connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_={"value": value}))


def count_checkpoints(state: sa.Engine, prefix: str) -> int:
    with state.connect() as connection:
        return connection.scalar(sa.select(sa.func.count()).where(checkpoints.c.name.startswith(prefix))) or 0
