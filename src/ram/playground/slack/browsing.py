"""The methods that find things: Slack's search for apps, pins, bookmarks and canvases."""

from ram.playground.loopback import Json
from ram.playground.slack.arguments import Method, flag
from ram.playground.slack.directory import MethodError
from ram.playground.slack.events import Events
from ram.playground.slack.files import FileMethods
from ram.playground.slack.workspace import FakeMessage, FakeWorkspace

URL = "https://playground.invalid"
CANVAS = "application/vnd.slack-docs"
MAX_HITS = 20


class BrowsingMethods:
    def __init__(self, workspace: FakeWorkspace, events: Events, files: FileMethods) -> None:
        self.pins: list[tuple[str, str]] = []  # channel, ts
        self.bookmarks: list[Json] = []  # each with `channel_id`, `title` and `link`
        self._workspace, self._events, self._files = workspace, events, files
        self.methods: dict[str, Method] = {
            "assistant.search.context": self._search,
            "pins.list": self._pins,
            "bookmarks.list": self._bookmarks,
            "canvases.getContent": self._canvas,
            "files.list": self._canvases,
        }

    def _search(self, args: Json) -> Json:
        """A bot finds messages in public channels, joined or not. A shared channel finds only its own."""
        channels = self._workspace.channels
        if not (origin := self._events.action_tokens.get(args.get("action_token", ""))):
            raise MethodError("invalid_action_token")
        if self._workspace.user(origin.user).role.endswith("guest"):
            raise MethodError("access_denied")
        if args.get("channel_types", "public_channel") != "public_channel":
            raise MethodError("missing_scope", "only a user's token can search private conversations")
        if not 0 < (limit := int(args.get("limit") or MAX_HITS)) <= MAX_HITS:
            raise MethodError("invalid_arguments", f"limit is at most {MAX_HITS}")
        words = [word for word in args["query"].lower().split() if not word.startswith("in:")]
        only = [word[5:-1] for word in args["query"].split() if word.startswith("in:<#")]
        only = [origin.channel] if channels[origin.channel].shared else only
        found = [
            message
            for message in reversed(self._workspace.messages.values())
            if channels[message.channel].kind == "channel" and message.channel in (only or channels)
            if all(word in message.text.lower() for word in words) and not message.only_for
            if flag(args.get("include_bots")) or "bot_id" not in message.extra
        ]
        paging = {"next_cursor": str(limit) if found[limit:] else ""}
        return {"results": {"messages": [_hit(each) for each in found[:limit]]}, "response_metadata": paging}

    def _pins(self, args: Json) -> Json:
        channel, messages = self._workspace.joined(args["channel"]).id, self._workspace.messages
        pinned = [messages[key] for key in self.pins if key[0] == channel and key in messages]
        return {"items": [{"type": "message", "message": self._workspace.describe(each)} for each in pinned]}

    def _bookmarks(self, args: Json) -> Json:
        channel = self._workspace.joined(args["channel_id"]).id
        return {"bookmarks": [each for each in self.bookmarks if each["channel_id"] == channel]}

    def _canvases(self, args: Json) -> Json:
        if args["types"] != "canvas":
            raise MethodError("unknown_type")
        channel = self._workspace.joined(args["channel"]).id
        infos = (file.info for file in self._files.stored.values() if file.info["mimetype"] == CANVAS)
        keys = ("channels", "groups", "ims")
        shared = [info for info in infos if any(channel in info.get(key, ()) for key in keys)]
        return {"files": shared[: int(args.get("count") or 100)]}

    def _canvas(self, args: Json) -> Json:
        file = self._files.stored.get(args["canvas_id"])
        if not file or file.info["mimetype"] != CANVAS:
            raise MethodError("canvas_not_found")
        return {"content": file.content.decode()}


def permalink(message: FakeMessage) -> str:
    in_thread = f"?thread_ts={message.thread_ts}&cid={message.channel}" if message.thread_ts else ""
    return f"{URL}/archives/{message.channel}/p{message.ts.replace('.', '')}{in_thread}"


def _hit(message: FakeMessage) -> Json:
    author = {"author_user_id": message.user, "is_author_bot": "bot_id" in message.extra}
    place = {"channel_id": message.channel, "message_ts": message.ts, "permalink": permalink(message)}
    return {"content": message.text, **author, **place}
