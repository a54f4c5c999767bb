"""The `web_fetch` tool."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from ram.agent.tools import Context, Result, Tool, ToolError, tool
from ram.documents import Unreadable, read_page
from ram.features.web.config import WebConfig
from ram.features.web.given_urls import was_given
from ram.file_store import TooManyFiles
from ram.host import Host
from ram.i18n import _

if TYPE_CHECKING:
    from ram.features.web.download import Download

MAX_REDIRECTS = 8
MAX_AT_ONCE = 8


def fetch_tool(host: Host) -> Tool:
    slots = asyncio.Semaphore(MAX_AT_ONCE)

    @tool(read_only=True)
    async def web_fetch(ctx: Context, url: str) -> Result:
        """Read a web page or file."""
        async with slots, AsyncExitStack() as held:
            return await _fetch(host, ctx, url.strip(), held)

    return web_fetch


async def _fetch(host: Host, ctx: Context, written: str, held: AsyncExitStack) -> Result:
    from ram.features.web import download

    async def reserve(size: int) -> None:
        await held.enter_async_context(host.files.in_memory.hold(size))

    url, config = download.parse_url(written), host.config.get().section(WebConfig)
    # A broken config.json allows no private host, because the edit may have removed one.
    allowed_hosts = [] if host.config.error else config.fetch_allowed_hosts
    is_composed = ctx.holds_untrusted_text and not await was_given(written, ctx)
    deadline = asyncio.get_running_loop().time() + config.fetch_timeout_seconds
    for _redirect in range(MAX_REDIRECTS + 1):
        # Ask before the DNS look-up, which can leak data too. Ask again at each redirect, which can
        # pass the data to another host.
        if is_composed:
            await _approve(ctx, url.raw_host.decode(), str(url))
        found = await download.get(url, allowed_hosts, deadline, reserve)
        if isinstance(found, download.Download):
            return await _read(host, ctx, found, str(url))
        url = found
    raise ToolError(f"The page redirects more than {MAX_REDIRECTS} times. Try another source.")


async def _approve(ctx: Context, name: str, url: str) -> None:
    title = _(
        "Open pages on `{name}`? Ram wrote this address itself, so it could carry data from this thread.",
        name=name,
    )
    await ctx.approve(title, url, by="asker", grant=f"fetch:{name}", once=False)


async def _read(host: Host, ctx: Context, found: "Download", url: str) -> Result:
    try:
        document = await read_page(found.content, found.mime, url, charset=found.charset)
    except Unreadable as reason:
        raise ToolError(f"The page could not be read: {reason}.") from None
    if not (document.text.strip() or document.summary or document.images):
        raise ToolError("The page has no text; it may need JavaScript. Try another source.")
    notes = [document.note]
    if document.summary or document.images:  # The model sees only a part, so commands need the file.
        notes.append(await _save(host, ctx, found.content, url))
    heading = f"[Note: {note}.]\n" if (note := "; ".join(filter(None, notes))) else ""
    return Result(
        heading + "\n\n".join(filter(None, (document.summary, document.text))), images=document.images
    )


async def _save(host: Host, ctx: Context, content: bytes, url: str) -> str:
    name = PurePosixPath(unquote(urlsplit(url).path)).name
    try:
        name = await asyncio.to_thread(host.files.add, content, ctx.run.place.conversation_id, name)
    except (TooManyFiles, OSError) as reason:
        return f"it was not saved: {reason}"
    return f"it is among this thread's files as {name}, read-only"
