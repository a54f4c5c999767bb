"""The bolt app. A listener returns once its work is committed, and only then is Slack acknowledged."""

import logging
import re
from collections.abc import Callable

from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult

from ram.agent.messages import Json
from ram.logs import log
from ram.slack.receiving.intake import Intake
from ram.slack.receiving.interactions import InteractionHandler
from ram.slack.sending.duplicates import DuplicateRemover
from ram.slack.workspace import Workspace

ANYTHING = re.compile("")


def bolt_app(
    slack: Workspace,
    intake: Intake,
    interactions: InteractionHandler,
    add_listeners: Callable[[AsyncApp], None],
    signing_secret: str,
    on_failure: Callable[[], None],
) -> AsyncApp:
    me = slack.team.me
    known = AuthorizeResult(
        enterprise_id=me.enterprise_id, team_id=me.team_id, bot_id=me.bot_id, bot_user_id=me.user_id
    )

    # By default bolt calls auth.test. If that call fails, it acknowledges the event and drops it.
    async def authorize() -> AuthorizeResult:
        return known

    duplicates = DuplicateRemover(slack.api, me.bot_id)

    logger = logging.getLogger("slack_bolt")
    logger.setLevel(logging.ERROR)
    app = AsyncApp(
        name="ram",
        logger=logger,
        client=slack.api.client,
        authorize=authorize,
        signing_secret=signing_secret,
        request_verification_enabled=False,  # The HTTP routes check the signature.
        process_before_response=True,
        ignoring_self_events_enabled=False,  # Ram watches its own posts for copies and deletions.
        # No listener uses what these two prepare for each event.
        attaching_function_token_enabled=False,
        attaching_conversation_kwargs_enabled=False,
    )

    @app.event(re.compile("^(message|app_mention)$"))
    async def message(event: Json) -> None:
        slack.tools.search.saw_event(event)
        await duplicates.check(event)
        await intake.event(event)

    @app.event("reaction_added")
    async def reacted(event: Json) -> None:
        await intake.overhearing.reaction(event)

    @app.event("agent_session_stopped")
    async def stopped(event: Json) -> None:
        await interactions.native_stop(event)

    add_listeners(app)  # Only the first match runs, so these must come before the catch-alls.

    @app.event(ANYTHING)
    async def other_event() -> None:
        """Acknowledge an event that Ram does not use, or Slack would send it again."""

    @app.action(ANYTHING)
    async def click(ack: AsyncAck, body: Json) -> None:
        await interactions.click(body)
        await ack()

    @app.view(ANYTHING)
    async def submitted(ack: AsyncAck, body: Json) -> None:
        await ack(**await interactions.dialogs.submit(body))

    @app.command(ANYTHING)
    async def command(ack: AsyncAck, body: Json) -> None:
        await ack(**(await interactions.slash(body) or {}))

    @app.error
    async def failed(error: Exception) -> None:
        log.error("event not taken; Slack will send it again", exc_info=error)
        on_failure()

    return app
