"""Shows a run's progress in its thread, and delivers each outgoing message exactly once."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ram.agent.messages import Json
from ram.i18n import N_, _, join
from ram.runs.chat import Undeliverable
from ram.slack.client.api import CallRefused, SlackError
from ram.slack.formatting import blocks, markdown
from ram.slack.formatting.blocks import MessageDraft, marker_of
from ram.slack.formatting.layout import FileUpload, first_parts, lay_out
from ram.slack.reading import messages
from ram.slack.sending import titles
from ram.slack.sending.live import LiveReply
from ram.slack.sending.posting import ThreadPoster, when_authorized
from ram.slack.sending.services import SlackServices
from ram.slack.sending.stream import set_status
from ram.store import blobs, outbox
from ram.store.asks import Decision
from ram.store.conversations import Conversation
from ram.store.outbox import Outgoing, Post

TOO_MUCH = {"invalid_blocks", "invalid_blocks_format", "msg_too_long", "msg_blocks_too_long"}
SMALL_BYTES = 2800
SPARE_POSTS = 3  # A watch posts only while so many posts are left in its channel's limit.
STOPPED = N_("Stopped. The rest of this message was not sent.")
MAX_ADMINS = 10  # at most this many admins are pinged or get a DM about a request
FIXES = {
    "not_in_channel": N_("Invite Ram to the channel."),
    "channel_not_found": N_("Invite Ram to the channel."),
    "is_archived": N_("The channel is archived."),
    "missing_scope": N_("`ram doctor` names the scope that the app lacks."),
}


class ThreadView:
    """The Slack side of one conversation, for as long as a worker is running that conversation."""

    def __init__(self, slack: SlackServices, conversation: Conversation) -> None:
        self._slack = slack
        self._id: int = conversation.id
        self._poster = ThreadPoster(
            slack.api, slack.team.me.bot_id, conversation.channel, conversation.thread_ts
        )
        self._live: LiveReply | None = None
        self._title = titles.title_of(conversation)
        self._titling: asyncio.Task[None] | None = None
        self._resting_status = "active"  # the agent status while no run is at work
        self._status_is_stale = False
        self._unsure: set[int] = set()
        self._found: asyncio.Future[list[Json]] | None = None  # what a crashed worker had posted
        self._is_recovering = False
        self._unsent: list[MessageDraft | FileUpload] = []  # the rest of the long message that is being sent
        self._unsent_marker = ""

    @property
    def thread_ts(self) -> str | None:
        return self._poster.thread_ts

    def show_run(self, user_id: str) -> LiveReply:
        config, team = self._slack.config.get(), self._slack.team
        recipient = None
        if config.slack_agent_features and (member := team.known(user_id)):
            recipient = {"recipient_user_id": user_id, "recipient_team_id": member.team_id}

        if config.slack_agent_features and self._title and titles.can_set_title(self._poster):
            self._titling = asyncio.create_task(titles.set_title(self._poster, self._title))
            self._status_is_stale = True
        self._title = ""

        def may_draw() -> bool:
            return bool(self.thread_ts) and not self._is_recovering

        self._live = LiveReply(self._poster, self._id, recipient, may_draw, config.live_answers)
        return self._live

    async def recover(self, since: float, unsure: Sequence[Outgoing]) -> None:
        self._unsure = {message.id for message in unsure}
        self._is_recovering = True  # hide new progress for now, or the clean-up would delete it too
        self._found = asyncio.ensure_future(self._find_own_messages(since, urgent=bool(unsure)))
        own = await self._found
        if self.thread_ts:
            await self._poster.clear_unfinished(own)
        for marker in {marker_of(message) for message in own} - {None, blocks.LIVE}:
            await self._poster.keep_one(own, marker or "")
        await self._set_status(self._resting_status)
        self._is_recovering = False

    async def deliver(self, message: Outgoing) -> list[Post]:
        try:
            match message.kind:
                case "ask":
                    return await self._ask(message)
                case "ask_forwarded":
                    return await self._forward_ask(message)
                case "ask_closed":
                    return await self._close_ask(message)
                case "progress":
                    return await self._progress(message)
                case "file":
                    return await self._file(message)
                case "dm":
                    return await self._tell(message)
                case "message":
                    return await self._send_for_asker(message)
            return await self._text(message)
        except SlackError as error:
            answer = _("Slack answered `{code}`.", code=error.code)
            fix = FIXES.get(error.code)
            raise Undeliverable(join(" ", [answer, _(fix)]) if fix else answer) from None

    async def wait_for_spare_post(self) -> None:
        limit = self._slack.api.limit("chat.postMessage", self._poster.channel)
        while not limit.has_spare(SPARE_POSTS):  # noqa: ASYNC110 - no event tells of a refill
            await asyncio.sleep(0.25)

    def stop_sending(self) -> bool:
        if not self._unsent:
            return False
        self._unsent = [MessageDraft(f"{self._unsent_marker}.stopped", _(STOPPED))]
        return True

    async def clear_progress(self) -> None:
        if live := self._live:
            await live.clear()
            if live.has_lost_a_post:
                await self._poster.clear_unfinished(await self._find_own_messages(live.began))
            self._status_is_stale |= live.has_set_status
        if self._titling:  # Its status must not arrive after the last one.
            await asyncio.wait([self._titling])
        if self._status_is_stale:
            await self._set_status(self._resting_status)
        self._live, self._status_is_stale = None, False

    async def retract(self, message: Outgoing) -> None:
        own = await self._find_own_messages(message.created_at)
        for marker in {marker_of(found) or "" for found in own}:
            if marker.startswith(message.marker):
                await self._poster.keep_one(own, marker)

    async def _text(self, message: Outgoing) -> list[Post]:
        run_id = message.run_id if message.kind == "answer" else None
        first, rest = lay_out(message, await self._slack.mentions.allowed(run_id, message.text))
        self._unsent, self._unsent_marker = rest, message.marker
        try:
            may_edit = message.kind != "notice" and not first.pings  # An edit notifies nobody.
            if may_edit and self._live and (ts := await self._live.become(first)):
                placed = [(self._poster.channel, ts)]
            else:
                placed = await self._post_or_split(first, message)
            while self._unsent:
                if isinstance(part := self._unsent.pop(0), FileUpload):
                    await self._share(part, message)
                else:
                    placed += await self._post_or_split(part, message)
        finally:
            self._unsent = []
        if (message.kind == "answer" or message.data.get("stopped")) and self.thread_ts:
            self._slack.recent.saw_answer(self._poster.channel, self.thread_ts, message)
        return placed

    async def _post_or_split(self, draft: MessageDraft, message: Outgoing) -> list[Post]:
        """Post a message. If Slack refuses its blocks, try smaller pieces, and then plain text."""
        try:
            return [await self._post(draft, message)]
        except CallRefused as error:
            if error.code not in TOO_MUCH or draft.as_plain_text:
                raise
        *first, last = markdown.split(draft.markdown, SMALL_BYTES)
        if not first:
            return [await self._post(replace(draft, as_plain_text=True, last=()), message)]
        pieces = [MessageDraft(f"{draft.marker}.{n}", piece) for n, piece in enumerate(first)]
        pieces.append(replace(draft, marker=f"{draft.marker}.{len(first)}", markdown=last))
        return [post for piece in pieces for post in await self._post_or_split(piece, message)]

    async def _post(self, draft: MessageDraft, message: Outgoing) -> Post:
        poster, ts = self._poster, None
        if self._found and message.id in self._unsure:
            ts = await poster.keep_one(await self._found, draft.marker)
        ts = ts or await poster.post(draft, message.created_at)
        if not poster.thread_ts:
            self._poster = replace(poster, thread_ts=ts)
            self._slack.recent.saw(
                poster.channel, messages.parse(draft.content | {"ts": ts, "bot_id": poster.bot_id})
            )
            if self._found:  # the crashed worker's other posts are in this thread
                self._found = asyncio.ensure_future(self._find_own_messages(message.created_at))
        return poster.channel, ts

    async def _ask(self, message: Outgoing) -> list[Post]:
        """Post a question or an approval. It is always a new message, because an edit notifies nobody."""
        if self._live and (text := self._live.take_text()):
            await self._text(replace(message, marker=f"{message.marker}.before", text=text))
        self._resting_status, self._status_is_stale = "suspended", True
        if asker := message.data["asker"]:
            is_away = await self._slack.mentions.is_unattended(message.run_id)
            return [await self._post(blocks.card(message, notify=[asker] * is_away), message)]
        present, admins = await self._admins()
        if present:
            return [await self._post(blocks.card(message, notify=present), message)]
        if Decision.FORWARD in message.data["options"]:  # Nothing leaves a private place unasked.
            await self._slack.db.write(outbox.mark_needs_consent, message)
            return [await self._post(blocks.card(message, decisions=blocks.CONSENT_BUTTONS), message)]
        placed = await self._post(blocks.card(message), message)
        intro = _("A request from a thread that no admin is in.")
        return [placed, *await self._copy_to(admins, message, intro)]

    async def _forward_ask(self, message: Outgoing) -> list[Post]:
        """The asker agrees that admins outside this private place see the request."""
        self._resting_status = "suspended"
        _present, admins = await self._admins()
        name = self._slack.team.name(message.data["answered_by"])
        copies = await self._copy_to(
            admins, message, _("{name} sent this request from a private conversation.", name=name)
        )
        for card in await self._cards(message, "ask"):
            await self._edit(card, blocks.card(message))
        return copies

    async def _admins(self) -> tuple[list[str], list[str]]:
        """The admins who are in this channel, and all admins."""
        team = self._slack.team
        try:
            return (await team.admins_in(self._poster.channel))[:MAX_ADMINS], (await team.admins())[
                :MAX_ADMINS
            ]
        except SlackError:  # The request is posted even if no admin can be notified.
            return [], []

    async def _copy_to(self, admins: Sequence[str], message: Outgoing, intro: str) -> list[Post]:
        copy, placed = (
            blocks.card(message, intro=f"{intro} {self._link()}\n\n", decisions=blocks.ADMIN_BUTTONS),
            [],
        )
        for admin in admins:
            with contextlib.suppress(CallRefused):
                placed.append(await self._dm(admin, copy, message))
        return placed

    async def _close_ask(self, message: Outgoing) -> list[Post]:
        self._resting_status, self._status_is_stale = "active", True
        draft = blocks.card(message, answered_by=self._slack.team.name(message.data["answered_by"]))
        cards = await self._cards(message, "ask") + await self._cards(message, "ask_forwarded")
        return [card for card in cards if await self._edit(card, draft)]

    async def _cards(self, message: Outgoing, kind: outbox.Kind) -> list[Post]:
        return await self._slack.db.read(outbox.posts_about, self._id, kind, message.data["key"])

    async def _progress(self, message: Outgoing) -> list[Post]:
        done, text = message.data["done"], markdown.split(markdown.for_slack(message.text))[-1]
        draft = MessageDraft(message.marker, text, last=[] if done else [blocks.stop_button(self._id)])
        for post in await self._slack.db.read(outbox.posts_about, self._id, "progress", message.data["key"]):
            skipped = not (done or self._slack.api.limit("chat.update").has_spare(3))
            if skipped or await self._edit(post, draft):
                return [post]
            await replace(self._poster, channel=post[0]).delete(post[1])  # a new post takes its place
        return [await self._post(draft, message)]

    async def _file(self, message: Outgoing) -> list[Post]:
        sha = message.data["sha"]
        placed = (
            []
            if self.thread_ts
            else [await self._post(MessageDraft(message.marker, markdown.defuse(message.text)), message)]
        )
        async with self._slack.files.in_memory.hold(await self._slack.db.read(blobs.size, [sha])):
            content = (await self._slack.db.read_in_thread(blobs.get, [sha]))[
                sha
            ] or b"\n"  # Slack refuses empty files
            await self._share(FileUpload(message.text, content), message)
        return placed

    async def _share(self, file: FileUpload, message: Outgoing) -> None:
        earlier = await self._slack.db.read(outbox.files_named, self._id, file.name)
        await self._poster.share(*file, earlier=earlier, unsure=message.id in self._unsure)

    async def _tell(self, message: Outgoing) -> list[Post]:
        """Send a DM about this thread."""
        parts, is_cut = first_parts(message.text, markdown.MAX_POSTS)
        parts[-1] = "\n\n".join((parts[-1], *[_("The rest is too long for a DM.")] * is_cut, self._link()))
        markers = [message.marker, *(f"{message.marker}.{n}" for n in range(1, len(parts)))]
        return [
            await self._dm(message.data["user_id"], draft, message)
            for draft in map(MessageDraft, markers, parts)
        ]

    async def _send_for_asker(self, message: Outgoing) -> list[Post]:
        """Post the text that the asker approved in another channel or a DM, under the asker's name."""
        data, posts = message.data, []
        people = await self._slack.mentions.allowed(message.run_id, message.text)
        parts, _is_cut = first_parts(message.text, len(message.text), people)
        parts[0] = _("<@{person}> asked me to send this:", person=data["asker"]) + f"\n\n{parts[0]}"
        asker = await self._slack.team.person(data["asker"])
        footer = markdown.defuse(_("Sent by Ram for {name}", name=asker.name))
        channel = data.get("channel") or await self._open_dm(data["user_id"])
        for n, part in enumerate(parts):
            draft = MessageDraft(f"{message.marker}.{n}", part, footer)
            posts.append(post := await self._post_in(channel, draft, message))
            posted = draft.content | {
                "ts": post[1],
                "bot_id": self._poster.bot_id,
                "text": part,
                "blocks": (),
            }
            self._slack.recent.saw(channel, messages.parse(posted))
        return posts

    async def _dm(self, user_id: str, draft: MessageDraft, message: Outgoing) -> Post:
        return await self._post_in(await self._open_dm(user_id), draft, message)

    async def _open_dm(self, user_id: str) -> str:
        opened = partial(self._slack.api.persistently, "conversations.open", users=user_id)
        return str((await when_authorized(opened))["channel"]["id"])

    async def _post_in(self, channel: str, draft: MessageDraft, message: Outgoing) -> Post:
        poster = replace(self._poster, channel=channel, thread_ts=None)
        return channel, await poster.post(draft, message.created_at, unsure=message.id in self._unsure)

    async def _edit(self, post: Post, draft: MessageDraft) -> bool:
        return await replace(self._poster, channel=post[0]).edit(post[1], draft)

    async def _find_own_messages(self, since: float, *, urgent: bool = True) -> list[Json]:
        await asyncio.sleep(0.5)  # an earlier post may still be on its way to Slack
        async with contextlib.nullcontext() if urgent else self._slack.api.tidying:
            return await self._poster.own_messages(since, self._is_own_progress)

    def _is_own_progress(self, message: Json) -> bool:
        """A live message names its conversation in its Stop button."""
        elements = (each for block in message.get("blocks") or () for each in block.get("elements") or ())
        return marker_of(message) == blocks.LIVE and any(
            each.get("value") == str(self._id) for each in elements
        )

    async def _set_status(self, status: str) -> None:
        if self._slack.config.get().slack_agent_features:
            await set_status(self._poster, status)

    def _link(self) -> str:
        message = f"/p{self.thread_ts.replace('.', '')}" if self.thread_ts else ""
        url = f"{self._slack.url.rstrip('/')}/archives/{self._poster.channel}{message}"
        return _("[Open it]({url})", url=url)
