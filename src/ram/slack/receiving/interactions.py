"""Handles buttons, Slack's own Stop, and slash commands. The access rules for messages apply to each."""

import asyncio

import aiohttp
from yarl import URL

from ram import net
from ram.agent.dialogs import OpenDialog
from ram.agent.messages import Json
from ram.agent.run import Place
from ram.host import Host
from ram.i18n import N_, _, set_language
from ram.language_detection import detect
from ram.logs import log
from ram.runs.commands import run_command
from ram.runs.transitions import admission
from ram.secrets import clean
from ram.slack.client.api import SlackError
from ram.slack.client.files import is_slack
from ram.slack.formatting import markdown
from ram.slack.formatting.blocks import LIVE, MessageDraft, marker_of
from ram.slack.reading.messages import plain
from ram.slack.receiving import feedback_dialog
from ram.slack.receiving.dialogs import Dialogs
from ram.slack.receiving.intake import send_ephemeral
from ram.slack.sending.posting import log_refusal
from ram.slack.workspace import Workspace
from ram.store import conversations, feedback, inbox, outbox, runs, state

ACK_SECONDS = 2  # a slower command answers through its response URL
MAX_RESPONSES = 5  # Slack accepts this many posts to one response URL
UNKNOWN_MESSAGE = N_("This message is no longer on record, so its buttons do nothing. Ask me again.")


class InteractionHandler:
    def __init__(self, host: Host, slack: Workspace) -> None:
        self.dialogs = Dialogs(host, slack)
        self._host = host
        self._slack = slack
        self._later: set[asyncio.Task[None]] = set()
        feedback_dialog.install(host)

    async def click(self, body: Json) -> None:
        if "channel" not in body:  # Slack also reports a click on a link in a dialog.
            return
        user_id, channel, action = body["user"]["id"], body["channel"]["id"], body["actions"][0]
        message = body.get("message") or {}
        root = message.get("thread_ts") or message.get("ts", "")
        conversation = await self._host.db.read(conversations.in_thread, channel, root)
        await self._speak_to(user_id, conversation.language if conversation else "")
        reason = await self._slack.team.refusal(user_id, channel)
        if not (reason or await self._is_on_record(channel, message, action)):
            reason = _(UNKNOWN_MESSAGE)
        if reason := reason or await self._press(body, user_id, action):
            await send_ephemeral(self._slack, channel, message.get("thread_ts", ""), user_id, reason)

    async def native_stop(self, event: Json) -> None:
        user_id, channel, thread_ts = event["user"], event["channel"], event["thread_ts"]
        if not (conversation := await self._host.db.read(conversations.in_thread, channel, thread_ts)):
            return
        await self._speak_to(user_id, conversation.language)
        if reason := await self._slack.team.refusal(user_id, channel) or await self._stop(
            conversation.id, user_id, event["event_ts"]
        ):
            await send_ephemeral(self._slack, channel, thread_ts, user_id, reason)

    async def slash(self, body: Json) -> Json | None:
        """Run a slash command. Return its reply if that is ready in time for the acknowledgement."""
        work = asyncio.create_task(self._command(body))
        await asyncio.wait([work], timeout=ACK_SECONDS)
        if work.done() and len(work.result()) == 1:
            return work.result()[0]
        task = asyncio.create_task(self._respond(body, work))
        self._later.add(task)
        task.add_done_callback(self._later.discard)
        return None

    async def _speak_to(self, user_id: str, language: str) -> None:
        """Use the language that the thread or the command shows, or else that of the person's Slack."""
        set_language(language or (await self._slack.team.person(user_id)).language)

    async def _is_on_record(self, channel: str, message: Json, action: Json) -> bool:
        """Whether the ids in a message's buttons belong to this database.

        A restored or new database gives the same ids out again. It never repeats a message's marker.
        """
        marker = marker_of(message)
        if marker == LIVE:  # a live message is not stored, and its button names its own thread
            conversation = await self._host.db.read(
                conversations.in_thread, channel, message.get("thread_ts", "")
            )
            return conversation is not None and str(conversation.id) == action.get("value")
        return marker is None or await self._host.db.read(outbox.has_marker, marker.partition(".")[0])

    async def _press(self, body: Json, user_id: str, action: Json) -> str | None:
        if action["action_id"].startswith("dialog_"):
            request = OpenDialog(action["action_id"].removeprefix("dialog_"), action["value"], "")
            return await self.dialogs.open(body, request, user_id, body["channel"]["id"])
        if action["action_id"] == "retry":
            return await self._retry(user_id, *action["value"].split(":"))
        numbers = [
            int(part) for part in action.get("value", "").split(":") if part.removeprefix("-").isdecimal()
        ]
        match action["action_id"].partition("_")[0], numbers:
            case "stop", [conversation_id]:
                return await self._stop(conversation_id, user_id, action["action_ts"])
            case "answer", [ask_id, index]:
                is_admin = (await self._slack.team.person(user_id)).admin
                return await self._host.db.write(admission.accept_choice, ask_id, index, user_id, is_admin)
            case "feedback", [run_id, (1 | -1) as score]:
                return await self._rate(body, user_id, run_id, score)
        return None

    async def _rate(self, body: Json, user_id: str, run_id: int, score: int) -> str | None:
        """Store the vote first, so that it counts even if the dialog is closed or does not open."""
        if not await self._host.db.write(feedback.rate, run_id, user_id, score):
            return _(UNKNOWN_MESSAGE)
        if score > 0:
            return _(feedback_dialog.THANKS)
        request = OpenDialog(feedback_dialog.DIALOG, str(run_id), "")
        problem = await self.dialogs.open(body, request, user_id, body["channel"]["id"])
        return problem and f"{_(feedback_dialog.THANKS)} {problem}"

    async def _retry(self, user_id: str, run_id: str, marker: str) -> str | None:
        team = self._slack.team
        if not (failed := await self._host.db.read(runs.with_message, int(run_id), marker)):
            return _("This run is no longer on record. Ask me again.")
        if user_id != failed.user_id and not (await team.person(user_id)).admin:
            return _("Only the person who asked, or an admin, can try this again.")
        if await team.refusal(failed.user_id, failed.channel):  # the new run has the asker's rights
            return _("The person who asked is no longer answered here. Ask me yourself.")
        return await self._host.db.write(admission.accept_retry, failed)

    async def _stop(self, conversation_id: int, user_id: str, ts: str) -> str | None:
        who = await self._slack.team.person(user_id)
        order = inbox.Event(
            f"stop:{conversation_id}:{user_id}:{ts}", user_id, "stop", "stop", data={"name": who.name}
        )
        return await self._host.db.write(admission.accept_stop, conversation_id, order, who.admin)

    async def _command(self, body: Json) -> list[Json]:
        team, user_id, channel = self._slack.team, body["user_id"], body["channel_id"]
        await self._speak_to(user_id, detect(body.get("text") or ""))
        if not (reply := await team.refusal(user_id, channel)):
            stored = await self._host.db.read(state.of_place, user_id, channel, 0)
            place = Place(user_id, channel, await team.channel_kind(channel), state=stored)
            result = await run_command(self._host, place, plain(body.get("text") or "", team.name))
            if not isinstance(result, OpenDialog):
                reply = result
            elif not (reply := await self.dialogs.open(body, result, user_id, channel)):
                return []
        from ram.slack.formatting.mrkdwn import sections  # its parser is loaded by the first slash command

        parts = markdown.split(markdown.defuse(clean(reply)))
        if len(parts) > MAX_RESPONSES:
            parts[MAX_RESPONSES - 1 :] = [
                _("The rest is too long for a slash command. Mention me with it instead.")
            ]
        return [{"text": MessageDraft("", part).content["text"], "blocks": sections(part)} for part in parts]

    async def _respond(self, body: Json, work: asyncio.Task[list[Json]]) -> None:
        """Reply through the response URL, which works in any channel, or else in an ephemeral message."""
        channel = body["channel_id"]
        for reply in await work:
            if await self._post_response(body["response_url"], reply):
                continue
            try:
                await self._slack.api.persistently(
                    "chat.postEphemeral", tries=2, channel=channel, user=body["user_id"], **reply
                )
            except SlackError as error:
                log_refusal("chat.postEphemeral", channel, error)

    async def _post_response(self, url: str, reply: Json) -> bool:
        api = self._slack.api
        if not is_slack(api, URL(url)):
            return False
        try:
            async with api.session.post(url, json=reply, proxy=net.proxy_for(url)) as response:
                if response.ok:
                    return True
                reason = f"HTTP {response.status}: {(await response.text(errors='replace'))[:200]}"
        except (aiohttp.ClientError, TimeoutError) as error:
            reason = type(error).__name__
        log.warning("Slack did not take a command's reply", reason=reason)
        return False
