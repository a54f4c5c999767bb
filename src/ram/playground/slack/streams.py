"""The agent features: streamed messages, their task cards, and a thread's status."""

from ram.playground.loopback import Json
from ram.playground.slack import limits
from ram.playground.slack.arguments import Method, structured
from ram.playground.slack.chat import ChatMethods
from ram.playground.slack.directory import BOT_USER, MethodError
from ram.playground.slack.workspace import FakeMessage, FakeWorkspace, StreamState

STATUSES = ("processing", "active", "suspended", "closed")
NOT_STREAMING = "message_not_in_streaming_state"


class StreamMethods:
    def __init__(self, workspace: FakeWorkspace, chat: ChatMethods) -> None:
        self._workspace = workspace
        self._chat = chat
        self._open: dict[FakeMessage, StreamState] = {}
        self.methods: dict[str, Method] = {
            "chat.startStream": self._start,
            "chat.appendStream": self._append,
            "chat.stopStream": self._stop,
            "agents.sessions.setStatus": self._set_status,
        }

    def expire(self) -> None:
        """End old streams. A stream's age counts from its start, and appends do not reset it."""
        for message, stream in list(self._open.items()):
            if self._workspace.monotonic() - stream.started_at >= limits.STREAM_SECONDS:
                self._end(message, NOT_STREAMING)
                self._workspace.set_status(message.channel, message.root, "active")

    def interrupt(self, channel: str, thread_ts: str) -> list[str]:
        """Slack's own Stop ends the streams, but leaves the status to the app."""
        stopped = [each for each in self._open if (each.channel, each.root) == (channel, thread_ts)]
        for message in stopped:
            self._end(message, "stopped_by_user")
        return [message.ts for message in stopped]

    def _start(self, args: Json) -> Json:
        if not self._workspace.agent_features:
            raise MethodError("feature_disabled")
        message = self._chat.draft(args["channel"], args["thread_ts"])
        if self._workspace.channels[message.channel].kind != "im":
            for required in ("recipient_user_id", "recipient_team_id"):
                if not args.get(required):
                    raise MethodError(f"missing_{required}")
        message.stream = StreamState(self._workspace.monotonic())
        _extend(message, message.stream, args)
        self._open[message] = message.stream
        self._workspace.set_status(message.channel, message.root, "processing")
        return self._chat.publish(message)

    def _append(self, args: Json) -> Json:
        message = self._streaming(args)
        if not (args.get("markdown_text") or args.get("chunks")):
            raise MethodError("no_text")
        _extend(message, self._open[message], args)
        self._workspace.save(message)
        return {"channel": message.channel, "ts": message.ts}

    def _stop(self, args: Json) -> Json:
        message, footer = self._streaming(args), structured(args.get("blocks")) or []
        status, previous = _valid(args.get("session_status") or "active"), message.as_json()
        limits.check_blocks(footer)
        _extend(message, self._open[message], args)
        message.blocks = [*message.blocks, *footer]
        self._chat.attach_metadata(message, args)
        self._end(message, NOT_STREAMING)
        self._workspace.set_status(message.channel, message.root, status)
        return self._chat.publish(message, previous)

    def _set_status(self, args: Json) -> Json:
        if not self._workspace.agent_features:
            raise MethodError("not_authorized")
        if not args.get("thread_ts"):
            raise MethodError("thread_ts_required")
        if len(args.get("title") or "") > 200:
            raise MethodError("invalid_arguments", "a title has at most 200 characters")
        channel = self._workspace.joined(args["channel_id"])
        status, session = _valid(args["status"]), (channel.id, args["thread_ts"])
        if args.get("title") and session not in self._workspace.statuses:  # It counts only for a new session.
            self._workspace.titles[session] = args["title"]
        self._workspace.set_status(*session, status)
        return {}

    def _streaming(self, args: Json) -> FakeMessage:
        message = self._workspace.find(args["channel"], args["ts"])
        if message.user != BOT_USER:
            raise MethodError("message_not_owned_by_app")
        if message not in self._open:
            raise MethodError(message.stream.ended if message.stream else NOT_STREAMING)
        return message

    def _end(self, message: FakeMessage, error: str) -> None:
        self._open.pop(message).ended = error
        for task in message.tasks.values():
            if task["status"] != "complete":
                task["status"] = "error"
        if (message.channel, message.ts) in self._workspace.messages:
            self._workspace.save(message)


def _valid(status: str) -> str:
    if status not in STATUSES:
        raise MethodError("invalid_status")
    return status


def _chunks(stream: StreamState, args: Json) -> list[Json]:
    text, chunks = args.get("markdown_text"), structured(args.get("chunks")) or []
    if text and chunks:
        raise MethodError("cannot_provide_both_markdown_text_and_chunks")
    if text or chunks:
        mode = "markdown_text" if text else "chunks"
        if stream.mode not in ("", mode):
            raise MethodError("streaming_mode_mismatch")
        stream.mode = mode
    return [{"type": "markdown_text", "text": text}] if text else chunks


def _extend(message: FakeMessage, stream: StreamState, args: Json) -> None:
    """Add all of a call's content, or none of it."""
    text, tasks = message.text, dict(message.tasks)
    blocks = message.blocks[1:] if text else list(message.blocks)
    for chunk in _chunks(stream, args):
        limits.check_chunk(chunk)
        if chunk["type"] == "markdown_text":
            text += chunk["text"]
        elif chunk["type"] == "blocks":
            blocks += chunk["blocks"]
        elif chunk["type"] == "task_update":
            old = tasks.get(chunk["id"], {})
            grown = {key: old.get(key, "") + chunk.get(key, "") for key in ("details", "output")}
            tasks[chunk["id"]] = chunk | grown
    cards = "".join(task["title"] + task["details"] + task["output"] for task in tasks.values())
    if limits.size(text + cards) > limits.STREAM_BYTES:
        raise MethodError("msg_too_long")
    message.text, message.tasks = text, tasks
    message.blocks = [{"type": "markdown", "text": text}, *blocks] if text else blocks
