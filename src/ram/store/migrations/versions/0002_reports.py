"""Indexes and totals for the dashboard."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"
COUNTS = ("number", "failed", "millis", "input_tokens", "output_tokens", "priced", "nanodollars")


def upgrade() -> None:
    op.create_table(
        "total",
        sa.Column("span", sa.Integer(), primary_key=True),
        sa.Column("kind", sa.Text(), primary_key=True),
        sa.Column("start", sa.BigInteger(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        *(sa.Column(name, sa.BigInteger(), server_default="0", nullable=False) for name in COUNTS),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "latency",
        sa.Column("hour", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("millis", sa.JSON(), nullable=False),
    )
    op.create_table(
        "folded",
        sa.Column("id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("until", sa.Double(), nullable=False),
    )
    finished = sa.text("finished_at IS NOT NULL")
    for table in ("agent_run", "llm_call", "tool_call"):
        op.create_index(
            f"{table}_finished", table, ["finished_at"], sqlite_where=finished, postgresql_where=finished
        )
    op.create_index("agent_run_status", "agent_run", ["status", "id", "user_id", "channel"])
    op.create_index("agent_run_user", "agent_run", ["user_id", "id", "channel"])
    op.create_index("agent_run_channel", "agent_run", ["channel", "id"])
    op.create_index("tool_call_name", "tool_call", ["name", "run_id"])
