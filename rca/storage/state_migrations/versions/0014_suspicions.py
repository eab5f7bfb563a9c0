"""What the judge was asked, and what it suspects."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.create_table(
        "suspicions",
        sa.Column("id", sa.String(32), primary_key=True),
        *(
            sa.Column(name, sa.Text, nullable=False)
            for name in ("trace_id", "service", "environment", "model", "state")
        ),
        *(sa.Column(name, sa.DateTime, nullable=False) for name in ("time", "asked_at")),
        sa.Column("requests", sa.Integer, nullable=False),
        *(sa.Column(name, sa.Text) for name in ("kind", "call_key", "tool", "expected_tool", "claim")),
    )
    op.create_index("suspicions_by_trace", "suspicions", ["trace_id"])
