"""Adds this package's listeners to the bolt app."""

import asyncio
import re
from collections.abc import Coroutine
from functools import cache
from typing import TYPE_CHECKING

from slack_bolt.async_app import AsyncAck, AsyncApp

from ram.agent.dialogs import DialogHandler
from ram.agent.messages import Json
from ram.host import Host
from ram.logs import log
from ram.slack.home import shortcut
from ram.slack.home.introduction import introduce
from ram.slack.manifest import SHORTCUT
from ram.slack.receiving.dialogs import Dialogs
from ram.slack.workspace import Workspace

if TYPE_CHECKING:
    from ram.slack.home.app_home import AppHome


def add_listeners(host: Host, slack: Workspace, dialogs: Dialogs, app: AsyncApp) -> None:
    asking = shortcut.Shortcut(host, slack, dialogs)
    host.dialogs[shortcut.DIALOG] = DialogHandler(None, asking.submit)
    drawing: set[asyncio.Task[None]] = set()

    @cache
    def home() -> "AppHome":
        from ram.slack.home.app_home import AppHome  # It loads a Markdown parser.

        return AppHome(host, slack, dialogs)

    def after_ack(work: Coroutine[None, None, None]) -> None:
        """Drawing may take longer than Slack waits, and the next visit makes up for a lost one."""
        drawing.add(task := asyncio.create_task(work))
        task.add_done_callback(finished)

    def finished(task: asyncio.Task[None]) -> None:
        drawing.discard(task)
        if not task.cancelled() and task.exception():
            log.error("the App Home was not drawn", exc_info=task.exception())

    @app.event("app_home_opened")
    async def opened(event: Json) -> None:
        after_ack(home().opened(event))

    @app.action(re.compile("^home_"))
    async def clicked(ack: AsyncAck, body: Json) -> None:
        after_ack(home().click(body))
        await ack()

    @app.event("member_joined_channel")
    async def joined(event: Json) -> None:
        if event["user"] == slack.team.me.user_id:
            await introduce(host, slack, event)

    @app.message_shortcut(SHORTCUT)
    async def shortcut_used(ack: AsyncAck, body: Json) -> None:
        await asking.used(body)
        await ack()
