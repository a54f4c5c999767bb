"""What people do in the workspace."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ram.playground.loopback import Json
from ram.playground.slack import content
from ram.playground.slack.delivery import Delivery
from ram.playground.slack.directory import APP, BOT_USER, CHANNEL, MEMBER, OTHER_APP, OTHER_BOT, TEAM
from ram.playground.slack.server import RESPONSE_SECONDS, ResponseTarget, SlackServer
from ram.playground.slack.workspace import FakeMessage
from ram.slack.manifest import SHORTCUT


@dataclass(frozen=True)
class Sent:
    """Something that a person did, and the payloads that carry it to the app."""

    channel: str
    ts: str
    thread_ts: str | None  # where a reply belongs; None for a slash command
    user: str
    deliveries: list[Delivery]

    @property
    def acked(self) -> bool:
        return all(delivery.acked for delivery in self.deliveries)


class FakeSlack(SlackServer):
    """The fake Slack, with methods for what people do: write, run commands and press buttons."""

    def say(
        self,
        text: str,
        *,
        user: str = MEMBER,
        channel: str = CHANNEL,
        thread: Sent | None = None,
        thread_ts: str | None = None,
        files: Sequence[Json] = (),
    ) -> Sent:
        """Post `text`, which is in Slack's wire format."""
        if thread:
            channel, thread_ts = thread.channel, thread.thread_ts
        message = self._compose(self.workspace.draft(channel, user, text, thread_ts), files)
        self.workspace.save(message)
        return Sent(channel, message.ts, message.root, user, self.events.posted(message))

    def mention(self, text: str, **options: Any) -> Sent:
        return self.say(f"<@{BOT_USER}> {text}".rstrip(), **options)

    def post_as_app(self, text: str, *, channel: str = CHANNEL) -> Sent:
        """Post as another app, such as a monitoring service."""
        author: Json = {
            "subtype": "bot_message",
            "username": "alerts",
            "bot_id": OTHER_BOT,
            "app_id": OTHER_APP,
        }
        message = self.workspace.save(self.workspace.draft(channel, "", text, None, **author))
        return Sent(channel, message.ts, message.root, "", self.events.posted(message))

    def command(self, text: str = "", *, user: str = MEMBER, channel: str = CHANNEL) -> Sent:
        """Run `/ram text`."""
        self._join(user, channel)
        target = self._target(user, channel, None)
        payload = {"command": "/ram", "text": text, "team_id": TEAM, "user_id": user, "channel_id": channel}
        payload |= {"user_name": self.workspace.users[user].name} | self._handles(target)
        payload["channel_name"] = self.workspace.channels[channel].name

        def show(ack: Json | str | None) -> None:
            if ack:
                self.respond(target, {"text": ack} if isinstance(ack, str) else ack)

        delivery = self.sender.send("slash_commands", payload, show)
        return Sent(channel, self.workspace.next_ts(), None, user, [delivery])

    def click(self, message: FakeMessage, label: str, *, user: str = MEMBER) -> Sent:
        """Press a button that `message` really has."""
        ts, team = self.workspace.next_ts(), self.workspace.user(user).team
        container = {"type": "message", "channel_id": message.channel, "message_ts": message.ts}
        payload = {
            "type": "block_actions",
            "team": {"id": TEAM},
            "user": {"id": user, "team_id": team},
            "channel": {"id": message.channel},
            "container": container | ({"thread_ts": message.thread_ts} if message.thread_ts else {}),
            "message": message.as_json(),
            "actions": [message.buttons[label] | {"action_ts": ts}],
        } | self._handles(self._target(user, message.channel, message))
        return Sent(message.channel, ts, message.root, user, [self.sender.send("interactive", payload)])

    def use_shortcut(self, message: FakeMessage, *, user: str = MEMBER) -> Delivery:
        """Choose Ram's shortcut in a message's menu. Slack offers it also where Ram is no member."""
        payload = {
            "type": "message_action",
            "callback_id": SHORTCUT,
            "team": {"id": TEAM},
            "user": {"id": user, "team_id": self.workspace.user(user).team},
            "channel": {"id": message.channel, "name": self.workspace.channels[message.channel].name},
            "message_ts": message.ts,
            "message": self.workspace.describe(message),
        } | self._handles(self._target(user, message.channel, None))
        return self.sender.send("interactive", payload)

    def open_app(self, tab: str, *, user: str = MEMBER) -> Delivery:
        """Open the app's tab "home" or "messages"."""
        event = {"type": "app_home_opened", "user": user, "channel": self.workspace.open_dm(user), "tab": tab}
        return self.events.emit(event | {"event_ts": self.workspace.next_ts()})

    def click_in_home(self, button: Json, *, user: str = MEMBER) -> Delivery:
        """Press one of the buttons in this person's Home. Such a click names no channel and no message."""
        view = self.surfaces.homes[user]
        payload = {
            "type": "block_actions",
            "api_app_id": APP,
            "team": {"id": TEAM},
            "user": {"id": user, "team_id": self.workspace.user(user).team},
            "container": {"type": "view", "view_id": view["id"]},
            "trigger_id": self.modals.trigger(user),
            "view": view,
            "actions": [{"block_id": "b", "action_ts": self.workspace.next_ts()} | button],
        }
        return self.sender.send("interactive", payload)

    def submit(self, values: Mapping[str, str | Sequence[str]], *, user: str = MEMBER) -> Delivery:
        """Submit the modal that this person has open, with values by action id."""
        modal = self.modals.shown[user]
        payload = {
            "type": "view_submission",
            "api_app_id": APP,
            "team": {"id": TEAM},
            "user": {"id": user, "team_id": self.workspace.user(user).team},
            "view": modal.view | {"id": modal.id, "state": modal.state(values)},
        }
        return self.sender.send("interactive", payload, lambda ack: self.modals.acknowledged(modal, ack))

    def stop_session(self, channel: str, thread_ts: str, *, user: str = MEMBER) -> Sent:
        """Press Slack's own Stop."""
        ts, streams = self.workspace.next_ts(), self.streams.interrupt(channel, thread_ts)
        event = {"type": "agent_session_stopped", "channel": channel, "thread_ts": thread_ts, "user": user}
        delivery = self.events.emit(event | {"streaming_message_ts": streams, "event_ts": ts})
        return Sent(channel, ts, thread_ts, user, [delivery])

    def message(self, sent: Sent) -> FakeMessage:
        return self.workspace.messages[sent.channel, sent.ts]

    def _compose(self, message: FakeMessage, files: Sequence[Json]) -> FakeMessage:
        """Add the fields that Slack's client adds to what a person types."""
        user, channel, text = message.user, message.channel, message.text
        if user:
            self._join(user, channel)
            message.blocks = message.blocks or ([content.typed(text)] if text else [])
            message.extra["client_msg_id"] = str(uuid.uuid4())
            if self.workspace.channels[channel].shared or self.workspace.users[user].team != TEAM:
                message.extra |= dict.fromkeys(("team", "user_team"), self.workspace.users[user].team)
        if files:
            message.files, message.extra["subtype"] = list(files), "file_share"
        return message

    def _join(self, user: str, channel: str) -> None:
        """Create the user and the channel if they are missing, and make the user a member."""
        if user not in self.workspace.users:
            self.workspace.add_user(user)
        if channel.startswith("D"):
            self.workspace.open_dm(user)
        if channel not in self.workspace.channels:
            self.workspace.add_channel(channel)
        if user not in (members := self.workspace.channels[channel].members):
            members.append(user)

    def _target(self, user: str, channel: str, origin: FakeMessage | None) -> ResponseTarget:
        return ResponseTarget(user, channel, origin, self.workspace.monotonic() + RESPONSE_SECONDS)

    def _handles(self, target: ResponseTarget) -> dict[str, str]:
        trigger_id = self.modals.trigger(target.user)
        return {"api_app_id": APP, "response_url": self.response_url(target), "trigger_id": trigger_id}
