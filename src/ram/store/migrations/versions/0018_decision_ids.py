"""An approval's options and answer are identifiers, and no longer the labels of its buttons.

A posted button holds its option's position, which stays the same.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"
IDS = {
    "Approve": "approve",
    "Approve for this thread": "approve_for_thread",
    "Always allow": "approve_always",
    "Deny": "deny",
    "Withdraw": "withdraw",
    "Send to admins": "send_to_admins",
}


def upgrade() -> None:
    conn, key, kind = op.get_bind(), sa.column("id", sa.BigInteger), sa.column("kind", sa.Text)
    ask = sa.table("ask", sa.column("options", sa.JSON), sa.column("answer"))
    for row in conn.execute(sa.select(key, ask).where(kind == "approval")).mappings().all():
        conn.execute(ask.update().where(key == row["id"]).values(_with_ids(row)))
    outgoing = sa.table("outgoing", sa.column("data", sa.JSON))
    cards = sa.select(key, outgoing).where(kind.in_(["ask", "ask_forwarded", "ask_closed"]))
    for card_id, data in conn.execute(cards).all():
        if data.get("type") == "approval":
            conn.execute(outgoing.update().where(key == card_id).values(data=data | _with_ids(data)))


def _with_ids(old: Any) -> dict[str, Any]:
    options = [IDS.get(option, option) for option in old["options"]]
    return {"options": options, "answer": IDS.get(old["answer"], old["answer"])}
