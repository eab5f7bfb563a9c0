"""A finding says where it is and how urgent. Stored ones are placed at the next start, since that needs the traces."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("findings", sa.Column("deployments", sa.JSON))
    op.add_column("findings", sa.Column("service", sa.Text))
    op.add_column("findings", sa.Column("environment", sa.Text))
    op.add_column("findings", sa.Column("severity", sa.Text, nullable=False, server_default="warning"))
