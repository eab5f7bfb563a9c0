"""A workflow run keeps the deployments whose policy it may change, since its workflow can be edited meanwhile."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("workflow_runs", sa.Column("deployments", sa.JSON))
