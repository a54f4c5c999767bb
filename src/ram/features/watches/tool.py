"""The `watch` tool."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Literal

from ram import automations, clock
from ram.agent.tools import Context, Result, Tool, tool
from ram.automations import Draft, checked_prompt
from ram.features.watches.config import WatchesConfig
from ram.features.watches.firing import WATCHES
from ram.features.watches.matching import in_words
from ram.features.watches.queries import Watch, watches
from ram.features.watches.watcher import Watcher
from ram.host import Host
from ram.i18n import _, in_english
from ram.secrets import clean

MAX_WORDS, MAX_WORD = 20, 100
EMOJI = re.compile(r"[\w+'-]{1,100}")
ALIASES = {"thumbsup": "+1", "thumbsdown": "-1"}  # Slack's events use the second name.


class InvalidWatch(ValueError):
    """The watch cannot be made as asked. The message says what to do."""


def watch_tool(host: Host, watcher: Watcher) -> Tool:
    @tool(repeatable=True)
    async def watch(
        ctx: Context,
        prompt: str,
        on: Literal["apps", "anyone", "questions"] | None = None,
        words: list[str] | None = None,
        emoji: str = "",
    ) -> Result:
        """Run prompt on each new message in this channel, in its thread. on: default apps (alerts).
        words: only with any of these. emoji (name): on that reaction instead."""
        place = ctx.run.place
        try:
            if place.kind == "im":
                raise InvalidWatch("A DM cannot be watched. The asker must ask in the channel to be watched.")
            if emoji and (missing := await host.team.missing_scope("reactions:read")):
                raise InvalidWatch(f"No watch was made. Tell the asker: {missing}")
            made = await automations.create(
                host, ctx, WATCHES, partial(_draft, place.channel, prompt, on, words or [], emoji)
            )
        except InvalidWatch as error:
            # Ram wrote this error, so it is trusted and the corrected call needs no approval.
            return Result(str(error), failed=True, untrusted=False)
        await watcher.until_heard_everywhere()
        render, limits = host.prompts.render, host.config.get().section(WatchesConfig).watches
        with in_english():
            when = in_words(made.fires_on, made.words, made.emoji)
        lines = [
            render("watch_made", number=made.id, when=when, burst=limits.burst_runs, daily=limits.daily_runs)
        ]
        if made.emoji:
            lines.append(render("watch_needs_event"))
        here = await host.db.read(watches.find, channel=place.channel, status="active")
        if others := [str(other.id) for other in here if other.id != made.id]:
            lines.append(render("watch_others", numbers=", ".join(others)))
        return Result(" ".join(lines), {"watch": made.id}, untrusted=False)

    return watch


def _draft(channel: str, prompt: str, on: str | None, words: list[str], emoji: str) -> Draft[Watch]:
    prompt, emoji = checked_prompt(prompt), emoji.strip().strip(":").partition("::")[0].lower()
    words = list(dict.fromkeys(filter(None, (" ".join(clean(word).split()) for word in words))))
    if len(words) > MAX_WORDS or any(len(word) > MAX_WORD for word in words):
        raise InvalidWatch(
            f"Give at most {MAX_WORDS} words or phrases, each of at most {MAX_WORD} characters."
        )
    if emoji and not EMOJI.fullmatch(emoji):
        raise InvalidWatch("Give the emoji by its name in Slack, such as `eyes`.")
    if emoji and words:
        raise InvalidWatch("A reaction fires on any message, so give either `emoji` or `words`.")
    fires_on, emoji = on or "apps", ALIASES.get(emoji, emoji)

    def refuse_copy(owned: Sequence[Watch]) -> None:
        new = channel, prompt, fires_on, words, emoji
        for old in owned:
            if (old.channel, old.prompt, old.fires_on, old.words, old.emoji) == new:
                raise InvalidWatch(
                    f"Watch {old.id} does that already, and is {old.status}. See `/ram watches`."
                )

    columns = {"fires_on": fires_on, "words": words, "emoji": emoji, "active_since": clock.now()}
    return Draft(prompt, _("On {event}", event=in_words(fires_on, words, emoji)), columns, refuse_copy)
