"""Looks up people and channels, and decides who may use Ram."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ram.agent.messages import Json
from ram.agent.run import ChannelKind
from ram.config import Config
from ram.config.files import WatchedFile
from ram.host import Person
from ram.i18n import N_, _
from ram.logs import log
from ram.secrets import clean
from ram.slack.client.api import CallRefused, InvalidToken, RateLimited, SlackClient, SlackError
from ram.slack.client.lookup_cache import LookupCache
from ram.slack.manifest import how_to_add
from ram.store import state
from ram.store.database import Database

NOT_IN_CHANNEL = N_("Ram is no longer in that channel, or the channel was deleted. Invite Ram there again.")
STANDINGS = {
    "guest": N_("guest"),
    "outsider": N_("outsider"),
    "bot": N_("bot"),
    "deactivated": N_("deactivated"),
    "unknown": N_("unknown"),
}
DIRECTORY_PAGE, MAX_DIRECTORY = 500, 2000  # In a larger workspace, the rest are looked up one by one.


@dataclass(frozen=True)
class BotIdentity:
    user_id: str
    bot_id: str
    team_id: str
    enterprise_id: str | None
    org_wide: bool = False  # installed for a whole Enterprise Grid organisation


@dataclass(frozen=True)
class Member(Person):
    team_id: str = ""


def kind_of(channel: Json) -> ChannelKind:
    if channel.get("is_im") or channel.get("is_mpim"):
        return "im" if channel.get("is_im") else "mpim"
    return "group" if channel.get("is_private", True) else "channel"


class Team:
    """The workspace's people and channels, cached, with the access rules of `config.json`."""

    def __init__(
        self, api: SlackClient, me: BotIdentity, db: Database, config: WatchedFile[Config], admins: list[str]
    ) -> None:
        self.me = me
        self._api = api
        self._db = db
        self._config = config
        self._named_admins = admins
        self._people = LookupCache(self._fetch_person)
        self._channels = LookupCache(self._fetch_channel)
        self._admins = LookupCache(self._fetch_admins)
        self._kinds: dict[str, ChannelKind] = {}
        self._directory: dict[str, Member] = {}  # It describes authors. It never decides who may use Ram.
        self._names = {me.user_id: "Ram"}

    async def person(self, user_id: str) -> Member:
        if not user_id or user_id.startswith("B"):
            return Member(user_id, self.name(user_id), standing="bot")
        return await self._people.get(user_id)

    def forget(self, user_id: str) -> None:
        self._people.known.pop(user_id, None)

    def name(self, slack_id: str) -> str:
        """Return the cached name, or else the id. This never calls Slack."""
        listed = self._directory.get(slack_id)
        return self._names.get(slack_id, listed.name if listed else slack_id)

    async def load_directory(self) -> None:
        """List the workspace's people, so that reading a channel needs no look-up for each author."""
        directory: dict[str, Member] = {}
        try:
            async for user in self.listing("users.list", "members", limit=DIRECTORY_PAGE):
                directory[user["id"]] = self.describe(user)
                if len(directory) == MAX_DIRECTORY:
                    break
        except SlackError as error:
            log.info("people not listed", reason=error.code)
        self._directory = directory

    async def learn_name(self, slack_id: str) -> None:
        await (self._channels if slack_id[0] in "CG" else self._people).get(slack_id)

    def known(self, user_id: str) -> Member | None:
        known = self._people.known
        return known[user_id][1] if user_id in known else self._directory.get(user_id)

    def is_member(self, user_id: str) -> bool:
        return (member := self.known(user_id)) is not None and member.standing == "member"

    def start_lookups(self, user_id: str, channel: str) -> bool:
        """Start, side by side, the look-ups that a message has to wait for. False if there are none."""
        if not self._people.has(user_id):
            self._people.refresh(user_id)
        elif self.known_kind(channel):
            return False
        self.learn_channel_name(channel)  # The same call gives its kind.
        return True

    def may_admit(self, user_id: str, channel: str) -> bool:
        """False if what is known already points to a refusal. Only `refusal` admits anyone."""
        access, who = self._config.get().access, self.known(user_id)
        is_stranger = who and who.standing != "member" and user_id not in access.allow_guests
        is_unlisted = access.allow_users and user_id not in access.allow_users + access.allow_guests
        if is_stranger or user_id in access.deny_users or (is_unlisted and not (who and who.admin)):
            return False
        return self._is_switched_on(channel, self.known_kind(channel))

    async def refusal(self, user_id: str, channel: str) -> str | None:
        access, who = self._config.get().access, await self.person(user_id)
        if user_id in access.deny_users:
            return _("You are on Ram's deny list (`access.deny_users`). Ask an admin if that is a mistake.")
        if who.standing != "member" and (user_id not in access.allow_guests or who.standing == "deactivated"):
            return _(
                "Ram answers full members of this workspace only, and this account is: {standing}. An"
                " admin can add it to `access.allow_guests`.",
                standing=_(STANDINGS[who.standing]),
            )
        if access.allow_users and user_id not in access.allow_users + access.allow_guests and not who.admin:
            return _("You are not on Ram's allow list. An admin can add you to `access.allow_users`.")
        return await self.channel_refusal(channel)

    async def absence(self, user_id: str, channel: str) -> str | None:
        """Return why this person's task can no longer run in the channel, or None.

        This asks Slack each time, because no event tells Ram that it or a person has left.
        """
        who = await self._people.fresh(user_id)
        if who.standing == "deactivated":
            return _("The owner's account is deactivated.")
        try:
            if (kind := await self.channel_kind(channel)) == "im":
                return None
            with contextlib.suppress(RateLimited):  # When many tasks are due at once, they skip this check.
                info = (await self._api.call("conversations.info", channel=channel))["channel"]
                if info.get("is_archived"):
                    return _("The channel is archived.")
                if info.get("is_member") is False:
                    return _(NOT_IN_CHANNEL)
                kind = kind_of(info)
            if kind == "channel" and who.standing == "member":  # They can read it without being in it.
                return None
            members = self._api.pages(
                "conversations.members", "members", tries=1, channel=channel, limit=1000
            )
            if user_id not in [member async for member in members]:
                return _("The owner is no longer in that channel.")
        except InvalidToken:
            raise
        except CallRefused as error:
            if error.code in ("channel_not_found", "not_in_channel"):
                return _(NOT_IN_CHANNEL)
            log.warning("channel not checked", channel=channel, reason=error.code)
        return None

    async def has_left(self, user_id: str) -> bool:
        return (await self._people.fresh(user_id)).standing in ("deactivated", "unknown")

    async def channels_of(self, user_id: str) -> set[str]:
        query = {"user": user_id, "types": "public_channel,private_channel", "limit": 999}
        return {channel["id"] async for channel in self.listing("users.conversations", "channels", **query)}

    async def channel_refusal(self, channel: str) -> str | None:
        kind = await self.channel_kind(channel) if self._config.get().access.allow_channels else None
        if not self._is_switched_on(channel, kind):
            return _(
                "Ram is switched off in this channel. An admin can change that under `access` in config.json."
            )
        return None

    def _is_switched_on(self, channel: str, kind: ChannelKind | None) -> bool:
        access = self._config.get().access
        listed = not access.allow_channels or channel in access.allow_channels
        return channel not in access.deny_channels and (listed or kind == "im")

    def known_kind(self, channel: str) -> ChannelKind | None:
        fetched = self._channels.known.get(channel)
        return self._kinds.get(channel) or (fetched[1] if fetched else None)

    async def channel_kind(self, channel: str) -> ChannelKind:
        return self._kinds.get(channel) or await self._channels.get(channel)

    async def missing_scope(self, scope: str) -> str | None:
        return how_to_add(scope) if await self._api.lacks_scope(scope) else None

    def saw_channel(self, channel: str, kind: ChannelKind) -> None:
        self._kinds[channel] = kind

    def learn_channel_name(self, channel: str) -> None:
        if channel not in self._channels.known:
            self._channels.refresh(channel)

    async def listing(self, method: str, key: str, **arguments: Any) -> AsyncIterator[Json]:
        """Yield a list's items from every workspace. An organisation's token must ask for each one."""
        teams: list[str | None] = [None]
        if self.me.org_wide:
            teams = [team["id"] async for team in self._api.pages("auth.teams.list", "teams")]
        seen = set()  # A person or a channel can belong to several workspaces.
        for team_id in teams:
            async for item in self._api.pages(method, key, team_id=team_id, **arguments):
                if item["id"] not in seen:
                    seen.add(item["id"])
                    yield item

    async def admins(self) -> list[str]:
        return self._named_admins or await self._admins.get("")

    async def admins_in(self, channel: str) -> list[str]:
        admins = await self.admins()
        try:
            members = self._api.pages("conversations.members", "members", channel=channel, limit=1000)
            return [member async for member in members if member in admins]
        except SlackError:
            return []

    async def _fetch_person(self, user_id: str) -> Member:
        try:
            found = await self._api.persistently("users.info", tries=3, user=user_id, include_locale=True)
        except CallRefused as error:
            if error.code not in ("user_not_found", "user_not_visible"):
                raise
            return Member(user_id, user_id, standing="unknown")
        member = self.describe(found["user"])
        self._save_name(user_id, member.name)
        return member

    def describe(self, user: Json) -> Member:
        """Make a Member of a user as Slack describes it."""
        profile = user.get("profile") or {}
        name = profile.get("display_name") or profile.get("real_name") or user.get("name") or user["id"]
        standing, zone = self._standing(user), user.get("tz") or "UTC"
        by_role = standing == "member" and bool(user.get("is_admin") or user.get("is_owner"))
        try:
            ZoneInfo(zone)
        except (ZoneInfoNotFoundError, ValueError):
            zone = "UTC"
        admin = user["id"] in self._named_admins if self._named_admins else by_role
        return Member(
            user["id"],
            " ".join(name.split()),
            zone,
            admin,
            team_id=user.get("team_id") or self.me.team_id,
            standing=standing,
            language=(user.get("locale") or "").partition("-")[0],
        )

    def _standing(self, user: Json) -> str:
        organisation = (user.get("enterprise_user") or {}).get("enterprise_id")
        colleague = user.get("team_id") == self.me.team_id or (
            organisation and organisation == self.me.enterprise_id
        )
        if user.get("deleted"):
            return "deactivated"
        if user.get("is_bot") or user["id"] == "USLACKBOT":
            return "bot"
        if user.get("is_stranger") or not colleague:
            return "outsider"
        return "guest" if user.get("is_restricted") or user.get("is_ultra_restricted") else "member"

    async def _fetch_channel(self, channel: str) -> ChannelKind:
        try:
            info = (await self._api.call("conversations.info", channel=channel))["channel"]
        except SlackError:
            return "im" if channel.startswith("D") else "group"  # it is safer to assume a private channel
        if info.get("name"):
            self._save_name(channel, info["name"], public=kind_of(info) == "channel")
        return kind_of(info)

    async def _fetch_admins(self, _: str) -> list[str]:
        users = self.listing("users.list", "members", limit=1000)
        return [user["id"] async for user in users if self.describe(user).admin]

    def _save_name(self, slack_id: str, name: str, *, public: bool = True) -> None:
        """Store a name for the dashboard. The name of a private channel never reaches a prompt."""
        if slack_id == self.me.user_id or self._names.get(slack_id) == name:
            return
        if public:
            self._names[slack_id] = name
        # Nothing waits for this write. If it fails, the dashboard only lacks a name.
        self._db.write(state.put, state.NAMES, slack_id, clean(name)).add_done_callback(
            asyncio.Future.exception
        )
