"""A finding can have several tickets, and each records the changes that it is about."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_LISTED_IN_BODY = 30


def upgrade() -> None:
    # This is PostgreSQL's name for the constraint. In SQLite it has none, and is given the same.
    with op.batch_alter_table("tickets", naming_convention={"uq": "%(table_name)s_%(column_0_name)s_key"}) as batch:
        batch.drop_constraint("tickets_finding_id_key", type_="unique")
        batch.add_column(sa.Column("number", sa.Integer, nullable=False, server_default="1"))
        batch.add_column(sa.Column("changes", sa.JSON, nullable=False, server_default="[]"))
        batch.add_column(sa.Column("gained_breaking_change", sa.Boolean, nullable=False, server_default=sa.false()))
        batch.create_unique_constraint("tickets_finding_id_number_key", ["finding_id", "number"])

    tickets = sa.table("tickets", *map(sa.column, ("id", "finding_id", "state", "body")), sa.column("changes", sa.JSON))
    findings = sa.table("findings", sa.column("id"), sa.column("detector"), sa.column("evidence", sa.JSON))
    drifts = sa.select(tickets.c.id, tickets.c.state, tickets.c.body, findings.c.evidence).where(
        tickets.c.finding_id == findings.c.id, findings.c.detector == "schema_drift"
    )
    for key, state, body, evidence in op.get_bind().execute(drifts).all():
        changes = evidence["changes"]
        if state == "wont_fix" and body.count("\n- ") <= _LISTED_IN_BODY:
            # The finding went on after the rejection, so only the ticket's text says what was rejected.
            changes = [it for it in changes if f"- {it['path']}: {_beginning(it)}" in body]
        op.get_bind().execute(sa.update(tickets).where(tickets.c.id == key).values(changes=changes))


def _beginning(change: dict[str, str]) -> str:
    return change.get("detail") or change["kind"].replace("_", " ")
