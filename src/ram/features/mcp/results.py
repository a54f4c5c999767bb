"""Turns what a server returned into a tool's result. Files and large data are also saved for the thread."""

import asyncio
import base64
import json
import mimetypes
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from urllib.parse import unquote

import orjson

from ram.agent.messages import Image, Json
from ram.agent.tools import Result
from ram.documents import Unreadable, read_image
from ram.file_store import FileStore, TooManyFiles
from ram.secrets import clean

SAVED_CHARACTERS = 2000  # A model should not have to retype more data than this to compute with it.
MAX_IMAGES = 5
MAX_FILES = 20


@dataclass
class ResultReader:
    """Reads the reply to one call."""

    files: FileStore
    conversation_id: int
    folder: str  # where commands see the thread's files
    stem: str  # the name of a file for which the server gives none
    _notes: list[str] = field(default_factory=list)
    _images: list[Image] = field(default_factory=list)
    _file_count: int = 0

    async def read(self, reply: Json) -> Result:
        """`reply` is the protocol's `CallToolResult`."""
        texts = [text for block in reply.get("content", ()) if (text := await self._read_block(block))]
        data = await asyncio.to_thread(_data, texts, structured := reply.get("structuredContent"))
        if structured is not None and not await asyncio.to_thread(_repeats, structured, texts):
            texts.append(to_json(structured))
        if len(data) > SAVED_CHARACTERS and not reply.get("isError"):
            suffix = ".txt" if isinstance(await asyncio.to_thread(_parsed, data), str) else ".json"
            await self._save("This data", self.stem + suffix, data.encode(errors="replace"))
        if self._file_count > MAX_FILES:
            self._notes.append(f"[{self._file_count - MAX_FILES} more files were not saved. Ask for fewer.]")
        # The notes come first, so that the preview of a long result shows them.
        text = "\n".join([*self._notes, *texts]) or "The tool returned nothing."
        return Result(text, failed=bool(reply.get("isError")), images=tuple(self._images))

    async def _read_block(self, block: Json) -> str:
        """Return the block's text, or save its file."""
        if block["type"] == "resource_link":
            about = filter(None, (block["name"], block["uri"], block.get("description")))
            return f"Resource: {' · '.join(about)}"
        body = block.get("resource", block)
        if "text" in body:
            return str(body["text"])
        mime = body.get("mimeType", "")
        name = PurePosixPath(unquote(body.get("uri", "").partition("?")[0])).name or self.stem
        if not PurePosixPath(name).suffix:
            name += mimetypes.guess_extension(mime.partition(";")[0]) or ""
        try:
            content = await asyncio.to_thread(base64.b64decode, body.get("blob") or body.get("data", ""))
        except ValueError:
            return f"[{name} is left out, because the server did not send valid base64.]"
        await self._save(await self._show(content) if mime.startswith("image/") else "A file", name, content)
        return ""

    async def _show(self, content: bytes) -> str:
        """Give the model the image. Return what to call it in the note."""
        if len(self._images) >= MAX_IMAGES:
            return f"An image (not shown: only the first {MAX_IMAGES} are)"
        try:
            self._images.append(await read_image(content))
        except Unreadable as reason:
            return f"An image (not shown: {reason})"
        return "An image"

    async def _save(self, what: str, name: str, content: bytes) -> None:
        self._file_count += 1
        if self._file_count > MAX_FILES:
            return
        try:
            name = await asyncio.to_thread(
                lambda: self.files.add(_masked(content), self.conversation_id, clean(name))
            )
        except (TooManyFiles, OSError) as reason:
            self._notes.append(f"[{what} could not be saved: {reason}.]")
        else:
            path = PurePosixPath(self.folder, name)
            self._notes.append(f"[{what} is saved as {path} ({len(content):,} bytes, read-only).]")


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _data(texts: list[str], structured: object) -> str:
    """The form of a result that is easiest for a program to read."""
    if structured is None or (len(texts) == 1 and _repeats(structured, texts)):
        return "\n".join(texts)
    return to_json(structured)


def _repeats(structured: object, texts: list[str]) -> bool:
    """Whether the structured content says only what the texts say."""
    parsed = [*map(_parsed, texts)]
    # Servers wrap a value that is not an object, such as a text or a list, as {"result": value}.
    is_wrapped = isinstance(structured, dict) and list(structured) == ["result"]
    value = structured["result"] if isinstance(structured, dict) and is_wrapped else structured
    return structured in parsed or value in (*texts, *parsed, texts, parsed)


def _parsed(text: str) -> object:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return text


def _masked(content: bytes) -> bytes:
    """No secret may reach the sandbox, so a text file is masked as a prompt is."""
    with suppress(UnicodeDecodeError):
        return clean(content.decode()).encode()
    return content
