"""Publishes a person's App Home when they open it, and takes the clicks there."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from weakref import WeakValueDictionary

from ram import i18n
from ram.agent.dialogs import OpenDialog
from ram.agent.messages import Json
from ram.agent.run import Place
from ram.budgets import usage_line
from ram.host import HomeItem, HomeSection, Host
from ram.i18n import _
from ram.runs.commands import explain_failure, run_command
from ram.runs.help import Help
from ram.runs.transitions import admission
from ram.slack.client.api import SlackError
from ram.slack.home import layout
from ram.slack.home.requests import open_requests
from ram.slack.manifest import AGENT_SCOPE
from ram.slack.receiving.dialogs import Dialogs
from ram.slack.sending.posting import log_refusal
from ram.slack.workspace import Workspace
from ram.store import spending, state

MAX_PROMPTS = 4  # Slack suggests no more than this.


class AppHome:
    def __init__(self, host: Host, slack: Workspace, dialogs: Dialogs) -> None:
        self._host = host
        self._slack = slack
        self._dialogs = dialogs
        self._help = Help(host)
        self._locks = WeakValueDictionary[str, asyncio.Lock]()

    async def opened(self, event: Json) -> None:
        """Slack sends this event for the Home tab, and also when the person opens their DM with Ram."""
        user_id, channel = event["user"], event["channel"]
        i18n.set_language((await self._slack.team.person(user_id)).language)
        if event.get("tab") == "home":
            await self._publish(user_id, channel)
        else:
            await self._suggest_prompts(user_id, channel)

    async def click(self, body: Json) -> None:
        user_id, channel, action = body["user"]["id"], body["view"]["private_metadata"], body["actions"][0]
        i18n.set_language((await self._slack.team.person(user_id)).language)
        notice: str | None = None
        if not await self._slack.team.refusal(user_id, channel):
            place = await self._place(user_id, channel)
            press = self._command if action["action_id"] == "home_command" else self._answer
            notice = await press(place, action, body)
        await self._publish(user_id, channel, notice or "")

    async def _command(self, place: Place, action: Json, body: Json) -> str | None:
        """A button runs a command, so it has that command's checks."""
        result = await run_command(self._host, place, action["value"])
        if isinstance(result, OpenDialog):
            return await self._dialogs.open(body, result, place.user, place.channel)
        return result

    async def _answer(self, place: Place, action: Json, _body: Json) -> str | None:
        listed = {request.key: request for request in await open_requests(self._slack, place)}
        if not (request := listed.get(action["value"])):
            return _("That request is no longer open.")
        index = int(action["action_id"].rpartition("_")[2])
        is_admin = (await self._slack.team.person(place.user)).admin
        refusal = await self._host.db.write(
            admission.accept_choice, request.ask.id, index, place.user, is_admin
        )
        return refusal or _("Done. [Follow it in its thread]({link}).", link=request.link)

    async def _publish(self, user_id: str, channel: str, notice: str = "") -> None:
        # The lock keeps an older view from arriving after a newer one.
        async with self._locks.setdefault(user_id, asyncio.Lock()):
            if reason := await self._slack.team.refusal(user_id, channel):
                blocks = layout.text(reason)
            else:
                blocks = await self._blocks(await self._place(user_id, channel), notice)
            await self._call("views.publish", channel, user_id=user_id, view=layout.view(blocks, channel))

    async def _blocks(self, place: Place, notice: str) -> list[Json]:
        async def requests() -> list[Json]:
            return layout.requests(await open_requests(self._slack, place))

        async def section(build: Callable[[Place], Awaitable[HomeSection]]) -> list[Json]:
            return layout.section(await build(place))

        async def divider() -> list[Json]:
            return [layout.DIVIDER]

        async def text(write: Callable[[Place], Awaitable[str]]) -> list[Json]:
            return layout.text(await write(place))

        parts = await asyncio.gather(
            requests(),
            text(partial(self._help.how_to_ask, in_home=True)),
            *map(section, (*self._host.home_sections, self._usage)),
            divider(),
            text(self._help.main_commands),
            return_exceptions=True,  # One part that fails leaves the others.
        )
        blocks = layout.text(f"> {notice}") if notice else []
        for part in parts:
            if isinstance(part, Exception):
                blocks += layout.text(explain_failure(part, "App Home"))
            elif isinstance(part, list):
                blocks += part
        return blocks

    async def _usage(self, place: Place) -> HomeSection:
        spent = await self._host.db.read(spending.today, user_id=place.user)
        line = usage_line(spent, self._host.config.get().budgets.person)
        return HomeSection(_("Your usage today (UTC)"), [HomeItem(line)])

    async def _suggest_prompts(self, user_id: str, channel: str) -> None:
        slack = self._slack
        if not slack.config.get().slack_agent_features or await slack.api.lacks_scope(AGENT_SCOPE):
            return
        if await slack.team.refusal(user_id, channel):
            return
        examples = (await self._help.examples(await self._place(user_id, channel)))[:MAX_PROMPTS]
        if prompts := [{"title": example, "message": example} for example in examples]:
            # With a `thread_ts`, an agent app's call would do nothing.
            await self._call(
                "assistant.threads.setSuggestedPrompts", channel, channel_id=channel, prompts=prompts
            )

    async def _place(self, user_id: str, channel: str) -> Place:
        return Place(
            user_id, channel, "im", state=await self._host.db.read(state.of_place, user_id, channel, 0)
        )

    async def _call(self, method: str, channel: str, **arguments: object) -> None:
        try:
            await self._slack.api.persistently(method, tries=2, **arguments)
        except SlackError as error:
            log_refusal(method, channel, error)
