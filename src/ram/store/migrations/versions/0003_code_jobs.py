"""Coding jobs."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"
Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    texts = "kind", "status", "project", "user_id", "channel", "node", "report"
    op.create_table(
        "code_job",
        sa.Column("id", Id, primary_key=True),
        sa.Column(
            "conversation_id", Id, sa.ForeignKey("conversation.id", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("run_id", Id, sa.ForeignKey("agent_run.id", ondelete="CASCADE"), nullable=False),
        sa.Column("step_id", Id, nullable=False, unique=True),
        *(sa.Column(name, sa.Text(), nullable=False, server_default="") for name in texts),
        sa.Column("attempts", sa.BigInteger(), nullable=False, server_default="0"),
        sa.Column("request", sa.JSON(), nullable=False, server_default="{}"),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("started_at", sa.Double()),
        sa.Column("finished_at", sa.Double()),
        sqlite_autoincrement=True,
    )
    op.create_index("code_job_conversation", "code_job", ["conversation_id"])
    op.create_index("code_job_run", "code_job", ["run_id"])
    is_open = sa.text("status IN ('queued', 'running', 'stopping')")
    op.create_index("code_job_open", "code_job", ["id"], sqlite_where=is_open, postgresql_where=is_open)
