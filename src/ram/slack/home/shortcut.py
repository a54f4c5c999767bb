"""The message shortcut, with which a person asks Ram about any message that they can see.

The answer goes to their DM with Ram. That works where Ram is no member, and nobody else reads it.
"""

import time
import uuid
from dataclasses import dataclass

from ram import i18n
from ram.agent.dialogs import QUOTE, Dialog, OpenDialog, TextField, Values
from ram.agent.messages import Json
from ram.agent.run import Place
from ram.agent.triggers import ShortcutTrigger
from ram.agent.truncation import one_line, truncate_middle
from ram.host import Host, Refusal
from ram.i18n import _
from ram.language_detection import detect
from ram.secrets import clean
from ram.slack.client.api import SlackError
from ram.slack.formatting.blocks import MessageDraft
from ram.slack.formatting.markdown import for_slack
from ram.slack.reading.messages import SlackMessage, parse
from ram.slack.receiving.dialogs import Dialogs
from ram.slack.sending.posting import ThreadPoster
from ram.slack.tools import links
from ram.slack.workspace import Workspace
from ram.store import inbox, sources
from ram.store.database import Connection

DIALOG = "ask_about"
# A dialog carries this much of a message. Slack takes 250 kB, and an emoji needs 12 bytes in JSON.
MAX_CHARACTERS = 20_000
SHOWN_QUESTION = 2000


@dataclass(frozen=True)
class Shortcut:
    host: Host
    slack: Workspace
    dialogs: Dialogs

    async def used(self, body: Json) -> None:
        """Open the dialog. It carries the message, so nothing is stored unless the person goes on."""
        user_id, channel, post = body["user"]["id"], body["channel"]["id"], parse(body["message"])
        i18n.set_language((await self.slack.team.person(user_id)).language)
        if reason := await self.slack.team.refusal(user_id, channel):
            dialog = Dialog(_("Ask Ram"), reason)
        else:
            hint = _(
                "Leave it empty to have the message explained. I answer in our DM, where only you see it."
            )
            question = TextField("question", _("Your question"), hint, optional=True, has_focus=True)
            quote = truncate_middle(self._with_author(post), MAX_CHARACTERS)
            dialog = Dialog(_("Ask Ram"), fields=[question], submit=_("Ask"), quote=quote)
        await self.dialogs.show(body, dialog, OpenDialog(DIALOG, f"{post.ts}:{post.root}", ""), channel)

    def _with_author(self, post: SlackMessage) -> str:
        files = "".join(f"\n📎 {file.get('name')}" for file in post.files)
        return f"[{post.bot_name or self.slack.team.name(post.user)}] {self.slack.reader.words(post)}{files}"

    async def submit(self, place: Place, key: str, values: Values) -> str:
        """Open a thread in the person's DM, and start a run there. `place` is where the message is."""
        slack, (ts, root) = self.slack, key.split(":")
        question = clean("".join(values["question"]).strip())
        i18n.set_language(detect(question) or i18n.current())
        question = question or _("Explain this message, and say what I could do next.")
        link = links.to_message(slack.url, place.channel, ts, root)
        opening = _(
            "You asked about [this message]({link}): {question}",
            link=link,
            question=one_line(question, SHOWN_QUESTION),
        )
        try:
            opened = await slack.api.persistently("conversations.open", tries=2, users=place.user)
            dm = str(opened["channel"]["id"])
            slack.team.saw_channel(dm, "im")
            if reason := await slack.team.channel_refusal(dm):
                raise Refusal(reason)
            joined = {dm, *(channel["id"] for channel in await slack.tools.sources.access.joined())}
            draft = MessageDraft(uuid.uuid4().hex, for_slack(opening))
            thread_ts = await ThreadPoster(slack.api, slack.team.me.bot_id, dm).post(draft, time.time())
        except SlackError as error:
            raise Refusal(_("I could not write to you ({code}). Try again.", code=error.code)) from None
        slack.recent.saw(dm, parse(draft.content | {"ts": thread_ts, "bot_id": slack.team.me.bot_id}))
        copied = None if place.channel in joined else "".join(values.get(QUOTE, ()))
        trigger = ShortcutTrigger(channel=place.channel, ts=ts, root=root, copied=copied)
        event = inbox.Event.of(trigger, f"shortcut:{dm}:{thread_ts}", place.user, question)
        thread = inbox.Thread(inbox.slack_key(dm, thread_ts), dm, "im", thread_ts)
        await self.host.db.write(_start, thread, event, trigger)
        return ""


def _start(conn: Connection, thread: inbox.Thread, event: inbox.Event, trigger: ShortcutTrigger) -> None:
    conversation_id = inbox.submit(conn, thread, event)
    if conversation_id and trigger.copied is None and trigger.channel != thread.channel:
        sources.add(conn, conversation_id, 0, [trigger.channel])  # Its edits and deletions reach the thread.
