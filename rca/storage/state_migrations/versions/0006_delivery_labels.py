"""A delivery keeps the labels that it was first sent with, because they are an alert's identity."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("deliveries", sa.Column("labels", sa.JSON))
