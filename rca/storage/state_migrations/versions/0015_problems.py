"""What people said of problems, and the latest weekly digest of each destination."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.create_table(
        "problem_marks",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("time", sa.DateTime, nullable=False),
    )
    op.create_table(
        "digests",
        sa.Column("destination", sa.Text, primary_key=True),
        sa.Column("week_end", sa.DateTime, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("tried_at", sa.DateTime, nullable=False),
        sa.Column("error", sa.Text, nullable=False),
    )
