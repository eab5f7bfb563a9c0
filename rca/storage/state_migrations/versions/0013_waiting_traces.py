"""A dirty trace that is still growing waits for more of its spans."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column("dirty_traces", sa.Column("due", sa.BigInteger, nullable=False, server_default="0"))
