"""The methods that post, edit and delete messages."""

import re

from ram.playground.loopback import Json
from ram.playground.slack import limits
from ram.playground.slack.arguments import Method, structured
from ram.playground.slack.directory import APP, BOT, BOT_USER, MethodError
from ram.playground.slack.events import Events
from ram.playground.slack.workspace import FakeMessage, FakeWorkspace


class ChatMethods:
    def __init__(self, workspace: FakeWorkspace, events: Events) -> None:
        self._workspace = workspace
        self._events = events
        self.methods: dict[str, Method] = {
            "chat.postMessage": self.post,
            "chat.postEphemeral": self.post_ephemeral,
            "chat.update": self.update,
            "chat.delete": self.delete,
        }

    def draft(self, channel: str, thread_ts: str | None) -> FakeMessage:
        workspace = self._workspace
        channel = workspace.open_dm(channel) if channel in workspace.users else channel
        if workspace.joined(channel).archived:
            raise MethodError("is_archived")
        if thread_ts and not isinstance(thread_ts, str):
            raise MethodError("invalid_thread_ts")
        if parent := workspace.messages.get((channel, thread_ts or "")):
            thread_ts = parent.root
        elif (channel, thread_ts) in self._events.deleted_threads:
            thread_ts = None  # Slack shows a reply to a deleted message in the channel
        return workspace.draft(channel, BOT_USER, "", thread_ts or None, bot_id=BOT, app_id=APP)

    def publish(self, message: FakeMessage, previous: Json | None = None) -> Json:
        self._workspace.save(message)
        if previous:
            self._events.changed(message, previous)
        else:
            self._events.posted(message)
        return {"channel": message.channel, "ts": message.ts, "message": message.as_json()}

    def attach_metadata(self, message: FakeMessage, args: Json) -> None:
        match structured(args.get("metadata")):
            case {"event_type": str(kind), "event_payload": dict()} as metadata:
                if re.fullmatch(r"\w+", kind):
                    message.metadata = metadata

    def post(self, args: Json) -> Json:
        text = (args.get("text") or "")[: limits.POST_CUT]
        if len(text) <= limits.POST_CHARACTERS or args.get("blocks"):
            return self._post_one(args)
        starts = range(0, len(text), limits.POST_CHARACTERS)
        return [self._post_one(args | {"text": text[at : at + limits.POST_CHARACTERS]}) for at in starts][-1]

    def post_ephemeral(self, args: Json) -> Json:
        message = self.draft(args["channel"], args.get("thread_ts"))
        if args["user"] not in self._workspace.channels[message.channel].members:
            raise MethodError("user_not_in_channel")
        return self.show_ephemeral(message, args["user"], args)

    def show_ephemeral(self, message: FakeMessage, user: str, args: Json) -> Json:
        message.only_for = user
        self._write(message, args | {"metadata": None})
        # Slack shows an ephemeral reply only in a thread that already has a public reply.
        if not message.thread_ts or self._workspace.public(message.channel, message.thread_ts):
            self._workspace.save(message)
        return {"message_ts": message.ts}

    def update(self, args: Json) -> Json:
        message = self._workspace.find(args["channel"], args["ts"])
        if message.user != BOT_USER:
            raise MethodError("cant_update_message")
        if message.streaming:
            raise MethodError("streaming_state_conflict")
        if limits.size(args.get("text") or "") > limits.UPDATE_BYTES:
            raise MethodError("msg_too_long")
        previous = message.as_json()
        self._write(message, args)
        return self.publish(message, previous)

    def delete(self, args: Json) -> Json:
        message = self._workspace.find(args["channel"], args["ts"])
        if message.user != BOT_USER:
            raise MethodError("cant_delete_message")
        self._events.delete(message)
        return {"channel": message.channel, "ts": message.ts}

    def _post_one(self, args: Json) -> Json:
        message = self.draft(args["channel"], args.get("thread_ts"))
        self._write(message, args)
        return self.publish(message)

    def _write(self, message: FakeMessage, args: Json) -> None:
        """Replace the content. Text without blocks removes the old blocks; metadata stays."""
        text, blocks = args.get("text") or "", structured(args.get("blocks")) or []
        if markdown := args.get("markdown_text"):
            if text or blocks:
                raise MethodError("markdown_text_conflict")
            if len(markdown) > limits.MARKDOWN_CHARACTERS:
                raise MethodError("msg_too_long")
            blocks = [{"type": "markdown", "text": markdown}]
        if not (text or blocks):
            raise MethodError("no_text")
        limits.check_blocks(blocks)
        message.text, message.blocks, message.tasks = text, blocks, {}
        self.attach_metadata(message, args)
