"""Policy changes and routing rules belong to a service and an environment. Those that exist are for everyone."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("policy_changes", sa.Column("service", sa.Text))
    op.add_column("policy_changes", sa.Column("environment", sa.Text))
    # SQLite cannot change a primary key, so the rows move to a new table.
    op.create_table(
        "rules_by_deployment",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("service", sa.Text, primary_key=True),
        sa.Column("environment", sa.Text, primary_key=True),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("description", sa.Text, nullable=False),
        sa.Column("registered_at", sa.DateTime),
        sa.Column("ruling", sa.Text, nullable=False),
        sa.Column("ruled_at", sa.DateTime),
        sa.Column("snoozed_until", sa.DateTime),
        sa.Column("note", sa.Text, nullable=False),
    )
    op.execute(
        "INSERT INTO rules_by_deployment "
        "SELECT name, '', '', owner, description, registered_at, ruling, ruled_at, snoozed_until, note "
        "FROM routing_rules"
    )
    op.drop_table("routing_rules")
    op.rename_table("rules_by_deployment", "routing_rules")
