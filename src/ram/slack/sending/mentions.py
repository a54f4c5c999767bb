"""Decides whom a run may notify: the asker, the people in its thread, and those whom the asker named."""

import asyncio
import contextlib
import re
from collections.abc import Iterable

from ram.agent.run import Run
from ram.agent.triggers import AutomationTrigger, MessageTrigger
from ram.slack.client.api import CallRefused, SlackClient, SlackError
from ram.slack.client.people import MAX_SECONDS, Account, People, by_name
from ram.slack.formatting import pings
from ram.slack.reading.cache import MessageCache
from ram.store import conversations, inbox, threads
from ram.store.database import Connection, Database

LOOKUP_SECONDS = 5  # After this time, the text goes out and notifies nobody.
FORWARD = "[Forwarded message from "  # The asker did not write what follows this.
NOT_HERE = "Not in this conversation, so only send_message reaches them, once the owner approves it"
_TOKEN = re.compile(r"<@([UW][A-Z0-9]+)[|>]")


class Mentions:
    def __init__(self, api: SlackClient, db: Database, people: People, recent: MessageCache) -> None:
        self._api = api
        self._db = db
        self._people = people
        self._recent = recent

    async def allowed(self, run_id: int | None, text: str) -> dict[str, str]:
        """Return, by name, the ids of those whom this text may notify. Only a mention costs a look-up."""
        return await self._lookup(run_id) if run_id and pings.may_mention(text) else {}

    async def for_later(self, run: Run, prompt: str) -> str:
        """Prepare a task's prompt. Its runs may notify those whose tokens it holds, so the others go."""
        names = await self._lookup(run.id)
        prompt = _TOKEN.sub(lambda found: found[0] if found[1] in names.values() else found[0][1:], prompt)
        named = {names[name]: name for name in pings.names_in(prompt, names) if names[name]}
        absent = await self._absent(run.place.channel, named.keys() - {run.principal.user_id})
        tokens = {user_id: f"<@{user_id}|{name}>" for user_id, name in named.items()}
        lines = [prompt]
        if listed := " ".join(tokens[each] for each in named if each not in absent and each not in prompt):
            lines.append(f"(To notify, write: {listed})")
        if absent:
            lines.append(f"({NOT_HERE}: {' '.join(tokens[each] for each in sorted(absent))})")
        return "\n".join(lines)

    async def is_unattended(self, run_id: int | None) -> bool:
        """Whether a task or a watch started the run. Its owner sees a question only if it notifies them."""
        cause = await self._db.read(inbox.cause_of, run_id) if run_id else None
        return bool(cause and isinstance(cause.trigger, AutomationTrigger))

    async def _absent(self, channel: str, people: set[str]) -> set[str]:
        """Return those who are not in the channel, because Slack does not notify them of a mention there."""
        pages = self._api.pages("conversations.members", "members", channel=channel, limit=1000)
        try:
            return people and people - {member async for member in pages}
        except SlackError:
            return set()

    async def _lookup(self, run_id: int) -> dict[str, str]:
        asker, channel, thread_ts, tokens, words = await self._db.read(_asked, run_id)
        try:
            async with asyncio.timeout(LOOKUP_SECONDS):
                accounts = dict(await self._people.all(MAX_SECONDS))
                speakers = await self._recent.speakers(channel, thread_ts, "9") if thread_ts else set()
                present = {asker, *speakers, *_TOKEN.findall(tokens)} - {""}
                for user_id in present - accounts.keys():
                    with contextlib.suppress(CallRefused):  # The id may be an app's, or nobody's.
                        accounts[user_id] = await self._people.one(user_id)
        except (SlackError, TimeoutError):
            return {}
        return await asyncio.to_thread(_names, accounts.values(), present, words)


def _asked(conn: Connection, run_id: int) -> tuple[str, str, str | None, str, str]:
    """Return the asker, the channel, the thread, and the texts in which tokens and names count."""
    cause = inbox.cause_of(conn, run_id)
    conversation = conversations.get(conn, cause.conversation_id)
    posts = threads.posts_by(conn, conversation.id, cause.user_id)
    is_person = isinstance(cause.trigger, MessageTrigger) and not cause.data.get("bot_id")
    words = "\n".join(post["text"].partition(FORWARD)[0] for post in posts) if is_person else ""
    # A model wrote an automation's prompt, so only its tokens count: `for_later` has checked them.
    tokens = cause.trigger.instruction(cause.text) if isinstance(cause.trigger, AutomationTrigger) else words
    return cause.user_id, conversation.channel, conversation.thread_ts, tokens, words


def _names(accounts: Iterable[Account], present: set[str], words: str) -> dict[str, str]:
    """A name that several people share counts only if exactly one of them is allowed."""
    index = by_name(accounts)
    allowed = present | {index[name][0].id for name in pings.names_in(words, index) if len(index[name]) == 1}
    names: dict[str, str] = {}
    for name, holders in index.items():
        ids = [holder.id for holder in holders if holder.id in allowed]
        names |= {user_id.lower(): user_id for user_id in ids}
        # The other names are listed without an id, so that "@Li Na" is not taken for "@Li".
        names.setdefault(name, ids[0] if len(ids) == 1 else "")
    return names
