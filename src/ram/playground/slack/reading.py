"""The methods that read: people, channels and history."""

from collections.abc import Sequence
from typing import TypeVar

from ram.playground.loopback import Json
from ram.playground.slack.arguments import Method, flag
from ram.playground.slack.directory import BOT, BOT_USER, TEAM, MethodError
from ram.playground.slack.workspace import FakeMessage, FakeWorkspace

T = TypeVar("T")
TYPES = {"channel": "public_channel", "group": "private_channel", "mpim": "mpim", "im": "im"}


class ReadMethods:
    page_size = 999  # Slack's largest page

    def __init__(self, workspace: FakeWorkspace) -> None:
        self._workspace = workspace
        self.methods: dict[str, Method] = {
            "auth.test": self._identify,
            "users.info": self._user,
            "users.list": self._users,
            "users.conversations": self._joined,
            "conversations.info": lambda args: {"channel": workspace.visible(args["channel"]).as_json()},
            "conversations.members": self._members,
            "conversations.open": self._open,
            "conversations.history": self._history,
            "conversations.replies": self._replies,
        }

    def _user(self, args: Json) -> Json:
        user = self._workspace.user(args["user"])
        return {
            "user": user.as_json() | ({"locale": user.locale} if flag(args.get("include_locale")) else {})
        }

    def _identify(self, _: Json) -> Json:
        names = {"url": "https://playground.invalid/", "team": "Playground", "user": "ram"}
        return names | {"team_id": TEAM, "user_id": BOT_USER, "bot_id": BOT, "is_enterprise_install": False}

    def _team(self, _: Json) -> str:
        return TEAM

    def _users(self, args: Json) -> Json:
        team = self._team(args)
        page, paging = self._page([u for u in self._workspace.users.values() if u.team == team], args)
        return paging | {"members": [user.as_json() for user in page]}

    def _joined(self, args: Json) -> Json:
        types, user = args.get("types", "public_channel").split(","), args.get("user", BOT_USER)
        team = self._team(args)
        channels = [
            channel
            for channel in self._workspace.channels.values()
            if user in channel.members and TYPES[channel.kind] in types and channel.team == team
            if channel.kind == "channel" or BOT_USER in channel.members
            if not (channel.archived and flag(args.get("exclude_archived")))
        ]
        page, paging = self._page(channels, args)
        return paging | {"channels": [channel.as_json() for channel in page]}

    def _members(self, args: Json) -> Json:
        page, paging = self._page(self._workspace.visible(args["channel"]).members, args)
        return paging | {"members": page}

    def _open(self, args: Json) -> Json:
        users = args["users"]
        return {"channel": {"id": self._workspace.open_dm(users if isinstance(users, str) else users[0])}}

    def _history(self, args: Json) -> Json:
        messages = self._workspace.public(self._workspace.joined(args["channel"]).id, None)
        page, paging = self._page(_between(messages, args)[::-1], args)
        return paging | self._described(page, args)

    def _replies(self, args: Json) -> Json:
        """Every page starts with the root, whatever the bounds."""
        channel = self._workspace.joined(args["channel"]).id
        root = self._workspace.messages.get((channel, args["ts"]))
        if not root:
            raise MethodError("thread_not_found")
        page, paging = self._page(_between(self._workspace.public(channel, root.ts), args), args, 1000)
        return paging | self._described([root, *page], args)

    def _described(self, messages: Sequence[FakeMessage], args: Json) -> Json:
        with_metadata = flag(args.get("include_all_metadata"))
        return {"messages": [self._workspace.describe(m, with_metadata=with_metadata) for m in messages]}

    def _page(self, items: Sequence[T], args: Json, default: int = 100) -> tuple[Sequence[T], Json]:
        start = int(args.get("cursor") or 0)
        end = start + min(int(args.get("limit") or default), self.page_size)
        more = end < len(items)
        paging = {"has_more": more, "response_metadata": {"next_cursor": str(end) if more else ""}}
        return items[start:end], paging


def _between(messages: list[FakeMessage], args: Json) -> list[FakeMessage]:
    oldest, latest = float(args.get("oldest") or 0), float(args.get("latest") or "inf")
    edges = (oldest, latest) if flag(args.get("inclusive")) else ()
    return [m for m in messages if oldest < float(m.ts) < latest or float(m.ts) in edges]
