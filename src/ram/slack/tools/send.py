"""The tool `send_message`: it posts elsewhere for the asker, who first approves the exact text."""

import asyncio
import contextlib
import re

from ram.agent.messages import Json
from ram.agent.tools import Context, Result, Tool, ToolError, tool
from ram.i18n import _
from ram.slack.client.api import CallRefused, SlackError
from ram.slack.client.people import Account, People, by_name
from ram.slack.sending.services import SlackServices
from ram.slack.tools import links
from ram.slack.tools.sources import CHANNEL_ID, Sources
from ram.store import outbox

MAX_BYTES = 8000  # The approval card has to show all of it.
WAIT_SECONDS, POLL_SECONDS = 20, 0.1  # The tool waits this long to report the delivery.
PERSON_ID = re.compile(r"<?@?([UW][A-Z0-9]{2,})(?:\|[^<>]*)?>?")
# Every channel that is not found or not allowed gets these words, so they reveal no private channel.
NO_CHANNEL = (
    "Nothing was sent. `to` must be a person (@name), or a channel (#name) in which the asker can post."
    " Both the asker and Ram must be in that channel (/invite @ram)."
)


class SendTool:
    def __init__(self, slack: SlackServices, sources: Sources, people: People) -> None:
        self._slack = slack
        self._sources = sources
        self._people = people

    def tool(self) -> Tool:
        @tool(repeatable=True)
        async def send_message(ctx: Context, to: str, text: str) -> Result:
            """Post in another #channel or DM a @person, once the asker approves. To notify someone here,
            just write @name in your answer."""
            db, thread = self._slack.db, ctx.run.place.conversation_id
            if not await db.read(outbox.sent_by_step, thread, ctx.step_id):
                try:
                    address = await self._approved(ctx, to.strip(), text.strip())
                except SlackError as error:
                    raise ToolError(f"Nothing was sent: Slack answered {error.code}.") from None
                await db.write(outbox.send_for, thread, ctx.run.id, ctx.step_id, text.strip(), address)
            return await self._outcome(ctx)

        return send_message

    async def _approved(self, ctx: Context, to: str, text: str) -> outbox.OutgoingData:
        """Check the rights, and ask. The tool starts again after the answer, so they are checked again."""
        if not 0 < len(text.encode(errors="replace")) <= MAX_BYTES:
            raise ToolError(f"The text must have 1 to {MAX_BYTES:,} bytes. Shorten it.")
        user_id = ctx.run.principal.user_id
        is_member = (await self._slack.team.person(user_id)).standing == "member"
        if not is_member or (asker := await self._people.one(user_id)).standing != "member":
            raise ToolError("Nothing was sent. Only a full member of the workspace can have a message sent.")
        is_channel = to.startswith(("#", "<#")) or CHANNEL_ID.fullmatch(to)
        if not is_channel and (person := await self._person(to)):
            address = outbox.OutgoingData(user_id=person.id)
            title = _("Send this to {name} (`{id}`), as a DM?", name=person.name, id=person.id)
        else:
            channel = await self._sources.find(to, ctx.run)
            if not (channel and await self._may_post(asker, channel)):
                raise ToolError(NO_CHANNEL)
            address, title = outbox.OutgoingData(channel=channel["id"]), await self._title(ctx, channel)
        await ctx.approve(title, text, by="asker_only")
        return address | {"asker": user_id}

    async def _person(self, to: str) -> Account | None:
        found = []
        if given := PERSON_ID.fullmatch(to):
            with contextlib.suppress(CallRefused):
                found = [await self._people.one(given[1])]
        found = found or by_name((await self._people.all()).values()).get(to.removeprefix("@").lower(), [])
        if len(found) > 1:
            raise ToolError(f"{len(found)} people have that name. Ask for the full name, or for an @mention.")
        if found and found[0].standing not in ("member", "guest"):
            raise ToolError("Nothing was sent. Ram sends DMs only to active people of this workspace.")
        return found[0] if found else None

    async def _may_post(self, asker: Account, channel: Json) -> bool:
        team = self._slack.team
        if channel.get("is_im") or channel.get("is_archived") or channel.get("is_read_only"):
            return False
        members = await self._sources.access.members(channel["id"])
        if not {asker.id, team.me.user_id} <= set(members) or await team.channel_refusal(channel["id"]):
            return False
        # Slack lets some channels limit who posts. Ram's own right to post there is not the asker's.
        if limit := (channel.get("properties") or {}).get("posting_restricted_to"):
            roles = set(limit.get("type") or ())
            user = (await self._slack.api.persistently("users.info", tries=3, user=asker.id))["user"]
            by_role = any(user.get(f"is_{role}") for role in roles & {"admin", "owner"})
            return by_role or asker.id in (limit.get("user") or ())
        return True

    async def _title(self, ctx: Context, channel: Json) -> str:
        """Name the channel on the card. Slack shows a token's name only to those who may know it."""
        access = self._sources.access
        may_name = await access.allows(await access.readers(ctx.run), channel)
        name = f"#{channel['name']}" if may_name else f"<#{channel['id']}>"
        if channel.get("is_ext_shared"):
            return _("Send this to {channel}, which people of another organisation read?", channel=name)
        return _("Send this to {channel}?", channel=name)

    async def _outcome(self, ctx: Context) -> Result:
        for _poll in range(int(WAIT_SECONDS / POLL_SECONDS)):
            sent = await self._slack.db.read(outbox.sent_by_step, ctx.run.place.conversation_id, ctx.step_id)
            if not sent or sent.status == "failed":
                raise ToolError(f"The message was not delivered. {sent.error if sent else ''}")
            if sent.status == "delivered":
                channel, ts = sent.posts[0]
                link = "" if channel.startswith("D") else f" {links.to_message(self._slack.url, channel, ts)}"
                return Result(f"Sent.{link}", untrusted=False)
            await asyncio.sleep(POLL_SECONDS)
        return Result(
            "Slack is slow. The message is queued and will be sent once; do not repeat it.", untrusted=False
        )
