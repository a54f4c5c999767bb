"""A conversation has the language in which Ram writes there."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.add_column("conversation", sa.Column("language", sa.Text, nullable=False, server_default=""))
