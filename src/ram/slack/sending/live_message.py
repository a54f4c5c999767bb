"""The ordinary Slack message that shows a run's progress and its Stop button."""

from enum import Enum, auto

from ram.slack.client.api import CallRefused, OutcomeUnknown, RateLimited, SlackError
from ram.slack.formatting.blocks import MessageDraft
from ram.slack.sending.posting import QUIET, ThreadPoster, log_refusal

RESERVED_EDITS = 5  # progress never uses these edits; they are kept for finished answers


class MessageState(Enum):
    ABSENT = auto()  # it is not posted yet, or it has become a final message
    SHOWN = auto()  # posted, and edited as the run goes on
    REFUSED = auto()  # Slack refused a post or an edit and would do so again, so progress has ended
    LOST = auto()  # the outcome of the post is unknown, and only a search of the thread can find it


class LiveMessage:
    def __init__(self, poster: ThreadPoster, ts: str = "") -> None:
        """With `ts`, it takes over a message that is already there."""
        self.state = MessageState.SHOWN if ts else MessageState.ABSENT
        self.ts = ts
        self._poster = poster
        self._shown: MessageDraft | None = None

    async def show(self, draft: MessageDraft) -> bool:
        """Post or edit the message. False if that has to be tried again later."""
        if draft == self._shown or self.state in (MessageState.REFUSED, MessageState.LOST):
            return True
        if not self._has_room_for(draft):
            return False
        api, method = self._poster.api, "chat.update" if self.ts else "chat.postMessage"
        try:
            if self.ts:
                await api.call(method, channel=self._poster.channel, ts=self.ts, **draft.content)
            else:
                self.ts = (await api.call(method, **self._poster.address, **draft.content, **QUIET))["ts"]
        except RateLimited:
            return False
        except OutcomeUnknown:
            if self.ts:
                return False  # an edit is safe to repeat, but a post is not
            self.state = MessageState.LOST
        except CallRefused as error:
            log_refusal(method, self._poster.channel, error)
            self.state = MessageState.REFUSED
        else:
            self.state, self._shown = MessageState.SHOWN, draft
        return True

    async def become(self, draft: MessageDraft) -> str | None:
        """Edit the message into a final one, and return its `ts`. None if that is not possible now."""
        if self.state is not MessageState.SHOWN:
            return None
        api, ts = self._poster.api, self.ts
        try:
            await api.call("chat.update", channel=self._poster.channel, ts=ts, **draft.content)
        except OutcomeUnknown:
            if not await self._poster.edit(ts, draft):
                return None
        except SlackError as error:
            log_refusal("chat.update", self._poster.channel, error)
            return None
        self.state, self.ts = MessageState.ABSENT, ""
        return ts

    async def delete(self) -> None:
        if self.ts:
            await self._poster.delete(self.ts)
            self.state, self.ts = MessageState.ABSENT, ""

    def _has_room_for(self, draft: MessageDraft) -> bool:
        edits = self._poster.api.limit("chat.update")
        if self.ts:
            return edits.has_spare(RESERVED_EDITS)
        # Post only if an edit is left to finish the message. A lone button leaves one post for an answer.
        posts = self._poster.api.limit("chat.postMessage", self._poster.channel)
        return edits.has_spare() and posts.has_spare(0 if draft.markdown else 1)
