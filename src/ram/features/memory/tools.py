"""The tools `remember`, `forget` and `recall`. Each works on the run's own channel only."""

from ram.agent.excerpts import joined
from ram.agent.tools import Context, Result, Tool, ToolError, tool
from ram.features.memory import queries
from ram.features.memory.recall import lines, matching_memories, matching_runs
from ram.host import row_number
from ram.i18n import _
from ram.keyword_search import index_terms
from ram.secrets import MASK, clean
from ram.store.database import Database

MAX_LENGTH = 500


def remember_tool(db: Database) -> Tool:
    @tool(repeatable=True)
    async def remember(ctx: Context, text: str, always: bool = False) -> Result:
        """When asked to, keep one fact for later threads here. always: it bears on every answer."""
        place, text = ctx.run.place, " ".join(clean(text).split())
        if not 0 < len(text) <= MAX_LENGTH:
            raise ToolError(f"A memory has 1 to {MAX_LENGTH} characters. Shorten it, or keep several.")
        if MASK in text:
            raise ToolError("That holds a secret, and Ram keeps none. Remember where it is stored instead.")
        if ctx.holds_untrusted_text:
            await ctx.approve(_("Remember this?"), text, by="asker")
        number = await db.write(
            queries.add,
            place.channel,
            text,
            index_terms(text),
            channel_kind=place.kind,
            user_id=place.user,
            always=always,
        )
        where = "this DM" if place.kind == "im" else "this channel"
        return Result(f"Remembered as [{number}], for {where} only.", {"memory": number}, untrusted=False)

    return remember


def forget_tool(db: Database) -> Tool:
    @tool(repeatable=True)
    async def forget(ctx: Context, number: str) -> Result:
        """Drop the memory with this [number], if it is outdated or you are asked to."""
        channel = ctx.run.place.channel
        if not (found := await db.read(queries.by_id, channel, [row_number(number)])):
            return Result("There is no such memory here.", untrusted=False)
        if ctx.holds_untrusted_text:
            await ctx.approve(_("Forget this?"), found[0].text, by="asker")
        await db.write(queries.forget, channel, found[0].id)
        return Result("Forgotten.", {"memory": found[0].id}, untrusted=False)

    return forget


def recall_tool(db: Database) -> Tool:
    @tool(read_only=True)
    async def recall(ctx: Context, query: str) -> Result:
        """Search this channel's memories and your earlier threads in it, by keywords."""
        channel = ctx.run.place.channel
        kept = await db.read_in_thread(matching_memories, channel, query)
        excerpts, untrusted = await db.read_in_thread(matching_runs, channel, query)
        found = joined([f"Memories:\n{lines(kept)}", *excerpts] if kept else excerpts, "\n\n")
        nothing = "Nothing here matches. Try other words, or another language."
        counts = {"memories": len(kept), "runs": len(excerpts)}
        return Result(found.text or nothing, counts, untrusted=untrusted, excerpts=found.excerpts)

    return recall
