"""A contract belongs to a service and an environment. Those that exist are for everyone."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    # SQLite cannot change a primary key, so the rows move to a new table.
    op.create_table(
        "contracts_by_deployment",
        sa.Column("tool", sa.String),
        sa.Column("version", sa.Integer, autoincrement=False),
        sa.Column("effective_from", sa.DateTime, nullable=False),
        sa.Column("recorded_at", sa.DateTime, nullable=False),
        sa.Column("source", sa.String, nullable=False),
        sa.Column("fields", sa.JSON, nullable=False),
        sa.Column("service", sa.String),
        sa.Column("environment", sa.String),
        sa.PrimaryKeyConstraint("tool", "version", "service", "environment"),
    )
    op.execute(
        "INSERT INTO contracts_by_deployment "
        "SELECT tool, version, effective_from, recorded_at, source, fields, '', '' FROM contract_versions"
    )
    op.drop_table("contract_versions")
    op.rename_table("contracts_by_deployment", "contract_versions")
    op.add_column("sweeps", sa.Column("reach", sa.JSON, server_default="{}"))
    op.add_column("sweeps", sa.Column("spared", sa.JSON, server_default="[]"))
