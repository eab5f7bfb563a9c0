"""Workflows run under the leader's lease, so they need no heartbeats or counter of their own."""

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.drop_table("workflow_executors")
    op.drop_column("workflow_runs", "leg")
