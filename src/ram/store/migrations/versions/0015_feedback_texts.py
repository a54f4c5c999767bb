"""A thumbs down can say what was wrong, and what the answer should have been."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    for name in ("comment", "correction"):
        op.add_column("feedback", sa.Column(name, sa.Text, nullable=False, server_default=""))
