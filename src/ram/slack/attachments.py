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
AT_ONCE = 2  # downloads across all threads, which bounds their memory


@dataclass
class Attached:
    texts: list[str] = field(default_factory=list)
    images: list[Image] = field(default_factory=list)


class Attachments:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._slots = asyncio.Semaphore(AT_ONCE)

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
        async with self._slots:
            file, content = await download(self._api, file)
            if _is_image(file):
                attached.images.append(await read_image(content))
                attached.texts.append(f"[Image: {_name(file)}]")
                return
            text = await read_document(content, file.get("mimetype") or "", _name(file))
            rest = ""
            if len(text) > MAX_CHARACTERS:
                name = re.sub(r"[^\w.-]", "_", f"{file.get('id')}-{_name(file)[-60:]}.txt")
                await asyncio.to_thread(_save, reading.workspace / name, text)
                rest = f"; it is too long to show whole, and its full text is in the workspace as {name}"
            attached.texts.append(
                f"[File: {_name(file)}{rest}]\n{clipped(text, MAX_CHARACTERS)}\n[End of file]"
            )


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
