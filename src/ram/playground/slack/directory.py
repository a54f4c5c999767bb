"""The users and channels of the fake workspace."""

import time
from dataclasses import dataclass, field

from ram.playground.loopback import Json

TEAM, OTHER_TEAM = "T0HOME", "T0PARTNER"
ORGANISATION = "E0HOME"
APP, BOT, BOT_USER = "A0RAM", "B0RAM", "U0RAM"
OTHER_APP, OTHER_BOT = "A0ALERTS", "B0ALERTS"
MEMBER, COLLEAGUE, ADMIN, OWNER = "U0MEMBER", "U0COLLEAGUE", "U0ADMIN", "U0OWNER"
GUEST, OUTSIDER = "U0GUEST", "U0OUTSIDER"
CHANNEL, OTHER_CHANNEL, SHARED_CHANNEL = "C0GENERAL", "C0RANDOM", "C0SHARED"
PRIVATE_CHANNEL, GROUP_DM = "C0PRIVATE", "C0GROUPDM"  # an id does not tell whether a channel is private


class MethodError(Exception):
    """Becomes `{"ok": false, "error": code}`."""

    def __init__(self, code: str, detail: str = "") -> None:
        super().__init__(code)
        self.code, self.detail = code, detail


@dataclass
class User:
    id: str
    name: str
    role: str = "member"  # member, admin, owner, guest, single_channel_guest, bot
    team: str = TEAM
    timezone: str = "UTC"
    deleted: bool = False
    locale: str = "en-US"
    extra: Json = field(default_factory=dict)  # such as `enterprise_user`

    def as_json(self) -> Json:
        return {
            "id": self.id,
            "team_id": self.team,
            "name": self.name,
            "real_name": self.name,
            "profile": {"display_name": self.name, "real_name": self.name},
            "tz": self.timezone,
            "deleted": self.deleted,
            "is_admin": self.role in ("admin", "owner"),
            "is_owner": self.role == "owner",
            "is_restricted": self.role.endswith("guest"),
            "is_ultra_restricted": self.role == "single_channel_guest",
            "is_bot": self.role == "bot",
        } | self.extra


@dataclass
class Channel:
    id: str
    name: str
    kind: str = "channel"  # channel, group (private), mpim, im
    members: list[str] = field(default_factory=list)
    shared: bool = False  # with another organisation
    archived: bool = False
    team: str = TEAM
    created: float = field(default_factory=time.time)
    extra: Json = field(default_factory=dict)  # such as `topic`, `is_org_shared` or `properties`

    def as_json(self) -> Json:
        if self.kind == "im":
            return {
                "id": self.id,
                "is_im": True,
                "is_archived": self.archived,
                "user": self.members[0],
                "created": int(self.created),
            }
        return {
            "id": self.id,
            "name": self.name,
            "is_channel": True,
            "is_group": False,
            "is_im": False,
            "is_mpim": self.kind == "mpim",
            "is_private": self.kind != "channel",
            "is_member": BOT_USER in self.members,
            "is_archived": self.archived,
            "is_shared": self.shared,
            "is_ext_shared": self.shared,
            "context_team_id": self.team,
        } | self.extra


def dm_channel(user: str) -> str:
    return "D" + user[1:]


class Directory:
    def __init__(self) -> None:
        self.users: dict[str, User] = {}
        self.channels: dict[str, Channel] = {}
        self.add_user(BOT_USER, "ram", role="bot")
        self.add_user(MEMBER, "member")
        self.add_user(COLLEAGUE, "colleague", timezone="Asia/Shanghai")
        self.add_user(ADMIN, "admin", role="admin")
        self.add_user(OWNER, "owner", role="owner")
        self.add_user(GUEST, "guest", role="guest")
        self.add_user(OUTSIDER, "outsider", team=OTHER_TEAM)
        self.add_channel(CHANNEL, "general")
        self.add_channel(OTHER_CHANNEL, "random")
        self.add_channel(SHARED_CHANNEL, "shared", members=list(self.users), shared=True)
        self.add_channel(PRIVATE_CHANNEL, "private", kind="group", members=[BOT_USER, MEMBER, COLLEAGUE])
        self.add_channel(GROUP_DM, "mpdm-member--colleague", "mpim", [BOT_USER, MEMBER, COLLEAGUE])

    def add_user(
        self, user: str, name: str = "", *, role: str = "member", team: str = TEAM, timezone: str = "UTC"
    ) -> str:
        self.users[user] = User(user, name or user.lower(), role, team, timezone)
        return user

    def add_channel(
        self,
        channel: str,
        name: str = "",
        kind: str = "channel",
        members: list[str] | None = None,
        *,
        shared: bool = False,
    ) -> str:
        """Without `members`, all full members are in it, and Ram. A guest joins by writing there."""
        if members is None:
            team = (user for user in self.users.values() if user.team == TEAM)
            members = [user.id for user in team if not user.role.endswith("guest")]
        self.channels[channel] = Channel(channel, name or channel.lower(), kind, members, shared)
        return channel

    def open_dm(self, user: str) -> str:
        if self.user(user).role == "bot":
            raise MethodError("cannot_dm_bot")
        if self.user(user).deleted:
            raise MethodError("user_disabled")
        channel = dm_channel(user)
        if channel not in self.channels:
            self.add_channel(channel, kind="im", members=[user, BOT_USER])
        return channel

    def user(self, user: str) -> User:
        if user not in self.users:
            raise MethodError("user_not_found")
        return self.users[user]

    def visible(self, channel: str) -> Channel:
        """Return the channel if Ram may see it: it is public, or Ram is a member."""
        found = self.channels.get(channel)
        if not found or (found.kind != "channel" and BOT_USER not in found.members):
            raise MethodError("channel_not_found")
        return found

    def joined(self, channel: str) -> Channel:
        found = self.visible(channel)
        if BOT_USER not in found.members:
            raise MethodError("not_in_channel")
        return found
