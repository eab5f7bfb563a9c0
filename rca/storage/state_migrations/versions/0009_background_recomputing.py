"""History is recomputed apart from late spans, and a sweep can cover only the calls that meet a condition."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    # What is already waiting may be all of history.
    op.add_column("dirty_traces", sa.Column("background", sa.Boolean, nullable=False, server_default=sa.true()))
    op.add_column("sweeps", sa.Column("condition", sa.JSON))
