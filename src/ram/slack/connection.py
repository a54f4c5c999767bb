"""Connects Ram to Slack's events, over Socket Mode or signed HTTP, and catches up on missed ones."""

import contextlib
from collections.abc import AsyncIterator
from functools import partial

from fastapi import APIRouter

from ram.agent.run import Run
from ram.agent.triggers import AutomationTrigger
from ram.host import Example, Host, Plan
from ram.i18n import N_
from ram.slack.home.listeners import add_listeners
from ram.slack.receiving import routes
from ram.slack.receiving.catch_up import CatchUp
from ram.slack.receiving.intake import Intake
from ram.slack.receiving.interactions import InteractionHandler
from ram.slack.receiving.listeners import bolt_app
from ram.slack.receiving.socket_mode import SocketMode
from ram.slack.warm_up import keep_warm
from ram.slack.workspace import Workspace

EXAMPLES = (
    Example(
        N_("Summarise what was decided here this week"), "read_channel", lambda place: place.kind != "im"
    ),
    Example(
        N_("Find what was said about our last release"), "search_slack", lambda place: place.kind == "im"
    ),
)


class SlackConnection:
    """Both transports pass what they receive to one bolt app."""

    def __init__(self, host: Host, slack: Workspace) -> None:
        self._slack = slack
        self._prompts = host.prompts
        self._app_token = host.settings.slack_app_token.get_secret_value()
        self._secret = host.settings.slack_signing_secret.get_secret_value()
        self._socket: SocketMode | None = None
        intake = Intake(host, slack)
        self._catch_up = CatchUp(slack, intake)
        interactions = InteractionHandler(host, slack)
        add_home = partial(add_listeners, host, slack, interactions.dialogs)
        self._app = bolt_app(
            slack, intake, interactions, add_home, self._secret, self._catch_up.missed_events
        )
        host.add_planner(self._plan)
        host.examples += EXAMPLES
        host.mark_mentions = slack.mentions.for_later
        host.services.append(lambda: self._catch_up.run(self.is_listening))
        host.services += [lambda: keep_warm(slack), *slack.recent.services]

    def router(self) -> APIRouter:
        """Without a signing secret there are no routes, because anyone could sign with an empty one."""
        return routes.router(self._app, self._secret) if self._secret else APIRouter()

    def is_listening(self) -> bool:
        return self._socket.connected if self._socket else not self._app_token

    @contextlib.asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        """Keep the socket open. In HTTP mode there is none."""
        if not self._app_token:
            yield
            return
        self._socket = SocketMode(self._slack.api, self._app_token, self._app, self._catch_up.missed_events)
        try:
            await self._socket.start()
            yield
        finally:
            await self._socket.close()

    async def _plan(self, run: Run, plan: Plan) -> None:
        plan.tools += self._slack.tools.all
        if isinstance(run.trigger, AutomationTrigger):
            plan.notes.append(self._prompts.render("automation_owner", owner=run.principal.user_id))
