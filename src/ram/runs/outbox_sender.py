"""Delivers a conversation's outgoing messages in order, and records what became of each."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Any

from ram.i18n import N_, _, english
from ram.logs import log
from ram.runs.chat import Undeliverable, View
from ram.runs.writing import write_with_retries
from ram.store import inbox, outbox
from ram.store.conversations import Lease, LeaseLost
from ram.store.database import Connection, Database
from ram.store.outbox import Outgoing, Post

WORTH_A_DM = {
    "answer": N_("I could not deliver the answer of run {id}. {reason}"),
    "file": N_("I could not deliver the file of run {id}. {reason}"),
    "ask": N_("I could not deliver the question of run {id}. {reason}"),
    "message": N_("I could not deliver the message of run {id}. {reason}"),
}


class OutboxSender:
    def __init__(self, db: Database, lease: Lease, view: View) -> None:
        self.lock = asyncio.Lock()
        self._db = db
        self._lease = lease
        self._view = view
        self._done: set[int] = set()

    async def send(self, messages: Sequence[Outgoing]) -> None:
        async with self.lock:
            for message in messages:
                if message.id not in self._done:
                    await self._send(message)
                    self._done.add(message.id)

    async def _send(self, message: Outgoing) -> None:
        had_thread, posts, error = self._view.thread_ts, [], ""
        try:
            posts = await self._view.deliver(message)
        except Undeliverable as refusal:
            error = str(refusal)
        opened: dict[str, Any] = {}
        if self._view.thread_ts and not had_thread:
            opened = {"thread_ts": self._view.thread_ts, "read_until": self._view.thread_ts}
        try:
            record = partial(self._record, message=message, posts=posts, error=error)
            await write_with_retries(self._db, lambda conn: self._lease.write(conn, record, **opened))
        except LeaseLost:
            await self._view.retract(message)
            raise
        if error:
            log.error("not delivered", run=message.run_id, kind=message.kind, reason=english(error))
        else:
            log.info("delivered", run=message.run_id, kind=message.kind)

    def _record(self, conn: Connection, message: Outgoing, posts: list[Post], error: str) -> None:
        outbox.close(conn, message.id, posts, english(error))
        if not (error and message.run_id and message.kind in WORTH_A_DM):
            return
        cause = inbox.cause_of(conn, message.run_id)
        if user_id := cause.user_id:
            text = _(WORTH_A_DM[message.kind], id=message.run_id, reason=error)
            # The author of a message may read its answer. A task's owner may have left the channel.
            if message.kind == "answer" and cause.kind == "message":
                text = "\n\n".join((text, _("Here it is:"), message.text))
            outbox.add(conn, self._lease.conversation_id, "dm", text, user_id=user_id)
