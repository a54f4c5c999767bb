"""Memories."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"
Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "memory",
        sa.Column("id", Id, primary_key=True),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("channel_kind", sa.Text(), server_default="", nullable=False),
        sa.Column("user_id", sa.Text(), server_default="", nullable=False),
        sa.Column("always", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("text", sa.Text(), server_default="", nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("memory_channel", "memory", ["channel", "always", "id"])
    op.create_index("memory_text", "memory", ["channel", "text"])
    op.create_table(
        "memory_keyword",
        sa.Column("channel", sa.Text(), primary_key=True),
        sa.Column("keyword", sa.Text(), primary_key=True),
        sa.Column("memory_id", Id, primary_key=True, autoincrement=False),
        sqlite_with_rowid=False,
    )
