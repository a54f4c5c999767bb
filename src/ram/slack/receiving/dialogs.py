"""Opens the features' dialogs as Slack modals, and takes their submissions."""

import asyncio
import json
from dataclasses import asdict, dataclass, replace

from ram.agent.dialogs import Dialog, OpenDialog
from ram.agent.messages import Json
from ram.agent.run import Place
from ram.host import Host, Refusal
from ram.i18n import N_, _, current, set_language
from ram.logs import log
from ram.runs.commands import explain_failure
from ram.secrets import clean
from ram.slack.client.api import SlackError
from ram.slack.formatting.modals import modal, values_of
from ram.slack.workspace import Workspace
from ram.store import conversations, state

ACK_SECONDS = 2  # Slack waits three seconds for the acknowledgement.
TITLE = "Ram"
NOT_OPENED = N_("Slack did not open the dialog. Try again.")


@dataclass(frozen=True)
class Origin:
    """Where a dialog was opened. Slack keeps this with the modal, so any replica can take the submission."""

    name: str
    key: str
    channel: str
    thread_ts: str
    language: str = ""
    title: str = TITLE


def _waiting() -> Json:
    return modal(Dialog(TITLE, _("One moment…")))


class Dialogs:
    def __init__(self, host: Host, slack: Workspace) -> None:
        self._host = host
        self._slack = slack
        self._later: set[asyncio.Task[None]] = set()

    async def open(self, body: Json, request: OpenDialog, user_id: str, channel: str) -> str | None:
        """Open a dialog for a click or a slash command. Return the reason if it did not open."""
        # The trigger expires in three seconds, so a placeholder opens first.
        try:
            opened = await self._slack.api.call("views.open", trigger_id=body["trigger_id"], view=_waiting())
        except SlackError as error:
            log.warning("Slack did not open a dialog", reason=error.code)
            return _(NOT_OPENED)
        thread_ts = (body.get("message") or {}).get("thread_ts", "")
        origin = Origin(request.name, request.key, channel, thread_ts, current())
        self._keep(asyncio.create_task(self._fill(opened["view"]["id"], user_id, origin)))
        return None

    async def show(self, body: Json, dialog: Dialog, request: OpenDialog, channel: str) -> None:
        """Open a dialog that is built already. The handler of `request` takes its submission."""
        origin = Origin(request.name, request.key, channel, "", current(), dialog.title)
        view = modal(dialog, json.dumps(asdict(origin)))
        try:
            await self._slack.api.call("views.open", trigger_id=body["trigger_id"], view=view)
        except SlackError as error:
            log.warning("Slack did not open a dialog", reason=error.code)

    async def submit(self, body: Json) -> Json:
        """Take a submission, and return what the acknowledgement must say."""
        view = body["view"]
        origin = Origin(**json.loads(view["private_metadata"]))
        set_language(origin.language)
        work = asyncio.create_task(self._take(body["user"]["id"], origin, view))
        await asyncio.wait([work], timeout=ACK_SECONDS)
        text, refused = work.result() if work.done() else (None, False)
        if not isinstance(text, str):
            self._keep(asyncio.create_task(self._show_late(view["id"], body["user"]["id"], origin, work)))
            return {"response_action": "update", "view": _waiting()}
        if refused:  # The dialog stays open with what the person typed.
            first_field = next(iter(view["state"]["values"]))
            return {"response_action": "errors", "errors": {first_field: clean(text)}}
        return {"response_action": "update", "view": modal(Dialog(origin.title, text))} if text else {}

    async def _fill(self, view_id: str, user_id: str, origin: Origin) -> None:
        try:
            place = await self._place(user_id, origin)
            build = self._host.dialogs[origin.name].open
            assert build
            dialog = await build(place, origin.key)
        except Exception as error:
            dialog = Dialog(origin.title, explain_failure(error, origin.name))
        await self._update(view_id, modal(dialog, json.dumps(asdict(origin) | {"title": dialog.title})))

    async def _take(self, user_id: str, origin: Origin, view: Json) -> tuple[str | OpenDialog, bool]:
        """Return the handler's reply, and whether it is a refusal."""
        try:
            place = await self._place(user_id, origin)
            return await self._host.dialogs[origin.name].submit(place, origin.key, values_of(view)), False
        except Exception as error:
            return explain_failure(error, origin.name), True

    async def _show_late(
        self, view_id: str, user_id: str, origin: Origin, work: asyncio.Task[tuple[str | OpenDialog, bool]]
    ) -> None:
        await asyncio.sleep(1)  # An update that overtook the acknowledgement would be overwritten by it.
        reply, _refused = await work
        if isinstance(reply, OpenDialog):
            await self._fill(view_id, user_id, replace(origin, name=reply.name, key=reply.key))
        else:
            await self._update(view_id, modal(Dialog(origin.title, reply or _("Done."))))

    async def _place(self, user_id: str, origin: Origin) -> Place:
        db, team, channel = self._host.db, self._slack.team, origin.channel
        if reason := await team.refusal(user_id, channel):
            raise Refusal(reason)
        conversation = await db.read(conversations.in_thread, channel, origin.thread_ts)
        conversation_id = conversation.id if conversation else 0
        stored = await db.read(state.of_place, user_id, channel, conversation_id)
        return Place(user_id, channel, await team.channel_kind(channel), conversation_id, state=stored)

    async def _update(self, view_id: str, view: Json) -> None:
        try:
            await self._slack.api.persistently("views.update", tries=2, view_id=view_id, view=view)
        except SlackError as error:
            log.warning("Slack did not update a dialog", reason=error.code)

    def _keep(self, task: asyncio.Task[None]) -> None:
        self._later.add(task)
        task.add_done_callback(self._later.discard)
