"""Handles `message_changed` and `message_deleted` events. Most of them change nothing that Ram read."""

from collections.abc import Awaitable, Callable

from ram.agent.messages import Json
from ram.runs.transitions import admission
from ram.slack.formatting.blocks import LIVE, marker_of
from ram.slack.reading.late_attachments import has_forward
from ram.slack.reading.messages import SPOKEN, SlackMessage, parse
from ram.slack.reading.reader import file_ids
from ram.slack.workspace import Workspace
from ram.store import inbox


class ChangeHandler:
    def __init__(self, slack: Workspace, accepted: Callable[[str, str], Awaitable[None]]) -> None:
        """`accepted(channel, ts)` waits until that message is stored, if it is being stored right now."""
        self._slack = slack
        self._accepted = accepted

    async def event(self, event: Json) -> None:
        channel, raw = event["channel"], event.get("message") or {}
        before = {"ts": event.get("deleted_ts") or raw["ts"]} | (event.get("previous_message") or {})
        tombstone = raw.get("subtype") == "tombstone"
        if tombstone or not raw:
            await self._deleted(channel, before, tombstone)
        elif raw.get("subtype") in SPOKEN and raw.get("bot_id") != self._slack.team.me.bot_id:
            await self._changed(channel, before, raw)

    async def _deleted(self, channel: str, before: Json, tombstone: bool) -> None:
        slack, post = self._slack, parse(before)
        own = post.bot_id == slack.team.me.bot_id
        if own and marker_of(before) in (None, LIVE) and not post.files:
            return  # Ram deleted its own progress message
        slack.recent.saw_change(channel, post.ts, post.thread_ts, None)
        if own:
            slack.recent.set_answer(channel, post.root, None)
        await slack.recent.flush()  # A run that starts after this no longer reads the message.
        await self._accepted(channel, post.ts)
        if not own and (f"<@{slack.team.me.user_id}" in post.text or channel.startswith("D")):
            await slack.db.write(admission.record_deletion, channel, post.ts, post.user)
        await slack.edits.deleted(channel, post, tombstone=tombstone, was_answer=own)
        await slack.edits.remove_files(file_ids(post))

    async def _changed(self, channel: str, before: Json, raw: Json) -> None:
        old, new = parse(before), parse(raw)
        self._slack.recent.saw_change(channel, new.ts, new.thread_ts, new)
        await self._slack.recent.flush()  # A run that starts after this reads the new text.
        was_edited = old.edited != new.edited or not _keeps_all_of(old, new)
        has_more = bool(set(file_ids(new)) - set(file_ids(old))) or has_forward(raw) > has_forward(before)
        if was_edited or has_more:
            await self._accepted(channel, new.ts)
        if has_more:
            await self.attach(channel, new)
        if was_edited:
            await self._slack.edits.edited(channel, new)
            await self._slack.edits.remove_files(file_ids(old), file_ids(new))

    async def attach(self, channel: str, post: SlackMessage) -> None:
        """Add files or a forward to a stored question whose first event did not have them."""
        slack = self._slack
        if await slack.db.read(inbox.slack_message, channel, post.ts):
            await slack.db.write(admission.add_attachments, channel, slack.reader.question(post), post.stored)
            slack.late_attachments.added(channel, post.ts)


def _keeps_all_of(old: SlackMessage, new: SlackMessage) -> bool:
    """True if the change only added something, as a link preview or a new reply does."""
    return new.text.startswith(old.text) and set(file_ids(old)) <= set(file_ids(new))
