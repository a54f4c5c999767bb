"""Turns the files of messages into text and images, and names what could not be read."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ram.agent.messages import Image, Json
from ram.agent.window import clipped
from ram.documents import Unreadable, read_document, read_image
from ram.runs.surface import Reading
from ram.slack.api import Api
from ram.slack.files import download
from ram.slack.posts import Post

MAX_FILES = 10  # for one question, the newest first
MAX_CHARACTERS = 60_000  # of one file
# Downloads across all threads, which bounds their memory. Small files do not queue behind large ones.
LARGE_BYTES, LARGE_AT_ONCE, SMALL_AT_ONCE = 4 * 2**20, 2, 4
KEPT_IMAGES = 8  # each new message of a channel shows the same recent ones again


@dataclass
class Attached:
    texts: list[str] = field(default_factory=list)
    images: list[Image] = field(default_factory=list)


class Attachments:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._large, self._small = asyncio.Semaphore(LARGE_AT_ONCE), asyncio.Semaphore(SMALL_AT_ONCE)
        self._images: dict[str, Image] = {}  # by file id, oldest first

    async def read(self, posts: Sequence[Post], reading: Reading, documents_in: int) -> dict[str, Attached]:
        """By the `ts` of each message that has files. The last message is the question.

        Files other than images are read in the last `documents_in` messages only.
        """
        found: dict[str, Attached] = {}
        files = images = 0
        for age, post in enumerate(reversed(posts)):
            for file in post.files:
                attached = found.setdefault(post.ts, Attached())
                files, images = files + 1, images + _is_image(file)
                too_old = (age and images > reading.policy.images) if _is_image(file) else age >= documents_in
                try:
                    if files > MAX_FILES or too_old:
                        raise Unreadable(
                            "only the most recent files are read; attach it again to ask about it"
                        )
                    await self._read_one(file, attached, reading)
                except Unreadable as reason:
                    attached.texts.append(f"[The file {_name(file)} could not be read: {reason}]")
        return found

    async def _read_one(self, file: Json, attached: Attached, reading: Reading) -> None:
        if _is_image(file) and not reading.sees_images:
            raise Unreadable("this model does not take images")
        if not (image := self._images.get(file.get("id", ""))):
            async with self._small if file.get("size", LARGE_BYTES) < LARGE_BYTES else self._large:
                file, content = await download(self._api, file)
                if not _is_image(file):
                    attached.texts.append(await _document(file, content, reading.workspace))
                    return
                image = self._images[file["id"]] = await read_image(content)
            if len(self._images) > KEPT_IMAGES:
                del self._images[next(iter(self._images))]
        attached.images.append(image)
        attached.texts.append(f"[Image: {_name(file)}]")


async def _document(file: Json, content: bytes, workspace: Path) -> str:
    text, rest = await read_document(content, file.get("mimetype") or "", _name(file)), ""
    if len(text) > MAX_CHARACTERS:
        name = re.sub(r"[^\w.-]", "_", f"{file.get('id')}-{_name(file)[-60:]}.txt")
        await asyncio.to_thread(_save, workspace / name, text)
        rest = f"; it is too long to show whole, and its full text is in the workspace as {name}"
    return f"[File: {_name(file)}{rest}]\n{clipped(text, MAX_CHARACTERS)}\n[End of file]"


def _name(file: Json) -> str:
    return str(file.get("name") or file.get("id"))


def _is_image(file: Json) -> bool:
    return str(file.get("mimetype")).startswith("image/") and "svg" not in file["mimetype"]


def _save(path: Path, text: str) -> None:
    """A sandbox may have left a link under this name, and mode "x" follows none."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(text)
    except OSError as error:
        raise Unreadable(f"it could not be saved ({error.strerror})") from None
