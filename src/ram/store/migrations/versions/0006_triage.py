"""Issues under triage."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"
Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _words(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text(), nullable=False, server_default="") for name in names]


def _counts(*names: str) -> list[sa.Column[int]]:
    return [sa.Column(name, sa.BigInteger(), nullable=False, server_default="0") for name in names]


def upgrade() -> None:
    op.create_table(
        "triage_repo",
        sa.Column("repo", sa.Text(), primary_key=True),
        *_words("since", "cursor", "problem"),
        *_counts("day", "spent"),
    )
    op.create_table(
        "triage_issue",
        sa.Column("repo", sa.Text(), primary_key=True),
        sa.Column("number", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("conversation_id", Id, sa.ForeignKey("conversation.id", ondelete="SET NULL")),
        *_words("title", "url", "stage", "kind", "note"),
        *_counts("pull", "rounds", "classifications", "version", "changes", "changes_seen"),
        sa.Column("closed_by_ram", sa.Boolean(), nullable=False, server_default=sa.text("false")),
        sa.Column("handled", sa.JSON(), nullable=False, server_default="[]"),
        sa.Column("updated_at", sa.Double(), nullable=False),
    )
    op.create_index("triage_issue_conversation", "triage_issue", ["conversation_id"])
    op.create_index("triage_issue_stage", "triage_issue", ["repo", "stage"])
