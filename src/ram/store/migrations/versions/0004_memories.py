"""Memories."""

import sqlalchemy as sa
from alembic import op

from ram.store.search import TextIndex

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "memory",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("channel_kind", sa.Text(), server_default="", nullable=False),
        sa.Column("user_id", sa.Text(), server_default="", nullable=False),
        sa.Column("always", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("text", sa.Text(), server_default="", nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("memory_channel", "memory", ["channel", "always", "id"])
    TextIndex("memory_search").create(op.get_bind())
