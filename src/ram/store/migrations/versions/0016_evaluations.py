"""Evaluations, their replays, and named sets of runs."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"
Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _texts(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text(), server_default="", nullable=False) for name in names]


def _part_of_key(name: str, table: str) -> sa.Column[int]:
    return sa.Column(name, Id, sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), primary_key=True)


def upgrade() -> None:
    op.add_column("agent_run", sa.Column("edited_at", sa.Double()))
    op.create_table(
        "evaluation",
        sa.Column("id", Id, primary_key=True),
        *_texts("model", "judge"),
        sa.Column("prompts", sa.JSON(), server_default="{}", nullable=False),
        sa.Column("spent_tokens", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("spent_cost", sa.Double()),
        sa.Column("max_cost", sa.Double()),
        sa.Column("max_tokens", sa.BigInteger()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "replay",
        _part_of_key("evaluation_id", "evaluation"),
        _part_of_key("run_id", "agent_run"),
        *_texts("status", "reason", "verdict", "verdict_reason"),
        sa.Column("outcome", sa.JSON(), server_default="{}", nullable=False),
    )
    op.create_index("replay_run", "replay", ["run_id"])
    op.create_table(
        "set_member",
        sa.Column("name", sa.Text(), primary_key=True),
        _part_of_key("run_id", "agent_run"),
        sa.Column("is_private", sa.Boolean(), nullable=False),
    )
    op.create_index("set_member_run", "set_member", ["run_id"])
