"""Scheduled tasks."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"
Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    texts = "user_id", "channel", "channel_kind", "prompt", "cron", "timezone", "status", "reason"
    op.create_table(
        "schedule",
        sa.Column("id", Id, primary_key=True),
        sa.Column("step_id", Id, nullable=False, unique=True),
        *(sa.Column(name, sa.Text(), server_default="", nullable=False) for name in texts),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("last_event", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("schedule_due", "schedule", ["status", "due_at"])
