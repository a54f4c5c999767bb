"""Turns files and pages into what a model can read. The parsing happens in a child process."""

import hashlib

from ram.agent.messages import Image
from ram.documents.pool import parse
from ram.documents.wire import Unreadable

__all__ = ["Unreadable", "read_document", "read_image", "read_page"]

HTML = ("text/html", "application/xhtml+xml")


async def read_document(content: bytes, mime: str, name: str, *, charset: str | None = None) -> str:
    """The text of a file. One named `.html` is source code, and is kept as it is."""
    is_source = name.lower().endswith((".html", ".htm", ".xhtml"))
    return await read_page(content, "text/plain" if is_source else mime, "", charset=charset)


async def read_page(content: bytes, mime: str, url: str, *, charset: str | None = None) -> str:
    """The same, but HTML becomes Markdown, with its links relative to `url` made whole."""
    # Servers and Slack often give a wrong type, so a PDF is known by its first bytes.
    if content[:1024].lstrip().startswith(b"%PDF-"):
        text, _ = await parse("pdf", content)
    elif mime.partition(";")[0].strip().lower() in HTML:
        text, _ = await parse("html", content, charset=charset or "", url=url)
    else:
        text, _ = await parse("text", content, charset=charset or "")
    return text


async def read_image(content: bytes) -> Image:
    """A checked PNG or JPEG, upright and small enough for every provider."""
    mime, data = await parse("image", content)
    return Image(hashlib.sha256(data).hexdigest(), mime, data)
