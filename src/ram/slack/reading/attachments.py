"""Gives a conversation the files of its messages, and tells the model where each is and what it holds."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ram.agent.messages import Image, Json
from ram.disk import NEARLY_FULL
from ram.documents import Unreadable
from ram.file_store import ORIGINAL, FileStore, TooManyFiles
from ram.i18n import _
from ram.logs import log
from ram.runs.chat import Reading
from ram.slack.client import files
from ram.slack.client.api import SlackClient
from ram.slack.reading.file_views import LONG_CHARACTERS, TEXT, WHOLE_CHARACTERS, FileView, FileViews, ends
from ram.slack.reading.messages import SlackMessage
from ram.store import outbox
from ram.store.database import Database

# For one question, the newest first.
MAX_FILES, MAX_BYTES, MAX_VIEWS = 100, 500 << 20, 10
AT_ONCE = 4
PREVIEW_CHARACTERS = 4000
TOO_OLD = "only the most recent files are read; attach it again to ask about it"
NO_VISION = "this model does not take images"
READ_ONLY = "[Attachments are read-only. To send one back changed, save it in a subfolder, under its name.]"


@dataclass
class Attached:
    texts: list[str] = field(default_factory=list)
    images: list[Image] = field(default_factory=list)


@dataclass
class _Attachment:
    file: Json
    ts: str
    is_wanted: bool  # If not, it is shared only if an earlier question has stored it.
    gets_view: bool
    folder: Path | None = None
    view: FileView | None = None
    problem: Exception | None = None
    path: str = ""  # in the sandbox
    text_path: str = ""


class Attachments:
    def __init__(self, api: SlackClient, db: Database, store: FileStore) -> None:
        self._api = api
        self._db = db
        self._store = store
        self._views = FileViews(api, db, store)

    async def read(
        self, posts: Sequence[SlackMessage], reading: Reading, documents_in: int
    ) -> dict[str, Attached]:
        """By the `ts` of each message that has files. The last message is the question.

        Files other than images are downloaded for the last `documents_in` messages only.
        """
        if not (attachments := list(_newest_first(posts, reading, documents_in))):
            return {}
        slots = asyncio.Semaphore(AT_ONCE)
        await asyncio.gather(*(self._prepare(each, reading, slots) for each in attachments))
        found: dict[str, Attached] = {}
        # Of two files with one name, the older one keeps it.
        for each in sorted(attachments, key=lambda each: each.ts):
            await self._share(each, reading)
            attached = found.setdefault(each.ts, Attached())
            attached.texts.append(_describe(each, reading))
            attached.images += each.view.images if each.view and reading.sees_images else ()
        if document := next((a for a in attachments if a.path and not files.is_image(a.file)), None):
            found[document.ts].texts.append(READ_ONLY)
        await self._report_unsaved([each for each in attachments if each.ts == posts[-1].ts], reading)
        return found

    async def _prepare(self, each: _Attachment, reading: Reading, slots: asyncio.Semaphore) -> None:
        try:
            async with slots:
                if not each.is_wanted:
                    each.folder = await self._views.stored(each.file)
                    raise Unreadable("it is from an older message" if each.folder else TOO_OLD)
                each.file = await files.described(self._api, each.file, reading.place.channel)
                each.folder = await self._views.download(each.file)
                if files.is_image(each.file) and not reading.sees_images:
                    raise Unreadable(NO_VISION)
                if not each.gets_view:
                    raise Unreadable("only the most recent files get one")
                each.view = await self._views.view(each.file, each.folder, reading)
        except (Unreadable, OSError) as error:
            each.problem = error

    async def _share(self, each: _Attachment, reading: Reading) -> None:
        def share(source: Path, name: str) -> str:
            if not source.exists():
                return ""
            name = self._store.share(source, reading.place.conversation_id, name)
            return f"{reading.files_folder}/{name}" if reading.files_folder else ""

        if each.folder:
            try:
                each.path = await asyncio.to_thread(share, each.folder / ORIGINAL, files.file_name(each.file))
                each.text_path = await asyncio.to_thread(
                    share, each.folder / TEXT, f"{files.title(each.file)}.txt"
                )
            except (TooManyFiles, OSError) as error:
                each.problem = error

    async def _report_unsaved(self, attachments: Sequence[_Attachment], reading: Reading) -> None:
        """The model might not pass this on, and only an admin can mend it."""
        if reasons := [_reason(each) for each in attachments if isinstance(each.problem, OSError)]:
            log.warning("an attachment was not stored", reason=reasons[0])
            notice = _(
                "I could not save what you attached: {reason}. An admin should free some space, or set"
                " `retention_days`.",
                reason=_(NEARLY_FULL) if reasons[0] == NEARLY_FULL else reasons[0],
            )
            await self._db.write(outbox.say, reading.place.conversation_id, notice)


def _newest_first(
    posts: Sequence[SlackMessage], reading: Reading, documents_in: int
) -> Iterator[_Attachment]:
    count = size = images = views = 0
    for age, post in enumerate(reversed(posts)):
        for file in post.files:
            is_image, is_near = files.is_image(file), age < documents_in
            images += is_image
            is_recent = (not age or images <= reading.policy.images) if is_image else is_near
            needed = file.get("size", 0) if file.get("size", 0) <= files.MAX_BYTES else 0
            is_wanted = (is_near or is_recent) and count < MAX_FILES and size + needed <= MAX_BYTES
            gets_view = is_wanted and is_recent and views < MAX_VIEWS
            count, size, views = count + is_wanted, size + needed * is_wanted, views + gets_view
            yield _Attachment(file, post.ts, is_wanted, gets_view)


def _describe(each: _Attachment, reading: Reading) -> str:
    name, view = files.title(each.file), each.view
    place = f"at {each.path}" if each.path else ""
    if not view and not each.path:
        return f"[The file {name} could not be read: {_reason(each)}]"
    if not view:
        return _heading("File", name, place, f"no preview: {_reason(each)}")
    notes = [view.note, _reason(each), NO_VISION if view.images and not reading.sees_images else ""]
    if view.images and not (view.text or view.note):
        return _heading("Image", name, place, each.file.get("alt_txt"), *notes)
    if not each.path:  # The model cannot open the file, so it gets as much as fits.
        body = "\n\n".join(filter(None, (view.summary, ends(view.text, LONG_CHARACTERS))))
    elif view.summary or len(view.text) <= WHOLE_CHARACTERS:
        body = view.summary or view.text
    else:
        body = ends(view.text, PREVIEW_CHARACTERS)
        notes.append(f"it has {each.file.get('size') or 'many'} bytes, so only its ends are shown")
        notes.append(f"its whole text is at {each.text_path}" if each.text_path else "")
    heading = _heading("File", name, place, *notes, "" if body or view.images else "it has no text")
    return f"{heading}\n{body}\n[End of file]" if body else heading


def _heading(kind: str, *parts: str | None) -> str:
    return f"[{kind}: {'; '.join(filter(None, parts))}]"


def _reason(each: _Attachment) -> str:
    return str(getattr(each.problem, "strerror", None) or each.problem or "")
