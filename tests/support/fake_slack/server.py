"""The fake Slack that tests use. It logs each call, injects faults, and lets people do more."""

import asyncio
import secrets
import time
from dataclasses import dataclass
from email.utils import formatdate
from typing import Any

from aiohttp import web

from ram.playground.loopback import Json
from ram.playground.slack import content
from ram.playground.slack.arguments import Method
from ram.playground.slack.delivery import Delivery
from ram.playground.slack.directory import BOT_USER, CHANNEL, MEMBER, OTHER_APP, OTHER_BOT
from ram.playground.slack.people import FakeSlack, Sent
from tests.support.fake_slack.browsing import ScopedBrowsing
from tests.support.fake_slack.faults import Fault, Faults
from tests.support.fake_slack.methods import (
    OrganisationReading,
    RecordingChat,
    RedirectingFiles,
    ReorderedEvents,
)
from tests.support.fake_slack.readable import ReadableMessage, ReadableModals
from tests.support.fake_slack.records import RecordingWorkspace
from tests.support.fake_slack.transports import SignedHttp, UnreliableSender, UnreliableSocket


@dataclass(frozen=True)
class Call:
    at: float  # on the monotonic clock
    method: str
    args: Json
    error: str | None
    detail: str = ""
    round_trip: int = 0  # one more than that of any call that Slack had answered when this one came


class FaultySlack(FakeSlack):
    chat_type, events_type = RecordingChat, ReorderedEvents
    files_type, reading_type = RedirectingFiles, OrganisationReading
    modals_type, browsing_type = ReadableModals, ScopedBrowsing

    def __init__(self):
        workspace, socket = RecordingWorkspace(), UnreliableSocket()
        self.clock = workspace.clock
        self.courier = UnreliableSender(socket, self.clock)
        super().__init__(workspace, socket, self.courier)
        self.signing_secret = secrets.token_hex(16)
        self.http = SignedHttp(self.signing_secret, workspace.now)
        self.faults = Faults(self.clock)
        self.calls = []
        self.round_trips = 0  # the longest chain of calls that were answered one after another

    def say(
        self, text, *, user=MEMBER, channel=CHANNEL, thread=None, thread_ts=None, files=(), blocks=(),
        silent=False, ago=0, **fields,
    ):  # fmt: skip
        """Post `text`, given in Slack's wire format, with further `fields` such as `attachments`.

        A `silent` message enters the history without an event; `ago` dates it back by some seconds.
        """
        if thread:
            channel, thread_ts = thread.channel, thread.thread_ts
        message = ReadableMessage(channel, self.workspace.next_ts(ago), user, text, thread_ts, list(blocks))
        self._compose(message, files).extra |= fields
        self.workspace.save(message)
        return Sent(channel, message.ts, message.root, user, [] if silent else self.events.posted(message))

    def dm(self, text: str, *, user: str = MEMBER, **options: Any) -> Sent:
        return self.say(text, user=user, channel=self.workspace.open_dm(user), **options)

    def bot_says(self, text: str, *, bot: str = OTHER_BOT, app: str = OTHER_APP, **options: Any) -> Sent:
        """Another app posts, such as an alert with `attachments` or `blocks`."""
        author: Json = {"user": "", "subtype": "bot_message", "username": "alerts"}
        author |= {"bot_id": bot, "app_id": app, "bot_profile": {"id": bot, "app_id": app, "name": "alerts"}}
        return self.say(text, **author | options)

    def forward(self, original: Sent, comment: str, **options: Any) -> Sent:
        message = self.message(original)
        share = {"is_share": True, "is_msg_unfurl": True, "text": message.text, "fallback": message.text}
        share |= {"author_id": message.user, "channel_id": message.channel, "ts": message.ts}
        share |= {"files": message.files, "message_blocks": [{"message": {"blocks": message.blocks}}]}
        return self.say(comment, attachments=[share], **options)

    def edit(self, sent: Sent, text: str) -> Sent:
        message = self.message(sent)
        previous = message.as_json()
        message.text, message.blocks = text, [content.typed(text)]
        message.extra["edited"] = {"user": message.user, "ts": self.workspace.next_ts()}
        deliveries = self.events.changed(self.workspace.save(message), previous)
        return Sent(sent.channel, message.changed, sent.thread_ts, sent.user, deliveries)

    def amend(self, sent: Sent, **fields: Any) -> Sent:
        """Slack changes a message that nobody edited, as when it adds `attachments` or a file is deleted."""
        message = self.message(sent)
        previous = message.as_json()
        message.files = fields.pop("files", message.files)
        message.extra |= fields
        deliveries = self.events.amended(self.workspace.save(message), previous)
        return Sent(sent.channel, message.changed, sent.thread_ts, sent.user, deliveries)

    def delete(self, sent: Sent) -> Sent:
        deliveries = self.events.delete(self.message(sent))
        return Sent(sent.channel, self.workspace.next_ts(), sent.thread_ts, sent.user, deliveries)

    def react(self, sent: Sent, emoji: str, *, user: str = MEMBER, silent: bool = False) -> Sent:
        """Add a reaction. Its event has no text and no thread, and needs the scope `reactions:read`."""
        message, ts = self.message(sent), self.workspace.next_ts()
        reactions = message.extra.setdefault("reactions", [])
        if not (entry := next((each for each in reactions if each["name"] == emoji), None)):
            reactions.append(entry := {"name": emoji, "users": []})
        assert user not in entry["users"], "Slack answers `already_reacted`"
        entry["users"].append(user)
        entry["count"] = len(entry["users"])
        event = {"type": "reaction_added", "user": user, "reaction": emoji, "event_ts": ts}
        event["item"] = {"type": "message", "channel": message.channel, "ts": message.ts}
        event |= {"item_user": message.user} if message.user else {}
        hears = "reactions:read" in self.scopes and BOT_USER in self.workspace.channels[sent.channel].members
        return Sent(
            sent.channel, ts, message.root, user, [self.events.emit(event)] if hears and not silent else []
        )

    def invite(self, channel: str, *, user: str = MEMBER, invited: str = BOT_USER) -> Sent:
        self.workspace.channels[channel].members.append(invited)
        ts = self.workspace.next_ts()
        event = {"type": "member_joined_channel", "user": invited, "channel": channel, "channel_type": "C"}
        return Sent(channel, ts, None, user, [self.events.emit(event | {"inviter": user, "event_ts": ts})])

    def redeliver(self, sent: Sent) -> Sent:
        """Send the same payloads again, marked as retries."""
        again = [self.courier.start(Delivery(d.kind, d.payload, attempts=1)) for d in sent.deliveries]
        return Sent(sent.channel, sent.ts, sent.thread_ts, sent.user, again)

    async def _serve(
        self, request: web.Request, name: str, method: Method, args: Json, refusal: int = 200
    ) -> web.Response:
        round_trip = self.round_trips + 1
        await self._travel()
        fault = self.faults.next(name, args) or Fault(accept=True)
        result = self._call(method, args) if fault.accept else {}
        if fault.error:
            result = {"ok": False, "error": fault.error}
        self.calls.append(
            Call(time.monotonic(), name, args, result.get("error"), result.get("detail", ""), round_trip)
        )
        fault.reached.set()
        if fault.hold:
            await fault.hold.wait()
        await self._travel()
        self.round_trips = max(self.round_trips, round_trip)
        if fault.hang_up and request.transport:
            request.transport.abort()
        if fault.status >= 500:
            return web.Response(status=fault.status, text="<h1>Server error</h1>", content_type="text/html")
        if fault.status == 429:
            return web.json_response(result, status=429, headers={"Retry-After": str(fault.retry_after)})
        date = {"Date": formatdate(self.workspace.now(), usegmt=True)}
        return web.json_response(result, status=200 if result.get("ok") else refusal, headers=date)

    async def _travel(self) -> None:
        if self.faults.latency:
            await asyncio.sleep(self.faults.latency / 2)
