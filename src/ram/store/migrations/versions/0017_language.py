"""A conversation and a run each have the language in which Ram writes."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    for table in ("conversation", "agent_run"):
        op.add_column(table, sa.Column("language", sa.Text, nullable=False, server_default=""))
