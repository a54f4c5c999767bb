"""The tool `search_slack`. It uses Slack's search for apps where it can, and Ram's own for the rest."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace

from ram import keyword_search
from ram.agent.excerpts import joined
from ram.agent.messages import Json, Message
from ram.agent.run import Run
from ram.agent.tools import Context, Result, Tool, ToolError, tool
from ram.agent.truncation import one_line
from ram.secrets import clean
from ram.slack.bounded import BoundedDict
from ram.slack.client.api import SlackError
from ram.slack.client.team import kind_of
from ram.slack.manifest import how_to_add
from ram.slack.reading.messages import plain
from ram.slack.sending.services import SlackServices
from ram.slack.tools import links, scan
from ram.slack.tools.access import Readers
from ram.slack.tools.sources import Sources, as_tool_errors
from ram.slack.tools.transcripts import Transcripts, local, result

METHOD, SCOPE = "assistant.search.context", "search:read.public"
MAX_HITS = 20  # This is also the most that Slack's search gives in one call.
HIT_CHARACTERS = 600
REMEMBERED_TOKENS, REMEMBERED_ORDERS = 1000, 20
IN_CHANNEL = re.compile(r"(?<!\S)in:([^\s,;，、]+)")
NOT_KEPT = "[Slack's search found {} messages. Its terms forbid storing them; search again if you need them.]"
NEXT_STEP = "[read_thread opens a link. Link your sources in the answer.]"


class SearchTool:
    def __init__(self, slack: SlackServices, sources: Sources, transcripts: Transcripts) -> None:
        self._slack = slack
        self._sources = sources
        self._transcripts = transcripts
        self._scanner = scan.Scanner(slack.api, slack.recent)
        self._tokens = BoundedDict[tuple[str, str], str](REMEMBERED_TOKENS)  # by channel and person
        self._orders = BoundedDict[tuple[object, ...], list[str]](REMEMBERED_ORDERS)  # by thread and words

    def saw_event(self, event: Json) -> None:
        """Keep the event's action token, which Slack's search needs. It stays in memory only."""
        if token := event.get("action_token") or (event.get("assistant_thread") or {}).get("action_token"):
            self._tokens[event["channel"], event.get("user", "")] = token

    def tool(self) -> Tool:
        @tool(read_only=True)
        async def search_slack(ctx: Context, query: str, cursor: int = 0) -> Result:
            """Search Slack messages by a few keywords. in:#channel narrows it."""
            with as_tool_errors():
                return await self._search(ctx, query[: keyword_search.MAX_QUERY], max(0, cursor))

        return search_slack

    async def _search(self, ctx: Context, query: str, cursor: int) -> Result:
        words = IN_CHANNEL.sub("", query).strip()
        if not (terms := keyword_search.search_terms(keyword_search.stems(words))):
            raise ToolError("Give at least one keyword that is not a common word.")
        access = self._sources.access
        only = [await self._sources.open(ctx, name) for name in IN_CHANNEL.findall(query)[:5]]
        readers = await access.readers(ctx.run)
        known = {channel["id"]: channel for channel in await access.joined()}
        if (here := ctx.run.place.channel) not in known:
            known[here] = await access.describe(here)
        channels = [each for each in known.values() if await access.allows(readers, each)]
        channels = [each for each in channels if not only or each["id"] in only]
        hits, notes = await self._ask_slack(ctx, readers, words, only) if not cursor else ([], [])
        if hits:  # Slack has searched the public channels. It gives a bot nothing from the others.
            others = [each for each in channels if kind_of(each) != "channel"]
            notes.append("[Slack's search covered the public channels.]")
            own = await self._scan(ctx, others, terms, None) if others else []
            stored = result([*notes, *own, NOT_KEPT.format(len(hits))])
            shown = joined([*notes, *own, *hits, NEXT_STEP])
            details = {"transient": True}  # This tells a replay that the trace lacks what the model read.
            return replace(stored, details=details, transient=clean(shown.text), untrusted=shown.untrusted)
        if not readers.workspaces and len(channels) == 1 and not only:
            notes.append("[Only this conversation is searched, because not all its readers may see others.]")
        return result([*notes, *await self._scan(ctx, channels, terms, cursor), NEXT_STEP])

    async def _in_order(
        self, run: Run, channels: Sequence[Json], terms: Sequence[str], cursor: int
    ) -> Sequence[Json]:
        """Put the likeliest channels first. Later pages keep that order, so that none is skipped."""
        if len(channels) <= scan.MAX_CHANNELS:
            return channels
        key = run.place.conversation_id, *terms
        if not (order := self._orders.get(key) if cursor else None):
            askers = {each["id"] for each in await self._sources.access.joined(run.principal.user_id)}
            heard = {each["id"]: self._slack.recent.heard_in(each["id"]) for each in channels}
            order = self._orders[key] = await asyncio.to_thread(
                scan.likeliest_first, channels, terms, run.place.channel, heard, askers
            )
        rank = {channel: n for n, channel in enumerate(order)}
        return sorted(channels, key=lambda each: rank.get(each["id"], len(rank)))

    async def _ask_slack(
        self, ctx: Context, readers: Readers, words: str, only: Sequence[str]
    ) -> tuple[list[Message], list[str]]:
        """Return the lines of the hits that these readers may see, and notes for the model."""
        principal, team = ctx.run.principal, self._slack.team
        token = self._tokens.get((ctx.run.place.channel, principal.user_id))
        if not (token and principal.is_present and readers.workspaces):
            return [], []
        query = " ".join([words, *(f"in:<#{channel}>" for channel in only)])
        options: Json = {"channel_types": "public_channel", "include_bots": "true", "limit": MAX_HITS}
        try:
            found = await self._slack.api.call(METHOD, query=query, action_token=token, **options)
        except SlackError as error:
            return [], [f"[{how_to_add(SCOPE)}]"] if error.code == "missing_scope" else []
        messages = (found.get("results") or {}).get("messages") or ()
        allowed = await self._sources.allowed(readers, (each["channel_id"] for each in messages))
        hits = [each for each in messages if each["channel_id"] in allowed.intersection(only or allowed)]
        # A hit of Ram's own may be this run's progress message, which repeats the query.
        hits = [each for each in hits if each.get("author_user_id") != team.me.user_id]
        hits = [each for each in hits if not self._is_question(each["content"], ctx)]
        await self._sources.record(ctx, (each["channel_id"] for each in hits))
        zone, lines = await self._transcripts.zone(ctx), []
        for hit in hits:
            author = await team.person(hit.get("author_user_id") or "")
            text = one_line(plain(hit["content"], team.name), HIT_CHARACTERS)
            line = f"[{author.name or 'an app'}, {local(hit['message_ts'], zone)}] {text} {hit['permalink']}"
            # A hit does not show whether it holds a forward or a preview, so none is trusted.
            lines.append(Message("user", line, untrusted=True))
        has_more = (found.get("response_metadata") or {}).get("next_cursor")
        return lines, ["[Slack has more matches. Use rarer words, or in:#channel.]"] * bool(
            lines and has_more
        )

    async def _scan(
        self, ctx: Context, channels: Sequence[Json], terms: Sequence[str], cursor: int | None
    ) -> list[Message | str]:
        """Search the channels from `cursor` on. With None, no cursor is offered for the rest."""
        start = cursor or 0
        channels = await self._in_order(ctx.run, channels, terms, start)
        batch = {each["id"]: each for each in channels[start : start + scan.MAX_CHANNELS]}
        found = await self._scanner.search(ctx.run.id, list(batch), terms)
        hits = [hit for hit in found.hits if not self._is_question(hit[1].text, ctx)]
        await self._sources.record(ctx, (channel for channel, _ in hits[:MAX_HITS]))
        report = [
            f"Searched {found.channels} of the {len(channels)} channels that Ram is in and may read here,"
            f" and the replies in {found.threads_read} of their {found.threads} threads."
        ]
        if found.cut:
            report.append(
                f"Of {found.cut} of them, only {scan.MESSAGES} messages; read_channel goes further back."
            )
        if found.failed:
            report.append(f"Slack gave an error for {found.failed} more.")
        if cursor is not None and (end := start + len(batch)) < len(channels):
            report.append(f"For the next channels, call again with cursor={end}.")
        if found.threads > scan.MAX_THREADS or len(batch) < len(channels):
            report.append("in:#channel looks more closely at one.")
        report.append(
            f"The best {MAX_HITS} of {len(hits)} matches:" if hits[MAX_HITS:] else f"Matches: {len(hits)}."
        )
        lines: list[Message | str] = [f"[{' '.join(report)}]"]
        for channel, post in hits[:MAX_HITS]:
            [line] = await self._transcripts.lines(ctx, channel, [post], HIT_CHARACTERS)
            name = f"#{name}" if (name := batch[channel].get("name")) else "This DM"
            lines.append(
                joined([name, line, links.to_message(self._slack.url, channel, post.ts, post.root)], " ")
            )
        return lines

    def _is_question(self, text: str, ctx: Context) -> bool:
        """Whether this is the run's own question, which has every keyword and tells nothing."""
        own = re.sub(rf"<@{self._slack.team.me.user_id}[^<>]*>", "", text)
        return plain(own, self._slack.team.name).strip(" \n:,：，") == ctx.run.question
